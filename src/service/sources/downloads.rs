//! Downloading an uploaded source in pieces, as its SQLite file or as the rows of one table.

use super::{SourceService, databases::SourceView, expose::OpenTable};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        sql::{cell::Cell, expose, statement::Statement},
        validation::ValidationError,
    },
    service::error::{Result, ServiceError},
};

const ROWS_AT_ONCE: usize = 5000;

fn not_uploaded() -> ServiceError {
    ServiceError::NotFound("such upload".to_owned())
}

impl OpenTable {
    /// Only an upload's tables can be downloaded. Rows are read by row number, which a view does not have.
    pub fn can_be_downloaded(&self) -> bool {
        self.source.upload.is_some() && expose::has_row_numbers(self.source.engine, &self.table)
    }
}

impl SourceService {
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
        if !open.can_be_downloaded() {
            return Err(not_uploaded());
        }
        let (engine, number) = (open.source.engine, expose::ROW_NUMBER);
        let columns = open.table.quoted_columns(engine);
        let sql = format!(
            "SELECT {columns}, {number} FROM {} WHERE {number} > {after} ORDER BY {number}",
            open.table.quoted(engine)
        );
        let statement = Statement::parse(&sql, engine)?;
        let read = self.read_as(actor, &open.source.target, &statement, ROWS_AT_ONCE).await;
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
