//! The "View as" page, which shows exactly what one token or member gets over MCP.

use askama::Template;
use axum::http::StatusCode;
use serde::Deserialize;

use crate::{
    admin::{
        items::content::ContentView,
        words::{self, KindWords},
    },
    auth::Caller,
    model::{item::kind::Kind, skill},
    protocol::{Outcome, Page, RpcError},
    service::ViewAsRequest,
    web::{CurrentWorkspace, FieldView, FormData, Layout, PageError, PageResult, Section, page},
};

#[derive(Template)]
#[template(path = "identity/view_as.html")]
struct ViewAsPage<'a> {
    layout: Layout,
    viewed: Caller,
    picker: Option<FieldView>,
    lists: Vec<ListView>,
    read: Option<(&'a str, Result<ContentView, String>)>,
}

struct ListView {
    kind: Kind,
    words: &'static KindWords,
    entries: Vec<EntryView>,
    next_cursor: Option<String>,
    problem: Option<String>,
}

/// The fields of an MCP list entry that the page shows.
#[derive(Deserialize)]
struct EntryView {
    /// A skill's entry has no name of its own.
    #[serde(default)]
    name: String,
    title: Option<String>,
    #[serde(alias = "uriTemplate")]
    uri: Option<String>,
}

impl ListView {
    fn new((kind, page): (Kind, Result<Page, RpcError>)) -> Self {
        let (problem, page) = (page.as_ref().err().map(RpcError::to_string), page.ok());
        let entries = page.as_ref().and_then(|page| serde_json::from_str(&page.json()).ok());
        let mut entries: Vec<EntryView> = entries.unwrap_or_default();
        for entry in entries.iter_mut().filter(|_| kind == Kind::Skill) {
            entry
                .name
                .extend(entry.uri.as_deref().and_then(skill::uri::parse).map(|(name, _)| name));
        }

        Self {
            kind,
            words: words::of(kind),
            entries,
            next_cursor: page.and_then(|page| page.next_cursor),
            problem,
        }
    }
}

/// Builds the drop-down list of callers, or returns `None` if there is nobody to view as.
pub async fn picker(ctx: &CurrentWorkspace, chosen: &str) -> Result<Option<FieldView>, PageError> {
    let callers = ctx.services().items.callers_to_view_as(&ctx.actor).await?;
    let options = callers
        .iter()
        .map(|caller| (caller.identity.to_string(), caller.label.clone()));
    Ok((!callers.is_empty()).then(|| FieldView::new("who", "Token or member", chosen).options(options)))
}

pub async fn show(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    let cursor = form
        .under("cursor.")
        .find_map(|(kind, cursor)| Some((Kind::from_plural(kind)?, cursor)));
    let uri = form.filled("uri");
    let caller_view = ctx
        .services()
        .items
        .view_as(&ctx.actor, form.text("who"), ViewAsRequest { cursor, uri })
        .await?;
    let read = caller_view.read.map(|read| match read {
        Ok(Outcome::Read { contents, .. }) => Ok(ContentView::of_contents(&contents)),
        other => Err(other.err().map(|error| error.to_string()).unwrap_or_default()),
    });
    let view = ViewAsPage {
        layout: ctx.layout(Section::Connect, "View as").await?,
        picker: picker(&ctx, form.text("who")).await?,
        viewed: caller_view.caller,
        lists: caller_view.lists.into_iter().map(ListView::new).collect(),
        read: uri.zip(read),
    };
    page(StatusCode::OK, &view)
}
