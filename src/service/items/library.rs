//! A library's items as a follower's people see them, and their editors' choices to hide one or put it in collections.

use std::{collections::BTreeSet, ops::Bound, sync::Arc};

use super::{ItemService, defects::Diagnosis, versions::no_such_item};
use crate::{
    auth::WorkspaceActor,
    catalog::{Catalog, Item},
    model::{
        auth::rights::{self, Grant, Role},
        item::{defect::Defect, kind::Kind, reference::ReferencePurpose},
        reason::Reason,
        validation::{quote, require},
        workspace::follow::{FollowTerms, LibraryChoice},
    },
    service::{
        authorize::require_etag,
        concerns::{Concern, Concerns},
        error::Result,
        etag::fingerprint,
    },
    store::{Action, Adaptation, ItemRecord},
};

const MAX_CHOSEN_COLLECTIONS: usize = 100;

/// Whether a follower's apps get a library's item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Served,
    Hidden,
    /// They get another item of its name or URI.
    Replaced,
}

/// One item of a library that the workspace follows. Its definition has the library's SQL, which must not be shown.
#[derive(Clone)]
pub struct LibraryItem {
    pub(super) item: Arc<Item>,
    pub library: String,
    pub library_title: String,
    pub standing: Standing,
    pub choice: LibraryChoice,
    /// The follower's own copy of it.
    pub adaptation: Option<Adaptation>,
    /// Why it fails here, although it may work in the library.
    pub defect: Option<String>,
}

/// How many of a library's followers get one of its items, have their own in its place, or hide it.
#[derive(Clone, Copy, Default, serde::Serialize, schemars::JsonSchema)]
pub struct ItemUptake {
    pub following: i64,
    pub adapted: i64,
    pub hidden: i64,
}

impl LibraryItem {
    pub fn id(&self) -> i64 {
        self.item.id
    }

    pub fn kind(&self) -> Kind {
        self.item.definition.kind()
    }

    pub fn about(&self) -> &crate::model::item::definition::About {
        &self.item.definition.about
    }

    pub fn label(&self) -> &str {
        self.item.definition.label()
    }

    pub fn address(&self) -> Option<&str> {
        self.item.definition.address()
    }

    /// Returns the id and the number of the published version.
    pub fn version(&self) -> (i64, i64) {
        (self.item.version, self.item.number)
    }

    pub fn is_adaptable(&self) -> bool {
        self.item.definition.is_adaptable() && !self.about().locked
    }

    /// Whether the library has published another version since the follower's editors last looked at their copy's original.
    pub fn has_changed_since_copy(&self) -> bool {
        self.adaptation
            .is_some_and(|copy| copy.copied_version_id != Some(self.item.version))
    }

    pub fn collections(&self) -> BTreeSet<&String> {
        self.about()
            .collections
            .iter()
            .chain(&self.choice.collections)
            .collect()
    }

    pub fn etag(&self) -> String {
        fingerprint(&self.choice)
    }

    pub(super) fn subject(&self) -> String {
        format!("{} {} of the library {}", self.kind(), self.about().name, self.library)
    }

    pub(super) fn require_unlocked(&self) -> Result<()> {
        Ok(Reason::WrongState.unless(!self.about().locked, "", "the library has locked this item")?)
    }
}

/// Returns a concern for each item that apps get and that needs the one which is to be hidden.
fn users_of(catalog: &Catalog, hidden: &Item, grant: &Grant) -> Concerns {
    let (handles, everything) = (hidden.definition.handles(), Grant::default());
    let needs_it = |item: &&Item| {
        if item.definition.about.locked && item.owner == hidden.owner {
            return false;
        }
        let mut references = item.definition.references().into_iter();
        references.any(|one| one.purpose != ReferencePurpose::Link && handles.answer_to(&one.target))
    };
    let all = Kind::ALL
        .into_iter()
        .flat_map(|kind| catalog.items(kind, Bound::Unbounded, &everything));
    let concern = |item: &Item| match catalog.reaches(item, grant) {
        true => format!(
            "The {} {} uses this, and fails while it is hidden.",
            item.definition.kind(),
            quote(item.definition.label())
        ),
        false => "Items outside your collections use this, and fail while it is hidden.".to_owned(),
    };
    let texts = BTreeSet::from_iter(all.map(|(_, item)| item).filter(needs_it).map(concern));
    Concerns(texts.into_iter().map(Concern::general).collect())
}

impl ItemService {
    /// Returns those items of the workspace's libraries that `is_wanted` picks, in list order. Members get only those
    /// that apps get.
    async fn library_items_where(
        &self,
        actor: &WorkspaceActor,
        is_wanted: impl Fn(&Item) -> bool,
    ) -> Result<Vec<LibraryItem>> {
        let mut tenant = self.store.tenant_as(actor, Role::Member)?;
        if !actor.workspace.is_follower {
            return Ok(Vec::new());
        }
        let is_editor = actor.role >= Role::Editor;
        let adaptations = if is_editor {
            tenant.adaptations().await?
        } else {
            Vec::new()
        };
        let diagnosis = Diagnosis::new(self.catalogs.latest(actor.workspace.id).await?, &Default::default());
        let (catalog, mut found) = (&diagnosis.catalog, Vec::new());
        for (library, kind) in catalog
            .libraries()
            .flat_map(|library| Kind::ALL.map(|kind| (library, kind)))
        {
            for item in library
                .items(kind)
                .filter(|item| is_wanted(item) && catalog.reaches(item, &actor.grant))
            {
                let choice = catalog.choice_for(item).cloned().unwrap_or_default();
                let standing = match catalog.serves(item) {
                    true => Standing::Served,
                    false if !is_editor => continue,
                    false if choice.hidden => Standing::Hidden,
                    false => Standing::Replaced,
                };
                let collections = Vec::from_iter(catalog.collections_of(item).cloned());
                // A locked item reads from its library, whatever the follower has hidden or replaced.
                let references = if item.definition.about.locked {
                    BTreeSet::new()
                } else {
                    item.definition.references()
                };
                let defects = diagnosis.of_references(&references, &collections, &actor.grant);
                let defect = defects
                    .iter()
                    .find(|defect| standing == Standing::Served && !matches!(defect, Defect::DeadLink(_)));
                found.push(LibraryItem {
                    item: item.clone(),
                    library: library.follow.name.clone(),
                    library_title: library.follow.title.clone(),
                    standing,
                    choice,
                    adaptation: adaptations.iter().find(|copy| copy.item_id == item.id).copied(),
                    defect: defect.map(|defect| defect.explain(actor.role)),
                });
            }
        }
        Ok(found)
    }

    pub async fn library_items(&self, actor: &WorkspaceActor, kind: Option<Kind>) -> Result<Vec<LibraryItem>> {
        self.library_items_where(actor, |item| kind.is_none_or(|kind| item.definition.kind() == kind))
            .await
    }

    pub async fn library_item(&self, actor: &WorkspaceActor, id: i64) -> Result<LibraryItem> {
        self.library_items_where(actor, |item| item.id == id)
            .await?
            .pop()
            .ok_or_else(no_such_item)
    }

    /// Returns the library's item that one of the follower's own was copied from, or else one that has its name.
    pub async fn original_of(&self, actor: &WorkspaceActor, own: &ItemRecord) -> Result<Option<LibraryItem>> {
        let mut all = self.library_items(actor, Some(own.kind)).await?;
        let copied = all
            .iter()
            .position(|one| one.adaptation.is_some_and(|copy| copy.copy_id == own.id));
        let found = copied.or_else(|| all.iter().position(|one| one.about().name == own.name));
        Ok(found.map(|index| all.swap_remove(index)))
    }

    /// Replaces the follower's choice about a library's item. Returns warnings about what that breaks.
    pub async fn choose(
        &self,
        actor: &WorkspaceActor,
        id: i64,
        choice: LibraryChoice,
        etag: Option<&str>,
    ) -> Result<Vec<String>> {
        actor.require(Role::Editor)?;
        actor.require_no_review("change what apps get from a library")?;
        let listed = self.library_item(actor, id).await?;
        listed.require_unlocked()?;
        rights::check_collections(&choice.collections)?;
        let rule = format!("name at most {MAX_CHOSEN_COLLECTIONS} collections");
        require(choice.collections.len() <= MAX_CHOSEN_COLLECTIONS, "collections", rule)?;

        let catalog = self.catalogs.latest(actor.workspace.id).await?;
        let breaks = choice.hidden && listed.standing == Standing::Served && listed.kind().is_readable();
        let broken = if breaks {
            users_of(&catalog, &listed.item, &actor.grant)
        } else {
            Concerns::default()
        };
        let added = Vec::from_iter(choice.collections.difference(&listed.choice.collections).cloned());
        let mut concerns = Concerns(self.misspelt_collections(actor, &added).await?);
        concerns.0.extend(broken.0.clone());

        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        let before = edit.library_choices().await?.remove(&id).unwrap_or_default();
        if before == choice {
            return Ok(Vec::new());
        }
        require_etag(&fingerprint(&before), etag)?;
        let mut differing = before.collections.symmetric_difference(&choice.collections);
        let rule = "choose among the collections that you reach yourself";
        require(differing.all(|name| actor.grant.reaches([name])), "collections", rule)?;
        concerns.require_accepted(actor)?;

        let mut changed = catalog.as_changed(&listed.item);
        changed
            .collections
            .extend(before.collections.union(&choice.collections).cloned());
        edit.set_library_choice(&listed.library, &changed, &choice).await?;
        edit.change.catalog = true;
        if !(before.hidden && choice.hidden) {
            edit.change.note_item(changed);
        }
        if before.hidden != choice.hidden {
            edit.audit(
                if choice.hidden { Action::Hid } else { Action::Restored },
                &listed.subject(),
            )
            .await?;
        }
        if before.collections != choice.collections {
            let names = Vec::from_iter(choice.collections).join(", ");
            let names = if names.is_empty() { "none" } else { &names };
            edit.audit(
                Action::Changed,
                &format!("the collections of {} to {names}", listed.subject()),
            )
            .await?;
        }
        edit.commit().await?;
        Ok(broken.warnings())
    }

    /// Counts what the followers have made of one of this library's items. Returns `None` unless it is published in a
    /// workspace that has followers.
    pub async fn uptake(&self, actor: &WorkspaceActor, item: &ItemRecord) -> Result<Option<ItemUptake>> {
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        if !actor.workspace.is_library {
            return Ok(None);
        }
        let catalog = self.catalogs.latest(actor.workspace.id).await?;
        let Some(definition) = catalog
            .named(item.kind, &item.name, &actor.grant)
            .map(|item| &item.definition)
        else {
            return Ok(None);
        };
        let mut total = ItemUptake::default();
        for group in tenant.uptake(item.id, item.kind, &item.name).await? {
            let collections = serde_json::from_str(&group.collections).unwrap_or_default();
            let terms = FollowTerms {
                collections,
                ..FollowTerms::default()
            };
            if terms.cover(&definition.about.collections) && catalog.workspace.settings.offers_to_followers(definition)
            {
                let (adapted, hidden) = if definition.about.locked {
                    (0, 0)
                } else {
                    (group.replaced, group.hidden)
                };
                total.following += group.followers - adapted - hidden;
                total.adapted += adapted;
                total.hidden += hidden;
            }
        }
        Ok(Some(total))
    }
}
