//! Exporting a workspace as a bundle.

use std::collections::{BTreeSet, HashMap};

use super::ImportService;
use crate::{
    auth::WorkspaceActor,
    formats::{Bundle, Syntax},
    model::{
        auth::rights::Role,
        item::kind::Kind,
        validation::{ValidationError, quote},
    },
    service::error::{Result, ServiceError},
    store::{StoreError, Workspace},
};

/// How much of an export is wanted.
#[derive(Clone, Copy)]
pub enum ExportPart {
    Whole,
    /// One part of an export that is split so that each part fits an import. Parts count from 1.
    Number(usize),
}

pub struct Exported {
    pub text: String,
    pub items: usize,
    /// How many parts the export has.
    pub parts: usize,
    /// The revision of the workspace that was exported.
    pub revision: i64,
    /// Warnings about what the bundle leaves out, such as drafts and sources.
    pub warnings: Vec<String>,
}

impl ImportService {
    /// Exports the published items and the settings from one snapshot. With `only`, it exports just the items that came
    /// with the bundle of that name, and no settings.
    pub async fn export(
        &self,
        actor: &WorkspaceActor,
        only: Option<&str>,
        syntax: Syntax,
        part: ExportPart,
    ) -> Result<Exported> {
        let size = self.store.tenant_as(actor, Role::Developer)?.quota_usage().await?.bytes;
        let room = self.traffic.permit_to_work_on(actor.party(), size).await?;
        // An export holds SQL, which editors are not shown.
        actor.require(Role::Developer)?;
        let mut tenant = self.store.frozen(actor.workspace.id).await?;
        let (mut items, mut names, mut drafts) = (Vec::new(), BTreeSet::new(), 0);
        for kind in Kind::ALL {
            let versions: HashMap<_, _> = tenant
                .versions_since(kind, -1)
                .await?
                .into_iter()
                .map(|version| (version.id, version))
                .collect();
            for item in tenant.items_between(kind, i64::MIN, i64::MAX).await? {
                let Some(shown) = item.published_id.or(item.draft_id).and_then(|id| versions.get(&id)) else {
                    continue;
                };
                let is_wanted = only.is_none_or(|name| item.bundle.as_deref() == Some(name));
                if !is_wanted || !actor.grant.reaches(&shown.outline()?.about.collections) {
                    continue;
                }
                drafts += usize::from(item.draft_id.is_some());
                if item.published_id.is_some() {
                    let mut definition = tenant.whole(shown).await?;
                    tenant.load_files(&mut definition).await?;
                    items.push(definition);
                    names.insert(item.bundle);
                }
            }
        }
        if let Some(name) = only
            && items.is_empty()
        {
            return Err(ServiceError::NotFound(format!(
                "published item that came with the bundle {}",
                quote(name)
            )));
        }
        let has_settings = only.is_none() && actor.grant.is_whole_workspace();
        let Workspace { settings, revision, .. } = tenant.workspace().await?;
        let workspace = has_settings.then(|| settings.as_patch());
        drop(tenant);

        let sources = Vec::from_iter(BTreeSet::from_iter(
            items.iter().filter_map(|item| item.query.source.as_deref()),
        ));
        let warnings = [
            (drafts > 0).then(|| format!("Drafts are left out: {drafts}.")),
            (!sources.is_empty()).then(|| {
                format!(
                    "An import needs these sources, which are left out: {}.",
                    sources.join(", ")
                )
            }),
        ];
        let name = if names.len() == 1 {
            names.pop_first().flatten()
        } else {
            None
        };
        let (count, bundle, limits) = (items.len(), Bundle { name, workspace, items }, self.limits.clone());
        let write = move || match part {
            ExportPart::Whole => Ok((Some(bundle.write(syntax)?), 1)),
            ExportPart::Number(number) => {
                let parts = bundle.split(syntax, &limits)?;
                let wanted = parts
                    .get(number.wrapping_sub(1))
                    .map(|part| part.write(syntax))
                    .transpose()?;
                Ok::<_, ValidationError>((wanted, parts.len()))
            }
        };
        let written = tokio::task::spawn_blocking(move || (write(), room).0)
            .await
            .map_err(StoreError::from)?;
        let (text, parts) = written.map_err(|error| error.reason.error(format!("it cannot be written: {error}")))?;
        let text = text.ok_or_else(|| ServiceError::NotFound(format!("such part: the last is {parts}")))?;
        Ok(Exported {
            text,
            items: count,
            parts,
            revision,
            warnings: warnings.into_iter().flatten().collect(),
        })
    }
}
