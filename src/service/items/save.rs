//! Saving, publishing and restoring one item.

use super::{
    ItemService,
    validate::source_of,
    versions::{CurrentVersions, load_for_change, no_such_item},
    write::{self, Intent, VersionWrite},
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::{
            definition::Definition,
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

/// Returns the item that a submission replaces. Fails if the actor may not replace it, or someone else has changed it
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
    if load_for_change(tenant, actor, id, true).await.is_ok() {
        return Err(Reason::WrongState
            .at(
                "",
                "someone has moved this to the trash; restore it from there, then save again",
            )
            .into());
    }
    let (item, versions) = load_for_change(tenant, actor, id, false).await?;
    if item.kind != definition.kind() {
        return Err(no_such_item());
    }
    if let Some(based_on) = based_on {
        versions.check_newest(based_on)?;
    }
    versions.authorise_put(actor, definition, publish)?;
    Ok(Some(item))
}

impl ItemService {
    pub async fn save(&self, actor: &WorkspaceActor, submission: SaveRequest) -> Result<Saved> {
        let SaveRequest {
            replaces,
            definition,
            intent,
            note,
        } = submission;
        let publish = intent.publishes();
        if intent != Intent::Approve
            && let Some(note) = &note
        {
            names::check_line("note", note)?;
        }
        // Authorise once before the source is asked anything, and again under the lock.
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        item_to_replace(&mut tenant, actor, replaces, &definition, publish).await?;
        let sources = tenant.sources().await?;
        let (version, unfinished) = match intent {
            Intent::Unfinished => self.check_unfinished(actor, &sources, definition).await?,
            _ => (self.check(actor, &sources, definition).await?, None),
        };
        let impact = self
            .impact(actor, (publish && replaces.is_some()).then(|| version.outline.kind()))
            .await?;
        let impact = impact.with(
            self.misspelt_collections(actor, &version.outline.about.collections)
                .await?,
        );

        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        source_of(&version.outline, &edit.sources().await?)?;
        let existing = item_to_replace(&mut edit, actor, replaces, &version.outline, publish).await?;
        let was_waiting = existing
            .as_ref()
            .is_some_and(|item| item.state().stage() == Some(Stage::Waiting));
        let (item, effect) = write::put(
            &mut edit,
            actor,
            existing,
            VersionWrite::new(&version, intent, note.as_deref()),
        )
        .await?;
        write::check_address_is_free(&mut edit, item.kind, Some(item.id), version.address.as_deref()).await?;
        let mut warnings = if effect == Effect::Unchanged {
            Vec::new()
        } else {
            impact.commit(edit, actor).await?
        };
        warnings.extend(
            self.reference_warnings(actor, (effect == Effect::Published).then_some(&item))
                .await,
        );
        warnings.extend(unfinished.map(|problem| format!("It cannot be published yet: {}.", problem.message)));
        if was_waiting && effect == Effect::Drafted {
            warnings.push("It no longer waits for review. Submit it again when it is ready.".to_owned());
        }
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
        let (item, versions) = load_for_change(&mut tenant, actor, id, false).await?;
        let open = self.open_item(actor, item.kind, id, Some(version)).await?;
        let mut definition = open.definition;
        if let Some(Ok(now)) = versions.published.or(versions.draft).map(|version| version.outline()) {
            if !also.address {
                definition.set_address(now.address());
            }
            if !also.name {
                definition.about.name = now.about.name;
            }
            if !also.collections {
                definition.about.collections = now.about.collections;
            }
        }
        let submission = SaveRequest {
            replaces: Some((id, Some(newest_seen))),
            definition,
            intent: if item.published_id.is_some() {
                Intent::Publish
            } else {
                Intent::Unfinished
            },
            note: Some(format!("Restored from version {}", open.version.number)),
        };
        self.save(actor, submission).await
    }

    pub async fn discard_draft(&self, actor: &WorkspaceActor, id: i64, draft: i64) -> Result<Saved> {
        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        let (mut item, versions) = load_for_change(&mut edit, actor, id, false).await?;
        if let (Some(_), Some(published)) = (&versions.draft, &versions.published) {
            versions.authorise_put(actor, &published.outline()?, false)?;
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
