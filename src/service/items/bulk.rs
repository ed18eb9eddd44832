//! Bulk actions on the items of a list, made in one edit and without opening their editors.

use std::collections::HashMap;

use super::{
    ItemService,
    save::Saved,
    table_rights,
    tables::TableBatch,
    trash,
    validate::source_of,
    versions::{self, CurrentVersions, ItemPlace, load_for_change, no_such_item},
    write::{self, Intent, VersionWrite},
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::{self, Role},
        item::{
            kind::Kind,
            lifecycle::{Effect, Stage, State},
        },
        reason::Reason,
        timestamp::Timestamp,
    },
    service::error::{Result, ServiceError},
    store::{Action, ItemRecord, NewVersion, SourceRecord, Version, WorkspaceTx},
};

/// An action to apply to each selected item.
#[derive(Clone, Copy)]
pub enum BulkAction<'a> {
    Publish,
    /// Moves the item to this folder. `None` takes it out of its folder.
    Folder(Option<&'a str>),
    /// Adds the item to this collection.
    Join(&'a str),
    /// Removes the item from this collection.
    Leave(&'a str),
    Trash(Timestamp),
    Untrash,
}

/// The outcome of a bulk action for each item. An item that fails holds up no other.
#[derive(Default)]
pub struct BulkOutcome {
    pub done: Vec<(ItemRecord, Effect)>,
    pub errors: Vec<ServiceError>,
    pub warnings: Vec<String>,
}

impl BulkOutcome {
    /// Returns one item's value, or records its error. A store error is about no one item, so it fails the whole
    /// action.
    fn record<T>(&mut self, label: &str, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => return Ok(Some(value)),
            Err(failure @ ServiceError::Store(_)) => return Err(failure),
            Err(error @ (ServiceError::Invalid(_) | ServiceError::VersionConflict { .. })) => {
                self.errors.push(error.in_item(label))
            }
            Err(error) => self.errors.push(error),
        }
        Ok(None)
    }

    /// Converts the outcome of an action on a single item into that item's result.
    pub fn only(mut self) -> Result<Saved> {
        let (item, effect) = self
            .done
            .pop()
            .ok_or_else(|| self.errors.pop().unwrap_or_else(no_such_item))?;
        Ok(Saved {
            item,
            effect,
            warnings: self.warnings,
        })
    }
}

impl ItemService {
    /// Applies an action to each item. An item's id may come with the version that the actor saw, which is checked only
    /// when publishing or moving to the trash.
    pub async fn apply_bulk(
        &self,
        actor: &WorkspaceActor,
        kind: Kind,
        items: &[(i64, Option<i64>)],
        action: BulkAction<'_>,
    ) -> Result<BulkOutcome> {
        let (mut tenant, mut outcome) = (self.store.tenant_as(actor, Role::Editor)?, BulkOutcome::default());
        let max_items = self.limits.max_import_items;
        Reason::LimitExceeded.unless(
            actor.actor.operator || items.len() <= max_items,
            "",
            format!("select at most {max_items} items at once"),
        )?;
        let listed = self
            .items_of(actor, kind, matches!(action, BulkAction::Untrash))
            .await?;
        let labels: HashMap<i64, &str> = listed.iter().map(|listed| (listed.item().id, listed.label())).collect();
        let (sources, mut ready) = (tenant.sources().await?, Vec::new());
        let mut batch = TableBatch::default();
        for (id, based_on) in items {
            let prepared = match (labels.get(id), action) {
                (None, _) => Err(no_such_item()),
                (_, BulkAction::Publish) => self
                    .prepare_publish(actor, &sources, *id, *based_on, &mut batch)
                    .await
                    .map(Some),
                _ => Ok(None),
            };

            let label = labels.get(id).copied().unwrap_or_default();
            ready.extend(
                outcome
                    .record(label, prepared)?
                    .map(|checked| (*id, *based_on, label, checked)),
            );
        }
        let versions = Vec::from_iter(ready.iter().filter_map(|(.., checked)| Some(&checked.as_ref()?.1)));
        let concerns = self.table_concerns(actor, &versions).await?;
        let joined = if let BulkAction::Join(name) = action {
            vec![name.to_owned()]
        } else {
            Vec::new()
        };
        let impact = self
            .impact(actor, [kind])
            .await?
            .with(self.misspelt_collections(actor, &joined).await?)
            .with(concerns);

        let mut edit = self.store.edit_of_size(actor, ready.len(), 0).await?;
        for (id, based_on, label, checked) in ready {
            let applied = apply_bulk(&mut edit, actor, (id, based_on), action, checked, &mut outcome.warnings).await;
            let done = outcome.record(label, applied)?;
            outcome.done.extend(done);
        }
        if outcome.done.iter().any(|(_, effect)| *effect != Effect::Unchanged) {
            outcome.warnings.extend(impact.commit(edit, actor).await?);
            let live = outcome
                .done
                .iter()
                .filter(|(item, effect)| *effect == Effect::Published && item.live_id().is_some());
            let warnings = self.reference_warnings(actor, live.map(|(item, _)| item)).await;
            outcome.warnings.extend(warnings);
        }
        Ok(outcome)
    }

    /// Checks an item's newest version against its source. Returns that version's id, and the version to publish.
    async fn prepare_publish(
        &self,
        actor: &WorkspaceActor,
        sources: &[SourceRecord],
        id: i64,
        based_on: Option<i64>,
        batch: &mut TableBatch,
    ) -> Result<(i64, NewVersion)> {
        let (_, versions) = load_for_change(
            &mut self.store.tenant_as(actor, Role::Editor)?,
            actor,
            id,
            ItemPlace::List,
        )
        .await?;
        if let Some(based_on) = based_on {
            versions.check_newest(based_on)?;
        }
        let newest = versions.latest().ok_or_else(no_such_item)?;
        let mut outline = newest.outline()?;
        versions.authorise_put(actor, &outline, true)?;
        let (plan, metadata) = self.compile(actor, sources, &mut outline, batch).await?;
        Ok((newest.id, newest.remade(outline, &metadata, plan.address_key())?))
    }
}

async fn apply_bulk(
    edit: &mut WorkspaceTx,
    actor: &WorkspaceActor,
    (id, based_on): (i64, Option<i64>),
    action: BulkAction<'_>,
    checked: Option<(i64, NewVersion)>,
    warnings: &mut Vec<String>,
) -> Result<(ItemRecord, Effect)> {
    let place = match action {
        BulkAction::Untrash => ItemPlace::Trash,
        _ => ItemPlace::List,
    };
    let (mut item, versions) = load_for_change(edit, actor, id, place).await?;
    let effect = match action {
        BulkAction::Untrash => return trash::untrash(edit, actor, id, warnings).await,
        BulkAction::Trash(moment) => {
            if let Some(based_on) = based_on {
                versions.check_newest(based_on)?;
            }
            return trash::trash(edit, actor, id, moment).await;
        }
        BulkAction::Publish => {
            let (newest, mut version) = checked.ok_or_else(no_such_item)?;
            versions.check_newest(newest)?;
            source_of(&version.outline, &edit.sources().await?)?;
            write::check_address_is_free(edit, item.kind, Some(id), version.address.as_deref()).await?;
            version.outline.about.folder.clone_from(&item.folder);
            return write::put(
                edit,
                actor,
                Some(item),
                VersionWrite::new(&version, Intent::Publish, None),
            )
            .await;
        }
        BulkAction::Folder(folder) => write::file(edit, &mut item, folder).await?,
        BulkAction::Join(name) => change_collection(edit, actor, &mut item, &versions, (name, true)).await?,
        BulkAction::Leave(name) => change_collection(edit, actor, &mut item, &versions, (name, false)).await?,
    };
    Ok((item, effect))
}

/// Returns a copy of the version that is in the collection or out of it, or `None` if no change is needed.
fn with_collection_change(
    actor: &WorkspaceActor,
    version: Option<&Version>,
    (name, joins): (&str, bool),
) -> Result<Option<NewVersion>> {
    let Some(version) = version else { return Ok(None) };
    let mut outline = version.outline()?;
    let collections = &mut outline.about.collections;
    if collections.iter().any(|collection| collection == name) == joins {
        return Ok(None);
    }
    collections.retain(|collection| collection != name);
    if joins {
        collections.push(name.to_owned());
    }
    rights::check_collections(collections.iter())?;
    versions::require_reach(actor, &outline)?;
    Ok(Some(version.remade(
        outline,
        &version.metadata()?,
        version.address.clone(),
    )?))
}

/// Adds an item to a collection or removes it, in both the published version and the draft, and keeps the draft's
/// review status. For an actor whose work is reviewed, only the draft changes.
async fn change_collection(
    edit: &mut WorkspaceTx,
    actor: &WorkspaceActor,
    item: &mut ItemRecord,
    versions: &CurrentVersions,
    change @ (name, joins): (&str, bool),
) -> Result<Effect> {
    let note = format!(
        "{} the collection {name}",
        if joins { "Added to" } else { "Taken out of" }
    );
    let (published, draft) = (
        with_collection_change(actor, versions.published.as_ref(), change)?,
        with_collection_change(actor, versions.draft.as_ref(), change)?,
    );
    for version in published.iter().chain(&draft).filter(|_| joins) {
        table_rights::require_source_rights(edit, actor, &version.outline).await?;
    }
    let draft_effect = if item.state().stage() == Some(Stage::Waiting) {
        Effect::Submitted
    } else {
        Effect::Drafted
    };
    let effect = match (&published, &draft) {
        (None, None) => return Ok(Effect::Unchanged),
        (Some(version), _) if actor.needs_review() && item.state() == State::Published => {
            let effect;
            (*item, effect) = write::put(
                edit,
                actor,
                Some(item.clone()),
                VersionWrite::new(version, Intent::Publish, Some(&note)),
            )
            .await?;
            return Ok(effect);
        }
        (Some(version), _) if !actor.needs_review() => {
            item.published_id = Some(edit.add_version(item.id, version, Some(&note)).await?);
            write::note_replacement(edit, item, versions.published.as_ref()).await?;
            Effect::Published
        }
        (_, None) => return Ok(draft_effect),
        (_, Some(_)) => draft_effect,
    };
    if let Some(version) = &draft {
        let own_note = versions.draft.as_ref().and_then(|draft| draft.note.as_deref());
        item.draft_id = Some(edit.add_version(item.id, version, own_note.or(Some(&note))).await?);
        edit.displaces |= effect == Effect::Submitted && item.kind.is_readable();
    }
    edit.update_item(item).await?;
    let whose = if effect == Effect::Published {
        ""
    } else {
        "the draft of "
    };
    let way = if joins { "into" } else { "out of" };
    edit.audit(
        Action::Filed,
        &format!("{whose}{} {way} the collection {name}", item.subject()),
    )
    .await?;
    Ok(effect)
}
