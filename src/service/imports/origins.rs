//! Decides which existing item each definition from a file other than a bundle updates. A name alone is not enough,
//! because unrelated files share names.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
};

use serde_json::json;

use super::{ImportService, options::SameName};
use crate::{
    auth::WorkspaceActor,
    formats::{ImportedItem, ItemOrigin},
    model::{auth::rights::Role, item::kind::Kind, json::coerce, text::names},
    service::{error::Result, items::list::ListedItem},
};

/// How an imported definition relates to the existing items.
pub(super) enum Match {
    /// The definition is new, and its name is free.
    None,
    /// The definition updates this item.
    Own(ListedItem),
    /// The definition is new, but its name is taken. Holds the item with that name, unless the actor cannot see it or
    /// another definition updates it.
    Namesake(Option<ListedItem>),
}

/// The item names that the workspace or the import already uses.
pub(super) struct Names {
    taken: HashSet<(Kind, String)>,
    /// The last number that each name was tried with.
    numbers: HashMap<(Kind, String), u32>,
}

impl Names {
    /// Reserves and returns the next free numbered form of `wanted`.
    pub fn numbered(&mut self, kind: Kind, wanted: &str) -> String {
        let number = self.numbers.entry((kind, wanted.to_owned())).or_insert(1);
        loop {
            *number += 1;
            let name = names::numbered(wanted, *number);
            if self.taken.insert((kind, name.clone())) {
                return name;
            }
        }
    }
}

/// Pairs imported definitions with existing items in rounds, from the strongest evidence to the weakest.
struct Pairing<'a> {
    found: &'a [ImportedItem],
    /// The existing items. An entry becomes `None` once it is paired.
    items: Vec<Option<ListedItem>>,
    /// The item that each definition in `found` has been paired with.
    paired: Vec<Option<ListedItem>>,
}

impl Pairing<'_> {
    /// Runs one round, which pairs definitions and items that share a key. Where more items than definitions have a
    /// key, the match is ambiguous and none of them is paired.
    fn by<K: Hash + Eq>(
        &mut self,
        keys_of_found: impl Fn(&ImportedItem) -> Vec<K>,
        keys_of_item: impl Fn(&ListedItem) -> Vec<K>,
    ) {
        let mut groups = HashMap::<(Kind, K), (Vec<usize>, Vec<usize>)>::new();
        for (index, listed) in self
            .items
            .iter()
            .enumerate()
            .filter_map(|(index, listed)| Some((index, listed.as_ref()?)))
        {
            for key in keys_of_item(listed) {
                groups.entry((listed.item().kind, key)).or_default().0.push(index);
            }
        }
        for (index, found) in self
            .found
            .iter()
            .enumerate()
            .filter(|(index, _)| self.paired[*index].is_none())
        {
            let mut keys = keys_of_found(found)
                .into_iter()
                .map(|key| (found.definition.kind(), key));
            if let Some(key) = keys.find(|key| groups.contains_key(key)) {
                groups.entry(key).or_default().1.push(index);
            }
        }
        let mut groups = Vec::from_iter(groups.into_values().filter(|(items, parts)| items.len() <= parts.len()));
        groups.sort_unstable_by_key(|(_, parts)| parts.first().copied());
        for (item, part) in groups
            .into_iter()
            .flat_map(|(items, parts)| items.into_iter().zip(parts))
        {
            self.paired[part] = self.items[item].take();
        }
    }
}

fn origin_of(listed: &ListedItem) -> Option<String> {
    listed.item().origin.clone().filter(|origin| !origin.is_empty())
}

impl ImportService {
    /// Returns a match for each definition in `found`, and the names now in use. `reserved` holds the names of the
    /// items in the import's bundles, which are matched by name and take precedence.
    pub(super) async fn match_up(
        &self,
        actor: &WorkspaceActor,
        found: &[ImportedItem],
        reserved: HashSet<(Kind, String)>,
        rule: SameName,
    ) -> Result<(Vec<Match>, Names)> {
        let name_of = |found: &ImportedItem| (found.definition.kind(), found.definition.name().to_owned());
        let (mut items, mut taken) = (Vec::new(), reserved.clone());
        for kind in Kind::ALL
            .into_iter()
            .filter(|kind| found.iter().any(|found| found.definition.kind() == *kind))
        {
            let index = self.list_indexes.get(&actor.workspace, kind).await?;
            let listed = index.entries.iter().filter(|entry| entry.item.trashed_at.is_none());
            taken.extend(listed.map(|entry| (kind, entry.item.name.clone())));
            items.extend(self.items.items_of(actor, kind, false).await?);
        }
        items.retain(|listed| !reserved.contains(&(listed.item().kind, listed.item().name.clone())));
        let by_name = HashMap::<_, _>::from_iter(
            items
                .iter()
                .map(|listed| ((listed.item().kind, listed.item().name.clone()), listed.clone())),
        );
        let texts = self.bodies_with_shared_origin(actor, found, &items).await?;
        let mut pairing = Pairing {
            found,
            items: items.into_iter().map(Some).collect(),
            paired: vec![None; found.len()],
        };
        let origin_of_found = |found: &ImportedItem| found.origin.0.clone();
        pairing.by(
            |found| {
                Vec::from_iter(
                    found
                        .definition
                        .document()
                        .is_none()
                        .then(|| (origin_of_found(found), json!(found.definition.body).to_string())),
                )
            },
            |listed| Vec::from_iter(origin_of(listed).zip(texts.get(&listed.item().id).cloned())),
        );
        if rule != SameName::KeepBoth {
            pairing.by(
                |found| vec![(origin_of_found(found), found.definition.about.folder.clone())],
                |listed| Vec::from_iter(origin_of(listed).map(|origin| (origin, listed.item().folder.clone()))),
            );
            pairing.by(
                |found| {
                    [origin_of_found(found)]
                        .into_iter()
                        .chain(found.origin.shorter())
                        .collect()
                },
                |listed| Vec::from_iter(origin_of(listed)),
            );
            pairing.by(
                |found| vec![origin_of_found(found)],
                |listed| ItemOrigin(origin_of(listed).unwrap_or_default()).shorter().collect(),
            );
            let is_unrecorded = |listed: &ListedItem| listed.item().origin.as_deref() == Some("");
            let titled = |label: &str, folder: &Option<String>| (coerce::folded(label), folder.clone());
            pairing.by(
                |found| vec![titled(found.definition.label(), &found.definition.about.folder)],
                |listed| Vec::from_iter(is_unrecorded(listed).then(|| titled(listed.label(), &listed.item().folder))),
            );
            pairing.by(
                |found| vec![coerce::folded(found.definition.label())],
                |listed| Vec::from_iter(is_unrecorded(listed).then(|| coerce::folded(listed.label()))),
            );
            pairing.by(
                |found| Vec::from_iter((!found.stated.title).then(|| name_of(found))),
                |listed| {
                    Vec::from_iter(is_unrecorded(listed).then(|| (listed.item().kind, listed.item().name.clone())))
                },
            );
        }
        if rule == SameName::Replace {
            pairing.by(
                |found| vec![name_of(found).1],
                |listed| vec![listed.item().name.clone()],
            );
        }
        let mut names = Names {
            taken,
            numbers: HashMap::new(),
        };
        let is_taken = Vec::from_iter(found.iter().map(|found| !names.taken.insert(name_of(found))));
        let unpaired = HashSet::<i64>::from_iter(pairing.items.iter().flatten().map(|listed| listed.item().id));
        let matches =
            pairing
                .paired
                .into_iter()
                .zip(found)
                .zip(is_taken)
                .map(|((paired, found), is_taken)| match paired {
                    Some(listed) => Match::Own(listed),
                    None if !is_taken => Match::None,
                    None => Match::Namesake(
                        by_name
                            .get(&name_of(found))
                            .filter(|listed| unpaired.contains(&listed.item().id))
                            .cloned(),
                    ),
                });
        Ok((matches.collect(), names))
    }

    /// Returns, by item id, the serialised body of each item whose origin is ambiguous, as when two rows of a sheet
    /// have one title.
    async fn bodies_with_shared_origin(
        &self,
        actor: &WorkspaceActor,
        found: &[ImportedItem],
        items: &[ListedItem],
    ) -> Result<HashMap<i64, String>> {
        let mut counts = HashMap::<String, usize>::new();
        for origin in found
            .iter()
            .map(|found| found.origin.0.clone())
            .chain(items.iter().filter_map(origin_of))
        {
            *counts.entry(origin).or_default() += 1;
        }
        let (mut tenant, mut texts) = (self.store.tenant_as(actor, Role::Editor)?, HashMap::new());
        for listed in items
            .iter()
            .filter(|listed| origin_of(listed).is_some_and(|origin| counts[&origin] > 2))
        {
            let item = listed.item();
            let version = tenant
                .version(item.id, item.published_id.or(item.draft_id).unwrap_or(0))
                .await?;
            texts.extend(version.and_then(|version| Some((item.id, json!(version.outline().ok()?.body).to_string()))));
        }
        Ok(texts)
    }
}
