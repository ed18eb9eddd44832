//! The checklist that exposes a source's tables, each as it is proposed.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use crate::{
    admin::words::{APPS_ARE_TOLD, counted},
    model::{item::definition::TableItem, sql::table::ROW_NUMBER, validation::ValidationError},
    service::{Checklist, ChecklistEntry, ExposeRequest, Exposure, ServiceError},
    web::{CurrentWorkspace, Flash, FormData, Layout, PageResult, Section, page, sentence},
};

#[derive(Deserialize)]
pub struct ChecklistQuery {
    source: String,
}

#[derive(Template)]
#[template(path = "sources/checklist.html")]
struct ChecklistPage<'a> {
    layout: Layout,
    checklist: Checklist,
    /// The form as it was sent, if the page is shown again.
    sent: Option<&'a FormData>,
    problem: Option<String>,
    needs_review: bool,
}

impl ChecklistPage<'_> {
    fn is_ticked(&self, entry: &ChecklistEntry) -> bool {
        match self.sent {
            Some(form) => form.under("table.").any(|(_, name)| name == entry.table.label()),
            // Converting removes a template and a tool that apps may know by name, so nobody does it unasked.
            None => matches!(entry.state, Exposure::Proposed { .. }),
        }
    }

    fn has_choices(&self) -> bool {
        self.checklist.entries.iter().any(|entry| entry.definition().is_some())
    }
}

/// Returns what is proposed for a table, as pairs of a term and its value.
fn proposal(entry: &ChecklistEntry) -> Vec<(&'static str, String)> {
    let Some(item) = entry.definition().and_then(|definition| definition.table()) else {
        return Vec::new();
    };
    let links = match &entry.state {
        Exposure::Proposed { links, .. } => links.join(", "),
        _ => String::new(),
    };
    let names = entry.table.columns.iter().map(|column| column.name.as_str());
    let filters = item.only.iter().map(|(path, value)| format!("{path} = {value}"));
    let pairs = [
        ("Key", key_in_words(item)),
        ("Named by", item.label.clone().unwrap_or_default()),
        ("Links", links),
        (
            "Left out",
            Vec::from_iter(names.filter(|name| !item.shows(name))).join(", "),
        ),
        ("Only rows where", Vec::from_iter(filters).join(", ")),
    ];
    pairs.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

fn key_in_words(item: &TableItem) -> String {
    match item.key() {
        [] => "none".to_owned(),
        [only] if only == ROW_NUMBER => "the row's number".to_owned(),
        columns => columns.join(", "),
    }
}

async fn render(ctx: &CurrentWorkspace, source: &str, sent: Option<&FormData>, problem: Option<String>) -> PageResult {
    let status = if problem.is_some() {
        StatusCode::UNPROCESSABLE_ENTITY
    } else {
        StatusCode::OK
    };
    let view = ChecklistPage {
        checklist: ctx.services().sources.checklist(&ctx.actor, source, None).await?,
        layout: ctx.layout(Section::Data, "Expose tables").await?,
        sent,
        problem,
        needs_review: ctx.actor.needs_review(),
    };
    page(status, &view)
}

pub async fn show(ctx: CurrentWorkspace, Query(which): Query<ChecklistQuery>) -> PageResult {
    render(&ctx, &which.source, None, None).await
}

pub async fn submit(ctx: CurrentWorkspace, Query(which): Query<ChecklistQuery>, form: FormData) -> PageResult {
    let tables = Vec::from_iter(form.under("table.").map(|(_, name)| name.to_owned()));
    let request = ExposeRequest {
        tables: Some(&tables),
        converts: true,
        dry_run: false,
        etag: form.get("_seen"),
    };
    let exposed = match tables.is_empty() {
        true => Err(ValidationError::new("", "tick at least one table first").into()),
        false => ctx.services().sources.expose(&ctx.actor, &which.source, request).await,
    };
    let problem = match exposed {
        Ok(report) => {
            let count = counted(report.exposed.len(), "table");
            let flash = match report.submitted {
                _ if report.exposed.is_empty() => Flash::new("Nothing was published.", ""),
                true => Flash::new(
                    format!("{count} submitted."),
                    "Apps get the rows once another person has approved.",
                ),
                false => Flash::new(format!("{count} published."), APPS_ARE_TOLD),
            };
            return ctx
                .done(
                    Flash {
                        warnings: report.warnings,
                        ..flash
                    },
                    "/tables",
                )
                .await;
        }
        Err(ServiceError::PreconditionFailed) => {
            "Nothing was published, because the source's tables have changed since you opened this. Check them again."
                .to_owned()
        }
        Err(ServiceError::Invalid(problem)) => sentence(&problem.message),
        Err(other) => return Err(other.into()),
    };
    render(&ctx, &which.source, Some(&form), Some(problem)).await
}
