//! User accounts. An email address may have one for the installation, and one for each workspace whose invitation made
//! one.

use sqlx::FromRow;

use super::tokens::NewToken;
use crate::{
    model::{WorkspaceId, timestamp::Timestamp, workspace::change::Change},
    store::{
        Store,
        error::Result,
        keys::Secret,
        sql::{Db, Sql, sql},
        tenant::WorkspaceTx,
        workspaces::audit::{self, Action},
    },
};

const SELECT: &str = "SELECT users.id, email, password_hash, generation, operator, last_workspace, home_id, name AS home \
                      FROM users LEFT JOIN workspaces ON workspaces.id = home_id WHERE ";

#[derive(Clone, Debug, FromRow)]
pub struct User {
    pub id: i64,
    pub email: String,
    /// The hash is empty when only single sign-on opens the account.
    #[sqlx(try_from = "String")]
    pub password_hash: Secret,
    /// Raising this number ends the account's browser sessions.
    pub generation: i64,
    pub operator: bool,
    pub last_workspace: Option<String>,
    /// The one workspace that trusts the account, if an invitation made it.
    pub home: Option<String>,
    pub home_id: Option<i64>,
}

/// What a person has proved when signing in, which decides the accounts that are theirs.
#[derive(Clone, Debug)]
pub enum Claimant {
    /// The person gets those accounts of the email address that have this password.
    KnowsPassword { email: String, hash: Secret },
    /// The person gets only the address's installation-wide account. An owner may have prepared any other, so single
    /// sign-on opens none of those.
    OwnsAddress(String),
    /// The person gets this one account, of the workspace whose own provider signed them in.
    OwnsAccount(i64),
}

impl Claimant {
    /// Appends the condition on `users` that selects the claimant's accounts.
    pub fn accounts<'a>(&'a self, query: Sql<'a>) -> Sql<'a> {
        match self {
            Self::KnowsPassword { email, hash } => query
                .push_with("email = $?", email.as_str())
                .push_with(" AND password_hash = $?", hash.expose()),
            Self::OwnsAccount(id) => query.push_with("users.id = $?", *id),
            Self::OwnsAddress(email) => query.push_with("email = $? AND home_id IS NULL", email.as_str()),
        }
    }
}

/// A transaction on the installation's accounts, which may also edit workspaces.
pub struct AccountTx {
    pub db: Db,
    pub store: Store,
    actor: String,
    changes: Vec<(WorkspaceId, Change)>,
}

pub(super) async fn user(db: &mut Db, id: i64) -> Result<Option<User>> {
    sql(SELECT).push_with("users.id = $?", id).optional(db).await
}

async fn accounts_of(db: &mut Db, claimant: &Claimant) -> Result<Vec<User>> {
    claimant
        .accounts(sql(SELECT))
        .push(" ORDER BY home_id IS NOT NULL, users.id")
        .all(db)
        .await
}

/// Adds an account. Returns `None` if the email address already has one with the same home.
pub(super) async fn insert(
    db: &mut Db,
    email: &str,
    home: Option<WorkspaceId>,
    hash: &Secret,
    operator: bool,
) -> Result<Option<User>> {
    let insert = sql(
        "INSERT INTO users (email, home_id, password_hash, operator, created_at) \
                      VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING id",
    );
    let insert = insert
        .bind(email)
        .bind(home.map(|id| id.0))
        .bind(hash.expose())
        .bind(operator)
        .bind(Timestamp::now());
    match insert.optional(db).await? {
        Some((id,)) => user(db, id).await,
        None => Ok(None),
    }
}

impl Store {
    pub async fn user(&self, id: i64) -> Result<Option<User>> {
        user(&mut self.db(), id).await
    }

    /// Returns the claimant's accounts, the installation-wide one first.
    pub async fn accounts_of(&self, claimant: &Claimant) -> Result<Vec<User>> {
        accounts_of(&mut self.db(), claimant).await
    }

    /// Returns the accounts whose email address starts with the given text.
    pub async fn users(&self, prefix: &str, limit: i64) -> Result<Vec<User>> {
        let query = sql(SELECT).push("substr(email, 1, length($1)) = $1 ORDER BY users.id LIMIT $2");
        query.bind(prefix).bind(limit).all(&mut self.db()).await
    }

    pub async fn has_users(&self) -> Result<bool> {
        Ok(!sql("SELECT email FROM users LIMIT 1")
            .texts(&mut self.db())
            .await?
            .is_empty())
    }

    pub async fn has_operator(&self) -> Result<bool> {
        Ok(!sql("SELECT email FROM users WHERE operator LIMIT 1")
            .texts(&mut self.db())
            .await?
            .is_empty())
    }

    pub async fn remember_workspace(&self, user: i64, workspace: &str) -> Result<()> {
        let update = sql("UPDATE users SET last_workspace = $2 WHERE id = $1")
            .bind(user)
            .bind(workspace);
        update.execute(&mut self.db()).await.map(drop)
    }

    pub async fn edit_accounts(&self, actor: &str) -> Result<AccountTx> {
        let mut db = self.pool.begin_write().await?;
        // This update takes a lock, so that two first runs cannot both find that there are no users.
        sql("UPDATE installation SET only_row = 1").execute(&mut db).await?;
        Ok(AccountTx {
            db,
            store: self.clone(),
            actor: actor.to_owned(),
            changes: Vec::new(),
        })
    }
}

impl AccountTx {
    /// Adds an installation-wide account. Returns `None` if the email address has one already.
    pub async fn add_user(&mut self, email: &str, password_hash: &Secret, operator: bool) -> Result<Option<User>> {
        insert(&mut self.db, email, None, password_hash, operator).await
    }

    pub async fn accounts_of(&mut self, claimant: &Claimant) -> Result<Vec<User>> {
        accounts_of(&mut self.db, claimant).await
    }

    /// Ends the account's browser sessions and its reset link. Returns the account as it is now.
    pub async fn set_password(&mut self, user: &User, hash: &Secret) -> Result<User> {
        sql("DELETE FROM reset_links WHERE user_id = $1")
            .bind(user.id)
            .execute(&mut self.db)
            .await?;
        sql("DELETE FROM moved_passwords WHERE user_id = $1")
            .bind(user.id)
            .execute(&mut self.db)
            .await?;
        sql("DELETE FROM known_browsers WHERE user_id = $1")
            .bind(user.id)
            .execute(&mut self.db)
            .await?;
        let update = sql(
            "UPDATE users SET password_hash = $2, generation = generation + 1, sso_issuer = NULL, sso_subject = NULL, \
             sso_refresh_token = NULL WHERE id = $1 RETURNING generation",
        );
        let generation = update.bind(user.id).bind(hash.expose()).integer(&mut self.db).await?;
        Ok(User {
            password_hash: hash.clone(),
            generation,
            ..user.clone()
        })
    }

    /// Returns the accounts that the provider's subject has signed in to. An older store may hold one for each of the
    /// person's addresses.
    pub async fn accounts_of_subject(&mut self, issuer: &str, subject: &str) -> Result<Vec<User>> {
        let query = sql(SELECT).push("sso_issuer = $1 AND sso_subject = $2 AND home_id IS NULL ORDER BY users.id DESC");
        query.bind(issuer).bind(subject).all(&mut self.db).await
    }

    pub async fn user(&mut self, id: i64) -> Result<Option<User>> {
        user(&mut self.db, id).await
    }

    pub async fn delete_user(&mut self, user: i64) -> Result<()> {
        sql("DELETE FROM users WHERE id = $1")
            .bind(user)
            .execute(&mut self.db)
            .await
            .map(drop)
    }

    pub async fn workspaces_of(&mut self, user: i64) -> Result<Vec<WorkspaceId>> {
        let query = sql("SELECT workspace_id FROM memberships WHERE user_id = $1 ORDER BY workspace_id").bind(user);
        Ok(query
            .all(&mut self.db)
            .await?
            .into_iter()
            .map(|(id,)| WorkspaceId(id))
            .collect())
    }

    /// Returns the workspaces in which the person has made a token.
    pub async fn workspaces_with_tokens_of(&mut self, email: &str) -> Result<Vec<WorkspaceId>> {
        let query = sql("SELECT DISTINCT workspace_id FROM tokens WHERE maker = $1 AND workspace_id IS NOT NULL");
        Ok(query
            .bind(email)
            .all(&mut self.db)
            .await?
            .into_iter()
            .map(|(id,)| WorkspaceId(id))
            .collect())
    }

    /// Adds an operator's token. Returns `false` if the name is in use.
    pub async fn add_operator_token(&mut self, token: &Secret, new: &NewToken<'_>) -> Result<bool> {
        super::tokens::insert(&mut self.db, None, token, new, &self.actor).await
    }

    pub async fn delete_operator_token(&mut self, name: &str) -> Result<bool> {
        let delete = sql("DELETE FROM tokens WHERE workspace_id IS NULL AND name = $1").bind(name);
        Ok(delete.execute(&mut self.db).await? > 0)
    }

    pub async fn audit(&mut self, action: Action, subject: &str) -> Result<()> {
        audit::record(&mut self.db, None, &self.actor, action, subject)
            .await
            .map(drop)
    }

    /// Continues the transaction as an edit of a workspace, under its lock too. Call `leave` on the result to come
    /// back.
    pub async fn in_workspace(self, id: WorkspaceId) -> Result<NestedWorkspaceTx> {
        let edit = self.store.edit_within(self.db, id, &self.actor).await?;
        Ok(NestedWorkspaceTx {
            edit,
            changes: self.changes,
        })
    }

    pub async fn into_new_workspace(self, name: &str) -> Result<Option<WorkspaceTx>> {
        self.store.new_workspace_within(self.db, name, &self.actor).await
    }

    pub async fn commit(self) -> Result<()> {
        self.store.commit(self.db, self.changes).await
    }
}

/// A transaction on accounts while it edits one workspace.
pub struct NestedWorkspaceTx {
    pub edit: WorkspaceTx,
    changes: Vec<(WorkspaceId, Change)>,
}

impl NestedWorkspaceTx {
    pub fn leave(self) -> AccountTx {
        let Self { edit, mut changes } = self;
        let (store, actor) = (edit.store.clone(), edit.actor.clone());
        let (db, change) = edit.into_parts();
        changes.push(change);
        AccountTx {
            db,
            store,
            actor,
            changes,
        }
    }
}
