//! Importing items and sources from formats other than bundles. Whatever cannot be imported is skipped, with a reason.

use std::collections::HashSet;

use super::{
    ImportService,
    incoming::{History, Incoming, Provenance},
    options::ImportOptions,
    origins::Match,
    report::ImportReport,
    skills,
};
use crate::{
    auth::WorkspaceActor,
    formats::{ImportedItem, ImportedSource, Skipped},
    model::{
        auth::rights::Role,
        item::{definition::Stated, kind::Kind},
        text::names,
        validation::ValidationError,
    },
    service::{
        error::{Result, ServiceError},
        items::{list::ListedItem, versions::CurrentVersions, write},
        sources::databases::NewSource,
    },
    store::{ItemRecord, SourceRecord},
};

impl ImportService {
    /// Returns the sources in `found` that are new, after connecting to each. An import never changes an existing
    /// source.
    pub(super) async fn prepare_sources(
        &self,
        actor: &WorkspaceActor,
        found: Vec<ImportedSource>,
        known: &[SourceRecord],
        report: &mut ImportReport,
    ) -> Result<Vec<SourceRecord>> {
        let (mut prepared, mut names) = (Vec::new(), HashSet::new());
        for ImportedSource {
            name,
            engine,
            url,
            mut remarks,
        } in found
        {
            let subject = format!("source {name}");
            if !names.insert(name.clone()) {
                report
                    .warnings
                    .push(format!("{subject}: it is defined twice, and the first counts"));
                continue;
            }
            if let Some(existing) = known.iter().find(|existing| existing.name == name)
                && actor.role >= Role::Developer
            {
                let kind = if existing.engine == engine {
                    String::new()
                } else {
                    format!(", though it is {}", existing.engine.label())
                };
                report
                    .warnings
                    .push(format!("{subject}: the workspace's own of this name is used{kind}"));
                report.unchanged += 1;
                continue;
            }
            let probed = async {
                actor.require(Role::Developer)?;
                names::check_name("name", &name)?;
                let advise = |ValidationError { reason, message, .. }| {
                    reason.error(format!("{message}. Add a source named {name}, then import again"))
                };
                let new = NewSource {
                    name: &name,
                    url: url.map_err(advise)?.into(),
                    authority: None,
                    // Start writable so that its tools can be checked. The import undoes this unless one writes.
                    writable: Some(true),
                    replaces: false,
                    etag: None,
                };
                let (record, health) = self.sources.probe(actor, &new).await.map_err(|error| match error {
                    ServiceError::Invalid(problem) => advise(problem).into(),
                    other => other,
                })?;
                remarks.extend(health.warnings);
                Ok(record)
            };
            let probed = probed.await;
            prepared.extend(report.record_outcome(Skipped::new(subject, ""), probed, remarks)?);
        }
        Ok(prepared)
    }

    /// Matches each definition in `found` with the item that it updates, if any, and validates it. Those that fail are
    /// reported as skipped.
    pub(super) async fn prepare_items(
        &self,
        actor: &WorkspaceActor,
        found: Vec<ImportedItem>,
        sources: &[SourceRecord],
        (options, reserved): (&ImportOptions<'_>, HashSet<(Kind, String)>),
        report: &mut ImportReport,
    ) -> Result<Vec<Incoming>> {
        let (matches, mut names) = self.match_up(actor, &found, reserved, options.same_name).await?;
        let (mut incoming, publish) = (Vec::new(), !options.draft);
        for (mut found, matched) in found.into_iter().zip(matches) {
            let (kind, wanted) = (found.definition.kind(), found.definition.name().to_owned());
            let mut remarks = std::mem::take(&mut found.remarks);
            report.has_namesakes |= !matches!(matched, Match::None);
            let prepared = match matched {
                Match::None => self.prepare_item(actor, found, None, sources, publish).await,
                Match::Own(listed) => {
                    self.prepare_item(actor, found, Some(listed.item()), sources, publish)
                        .await
                }
                Match::Namesake(listed) => match self.prepare_if_same(actor, &found, listed, sources).await? {
                    Some(same) => Ok(same),
                    None => {
                        let name = names.numbered(kind, &wanted);
                        remarks.push(format!(
                            "another {kind} has this name, and is left as it is. This one is added as {name}"
                        ));
                        found.rename(&name);
                        self.prepare_item(actor, found, None, sources, publish).await
                    }
                },
            };
            incoming.extend(report.record_outcome(Skipped::item(kind, &wanted, String::new()), prepared, remarks)?);
        }
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        for Skipped { item, reason, .. } in &mut report.skipped {
            if actor.grant.is_whole_workspace()
                && let Some((kind, name)) = item.as_ref().filter(|(_, name)| names::is_name(name))
                && tenant.item_named(*kind, name).await?.is_some()
            {
                reason.push_str(&format!(
                    ". The {kind} of this name that is here already stays as it is"
                ));
            }
        }
        Ok(incoming)
    }

    /// Treats a file whose content equals that of the item with the same name as that item's file, moved or renamed, so
    /// that no duplicate is created. Returns `None` if they differ.
    async fn prepare_if_same(
        &self,
        actor: &WorkspaceActor,
        found: &ImportedItem,
        namesake: Option<ListedItem>,
        sources: &[SourceRecord],
    ) -> Result<Option<Incoming>> {
        let Some(item) = namesake.as_ref().map(ListedItem::item) else {
            return Ok(None);
        };
        let incoming = match self
            .prepare_item(actor, found.clone(), Some(item), sources, false)
            .await
        {
            Ok(incoming) => incoming,
            Err(error @ ServiceError::Store(_)) => return Err(error),
            Err(_) => return Ok(None),
        };
        let versions = CurrentVersions::of(&mut self.store.tenant_as(actor, Role::Editor)?, Some(item)).await?;
        let is_same = versions
            .published
            .or(versions.draft)
            .is_some_and(|version| version.says(&incoming.version));
        // Two different files can have the same content for now, so an item that has an origin keeps it.
        let origin = item
            .origin
            .clone()
            .filter(|origin| !origin.is_empty())
            .unwrap_or(found.origin.0.clone());
        Ok(is_same.then_some(Incoming {
            provenance: Provenance::File {
                origin,
                updates: Some(item.id),
            },
            ..incoming
        }))
    }

    /// Validates one definition and its history. It inherits from `existing` what the file does not state.
    async fn prepare_item(
        &self,
        actor: &WorkspaceActor,
        mut found: ImportedItem,
        existing: Option<&ItemRecord>,
        sources: &[SourceRecord],
        publish: bool,
    ) -> Result<Incoming> {
        if let Some(item) = existing {
            found.rename(&item.name);
        }
        let (
            ImportedItem {
                mut definition,
                origin,
                note,
                earlier,
                later,
                stated,
                ..
            },
            mut tenant,
        ) = (found, self.store.tenant_as(actor, Role::Editor)?);
        let versions = CurrentVersions::of(&mut tenant, existing).await?;
        let own = versions
            .published
            .as_ref()
            .or(versions.draft.as_ref())
            .and_then(|version| version.outline().ok());
        let (supersedes, prompt) = skills::former_prompt(&mut tenant, actor, &definition, &origin)
            .await?
            .unzip();
        match own.or(prompt) {
            Some(before) => {
                definition.inherit(&before, stated);
                self.keep_documents(actor, &mut definition, &before).await?;
            }
            // Put a new item in the actor's own collections, or the actor could not see it after importing it.
            None if !stated.collections => definition.about.collections.extend(actor.grant.collections.clone()),
            None => {}
        }
        versions.authorise_put(actor, &definition, publish)?;
        let version = self.items.check(actor, sources, definition).await?;
        let (kind, owner) = (version.outline.kind(), existing.map(|item| item.id));
        write::check_address_is_free(&mut tenant, kind, owner, version.address.as_deref()).await?;
        let mut history = History {
            note: Some(note),
            ..History::default()
        };
        for (others, checked) in [(earlier, &mut history.earlier), (later, &mut history.later)] {
            for (mut other, note) in others {
                other.inherit(&version.outline, Stated::default());
                let number = note.split(':').next().unwrap_or_default().to_owned();
                checked.push((
                    self.items
                        .check(actor, sources, other)
                        .await
                        .map_err(|error| error.in_item(&number))?,
                    note,
                ));
            }
        }
        Ok(Incoming {
            version,
            provenance: Provenance::File {
                origin: origin.0,
                updates: owner,
            },
            history,
            supersedes,
        })
    }
}
