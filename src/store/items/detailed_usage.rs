//! One item's uses by version, app and outcome, and how many callers it has had.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use sqlx::FromRow;

use crate::{
    model::{
        timestamp::Timestamp,
        workspace::usage::{ItemUse, Usage, UseFault},
    },
    store::{
        Store,
        error::Result,
        sql::{Db, sql},
        tenant::Tenant,
    },
};

/// How often one version was used by one app with one outcome.
#[derive(FromRow)]
pub struct UseDetail {
    pub version_number: i64,
    pub app: String,
    fault: String,
    pub uses: i64,
}

impl UseDetail {
    pub fn fault(&self) -> Option<UseFault> {
        UseFault::ALL.into_iter().find(|fault| fault.as_str() == self.fault)
    }
}

impl Store {
    /// The rows are written in order, so that two nodes cannot deadlock.
    pub(super) async fn add_details(&self, db: &mut Db, counts: &HashMap<ItemUse, Usage>) -> Result<()> {
        let (mut details, mut callers) = (BTreeMap::<_, i64>::new(), BTreeSet::new());
        for (key, usage) in counts.iter().filter(|(key, _)| key.item > 0) {
            let (workspace, fault) = (key.workspace.0, key.fault.map_or("", UseFault::as_str));
            *details
                .entry((
                    workspace,
                    key.item,
                    key.day,
                    key.version,
                    key.app.as_deref().unwrap_or_default(),
                    fault,
                ))
                .or_default() += usage.uses;
            let caller = self
                .keys
                .derive(&format!("caller {workspace} {} {}", key.item, key.caller));
            callers.insert((workspace, key.item, caller[..16].to_owned(), key.day));
        }
        for ((workspace, item, day, version, app, fault), uses) in details {
            let upsert = sql(
                "INSERT INTO detailed_uses SELECT id, $2, $3, $4, $5, $6, $7 FROM workspaces WHERE id = $1 \
                 ON CONFLICT (workspace_id, item_id, day, version_id, app, fault) \
                 DO UPDATE SET uses = detailed_uses.uses + $7",
            );
            upsert
                .bind(workspace)
                .bind(item)
                .bind(day)
                .bind(version)
                .bind(app)
                .bind(fault)
                .bind(uses)
                .execute(db)
                .await?;
        }
        for (workspace, item, caller, day) in callers {
            let upsert = sql(
                "INSERT INTO item_callers SELECT id, $2, $3, $4 FROM workspaces WHERE id = $1 \
                 ON CONFLICT (workspace_id, item_id, caller) DO UPDATE SET day = $4 WHERE item_callers.day < $4",
            );
            upsert
                .bind(workspace)
                .bind(item)
                .bind(caller)
                .bind(day)
                .execute(db)
                .await?;
        }
        Ok(())
    }
}

impl Tenant {
    pub async fn use_details(&mut self, item: i64, from: Timestamp) -> Result<Vec<UseDetail>> {
        let query = self.sql(
            "SELECT number AS version_number, app, fault, CAST(sum(uses) AS BIGINT) AS uses \
             FROM detailed_uses d JOIN versions ON versions.id = version_id \
             WHERE d.workspace_id = $1 AND d.item_id = $2 AND day >= $3 GROUP BY 1, 2, 3",
        );
        query.bind(item).bind(from).all(&mut self.db).await
    }

    pub async fn count_callers(&mut self, item: i64, from: Timestamp) -> Result<i64> {
        let query =
            self.sql("SELECT count(*) FROM item_callers WHERE workspace_id = $1 AND item_id = $2 AND day >= $3");
        query.bind(item).bind(from).integer(&mut self.db).await
    }
}
