//! The page "Search", which shows what a model would find for a question.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::content;
use crate::{
    handler::{ResultKind, SearchReply, reading_path},
    model::{auth::rights::Role, item::kind::Kind, text::tokens},
    protocol::{Outcome, ToolResult},
    web::{CurrentWorkspace, FieldView, Layout, PageResult, Section, page},
};

const KINDS: [(&str, &str); 5] = [
    ("", "Everything"),
    ("document", "Documents"),
    ("prompt", "Prompts"),
    ("skill", "Skills"),
    ("row", "Rows"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Question {
    q: String,
    kind: String,
    who: String,
}

#[derive(Template)]
#[template(path = "items/search.html")]
struct SearchPage {
    layout: Layout,
    question: FieldView,
    filters: Vec<FieldView>,
    /// Apps do not have the tool, so only this page searches.
    is_off: bool,
    may_turn_on: bool,
    /// The results are another person's, without the rows that a row filter gives them.
    lacks_filtered_rows: bool,
    answer: Option<Result<Answer, String>>,
}

struct Answer {
    reply: SearchReply,
    tokens: usize,
    wire: String,
}

impl Answer {
    fn of(reply: SearchReply) -> Self {
        let json = json!(reply);
        Self {
            reply,
            tokens: tokens::estimate(&json.to_string()),
            wire: content::on_the_wire(Outcome::Tool(ToolResult::of_object(&json))),
        }
    }
}

/// Returns the icon and the word for a kind of result.
fn marks(kind: &ResultKind) -> (&'static str, &'static str) {
    match kind {
        ResultKind::Document => (Kind::Resource.as_str(), "Document"),
        ResultKind::Prompt => (Kind::Prompt.as_str(), "Prompt"),
        ResultKind::Skill => (Kind::Skill.as_str(), "Skill"),
        ResultKind::Row => (Kind::Table.as_str(), "Row"),
    }
}

pub async fn show(ctx: CurrentWorkspace, Query(Question { q, kind, who }): Query<Question>) -> PageResult {
    let (items, actor) = (&ctx.services().items, &ctx.actor);
    let identity = Some(who.as_str()).filter(|who| !who.is_empty());
    let answer = if q.trim().is_empty() {
        None
    } else {
        let reply = items
            .search(actor, identity, &q, serde_json::from_value(json!(kind)).ok())
            .await?;
        Some(reply.map(Answer::of).map_err(|error| error.to_string()))
    };
    let mut filters = vec![FieldView::new("kind", "Look in", &kind).options(KINDS)];
    let own = actor.as_caller().identity;
    let callers = items
        .callers_to_search_as(actor)
        .await?
        .into_iter()
        .filter(|caller| caller.identity != own);
    let others = Vec::from_iter(callers.map(|caller| (caller.identity.to_string(), caller.label)));
    if !others.is_empty() {
        let options = [(String::new(), "Yourself".to_owned())].into_iter().chain(others);
        filters.push(FieldView::new("who", "Search as", &who).options(options));
    }
    let view = SearchPage {
        layout: ctx.layout(Section::Search, "Search").await?,
        question: FieldView::new("q", "Question", &q).control("search"),
        filters,
        is_off: !actor.workspace.settings.library_tools,
        may_turn_on: ctx.is(Role::Owner) && actor.grant.is_whole_workspace(),
        lacks_filtered_rows: identity.is_some() && !ctx.is(Role::Owner),
        answer,
    };
    page(StatusCode::OK, &view)
}
