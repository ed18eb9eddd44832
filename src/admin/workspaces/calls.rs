//! The page that shows and exports a workspace's record of calls.

use std::io;

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use futures_util::stream;
use serde::{Deserialize, Serialize};

use super::{chart::duration, csv_export};
use crate::{
    formats::csv_lines,
    model::{
        timestamp::Timestamp,
        workspace::call::{CallAction, CallFilter, CallOutcome, CallRecord},
    },
    service::PAGE_SIZE,
    store::CallPosition,
    web::{CurrentWorkspace, FieldView, Layout, PageError, PageResult, Section, page},
};

const EXPORT_BATCH: usize = 5000;
const HEADINGS: &[u8] = b"time,caller,app,action,kind,item,library,version,outcome,milliseconds,rows,uri,arguments\r\n";

/// The filters of the record, and the position at which an older page starts.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct CallQuery {
    who: String,
    item: String,
    uri: String,
    from: String,
    to: String,
    #[serde(skip_serializing)]
    batch: Option<i64>,
    #[serde(skip_serializing)]
    line: usize,
}

#[derive(Template)]
#[template(path = "workspaces/calls.html")]
struct CallsPage {
    layout: Layout,
    fields: [FieldView; 5],
    query: String,
    calls: Vec<CallRecord<'static>>,
    older: Option<CallPosition>,
    dropped: i64,
    kept_days: u16,
}

impl CallQuery {
    fn filter(&self) -> Result<CallFilter, PageError> {
        let text = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let period = Timestamp::period(Some(&self.from), Some(&self.to));
        let (from, until) =
            period.map_err(|_| PageError::new(StatusCode::BAD_REQUEST, "Write a day as 2026-01-31."))?;
        Ok(CallFilter {
            caller: text(&self.who),
            item: text(&self.item),
            uri: text(&self.uri),
            from,
            until,
        })
    }

    fn fields(&self) -> [FieldView; 5] {
        [
            FieldView::new("who", "Who", &self.who),
            FieldView::new("item", "Item", &self.item),
            FieldView {
                placeholder: "Whole, or its start and *".to_owned(),
                ..FieldView::new("uri", "Address", &self.uri)
            },
            FieldView::new("from", "From (UTC)", &self.from).control("date"),
            FieldView::new("to", "Until (UTC)", &self.to).control("date"),
        ]
    }
}

fn verb(call: &CallRecord<'_>) -> &'static str {
    match call.action {
        CallAction::Call => "called",
        CallAction::Read => "read",
        CallAction::Get => "picked",
        CallAction::Write => "changed data with",
    }
}

fn problem(call: &CallRecord<'_>) -> Option<&'static str> {
    Some(match call.outcome {
        CallOutcome::Ok => return None,
        CallOutcome::BadArguments => "Values did not fit",
        CallOutcome::Declined => "Not agreed to",
        CallOutcome::NotFound => "Not found",
        CallOutcome::Failed => "Failed",
        CallOutcome::Unknown => "Outcome unknown",
    })
}

fn cells(call: CallRecord<'_>) -> [String; 13] {
    [
        Timestamp(call.at).iso_with_millis(),
        call.caller.into(),
        call.app.unwrap_or_default().into(),
        call.action.as_str().to_owned(),
        call.kind.map(|kind| kind.to_string()).unwrap_or_default(),
        call.item.into(),
        call.library.unwrap_or_default().into(),
        call.version.map(|number| number.to_string()).unwrap_or_default(),
        call.outcome.as_str().to_owned(),
        (call.micros as f64 / 1000.0).to_string(),
        call.rows.to_string(),
        call.uri.unwrap_or_default().into(),
        call.arguments
            .map(|arguments| arguments.to_string())
            .unwrap_or_default(),
    ]
}

pub async fn show(ctx: CurrentWorkspace, Query(params): Query<CallQuery>) -> PageResult {
    let (workspaces, before) = (
        &ctx.services().workspaces,
        params.batch.map(|batch| CallPosition {
            batch,
            line: params.line,
        }),
    );
    let found = workspaces
        .calls(&ctx.actor, &params.filter()?, before, PAGE_SIZE)
        .await?;
    let calls = CallsPage {
        dropped: workspaces.dropped_calls(&ctx.actor).await?,
        layout: ctx.layout(Section::Activity, "Calls").await?,
        fields: params.fields(),
        query: serde_urlencoded::to_string(&params).map_err(PageError::internal)?,
        calls: found.calls,
        older: found.next,
        kept_days: ctx.services().limits.call_days,
    };
    page(StatusCode::OK, &calls)
}

pub async fn export(ctx: CurrentWorkspace, Query(params): Query<CallQuery>) -> PageResult {
    let (filter, workspaces) = (params.filter()?, ctx.services().workspaces.clone());
    // Check access now: once streaming starts, an error page can no longer be sent.
    workspaces.dropped_calls(&ctx.actor).await?;
    let name = format!("{}-calls", ctx.actor.workspace.name);
    let batches = stream::try_unfold(Some((workspaces, ctx.actor, filter, None)), async |state| {
        let Some((workspaces, actor, filter, before)) = state else {
            return Ok::<_, io::Error>(None);
        };
        let found = workspaces
            .calls(&actor, &filter, before, EXPORT_BATCH)
            .await
            .map_err(io::Error::other)?;
        let rest = found.next.map(|next| (workspaces, actor, filter, Some(next)));
        Ok(Some((csv_lines(found.calls.into_iter().map(cells))?, rest)))
    });
    Ok(csv_export::download(&name, HEADINGS, batches))
}
