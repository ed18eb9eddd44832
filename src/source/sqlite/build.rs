//! Builds SQLite databases: the demo's, one from a spreadsheet, and the copy of an uploaded one.

use std::path::Path;

use rusqlite::{Connection, ErrorCode, config::DbConfig, types::ToSqlOutput};

use super::render::stored;
use crate::model::{
    limits::size,
    reason::Reason,
    sql::{
        cell::Cell,
        engine::Engine,
        upload::{SheetColumn, SheetType},
    },
    validation::ValidationError,
};

const PAGE_BYTES: usize = 4096;

/// Makes a database from a script of Lectern's own. The file appears whole or not at all.
pub fn create(path: &Path, script: &str) -> Result<(), Box<dyn std::error::Error>> {
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let unfinished = path.with_extension(format!("{}.tmp", std::process::id()));
    Connection::open(&unfinished)?.execute_batch(&format!("BEGIN; {script} COMMIT;"))?;
    Ok(std::fs::rename(unfinished, path)?)
}

/// Writes an uploaded database to `path`, in a form that needs no write-ahead log beside it, and checks its integrity.
pub fn copy_uploaded(path: &Path, original: &Path) -> Result<(), ValidationError> {
    std::fs::copy(original, path)
        .map_err(|error| Reason::Unavailable.error(format!("the file cannot be written: {}", error.kind())))?;
    let check = || {
        let connection = Connection::open(path)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
        connection.execute_batch("PRAGMA ignore_check_constraints = ON; PRAGMA journal_mode = DELETE")?;
        connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))
    };
    match check() {
        Ok(verdict) if verdict == "ok" => Ok(()),
        _ => Err(Reason::UnreadableFile
            .error("this SQLite file is damaged or cut short; make a copy with VACUUM INTO and upload that")),
    }
}

/// Fills an empty file with tables, one after another. It sets an option of the whole process, so only a child uses it.
pub struct Builder {
    connection: Connection,
    max_bytes: usize,
    insert: String,
    indexes: Vec<String>,
}

impl Builder {
    pub fn new(path: &Path, max_bytes: usize) -> Result<Self, ValidationError> {
        let connection =
            Connection::open(path).map_err(|_| Reason::Unavailable.error("the database cannot be written"))?;
        let builder = Self {
            connection,
            max_bytes,
            insert: String::new(),
            indexes: Vec::new(),
        };
        // A large index is sorted on disk, and beside the database is the one place that is sure to be writable.
        let folder = path.parent().and_then(Path::to_str);
        builder
            .connection
            .pragma_update(None, "temp_store_directory", folder.unwrap_or_default())
            .map_err(|error| builder.explain(&error))?;
        // The file is of no use unless it is finished, so it needs no journal.
        builder.run(&format!(
            "PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; \
             PRAGMA max_page_count = {}; BEGIN",
            max_bytes / PAGE_BYTES + 16
        ))?;
        Ok(builder)
    }

    pub fn table(&mut self, name: &str, columns: &[SheetColumn]) -> Result<(), ValidationError> {
        let quote = |name: &str| Engine::Sqlite.dialect().quote(name);
        let declaration = |column: &SheetColumn| {
            let declared = match column.kind {
                SheetType::Text => "TEXT",
                SheetType::Integer => "INTEGER",
                SheetType::Number => "REAL",
                SheetType::Date => "DATE",
            };
            format!("{} {declared}", quote(&column.name))
        };
        self.insert = format!(
            "INSERT INTO {} VALUES ({})",
            quote(name),
            vec!["?"; columns.len()].join(", ")
        );
        // Index the likely keys, so that reading one row does not cost a scan.
        for (_, key) in columns
            .iter()
            .enumerate()
            .filter(|(index, column)| *index == 0 || column.name == "id")
        {
            let index = quote(&format!("{name} by {}", key.name));
            self.indexes.push(format!(
                "CREATE INDEX {index} ON {} ({});",
                quote(name),
                quote(&key.name)
            ));
        }
        self.run(&format!(
            "CREATE TABLE {} ({})",
            quote(name),
            Vec::from_iter(columns.iter().map(declaration)).join(", ")
        ))
    }

    pub fn row(&self, cells: &[Cell]) -> Result<(), ValidationError> {
        let values = rusqlite::params_from_iter(cells.iter().map(|cell| ToSqlOutput::Borrowed(stored(cell))));
        let inserted = self
            .connection
            .prepare_cached(&self.insert)
            .and_then(|mut insert| insert.execute(values));
        inserted.map(drop).map_err(|error| self.explain(&error))
    }

    pub fn finish(self) -> Result<(), ValidationError> {
        self.run(&format!("{} COMMIT", self.indexes.concat()))
    }

    fn run(&self, sql: &str) -> Result<(), ValidationError> {
        self.connection.execute_batch(sql).map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &rusqlite::Error) -> ValidationError {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Reason::LimitExceeded.error(format!(
                "the rows take more than the limit of {}, or the server's disk is full",
                size(self.max_bytes)
            )),
            _ => Reason::UnreadableFile.error(format!("the rows cannot be stored: {error}")),
        }
    }
}
