//! Downloading an uploaded source in pieces, as its SQLite file or as the rows of one table.

use super::{SourceService, databases::SourceView};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        json::parameters::Arguments,
        sql::{
            cell::Cell,
            statement::Statement,
            table::{ROW_NUMBER, Table},
            upload::Upload,
        },
        table::sql::Sql,
        validation::{ValidationError, quote},
    },
    service::error::{Result, ServiceError},
    source::SourceTarget,
};

const ROWS_AT_ONCE: usize = 5000;

fn not_uploaded() -> ServiceError {
    ServiceError::NotFound("such upload".to_owned())
}

/// One table of an upload.
pub struct OpenTable {
    pub upload: Upload,
    pub table: Table,
    target: SourceTarget,
}

impl SourceService {
    /// Finds a table to download. Its rows are read by their numbers, which a view does not have.
    pub async fn open_table(&self, actor: &WorkspaceActor, source: &str, label: &str) -> Result<OpenTable> {
        let source = self.source_named(actor, source).await?;
        let upload = source.upload.clone().ok_or_else(not_uploaded)?;
        let mut tables = self.readable_tables(&source).await?.into_iter();
        let table = tables.find(|table| table.label() == label && table.has_row_numbers(source.engine));
        Ok(OpenTable {
            upload,
            table: table.ok_or_else(|| ServiceError::NotFound(format!("table {}", quote(label))))?,
            target: source.target,
        })
    }

    /// Returns one part of the upload's SQLite file, counted from 0, or `None` after the last.
    pub async fn upload_part(
        &self,
        actor: &WorkspaceActor,
        source: &SourceView,
        number: i64,
    ) -> Result<Option<Vec<u8>>> {
        let upload = source.upload.as_ref().ok_or_else(not_uploaded)?;
        Ok(self
            .store
            .tenant_as(actor, Role::Editor)?
            .file_part(&upload.file, number)
            .await?)
    }

    /// Returns the next rows after row number `after`, each with its number. The result is empty at the end.
    pub async fn upload_rows(
        &self,
        actor: &WorkspaceActor,
        open: &OpenTable,
        after: i64,
    ) -> Result<Vec<(i64, Vec<Cell>)>> {
        let (engine, number) = (open.target.engine, ROW_NUMBER);
        let columns = open.table.quoted_columns(engine);
        let sql = format!(
            "SELECT {columns}, {number} FROM {} WHERE {number} > {after} ORDER BY {number}",
            open.table.quoted(engine)
        );
        let sql = Sql {
            statement: Statement::parse(&sql, engine)?,
            values: Arguments::new(),
        };
        let read = self
            .items
            .probe(actor, &open.target)
            .read(sql, ROWS_AT_ONCE, None)
            .await;
        let read = read.map_err(|error| ValidationError::new("", error.to_string()))?;
        if read.is_cut {
            return Err(
                ValidationError::new("", "a row is too large for a CSV file; download the whole source").into(),
            );
        }
        let numbered = |mut row: Vec<Cell>| {
            if let Some(Cell::Integer(number)) = row.pop() {
                Some((number, row))
            } else {
                None
            }
        };
        Ok(read.rows.into_iter().filter_map(numbered).collect())
    }
}
