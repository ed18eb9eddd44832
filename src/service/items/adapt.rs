//! Copying a library's prompt, skill or document into a follower, and following what becomes of the original.

use super::{
    ItemService,
    library::LibraryItem,
    versions::no_such_item,
    write::{self, Intent, VersionWrite},
};
use crate::{
    auth::WorkspaceActor,
    model::{auth::rights::Role, item::definition::Definition, reason::Reason, workspace::change::ChangedItem},
    service::error::{Result, ServiceError},
    store::{Action, ItemRecord},
};

/// How much of a library's item is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    /// A skill's files stay in the library's store.
    Text,
    Whole,
}

impl ItemService {
    /// Loads a version of a library's prompt, skill or document, with nothing in it that the follower may not see.
    async fn load_original(&self, listed: &LibraryItem, version: i64, content: Content) -> Result<Option<Definition>> {
        let mut library = self.store.tenant(listed.item.owner.ok_or_else(no_such_item)?);
        let version = library.version(listed.id(), version).await?.ok_or_else(no_such_item)?;
        let mut definition = library.with_content(&version).await?;
        if !definition.is_adaptable() {
            return Ok(None);
        }
        if content == Content::Whole {
            library.load_files(&mut definition).await?;
        }
        definition.strip_for_follower();
        Ok(Some(definition))
    }

    /// Returns what a library's prompt, skill or document says. Any other item gives `None`.
    pub async fn read_original(&self, actor: &WorkspaceActor, listed: &LibraryItem) -> Result<Option<Definition>> {
        actor.require(Role::Member)?;
        self.load_original(listed, listed.item.version, Content::Text).await
    }

    /// Returns the original as it was when the copy's editors last saw it, if that is known, and as it is now.
    pub async fn changes_of_original(
        &self,
        actor: &WorkspaceActor,
        listed: &LibraryItem,
    ) -> Result<Option<(Option<Definition>, Definition)>> {
        actor.require(Role::Editor)?;
        let Some(copy) = listed.adaptation.filter(|_| listed.has_changed_since_copy()) else {
            return Ok(None);
        };
        let old = match copy.copied_version_id {
            Some(version) => self.load_original(listed, version, Content::Whole).await?,
            None => None,
        };
        Ok(self
            .load_original(listed, listed.item.version, Content::Whole)
            .await?
            .map(|new| (old, new)))
    }

    /// Makes a draft of the follower's own from a library's item. Apps get the library's until that is published.
    pub async fn adapt(&self, actor: &WorkspaceActor, id: i64) -> Result<ItemRecord> {
        actor.require(Role::Editor)?;
        let listed = self.library_item(actor, id).await?;
        listed.require_unlocked()?;
        let why = "only a prompt, a skill or a document can be copied, since any other item needs the library's source";
        let original = self.load_original(&listed, listed.item.version, Content::Whole).await?;
        let mut definition = original.ok_or_else(|| Reason::WrongState.error(why))?;
        definition.about.collections = listed.collections().into_iter().cloned().collect();
        let version = self.check(actor, &[], definition).await?;

        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        let note = format!(
            "Copied from version {} in the library {}",
            listed.item.number, listed.library
        );
        let (copy, _) = write::put(
            &mut edit,
            actor,
            None,
            VersionWrite::new(&version, Intent::Draft, Some(&note)),
        )
        .await?;
        let changed = ChangedItem::of(id, &listed.item.definition);
        edit.set_adaptation(&listed.library, &changed, copy.id, listed.item.version)
            .await?;
        edit.audit(Action::Adapted, &listed.subject()).await?;
        edit.commit().await?;
        Ok(copy)
    }

    /// Records that the copy's editors have seen this version of the original, which must still be the published one.
    pub async fn note_original_seen(&self, actor: &WorkspaceActor, id: i64, version: i64) -> Result<()> {
        let listed = self.library_item(actor, id).await?;
        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        let copy = listed
            .adaptation
            .filter(|_| version == listed.item.version)
            .ok_or(ServiceError::PreconditionFailed)?;
        let changed = ChangedItem::of(id, &listed.item.definition);
        edit.set_adaptation(&listed.library, &changed, copy.copy_id, version)
            .await?;
        Ok(edit.commit().await?)
    }
}
