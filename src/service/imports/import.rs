//! Importing bundles and other files, in one transaction however many files there are.

use std::collections::{BTreeSet, HashSet};

use serde_json::json;

use super::{
    ImportService,
    incoming::{History, Incoming, Provenance},
    lint,
    options::ImportOptions,
    report::ImportReport,
    write::{label_error, put_all},
};
use crate::{
    auth::WorkspaceActor,
    formats::{Bundle, ImportBatch, ImportError, InputFile, ReadOptions, Skipped},
    model::{
        auth::rights::Role,
        effort,
        fair::Permit,
        item::{definition::Definition, kind::Kind},
        json::difference,
        reason::Reason,
        timestamp::Timestamp,
        validation::{ValidationError, require},
    },
    service::{
        authorize::require_etag,
        error::{Result, ServiceError},
        etag::fingerprint,
        items::{order, skills, tables::TableBatch, trash, versions::CurrentVersions, write},
        workspaces::settings::WorkspacePatch,
    },
    store::{Action, FILE_HOURS, SourceRecord},
};

impl ImportService {
    /// Stages the files of an import until its preview is confirmed, and returns the ticket for them.
    pub async fn stage_files(&self, actor: &WorkspaceActor, files: &[InputFile]) -> Result<String> {
        self.staging.stage(actor, files).await
    }

    pub async fn staged_files(&self, actor: &WorkspaceActor, ticket: &str) -> Result<Vec<InputFile>> {
        let expired = format!("files wait for {FILE_HOURS} hours to be imported; choose them again");
        let files = self.staging.load(actor, ticket).await?;
        Ok(files.ok_or_else(|| ValidationError::new("file", expired))?)
    }

    /// Reads the files of an import, once there is memory for what their archives unpack to. The permit for that memory
    /// is returned too, and must be kept for as long as the batch.
    pub async fn read_files(
        &self,
        actor: &WorkspaceActor,
        files: Vec<InputFile>,
        options: &ReadOptions,
    ) -> Result<(std::result::Result<ImportBatch, ImportError>, Option<Permit>)> {
        let packed: usize = files.iter().map(|file| file.bytes.len()).sum();
        let unpacked = effort::without_stalling(packed, || ImportBatch::unpacked_size(&files));
        let permit = self.traffic.permit_to_unpack(actor.party(), packed, unpacked).await?;
        Ok((ImportBatch::read(files, options, &self.limits).await, permit))
    }

    pub async fn import(
        &self,
        actor: &WorkspaceActor,
        intake: ImportBatch,
        options: ImportOptions<'_>,
    ) -> Result<ImportReport> {
        self.check_size(actor, &intake)?;
        let ImportBatch {
            bundles,
            found,
            sources,
            skipped,
            notes,
        } = intake;
        let mut known_sources = self.store.tenant_as(actor, Role::Editor)?.sources().await?;
        let all_named = found.is_empty() && bundles.iter().all(|bundle| bundle.name.is_some());
        require(
            !options.prune || all_named,
            "bundle",
            "pruning needs every file to be a bundle with a bundle name",
        )?;
        let goes_live = !options.draft && !actor.needs_review();
        if options.prune && actor.needs_review() {
            return Err(ServiceError::Forbidden(
                Reason::NeedsReview,
                "pruning cannot wait for review, so it needs an owner here".to_owned(),
            ));
        }
        require(
            !(options.prune && options.draft),
            "",
            "pruning changes what clients get, so it cannot go with an import of drafts",
        )?;
        let names: Vec<String> = bundles.iter().filter_map(|bundle| bundle.name.clone()).collect();
        let patches: Vec<_> = bundles.iter().filter_map(|bundle| bundle.workspace.clone()).collect();
        let mut report = ImportReport {
            skipped,
            warnings: notes,
            ..ImportReport::default()
        };
        let mut new_sources = self
            .prepare_sources(actor, sources, &known_sources, &mut report)
            .await?;
        known_sources.extend(new_sources.iter().cloned());
        let mut incoming = self.check_all(actor, bundles, &known_sources, !options.draft).await?;
        let from_bundles = incoming.len();
        let outlines = incoming.iter().map(|incoming| &incoming.version.outline);
        let reserved = outlines
            .map(|outline| (outline.kind(), outline.name().to_owned()))
            .collect();
        incoming.extend(
            self.prepare_items(actor, found, &known_sources, (&options, reserved), &mut report)
                .await?,
        );
        if options.only_new && report.has_namesakes {
            return Err(ServiceError::PreconditionFailed);
        }
        if !incoming.is_empty() {
            let catalog = self.catalogs.latest(actor.workspace.id).await?;
            // Bundles are not linted: their authors know the syntax, and would be warned again at each import.
            report
                .warnings
                .extend(lint::near_misses(&catalog, &incoming[from_bundles..], &actor.grant));
            // Items that go live get a closer check of their references after the commit.
            if options.dry_run || !goes_live {
                report
                    .warnings
                    .extend(lint::missing_snippets(&catalog, &incoming, actor));
                let checked = incoming
                    .iter()
                    .filter(|incoming| incoming.supersedes.is_none() || !goes_live);
                report.warnings.extend(
                    checked.flat_map(|incoming| skills::warnings(&catalog, &incoming.version.outline, &actor.grant)),
                );
            }
        }

        let collections = incoming
            .iter()
            .flat_map(|incoming| incoming.version.outline.about.collections.clone());
        let misspelt = self
            .items
            .misspelt_collections(actor, &Vec::from_iter(BTreeSet::from_iter(collections)))
            .await?;
        report.warnings.extend(misspelt.into_iter().map(|concern| concern.text));

        let kinds = incoming
            .iter()
            .map(|incoming| incoming.version.outline.kind())
            .filter(|_| !options.draft);
        let impact = self
            .items
            .impact(
                actor,
                Vec::from_iter(kinds.chain(options.prune.then_some(Kind::Resource))),
            )
            .await?;

        let bytes: usize = incoming.iter().map(|incoming| incoming.version.content_size()).sum();
        let mut edit = self.store.edit_of_size(actor, incoming.len(), bytes).await?;
        for source in &mut new_sources {
            let subject = format!("source {}", source.name);
            let writes = |item: &Definition| item.writes() && item.query.source.as_ref() == Some(&source.name);
            source.writable = incoming.iter().any(|incoming| writes(&incoming.version.outline));
            if source.writable {
                report
                    .warnings
                    .push(format!("{subject}: it is writable, because some of its tools write"));
            }
            Reason::ChangedMeanwhile.unless(
                edit.source(&source.name).await?.is_none(),
                "",
                format!("someone has just added the {subject}; try again"),
            )?;
            self.sources.put_source(&mut edit, source, &[]).await?;
            edit.audit(Action::Created, &subject).await?;
            report.added.push(subject.into());
        }
        if options.draft && !patches.is_empty() {
            report.warnings.push(
                "The workspace settings in the file were not applied, because settings have no drafts.".to_owned(),
            );
        }
        let settings_before = json!(edit.workspace().await?.settings);
        if !options.draft {
            for settings in patches {
                let changed = self
                    .workspaces
                    .patch_workspace(
                        &mut edit,
                        actor,
                        WorkspacePatch {
                            settings,
                            ..WorkspacePatch::default()
                        },
                    )
                    .await;
                let changed = changed.map_err(|error| error.in_item("workspace"))?;
                if changed {
                    report.changed.push("workspace settings".to_owned().into());
                }
            }
        }
        let settings = difference::between(&settings_before, &json!(edit.workspace().await?.settings));
        let settings = Vec::from_iter(
            settings
                .iter()
                .map(|change| format!("This changes the workspace's setting {change}.")),
        );
        let placed = put_all(&mut edit, actor, &incoming, options, &mut report).await?;
        report.met = fingerprint(&(&report.met, &settings));
        require_etag(&report.met, options.previewed)?;
        if options.compares {
            report.warnings.extend(settings);
        }
        if options.prune {
            let imported_ids: HashSet<i64> = placed.iter().map(|item| item.id).collect();
            for name in &names {
                for item in edit
                    .items_of_bundle(name)
                    .await?
                    .iter()
                    .filter(|item| !imported_ids.contains(&item.id))
                {
                    report.trashed.push(
                        trash::trash(&mut edit, actor, item.id, Timestamp::now())
                            .await?
                            .0
                            .subject()
                            .into(),
                    );
                }
            }
        }
        if !options.draft {
            for (item, Incoming { version, .. }) in placed.iter().zip(&incoming) {
                write::check_address_is_free(&mut edit, item.kind, Some(item.id), version.address.as_deref())
                    .await
                    .map_err(label_error(&version.outline))?;
            }
        }
        // Only a bundle states an order. The order of a folder's files must not undo one that was set in the browser.
        if !options.draft {
            for kind in Kind::ALL {
                let ordered = Vec::from_iter(placed[..from_bundles].iter().filter(|item| item.kind == kind).cloned());
                let subject = format!("the order of {}", kind.plural());
                if goes_live {
                    if order::rearrange(&mut edit, kind, ordered).await? {
                        report.changed.push(subject.into());
                    }
                } else if !ordered.is_sorted_by_key(|item| item.position) {
                    report
                        .skipped
                        .push(Skipped::new(subject, "an order cannot wait for review"));
                }
            }
        }
        edit.check_quotas().await?;
        if options.dry_run {
            report.concerns = impact.of(&mut edit, actor).await?;
            // A page shows the concerns separately, so only programs get them as warnings.
            if actor.accepts.is_none() {
                report.warnings.extend(report.concerns.warnings());
            }
        } else {
            report.warnings.extend(impact.commit(edit, actor).await?);
            if goes_live {
                report
                    .warnings
                    .extend(self.items.reference_warnings(actor, placed.iter()).await);
            }
        }
        Ok(report)
    }

    /// Limits the size of an import, except for the operator. A SQLite store has one writer, so every workspace waits
    /// while an import is written.
    fn check_size(&self, actor: &WorkspaceActor, intake: &ImportBatch) -> Result<()> {
        let items = intake.bundles.iter().map(|bundle| bundle.items.len()).sum::<usize>() + intake.found.len();
        let others: usize = intake
            .found
            .iter()
            .map(|found| found.earlier.len() + found.later.len())
            .sum();
        let max_items = self.limits.max_import_items;
        let rule = format!("one import takes {max_items} items and versions; split it up");
        Ok(Reason::TooManyItems.unless(
            actor.actor.operator || items + others + intake.sources.len() <= max_items,
            "",
            rule,
        )?)
    }

    async fn check_all(
        &self,
        actor: &WorkspaceActor,
        mut bundles: Vec<Bundle>,
        sources: &[SourceRecord],
        publish: bool,
    ) -> Result<Vec<Incoming>> {
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        // One table's filter can lead through a later one, so all are authorised before any is checked.
        for definition in bundles.iter_mut().flat_map(|bundle| &mut bundle.items) {
            let with_label = label_error(definition);
            self.items
                .authorise_asking(actor, definition, false)
                .await
                .map_err(with_label)?;
        }
        let (mut names, mut batch) = (
            HashSet::new(),
            TableBatch::of(bundles.iter().flat_map(|bundle| &bundle.items)),
        );
        let mut incoming = Vec::new();
        for bundle in bundles {
            for definition in bundle.items {
                let with_label = label_error(&definition);
                if !names.insert((definition.kind(), definition.name().to_owned())) {
                    return Err(with_label(
                        Reason::NameTaken
                            .at("name", "two of the files have an item of this name")
                            .into(),
                    ));
                }
                // Authorise first: only a developer or an owner may have the source prepare new SQL.
                if actor.role < Role::Developer {
                    let existing = tenant.item_named(definition.kind(), definition.name()).await?;
                    let versions = CurrentVersions::of(&mut tenant, existing.as_ref()).await?;
                    versions
                        .authorise_put(actor, &definition, publish)
                        .map_err(&with_label)?;
                }
                let version = self
                    .items
                    .check_among(actor, sources, definition, &mut batch)
                    .await
                    .map_err(with_label)?;
                incoming.push(Incoming {
                    version,
                    provenance: Provenance::Bundle(bundle.name.clone()),
                    history: History::default(),
                    supersedes: None,
                });
            }
        }
        Ok(incoming)
    }
}
