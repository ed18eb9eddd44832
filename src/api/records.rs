//! The API handlers for the record of calls, the logs of changes, and the totals for billing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    bodies::{ApiResult, Json, JsonOrCsv, Nothing, Page, Paging, cursor_of},
    context::ApiContext,
    error::ApiError,
};
use crate::{
    model::{
        item::kind::Kind,
        reason::Reason,
        timestamp::Timestamp,
        validation::ValidationError,
        workspace::call::{CallAction, CallFilter, CallOutcome, CallRecord},
    },
    service::{BillingReport, billing_query},
    store::{Action, AuditFilter, AuditRow},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallQuery {
    /// A part of the caller's email address or token's name.
    caller: Option<String>,
    /// A part of the item's name.
    item: Option<String>,
    /// The whole URI, or its start followed by `*`.
    uri: Option<String>,
    /// The first day, such as 2026-01-31, in UTC.
    from: Option<String>,
    /// The last day.
    to: Option<String>,
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Call {
    time: String,
    caller: String,
    /// The name that the app gave itself.
    app: Option<String>,
    action: CallAction,
    /// Null for a built-in tool, and where nothing had that name or URI.
    kind: Option<Kind>,
    item: String,
    library: Option<String>,
    /// The version's number.
    version: Option<i64>,
    outcome: CallOutcome,
    milliseconds: f64,
    /// How many rows were read or changed.
    rows: u64,
    uri: Option<String>,
    /// Null unless the item has `recordArguments`. Long ones are the start of their JSON, as text.
    arguments: Option<Value>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Calls {
    items: Vec<Call>,
    /// Absent on the last page.
    next_cursor: Option<String>,
    /// How many calls the record has dropped within the days that it is kept for.
    dropped: i64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangeQuery {
    /// A part of who made the change.
    actor: Option<String>,
    /// Such as `published`.
    action: Option<String>,
    /// A part of what was changed.
    subject: Option<String>,
    /// The first day, such as 2026-01-31, in UTC.
    from: Option<String>,
    /// The last day.
    to: Option<String>,
    limit: Option<usize>,
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct LoggedChange {
    id: i64,
    time: String,
    actor: String,
    action: String,
    subject: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum UsageFormat {
    #[default]
    Json,
    Csv,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UsageQuery {
    /// The first day, such as 2026-01-01, in UTC. By default the first of the month of `to`.
    from: Option<String>,
    /// The last day. By default today.
    to: Option<String>,
    /// Any of workspace, item and day, separated by commas. By default workspace.
    by: Option<String>,
    /// Only this workspace.
    workspace: Option<String>,
    #[serde(default)]
    format: UsageFormat,
}

impl From<CallRecord<'_>> for Call {
    fn from(record: CallRecord<'_>) -> Self {
        Self {
            time: Timestamp(record.at).iso_with_millis(),
            caller: record.caller.into(),
            app: record.app.map(String::from),
            action: record.action,
            kind: record.kind,
            item: record.item.into(),
            library: record.library.map(String::from),
            version: record.version,
            outcome: record.outcome,
            milliseconds: record.micros as f64 / 1000.0,
            rows: record.rows,
            uri: record.uri.map(String::from),
            arguments: record.arguments,
        }
    }
}

pub async fn list_calls(call: ApiContext, query: CallQuery, _: Nothing) -> ApiResult<Json<Calls>> {
    let CallQuery {
        caller,
        item,
        uri,
        from,
        to,
        limit,
        cursor,
    } = query;
    let ((from, until), paging) = (
        Timestamp::period(from.as_deref(), to.as_deref())?,
        Paging::new(limit, cursor),
    );
    let (within, filter) = (
        call.within().await?,
        CallFilter {
            caller,
            item,
            uri,
            from,
            until,
        },
    );
    let page = call
        .workspaces
        .calls(&within, &filter, paging.after()?, paging.limit()?)
        .await?;
    Ok(Json(Calls {
        items: page.calls.into_iter().map(Call::from).collect(),
        next_cursor: page.next.as_ref().map(cursor_of),
        dropped: call.workspaces.dropped_calls(&within).await?,
    }))
}

impl ChangeQuery {
    fn read(self) -> ApiResult<(AuditFilter, Paging)> {
        let Self {
            actor,
            action,
            subject,
            from,
            to,
            limit,
            cursor,
        } = self;
        let ((from, until), paging) = (
            Timestamp::period(from.as_deref(), to.as_deref())?,
            Paging::new(limit, cursor),
        );
        let known = |text: String| Action::ALL.into_iter().find(|action| action.as_str() == text);
        let action =
            action.map(|text| known(text).ok_or_else(|| ValidationError::new("action", "there is no such action")));
        // The cursor's key is the negative id, since a page is in rising order of its keys.
        let before_id = paging.after::<i64>()?.map(i64::saturating_neg);
        Ok((
            AuditFilter {
                actor,
                action: action.transpose()?,
                subject,
                from,
                until,
                before_id,
            },
            paging,
        ))
    }
}

fn changes(paging: &Paging, rows: Vec<AuditRow>) -> ApiResult<Json<Page<LoggedChange>>> {
    let view = |AuditRow {
                    id,
                    actor,
                    action,
                    subject,
                    created_at,
                }| LoggedChange {
        id,
        time: created_at.iso_with_millis(),
        actor,
        action,
        subject,
    };
    paging.page(rows, |row| -row.id, view)
}

pub async fn list_changes(call: ApiContext, query: ChangeQuery, _: Nothing) -> ApiResult<Json<Page<LoggedChange>>> {
    let (filter, paging) = query.read()?;
    changes(
        &paging,
        call.workspaces
            .activity(&call.within().await?, &filter, paging.limit()? + 1)
            .await?,
    )
}

pub async fn list_installation_changes(
    call: ApiContext,
    query: ChangeQuery,
    _: Nothing,
) -> ApiResult<Json<Page<LoggedChange>>> {
    let (filter, paging) = query.read()?;
    changes(
        &paging,
        call.workspaces
            .installation_activity(&call.actor, &filter, paging.limit()? + 1)
            .await?,
    )
}

pub async fn get_usage(call: ApiContext, query: UsageQuery, _: Nothing) -> ApiResult<JsonOrCsv<BillingReport>> {
    let UsageQuery {
        from,
        to,
        by,
        workspace,
        format,
    } = query;
    let query = billing_query(from.as_deref(), to.as_deref(), by.as_deref(), workspace.as_deref())?;
    let report = call.workspaces.billing(&call.actor, &query).await?;
    Ok(match format {
        UsageFormat::Json => JsonOrCsv::Json(report),
        UsageFormat::Csv => JsonOrCsv::Csv(
            report
                .csv()
                .map_err(|error| ApiError::new(Reason::Unavailable, error.to_string()))?,
        ),
    })
}
