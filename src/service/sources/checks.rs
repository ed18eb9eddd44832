//! Checking published items against their source: in the background, after a call has failed, and before a replacement.

use std::{
    collections::{HashMap, HashSet},
    ops::Bound,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{sync::OnceCell, task::JoinSet};

use super::{SourceService, databases::SourceView};
use crate::{
    auth::{Caller, WorkspaceActor},
    catalog::{Catalog, Item, target_of},
    handler::RequestContext,
    model::{
        WorkspaceId,
        item::{
            defect::{Defect, Finding},
            definition::Body,
            kind::Kind,
            reference::ReferencePurpose,
        },
        json::parameters::Arguments,
        limits::Budget,
        sql::{
            signature::Signature,
            statement::{Piece, Statement},
            table::Table,
        },
        table::{exposed::ExposedTable, shape::TableShape, sql::TableSql},
        timestamp::Timestamp,
    },
    protocol::RpcError,
    service::{error::Result, items::resolve},
    source::{Job, Mode, SourceError, SourceTarget},
    store::{self, SourceRecord},
};

/// A node runs at most this many background checks at once, and at most one for each workspace.
const MAX_CONCURRENT_CHECKS: usize = 4;
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// After a check that failed calls set off, further failures set off no other check of that source for this long.
const COOLDOWN: Duration = Duration::from_secs(10);
/// A source with a broken item is checked this many times as often, so that the finding clears soon after the repair.
const BROKEN_CHECK_FACTOR: u32 = 30;
/// A check in the background that takes longer leaves the earlier findings as they are.
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(120);
/// A page waits this long for a check before leaving it to the background.
const PAGE_TIMEOUT: Duration = Duration::from_secs(3);

/// One source, and the catalog whose items are tried on it.
struct SourceCheck<'a> {
    service: &'a SourceService,
    context: RequestContext<'a>,
    source: &'a SourceRecord,
    target: SourceTarget,
    /// The source's tables, which are read when the first table item is checked.
    tables: OnceCell<Vec<Table>>,
}

fn wrapped(before: &str, statement: &Statement, after: String) -> Statement {
    Statement {
        pieces: [
            &[Piece::Sql(before.to_owned())],
            &statement.pieces[..],
            &[Piece::Sql(after)],
        ]
        .concat(),
    }
}

fn needs_caller(statement: &Statement) -> bool {
    statement.caller_keys().next().is_some()
}

impl SourceCheck<'_> {
    /// Returns whether the statement gives any row when its parameters are NULL.
    async fn finds_any(&self, statement: &Statement, signature: &Signature) -> std::result::Result<bool, SourceError> {
        let limits = &self.service.limits;
        let budget = Budget {
            rows: 0,
            bytes: limits.max_query_bytes,
            time: limits.time(None),
        };
        let job = Job {
            statement,
            signature,
            values: &Arguments::new(),
            budget,
            mode: &Mode::Read,
        };
        Ok(self.service.runner.run(&self.target, job).await?.truncated)
    }

    /// Checks that the source still accepts the item's statements, and that their columns still fit.
    async fn check_statements(&self, item: &Item) -> std::result::Result<(), Defect> {
        if item.definition.writes() && !self.source.writable {
            return Err(Defect::Rejected(
                "the source does not let tools change its rows".to_owned(),
            ));
        }
        let metadata =
            self.service
                .items
                .describe(&self.target, &item.plan)
                .await
                .map_err(|(_, error)| match error {
                    SourceError::Unreachable(why) => Defect::SourceDown(why),
                    SourceError::TimedOut(_) => Defect::SourceDown("it does not answer in time".to_owned()),
                    other => Defect::of_rejection(&other.to_string()),
                })?;
        let (before, after) = (item.metadata.of("sql"), metadata.of("sql"));
        if item.as_tool().is_some() && (&before.columns, &before.types) != (&after.columns, &after.types) {
            return Err(Defect::ColumnsChanged);
        }
        item.plan
            .check_metadata(&metadata)
            .map_err(|problem| Defect::Rejected(problem.message))?;
        let checks_rights_when_run = self.source.engine.dialect().checks_rights_when_run;
        for usage in item
            .plan
            .statements()
            .iter()
            .filter(|usage| !usage.writes && checks_rights_when_run)
        {
            let empty_query = wrapped("SELECT 1 FROM (", usage.statement, "\n) AS checked LIMIT 0".to_owned());
            if let Err(SourceError::Rejected(why)) = self.finds_any(&empty_query, metadata.of(&usage.field)).await
                && why.contains("permission denied")
            {
                return Err(Defect::Rejected(why));
            }
        }
        Ok(())
    }

    /// Checks that a table still has the types and the unique keys that its queries count on. With `checks_keys`, a key
    /// that the database does not keep unique is checked on the rows.
    async fn check_table(&self, table: &ExposedTable, checks_keys: bool) -> std::result::Result<(), Defect> {
        let Ok(tables) = self
            .tables
            .get_or_try_init(|| self.service.runner.tables(&self.target))
            .await
        else {
            return Ok(());
        };
        let now = tables
            .iter()
            .find(|now| now.full_name() == table.shape.name)
            .map(|now| TableShape::of(now, table.engine));
        if now.is_some_and(|now| !table.shape.still_fits(&now, table.used_columns())) {
            return Err(Defect::ColumnsChanged);
        }
        if checks_keys && !table.key.is_empty() && !table.shape.keeps_unique(table.item.key()) {
            let repeating = TableSql::unfiltered(table).repeating(&table.key).statement;
            if self.finds_any(&repeating, &Signature::default()).await == Ok(true) {
                return Err(Defect::BadKeys);
            }
        }
        Ok(())
    }

    /// Checks that a template's listing runs and, with `checks_keys`, that every row has a key of its own.
    async fn check_listing(&self, item: &Item, checks_keys: bool) -> std::result::Result<(), Defect> {
        let Some((template, listing)) = item
            .as_readable()
            .and_then(|plan| plan.template().zip(plan.listing.as_ref()))
        else {
            return Ok(());
        };
        if needs_caller(&listing.statement) {
            return Ok(());
        }
        // Ignore a missing parameter: a row-level policy may read a value that only real callers have.
        if let Err(why) = self.context.first_rows(item, 1).await
            && !why.to_string().contains("unrecognized configuration parameter")
        {
            return Err(Defect::Rejected(format!("the listing failed: {why}")));
        }
        let (engine, listed) = (self.source.engine, item.metadata.columns_of("list"));
        let variables = template
            .variables()
            .filter(|(name, _)| listed.iter().any(|column| column == name));
        let key = Vec::from_iter(variables.map(|(name, _)| engine.dialect().quote(name))).join(", ");
        let required = template.variables().filter(|(_, required)| *required);
        let lacking: String = required
            .map(|(name, _)| format!(" OR {} IS NULL", engine.dialect().quote(name)))
            .collect();
        let end = format!("\n) AS listed GROUP BY {key} HAVING count(*) > 1{lacking}");
        let bad_keys_query = wrapped("SELECT 1 FROM (", &listing.statement, end);
        let has_bad_keys = checks_keys && self.finds_any(&bad_keys_query, &Signature::default()).await == Ok(true);
        if has_bad_keys { Err(Defect::BadKeys) } else { Ok(()) }
    }

    /// Returns whether the row at `uri` no longer exists. It is false where the rows depend on the caller, since the
    /// check is no real caller.
    async fn is_row_gone(&self, template: &Item, uri: &str) -> bool {
        let query = template.as_readable().and_then(|plan| plan.query());
        let is_filtered = template.as_table().is_some_and(|table| !table.shape.filters.is_empty());
        if is_filtered || query.is_none_or(|query| needs_caller(&query.statement)) {
            return false;
        }
        matches!(self.context.read(uri).await, Err(RpcError::NotFound(_)))
            && (!self.target.engine.sees_whole_caller()
                || self
                    .context
                    .first_rows(template, 1)
                    .await
                    .is_ok_and(|rows| !rows.is_empty()))
    }
}

impl SourceService {
    /// Checks every published item that reads the source, and the prompts that attach its rows. `checks_keys` reads
    /// every listed row, which suits an upload but is too much to ask of a database again and again.
    pub async fn check_readers(
        &self,
        catalog: &Arc<Catalog>,
        source: &SourceRecord,
        checks_keys: bool,
    ) -> Vec<Finding> {
        let (catalog, caller) = (&catalog.alone(), Caller::checker(&catalog.workspace));
        let (context, target) = (
            self.handler.begin_check(catalog.clone(), &caller),
            target_of(caller.workspace, source),
        );
        let check = SourceCheck {
            service: self,
            context,
            source,
            target,
            tables: OnceCell::new(),
        };
        let of_kind = |kind| {
            catalog
                .items(kind, Bound::Unbounded, &caller.grant)
                .map(|(_, item)| item)
        };
        let reads_it = |item: &&Item| item.definition.query.source.as_ref() == Some(&source.name);
        let (mut findings, mut down) = (Vec::new(), None);
        for item in Vec::from_iter(Kind::ALL.into_iter().flat_map(of_kind).filter(reads_it)) {
            let checked = async {
                down.clone().map_or(Ok(()), Err)?;
                check.check_statements(item).await?;
                match item.as_table() {
                    Some(table) => check.check_table(table, checks_keys).await,
                    None => check.check_listing(item, checks_keys).await,
                }
            };
            if let Err(defect) = checked.await {
                down = Some(defect.clone()).filter(|defect| matches!(defect, Defect::SourceDown(_)));
                findings.push(Finding {
                    version: item.version,
                    defect,
                });
            }
        }
        if down.is_some() {
            return findings;
        }
        let attaches =
            |item: &&Item| matches!(&item.definition.body, Body::Prompt(prompt) if !prompt.messages.is_empty());
        for prompt in Vec::from_iter(of_kind(Kind::Prompt).filter(attaches)) {
            let references = prompt.definition.references();
            for reference in references
                .iter()
                .filter(|one| one.fixed_start.is_none() && one.purpose != ReferencePurpose::Link)
            {
                let uri = reference.target.as_str();
                if let Some(template) = resolve::target(catalog, &reference.target, &caller.grant).filter(reads_it)
                    && check.is_row_gone(template, uri).await
                {
                    findings.push(Finding {
                        version: prompt.version,
                        defect: Defect::RowGone(uri.to_owned()),
                    });
                }
            }
        }
        findings
    }

    /// Returns when the source's next check is due. An upload changes only when it is replaced, so one that works is
    /// not checked again.
    pub(super) fn next_check(&self, source: &SourceRecord, findings: &[Finding]) -> Timestamp {
        let seconds = match (findings.is_empty(), &source.upload) {
            (true, Some(_)) => return store::NEVER,
            (false, None) => self.limits.check_seconds.div_ceil(BROKEN_CHECK_FACTOR),
            _ => self.limits.check_seconds,
        };
        Timestamp::now().plus_seconds(seconds.into())
    }

    async fn check_source(&self, workspace: WorkspaceId, name: &str, if_due: bool) -> store::Result<()> {
        let (mut tenant, until) = (
            self.store.tenant(workspace),
            Timestamp::now().plus_seconds(self.limits.check_seconds.into()),
        );
        let Some(claim) = tenant.claim_check(name, until, if_due).await? else {
            return Ok(());
        };
        let Some(source) = tenant.source(name).await? else {
            return Ok(());
        };
        let catalog = self.catalogs.latest(workspace).await?;
        let is_suspended = catalog.workspace.hosting.suspended;
        let findings = if is_suspended {
            Vec::new()
        } else {
            self.check_readers(&catalog, &source, source.upload.is_some()).await
        };
        tenant
            .record_check(claim, &findings, self.next_check(&source, &findings))
            .await
    }

    /// Checks a database source now, for a page that shows the result. A slow source is left to the background.
    pub async fn check_now(&self, actor: &WorkspaceActor, source: &SourceView) -> Result<()> {
        let workspace = actor.workspace.id;
        if source.upload.is_none() {
            match tokio::time::timeout(PAGE_TIMEOUT, self.check_source(workspace, &source.name, false)).await {
                Ok(checked) => checked?,
                Err(_) => self.handler.suspects.note(workspace, &source.name),
            }
        }
        Ok(())
    }

    /// Runs the background checks of sources that are due or whose calls have failed. It never returns.
    pub async fn keep_checking(self: Arc<Self>) {
        let (mut running, mut busy, mut cooling_down) = (JoinSet::new(), HashMap::new(), HashMap::new());
        loop {
            self.handler.suspects.wait(POLL_INTERVAL).await;
            while let Some(done) = running.try_join_next_with_id() {
                busy.remove(&done.map_or_else(|error| error.id(), |(id, ())| id));
            }
            cooling_down.retain(|_, since: &mut Instant| since.elapsed() < COOLDOWN);
            let suspects = self
                .handler
                .suspects
                .all()
                .into_iter()
                .filter(|suspect| !cooling_down.contains_key(suspect));
            let suspects = Vec::from_iter(suspects.map(|suspect| (suspect, false)));
            // Ignore an error from the store below: the feed already reports a store that is out of reach.
            let latest = Timestamp::now().plus_seconds(self.limits.check_seconds.into());
            let due = self
                .store
                .due_checks(latest, 100)
                .await
                .unwrap_or_default()
                .into_iter()
                .map(|source| (source, true));
            let mut taken = HashSet::<WorkspaceId>::from_iter(busy.values().copied());
            for ((workspace, name), if_due) in suspects.into_iter().chain(due) {
                if busy.len() == MAX_CONCURRENT_CHECKS || !taken.insert(workspace) {
                    continue;
                }
                if !if_due {
                    self.handler.suspects.clear(workspace, &name);
                    cooling_down.insert((workspace, name.clone()), Instant::now());
                }
                let service = self.clone();
                let task = running.spawn(async move {
                    let checked =
                        tokio::time::timeout(BACKGROUND_TIMEOUT, service.check_source(workspace, &name, if_due));
                    if let Ok(Err(error)) = checked.await {
                        tracing::warn!(%error, "cannot check the items of a source");
                    }
                });
                busy.insert(task.id(), workspace);
            }
        }
    }
}
