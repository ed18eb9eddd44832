//! The operator's settings for one workspace: quotas, suspension, and whom it trusts.

use serde_json::json;

use super::WorkspaceService;
use crate::{
    auth::{WorkspaceActor, fetch_keys},
    model::{
        auth::{issuer::Issuer, rights::Role},
        json::difference,
        validation::ValidationError,
        workspace::hosting::{Hosting, Quotas},
    },
    service::{
        authorize::{require_etag, require_operator},
        error::{Result, ServiceError},
        etag::fingerprint,
    },
    store::{Action, QuotaUsage},
};

/// Describes each hosting setting that differs, for the audit log.
fn differences(before: &Hosting, after: &Hosting) -> Vec<String> {
    let quotas = Quotas::NAMES
        .into_iter()
        .zip(before.quotas.texts())
        .zip(after.quotas.texts());
    let mut found: Vec<_> = quotas
        .filter(|((_, old), new)| old != new)
        .map(|((name, old), new)| {
            format!(
                "the quota of {name} from {} to {}",
                old.as_deref().unwrap_or("none"),
                new.as_deref().unwrap_or("none")
            )
        })
        .collect();
    if before.suspended != after.suspended {
        found.push(format!(
            "the workspace to {}",
            if after.suspended { "suspended" } else { "active" }
        ));
    }
    let [old, new] = [before, after].map(|hosting| {
        json!({"the outside issuer's": hosting.issuer.clone().unwrap_or_default(), "the mail domains": hosting.mail_domains, "the role that they join as": hosting.joining_role})
    });
    found.extend(
        difference::between(&old, &new)
            .iter()
            .map(|change| change.named(&change.path.join(" "))),
    );
    found
}

impl WorkspaceService {
    /// Applies `change` to the settings as they are under the lock. Says whether anything changed.
    pub async fn change_hosting<E>(
        &self,
        actor: &WorkspaceActor,
        change: impl FnOnce(&mut Hosting) -> std::result::Result<(), E>,
    ) -> Result<bool>
    where
        ServiceError: From<E>,
    {
        require_operator(&actor.actor, "change how a workspace is hosted")?;
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        let mut workspace = edit.workspace().await?;
        let before = workspace.hosting.clone();
        change(&mut workspace.hosting)?;
        workspace.hosting.check()?;
        if workspace.hosting == before {
            return Ok(false);
        }
        edit.update_workspace(&workspace).await?;
        (edit.change.catalog, edit.change.access) = (true, true);
        for difference in differences(&before, &workspace.hosting) {
            edit.audit(Action::Changed, &difference).await?;
            edit.audit_for_installation(Action::Changed, &format!("in {}, {difference}", workspace.name))
                .await?;
        }
        edit.commit().await?;
        Ok(true)
    }

    pub async fn replace_hosting(
        &self,
        actor: &WorkspaceActor,
        new: impl FnOnce(&Hosting) -> std::result::Result<Hosting, ValidationError>,
        etag: Option<&str>,
    ) -> Result<()> {
        let replace = |hosting: &mut Hosting| {
            require_etag(&fingerprint(hosting), etag)?;
            *hosting = new(hosting)?;
            let domains = hosting.mail_domains.clone();
            hosting.set_mail_domains(domains.iter().map(String::as_str));
            Ok::<_, ServiceError>(())
        };
        self.change_hosting(actor, replace).await.map(drop)
    }

    /// Returns a warning if none of the issuer's tokens would be accepted just now.
    pub async fn issuer_warning(&self, actor: &WorkspaceActor) -> Result<Option<String>> {
        require_operator(&actor.actor, "try an issuer")?;
        let Some(issuer) = self
            .store
            .tenant_as(actor, Role::Owner)?
            .workspace()
            .await?
            .hosting
            .issuer
        else {
            return Ok(None);
        };
        Ok(match fetch_keys(&issuer).await {
            Ok(keys) => keys
                .is_empty()
                .then(|| "The issuer publishes no public signing key.".to_owned()),
            Err(error) => Some(format!("The issuer's keys cannot be fetched just now: {error}.")),
        })
    }

    /// Returns the workspace's outside token issuer. An unknown workspace looks the same as one with no issuer.
    pub async fn issuer_of(&self, workspace: &str) -> Result<Option<Issuer>> {
        let workspace = self.store.workspace_named(workspace).await?;
        Ok(workspace.and_then(|workspace| workspace.hosting.issuer))
    }

    /// Returns how much the workspace holds of what its quotas limit.
    pub async fn quota_usage(&self, actor: &WorkspaceActor) -> Result<QuotaUsage> {
        Ok(self.store.tenant_as(actor, Role::Owner)?.quota_usage().await?)
    }
}
