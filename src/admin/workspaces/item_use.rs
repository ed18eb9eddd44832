//! The page that shows an editor how one item is used.

use askama::Template;
use axum::{extract::Query, http::StatusCode};

use super::{
    chart::Chart,
    usage::{PERIODS, UsageQuery},
};
use crate::{
    admin::item_path::ItemPath,
    model::workspace::usage::{Usage, UseFault},
    service::ItemUseReport,
    web::{CurrentWorkspace, Layout, PageResult, Section, page},
};

#[derive(Template)]
#[template(path = "workspaces/item_use.html")]
struct ItemUsePage {
    layout: Layout,
    editor: String,
    days: u16,
    total: Usage,
    chart: Option<Chart>,
    /// The number of the version that apps get now.
    live: Option<i64>,
    report: ItemUseReport,
}

fn fault_in_words(fault: &UseFault) -> &'static str {
    match fault {
        UseFault::Arguments => "A value was missing or did not fit",
        UseFault::Declined => "The person did not agree when asked",
        UseFault::NoRow => "No row matched",
        UseFault::Content => "Its query failed, or what it includes could not be read",
    }
}

pub async fn show(ctx: CurrentWorkspace, path: ItemPath, Query(query): Query<UsageQuery>) -> PageResult {
    let (services, days, id) = (ctx.services(), query.period(), path.item_id()?);
    let report = services.workspaces.item_use(&ctx.actor, (path.kind, id), days).await?;
    let item = report.listed.item();
    let after_live = services
        .items
        .history(&ctx.actor, item, item.published_id.map(|id| id + 1), 1)
        .await?;
    let view = ItemUsePage {
        layout: ctx.layout(Section::of(path.kind), "Use").await?,
        editor: path.editor(),
        total: report.days.iter().map(|(_, usage)| *usage).sum(),
        chart: Chart::of_uses(&report.days),
        live: after_live
            .first()
            .filter(|version| Some(version.id) == item.published_id)
            .map(|version| version.number),
        days,
        report,
    };
    page(StatusCode::OK, &view)
}
