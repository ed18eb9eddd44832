//! Which workspaces follow which libraries, and what followers have decided about a library's items.

use std::collections::HashMap;

use sqlx::FromRow;

use crate::{
    model::{
        WorkspaceId,
        item::kind::Kind,
        workspace::{
            change::ChangedItem,
            follow::{FollowTerms, LibraryChoice},
        },
    },
    store::{
        Store,
        error::Result,
        tenant::{Tenant, WorkspaceTx},
    },
};

/// One workspace's following of one library.
#[derive(Clone, Debug)]
pub struct Follow {
    pub id: i64,
    /// The library, or else the follower if a library's followers were asked for.
    pub other: WorkspaceId,
    pub name: String,
    pub title: String,
    pub terms: FollowTerms,
}

/// A follower's own copy of a library's item.
#[derive(Clone, Copy, Debug, FromRow)]
pub struct Adaptation {
    /// The id of the original.
    pub item_id: i64,
    pub copy_id: i64,
    /// The version of the original that the copy's editors saw last. A restore loses it.
    pub copied_version_id: Option<i64>,
}

/// What has become of one item among the followers that follow the same collections.
#[derive(FromRow)]
pub struct Uptake {
    /// These are the followed collections, as JSON.
    pub collections: String,
    pub followers: i64,
    /// They have published an item of the same name.
    pub replaced: i64,
    pub hidden: i64,
}

impl Tenant {
    async fn read_follows(&mut self, joined: &'static str, page: &'static str) -> Result<Vec<Follow>> {
        let query =
            self.sql("SELECT follows.id, workspaces.id, name, title, collections, attributes FROM follows JOIN ");
        let rows = query.push(joined).push(page).all(&mut self.db).await?;
        let read = |(id, other, name, title, collections, attributes): (_, _, _, _, String, String)| {
            let terms = FollowTerms {
                collections: serde_json::from_str(&collections)?,
                attributes: serde_json::from_str(&attributes)?,
            };
            Ok(Follow {
                id,
                other: WorkspaceId(other),
                name,
                title,
                terms,
            })
        };
        rows.into_iter().map(read).collect()
    }

    /// Returns the libraries that the workspace follows, in the order in which their items are listed.
    pub async fn follows(&mut self) -> Result<Vec<Follow>> {
        self.read_follows(
            "workspaces ON workspaces.id = library_id WHERE workspace_id = $1",
            " ORDER BY follows.id",
        )
        .await
    }

    pub async fn followers(&mut self) -> Result<Vec<Follow>> {
        self.read_follows(
            "workspaces ON workspaces.id = workspace_id WHERE library_id = $1",
            " ORDER BY name",
        )
        .await
    }

    pub async fn follower_count(&mut self) -> Result<i64> {
        self.sql("SELECT count(*) FROM follows WHERE library_id = $1")
            .integer(&mut self.db)
            .await
    }

    /// Returns whether the operator has given any follower of this library a value for the key.
    pub async fn any_follower_has(&mut self, key: &str) -> Result<bool> {
        let query = self.sql("SELECT attributes FROM follows WHERE library_id = $1 AND attributes LIKE $2 LIMIT 1");
        Ok(!query
            .bind(format!("%\"{key}\":%"))
            .texts(&mut self.db)
            .await?
            .is_empty())
    }

    /// Returns the choices that have an effect, by the id of the library's item.
    pub async fn library_choices(&mut self) -> Result<HashMap<i64, LibraryChoice>> {
        let query = self.sql(
            "SELECT item_id, hidden, collections FROM library_choices \
             WHERE workspace_id = $1 AND item_id IS NOT NULL AND (hidden OR collections <> '[]')",
        );
        let read = |(item, hidden, json): (_, _, String)| {
            Ok((
                item,
                LibraryChoice {
                    hidden,
                    collections: serde_json::from_str(&json)?,
                },
            ))
        };
        query.all(&mut self.db).await?.into_iter().map(read).collect()
    }

    /// Returns the copies that are outside the trash.
    pub async fn adaptations(&mut self) -> Result<Vec<Adaptation>> {
        let query = self.sql(
            "SELECT item_id, copy_id, copied_version_id FROM library_choices c JOIN items ON items.id = copy_id \
             WHERE c.workspace_id = $1 AND item_id IS NOT NULL AND trashed_at IS NULL",
        );
        query.all(&mut self.db).await
    }

    /// Counts what the library's followers have made of one of its items.
    pub async fn uptake(&mut self, id: i64, kind: Kind, name: &str) -> Result<Vec<Uptake>> {
        let query = self.sql(
            "SELECT f.collections, count(*) AS followers, count(own.id) AS replaced, \
             count(CASE WHEN own.id IS NULL AND hidden THEN 1 END) AS hidden FROM follows f \
             LEFT JOIN items own ON own.workspace_id = f.workspace_id AND own.kind = $3 AND own.name = $4 \
                 AND own.trashed_at IS NULL AND own.published_id IS NOT NULL \
             LEFT JOIN library_choices c ON c.workspace_id = f.workspace_id AND c.item_id = $2 \
             WHERE library_id = $1 GROUP BY 1",
        );
        query.bind(id).bind(kind.as_str()).bind(name).all(&mut self.db).await
    }
}

impl Store {
    pub async fn follower_ids(&self, library: WorkspaceId) -> Result<Vec<WorkspaceId>> {
        let mut tenant = self.tenant(library);
        let query = tenant.sql("SELECT workspace_id FROM follows WHERE library_id = $1");
        Ok(query
            .all(&mut tenant.db)
            .await?
            .into_iter()
            .map(|(id,)| WorkspaceId(id))
            .collect())
    }
}

impl WorkspaceTx {
    /// Starts to follow the library, or changes the terms.
    pub async fn put_follow(&mut self, library: WorkspaceId, terms: &FollowTerms) -> Result<()> {
        let put = self.sql(
            "INSERT INTO follows (workspace_id, library_id, collections, attributes) VALUES ($1, $2, $3, $4) \
             ON CONFLICT (workspace_id, library_id) DO UPDATE SET collections = $3, attributes = $4",
        );
        let put = put.bind(library).bind(serde_json::to_string(&terms.collections)?);
        put.bind(serde_json::to_string(&terms.attributes)?)
            .execute(&mut self.db)
            .await?;
        // The choices that came with a restore know their items only by name.
        let attach = self.sql(
            "UPDATE library_choices SET item_id = items.id FROM items JOIN workspaces ON workspaces.id = items.workspace_id \
             WHERE library_choices.workspace_id = $1 AND item_id IS NULL AND items.workspace_id = $2 \
             AND workspaces.name = library AND items.kind = library_choices.kind AND items.name = library_choices.name \
             AND trashed_at IS NULL \
             AND items.id NOT IN (SELECT item_id FROM library_choices WHERE workspace_id = $1 AND item_id IS NOT NULL)",
        );
        attach.bind(library).execute(&mut self.db).await?;
        (self.change.catalog, self.change.everything) = (true, true);
        Ok(())
    }

    pub async fn delete_follow(&mut self, library: WorkspaceId) -> Result<()> {
        let delete = self.sql("DELETE FROM follows WHERE workspace_id = $1 AND library_id = $2");
        (self.change.catalog, self.change.everything) = (true, true);
        delete.bind(library).execute(&mut self.db).await.map(drop)
    }

    async fn ensure_choice(&mut self, library: &str, item: &ChangedItem) -> Result<()> {
        let insert = self.sql(
            "INSERT INTO library_choices (workspace_id, item_id, library, kind, name, hidden, collections) \
             VALUES ($1, $2, $3, $4, $5, FALSE, '[]') ON CONFLICT DO NOTHING",
        );
        let insert = insert
            .bind(item.id)
            .bind(library)
            .bind(item.kind.as_str())
            .bind(item.name.as_str());
        insert.execute(&mut self.db).await.map(drop)
    }

    pub async fn set_library_choice(
        &mut self,
        library: &str,
        item: &ChangedItem,
        choice: &LibraryChoice,
    ) -> Result<()> {
        self.ensure_choice(library, item).await?;
        let update = self
            .sql("UPDATE library_choices SET hidden = $3, collections = $4 WHERE workspace_id = $1 AND item_id = $2");
        let update = update
            .bind(item.id)
            .bind(choice.hidden)
            .bind(serde_json::to_string(&choice.collections)?);
        update.execute(&mut self.db).await.map(drop)
    }

    /// Records that `copy` adapts the library's item, as that was in `version`.
    pub async fn set_adaptation(&mut self, library: &str, item: &ChangedItem, copy: i64, version: i64) -> Result<()> {
        self.ensure_choice(library, item).await?;
        let update = self.sql(
            "UPDATE library_choices SET copy_id = $3, copied_version_id = $4 WHERE workspace_id = $1 AND item_id = $2",
        );
        update
            .bind(item.id)
            .bind(copy)
            .bind(version)
            .execute(&mut self.db)
            .await
            .map(drop)
    }
}
