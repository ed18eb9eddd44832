//! Reads a spreadsheet of any kind with every cell as text, in a child process.

use std::io::Cursor;

use serde::{Deserialize, Serialize};

use super::spreadsheet;
use crate::{
    isolate::Task,
    model::{
        reason::Reason,
        sql::{
            cell::Cell,
            upload::{ReadChoices, SheetColumn, SheetType},
        },
        validation::ValidationError,
    },
};

const MAX_ROWS: usize = 100_000;

#[derive(Serialize, Deserialize)]
pub struct TextRows {
    pub(super) max_bytes: usize,
    pub(super) encoding: Option<String>,
    /// Unless this is empty, rows are kept only of tables that have one of these columns.
    pub(super) wanted: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tables {
    pub(super) tables: Vec<Table>,
    pub(super) notes: Vec<String>,
    wanted: Vec<String>,
    /// How many more bytes of rows may be kept.
    room: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Table {
    pub name: String,
    /// The headings, spelled as column names.
    pub headings: Vec<String>,
    /// The rows, each with its row number in the sheet.
    pub rows: Vec<(usize, Vec<String>)>,
}

impl spreadsheet::Sink for Tables {
    fn table(&mut self, name: &str, columns: &[SheetColumn]) -> Result<(), ValidationError> {
        let headings = columns.iter().map(|column| column.name.clone()).collect();
        self.tables.push(Table {
            name: name.to_owned(),
            headings,
            rows: Vec::new(),
        });
        Ok(())
    }

    fn row(&mut self, number: usize, cells: &[Cell]) -> Result<(), ValidationError> {
        let is_wanted =
            |table: &&mut Table| self.wanted.is_empty() || table.headings.iter().any(|name| self.wanted.contains(name));
        let Some(table) = self.tables.last_mut().filter(is_wanted) else {
            return Ok(());
        };
        let row = Vec::from_iter(cells.iter().map(|cell| cell.to_text().unwrap_or_default()));
        self.room = self
            .room
            .saturating_sub(row.iter().map(|text| text.len() + size_of::<String>()).sum());
        table.rows.push((number, row));
        match (self.room, table.rows.len()) {
            (1.., ..=MAX_ROWS) => Ok(()),
            _ => Err(Reason::LimitExceeded.error(format!(
                "it has more than {MAX_ROWS} rows, or more text than one upload may hold; split it up"
            ))),
        }
    }
}

impl Task for TextRows {
    const NAME: &str = "text rows";
    type Output = Tables;

    fn work(self, file: &[u8]) -> Result<Tables, ValidationError> {
        let read = |choices: &ReadChoices| {
            let mut tables = Tables {
                room: self.max_bytes,
                wanted: self.wanted.clone(),
                ..Tables::default()
            };
            spreadsheet::read("rows", &mut Cursor::new(file), choices, &mut tables).map(|report| (tables, report))
        };
        let choices = ReadChoices {
            encoding: self.encoding.clone(),
            ..ReadChoices::default()
        };
        let guessed = read(&choices)?.1.tables.into_iter().flat_map(|table| table.columns);
        let types = guessed.map(|column| (column.key, SheetType::Text)).collect();
        let (tables, report) = read(&ReadChoices { types, ..choices })?;
        let unread = report
            .unread
            .into_iter()
            .map(|(table, _)| format!("The sheet {table} has no headings, and is left out."));
        Ok(Tables {
            notes: report.notes.into_iter().chain(unread).collect(),
            ..tables
        })
    }
}

impl Table {
    pub fn column(&self, usual: &[&str]) -> Option<usize> {
        usual
            .iter()
            .find_map(|wanted| self.headings.iter().position(|heading| heading == wanted))
    }
}
