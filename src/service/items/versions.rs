//! An item's current versions, and the checks of whether an actor may change them.

use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::{definition::Definition, lifecycle::TextChange},
        validation::require,
    },
    service::error::{Result, ServiceError},
    store::{ItemRecord, NewVersion, Tenant, Version},
};

/// An item's draft and published version.
#[derive(Default)]
pub struct CurrentVersions {
    pub draft: Option<Version>,
    pub published: Option<Version>,
}

pub(super) fn require_reach(actor: &WorkspaceActor, definition: &Definition) -> Result<()> {
    let collections = actor
        .grant
        .collections
        .iter()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ");
    let message = format!("put it in one of your own collections: {collections}");
    Ok(require(
        actor.grant.reaches(&definition.about.collections),
        "collections",
        message,
    )?)
}

pub fn no_such_item() -> ServiceError {
    ServiceError::NotFound("such item".to_owned())
}

/// Where the item that a change is meant for must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ItemPlace {
    List,
    Trash,
}

/// Loads an item and its current versions, if it is in that place and the actor may change it.
pub(super) async fn load_for_change(
    tenant: &mut Tenant,
    actor: &WorkspaceActor,
    id: i64,
    place: ItemPlace,
) -> Result<(ItemRecord, CurrentVersions)> {
    let item = tenant
        .item(id)
        .await?
        .filter(|item| item.trashed_at.is_some() == (place == ItemPlace::Trash))
        .ok_or_else(no_such_item)?;
    let versions = CurrentVersions::of(tenant, Some(&item)).await?;
    versions.authorise_change(actor)?;
    Ok((item, versions))
}

impl CurrentVersions {
    pub async fn of(tenant: &mut Tenant, item: Option<&ItemRecord>) -> Result<Self> {
        let mut versions = Self::default();
        let Some(item) = item else { return Ok(versions) };
        for (slot, id) in [
            (&mut versions.draft, item.draft_id),
            (&mut versions.published, item.published_id),
        ] {
            if let Some(id) = id {
                *slot = tenant.version(item.id, id).await?;
            }
        }
        Ok(versions)
    }

    pub fn latest(&self) -> Option<&Version> {
        self.draft.as_ref().or(self.published.as_ref())
    }

    /// Checks that nobody has saved since the actor saw this version.
    pub fn check_newest(&self, based_on: i64) -> Result<()> {
        match self.latest().filter(|latest| latest.id != based_on) {
            Some(latest) => Err(ServiceError::VersionConflict {
                author: latest.author.clone(),
                version: latest.id,
            }),
            None => Ok(()),
        }
    }

    /// Checks that the actor may change the item at all. What is beyond the actor's collections looks absent.
    pub fn authorise_change(&self, actor: &WorkspaceActor) -> Result<()> {
        for version in self.draft.iter().chain(&self.published) {
            // An unreadable version must not block its own repair by a developer who reaches the whole workspace.
            let definition = version.outline().ok();
            if !actor
                .grant
                .reaches(definition.iter().flat_map(|definition| &definition.about.collections))
            {
                return Err(ServiceError::NotFound("such item in your collections".to_owned()));
            }
            actor.require(definition.as_ref().map_or(Role::Developer, Definition::least_role))?;
        }
        actor.require(Role::Editor)
    }

    /// Checks that the actor may save `definition` over the item. To publish, it is compared with the published version
    /// too, so that an editor cannot release a developer's draft SQL.
    pub fn authorise_put(&self, actor: &WorkspaceActor, definition: &Definition, publish: bool) -> Result<()> {
        self.authorise_change(actor)?;
        for before in [self.latest()]
            .into_iter()
            .chain(publish.then_some(self.published.as_ref()))
        {
            actor.require(definition.role_to_replace(before.and_then(|version| version.outline().ok()).as_ref()))?;
        }
        require_reach(actor, definition)
    }

    /// Says whether `version` equals the draft, equals the published version, or is new.
    pub(super) fn compare(&self, version: &NewVersion, publishes: bool) -> TextChange {
        let is_draft = self.draft.as_ref().is_some_and(|draft| draft.says(version));
        // Unchanged text is published again if its source now describes its statements differently.
        let is_same = |old: &Version| old.says(version) && (!publishes || old.has_metadata_of(version));
        match (is_draft, self.published.as_ref().is_some_and(is_same)) {
            (true, true) if !publishes => TextChange::AsDraft,
            (_, true) => TextChange::AsPublished,
            (true, false) => TextChange::AsDraft,
            (false, false) => TextChange::New,
        }
    }
}
