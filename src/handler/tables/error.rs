//! Why a tool about tables has no result.

use crate::{
    handler::{json_table::TableError, query::QueryError},
    model::table::query::Mistake,
    source::SourceError,
};

/// The messages are sentences for the language model to read.
#[derive(Debug, thiserror::Error)]
pub enum TableToolError {
    #[error(transparent)]
    Mistake(#[from] Mistake),
    #[error("The query did not finish within its limit of {0} ms. Add conditions, or follow fewer links.")]
    TimedOut(u128),
    #[error("The query failed: {0}")]
    Query(QueryError),
    #[error("The rows cannot be written: {0}")]
    Rows(#[from] TableError),
}

impl From<QueryError> for TableToolError {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Source(SourceError::TimedOut(time)) => Self::TimedOut(time.as_millis()),
            other => Self::Query(other),
        }
    }
}
