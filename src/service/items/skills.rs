//! Reads the files of skills, which an opened item only refers to, and checks a skill against the rest of its workspace.

use std::collections::{HashMap, HashSet};

use super::ItemService;
use crate::model::WorkspaceId;
use crate::{
    auth::WorkspaceActor,
    catalog::{Catalog, Item},
    formats::{FolderFile, zip_skill},
    model::{
        auth::rights::{Grant, Role},
        item::{
            definition::{Definition, SkillFile, StoredFile},
            kind::Kind,
            plan::{Plan, SkillPlan, StatementMetadata},
        },
        reason::Reason,
        skill::{lint, path::MANIFEST, tree::Tree},
    },
    service::error::{Result, ServiceError},
    store::{StoreError, digest},
};

/// Returns what the author of a skill should know once it is published.
pub fn warnings(catalog: &Catalog, definition: &Definition, grant: &Grant) -> Vec<String> {
    let name = definition.name();
    let Some(skill) = definition.skill() else {
        let hides = definition.kind() == Kind::Prompt && catalog.named(Kind::Skill, name, grant).is_some();
        return Vec::from_iter(hides.then(|| hidden_prompt(name)));
    };
    let tree = Tree::new(skill.files.iter().map(|file| file.path.as_str()));
    let faults = tree
        .iter()
        .flat_map(|tree| lint::faults(definition.description(), skill.instructions(), tree));
    let hidden = catalog.named(Kind::Prompt, name, grant).map(|_| hidden_prompt(name));
    faults
        .map(|fault| format!("Check the skill {name}. {fault}"))
        .chain(hidden)
        .collect()
}

fn hidden_prompt(name: &str) -> String {
    format!(
        "A prompt and a skill are both named {name}. In their lists of prompts, apps get the prompt and not the skill."
    )
}

/// Makes an item of a version of a skill, which need not be the published one.
fn item_of(owner: WorkspaceId, definition: Definition) -> Result<Item> {
    let skill = definition
        .skill()
        .ok_or_else(|| ServiceError::NotFound("such skill".to_owned()))?;
    let plan = Plan::Skill(Box::new(SkillPlan::of(&definition, skill)?));
    let mut item = Item::draft(definition, plan, StatementMetadata::default());
    item.owner = Some(owner);
    Ok(item)
}

impl ItemService {
    /// Checks that a skill is within its limit with the documents that it includes today.
    pub(super) async fn check_included(
        &self,
        actor: &WorkspaceActor,
        definition: &Definition,
        plan: &Plan,
    ) -> Result<()> {
        let (Plan::Skill(plan), Some(skill)) = (
            plan,
            definition.skill().filter(|skill| skill.documents().next().is_some()),
        ) else {
            return Ok(());
        };
        let catalog = self.catalogs.latest(actor.workspace.id).await?;
        let documents = skill
            .documents()
            .filter_map(|name| catalog.document(name, &actor.grant));
        let sizes = documents
            .map(Item::content_size)
            .chain(skill.files.iter().map(SkillFile::size));
        Ok(SkillPlan::check_size(
            plan.manifest(skill).len() + sizes.sum::<usize>(),
        )?)
    }

    /// Reads a file of a version that the actor has opened.
    pub async fn stored_file(&self, actor: &WorkspaceActor, stored: &StoredFile) -> Result<Vec<u8>> {
        Ok(self.store.tenant_as(actor, Role::Member)?.body(&stored.hash).await?)
    }

    /// Returns every file of a version that the actor has opened, SKILL.md first, with the included documents as they
    /// are published now.
    pub async fn skill_folder(&self, actor: &WorkspaceActor, definition: Definition) -> Result<Vec<FolderFile>> {
        actor.require(Role::Member)?;
        let (item, catalog) = (
            item_of(actor.workspace.id, definition)?,
            self.catalogs.latest(actor.workspace.id).await?,
        );
        let served = catalog.serve_skill(&item, &actor.grant);
        let served = served.map_err(|defect| Reason::WrongState.error(defect.explain(actor.role)))?;
        let mut files = Vec::new();
        for file in &served.files {
            let bytes = self.catalogs.skill_file(file).await?;
            files.push(FolderFile {
                path: file.path.to_owned(),
                bytes,
                executable: file.executable,
            });
        }
        Ok(files)
    }

    pub async fn skill_archive(&self, actor: &WorkspaceActor, definition: Definition) -> Result<Vec<u8>> {
        let name = definition.name().to_owned();
        let files = self.skill_folder(actor, definition).await?;
        let written = tokio::task::spawn_blocking(move || zip_skill(&name, &files))
            .await
            .map_err(StoreError::from)?;
        Ok(written.map_err(|error| Reason::InvalidField.error(format!("it cannot be written: {error}")))?)
    }

    /// Takes the hash of each file of a folder by its path, and returns the paths at which this skill has had that content.
    pub async fn known_to_skill(
        &self,
        actor: &WorkspaceActor,
        name: &str,
        hashes: &HashMap<String, String>,
    ) -> Result<HashSet<String>> {
        crate::service::authorize::require_whole_workspace(actor)?;
        let (mut tenant, mut known) = (self.store.tenant_as(actor, Role::Editor)?, HashSet::new());
        let Some(item) = tenant
            .item_named(Kind::Skill, name)
            .await?
            .filter(|_| !hashes.is_empty())
        else {
            return Ok(known);
        };
        for version in tenant.versions(item.id, None, i64::MAX).await? {
            let Ok(definition) = version.outline() else { continue };
            let Some(skill) = definition.skill() else { continue };
            if SkillPlan::of(&definition, skill)
                .is_ok_and(|plan| hashes.get(MANIFEST) == Some(&digest(plan.manifest(skill))))
            {
                known.insert(MANIFEST.to_owned());
            }
            for file in &skill.files {
                let Some(hash) = hashes.get(&file.path).filter(|_| !known.contains(&file.path)) else {
                    continue;
                };
                let had_it = match &file.stored {
                    Some(stored) => stored.hash == *hash,
                    None => tenant.has_body(hash).await?,
                };
                if had_it {
                    known.insert(file.path.clone());
                }
            }
        }
        Ok(known)
    }
}
