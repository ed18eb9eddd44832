//! An item's current versions, and the checks of whether an actor may change them.

use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::{definition::Definition, lifecycle::Text},
        validation::require,
    },
    service::error::{Refusal, Result},
    store::{ItemRecord, NewVersion, Tenant, Version},
};

/// An item's draft and published version.
#[derive(Default)]
pub struct Standing {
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

pub fn no_such_item() -> Refusal {
    Refusal::NotFound("such item".to_owned())
}

/// Loads an item and its current versions, if the actor may change it. `trashed` says whether it must be in the trash
/// or out of it.
pub(super) async fn touch(
    tenant: &mut Tenant,
    actor: &WorkspaceActor,
    id: i64,
    trashed: bool,
) -> Result<(ItemRecord, Standing)> {
    let item = tenant
        .item(id)
        .await?
        .filter(|item| item.trashed_at.is_some() == trashed)
        .ok_or_else(no_such_item)?;
    let standing = Standing::of(tenant, Some(&item)).await?;
    standing.authorise_touch(actor)?;
    Ok((item, standing))
}

impl Standing {
    pub async fn of(tenant: &mut Tenant, item: Option<&ItemRecord>) -> Result<Self> {
        let mut standing = Self::default();
        let Some(item) = item else { return Ok(standing) };
        for (slot, id) in [
            (&mut standing.draft, item.draft_id),
            (&mut standing.published, item.published_id),
        ] {
            if let Some(id) = id {
                *slot = tenant.version(item.id, id).await?;
            }
        }
        Ok(standing)
    }

    pub fn latest(&self) -> Option<&Version> {
        self.draft.as_ref().or(self.published.as_ref())
    }

    /// Checks that nobody has saved since the actor saw this version.
    pub fn check_newest(&self, seen: i64) -> Result<()> {
        match self.latest().filter(|latest| latest.id != seen) {
            Some(latest) => Err(Refusal::Overtaken {
                author: latest.author.clone(),
                version: latest.id,
            }),
            None => Ok(()),
        }
    }

    /// Checks that the actor may change the item at all. What is beyond the actor's collections looks absent.
    pub fn authorise_touch(&self, actor: &WorkspaceActor) -> Result<()> {
        for version in self.draft.iter().chain(&self.published) {
            // An unreadable version must not block its own repair by a developer who reaches the whole workspace.
            let definition = version.outline().ok();
            if !actor
                .grant
                .reaches(definition.iter().flat_map(|definition| &definition.about.collections))
            {
                return Err(Refusal::NotFound("such item in your collections".to_owned()));
            }
            actor.require(definition.as_ref().map_or(Role::Developer, Definition::least_role))?;
        }
        actor.require(Role::Editor)
    }

    /// Checks that the actor may save `definition` over the item. To publish, it is compared with the published version
    /// too, so that an editor cannot release a developer's draft SQL.
    pub fn authorise_put(&self, actor: &WorkspaceActor, definition: &Definition, publish: bool) -> Result<()> {
        self.authorise_touch(actor)?;
        for before in [self.latest()]
            .into_iter()
            .chain(publish.then_some(self.published.as_ref()))
        {
            actor.require(definition.role_to_replace(before.and_then(|version| version.outline().ok()).as_ref()))?;
        }
        require_reach(actor, definition)
    }

    /// Says whether `version` equals the draft, equals the published version, or is new.
    pub(super) fn compare(&self, version: &NewVersion, publishes: bool) -> Text {
        let is_draft = self.draft.as_ref().is_some_and(|draft| draft.says(version));
        // Unchanged text is published again if its source now describes its statements differently.
        let is_same = |old: &Version| old.says(version) && (!publishes || old.has_facts_of(version));
        match (is_draft, self.published.as_ref().is_some_and(is_same)) {
            (true, true) if !publishes => Text::AsDraft,
            (_, true) => Text::AsPublished,
            (true, false) => Text::AsDraft,
            (false, false) => Text::New,
        }
    }
}
