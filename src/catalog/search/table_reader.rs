//! Reads an uploaded table for search, page by page.

use std::{hash::BuildHasher, sync::Arc};

use foldhash::quality::FixedState;

use crate::model::WorkspaceId;
use crate::{
    catalog::{item::Item, layer::Layer},
    model::{
        limits::{Budget, Limits},
        sql::{cell::Cell, signature::Signature},
        table::{
            exposed::ExposedTable,
            sql::{SearchedColumns, Sql},
        },
    },
    source::{Job, Mode, QueryRunner, Rows, SourceError, SourceTarget},
};

/// The values by which a row is found again. Nearly always that is one number.
#[derive(Clone, PartialEq)]
pub(super) enum Locator {
    Number(i64),
    Cells(Box<[Cell]>),
}

/// A table whose rows are searched, and the edition of the upload that it reads.
#[derive(Clone)]
pub struct SearchedTable {
    pub exposed: Arc<ExposedTable>,
    pub(super) target: SourceTarget,
}

pub(super) struct TableReader {
    pub runner: Arc<QueryRunner>,
    pub limits: Arc<Limits>,
}

impl Locator {
    pub fn of(cells: &[Cell]) -> Self {
        match cells {
            [Cell::Integer(number)] => Self::Number(*number),
            cells => Self::Cells(cells.into()),
        }
    }

    fn cells(&self) -> Vec<Cell> {
        match self {
            Self::Number(number) => vec![Cell::Integer(*number)],
            Self::Cells(cells) => cells.to_vec(),
        }
    }

    /// Returns a number that is equal for equal locators. Cells can hold floats, which have no hash.
    pub fn digest(&self) -> u64 {
        match self {
            Self::Number(number) => number.cast_unsigned(),
            Self::Cells(cells) => FixedState::default().hash_one(format!("{cells:?}")),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Number(_) => size_of::<Self>(),
            Self::Cells(cells) => size_of::<Self>() + cells.iter().map(Cell::weight).sum::<usize>(),
        }
    }
}

impl SearchedTable {
    /// Returns `None` unless the item is a table of an upload. A database's rows change without notice, so an index of
    /// them would go stale.
    pub fn of(layer: &Layer, item: &Item) -> Option<Self> {
        let (target, _) = layer
            .source_of(&item.definition)
            .filter(|(target, _)| target.upload_id().is_some())?;
        Some(Self {
            exposed: item.as_table()?.clone(),
            target,
        })
    }

    pub fn is_filtered(&self) -> bool {
        !self.exposed.shape.filters.is_empty()
    }

    pub fn columns(&self) -> SearchedColumns<'_> {
        SearchedColumns::of(&self.exposed)
    }
}

impl TableReader {
    /// Reads up to `rows` rows of one of the table's statements, after the row with this locator.
    pub async fn page(
        &self,
        asker: WorkspaceId,
        table: &SearchedTable,
        sql: &Sql,
        after: Option<&Locator>,
        rows: usize,
    ) -> Result<Rows, SourceError> {
        let job = Job {
            statement: &sql.statement,
            signature: &Signature::default(),
            values: &sql.values,
            budget: Budget {
                rows,
                bytes: self.limits.max_query_bytes,
                time: self.limits.time(None),
            },
            mode: &Mode::Page {
                order: table.columns().order(),
                last: after.map(Locator::cells),
            },
        };
        let page = self.runner.run_for(asker, &table.target, job).await?;
        if page.truncated && page.rows.is_empty() {
            return Err(SourceError::Rejected("one of its rows is too large".to_owned()));
        }
        Ok(page)
    }
}
