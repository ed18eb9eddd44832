//! The operator's page of what each workspace has used and stored.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use futures_util::stream;
use serde::{Deserialize, Serialize};

use super::{chart::Chart, csv_export};
use crate::{
    model::{limits::rough_size, timestamp::Timestamp, workspace::usage::Usage},
    service::{BillingRow, ServiceError, billing_query},
    store::BillingQuery,
    web::{CurrentUser, FieldView, Layout, PageError, PageResult, page},
};

const MAX_SHOWN: usize = 200;

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct PeriodQuery {
    from: String,
    to: String,
    workspace: String,
}

#[derive(Template)]
#[template(path = "workspaces/billing.html")]
struct BillingPage {
    layout: Layout,
    fields: [FieldView; 3],
    period: String,
    query: String,
    chart: Option<Chart>,
    /// The most used comes first.
    workspaces: Vec<BillingRow>,
    /// This is filled only when one workspace is chosen.
    items: Vec<BillingRow>,
}

impl PeriodQuery {
    fn by(&self, grouping: &str) -> Result<BillingQuery, ServiceError> {
        Ok(billing_query(
            Some(&self.from),
            Some(&self.to),
            Some(grouping),
            Some(&self.workspace),
        )?)
    }
}

fn stored(row: &BillingRow) -> String {
    rough_size(row.stored_bytes.and_then(|bytes| bytes.try_into().ok()).unwrap_or(0))
}

fn chart_of(query: &BillingQuery, rows: &[BillingRow]) -> Option<Chart> {
    let days = (0..)
        .map(|number| query.from.plus_days(number))
        .take_while(|day| *day < query.until);
    let usage_on = |day: Timestamp| {
        let row = rows.iter().find(|row| row.day == Some(day.date()));
        (
            day,
            row.map(|row| Usage {
                uses: row.uses,
                errors: row.errors,
                ..Usage::default()
            })
            .unwrap_or_default(),
        )
    };
    Chart::of_uses(&Vec::from_iter(days.map(usage_on)))
}

pub async fn show(current_user: CurrentUser, Query(params): Query<PeriodQuery>) -> PageResult {
    let report = async |grouping| {
        let mut report = current_user
            .services()
            .workspaces
            .billing(&current_user.actor, &params.by(grouping)?)
            .await?;
        report.items.sort_by_key(|row| std::cmp::Reverse(row.uses));
        Ok::<_, ServiceError>(report)
    };
    let by_workspace = report("workspace").await?;
    let billing = BillingPage {
        chart: chart_of(&params.by("day")?, &report("day").await?.items),
        items: if params.workspace.trim().is_empty() {
            Vec::new()
        } else {
            report("item").await?.items
        },
        layout: current_user.outer_layout("Use").await?,
        fields: [
            FieldView::new("from", "From (UTC)", &by_workspace.from).control("date"),
            FieldView::new("to", "Until (UTC)", &by_workspace.to).control("date"),
            FieldView::new("workspace", "Workspace", &params.workspace),
        ],
        period: format!("from={}&to={}", by_workspace.from, by_workspace.to),
        query: serde_urlencoded::to_string(&params).map_err(PageError::internal)?,
        workspaces: by_workspace.items,
    };
    page(StatusCode::OK, &billing)
}

pub async fn export(current_user: CurrentUser, Query(params): Query<PeriodQuery>) -> PageResult {
    let report = current_user
        .services()
        .workspaces
        .billing(&current_user.actor, &params.by("workspace")?)
        .await?;
    let name = format!("usage-{}-to-{}", report.from, report.to);
    Ok(csv_export::download(
        &name,
        &report.csv().map_err(PageError::internal)?,
        stream::empty(),
    ))
}
