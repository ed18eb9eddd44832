//! The page "Ask the table", which builds a query from controls and shows what a model would get for it.

mod chart;
mod controls;

use askama::Template;
use axum::http::StatusCode;
use serde_json::Value;

use self::{chart::BarChart, controls::Controls};
use super::content::{self, ContentView};
use crate::{
    admin::{identity::view_as, item_path::ItemPath},
    model::{auth::rights::Role, text::tokens},
    protocol::{Outcome, ToolResult},
    web::{CurrentWorkspace, FieldView, FormData, Layout, PageError, PageResult, Section, page},
};

#[derive(Template)]
#[template(path = "items/ask.html")]
struct AskPage {
    layout: Layout,
    title: String,
    editor: String,
    controls: Controls,
    caller: Option<FieldView>,
    call: String,
    answer: Result<Answer, String>,
}

struct Answer {
    rows: ContentView,
    count: u64,
    total: Option<u64>,
    notes: Vec<String>,
    charts: Vec<BarChart>,
    tokens: usize,
    wire: String,
}

impl Answer {
    fn of(query: &Value, result: ToolResult) -> Result<Self, String> {
        let Some(structured) = &result.structured else {
            return Err(result.content.iter().map(content::text_of).collect());
        };
        let json: Value = serde_json::from_str(&structured.json).unwrap_or_default();
        let notes = json["notes"].as_array().into_iter().flatten().filter_map(Value::as_str);
        Ok(Self {
            rows: ContentView::of_json(&structured.json),
            count: json["count"].as_u64().unwrap_or_default(),
            total: json["total"].as_u64(),
            notes: notes.map(str::to_owned).collect(),
            charts: BarChart::of_each_measure(query, &json["rows"]),
            tokens: tokens::estimate(&structured.json),
            wire: content::on_the_wire(Outcome::Tool(result)),
        })
    }
}

pub async fn show(ctx: CurrentWorkspace, path: ItemPath) -> PageResult {
    ask(ctx, path, FormData::default()).await
}

pub async fn ask(ctx: CurrentWorkspace, path: ItemPath, form: FormData) -> PageResult {
    let (items, actor) = (&ctx.services().items, &ctx.actor);
    let (catalog, table) = items.published_table(actor, path.item_id()?).await?;
    if Section::of(path.kind) != Section::Tables {
        return Err(PageError::no_such_page());
    }
    let (controls, query) = Controls::read(catalog.relations().reach(&actor.grant), &table, &form);
    let result = items.ask_table(actor, form.filled("who"), query.clone()).await?;
    let mut caller = if ctx.is(Role::Owner) {
        view_as::picker(&ctx, form.text("who")).await?
    } else {
        None
    };
    if let Some(field) = &mut caller {
        "Ask as".clone_into(&mut field.label);
        field.options.insert(0, (String::new(), "Yourself".to_owned()));
    }
    let view = AskPage {
        layout: ctx.layout(Section::Tables, "Ask the table").await?,
        title: table.title().to_owned(),
        editor: path.editor(),
        controls,
        caller,
        call: format!("{query:#}"),
        answer: Answer::of(&query, result),
    };
    page(StatusCode::OK, &view)
}
