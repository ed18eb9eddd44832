//! An item that an import is about to write, with its origin and its history.

use std::collections::HashSet;

use crate::{
    auth::WorkspaceActor,
    model::item::lifecycle::Effect,
    service::{
        error::Result,
        items::write::{self, Intent, VersionWrite},
    },
    store::{ItemRecord, NewVersion, Version, WorkspaceTx},
};

pub(super) enum Provenance {
    /// The item came in a bundle, whose name this holds. It updates whichever item has the same name.
    Bundle(Option<String>),
    /// The item came in a file of another format. `updates` is the id of the item that it was matched with.
    File { origin: String, updates: Option<i64> },
}

/// A validated item that an import is about to write.
pub(super) struct Incoming {
    pub version: NewVersion,
    pub provenance: Provenance,
    pub history: History,
    /// The id of the prompt that an earlier import made of this skill.
    pub supersedes: Option<i64>,
}

/// The earlier and later versions that a file gives for an item, oldest first, each with its note.
#[derive(Default)]
pub(super) struct History {
    pub(super) note: Option<String>,
    pub earlier: Vec<(NewVersion, String)>,
    pub(super) later: Vec<(NewVersion, String)>,
}

impl History {
    fn note(&self) -> &str {
        self.note.as_deref().unwrap_or("Imported")
    }

    /// Returns whether an import of this format may have written `version`, judging by the first word of its note.
    pub fn could_have_made(&self, version: &Version) -> bool {
        version.note.as_deref().and_then(|note| note.split(' ').next()) == self.note().split(' ').next()
    }

    /// Writes the earlier versions, then `version`, then the later ones. Earlier and later versions that the item
    /// already has in its history are not added again.
    pub async fn put_around(
        &self,
        edit: &mut WorkspaceTx,
        actor: &WorkspaceActor,
        mut item: Option<ItemRecord>,
        version: &NewVersion,
        intent: Intent,
    ) -> Result<(ItemRecord, Effect)> {
        let mut known = HashSet::new();
        if let Some(item) = &item
            && (!self.earlier.is_empty() || !self.later.is_empty())
        {
            known.extend(
                edit.versions(item.id, None, i64::MAX)
                    .await?
                    .iter()
                    .filter_map(Version::content_digest),
            );
        }
        let is_new = |(other, _): &&(NewVersion, String)| !known.contains(&other.content_digest);
        let (mut before, mut after) = (
            Vec::from_iter(self.earlier.iter().filter(is_new)),
            Vec::from_iter(self.later.iter().filter(is_new)),
        );
        // In this case `version` becomes the draft, so the later versions go first or they would replace it.
        if intent == Intent::Draft || actor.needs_review() {
            before.append(&mut after);
        }
        let is_changed = !before.is_empty() || !after.is_empty();
        for (version, note) in before {
            match &item {
                Some(item) => drop(edit.add_version(item.id, version, Some(note)).await?),
                None => {
                    item = Some(
                        write::put(edit, actor, None, VersionWrite::new(version, Intent::Draft, Some(note)))
                            .await?
                            .0,
                    )
                }
            }
        }
        // This call checks the actor's rights. If it fails, the versions written above are rolled back.
        let note = Some(self.note());
        let (mut item, effect) = write::put(
            edit,
            actor,
            item,
            VersionWrite {
                version,
                intent,
                note,
                spares_draft: true,
            },
        )
        .await?;
        for (version, note) in after {
            item = write::put(
                edit,
                actor,
                Some(item),
                VersionWrite::new(version, Intent::Draft, Some(note)),
            )
            .await?
            .0;
        }
        Ok((
            item,
            if is_changed && effect == Effect::Unchanged {
                Effect::Drafted
            } else {
                effect
            },
        ))
    }
}
