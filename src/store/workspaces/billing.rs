//! The totals that a host bills by: uses, active callers and stored bytes. They outlive a deleted workspace.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use sqlx::FromRow;

use crate::{
    model::{
        WorkspaceId,
        auth::rights::Identity,
        timestamp::Timestamp,
        workspace::usage::{ItemUse, Usage},
    },
    store::{
        Store,
        error::{Result, StoreError},
        sql::{Db, Sql, sql},
        tenant::{Tenant, WorkspaceTx},
    },
};

/// Which totals are wanted, and how they are grouped.
#[derive(Clone, Debug)]
pub struct BillingQuery {
    pub from: Timestamp,
    /// This is the first moment after the period.
    pub until: Timestamp,
    pub workspace: Option<String>,
    pub by_workspace: bool,
    pub by_item: bool,
    pub by_day: bool,
}

/// What one row of totals is about. A part that the query does not group by is empty or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, FromRow)]
pub struct BillingKey {
    pub workspace: String,
    pub day: i64,
    pub item_id: i64,
}

/// Two counts: uses and errors, or else people and tokens.
#[derive(FromRow)]
pub struct BilledRow {
    #[sqlx(flatten)]
    pub key: BillingKey,
    pub first: i64,
    pub second: i64,
}

/// A day on which a workspace's size was measured.
#[derive(FromRow)]
pub struct StorageDay {
    pub workspace: String,
    pub day: i64,
    pub last_bytes: i64,
    pub peak_bytes: i64,
}

impl BillingQuery {
    fn grouped(&self, counts: &'static str, limit: i64) -> Sql<'_> {
        let part = |wanted, column, constant| if wanted { column } else { constant };
        let columns = sql("SELECT ")
            .push(part(self.by_workspace, "workspace", "CAST('' AS TEXT) AS workspace"))
            .push(part(self.by_day, ", day", ", CAST(0 AS BIGINT) AS day"))
            .push(part(self.by_item, ", item_id", ", CAST(0 AS BIGINT) AS item_id"));
        columns
            .push(counts)
            .push_with(" WHERE day >= $?", self.from)
            .push_with(" AND day < $?", self.until)
            .push_if(" AND workspace = $?", self.workspace.as_deref())
            .push_with(" GROUP BY 1, 2, 3 LIMIT $?", limit)
    }
}

impl Store {
    /// The rows are written in order, so that two nodes cannot deadlock. They go by the name that the workspace had
    /// when it was used, so that uses which are written after its deletion still count.
    pub(in crate::store) async fn add_billed(
        &self,
        db: &mut Db,
        counts: &HashMap<ItemUse, Usage>,
        names: &HashMap<WorkspaceId, String>,
    ) -> Result<()> {
        let (mut uses, mut callers) = (BTreeMap::<_, Usage>::new(), BTreeSet::new());
        for (key, usage) in counts {
            let Some(name) = names.get(&key.workspace) else {
                continue;
            };
            *uses.entry((name.as_str(), key.day, key.item)).or_default() += *usage;
            let is_person = match key.caller {
                Identity::Member(_) | Identity::Outside(_) => true,
                Identity::Token(_) => false,
                Identity::Local | Identity::Anonymous => continue,
            };
            let caller = self.keys.derive(&format!("billed {name} {}", key.caller));
            callers.insert((name.as_str(), key.day, caller[..16].to_owned(), is_person));
        }
        for ((name, day, item), usage) in uses {
            let upsert = sql(
                "INSERT INTO billed_uses VALUES ($1, $2, $3, $4, $5) ON CONFLICT (workspace, day, item_id) \
                 DO UPDATE SET uses = billed_uses.uses + $4, errors = billed_uses.errors + $5",
            );
            upsert
                .bind(name)
                .bind(day)
                .bind(item)
                .bind(usage.uses)
                .bind(usage.errors)
                .execute(db)
                .await?;
        }
        for (name, day, caller, is_person) in callers {
            let insert = sql("INSERT INTO billed_callers VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
            insert
                .bind(name)
                .bind(day)
                .bind(caller)
                .bind(is_person)
                .execute(db)
                .await?;
        }
        Ok(())
    }

    /// Measures the size of each workspace that has been edited since it was last measured.
    pub async fn measure_storage(&self) -> Result<()> {
        let changed = sql("SELECT id FROM workspaces WHERE revision > \
             COALESCE((SELECT max(revision) FROM billed_storage WHERE workspace = name), -1)");
        for (id,) in changed.all(&mut self.db()).await? {
            match self.tenant(WorkspaceId(id)).measure().await {
                Ok(_) | Err(StoreError::WorkspaceGone) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Deletes old measures, apart from each workspace's last, which still holds unless it says that nothing is left.
    pub(in crate::store) async fn forget_storage(&self, before: Timestamp) -> Result<()> {
        let delete = sql(
            "DELETE FROM billed_storage WHERE day < $1 AND (workspace NOT IN (SELECT name FROM workspaces) OR EXISTS (\
             SELECT 1 FROM billed_storage later \
             WHERE later.workspace = billed_storage.workspace AND later.day > billed_storage.day AND later.day < $1))",
        );
        delete.bind(before).execute(&mut self.db()).await.map(drop)
    }

    pub async fn billed_uses(&self, query: &BillingQuery, limit: i64) -> Result<Vec<BilledRow>> {
        let counts = ", CAST(sum(uses) AS BIGINT) AS first, CAST(sum(errors) AS BIGINT) AS second FROM billed_uses";
        query.grouped(counts, limit).all(&mut self.db()).await
    }

    /// The query must not group by item.
    pub async fn billed_callers(&self, query: &BillingQuery, limit: i64) -> Result<Vec<BilledRow>> {
        let counts = ", count(DISTINCT CASE WHEN is_person THEN caller END) AS first, \
                      count(DISTINCT CASE WHEN NOT is_person THEN caller END) AS second FROM billed_callers";
        query.grouped(counts, limit).all(&mut self.db()).await
    }

    /// Returns each workspace's measures within the period and its last one before that, in order.
    pub async fn billed_storage(&self, query: &BillingQuery) -> Result<Vec<StorageDay>> {
        let read = sql(
            "SELECT workspace, day, last_bytes, peak_bytes FROM billed_storage s WHERE day < $2 AND day >= \
             COALESCE((SELECT max(day) FROM billed_storage WHERE workspace = s.workspace AND day < $1), $1)",
        );
        let read = read
            .bind(query.from)
            .bind(query.until)
            .push_if(" AND workspace = $?", query.workspace.as_deref());
        read.push(" ORDER BY workspace, day").all(&mut self.db()).await
    }

    /// Returns the workspace, the kind and the name of each item that was used within the period, by its id.
    pub async fn billed_items(&self, query: &BillingQuery) -> Result<HashMap<i64, [String; 3]>> {
        let read = sql(
            "SELECT items.id, workspaces.name, kind, items.name FROM items JOIN workspaces ON workspaces.id = workspace_id \
             WHERE items.id IN (SELECT item_id FROM billed_uses WHERE day >= $1 AND day < $2",
        );
        let read = read
            .bind(query.from)
            .bind(query.until)
            .push_if(" AND workspace = $?", query.workspace.as_deref());
        let rows = read.push(")").all(&mut self.db()).await?.into_iter();
        Ok(rows.map(|(id, owner, kind, name)| (id, [owner, kind, name])).collect())
    }
}

impl Tenant {
    /// Records the workspace's size for today, and returns its name.
    async fn measure(&mut self) -> Result<String> {
        // The revision is read first, so that an edit during the measuring leads to another one.
        let (workspace, bytes) = (self.workspace().await?, self.quota_usage().await?.bytes);
        let put = sql(
            "INSERT INTO billed_storage VALUES ($1, $2, $3, $3, $4) ON CONFLICT (workspace, day) DO UPDATE \
             SET last_bytes = $3, revision = $4, \
             peak_bytes = CASE WHEN billed_storage.peak_bytes > $3 THEN billed_storage.peak_bytes ELSE $3 END",
        );
        let put = put.bind(workspace.name.as_str()).bind(Timestamp::now().start_of_day());
        put.bind(i64::try_from(bytes).unwrap_or(i64::MAX))
            .bind(workspace.revision)
            .execute(&mut self.db)
            .await?;
        Ok(workspace.name)
    }
}

impl WorkspaceTx {
    /// Records the size of a workspace that is about to be deleted, and that it has none afterwards.
    pub async fn close_bill(&mut self) -> Result<()> {
        let name = self.measure().await?;
        let end = sql("UPDATE billed_storage SET last_bytes = 0 WHERE workspace = $1 AND day = $2");
        end.bind(name)
            .bind(Timestamp::now().start_of_day())
            .execute(&mut self.db)
            .await
            .map(drop)
    }
}
