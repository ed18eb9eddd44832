//! Searching and reading in the browser, through the same code that answers a model.

use super::ItemService;
use crate::{
    auth::{Caller, WorkspaceActor},
    handler::{Extent, Page, ResultKind, SearchReply, SearchRequest},
    model::{auth::rights::Role, validation::quote},
    protocol::RpcError,
    service::error::Result,
};

impl ItemService {
    /// Returns those whose results the actor may look at: members for an editor, and tokens too for an owner.
    pub async fn callers_to_search_as(&self, actor: &WorkspaceActor) -> Result<Vec<Caller>> {
        if actor.role >= Role::Owner {
            self.callers_to_view_as(actor).await
        } else {
            Ok(actor.members_within_reach(&self.store).await?)
        }
    }

    /// Calls `search` as the actor, or as the caller whose id is `identity`. Only an owner may see the rows that a row
    /// filter gives to someone else.
    pub async fn search(
        &self,
        actor: &WorkspaceActor,
        identity: Option<&str>,
        query: &str,
        kind: Option<ResultKind>,
    ) -> Result<std::result::Result<SearchReply, RpcError>> {
        actor.require(Role::Member)?;
        let caller = match identity {
            Some(identity) => {
                let (callers, doing) = (
                    self.callers_to_search_as(actor).await?,
                    format!(", and searched for {}", quote(query)),
                );
                self.stand_in_among(actor, callers, identity, &doing).await?
            }
            None => actor.as_caller(),
        };
        let skips_filtered_tables = actor.role < Role::Owner && caller.identity != actor.as_caller().identity;
        let context = self.handler.begin_preview(&caller).await?;
        Ok(context
            .search(SearchRequest {
                query,
                kind,
                skips_filtered_tables,
            })
            .await)
    }

    /// Reads what a citation names, with the actor's own rights.
    pub async fn read_citation(&self, actor: &WorkspaceActor, id: &str) -> Result<std::result::Result<Page, RpcError>> {
        actor.require(Role::Member)?;
        let caller = actor.as_caller();
        Ok(self
            .handler
            .begin_preview(&caller)
            .await?
            .page_at(id, Extent::Document)
            .await)
    }
}
