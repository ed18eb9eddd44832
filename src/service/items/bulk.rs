//! Bulk actions on the items of a list, made in one edit and without opening their editors.

use std::collections::HashMap;

use super::{
    ItemService,
    save::Saved,
    trash,
    validate::source_of,
    versions::{self, Standing, no_such_item, touch},
    write::{self, Intent, Put},
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::{self, Role},
        item::{
            kind::Kind,
            lifecycle::{Effect, Stage, State},
        },
        timestamp::Timestamp,
        validation::require,
    },
    service::error::{Refusal, Result},
    store::{Action, Edit, ItemRecord, NewVersion, SourceRecord, Version},
};

/// An action to apply to each selected item.
#[derive(Clone, Copy)]
pub enum Revision<'a> {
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
pub struct Tally {
    pub done: Vec<(ItemRecord, Effect)>,
    pub refusals: Vec<Refusal>,
    pub warnings: Vec<String>,
}

impl Tally {
    /// Returns one item's value, or records its error. A store error is about no one item, so it fails the whole
    /// action.
    fn record<T>(&mut self, label: &str, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => return Ok(Some(value)),
            Err(failure @ Refusal::Store(_)) => return Err(failure),
            Err(refusal @ (Refusal::Invalid(_) | Refusal::Overtaken { .. })) => {
                self.refusals.push(refusal.in_item(label))
            }
            Err(refusal) => self.refusals.push(refusal),
        }
        Ok(None)
    }

    /// Converts the outcome of an action on a single item into that item's result.
    pub fn only(mut self) -> Result<Saved> {
        let (item, effect) = self
            .done
            .pop()
            .ok_or_else(|| self.refusals.pop().unwrap_or_else(no_such_item))?;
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
    pub async fn revise(
        &self,
        actor: &WorkspaceActor,
        kind: Kind,
        items: &[(i64, Option<i64>)],
        revision: Revision<'_>,
    ) -> Result<Tally> {
        let (mut tenant, mut tally) = (self.store.tenant_as(actor, Role::Editor)?, Tally::default());
        let max_items = self.limits.max_import_items;
        require(
            actor.actor.operator || items.len() <= max_items,
            "",
            format!("select at most {max_items} items at once"),
        )?;
        let listed = self
            .items_of(actor, kind, matches!(revision, Revision::Untrash))
            .await?;
        let labels: HashMap<i64, &str> = listed.iter().map(|seen| (seen.item().id, seen.label())).collect();
        let (sources, mut ready) = (tenant.sources().await?, Vec::new());
        for (id, seen) in items {
            let prepared = match (labels.get(id), revision) {
                (None, _) => Err(no_such_item()),
                (_, Revision::Publish) => self.prepare_publish(actor, &sources, *id, *seen).await.map(Some),
                _ => Ok(None),
            };
            let label = labels.get(id).copied().unwrap_or_default();
            ready.extend(
                tally
                    .record(label, prepared)?
                    .map(|checked| (*id, *seen, label, checked)),
            );
        }
        let joined = if let Revision::Join(name) = revision {
            vec![name.to_owned()]
        } else {
            Vec::new()
        };
        let impact = self
            .impact(actor, [kind])
            .await?
            .with(self.misspelt_collections(actor, &joined).await?);

        let mut edit = self.store.edit_of_size(actor, ready.len(), 0).await?;
        for (id, seen, label, checked) in ready {
            let revised = revise(&mut edit, actor, (id, seen), revision, checked, &mut tally.warnings).await;
            let done = tally.record(label, revised)?;
            tally.done.extend(done);
        }
        if tally.done.iter().any(|(_, effect)| *effect != Effect::Unchanged) {
            tally.warnings.extend(impact.commit(edit, actor).await?);
            let live = tally
                .done
                .iter()
                .filter(|(item, effect)| *effect == Effect::Published && item.live_id().is_some());
            let warnings = self.reference_warnings(actor, live.map(|(item, _)| item)).await;
            tally.warnings.extend(warnings);
        }
        Ok(tally)
    }

    /// Checks an item's newest version against its source. Returns that version's id, and the version to publish.
    async fn prepare_publish(
        &self,
        actor: &WorkspaceActor,
        sources: &[SourceRecord],
        id: i64,
        seen: Option<i64>,
    ) -> Result<(i64, NewVersion)> {
        let (_, standing) = touch(&mut self.store.tenant_as(actor, Role::Editor)?, actor, id, false).await?;
        if let Some(seen) = seen {
            standing.check_newest(seen)?;
        }
        let newest = standing.latest().ok_or_else(no_such_item)?;
        let outline = newest.outline()?;
        standing.authorise_put(actor, &outline, true)?;
        let (plan, facts) = self.compile(actor, sources, &outline).await?;
        Ok((newest.id, newest.remade(outline, &facts, plan.address_key())?))
    }
}

async fn revise(
    edit: &mut Edit,
    actor: &WorkspaceActor,
    (id, seen): (i64, Option<i64>),
    revision: Revision<'_>,
    checked: Option<(i64, NewVersion)>,
    warnings: &mut Vec<String>,
) -> Result<(ItemRecord, Effect)> {
    let (mut item, standing) = touch(edit, actor, id, matches!(revision, Revision::Untrash)).await?;
    let effect = match revision {
        Revision::Untrash => return trash::untrash(edit, actor, id, warnings).await,
        Revision::Trash(moment) => {
            if let Some(seen) = seen {
                standing.check_newest(seen)?;
            }
            return trash::trash(edit, actor, id, moment).await;
        }
        Revision::Publish => {
            let (newest, mut version) = checked.ok_or_else(no_such_item)?;
            standing.check_newest(newest)?;
            source_of(&version.outline, &edit.sources().await?)?;
            write::check_address_is_free(edit, item.kind, Some(id), version.address.as_deref()).await?;
            version.outline.about.folder.clone_from(&item.folder);
            return write::put(edit, actor, Some(item), Put::new(&version, Intent::Publish, None)).await;
        }
        Revision::Folder(folder) => write::file(edit, &mut item, folder).await?,
        Revision::Join(name) => change_collection(edit, actor, &mut item, &standing, (name, true)).await?,
        Revision::Leave(name) => change_collection(edit, actor, &mut item, &standing, (name, false)).await?,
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
        &version.facts()?,
        version.address.clone(),
    )?))
}

/// Adds an item to a collection or removes it, in both the published version and the draft, and keeps the draft's
/// review status. For an actor whose work is reviewed, only the draft changes.
async fn change_collection(
    edit: &mut Edit,
    actor: &WorkspaceActor,
    item: &mut ItemRecord,
    standing: &Standing,
    change @ (name, joins): (&str, bool),
) -> Result<Effect> {
    let note = format!(
        "{} the collection {name}",
        if joins { "Added to" } else { "Taken out of" }
    );
    let (published, draft) = (
        with_collection_change(actor, standing.published.as_ref(), change)?,
        with_collection_change(actor, standing.draft.as_ref(), change)?,
    );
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
                Put::new(version, Intent::Publish, Some(&note)),
            )
            .await?;
            return Ok(effect);
        }
        (Some(version), _) if !actor.needs_review() => {
            item.published_id = Some(edit.add_version(item.id, version, Some(&note)).await?);
            write::announce_replacement(edit, item, standing.published.as_ref()).await?;
            Effect::Published
        }
        (_, None) => return Ok(draft_effect),
        (_, Some(_)) => draft_effect,
    };
    if let Some(version) = &draft {
        let own_note = standing.draft.as_ref().and_then(|draft| draft.note.as_deref());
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
