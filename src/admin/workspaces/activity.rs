//! The pages that show and export the audit log of a workspace or of the whole installation.

use std::io;

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use futures_util::stream;
use serde::{Deserialize, Serialize};

use super::csv_export;
use crate::{
    auth::WorkspaceActor,
    formats::csv_lines,
    model::timestamp::Timestamp,
    service::{PAGE_SIZE, ServiceError},
    store::{Action, AuditFilter, AuditRow},
    web::{CurrentUser, CurrentWorkspace, FieldView, Layout, PageError, PageResult, Section, page},
};

const EXPORT_BATCH: usize = 1000;

/// The query string of the audit log: its filters, and the row id at which an older page starts.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct ActivityQuery {
    who: String,
    did: String,
    what: String,
    from: String,
    to: String,
    #[serde(skip_serializing)]
    before: Option<i64>,
}

impl ActivityQuery {
    fn filter(&self) -> Result<AuditFilter, PageError> {
        let text = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let invalid = |why| PageError::new(StatusCode::BAD_REQUEST, why);
        let (from, until) =
            Timestamp::period(Some(&self.from), Some(&self.to)).map_err(|_| invalid("Write a day as 2026-01-31."))?;
        let action = |did: String| {
            Action::ALL
                .into_iter()
                .find(|action| action.as_str() == did)
                .ok_or(invalid("There is no such action."))
        };
        Ok(AuditFilter {
            actor: text(&self.who),
            action: text(&self.did).map(action).transpose()?,
            subject: text(&self.what),
            from,
            until,
            before_id: self.before,
        })
    }

    fn fields(&self) -> [FieldView; 5] {
        let actions =
            Action::ALL.map(|action| (action.as_str(), action.as_str().split(',').next().unwrap_or_default()));
        [
            FieldView::new("who", "Who", &self.who),
            FieldView::new("did", "Did", &self.did).options([("", "anything")].into_iter().chain(actions)),
            FieldView::new("what", "To what", &self.what),
            FieldView::new("from", "From (UTC)", &self.from).control("date"),
            FieldView::new("to", "Until (UTC)", &self.to).control("date"),
        ]
    }
}

#[derive(Template)]
#[template(path = "workspaces/activity.html")]
struct ActivityPage {
    layout: Layout,
    fields: [FieldView; 5],
    query: String,
    rows: Vec<AuditRow>,
    older: Option<i64>,
    kept_days: u16,
}

/// An audit log as one person reads it: a workspace's, or the installation's if no workspace is given.
struct Log {
    current_user: CurrentUser,
    workspace_actor: Option<WorkspaceActor>,
}

impl Log {
    async fn rows(&self, filter: &AuditFilter, limit: usize) -> Result<Vec<AuditRow>, ServiceError> {
        match &self.workspace_actor {
            Some(actor) => {
                self.current_user
                    .services()
                    .workspaces
                    .activity(actor, filter, limit)
                    .await
            }
            None => {
                self.current_user
                    .services()
                    .workspaces
                    .installation_activity(&self.current_user.actor, filter, limit)
                    .await
            }
        }
    }

    async fn show(self, layout: Layout, params: ActivityQuery) -> PageResult {
        let rows = self.rows(&params.filter()?, PAGE_SIZE).await?;
        let activity = ActivityPage {
            layout,
            fields: params.fields(),
            query: serde_urlencoded::to_string(&params).map_err(PageError::internal)?,
            older: if rows.len() == PAGE_SIZE {
                rows.last().map(|row| row.id)
            } else {
                None
            },
            rows,
            kept_days: self.current_user.services().limits.audit_days,
        };
        page(StatusCode::OK, &activity)
    }

    async fn export(self, params: ActivityQuery) -> PageResult {
        let filter = params.filter()?;
        // Check access now: once streaming starts, an error page can no longer be sent.
        self.rows(&filter, 0).await?;
        let name = self
            .workspace_actor
            .as_ref()
            .map_or("installation", |actor| &actor.workspace.name);
        let name = format!("{name}-activity");
        let batches = stream::try_unfold((self, filter), async |(log, filter)| {
            let rows = log.rows(&filter, EXPORT_BATCH).await.map_err(io::Error::other)?;
            let Some(last) = rows.last().map(|row| row.id) else {
                return Ok::<_, io::Error>(None);
            };
            let lines = csv_lines(
                rows.into_iter()
                    .map(|row| [row.created_at.iso(), row.actor, row.action, row.subject]),
            )?;
            Ok(Some((
                lines,
                (
                    log,
                    AuditFilter {
                        before_id: Some(last),
                        ..filter
                    },
                ),
            )))
        });
        Ok(csv_export::download(&name, b"time,who,did,what\r\n", batches))
    }
}

pub async fn show(ctx: CurrentWorkspace, Query(params): Query<ActivityQuery>) -> PageResult {
    let layout = ctx.layout(Section::Activity, "Activity").await?;
    Log {
        current_user: ctx.current_user,
        workspace_actor: Some(ctx.actor),
    }
    .show(layout, params)
    .await
}

pub async fn export(ctx: CurrentWorkspace, Query(params): Query<ActivityQuery>) -> PageResult {
    Log {
        current_user: ctx.current_user,
        workspace_actor: Some(ctx.actor),
    }
    .export(params)
    .await
}

pub async fn show_installation(current_user: CurrentUser, Query(params): Query<ActivityQuery>) -> PageResult {
    let layout = current_user.outer_layout("Activity").await?;
    Log {
        current_user,
        workspace_actor: None,
    }
    .show(layout, params)
    .await
}

pub async fn export_installation(current_user: CurrentUser, Query(params): Query<ActivityQuery>) -> PageResult {
    Log {
        current_user,
        workspace_actor: None,
    }
    .export(params)
    .await
}
