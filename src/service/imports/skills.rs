//! What an imported skill takes over from the workspace: the documents that it included, and the place of a prompt that
//! came from the same SKILL.md.

use super::{ImportService, report::ImportReport};
use crate::{
    auth::WorkspaceActor,
    formats::ItemOrigin,
    model::{
        item::{definition::Definition, kind::Kind},
        timestamp::Timestamp,
    },
    service::{
        error::Result,
        items::{trash, versions::CurrentVersions},
    },
    store::{Tenant, WorkspaceTx, digest},
};

/// An included document is recognised by this many of its newest versions.
const MAX_EDITIONS: usize = 200;

/// Finds the prompt that was imported from this skill's SKILL.md, with its id. It would hide the skill's own prompt, so
/// apps would never get the new edition.
pub(super) async fn former_prompt(
    tenant: &mut Tenant,
    actor: &WorkspaceActor,
    skill: &Definition,
    origin: &ItemOrigin,
) -> Result<Option<(i64, Definition)>> {
    if skill.kind() != Kind::Skill {
        return Ok(None);
    }
    let Some(item) = tenant.item_named(Kind::Prompt, skill.name()).await? else {
        return Ok(None);
    };
    let versions = CurrentVersions::of(tenant, Some(&item)).await?;
    let prompt = versions
        .published
        .as_ref()
        .or(versions.draft.as_ref())
        .and_then(|version| version.outline().ok());
    let is_former = |prompt: &Definition| match item.origin.as_deref() {
        None => false,
        // The name of its file was not kept.
        Some("") => prompt.description() == skill.description(),
        Some(own) => origin.fits(&ItemOrigin(own.to_owned())),
    };
    let prompt = prompt.filter(|prompt| is_former(prompt) && versions.authorise_change(actor).is_ok());
    Ok(prompt.map(|prompt| (item.id, prompt)))
}

pub(super) async fn retire_prompt(
    edit: &mut WorkspaceTx,
    actor: &WorkspaceActor,
    id: i64,
    report: &mut ImportReport,
) -> Result<()> {
    let (prompt, _) = trash::trash(edit, actor, id, Timestamp::now()).await?;
    report.warnings.push(format!(
        "The {} came from the same SKILL.md. The skill takes its place in apps, and the prompt goes to the trash.",
        prompt.subject()
    ));
    report.trashed.push(prompt.subject().into());
    Ok(())
}

impl ImportService {
    /// A folder cannot say that a file is one of the workspace's documents. So the skill goes on including each, unless
    /// the folder has other content at its path.
    pub(super) async fn keep_documents(
        &self,
        actor: &WorkspaceActor,
        definition: &mut Definition,
        before: &Definition,
    ) -> Result<()> {
        let Some((skill, old)) = definition.skill_mut().zip(before.skill()) else {
            return Ok(());
        };
        for included in old.files.iter().filter(|file| file.document.is_some()) {
            let Some(index) = skill.files.iter().position(|file| file.path == included.path) else {
                skill.files.push(included.clone());
                continue;
            };
            if skill.files[index] == *included {
                continue;
            }
            let (name, content) = (
                included.document.as_deref().unwrap_or_default(),
                skill.files[index].content(),
            );
            if self.is_edition_of(actor, name, content.unwrap_or_default()).await? {
                skill.files[index] = included.clone();
            }
        }
        Ok(())
    }

    /// The folder may have been exported before the document last changed, so any of its versions will do.
    async fn is_edition_of(&self, actor: &WorkspaceActor, document: &str, content: &[u8]) -> Result<bool> {
        let Some(item) = self.items.find_item(actor, Kind::Resource, document).await? else {
            return Ok(false);
        };
        let (hash, versions) = (
            Some(digest(content)),
            self.items.history(actor, &item, None, MAX_EDITIONS).await?,
        );
        Ok(versions.iter().any(|version| version.body_hash == hash))
    }
}
