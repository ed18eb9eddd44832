//! One-time links for first-run setup, invitations and password resets. Only a hash of each code is kept.

use sqlx::FromRow;

use super::users::{self, AccountTx, User};
use crate::{
    model::{
        WorkspaceId,
        auth::rights::{Grant, Role},
        timestamp::Timestamp,
    },
    store::{
        Store,
        error::Result,
        keys::digest,
        sql::{Db, sql},
        tenant::{Tenant, WorkspaceTx},
    },
};

const SELECT_INVITATIONS: &str = "SELECT workspace_id, email, role, rights, maker, expires_at FROM invitations WHERE ";

#[derive(Clone, Debug, FromRow)]
pub struct Invitation {
    #[sqlx(rename = "workspace_id", try_from = "i64")]
    pub workspace: WorkspaceId,
    pub email: String,
    #[sqlx(try_from = "String")]
    pub role: Role,
    #[sqlx(rename = "rights", try_from = "String")]
    pub grant: Grant,
    pub maker: String,
    #[sqlx(try_from = "i64")]
    pub expires_at: Timestamp,
}

/// A setup link works only while there is no user, which also makes it work only once.
async fn is_setup_link(db: &mut Db, code: &str) -> Result<bool> {
    let query =
        sql("SELECT hash FROM setup_links WHERE hash = $1 AND expires_at > $2 AND NOT EXISTS (SELECT 1 FROM users)");
    Ok(!query
        .bind(digest(code))
        .bind(Timestamp::now())
        .texts(db)
        .await?
        .is_empty())
}

impl Store {
    pub async fn add_setup_link(&self, code: &str, expires_at: Timestamp) -> Result<()> {
        let insert = sql("INSERT INTO setup_links VALUES ($1, $2)")
            .bind(digest(code))
            .bind(expires_at);
        insert.execute(&mut self.db()).await.map(drop)
    }

    pub async fn is_setup_link(&self, code: &str) -> Result<bool> {
        is_setup_link(&mut self.db(), code).await
    }

    pub async fn invitation(&self, code: &str) -> Result<Option<Invitation>> {
        let query = sql(SELECT_INVITATIONS).push("hash = $1 AND expires_at > $2");
        query
            .bind(digest(code))
            .bind(Timestamp::now())
            .optional(&mut self.db())
            .await
    }

    pub async fn is_invited(&self, email: &str) -> Result<bool> {
        let query = sql("SELECT email FROM invitations WHERE email = $1 AND expires_at > $2 LIMIT 1");
        Ok(!query
            .bind(email)
            .bind(Timestamp::now())
            .texts(&mut self.db())
            .await?
            .is_empty())
    }

    /// Returns the account whose password the link resets.
    pub async fn reset_link(&self, code: &str) -> Result<Option<User>> {
        let query = sql("SELECT user_id FROM reset_links WHERE hash = $1 AND expires_at > $2");
        match query
            .bind(digest(code))
            .bind(Timestamp::now())
            .optional(&mut self.db())
            .await?
        {
            Some((id,)) => users::user(&mut self.db(), id).await,
            None => Ok(None),
        }
    }
}

impl AccountTx {
    pub async fn use_setup_link(&mut self, code: &str) -> Result<bool> {
        let valid = is_setup_link(&mut self.db, code).await?;
        sql("DELETE FROM setup_links").execute(&mut self.db).await?;
        Ok(valid)
    }

    /// Stores a reset link, which replaces the account's earlier one.
    pub async fn add_reset_link(&mut self, user: i64, code: &str, maker: &str, expires_at: Timestamp) -> Result<()> {
        let put = sql(
            "INSERT INTO reset_links (user_id, hash, maker, expires_at) VALUES ($1, $2, $3, $4) \
                       ON CONFLICT (user_id) DO UPDATE SET hash = $2, maker = $3, expires_at = $4",
        );
        put.bind(user)
            .bind(digest(code))
            .bind(maker)
            .bind(expires_at)
            .execute(&mut self.db)
            .await
            .map(drop)
    }

    pub async fn use_reset_link(&mut self, code: &str) -> Result<bool> {
        Ok(sql("DELETE FROM reset_links WHERE hash = $1")
            .bind(digest(code))
            .execute(&mut self.db)
            .await?
            > 0)
    }

    /// Deletes the maker's invitations and reset links in all workspaces, since an operator's may be in any.
    pub async fn delete_links_made_by(&mut self, maker: &str) -> Result<()> {
        sql("DELETE FROM invitations WHERE maker = $1")
            .bind(maker)
            .execute(&mut self.db)
            .await?;
        sql("DELETE FROM reset_links WHERE maker = $1")
            .bind(maker)
            .execute(&mut self.db)
            .await
            .map(drop)
    }
}

impl Tenant {
    /// Returns the workspace's invitations, including the expired ones.
    pub async fn invitations(&mut self) -> Result<Vec<Invitation>> {
        self.sql(SELECT_INVITATIONS)
            .push("workspace_id = $1 ORDER BY email")
            .all(&mut self.db)
            .await
    }
}

impl WorkspaceTx {
    /// Stores an invitation, which replaces an earlier one to the same email address.
    pub async fn put_invitation(&mut self, code: &str, invitation: &Invitation) -> Result<()> {
        self.growth.access = true;
        let put = self.sql(
            "INSERT INTO invitations (workspace_id, hash, email, role, rights, maker, expires_at) \
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (workspace_id, email) \
             DO UPDATE SET hash = $2, role = $4, rights = $5, maker = $6, expires_at = $7",
        );
        let put = put
            .bind(digest(code))
            .bind(invitation.email.as_str())
            .bind(invitation.role.as_str());
        let put = put
            .bind(serde_json::to_string(&invitation.grant)?)
            .bind(invitation.maker.as_str());
        put.bind(invitation.expires_at).execute(&mut self.db).await.map(drop)
    }

    pub async fn use_invitation(&mut self, code: &str) -> Result<bool> {
        let delete = self
            .sql("DELETE FROM invitations WHERE workspace_id = $1 AND hash = $2")
            .bind(digest(code));
        Ok(delete.execute(&mut self.db).await? > 0)
    }

    pub async fn delete_invitation(&mut self, email: &str) -> Result<()> {
        let delete = self
            .sql("DELETE FROM invitations WHERE workspace_id = $1 AND email = $2")
            .bind(email);
        delete.execute(&mut self.db).await.map(drop)
    }

    /// Deletes the maker's invitations and reset links that lead into this workspace. Returns the email addresses of
    /// the people whose links still worked.
    pub async fn delete_links_made_by(&mut self, maker: &str) -> Result<Vec<String>> {
        let mut holders = Vec::new();
        for delete in [
            "DELETE FROM invitations WHERE workspace_id = $1 AND maker = $2 RETURNING email, expires_at",
            "DELETE FROM reset_links WHERE user_id IN (SELECT id FROM users WHERE home_id = $1) AND maker = $2 \
             RETURNING (SELECT email FROM users WHERE id = user_id), expires_at",
        ] {
            let ended: Vec<(String, i64)> = self.sql(delete).bind(maker).all(&mut self.db).await?;
            holders.extend(
                ended
                    .into_iter()
                    .filter(|(_, end)| !Timestamp(*end).has_passed())
                    .map(|(email, _)| email),
            );
        }
        Ok(holders)
    }

    /// Deletes the unexpired reset link of an account that is for this workspace alone. Returns whether it had one.
    pub async fn delete_reset_link(&mut self, user: i64) -> Result<bool> {
        let delete = self.sql(
            "DELETE FROM reset_links WHERE user_id IN (SELECT id FROM users WHERE home_id = $1 AND id = $2) \
             AND expires_at > $3",
        );
        Ok(delete.bind(user).bind(Timestamp::now()).execute(&mut self.db).await? > 0)
    }
}
