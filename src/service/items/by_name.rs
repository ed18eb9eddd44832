//! Items as the API addresses them: by name, with a precondition on the version that the client has seen.

use super::{
    ItemService,
    open::OpenItem,
    save::{SaveRequest, Saved},
    trash,
    versions::{self, ItemPlace, no_such_item},
    write::Intent,
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::{definition::Definition, kind::Kind},
        text::names,
        timestamp::Timestamp,
    },
    service::{
        authorize::require_etag,
        error::{Result, ServiceError},
        etag::fingerprint,
    },
    store::ItemRecord,
};

/// The entity tag that an item must have for a change to go ahead. `None` accepts any.
#[derive(Clone, Copy)]
pub struct Precondition<'a>(pub Option<&'a str>);

impl Precondition<'_> {
    pub fn tag_of(item: &ItemRecord) -> String {
        fingerprint(&(item.draft_id, item.published_id, &item.review, &item.folder))
    }

    /// Checks the precondition, and returns the id of the item's newest version.
    pub fn newest_of(self, item: &ItemRecord) -> Result<i64> {
        require_etag(&Self::tag_of(item), self.0)?;
        item.latest_id().ok_or_else(no_such_item)
    }
}

#[derive(Clone)]
pub struct ItemChange {
    pub definition: Definition,
    pub intent: Intent,
    pub note: Option<String>,
}

impl ItemService {
    /// Finds an item by name. Returns `None` if there is none, or it is outside the actor's collections.
    pub async fn find_item(&self, actor: &WorkspaceActor, kind: Kind, name: &str) -> Result<Option<ItemRecord>> {
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        let Some(item) = (if names::is_name(name) {
            tenant.item_named(kind, name).await?
        } else {
            None
        }) else {
            return Ok(None);
        };
        match versions::load_for_change(&mut tenant, actor, item.id, ItemPlace::List).await {
            Err(ServiceError::NotFound(_)) => Ok(None),
            affected => Ok(Some(affected?.0)),
        }
    }

    /// Loads an item's whole definition. Reading one with any SQL in it needs the developer role.
    pub async fn read_item(&self, actor: &WorkspaceActor, item: &ItemRecord, version: Option<i64>) -> Result<OpenItem> {
        let mut open = self.open_item(actor, item.kind, item.id, version).await?;
        actor.require(open.definition.role_to_replace(None))?;
        self.store
            .tenant_as(actor, Role::Editor)?
            .load_files(&mut open.definition)
            .await?;
        Ok(open)
    }

    /// Creates or replaces an item. `replaces` is `None` for a new one.
    pub async fn put_item(
        &self,
        actor: &WorkspaceActor,
        replaces: Option<(&ItemRecord, Precondition<'_>)>,
        ItemChange {
            definition,
            intent,
            note,
        }: ItemChange,
    ) -> Result<Saved> {
        let replaces = replaces
            .map(|(item, etag)| etag.newest_of(item).map(|newest| (item.id, etag.0.map(|_| newest))))
            .transpose()?;
        self.save(
            actor,
            SaveRequest {
                replaces,
                definition,
                intent,
                note,
            },
        )
        .await
    }

    pub async fn trash_if_match(&self, actor: &WorkspaceActor, id: i64, etag: Precondition<'_>) -> Result<()> {
        actor.require_person_or_owner()?;
        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        etag.newest_of(&trash::trash(&mut edit, actor, id, Timestamp::now()).await?.0)?;
        Ok(edit.commit().await?)
    }
}
