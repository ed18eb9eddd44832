//! The page of one table in a source, with its first rows and the form that exposes it to apps.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use crate::{
    admin::{items::content::ContentView, words::APPS_ARE_TOLD},
    model::{
        item::lifecycle::Effect,
        sql::expose::{self, Exposure, ROW_NUMBER},
        validation::ValidationError,
    },
    service::OpenTable,
    web::{
        CurrentWorkspace, FieldView, Flash, FormData, FormState, Layout, PageResult, Section, page, sentence,
        split_invalid,
    },
};

const FIELDS: [&str; 5] = ["title", "name", "key", "caller", "collections"];

#[derive(Deserialize)]
pub struct TableQuery {
    source: String,
    table: String,
}

#[derive(Template)]
#[template(path = "sources/table.html")]
struct TablePage {
    layout: Layout,
    open: OpenTable,
    rows: Result<ContentView, String>,
    exposure: Exposure,
    problem: Option<ValidationError>,
    needs_review: bool,
}

impl TablePage {
    fn field(&self, name: &str, label: &str, value: &str) -> FieldView {
        FieldView {
            value: value.to_owned(),
            ..FormState {
                data: FormData::default(),
                problem: self.problem.clone(),
            }
            .field(name, label)
        }
    }

    fn column_field(&self, name: &str, label: &str, none: &str, chosen: Option<&String>) -> FieldView {
        let columns = self
            .open
            .table
            .columns
            .iter()
            .map(|column| (column.name.as_str(), column.name.as_str()));
        self.field(name, label, chosen.map_or("", String::as_str))
            .options([("", none)].into_iter().chain(columns))
    }

    fn title_column(&self) -> FieldView {
        self.column_field(
            "title_column",
            "Name each row by",
            "Its key",
            self.exposure.title_column.as_ref(),
        )
    }

    fn restricting(&self) -> [FieldView; 2] {
        let (column, caller) = self.exposure.restriction.clone().unzip();
        [
            self.column_field("restricted", "Only rows where", "No limit", column.as_ref()),
            self.field("caller", "Equals the caller's", &caller.unwrap_or_default())
                .hint("email, id, or an attribute of theirs, such as region."),
        ]
    }

    fn tick(&self, name: &str, label: &str, is_on: bool) -> FieldView {
        self.field(name, label, if is_on { "on" } else { "" })
            .control("checkbox")
    }

    fn has_problem_in(&self, fields: &[&str]) -> bool {
        self.problem
            .as_ref()
            .is_some_and(|problem| fields.contains(&problem.field.as_str()))
    }

    fn general_problem(&self) -> Option<String> {
        if self.has_problem_in(&FIELDS) {
            return None;
        }
        self.problem.as_ref().map(|problem| sentence(&problem.message))
    }
}

async fn render(
    ctx: &CurrentWorkspace,
    open: OpenTable,
    exposure: Exposure,
    problem: Option<ValidationError>,
) -> PageResult {
    let rows = ctx.services().sources.first_rows(&ctx.actor, &open).await;
    let rows = rows
        .map(ContentView::of_rows)
        .map_err(|error| sentence(&error.to_string()));
    let status = if problem.is_some() {
        StatusCode::UNPROCESSABLE_ENTITY
    } else {
        StatusCode::OK
    };
    let layout = ctx.layout(Section::Data, &open.table.label()).await?;
    page(
        status,
        &TablePage {
            layout,
            open,
            rows,
            exposure,
            problem,
            needs_review: ctx.actor.needs_review(),
        },
    )
}

pub async fn show(ctx: CurrentWorkspace, Query(which): Query<TableQuery>) -> PageResult {
    let open = ctx
        .services()
        .sources
        .open_table(&ctx.actor, &which.source, &which.table)
        .await?;
    let exposure = ctx.services().sources.suggest_exposure(&ctx.actor, &open).await?;
    render(&ctx, open, exposure, None).await
}

pub async fn submit(ctx: CurrentWorkspace, Query(which): Query<TableQuery>, form: FormData) -> PageResult {
    let open = ctx
        .services()
        .sources
        .open_table(&ctx.actor, &which.source, &which.table)
        .await?;
    let ticked = |prefix| {
        form.under(prefix)
            .filter(|(_, name)| !name.is_empty())
            .map(|(_, name)| name.to_owned())
            .collect()
    };
    let column = |name| Some(form.text(name).to_owned()).filter(|column| !column.is_empty());
    let caller = form
        .filled("caller")
        .map(|key| key.trim_start_matches(':').trim_start_matches("caller_").to_owned());
    let restriction = (column("restricted"), caller);
    let exposure = Exposure {
        title: form.text("title").trim().to_owned(),
        name: form.text("name").trim().to_owned(),
        key: ticked("key."),
        title_column: column("title_column"),
        shown: ticked("shown."),
        restriction: (restriction != (None, None))
            .then(|| (restriction.0.unwrap_or_default(), restriction.1.unwrap_or_default())),
        collections: form.list("collections").collect(),
        with_search: form.is_on("with_search"),
        with_schema: form.is_on("with_schema"),
    };
    match split_invalid(ctx.services().sources.expose(&ctx.actor, &open, &exposure).await)? {
        Ok((effect, warnings)) => {
            let flash = match effect {
                Effect::Submitted => Flash::new(
                    "Submitted.",
                    "Apps get the rows once a developer or an owner has approved.",
                ),
                _ => Flash::new("Published.", APPS_ARE_TOLD),
            };
            ctx.done(Flash { warnings, ..flash }, "/templates").await
        }
        Err(problem) => render(&ctx, open, exposure, Some(problem)).await,
    }
}
