//! Moving an item to the trash, and bringing it back.

use super::{
    table_rights,
    validate::source_of,
    versions::{CurrentVersions, ItemPlace, load_for_change},
    write,
};
use crate::{
    auth::WorkspaceActor,
    model::{
        item::lifecycle::{Effect, Event},
        skill,
        text::uri,
        timestamp::Timestamp,
    },
    service::error::Result,
    store::{Action, ItemRecord, Version, WorkspaceTx},
};

/// Returns the effect of moving the item to or from the trash, which apps notice only if it is published.
fn effect_on(item: &ItemRecord) -> Effect {
    if item.published_id.is_some() {
        Effect::Published
    } else {
        Effect::Filed
    }
}

/// Bringing a table back exposes it again. Deleting one takes the same rights, so that whoever does it can undo it.
async fn require_source_rights(
    edit: &mut WorkspaceTx,
    actor: &WorkspaceActor,
    versions: &CurrentVersions,
) -> Result<()> {
    for definition in Vec::from_iter(
        versions
            .draft
            .iter()
            .chain(&versions.published)
            .filter_map(|version| version.outline().ok()),
    ) {
        table_rights::require_source_rights(edit, actor, &definition).await?;
    }
    Ok(())
}

/// Moves an item to the trash. Items that are trashed together share one `moment`, by which Undo finds them.
pub async fn trash(
    edit: &mut WorkspaceTx,
    actor: &WorkspaceActor,
    id: i64,
    moment: Timestamp,
) -> Result<(ItemRecord, Effect)> {
    let (mut item, versions) = load_for_change(edit, actor, id, ItemPlace::List).await?;
    require_source_rights(edit, actor, &versions).await?;
    if item.published_id.is_some() {
        actor.require_no_review("delete what is published")?;
        edit.displaces |= item.kind.is_readable();
    }
    item.trashed_at = Some(moment.0);
    edit.update_item(&item).await?;
    write::note_published(edit, &item).await?;
    edit.audit(Action::Trashed, &item.subject()).await?;
    let effect = effect_on(&item);
    Ok((item, effect))
}

/// Brings the item back in its old place. Where it cannot be as it was, `warnings` says how it differs.
pub(super) async fn untrash(
    edit: &mut WorkspaceTx,
    actor: &WorkspaceActor,
    id: i64,
    warnings: &mut Vec<String>,
) -> Result<(ItemRecord, Effect)> {
    actor.require_person_or_owner()?;
    let (mut item, mut versions) = load_for_change(edit, actor, id, ItemPlace::Trash).await?;
    require_source_rights(edit, actor, &versions).await?;
    if versions.published.is_some() {
        actor.require_no_review("bring back what was published")?;
    }
    let name = write::free_name(edit, item.kind, &item.name, None).await?;
    if name != item.name {
        item.published_id = add_renamed_version(edit, &item, versions.published.as_ref(), &name).await?;
        item.draft_id = add_renamed_version(edit, &item, versions.draft.as_ref(), &name).await?;
        warnings.push(format!(
            "Another {} is named {} now, so this one is named {name}.",
            item.kind, item.name
        ));
        item.name = name;
        versions = CurrentVersions::of(edit, Some(&item)).await?;
    }
    if let Some(published) = &versions.published {
        let holder = edit
            .holder_of_address(published.address.as_deref().unwrap_or_default(), id)
            .await?;
        let has_source = source_of(&published.outline()?, &edit.sources().await?).is_ok();
        if published.outline()?.query.source.is_some() {
            edit.make_checks_due(true).await?;
        }
        let address_conflict = holder.map(|holder| format!("the {holder} has its address"));
        if let Some(why) = address_conflict.or((!has_source).then(|| "its source is gone".to_owned())) {
            let ((state, _), newest) = (write::step(item.state(), Event::Unpublish)?, item.latest_id());
            write::enter(&mut item, state, newest, "", "");
            warnings.push(format!(
                "The {} is back as a draft, since {why}. Change that, then publish.",
                item.subject()
            ));
        }
    }
    edit.note_another_item();
    item.trashed_at = None;
    edit.update_item(&item).await?;
    write::note_published(edit, &item).await?;
    edit.audit(Action::Restored, &item.subject()).await?;
    let effect = effect_on(&item);
    Ok((item, effect))
}

/// Adds a copy of the version under another name, and returns its id. An address that was derived from the old name is
/// derived from the new one.
async fn add_renamed_version(
    edit: &mut WorkspaceTx,
    item: &ItemRecord,
    version: Option<&Version>,
    name: &str,
) -> Result<Option<i64>> {
    let Some(version) = version else { return Ok(None) };
    let (mut outline, mut address) = (version.outline()?, version.address.clone());
    if outline.address() == Some(&uri::of_document(outline.name())) {
        outline.set_address(Some(&uri::of_document(name)));
        address = Some(uri::normalize(&uri::of_document(name)));
    }
    if outline.skill().is_some() {
        address = Some(skill::uri::of_manifest(name));
    }
    name.clone_into(&mut outline.about.name);
    let version = version.remade(outline, &version.metadata()?, address)?;
    Ok(Some(
        edit.add_version(item.id, &version, Some("Renamed on its way back from the trash"))
            .await?,
    ))
}
