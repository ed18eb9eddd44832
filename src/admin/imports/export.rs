//! Downloads a workspace as a bundle, split into parts if it is too large for one import.

use askama::Template;
use axum::{
    extract::Query,
    http::{StatusCode, header},
    response::IntoResponse,
};
use serde::Deserialize;

use crate::{
    formats::Syntax,
    service::ExportPart,
    web::{CurrentWorkspace, Layout, PageResult, Section, page},
};

#[derive(Deserialize)]
pub struct ExportQuery {
    #[serde(default)]
    format: Syntax,
    part: Option<usize>,
    /// The revision that the workspace had when the parts were counted.
    of: Option<i64>,
}

#[derive(Template)]
#[template(path = "imports/export.html")]
struct PartsPage {
    layout: Layout,
    ending: &'static str,
    parts: usize,
    revision: i64,
    has_changed: bool,
}

pub async fn send(ctx: CurrentWorkspace, Query(ExportQuery { format, part, of }): Query<ExportQuery>) -> PageResult {
    let part = if of == Some(ctx.actor.workspace.revision) {
        part
    } else {
        None
    };
    let exported = ctx
        .services()
        .imports
        .export(&ctx.actor, None, format, ExportPart::Number(part.unwrap_or(1)))
        .await?;
    let (parts, revision, ending) = (exported.parts, exported.revision, format.ending());
    if parts > 1 && (part.is_none() || of != Some(revision)) {
        let layout = ctx.layout(Section::Overview, "Export in parts").await?;
        return page(
            StatusCode::OK,
            &PartsPage {
                layout,
                ending,
                parts,
                revision,
                has_changed: of.is_some(),
            },
        );
    }
    let suffix = part.map(|number| format!("-{number}-of-{parts}")).unwrap_or_default();
    let disposition = format!("attachment; filename=\"{}{suffix}.{ending}\"", ctx.actor.workspace.name);
    let headers = [
        (header::CONTENT_TYPE, format.media_type()),
        (header::CONTENT_DISPOSITION, &disposition),
    ];
    Ok((headers, exported.text).into_response())
}
