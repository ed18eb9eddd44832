//! Bearer tokens of workspaces and of the operator. Only a hash of each token is kept.

use sqlx::FromRow;

use crate::{
    model::{
        WorkspaceId,
        auth::rights::{Grant, Identity, Role},
        timestamp::Timestamp,
    },
    store::{
        Store,
        error::Result,
        keys::{Secret, digest},
        sql::{Db, sql},
        tenant::{Tenant, WorkspaceTx},
    },
};

const SELECT: &str = "SELECT id, workspace_id, name, role, rights, created_at, expires_at, maker FROM tokens ";

#[derive(Clone, Debug, FromRow)]
pub struct TokenRecord {
    pub id: i64,
    /// This is `None` for an operator's token.
    pub workspace_id: Option<i64>,
    pub name: String,
    role: Option<String>,
    #[sqlx(rename = "rights", try_from = "String")]
    pub grant: Grant,
    #[sqlx(try_from = "i64")]
    pub created_at: Timestamp,
    expires_at: Option<i64>,
    /// The email address of the person who made the token, directly or by way of another token.
    pub maker: String,
}

impl TokenRecord {
    pub fn role(&self) -> Option<Role> {
        self.role.as_deref()?.parse().ok()
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at.map(Timestamp)
    }
}

#[derive(Default)]
pub struct NewToken<'a> {
    pub name: &'a str,
    pub grant: Grant,
    /// The role decides what the token may do through the management API.
    pub role: Option<Role>,
    pub expires_at: Option<Timestamp>,
}

/// Stores the token's hash. Returns `false` if the name is in use.
pub(super) async fn insert(
    db: &mut Db,
    workspace: Option<WorkspaceId>,
    token: &Secret,
    new: &NewToken<'_>,
    maker: &str,
) -> Result<bool> {
    let insert = sql(
        "INSERT INTO tokens (workspace_id, name, hash, role, rights, has_collections, created_at, expires_at, maker) \
                      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
    )
    .bind(workspace.map(|id| id.0))
    .bind(new.name)
    .bind(digest(token.expose()))
    .bind(new.role.map(Role::as_str))
    .bind(serde_json::to_string(&new.grant)?)
    .bind(!new.grant.is_whole_workspace())
    .bind(Timestamp::now())
    .bind(new.expires_at.map(|moment| moment.0))
    .bind(maker);
    Ok(insert.execute(db).await? > 0)
}

impl Store {
    /// Looks a token up among those of all workspaces and of the operator.
    pub async fn token(&self, token: &str) -> Result<Option<TokenRecord>> {
        sql(SELECT)
            .push("WHERE hash = $1")
            .bind(digest(token))
            .optional(&mut self.db())
            .await
    }

    pub async fn operator_tokens(&self) -> Result<Vec<TokenRecord>> {
        sql(SELECT)
            .push("WHERE workspace_id IS NULL ORDER BY id")
            .all(&mut self.db())
            .await
    }
}

impl Tenant {
    pub async fn token_by_hash(&mut self, hash: &str) -> Result<Option<TokenRecord>> {
        self.sql(SELECT)
            .push("WHERE workspace_id = $1 AND hash = $2")
            .bind(hash)
            .optional(&mut self.db)
            .await
    }

    pub async fn has_token(&mut self, id: i64) -> Result<bool> {
        Ok(self
            .sql("SELECT count(*) FROM tokens WHERE workspace_id = $1 AND id = $2")
            .bind(id)
            .integer(&mut self.db)
            .await?
            > 0)
    }

    pub async fn tokens(&mut self) -> Result<Vec<TokenRecord>> {
        self.sql(SELECT)
            .push("WHERE workspace_id = $1 ORDER BY id")
            .all(&mut self.db)
            .await
    }
}

impl WorkspaceTx {
    /// Adds a token to the workspace. Returns `false` if the name is in use.
    pub async fn add_token(&mut self, token: &Secret, new: &NewToken<'_>, maker: &str) -> Result<bool> {
        let workspace = Some(self.id);
        self.change.catalog |= !new.grant.is_whole_workspace();
        self.growth.access = true;
        insert(&mut self.db, workspace, token, new, maker).await
    }

    pub async fn delete_token(&mut self, id: i64) -> Result<()> {
        self.sql("DELETE FROM tokens WHERE workspace_id = $1 AND id = $2")
            .bind(id)
            .execute(&mut self.db)
            .await?;
        self.change.note_caller(Identity::Token(id));
        Ok(())
    }
}

impl Store {
    /// Returns those of the keys that are the hash of a token of any kind, or the name of a workspace.
    pub async fn known_keys(&self, keys: &[&str]) -> Result<std::collections::HashSet<String>> {
        // Pad the list to a power of two, so that few distinct statements are prepared.
        let mut query = sql("WITH asked (key) AS (VALUES (CAST(NULL AS TEXT))");
        for key in keys.iter().cycle().take(keys.len().next_power_of_two()) {
            query = query.push_with(", ($?)", *key);
        }
        let query = query.push(
            ") SELECT key FROM asked WHERE EXISTS (SELECT 1 FROM tokens WHERE hash = key) \
             OR EXISTS (SELECT 1 FROM consent_secrets WHERE hash = key) OR EXISTS (SELECT 1 FROM workspaces WHERE name = key)",
        );
        Ok(query.texts(&mut self.db()).await?.into_iter().collect())
    }
}
