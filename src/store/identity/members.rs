//! Memberships: who belongs to a workspace, with which role and grant.

use sqlx::FromRow;

use super::users::{self, Claimant, User};
use crate::{
    model::auth::rights::{Grant, Identity, Role},
    store::{
        error::Result,
        keys::Secret,
        tenant::{Tenant, WorkspaceTx},
    },
};

const SELECT: &str = "SELECT user_id, email, role, rights, home_id IS NOT NULL AS at_home \
                      FROM memberships JOIN users ON users.id = user_id WHERE workspace_id = $1 ";

#[derive(Clone, Debug, FromRow)]
pub struct Membership {
    pub user_id: i64,
    pub email: String,
    #[sqlx(try_from = "String")]
    pub role: Role,
    #[sqlx(rename = "rights", try_from = "String")]
    pub grant: Grant,
    /// The account exists for this workspace alone.
    pub at_home: bool,
}

impl Tenant {
    pub async fn membership(&mut self, user: i64) -> Result<Option<Membership>> {
        self.sql(SELECT)
            .push("AND user_id = $2")
            .bind(user)
            .optional(&mut self.db)
            .await
    }

    /// Returns the membership of any of the claimant's accounts. An email address has at most one in a workspace.
    pub async fn membership_of(&mut self, claimant: &Claimant) -> Result<Option<Membership>> {
        claimant
            .accounts(self.sql(SELECT).push("AND "))
            .optional(&mut self.db)
            .await
    }

    pub async fn member_at(&mut self, email: &str) -> Result<Option<Membership>> {
        self.sql(SELECT)
            .push("AND email = $2")
            .bind(email)
            .optional(&mut self.db)
            .await
    }

    pub async fn memberships(&mut self) -> Result<Vec<Membership>> {
        self.sql(SELECT).push("ORDER BY email").all(&mut self.db).await
    }

    pub async fn owners(&mut self) -> Result<Vec<Membership>> {
        self.sql(SELECT)
            .push("AND role = $2")
            .bind(Role::Owner.as_str())
            .all(&mut self.db)
            .await
    }
}

impl WorkspaceTx {
    /// Adds an account for this workspace alone. Returns `None` if the email address has one already.
    pub async fn add_home_user(&mut self, email: &str, password_hash: &Secret) -> Result<Option<User>> {
        let home = Some(self.id);
        users::insert(&mut self.db, email, home, password_hash, false).await
    }

    pub async fn set_membership(&mut self, user: i64, role: Role, grant: &Grant) -> Result<()> {
        self.sql("INSERT INTO memberships (workspace_id, user_id, role, rights, has_collections) VALUES ($1, $2, $3, $4, $5) \
                  ON CONFLICT (workspace_id, user_id) DO UPDATE SET role = $3, rights = $4, has_collections = $5")
            .bind(user)
            .bind(role.as_str())
            .bind(serde_json::to_string(grant)?)
            .bind(!grant.is_whole_workspace())
            .execute(&mut self.db)
            .await?;
        self.change.note_caller(Identity::Member(user));
        Ok(())
    }

    /// Removes a member and their apps. An account that was for this workspace alone is deleted too.
    pub async fn delete_membership(&mut self, user: i64) -> Result<()> {
        self.sql("DELETE FROM memberships WHERE workspace_id = $1 AND user_id = $2")
            .bind(user)
            .execute(&mut self.db)
            .await?;
        self.sql("DELETE FROM users WHERE home_id = $1 AND id = $2")
            .bind(user)
            .execute(&mut self.db)
            .await?;
        self.change.note_caller(Identity::Member(user));
        Ok(())
    }

    /// Records that an email address has been a member, so that it cannot join again by its mail domain. Returns
    /// `false` if that was recorded before.
    pub async fn note_domain_join(&mut self, email: &str) -> Result<bool> {
        let insert = self
            .sql("INSERT INTO domain_joins VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(email);
        Ok(insert.execute(&mut self.db).await? > 0)
    }
}
