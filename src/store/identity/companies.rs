//! Each workspace's own OpenID provider, with its encrypted client secret, and the members who sign in through it.

use crate::{
    model::{WorkspaceId, auth::company::Company},
    store::{
        Secret, Store,
        error::Result,
        sql::sql,
        tenant::{Tenant, WorkspaceTx},
    },
};

#[derive(Clone, PartialEq)]
pub struct CompanyRecord {
    pub settings: Company,
    pub secret: Option<Secret>,
}

/// A secret opens only for the provider that it was given for.
pub(in crate::store) fn secret_context(workspace: WorkspaceId, issuer: &str) -> String {
    format!("company {} {issuer}", workspace.0)
}

impl Store {
    /// Returns the names of at most two workspaces that trust this provider, which tells whether one alone does.
    pub async fn workspaces_of_company(&self, issuer: &str) -> Result<Vec<String>> {
        let query =
            sql("SELECT name FROM company_providers JOIN workspaces ON id = workspace_id WHERE issuer = $1 LIMIT 2");
        query.bind(issuer).texts(&mut self.db()).await
    }
}

impl Tenant {
    pub async fn company(&mut self) -> Result<Option<CompanyRecord>> {
        let query = self.sql("SELECT settings, sealed_secret FROM company_providers WHERE workspace_id = $1");
        let Some((json, sealed)) = query.optional::<(String, Option<String>)>(&mut self.db).await? else {
            return Ok(None);
        };
        let settings: Company = serde_json::from_str(&json)?;
        let opened = sealed.and_then(|sealed| {
            self.store
                .keys
                .open(&secret_context(self.id, &settings.issuer), &sealed)
        });
        let secret = opened.and_then(|bytes| String::from_utf8(bytes).ok()).map(Secret::from);
        Ok(Some(CompanyRecord { settings, secret }))
    }

    /// Returns the id of the account, of this workspace alone, that the provider's subject has signed in to.
    pub async fn account_of_subject(&mut self, issuer: &str, subject: &str) -> Result<Option<i64>> {
        let query = self.sql("SELECT id FROM users WHERE home_id = $1 AND sso_issuer = $2 AND sso_subject = $3");
        Ok(query
            .bind(issuer)
            .bind(subject)
            .optional(&mut self.db)
            .await?
            .map(|(id,)| id))
    }
}

impl WorkspaceTx {
    pub async fn set_company(&mut self, CompanyRecord { settings, secret }: &CompanyRecord) -> Result<()> {
        let context = secret_context(self.id, &settings.issuer);
        let sealed = secret
            .as_ref()
            .map(|secret| self.store.keys.seal(&context, secret.expose().as_bytes()));
        let put = self.sql(
            "INSERT INTO company_providers VALUES ($1, $2, $3, $4, $5) ON CONFLICT (workspace_id) \
             DO UPDATE SET issuer = $2, is_required = $3, settings = $4, sealed_secret = $5",
        );
        let put = put
            .bind(settings.issuer.as_str())
            .bind(settings.required)
            .bind(serde_json::to_string(settings)?);
        put.bind(sealed.as_deref()).execute(&mut self.db).await.map(drop)
    }

    /// Removes the provider, and ends the browser sessions and the apps of those who came through it.
    pub async fn delete_company(&mut self) -> Result<()> {
        for statement in [
            "DELETE FROM company_providers WHERE workspace_id = $1",
            "DELETE FROM consents WHERE workspace_id = $1 AND vouched AND user_id IN (SELECT id FROM users WHERE home_id = $1)",
            "UPDATE users SET sso_issuer = NULL, sso_subject = NULL, sso_refresh_token = NULL, sso_confirmed_at = 0, \
             generation = generation + 1 WHERE home_id = $1 AND sso_subject IS NOT NULL",
        ] {
            self.sql(statement).execute(&mut self.db).await?;
        }
        self.change.access = true;
        Ok(())
    }

    /// Ends the apps that were allowed after any other sign-in than the company's.
    pub async fn delete_other_consents(&mut self) -> Result<()> {
        let delete = self.sql(
            "DELETE FROM consents WHERE workspace_id = $1 \
             AND NOT (vouched AND user_id IN (SELECT id FROM users WHERE home_id = $1))",
        );
        self.change.access = true;
        delete.execute(&mut self.db).await.map(drop)
    }

    /// Returns the password hash of a member's account.
    pub async fn password_of(&mut self, user: i64) -> Result<Secret> {
        let query = self.sql(
            "SELECT password_hash FROM users JOIN memberships ON user_id = id WHERE workspace_id = $1 AND id = $2",
        );
        Ok(query.bind(user).one::<(String,)>(&mut self.db).await?.0.into())
    }
}
