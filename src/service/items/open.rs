//! Opening an item and its history.

use super::{ItemService, versions::no_such_item};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::{definition::Definition, kind::Kind},
    },
    service::error::Result,
    store::{ItemRecord, Version},
};

pub const PAGE_SIZE: usize = 50;

/// An item together with one of its versions and that version's definition. That is whole, apart from the content of a
/// skill's files.
pub struct OpenItem {
    pub item: ItemRecord,
    pub version: Version,
    pub definition: Definition,
}

/// Returns whether the actor may see this version. Versions from when the item was only in other collections are
/// hidden.
fn is_within_grant(actor: &WorkspaceActor, version: &Version) -> bool {
    actor
        .grant
        .reaches(version.outline().iter().flat_map(|outline| &outline.about.collections))
}

impl ItemService {
    /// Loads one version of an item with its content: the given one, even if the item is in the trash, or else the
    /// newest that the actor may see.
    pub async fn open_item(
        &self,
        actor: &WorkspaceActor,
        kind: Kind,
        id: i64,
        version: Option<i64>,
    ) -> Result<OpenItem> {
        let mut tenant = self
            .store
            .tenant_as(actor, if version.is_some() { Role::Editor } else { Role::Member })?;
        let item = tenant
            .item(id)
            .await?
            .filter(|item| item.kind == kind && (item.trashed_at.is_none() || version.is_some()))
            .ok_or_else(no_such_item)?;
        let newest = if actor.role >= Role::Editor {
            item.latest_id()
        } else {
            item.live_id()
        };
        let mut shown = tenant
            .version(id, newest.ok_or_else(no_such_item)?)
            .await?
            .ok_or_else(no_such_item)?;
        if !actor.grant.reaches(&shown.outline()?.about.collections) {
            return Err(no_such_item());
        }
        if let Some(requested) = version {
            shown = tenant
                .version(id, requested)
                .await?
                .filter(|version| is_within_grant(actor, version))
                .ok_or_else(no_such_item)?;
        }
        Ok(OpenItem {
            definition: tenant.whole(&shown).await?,
            version: shown,
            item,
        })
    }

    /// Returns the versions of an item that the actor may see, newest first.
    pub async fn history(
        &self,
        actor: &WorkspaceActor,
        item: &ItemRecord,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Version>> {
        let rows_to_read = if actor.grant.is_whole_workspace() {
            limit as i64
        } else {
            i64::MAX
        };
        let versions = self
            .store
            .tenant_as(actor, Role::Editor)?
            .versions(item.id, before, rows_to_read)
            .await?;
        Ok(versions
            .into_iter()
            .filter(|version| is_within_grant(actor, version))
            .take(limit)
            .collect())
    }
}
