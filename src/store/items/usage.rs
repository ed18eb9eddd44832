//! How much items are used, when they last were, and when callers were last seen.

use std::collections::{BTreeMap, HashMap};

use crate::model::workspace::usage::ItemUse;
use crate::{
    model::{WorkspaceId, auth::rights::Identity, timestamp::Timestamp, workspace::usage::Usage},
    store::{Store, error::Result, sql::sql, tenant::Tenant},
};

/// Something whose time of last use is recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Used {
    Item(i64),
    Caller(Identity),
    /// An app that a member has allowed.
    Consent(i64),
    /// The workspace itself, which every request uses.
    Workspace,
}

impl Used {
    fn key(self) -> String {
        match self {
            Self::Item(id) => format!("item-{id}"),
            Self::Caller(identity) => identity.to_string(),
            Self::Consent(id) => format!("consent-{id}"),
            Self::Workspace => "workspace".to_owned(),
        }
    }
}

impl Store {
    /// Sets the time of last use to now for each entry. A workspace that has been deleted meanwhile is skipped.
    pub async fn record_uses(&self, uses: &[(WorkspaceId, Used)]) -> Result<()> {
        let mut db = self.pool.begin_write().await?;
        // Write in the same order on every node, so that two cannot deadlock on each other's rows.
        let mut keys: Vec<_> = uses.iter().map(|(workspace, used)| (workspace.0, used.key())).collect();
        keys.sort_unstable();
        for (workspace, key) in keys {
            let upsert = sql("INSERT INTO last_uses SELECT id, $2, $3 FROM workspaces WHERE id = $1 \
                 ON CONFLICT (workspace_id, subject) DO UPDATE SET used_at = $3");
            upsert
                .bind(workspace)
                .bind(key)
                .bind(Timestamp::now())
                .execute(&mut db)
                .await?;
        }
        db.commit().await
    }

    /// `names` has the name of each workspace in `counts`.
    pub async fn add_usage(
        &self,
        counts: &HashMap<ItemUse, Usage>,
        names: &HashMap<WorkspaceId, String>,
    ) -> Result<()> {
        let mut days = BTreeMap::<_, Usage>::new();
        for (key, usage) in counts.iter().filter(|(key, _)| key.item > 0) {
            *days.entry((key.workspace.0, key.day, key.item)).or_default() += *usage;
        }
        let mut db = self.pool.begin_write().await?;
        for ((workspace, day, item), usage) in days {
            let upsert = sql(
                "INSERT INTO daily_uses SELECT id, $2, $3, $4, $5, $6, $7 FROM workspaces WHERE id = $1 \
                 ON CONFLICT (workspace_id, day, item_id) DO UPDATE SET uses = daily_uses.uses + $4, \
                 errors = daily_uses.errors + $5, total_micros = daily_uses.total_micros + $6, slowest_micros = \
                 CASE WHEN daily_uses.slowest_micros > $7 THEN daily_uses.slowest_micros ELSE $7 END",
            );
            let upsert = upsert
                .bind(workspace)
                .bind(day)
                .bind(item)
                .bind(usage.uses)
                .bind(usage.errors);
            upsert
                .bind(usage.total_micros)
                .bind(usage.slowest_micros)
                .execute(&mut db)
                .await?;
        }
        self.add_details(&mut db, counts).await?;
        self.add_billed(&mut db, counts, names).await?;
        db.commit().await
    }
}

impl Tenant {
    /// Returns the usage of each day that has any, keyed by the day's first moment.
    pub async fn usage_by_day(&mut self, from: Timestamp, item: Option<i64>) -> Result<HashMap<i64, Usage>> {
        self.usage_by("day", from, item).await
    }

    pub async fn usage_by_item(&mut self, from: Timestamp) -> Result<HashMap<i64, Usage>> {
        self.usage_by("item_id", from, None).await
    }

    async fn usage_by(
        &mut self,
        column: &'static str,
        from: Timestamp,
        item: Option<i64>,
    ) -> Result<HashMap<i64, Usage>> {
        let query = self.sql("SELECT ").push(column).push_with(
            ", CAST(sum(uses) AS BIGINT), CAST(sum(errors) AS BIGINT), CAST(sum(total_micros) AS BIGINT), \
             max(slowest_micros) FROM daily_uses WHERE workspace_id = $1 AND day >= $?",
            from,
        );
        let rows = query
            .push_if(" AND item_id = $?", item)
            .push(" GROUP BY 1")
            .all(&mut self.db)
            .await?;
        let read = |(key, uses, errors, total_micros, slowest_micros)| {
            (
                key,
                Usage {
                    uses,
                    errors,
                    total_micros,
                    slowest_micros,
                },
            )
        };
        Ok(rows.into_iter().map(read).collect())
    }

    /// Returns when each of `wanted` was last used. What was never used is left out.
    pub async fn last_uses(&mut self, wanted: impl IntoIterator<Item = Used>) -> Result<HashMap<Used, Timestamp>> {
        let wanted: HashMap<String, Used> = wanted.into_iter().map(|used| (used.key(), used)).collect();
        let keys = if self.db.is_postgres() {
            "json_array_elements_text($?::json))"
        } else {
            "json_each($?))"
        };
        let query = self
            .sql("SELECT subject, used_at FROM last_uses WHERE workspace_id = $1 AND subject IN (SELECT value FROM ");
        let query = query.push_with(keys, serde_json::to_string(&Vec::from_iter(wanted.keys()))?);
        let rows: Vec<(String, i64)> = query.all(&mut self.db).await?;
        Ok(rows
            .into_iter()
            .filter_map(|(key, at)| Some((*wanted.get(&key)?, Timestamp(at))))
            .collect())
    }
}
