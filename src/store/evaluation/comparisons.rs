//! Each prompt's newest comparison. It is written as it runs, so that any node can show its progress or stop it.

use crate::{
    model::{
        evaluation::results::{ExampleResult, Subject},
        timestamp::Timestamp,
    },
    store::{
        error::Result,
        sql::Sql,
        tenant::{Tenant, WorkspaceTx},
    },
};

/// A run that has given no sign of life for this long has ended with its node.
const SILENT_SECONDS: i64 = 30;

pub struct Comparison {
    pub run: ComparisonRun,
    pub subject: Subject,
    pub results: Vec<ExampleResult>,
    /// This is `None` while it runs, empty if it came to its end, and otherwise says why it did not.
    pub ending: Option<String>,
    pub created_at: Timestamp,
}

/// Names one run, so that a run which has been replaced cannot write into its successor.
#[derive(Clone)]
pub struct ComparisonRun {
    pub item: i64,
    pub id: String,
}

impl Tenant {
    pub async fn comparison(&mut self, item: i64) -> Result<Option<Comparison>> {
        let query = self.sql(
            "SELECT run, subject, results, ending, created_at, alive_at FROM comparisons \
             WHERE workspace_id = $1 AND item_id = $2",
        );
        let found: Option<(String, String, String, Option<String>, i64, i64)> =
            query.bind(item).optional(&mut self.db).await?;
        let Some((id, subject, results, ending, created_at, alive_at)) = found else {
            return Ok(None);
        };
        let is_lost = Timestamp(alive_at).plus_seconds(SILENT_SECONDS).has_passed();
        Ok(Some(Comparison {
            run: ComparisonRun { item, id },
            subject: serde_json::from_str(&subject)?,
            results: results
                .lines()
                .map(serde_json::from_str)
                .collect::<serde_json::Result<_>>()?,
            ending: ending.or_else(|| is_lost.then(|| "The server stopped while it ran.".to_owned())),
            created_at: Timestamp(created_at),
        }))
    }

    /// Returns `false` if the run has ended or been replaced.
    async fn update_run(
        &mut self,
        run: &ComparisonRun,
        change: impl FnOnce(Sql<'static>) -> Sql<'static>,
    ) -> Result<bool> {
        let update = self.sql("UPDATE comparisons SET alive_at = $2").bind(Timestamp::now());
        let update = change(update).push_with(" WHERE workspace_id = $1 AND ending IS NULL AND item_id = $?", run.item);
        Ok(update
            .push_with(" AND run = $?", run.id.clone())
            .execute(&mut self.db)
            .await?
            > 0)
    }

    pub async fn keep_run_alive(&mut self, run: &ComparisonRun) -> Result<bool> {
        self.update_run(run, |update| update).await
    }

    pub async fn add_result(&mut self, run: &ComparisonRun, result: &ExampleResult) -> Result<bool> {
        let line = serde_json::to_string(result)? + "\n";
        self.update_run(run, |update| update.push_with(", results = results || $?", line))
            .await
    }

    pub async fn end_run(&mut self, run: &ComparisonRun, why: &str) -> Result<bool> {
        // The reason may quote a provider, and Postgres stores no NUL.
        self.update_run(run, |update| update.push_with(", ending = $?", why.replace('\0', "")))
            .await
    }
}

impl WorkspaceTx {
    pub async fn start_run(&mut self, run: &ComparisonRun, subject: &Subject) -> Result<()> {
        self.growth.bytes = true;
        let upsert = self.sql(
            "INSERT INTO comparisons VALUES ($1, $2, $3, $4, '', NULL, $5, $5) ON CONFLICT (workspace_id, item_id) \
             DO UPDATE SET run = $3, subject = $4, results = '', ending = NULL, created_at = $5, alive_at = $5",
        );
        let upsert = upsert
            .bind(run.item)
            .bind(run.id.as_str())
            .bind(serde_json::to_string(subject)?);
        upsert.bind(Timestamp::now()).execute(&mut self.db).await.map(drop)
    }
}
