//! Previews of what a client gets: a draft as the actor, or the workspace as another caller.

use std::time::{Duration, Instant};

use super::ItemService;
use crate::{
    auth::{Caller, WorkspaceActor},
    catalog::Item,
    handler::{PreviewResult, Samples},
    model::{
        auth::rights::Role,
        item::{
            definition::{Body, Definition},
            kind::Kind,
        },
    },
    protocol::{Outcome, Page, RpcError},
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
        let (plan, metadata) = self.compile(actor, &tenant.sources().await?, &definition).await?;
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

    /// Shows the workspace as the caller whose id is `identity` sees it. Each view is written to the audit log before
    /// anything is read.
    pub async fn view_as(&self, actor: &WorkspaceActor, identity: &str, look: ViewAsRequest<'_>) -> Result<CallerView> {
        let mut tenant = self.store.tenant_as(actor, Role::Owner)?;
        let caller = self
            .callers_to_view_as(actor)
            .await?
            .into_iter()
            .find(|caller| caller.identity.to_string() == identity);
        let caller = caller.ok_or_else(|| ServiceError::NotFound("such token or member".to_owned()))?;
        let read = look
            .uri
            .map(|uri| format!(", and read {}", crate::model::validation::quote(uri)))
            .unwrap_or_default();
        tenant
            .audit_as(&actor.actor.label, Action::ViewedAs, &format!("{}{read}", caller.label))
            .await?;
        let context = self.handler.begin_preview(&caller).await?;
        let mut lists = Vec::new();
        for kind in Kind::ALL {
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
