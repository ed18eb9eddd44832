//! Writes an import's items within its edit, and records each in the report.

use super::{
    incoming::{Incoming, Provenance},
    options::ImportOptions,
    report::{AffectedItem, ImportReport},
    skills,
};
use crate::{
    auth::WorkspaceActor,
    model::{
        item::{definition::Definition, lifecycle::Effect},
        validation::quote,
    },
    service::{
        error::{Result, ServiceError},
        etag::fingerprint,
        items::{validate::source_of, write::Intent},
    },
    store::{ItemRecord, WorkspaceTx},
};

/// Quotas are checked after this many items, so that an import far past one ends early. An import that prunes is
/// checked only at the end, since it may yet make room.
pub(super) const QUOTA_CHECK_EVERY: usize = 500;

pub(super) const MAX_COMPARED: usize = 200;

pub(super) const MAX_COMPARED_BYTES: usize = 32 << 20;

/// Returns a function that labels an error with the item's kind and name.
pub(super) fn label_error(definition: &Definition) -> impl Fn(ServiceError) -> ServiceError + use<> {
    let subject = format!("{} {}", definition.kind(), quote(definition.name()));
    move |error| error.in_item(&subject)
}

/// Writes each incoming item and records it in the report. Returns the items in the order of `incoming`.
pub(super) async fn put_all(
    edit: &mut WorkspaceTx,
    actor: &WorkspaceActor,
    incoming: &[Incoming],
    ImportOptions {
        draft,
        prune: prunes,
        compares,
        ..
    }: ImportOptions<'_>,
    report: &mut ImportReport,
) -> Result<Vec<ItemRecord>> {
    let sources = edit.sources().await?;
    let (mut placed, mut matched_versions, mut bytes_left) = (Vec::new(), Vec::new(), MAX_COMPARED_BYTES);
    for Incoming {
        version,
        provenance,
        history,
        supersedes,
    } in incoming
    {
        let definition = &version.outline;
        source_of(definition, &sources).map_err(label_error(definition))?;
        let existing = edit.item_named(definition.kind(), definition.name()).await?;
        let (is_new, replaced) = (existing.is_none(), existing.as_ref().and_then(ItemRecord::latest_id));
        if matches!(provenance, Provenance::File { updates, .. } if *updates != existing.as_ref().map(|item| item.id)) {
            return Err(ServiceError::PreconditionFailed);
        }
        matched_versions.extend(existing.as_ref().map(|item| (replaced, item.folder.clone())));
        let folder_before = existing.as_ref().and_then(|item| item.folder.clone());
        let had_draft = existing.as_ref().is_some_and(|item| item.draft_id.is_some());
        let intent = if draft { Intent::Draft } else { Intent::Publish };
        let written = history.put_around(edit, actor, existing, version, intent).await;
        let (mut item, effect) = written.map_err(label_error(definition))?;
        let unmarked = item.clone();
        match provenance {
            // The bundle's name decides what a later --prune removes, and a change to it cannot wait for review.
            Provenance::Bundle(name @ Some(_)) if is_new || !actor.needs_review() => item.bundle.clone_from(name),
            Provenance::Bundle(_) => {}
            Provenance::File { origin, .. } => item.origin = Some(origin.clone()),
        }
        if item != unmarked {
            edit.update_item(&item).await?;
        }
        let overwrites =
            effect == Effect::Published || (had_draft && ![Effect::Unchanged, Effect::Filed].contains(&effect));
        if overwrites
            && let Some(id) = replaced
            && let Some(edited) = edit
                .version(item.id, id)
                .await?
                .filter(|version| !history.could_have_made(version))
        {
            let (subject, author) = (item.subject(), edited.author);
            report.warnings.push(format!(
                "The {subject} was last edited here, by {author}. This replaces that edit; its history keeps it."
            ));
        }
        if let Some(prompt) = supersedes.filter(|_| !draft && !actor.needs_review()) {
            skills::retire_prompt(edit, actor, prompt, report).await?;
        }
        let (kind, title) = (Some(item.kind), definition.about.title.clone());
        let mut affected = AffectedItem {
            subject: item.subject(),
            kind,
            title,
            id: Some(item.id),
            editions: None,
        };
        let compared = if effect == Effect::Filed {
            item.published_id.or(replaced)
        } else {
            replaced
        };
        if compares
            && effect != Effect::Unchanged
            && report.changed.len() < MAX_COMPARED
            && bytes_left > 0
            && let Some(old) = edit.version(item.id, compared.unwrap_or(0)).await?
        {
            let (mut old, new) = (edit.with_content(&old).await?, version.with_content());
            old.about.folder = folder_before;
            bytes_left = bytes_left.saturating_sub(old.content_size() + new.content_size());
            affected.editions = Some(Box::new((old, new)));
        }
        report.submitted |= effect == Effect::Submitted;
        match effect {
            Effect::Unchanged => report.unchanged += 1,
            _ if is_new => report.added.push(affected),
            _ => report.changed.push(affected),
        }
        placed.push(item);
        if placed.len().is_multiple_of(QUOTA_CHECK_EVERY) && !prunes {
            edit.check_quotas().await?;
        }
    }
    report.met = fingerprint(&matched_versions);
    Ok(placed)
}
