//! One statement of a job, in the form that every engine runs.

use super::{
    compose::Composed,
    job::{Job, Mode},
};
use crate::model::{json::parameters::Arguments, limits::Budget};

/// One statement of a job, as an engine gets it.
pub(super) struct BackendRequest<'a> {
    pub sql: Composed,
    pub budget: Budget,
    /// For a write, this says whether to commit it. It is `None` for a read.
    pub commit: Option<bool>,
    pub values: Option<&'a Arguments>,
    pub is_page: bool,
    /// The statement limits its rows itself.
    pub has_limit: bool,
}

impl<'a> BackendRequest<'a> {
    pub fn new(sql: Composed, job: &Job<'a>) -> Self {
        let commit = if let Mode::Write { commit } = job.mode {
            Some(*commit)
        } else {
            None
        };
        Self {
            sql,
            budget: job.budget,
            commit,
            values: Some(job.values),
            is_page: matches!(job.mode, Mode::Page { .. }),
            has_limit: matches!(job.mode, Mode::Page { .. } | Mode::LimitedRead),
        }
    }
}
