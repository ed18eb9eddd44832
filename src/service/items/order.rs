//! Changing the order in which items are listed.

use std::collections::{HashMap, HashSet};

use super::{
    ItemService,
    list::{ListFilter, matching},
    versions::{self, CurrentVersions, ItemPlace},
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::kind::Kind,
        validation::{ValidationError, quote},
    },
    service::{authorize::require_etag, error::Result, etag::fingerprint},
    store::{Action, ItemRecord, WorkspaceTx},
};

#[derive(Clone, Copy, Debug)]
pub enum Move {
    Up,
    Down,
    Top,
    /// Moves the item to the position of the item with this id. Those in between shift by one.
    To(i64),
}

impl ItemService {
    /// Moves an item relative to the items that `filter` shows. Returns its new index among them.
    pub async fn move_item(
        &self,
        actor: &WorkspaceActor,
        kind: Kind,
        id: i64,
        to: Move,
        filter: &ListFilter,
    ) -> Result<usize> {
        let index = self.list_index_for(actor, kind, filter).await?;
        let shown: Vec<i64> = matching(&index, actor, filter)
            .iter()
            .map(|entry| entry.item.id)
            .collect();
        let here = shown.iter().position(|other| *other == id);
        let target = match to {
            Move::Up => here.and_then(|here| shown.get(here.checked_sub(1)?)),
            Move::Down => here.and_then(|here| shown.get(here + 1)),
            Move::Top => shown.first(),
            Move::To(other) => shown.iter().find(|shown| **shown == other),
        };
        let place = shown
            .iter()
            .position(|other| Some(other) == target)
            .or(here)
            .unwrap_or(0);
        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        let (item, _) = versions::load_for_change(&mut edit, actor, id, ItemPlace::List).await?;
        let target = edit
            .item(*target.unwrap_or(&id))
            .await?
            .filter(|other| other.kind == item.kind && other.trashed_at.is_none());
        let Some(target) = target else { return Ok(place) };
        let (low, high) = (item.position.min(target.position), item.position.max(target.position));
        let mut span = edit.items_between(item.kind, low, high).await?;
        if item.position == low {
            span.rotate_left(1)
        } else {
            span.rotate_right(1)
        }
        rearrange(&mut edit, item.kind, span).await?;
        edit.commit().await?;
        Ok(place)
    }

    /// Returns the names of the items that the actor reaches, in the order that clients get.
    pub async fn order(&self, actor: &WorkspaceActor, kind: Kind) -> Result<Vec<String>> {
        let items = self.items_of(actor, kind, false).await?;
        Ok(items.iter().map(|listed| listed.item().name.clone()).collect())
    }

    /// Puts the named items in this order, using the positions that they already hold.
    pub async fn set_order(
        &self,
        actor: &WorkspaceActor,
        kind: Kind,
        names: &[String],
        etag: Option<&str>,
    ) -> Result<()> {
        actor.require_person_or_owner()?;
        let reached: HashSet<i64> = self
            .items_of(actor, kind, false)
            .await?
            .iter()
            .map(|listed| listed.item().id)
            .collect();
        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        let mut listed = edit.items_between(kind, i64::MIN, i64::MAX).await?;
        listed.retain(|item| reached.contains(&item.id));
        require_etag(
            &fingerprint(&Vec::from_iter(listed.iter().map(|item| &item.name))),
            etag,
        )?;
        let mut by_name: HashMap<_, _> = listed.into_iter().map(|item| (item.name, item.id)).collect();
        let mut ordered = Vec::new();
        for name in names {
            let unknown = || ValidationError::new("names", format!("{} is no {kind}, or is named twice", quote(name)));
            ordered.push(
                versions::load_for_change(
                    &mut edit,
                    actor,
                    by_name.remove(name).ok_or_else(unknown)?,
                    ItemPlace::List,
                )
                .await?
                .0,
            );
        }
        rearrange(&mut edit, kind, ordered).await?;
        Ok(edit.commit().await?)
    }
}

/// Puts the items in this order, using the positions that they already hold. Returns whether any moved.
pub async fn rearrange(edit: &mut WorkspaceTx, kind: Kind, ordered: Vec<ItemRecord>) -> Result<bool> {
    let mut places: Vec<i64> = ordered.iter().map(|item| item.position).collect();
    places.sort_unstable();
    let moves: HashMap<i64, i64> = ordered
        .iter()
        .zip(places)
        .filter(|(item, place)| item.position != *place)
        .map(|(item, place)| (item.id, place))
        .collect();
    let (Some(&low), Some(&high)) = (moves.values().min(), moves.values().max()) else {
        return Ok(false);
    };

    let before = edit.items_between(kind, low, high).await?;
    let mut after = before.clone();
    for item in &mut after {
        if let Some(&position) = moves.get(&item.id) {
            item.position = position;
            edit.update_item(item).await?;
        }
    }
    after.sort_unstable_by_key(|item| item.position);
    edit.change.catalog = true;
    // Moving past a draft changes nothing that a client sees.
    let published = |items: Vec<ItemRecord>| items.into_iter().filter(|item| item.published_id.is_some());
    for (_, moved) in published(before)
        .zip(published(after))
        .filter(|(was, is)| was.id != is.id)
    {
        if let Some(Ok(definition)) = CurrentVersions::of(edit, Some(&moved))
            .await?
            .published
            .map(|version| version.outline())
        {
            edit.change.note_list(kind, &definition.about.collections);
            edit.change.reordered.insert(kind);
        }
    }
    edit.audit(Action::Reordered, kind.plural()).await?;
    Ok(true)
}
