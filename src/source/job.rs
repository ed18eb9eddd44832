//! The jobs that a source runs, and the rows that it returns.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use serde::{Deserialize, Serialize};

use crate::model::{
    WorkspaceId,
    fair::Permit,
    json::parameters::Arguments,
    limits::Budget,
    sql::{cell::Cell, keyset::SortKey, signature::Signature, statement::Statement, truncate},
};

/// A statement to run.
pub struct Job<'a> {
    pub statement: &'a Statement,
    pub signature: &'a Signature,
    /// A parameter that is missing here binds NULL. On Postgres, the `caller_` values also become settings.
    pub values: &'a Arguments,
    pub budget: Budget,
    pub mode: &'a Mode,
}

/// How a job's statement is run.
#[derive(Debug)]
pub enum Mode {
    Read,
    /// Reads a statement that Lectern has written, and that limits its rows itself.
    LimitedRead,
    /// Runs the statement in one transaction, which is committed if `commit` is set and rolled back otherwise.
    Write {
        commit: bool,
    },
    /// Reads the statement's rows in this order, starting after the row whose sort key is `last`.
    Page {
        order: Vec<SortKey>,
        last: Option<Vec<Cell>>,
    },
    /// Reads the distinct values of one column that start with `prefix`, ignoring case. Only rows that match each pair
    /// of column and text in `equal` count.
    Values {
        column: String,
        prefix: String,
        equal: Vec<(String, String)>,
    },
}

/// The result of a job: as many rows as its budget allows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// There was at least one more row than the budget allowed.
    pub truncated: bool,
    /// The only row was too large, and its long values are cut. `truncated` is set too.
    pub is_cut: bool,
    pub affected: u64,
    /// Whether an oversized first row may be cut to fit. Keys and completions are of no use unless they are whole.
    cuts: bool,
    bytes: usize,
}

impl Rows {
    pub(super) fn for_mode(mode: &Mode) -> Self {
        Self {
            cuts: matches!(mode, Mode::Read | Mode::LimitedRead | Mode::Write { .. }),
            ..Self::default()
        }
    }

    /// Whether the next row would be cut to fit, rather than dropped.
    pub(super) fn may_cut(&self, budget: &Budget) -> bool {
        self.cuts && self.rows.is_empty() && !self.truncated && budget.rows > 0
    }

    pub(super) fn admit_cut(&mut self, mut row: Vec<Cell>, budget: &Budget) {
        truncate::row(&mut row, budget.bytes);
        (self.is_cut, self.truncated) = (true, true);
        self.rows.push(row);
    }

    /// Adds a row if the budget allows, and returns whether the caller should read more rows.
    pub(super) fn admit(&mut self, row: Vec<Cell>, budget: &Budget) -> bool {
        self.bytes += row.iter().map(Cell::least_size).sum::<usize>();
        if self.bytes > budget.bytes && self.may_cut(budget) {
            self.admit_cut(row, budget);
            return false;
        }
        self.truncated |= self.rows.len() >= budget.rows || self.bytes > budget.bytes;
        if !self.truncated {
            self.rows.push(row);
        }
        !self.truncated
    }

    pub fn index_of(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|name| name == column)
    }
}

/// The permits to run one query. An engine holds them until its work has really stopped.
pub(super) struct QueryPermit {
    /// The workspace whose share the query counts against.
    pub workspace: WorkspaceId,
    /// The workspace that has the source. Its followers share its connections.
    pub owner: WorkspaceId,
    pub signals: Arc<Signals>,
    pub _permits: Vec<Permit>,
}

/// Flags that a request shares with the engine that runs its query.
#[derive(Default)]
pub(super) struct Signals {
    pub stop: AtomicBool,
    /// This is set just before a commit. From then on the write may have taken effect, whatever error follows.
    pub committing: AtomicBool,
}

/// Tells the engine to stop when the request goes away or its time is up.
pub(super) struct StopOnDrop(pub Arc<Signals>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop.store(true, Ordering::SeqCst);
    }
}
