//! The rows of workspaces: finding, creating, changing and deleting them.

use sqlx::FromRow;

use crate::{
    model::{
        WorkspaceId,
        text::names,
        timestamp::Timestamp,
        workspace::{hosting::Hosting, settings::Settings},
    },
    store::{
        Store,
        error::{Result, StoreError},
        identity::users::Claimant,
        sql::{Db, sql},
        tenant::{Tenant, WorkspaceTx},
    },
};

/// `min` makes Postgres use the index. For `EXISTS` it would scan, since nearly all rows have the same library.
const SELECT: &str = "SELECT id, name, title, anonymous, settings, hosting, revision, \
    COALESCE((SELECT min(library_id) FROM follows WHERE library_id >= workspaces.id) = id, FALSE) AS is_library, \
    EXISTS (SELECT 1 FROM follows WHERE workspace_id = workspaces.id) AS is_follower, \
    EXISTS (SELECT 1 FROM company_providers WHERE workspace_id = workspaces.id AND is_required) AS requires_company \
    FROM workspaces ";

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct Workspace {
    #[sqlx(try_from = "i64")]
    pub id: WorkspaceId,
    pub name: String,
    pub title: String,
    pub anonymous: bool,
    #[sqlx(try_from = "String")]
    pub settings: Settings,
    #[sqlx(try_from = "String")]
    pub hosting: Hosting,
    pub revision: i64,
    /// Some workspace follows this one.
    pub is_library: bool,
    pub is_follower: bool,
    /// People get in only through the workspace's own provider.
    pub requires_company: bool,
}

impl Store {
    pub async fn workspace_named(&self, name: &str) -> Result<Option<Workspace>> {
        if !names::is_workspace_name(name) {
            return Ok(None);
        }
        sql(SELECT)
            .push("WHERE name = $1")
            .bind(name)
            .optional(&mut self.db())
            .await
    }

    pub async fn workspaces(&self) -> Result<Vec<Workspace>> {
        sql(SELECT).push("ORDER BY id").all(&mut self.db()).await
    }

    pub async fn workspaces_of(&self, claimant: &Claimant) -> Result<Vec<Workspace>> {
        let query = sql(SELECT)
            .push("WHERE id IN (SELECT workspace_id FROM memberships JOIN users ON users.id = user_id WHERE ");
        claimant.accounts(query).push(") ORDER BY id").all(&mut self.db()).await
    }

    /// Returns the workspaces that people of this mail domain join by single sign-on.
    pub async fn workspaces_of_domain(&self, domain: &str) -> Result<Vec<Workspace>> {
        let likely = sql(SELECT)
            .push("WHERE hosting LIKE $1 ORDER BY id")
            .bind(format!("%\"{domain}\"%"));
        let mut found: Vec<Workspace> = likely.all(&mut self.db()).await?;
        found.retain(|workspace| workspace.hosting.mail_domains.contains(domain));
        Ok(found)
    }

    /// Starts the edit that makes an empty workspace. Returns `None` if the name is, or ever was, in use.
    pub async fn new_workspace(&self, name: &str, actor: &str) -> Result<Option<WorkspaceTx>> {
        self.new_workspace_within(self.pool.begin_write().await?, name, actor)
            .await
    }

    pub async fn new_workspace_within(&self, mut db: Db, name: &str, actor: &str) -> Result<Option<WorkspaceTx>> {
        let claim = sql("INSERT INTO workspace_names (name) VALUES ($1) ON CONFLICT DO NOTHING").bind(name);
        if claim.execute(&mut db).await? == 0 {
            return Ok(None);
        }
        let insert = sql(
            "INSERT INTO workspaces (name, title, anonymous, settings, revision, created_at) \
                          VALUES ($1, $1, FALSE, '{}', 0, $2) RETURNING id",
        );
        let id = insert.bind(name).bind(Timestamp::now()).integer(&mut db).await?;
        Ok(Some(self.edit_within(db, WorkspaceId(id), actor).await?))
    }
}

impl Tenant {
    pub async fn workspace(&mut self) -> Result<Workspace> {
        self.sql(SELECT)
            .push("WHERE id = $1")
            .optional(&mut self.db)
            .await?
            .ok_or(StoreError::WorkspaceGone)
    }
}

impl WorkspaceTx {
    pub async fn update_workspace(&mut self, workspace: &Workspace) -> Result<()> {
        self.sql("UPDATE workspaces SET title = $2, anonymous = $3, settings = $4, hosting = $5 WHERE id = $1")
            .bind(workspace.title.as_str())
            .bind(workspace.anonymous)
            .bind(serde_json::to_string(&workspace.settings)?)
            .bind(serde_json::to_string(&workspace.hosting)?)
            .execute(&mut self.db)
            .await?;
        Ok(())
    }

    pub async fn delete_workspace(&mut self) -> Result<()> {
        self.sql("DELETE FROM workspaces WHERE id = $1")
            .execute(&mut self.db)
            .await?;
        Ok(())
    }
}
