//! Who may change a table item. Any editor may describe or narrow one. Giving apps more takes the rights to its source.

use super::versions::CurrentVersions;
use crate::{
    auth::WorkspaceActor,
    model::{auth::rights::Role, item::definition::Definition, reason::Reason},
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

/// Checks an actor who has no rights to the source, before it is asked anything. Its answers would tell them what it holds.
pub(super) async fn authorise_asking(
    tenant: &mut Tenant,
    actor: &WorkspaceActor,
    definition: &Definition,
    shows_rows: bool,
) -> Result<()> {
    if require_source_rights(tenant, actor, definition).await.is_ok() {
        return Ok(());
    }
    let item = tenant.item_named(definition.kind(), definition.name()).await?;
    let versions = CurrentVersions::of(tenant, item.as_ref()).await?;
    versions.authorise_change(actor)?;
    authorise(tenant, actor, &versions, definition, shows_rows).await
}
