//! Apps that members have allowed through OAuth, and the hashes of their codes and tokens.

use sqlx::FromRow;

use crate::{
    model::{WorkspaceId, auth::rights::Identity, timestamp::Timestamp},
    store::{
        Store,
        error::Result,
        keys::{Secret, digest},
        sql::{Db, sql},
        tenant::{Tenant, WorkspaceTx},
    },
};

const COLUMNS: &str = "SELECT id, workspace_id, user_id, client_id, client_name, callback, challenge, created_at, \
     vouched, replayed, gets_drafts";

/// A member's permission for one OAuth app to use a workspace.
#[derive(Clone, Debug, FromRow)]
pub struct Consent {
    pub id: i64,
    #[sqlx(rename = "workspace_id", try_from = "i64")]
    pub workspace: WorkspaceId,
    pub user_id: i64,
    pub client_id: String,
    pub client_name: String,
    pub callback: String,
    /// The PKCE code challenge.
    pub challenge: String,
    #[sqlx(try_from = "i64")]
    pub created_at: Timestamp,
    /// The member gave the consent after a single sign-on.
    pub vouched: bool,
    /// One of the consent's refresh tokens was presented again long after it had been used.
    pub replayed: bool,
    /// The app gets drafts in place of what is published, while its member is an editor.
    pub gets_drafts: bool,
}

pub struct NewConsent<'a> {
    pub user_id: i64,
    pub client_id: &'a str,
    pub client_name: &'a str,
    pub callback: &'a str,
    pub challenge: &'a str,
    pub expires_at: Timestamp,
    pub vouched: bool,
}

/// The kind of an OAuth secret: an authorization code, an access token or a refresh token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretPurpose {
    Code,
    Access,
    Refresh,
}

impl SecretPurpose {
    fn as_str(self) -> &'static str {
        ["code", "access", "refresh"][self as usize]
    }
}

/// A stored OAuth code or token that has not expired, with its consent.
#[derive(Debug, FromRow)]
pub struct ConsentSecret {
    #[sqlx(flatten)]
    pub consent: Consent,
    pub spent_at: Option<i64>,
    #[sqlx(try_from = "i64")]
    pub expires_at: Timestamp,
}

async fn find_secret(
    db: &mut Db,
    workspace: Option<WorkspaceId>,
    hash: &str,
    purpose: SecretPurpose,
) -> Result<Option<ConsentSecret>> {
    let query = sql(COLUMNS).push(
        ", spent_at, secrets.expires_at FROM consent_secrets secrets JOIN consents ON id = consent_id \
         WHERE hash = $1 AND purpose = $2 AND secrets.expires_at > $3",
    );
    let query = query.bind(hash).bind(purpose.as_str()).bind(Timestamp::now());
    query.push_if(" AND workspace_id = $?", workspace).optional(db).await
}

impl Store {
    /// Looks a secret up in all workspaces, since a request to the token endpoint names none.
    pub async fn consent_secret(&self, hash: &str, purpose: SecretPurpose) -> Result<Option<ConsentSecret>> {
        find_secret(&mut self.db(), None, hash, purpose).await
    }
}

impl Tenant {
    pub async fn consent_secret(&mut self, hash: &str, purpose: SecretPurpose) -> Result<Option<ConsentSecret>> {
        find_secret(&mut self.db, Some(self.id), hash, purpose).await
    }

    /// Returns the consents that are in use, either one member's or everyone's.
    pub async fn consents(&mut self, user: Option<i64>) -> Result<Vec<Consent>> {
        let query = self
            .sql(COLUMNS)
            .push(" FROM consents WHERE workspace_id = $1 AND renewed_at IS NOT NULL");
        let query = query
            .push_with(" AND expires_at > $?", Timestamp::now())
            .push_if(" AND user_id = $?", user);
        query.push(" ORDER BY id DESC").all(&mut self.db).await
    }
}

const APPS_PER_MEMBER: i64 = 200;

impl WorkspaceTx {
    pub async fn add_consent(&mut self, new: &NewConsent<'_>) -> Result<i64> {
        // Past the cap, the member's app that was renewed longest ago must sign in again.
        let trim = self.sql(
            "DELETE FROM consents WHERE id IN (SELECT id FROM consents WHERE workspace_id = $1 AND user_id = $2 \
             ORDER BY COALESCE(renewed_at, created_at) DESC LIMIT 1000 OFFSET $3)",
        );
        self.change.access |= trim
            .bind(new.user_id)
            .bind(APPS_PER_MEMBER - 1)
            .execute(&mut self.db)
            .await?
            > 0;
        let insert = self.sql(
            "INSERT INTO consents (workspace_id, user_id, client_id, client_name, callback, challenge, created_at, \
             expires_at, vouched) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING id",
        );
        let insert = insert
            .bind(new.user_id)
            .bind(new.client_id)
            .bind(new.client_name)
            .bind(new.callback);
        insert
            .bind(new.challenge)
            .bind(Timestamp::now())
            .bind(new.expires_at)
            .bind(new.vouched)
            .integer(&mut self.db)
            .await
    }

    /// Stores the hash of a code or token. Adding the same secret again changes nothing.
    pub async fn add_consent_secret(
        &mut self,
        consent: i64,
        secret: &Secret,
        purpose: SecretPurpose,
        expires_at: Timestamp,
    ) -> Result<()> {
        let insert = self.sql(
            "INSERT INTO consent_secrets (hash, consent_id, purpose, expires_at) \
             SELECT $3, id, $4, $5 FROM consents WHERE workspace_id = $1 AND id = $2 ON CONFLICT DO NOTHING",
        );
        let insert = insert
            .bind(consent)
            .bind(digest(secret.expose()))
            .bind(purpose.as_str())
            .bind(expires_at);
        insert.execute(&mut self.db).await.map(drop)
    }

    /// Marks one of the consent's secrets as spent, and lets the consent last until `expires_at`.
    pub async fn renew_consent(&mut self, consent: i64, spent_hash: &str, expires_at: Timestamp) -> Result<()> {
        let spend = sql("UPDATE consent_secrets SET spent_at = $3 WHERE consent_id = $1 AND hash = $2");
        spend
            .bind(consent)
            .bind(spent_hash)
            .bind(Timestamp::now())
            .execute(&mut self.db)
            .await?;
        let renew =
            self.sql("UPDATE consents SET renewed_at = $3, expires_at = $4 WHERE workspace_id = $1 AND id = $2");
        renew
            .bind(consent)
            .bind(Timestamp::now())
            .bind(expires_at)
            .execute(&mut self.db)
            .await
            .map(drop)
    }

    pub async fn set_gets_drafts(&mut self, user: i64, consent: i64, gets_drafts: bool) -> Result<()> {
        let update =
            self.sql("UPDATE consents SET gets_drafts = $4 WHERE workspace_id = $1 AND user_id = $2 AND id = $3");
        update
            .bind(user)
            .bind(consent)
            .bind(gets_drafts)
            .execute(&mut self.db)
            .await?;
        self.change.note_caller(Identity::Member(user));
        Ok(())
    }

    pub async fn note_replay(&mut self, consent: i64) -> Result<()> {
        let update = self.sql("UPDATE consents SET replayed = TRUE WHERE workspace_id = $1 AND id = $2");
        update.bind(consent).execute(&mut self.db).await.map(drop)
    }

    /// Deletes one of a member's consents, or all of them if `id` is `None`.
    pub async fn delete_consents(&mut self, user: i64, id: Option<i64>) -> Result<()> {
        let delete = self
            .sql("DELETE FROM consents WHERE workspace_id = $1 AND user_id = $2")
            .bind(user);
        if delete.push_if(" AND id = $?", id).execute(&mut self.db).await? > 0 {
            self.change.note_caller(Identity::Member(user));
        }
        Ok(())
    }
}
