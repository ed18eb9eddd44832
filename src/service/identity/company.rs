//! The operator's settings for a workspace's own OpenID provider.

use std::sync::Arc;

use super::IdentityService;
use crate::{
    auth::{SingleSignOn, WorkspaceActor},
    model::{
        auth::{company::Company, rights::Role},
        json::difference,
    },
    service::{
        authorize::{require_etag, require_operator},
        error::Result,
        etag::fingerprint,
    },
    store::{Action, CompanyRecord, Secret, Workspace, WorkspaceTx},
};

pub struct NewCompany {
    pub settings: Company,
    /// With `None`, the secret stays as long as the issuer and the client do. An empty one removes it.
    pub secret: Option<Secret>,
}

/// Returns the entity tag of a workspace's provider, or of there being none.
pub fn company_tag(settings: Option<&Company>) -> String {
    fingerprint(&settings)
}

async fn audit(edit: &mut WorkspaceTx, actor: &WorkspaceActor, action: Action, subject: &str) -> Result<()> {
    edit.audit(action, subject).await?;
    Ok(edit
        .audit_for_installation(action, &format!("in {}, {subject}", actor.workspace.name))
        .await?)
}

impl IdentityService {
    /// Returns the workspace's provider, and whether it has a client secret.
    pub async fn company(&self, actor: &WorkspaceActor) -> Result<Option<(Company, bool)>> {
        let found = self.store.tenant_as(actor, Role::Owner)?.company().await?;
        Ok(found.map(|record| (record.settings, record.secret.is_some())))
    }

    /// Returns a workspace and its provider to a visitor who wants to sign in there. An unknown workspace looks the
    /// same as one with no provider.
    pub async fn company_of(&self, name: &str, callback: &str) -> Result<Option<(Workspace, Arc<SingleSignOn>)>> {
        let Some(workspace) = self.store.workspace_named(name).await? else {
            return Ok(None);
        };
        let record = self.store.tenant(workspace.id).company().await?;
        Ok(record
            .map(|record| self.companies.client(workspace.id, &record, callback))
            .map(|client| (workspace, client)))
    }

    /// Sets the provider. Returns a warning if it cannot be used just now.
    pub async fn set_company(
        &self,
        actor: &WorkspaceActor,
        new: NewCompany,
        etag: Option<&str>,
    ) -> Result<Vec<String>> {
        require_operator(&actor.actor, "choose a workspace's sign-in provider")?;
        let NewCompany { settings, secret } = new;
        settings.check(&actor.workspace.settings.attributes)?;
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        let before = edit.company().await?;
        require_etag(&company_tag(before.as_ref().map(|old| &old.settings)), etag)?;
        let same_provider = before.as_ref().filter(|old| old.settings.issuer == settings.issuer);
        let kept = same_provider
            .filter(|old| old.settings.client_id == settings.client_id)
            .and_then(|old| old.secret.clone());
        let record = CompanyRecord {
            settings,
            secret: secret.or(kept).filter(|secret| !secret.expose().is_empty()),
        };

        if before.is_some() && same_provider.is_none() {
            edit.delete_company().await?;
        }
        if record.settings.required && !actor.workspace.requires_company {
            edit.delete_other_consents().await?;
        }
        edit.set_company(&record).await?;
        let (old, new) = (
            before.as_ref().map(|old| old.settings.clone()).unwrap_or_default(),
            &record.settings,
        );
        for change in difference::between(&serde_json::json!(old), &serde_json::json!(new)) {
            audit(
                &mut edit,
                actor,
                Action::Changed,
                &format!("the company sign-in's {change}"),
            )
            .await?;
        }
        if before.and_then(|old| old.secret) != record.secret {
            audit(&mut edit, actor, Action::Changed, "the company sign-in's client secret").await?;
        }
        edit.commit().await?;
        let problem = self.companies.client(actor.workspace.id, &record, "").problem().await;
        Ok(Vec::from_iter(problem.map(|why| {
            format!("Nobody can sign in through the provider just now: {why}.")
        })))
    }

    pub async fn remove_company(&self, actor: &WorkspaceActor, etag: Option<&str>) -> Result<()> {
        require_operator(&actor.actor, "choose a workspace's sign-in provider")?;
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        let Some(before) = edit.company().await? else {
            return Ok(());
        };
        require_etag(&company_tag(Some(&before.settings)), etag)?;
        edit.delete_company().await?;
        audit(
            &mut edit,
            actor,
            Action::Removed,
            &format!("the company sign-in at {}", before.settings.issuer),
        )
        .await?;
        Ok(edit.commit().await?)
    }
}
