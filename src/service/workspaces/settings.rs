//! Creating, listing, configuring and deleting workspaces.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::WorkspaceService;
use crate::{
    auth::{Actor, WorkspaceActor},
    model::{
        auth::rights::{Grant, Identity, Role},
        item::kind::Kind,
        json::difference,
        reason::Reason,
        text::names,
        validation::require,
        workspace::settings::{Settings, SettingsPatch},
    },
    service::{
        authorize::{require_etag, require_operator, require_whole_workspace},
        error::{Result, ServiceError},
        etag::fingerprint,
    },
    store::{Action, Workspace, WorkspaceTx},
};

pub struct NewWorkspace {
    pub name: String,
    pub title: Option<String>,
    pub anonymous: bool,
    pub library_tools: bool,
}

/// A partial update of a workspace. Fields that are `None` stay as they are.
#[derive(Default)]
pub struct WorkspacePatch {
    pub title: Option<String>,
    pub anonymous: Option<bool>,
    pub settings: SettingsPatch,
    /// The fingerprint of the workspace that the change is meant for.
    pub etag: Option<String>,
}

pub(super) fn name_is_taken(name: &str) -> ServiceError {
    Reason::NameTaken
        .at(
            "name",
            format!("the name {name} is or was in use, and a workspace's name is never used again"),
        )
        .into()
}

/// The current values of everything that a `WorkspacePatch` can change.
#[derive(Serialize, Deserialize)]
pub struct EditableSettings {
    pub title: String,
    pub anonymous: bool,
    #[serde(flatten)]
    pub settings: Settings,
}

impl From<EditableSettings> for WorkspacePatch {
    fn from(
        EditableSettings {
            title,
            anonymous,
            settings,
        }: EditableSettings,
    ) -> Self {
        let Settings {
            instructions,
            library_tools,
            review,
            anonymous_write_tools,
            attributes,
            follower_attributes,
            cache,
        } = settings;
        let settings = SettingsPatch {
            instructions: Some(instructions.unwrap_or_default()),
            library_tools: Some(library_tools),
            review: Some(review),
            anonymous_write_tools: Some(anonymous_write_tools),
            attributes: Some(attributes),
            follower_attributes: Some(follower_attributes),
            cache: Some(cache),
        };
        Self {
            title: Some(title),
            anonymous: Some(anonymous),
            settings,
            etag: None,
        }
    }
}

impl Workspace {
    pub fn editable(&self) -> EditableSettings {
        EditableSettings {
            title: self.title.clone(),
            anonymous: self.anonymous,
            settings: self.settings.clone(),
        }
    }

    /// Returns a fingerprint of everything that a `WorkspacePatch` can change.
    pub fn fingerprint(&self) -> String {
        fingerprint(&(&self.title, self.anonymous, &self.settings))
    }
}

impl NewWorkspace {
    pub fn check(&self) -> Result<()> {
        if let Some(title) = &self.title {
            names::check_line("title", title)?;
        }
        let rule = "use 1 to 64 of the characters a-z, 0-9, _ and -, starting with a letter or a digit";
        Ok(require(names::is_workspace_name(&self.name), "name", rule)?)
    }

    /// Fills in the workspace that `edit` has just made, and commits it.
    pub(super) async fn initialise(self, mut edit: WorkspaceTx, actor: &Actor) -> Result<()> {
        let mut workspace = edit.workspace().await?;
        workspace.title = self.title.unwrap_or(self.name);
        workspace.anonymous = self.anonymous;
        workspace.settings.library_tools = self.library_tools;
        edit.update_workspace(&workspace).await?;
        if let Some(user) = &actor.user {
            edit.set_membership(user.id, Role::Owner, &Grant::default()).await?;
        }
        edit.audit(Action::Created, &format!("workspace {}", workspace.name))
            .await?;
        Ok(edit.commit().await?)
    }
}

impl WorkspaceService {
    pub async fn create_workspace(&self, actor: &Actor, new: NewWorkspace) -> Result<()> {
        require_operator(actor, "make workspaces")?;
        new.check()?;
        let edit = self
            .store
            .new_workspace(&new.name, &actor.label)
            .await?
            .ok_or_else(|| name_is_taken(&new.name))?;
        new.initialise(edit, actor).await
    }

    pub async fn list_workspaces(&self, actor: &Actor) -> Result<Vec<Workspace>> {
        Ok(match actor.claimant() {
            _ if actor.operator => self.store.workspaces().await?,
            Some(claimant) => self.store.workspaces_of(&claimant).await?,
            None => match actor.token.as_ref().and_then(|token| token.workspace_id) {
                Some(id) => vec![self.store.tenant(id.into()).workspace().await?],
                None => Vec::new(),
            },
        })
    }

    /// Records this as the user's last workspace, so that their next sign-in opens it.
    pub async fn remember_visit(&self, actor: &WorkspaceActor) -> Result<()> {
        let name = &actor.workspace.name;
        if let Some(user) = actor
            .actor
            .user
            .as_ref()
            .filter(|user| user.last_workspace.as_ref() != Some(name))
        {
            self.store.remember_workspace(user.id, name).await?;
        }
        Ok(())
    }

    /// Applies a patch to the workspace. Returns whether anything changed.
    pub async fn update_workspace(&self, actor: &WorkspaceActor, patch: WorkspacePatch) -> Result<bool> {
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        let changed = self.patch_workspace(&mut edit, actor, patch).await?;
        edit.commit().await?;
        Ok(changed)
    }

    pub async fn patch_workspace(
        &self,
        edit: &mut WorkspaceTx,
        actor: &WorkspaceActor,
        patch: WorkspacePatch,
    ) -> Result<bool> {
        let before = edit.workspace().await?;
        require_etag(&before.fingerprint(), patch.etag.as_deref())?;
        let after = Workspace {
            title: patch.title.unwrap_or_else(|| before.title.clone()),
            anonymous: patch.anonymous.unwrap_or(before.anonymous),
            settings: before.settings.patched(patch.settings),
            ..before.clone()
        };
        if after == before {
            return Ok(false);
        }
        actor.require(Role::Owner)?;
        require_whole_workspace(actor)?;
        names::check_line("title", &after.title)?;
        after.settings.check(&self.limits)?;
        edit.update_workspace(&after).await?;
        edit.change.catalog = true;
        edit.change.access |= before.anonymous && !after.anonymous;
        if before.settings.anonymous_write_tools != after.settings.anonymous_write_tools {
            edit.change.note_caller(Identity::Anonymous);
            edit.change.note_list(Kind::Tool, &[]);
        }
        let (old, new) = (&before.settings, &after.settings);
        if before.is_library
            && (&old.follower_attributes, &old.attributes) != (&new.follower_attributes, &new.attributes)
        {
            edit.change.everything = true;
        }
        edit.change.library_tools |= before.settings.library_tools != after.settings.library_tools;
        for difference in difference::between(&json!(before.editable()), &json!(after.editable())) {
            edit.audit(Action::Changed, &format!("the workspace's setting {difference}"))
                .await?;
        }
        Ok(true)
    }

    /// Removes the workspace with everything in it.
    pub async fn delete_workspace(&self, actor: &WorkspaceActor) -> Result<()> {
        require_operator(&actor.actor, "delete workspaces")?;
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        let followers = edit.follower_count().await?;
        let why = format!("workspaces follow this library ({followers}); have them unfollow it first");
        Reason::WrongState.unless(followers == 0, "", why)?;
        edit.close_bill().await?;
        edit.delete_workspace().await?;
        (edit.change.catalog, edit.change.access) = (true, true);
        edit.audit_for_installation(Action::Deleted, &format!("workspace {}", actor.workspace.name))
            .await?;
        Ok(edit.commit().await?)
    }
}
