//! The rows of items: their names, positions and folders, and which versions are the draft and the published one.

use sqlx::FromRow;

use crate::{
    model::item::{
        kind::Kind,
        lifecycle::{Stage, State},
        review::Review,
    },
    store::{
        error::Result,
        sql::Sql,
        tenant::{Tenant, WorkspaceTx},
    },
};

const COLUMNS: &str =
    "id, kind, name, position, draft_id, published_id, published_at, bundle, review, trashed_at, folder, origin";

#[derive(Clone, Debug, PartialEq, FromRow)]
pub struct ItemRecord {
    pub id: i64,
    #[sqlx(try_from = "String")]
    pub kind: Kind,
    pub name: String,
    pub position: i64,
    pub draft_id: Option<i64>,
    pub published_id: Option<i64>,
    pub published_at: Option<i64>,
    pub bundle: Option<String>,
    #[sqlx(try_from = "String")]
    pub review: Review,
    pub trashed_at: Option<i64>,
    pub folder: Option<String>,
    /// The file that an import made the item from. It is empty where that file's name was not kept.
    pub origin: Option<String>,
}

impl ItemRecord {
    pub fn state(&self) -> State {
        let stage = match self.review {
            Review::Unasked => Stage::Writing,
            Review::Waiting { .. } => Stage::Waiting,
            Review::Returned { .. } => Stage::Returned,
        };
        match (self.published_id, self.draft_id) {
            (None, None) => State::Absent,
            (None, Some(_)) => State::Draft(stage),
            (Some(_), None) => State::Published,
            (Some(_), Some(_)) => State::Revised(stage),
        }
    }

    /// Returns the id of the version that an editor opens.
    pub fn latest_id(&self) -> Option<i64> {
        self.draft_id.or(self.published_id)
    }

    /// Returns the id of the version that clients get.
    pub fn live_id(&self) -> Option<i64> {
        if self.trashed_at.is_none() {
            self.published_id
        } else {
            None
        }
    }

    /// Returns the item's kind and name, as the subject of an audit row.
    pub fn subject(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }
}

impl Tenant {
    fn select_items<'a>(&self) -> Sql<'a> {
        self.sql("SELECT ")
            .push(COLUMNS)
            .push(" FROM items WHERE workspace_id = $1 ")
    }

    pub async fn item(&mut self, id: i64) -> Result<Option<ItemRecord>> {
        self.select_items()
            .push_with("AND id = $?", id)
            .optional(&mut self.db)
            .await
    }

    pub async fn item_named(&mut self, kind: Kind, name: &str) -> Result<Option<ItemRecord>> {
        let query = self
            .select_items()
            .push("AND kind = $2 AND name = $3 AND trashed_at IS NULL");
        query.bind(kind.as_str()).bind(name).optional(&mut self.db).await
    }

    pub async fn items_of_bundle(&mut self, bundle: &str) -> Result<Vec<ItemRecord>> {
        let query = self
            .select_items()
            .push_with("AND bundle = $? AND trashed_at IS NULL ORDER BY id", bundle);
        query.all(&mut self.db).await
    }

    /// Returns the name of another item that is published at this address.
    pub async fn holder_of_address(&mut self, address: &str, except: i64) -> Result<Option<String>> {
        let query = self.sql("SELECT kind || ' ' || name FROM versions JOIN items ON items.id = item_id AND published_id = versions.id \
                              WHERE versions.workspace_id = $1 AND address = $2 AND items.id <> $3 AND trashed_at IS NULL");
        Ok(query.bind(address).bind(except).texts(&mut self.db).await?.pop())
    }

    /// Returns the items of a kind that changed after a revision of the workspace, including those in the trash.
    pub async fn items_since(&mut self, kind: Kind, revision: i64) -> Result<Vec<ItemRecord>> {
        self.select_items()
            .push("AND kind = $2 AND revision > $3")
            .bind(kind.as_str())
            .bind(revision)
            .all(&mut self.db)
            .await
    }

    /// Returns the items outside the trash from one position to another, both included.
    pub async fn items_between(&mut self, kind: Kind, low: i64, high: i64) -> Result<Vec<ItemRecord>> {
        let query = self
            .select_items()
            .push("AND kind = $2 AND trashed_at IS NULL AND position BETWEEN $3 AND $4 ORDER BY position");
        query.bind(kind.as_str()).bind(low).bind(high).all(&mut self.db).await
    }
}

impl WorkspaceTx {
    /// Adds an item at the end of its list, with no version yet.
    pub async fn add_item(&mut self, kind: Kind, name: &str) -> Result<ItemRecord> {
        self.note_another_item();
        self.sql(
            "INSERT INTO items (workspace_id, kind, name, position, revision) VALUES ($1, $2, $3, \
                  COALESCE((SELECT max(position) FROM items WHERE workspace_id = $1 AND kind = $2), 0) + 1, $4) \
                  RETURNING ",
        )
        .push(COLUMNS)
        .bind(kind.as_str())
        .bind(name)
        .bind(self.revision)
        .one(&mut self.db)
        .await
    }

    pub async fn update_item(&mut self, item: &ItemRecord) -> Result<()> {
        self.change.drafts |= item.draft_id.is_some();
        self.sql(
            "UPDATE items SET name = $3, position = $4, draft_id = $5, published_id = $6, published_at = $7, \
                  bundle = $8, trashed_at = $9, revision = $10, review = $11, folder = $12, origin = $13 \
                  WHERE workspace_id = $1 AND id = $2",
        )
        .bind(item.id)
        .bind(item.name.as_str())
        .bind(item.position)
        .bind(item.draft_id)
        .bind(item.published_id)
        .bind(item.published_at)
        .bind(item.bundle.as_deref())
        .bind(item.trashed_at)
        .bind(self.revision)
        .bind(serde_json::to_string(&item.review)?)
        .bind(item.folder.as_deref())
        .bind(item.origin.as_deref())
        .execute(&mut self.db)
        .await?;
        Ok(())
    }
}
