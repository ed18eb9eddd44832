//! Previews of what a client gets: a draft as the actor, or the workspace as another caller.

use std::{
    ops::Bound,
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{ItemService, tables::TableBatch};
use crate::{
    auth::{Caller, WorkspaceActor},
    catalog::{Catalog, Item},
    handler::{PreviewResult, Samples},
    model::{
        auth::rights::Role,
        item::{
            definition::{Body, Definition},
            kind::Kind,
        },
        table::exposed::ExposedTable,
        validation::quote,
    },
    protocol::{Outcome, Page, RpcError, ToolResult},
    service::error::{Result, ServiceError},
    store::Action,
};

/// The result of previewing a draft.
pub struct DraftPreview {
    pub item: Item,
    pub result: PreviewResult,
    pub took: Duration,
}

/// What an owner asks for when viewing the workspace as another caller.
#[derive(Default)]
pub struct ViewAsRequest<'a> {
    /// The cursor of a later page, and the kind of list that it belongs to.
    pub cursor: Option<(Kind, &'a str)>,
    pub uri: Option<&'a str>,
}

/// What another caller gets: a page of each list, and the result of reading the requested URI.
pub struct CallerView {
    pub caller: Caller,
    pub lists: Vec<(Kind, std::result::Result<Page, RpcError>)>,
    pub read: Option<std::result::Result<Outcome, RpcError>>,
}

impl ItemService {
    /// Previews a definition that is not stored, with the actor's own rights.
    pub async fn preview_draft(
        &self,
        actor: &WorkspaceActor,
        mut definition: Definition,
        samples: &Samples,
    ) -> Result<DraftPreview> {
        let mut tenant = self.store.tenant_as(actor, definition.least_role())?;
        // Drop the suggestion queries: an editor may not send SQL to a source, and a preview does not need them.
        if let Body::Prompt(prompt) = &mut definition.body {
            prompt.arguments.iter_mut().for_each(|argument| argument.suggest = None);
            definition.query.source = None;
        }
        let (plan, metadata) = self
            .compile(
                actor,
                &tenant.sources().await?,
                &mut definition,
                &mut TableBatch::for_preview(),
            )
            .await?;
        let (item, caller) = (Item::draft(definition, plan, metadata), actor.as_caller());
        let context = self.handler.begin_preview(&caller).await?;
        let started = Instant::now();
        let result = context.preview(&item, samples).await;
        Ok(DraftPreview {
            item,
            result,
            took: started.elapsed(),
        })
    }

    pub async fn callers_to_view_as(&self, actor: &WorkspaceActor) -> Result<Vec<Caller>> {
        Ok(actor.callers_within_reach(&self.store).await?)
    }

    /// Finds the caller whose id is `identity`, and writes to the audit log what the actor does as them.
    async fn stand_in_for(&self, actor: &WorkspaceActor, identity: &str, doing: &str) -> Result<Caller> {
        actor.require(Role::Owner)?;
        self.stand_in_among(actor, self.callers_to_view_as(actor).await?, identity, doing)
            .await
    }

    pub(super) async fn stand_in_among(
        &self,
        actor: &WorkspaceActor,
        callers: Vec<Caller>,
        identity: &str,
        doing: &str,
    ) -> Result<Caller> {
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        let caller = callers
            .into_iter()
            .find(|caller| caller.identity.to_string() == identity);
        let caller = caller.ok_or_else(|| ServiceError::NotFound("such token or member".to_owned()))?;
        tenant
            .audit_as(
                &actor.actor.label,
                Action::ViewedAs,
                &format!("{}{doing}", caller.label),
            )
            .await?;
        Ok(caller)
    }

    /// Returns the catalog, and in it the published table with this id.
    pub async fn published_table(&self, actor: &WorkspaceActor, id: i64) -> Result<(Arc<Catalog>, Arc<ExposedTable>)> {
        actor.require(Role::Member)?;
        let catalog = self.catalogs.latest(actor.workspace.id).await?.alone();
        let item = catalog
            .items(Kind::Table, Bound::Unbounded, &actor.grant)
            .find(|(_, item)| item.id == id);
        let table = item.and_then(|(_, item)| item.as_table().cloned());
        Ok((
            catalog,
            table.ok_or_else(|| ServiceError::NotFound("such published table".to_owned()))?,
        ))
    }

    /// Calls `query_table` as the actor or, for an owner, as the caller whose id is `identity`.
    pub async fn ask_table(&self, actor: &WorkspaceActor, identity: Option<&str>, query: Value) -> Result<ToolResult> {
        actor.require(Role::Member)?;
        let caller = match identity {
            Some(identity) => {
                let table = quote(query["table"].as_str().unwrap_or_default());
                self.stand_in_for(actor, identity, &format!(", and asked the table {table}"))
                    .await?
            }
            None => actor.as_caller(),
        };
        Ok(self.handler.begin_preview(&caller).await?.query_table(query).await)
    }

    /// Shows the workspace as the caller whose id is `identity` sees it. Each view is written to the audit log before
    /// anything is read.
    pub async fn view_as(&self, actor: &WorkspaceActor, identity: &str, look: ViewAsRequest<'_>) -> Result<CallerView> {
        let read = look
            .uri
            .map(|uri| format!(", and read {}", quote(uri)))
            .unwrap_or_default();
        let caller = self.stand_in_for(actor, identity, &read).await?;
        let context = self.handler.begin_preview(&caller).await?;
        let mut lists = Vec::new();
        for kind in Kind::ALL.into_iter().filter(|kind| kind.has_own_list()) {
            let cursor = look
                .cursor
                .filter(|(paged, _)| *paged == kind)
                .map(|(_, cursor)| cursor);
            lists.push((kind, context.page(kind, cursor).await));
        }
        let read = match look.uri {
            Some(uri) => Some(context.read(uri).await),
            None => None,
        };
        Ok(CallerView {
            lists,
            read,
            caller: caller.clone(),
        })
    }
}
