//! The page that shows how much each item is used.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use super::chart::{Chart, duration};
use crate::model::{item::kind::Kind, workspace::usage::Usage};
use crate::{
    service::{ItemUsage, UsageReport},
    web::{CurrentWorkspace, Layout, PageResult, Section, page},
};

pub(super) const PERIODS: [u16; 3] = [7, 30, 90];
const MAX_SHOWN: usize = 200;

#[derive(Deserialize)]
pub struct UsageQuery {
    days: Option<u16>,
    item: Option<i64>,
}

impl UsageQuery {
    pub(super) fn period(&self) -> u16 {
        self.days.filter(|days| PERIODS.contains(days)).unwrap_or(PERIODS[1])
    }
}

struct UsedItem {
    id: i64,
    kind: Kind,
    label: String,
    usage: Usage,
}

#[derive(Template)]
#[template(path = "workspaces/usage.html")]
struct UsagePage {
    layout: Layout,
    days: u16,
    /// The item's id and label, if the charts are limited to one item.
    chosen: Option<(i64, String)>,
    charts: Option<(Chart, Chart)>,
    /// The most used come first.
    items: Vec<UsedItem>,
    kept_days: u16,
}

pub async fn show(ctx: CurrentWorkspace, Query(params): Query<UsageQuery>) -> PageResult {
    let days = params.period();
    let UsageReport {
        days: by_day,
        items,
        library_items,
    } = ctx.services().workspaces.usage(&ctx.actor, days, params.item).await?;
    let own = items.into_iter().map(|ItemUsage { listed, usage }| UsedItem {
        id: listed.item().id,
        kind: listed.item().kind,
        label: listed.label().to_owned(),
        usage,
    });
    let followed = library_items.into_iter().map(|(listed, usage)| UsedItem {
        id: listed.id(),
        kind: listed.kind(),
        label: format!("{} ({})", listed.label(), listed.library_title),
        usage,
    });
    let mut items = Vec::from_iter(own.chain(followed));
    items.sort_by_key(|item| std::cmp::Reverse(item.usage.uses));
    let label = |id| {
        items
            .iter()
            .find(|item| item.id == id)
            .map_or("One item", |item| &item.label)
    };
    let usage = UsagePage {
        layout: ctx.layout(Section::Activity, "Use").await?,
        chosen: params.item.map(|id| (id, label(id).to_owned())),
        charts: Chart::of_uses(&by_day).zip(Chart::of_times(&by_day)),
        kept_days: ctx.services().limits.usage_days,
        days,
        items,
    };
    page(StatusCode::OK, &usage)
}
