//! Validates an item's SQL statement and its result columns, and works out the limits for running it.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::metadata::StatementUse;
use crate::model::{
    item::definition::{ColumnKind, ColumnType, Query, Returns},
    limits::{Budget, Limits},
    sql::{engine::Engine, statement::Statement},
    text::placeholder::Text,
    validation::{ValidationError, quote, require},
};

/// The statement of a tool, a template or a resource, and how its rows are read.
#[derive(Debug)]
pub struct QueryPlan {
    pub statement: Statement,
    pub returns: Returns,
    pub column_types: IndexMap<String, ColumnType>,
    max_rows: Option<usize>,
    max_bytes: Option<usize>,
    timeout_ms: Option<u32>,
}

impl QueryPlan {
    pub fn of(
        query: &Query,
        default_returns: Returns,
        engine: Engine,
        declared: &HashSet<&str>,
    ) -> Result<Self, ValidationError> {
        for (name, column) in &query.columns {
            let fits = column.scale.is_none() || column.kind == ColumnKind::Decimal;
            require(fits, format!("columns.{name}.scale"), "only a decimal has a scale")?;
        }
        let statement = statement("sql", query.sql.as_deref().unwrap_or_default(), engine, declared)?;
        Ok(Self::with_statement(statement, query, default_returns))
    }

    pub(super) fn with_statement(statement: Statement, query: &Query, default_returns: Returns) -> Self {
        Self {
            statement,
            returns: query.returns.unwrap_or(default_returns),
            column_types: query.columns.clone(),
            max_rows: query.max_rows,
            max_bytes: query.max_bytes,
            timeout_ms: query.timeout_ms,
        }
    }

    pub fn budget(&self, limits: &Limits, default_bytes: usize) -> Budget {
        let rows = match self.returns {
            Returns::Row | Returns::Value => 1,
            Returns::Rows | Returns::Content => self
                .max_rows
                .map_or(limits.query_rows, |n| n.min(limits.max_query_rows)),
        };
        Budget {
            rows,
            bytes: self
                .max_bytes
                .map_or(default_bytes, |bytes| bytes.min(limits.max_query_bytes)),
            time: limits.time(self.timeout_ms),
        }
    }

    pub(super) fn check_columns(&self, columns: &[String]) -> Result<(), ValidationError> {
        self.column_types
            .keys()
            .try_for_each(|name| require_column(&format!("columns.{name}"), name, columns))
    }
}

pub(super) fn statement(
    field: &str,
    sql: &str,
    engine: Engine,
    declared: &HashSet<&str>,
) -> Result<Statement, ValidationError> {
    let statement = Statement::parse(sql, engine).map_err(|error| error.within(field))?;
    if let Some(name) = statement.arguments().find(|name| !declared.contains(name)) {
        return Err(ValidationError::new(
            field,
            format!("the statement uses :{name}, which is not declared"),
        ));
    }
    Ok(statement)
}

pub(super) fn check_result(usage: &StatementUse<'_>, columns: &[String]) -> Result<(), ValidationError> {
    require(
        usage.writes || !columns.is_empty(),
        &usage.field,
        "the statement returns no columns",
    )?;
    let mut seen = HashSet::new();
    match columns.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(ValidationError::new(
            &usage.field,
            format!("two columns are named {}; rename one with AS", quote(name)),
        )),
        None => Ok(()),
    }
}

pub(super) fn require_column(field: &str, name: &str, columns: &[String]) -> Result<(), ValidationError> {
    let message = || {
        format!(
            "the statement has no column {}; it has {}",
            quote(name),
            columns.join(", ")
        )
    };
    if columns.iter().any(|column| column == name) {
        Ok(())
    } else {
        Err(ValidationError::new(field, message()))
    }
}

/// Checks that every placeholder is known, since a misspelt one would silently render as nothing.
pub(super) fn check_placeholders(field: &str, text: &Text, known: &HashSet<&str>) -> Result<(), ValidationError> {
    match text.uses().find(|(name, _)| !known.contains(name)) {
        Some((name, _)) => Err(ValidationError::new(
            field,
            format!("{{{{{name}}}}} is neither a column nor a parameter"),
        )),
        None => Ok(()),
    }
}
