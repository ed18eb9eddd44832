//! Who may change a table item. Any editor may describe or narrow one. Giving apps more takes the rights to its source.

use super::{ItemService, versions::CurrentVersions};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::definition::{Body, Definition},
        reason::Reason,
    },
    service::{
        authorize::require_whole_workspace,
        error::{Result, ServiceError},
    },
    store::Tenant,
};

/// Checks that the actor may decide what apps get from a table's source. Other kinds pass.
pub(super) async fn require_source_rights(
    tenant: &mut Tenant,
    actor: &WorkspaceActor,
    definition: &Definition,
) -> Result<()> {
    if definition.table().is_none() || actor.role >= Role::Developer {
        return Ok(());
    }
    let source = tenant
        .source(definition.query.source.as_deref().unwrap_or_default())
        .await?;
    if source.is_some_and(|source| source.upload.is_some()) {
        return require_whole_workspace(actor);
    }
    let why = "this changes what apps get from a database, which needs the developer role. Descriptions do not";
    Err(ServiceError::Forbidden(Reason::RoleTooLow, why.to_owned()))
}

/// Checks that the actor may save this table over the item. To publish, it is compared with the published version too, so
/// that an editor cannot release a developer's draft.
pub(super) async fn authorise(
    tenant: &mut Tenant,
    actor: &WorkspaceActor,
    versions: &CurrentVersions,
    definition: &Definition,
    publish: bool,
) -> Result<()> {
    if definition.table().is_none() || actor.role >= Role::Developer {
        return Ok(());
    }
    for before in [versions.latest()]
        .into_iter()
        .chain(publish.then_some(versions.published.as_ref()))
    {
        let before = before.and_then(|version| version.outline().ok());
        if definition.widens(before.as_ref()) {
            for side in before.iter().chain([definition]) {
                require_source_rights(tenant, actor, side).await?;
            }
        }
    }
    Ok(())
}

impl ItemService {
    /// Checks an actor who has no rights to a table's source, before it is asked anything. Its answers would tell them
    /// what it holds. For the same reason, what the table leaves open is taken from the stored item. Other kinds pass.
    pub async fn authorise_asking(
        &self,
        actor: &WorkspaceActor,
        definition: &mut Definition,
        shows_rows: bool,
    ) -> Result<()> {
        let mut tenant = self.store.tenant(actor.workspace.id);
        let Err(mut refusal) = require_source_rights(&mut tenant, actor, definition).await else {
            return Ok(());
        };
        let named = tenant.item_named(definition.kind(), definition.name()).await?;
        // Under a new name, it can be any item that reads the same table. Saving checks it against the right one.
        let read = definition
            .query
            .source
            .clone()
            .zip(definition.table().map(|table| table.table.clone()));
        let index = self.list_indexes.get(&actor.workspace, definition.kind()).await?;
        let readers = index.entries.iter().filter(|entry| {
            named.is_none() && entry.item.trashed_at.is_none() && entry.summaries().any(|summary| summary.table == read)
        });
        for item in Vec::from_iter(named.iter().chain(readers.map(|entry| &entry.item))) {
            let versions = CurrentVersions::of(&mut tenant, Some(item)).await?;
            if let Err(error) = versions.authorise_change(actor) {
                refusal = error;
                continue;
            }
            let stored = versions.latest().and_then(|version| version.outline().ok());
            if let (Body::Table(table), Some(stored)) =
                (&mut definition.body, stored.as_ref().and_then(Definition::table))
            {
                table.fill_from(stored);
            }
            match authorise(&mut tenant, actor, &versions, definition, shows_rows).await {
                Ok(()) => return Ok(()),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }
}
