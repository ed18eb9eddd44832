//! Saving, publishing and restoring one item.

use super::{
    ItemService, table_rights,
    validate::source_of,
    versions::{CurrentVersions, ItemPlace, load_for_change, no_such_item},
    write::{self, Intent, VersionWrite},
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::{
            definition::{Definition, TableItem},
            kind::Kind,
            lifecycle::{Effect, Stage},
        },
        reason::Reason,
        text::names,
        validation::ValidationError,
    },
    service::error::Result,
    store::{ItemRecord, Tenant},
};

/// What comes back with an earlier version besides its content. These decide who gets the item, and by what name.
#[derive(Clone, Copy, Default, serde::Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Restoring")]
#[serde(deny_unknown_fields, default)]
pub struct RestoreOptions {
    /// Bring back the version's name too.
    pub name: bool,
    /// Bring back its URI or URI template too.
    pub address: bool,
    /// Bring back its collections too.
    pub collections: bool,
}

/// A request to save one item.
pub struct SaveRequest {
    /// The item, and the version that the actor started from. `None` makes a new item.
    /// Without a version, the actor means to replace whatever is there.
    pub replaces: Option<(i64, Option<i64>)>,
    pub definition: Definition,
    pub intent: Intent,
    pub note: Option<String>,
}

pub struct Saved {
    pub item: ItemRecord,
    pub effect: Effect,
    pub warnings: Vec<String>,
}

/// Returns the item that a save replaces. Fails if the actor may not replace it, or someone else has changed it
/// meanwhile.
async fn item_to_replace(
    tenant: &mut Tenant,
    actor: &WorkspaceActor,
    replaces: Option<(i64, Option<i64>)>,
    definition: &Definition,
    publish: bool,
) -> Result<Option<ItemRecord>> {
    let Some((id, based_on)) = replaces else {
        return CurrentVersions::default()
            .authorise_put(actor, definition, publish)
            .map(|()| None);
    };
    if load_for_change(tenant, actor, id, ItemPlace::Trash).await.is_ok() {
        return Err(Reason::WrongState
            .at(
                "",
                "someone has moved this to the trash; restore it from there, then save again",
            )
            .into());
    }
    let (item, versions) = load_for_change(tenant, actor, id, ItemPlace::List).await?;
    if item.kind != definition.kind() {
        return Err(no_such_item());
    }
    if let Some(based_on) = based_on {
        versions.check_newest(based_on)?;
    }
    versions.authorise_put(actor, definition, publish)?;
    Ok(Some(item))
}

/// A reviewer's comment has rules of its own, and has been checked already.
fn check_note(intent: Intent, note: Option<&str>) -> Result<()> {
    match note {
        Some(note) if intent != Intent::Approve => Ok(names::check_line("note", note)?),
        _ => Ok(()),
    }
}

fn draft_warnings(unfinished: Option<ValidationError>, stage_before: Option<Stage>, effect: Effect) -> Vec<String> {
    let mut warnings =
        Vec::from_iter(unfinished.map(|problem| format!("It cannot be published yet: {}.", problem.message)));
    if stage_before == Some(Stage::Waiting) && effect == Effect::Drafted {
        warnings.push("It no longer waits for review. Submit it again when it is ready.".to_owned());
    }
    warnings
}

impl ItemService {
    /// Takes one edit of an item through all of its stages.
    pub async fn save(&self, actor: &WorkspaceActor, request: SaveRequest) -> Result<Saved> {
        let SaveRequest {
            replaces,
            definition,
            intent,
            note,
        } = request;
        let publish = intent.publishes();
        check_note(intent, note.as_deref())?;

        // 1. Authorise, before the source is asked anything.
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        item_to_replace(&mut tenant, actor, replaces, &definition, publish).await?;

        // 2. Validate, by building the plan and having the source prepare each statement.
        let sources = tenant.sources().await?;
        let (version, unfinished) = match intent {
            Intent::Unfinished => self.check_unfinished(actor, &sources, definition).await?,
            _ => (self.check(actor, &sources, definition).await?, None),
        };

        // 3. Prepare the check of step 6: remember which items work now, and look for a misspelt collection or a
        // missing filter.
        let displaced = (publish && replaces.is_some()).then(|| version.outline.kind());
        let misspelt = self
            .misspelt_collections(actor, &version.outline.about.collections)
            .await?;
        let gaps = if publish {
            self.table_concerns(actor, &[&version]).await?
        } else {
            Vec::new()
        };
        let impact = self.impact(actor, displaced).await?.with(misspelt).with(gaps);

        // 4. Take the workspace's lock, and check again what may have changed while waiting for it.
        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        source_of(&version.outline, &edit.sources().await?)?;
        let existing = item_to_replace(&mut edit, actor, replaces, &version.outline, publish).await?;
        let stage_before = existing.as_ref().and_then(|item| item.state().stage());

        // 5. Write the version, the item and the audit row.
        let write = VersionWrite::new(&version, intent, note.as_deref());
        let (item, effect) = write::put(&mut edit, actor, existing, write).await?;
        write::check_address_is_free(&mut edit, item.kind, Some(item.id), version.address.as_deref()).await?;

        // 6. Commit, unless this breaks something that the actor must be asked about. The feed then tells every node.
        let mut warnings = match effect {
            Effect::Unchanged => Vec::new(),
            _ => impact.commit(edit, actor).await?,
        };

        // 7. Say what the actor should know of the result.
        let published = (effect == Effect::Published).then_some(&item);
        warnings.extend(self.reference_warnings(actor, published).await);
        warnings.extend(draft_warnings(unfinished, stage_before, effect));
        Ok(Saved { item, effect, warnings })
    }

    /// Returns `wanted`, with a number added if an item other than `owner` has that name.
    pub async fn free_name(
        &self,
        actor: &WorkspaceActor,
        kind: Kind,
        wanted: &str,
        owner: Option<i64>,
    ) -> Result<String> {
        write::free_name(&mut self.store.tenant_as(actor, Role::Editor)?, kind, wanted, owner).await
    }

    /// Makes an earlier version's content the newest again. A published item is published anew.
    pub async fn restore_version(
        &self,
        actor: &WorkspaceActor,
        (id, newest_seen): (i64, i64),
        version: i64,
        also: RestoreOptions,
    ) -> Result<Saved> {
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        let (item, versions) = load_for_change(&mut tenant, actor, id, ItemPlace::List).await?;
        let open = self.open_item(actor, item.kind, id, Some(version)).await?;
        let mut definition = open.definition;
        if let Some(Ok(now)) = versions.published.or(versions.draft).map(|version| version.outline()) {
            // A table's address must fit its key, so it comes back with another key.
            if !also.address && definition.table().map(TableItem::key) == now.table().map(TableItem::key) {
                definition.set_address(now.address());
            }
            if !also.name {
                definition.about.name = now.about.name;
            }
            if !also.collections {
                definition.about.collections = now.about.collections;
            }
        }
        let request = SaveRequest {
            replaces: Some((id, Some(newest_seen))),
            definition,
            intent: if item.published_id.is_some() {
                Intent::Publish
            } else {
                Intent::Unfinished
            },
            note: Some(format!("Restored from version {}", open.version.number)),
        };
        self.save(actor, request).await
    }

    pub async fn discard_draft(&self, actor: &WorkspaceActor, id: i64, draft: i64) -> Result<Saved> {
        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        let (mut item, versions) = load_for_change(&mut edit, actor, id, ItemPlace::List).await?;
        if let (Some(drafted), Some(published)) = (&versions.draft, &versions.published) {
            let published = published.outline()?;
            versions.authorise_put(actor, &published, false)?;
            if drafted.outline().is_ok_and(|drafted| drafted.widens(Some(&published))) {
                table_rights::require_source_rights(&mut edit, actor, &published).await?;
            }
            versions.check_newest(draft)?;
        }
        let effect = write::discard_draft(&mut edit, &mut item).await?;
        if effect != Effect::Unchanged {
            edit.commit().await?;
        }
        Ok(Saved {
            item,
            effect,
            warnings: Vec::new(),
        })
    }
}
