//! Reads spreadsheets as typed tables. Each sheet is read once to find its headings, once to survey its columns and
//! once to convert its rows, so only one row is held at a time.

mod cells;
mod column;
pub mod csv_out;
mod date;
mod delimited;
mod footer;
mod grid;
mod header;
mod naming;
mod number;
mod readings;
mod workbook;

use std::collections::HashSet;

pub use self::grid::SAY_WHICH_ROW;
use self::{
    cells::CellReader,
    column::{ColumnSurvey, SheetConventions},
    delimited::Delimited,
    grid::{Grid, MAX_COLUMNS, RawCell, RawRow},
    header::Headings,
    naming::{column_names, distinct_name},
    workbook::Workbook,
};
use super::{
    encoding::{self, Rereadable, TextFile},
    error::unreadable,
};
use crate::model::{
    reason::Reason,
    sql::{
        cell::Cell,
        upload::{Footer, ReadChoices, SheetColumn, SheetTable, UploadReport},
    },
    text::names,
    validation::{ValidationError, quote, shortened},
};

const MAX_SHEETS: usize = 200;

const SAMPLE_ROWS: usize = 8;
const SAMPLE_BYTES: usize = 80;

/// Receives the tables and their rows as they are read.
pub trait Sink {
    fn table(&mut self, name: &str, columns: &[SheetColumn]) -> Result<(), ValidationError>;
    /// Receives a row of the latest table. `number` is the row number that the sheet shows.
    fn row(&mut self, number: usize, cells: &[Cell]) -> Result<(), ValidationError>;
}

/// Reads each table of a workbook or a delimited file into `sink`. `name` names the table of a delimited file.
pub fn read(
    name: &str,
    file: &mut dyn Rereadable,
    choices: &ReadChoices,
    sink: &mut dyn Sink,
) -> Result<UploadReport, ValidationError> {
    let mut reading = SheetReader {
        choices,
        sink,
        report: UploadReport::default(),
    };
    if Workbook::is_one(file.fill_buf().map_err(unreadable)?) {
        reading.workbook(file)?;
    } else {
        reading.delimited(name, file)?;
    }
    let mut report = reading.report;
    if report.tables.is_empty() {
        return Err(report.unread.drain(..).next().map_or_else(
            || Reason::UnreadableFile.error("the file has nothing in it"),
            |(_, why)| Reason::AmbiguousFile.error(why),
        ));
    }
    Ok(report)
}

struct SheetReader<'a> {
    choices: &'a ReadChoices,
    sink: &'a mut dyn Sink,
    report: UploadReport,
}

impl SheetReader<'_> {
    /// A workbook is compressed, and is held whole.
    fn workbook(&mut self, file: &mut dyn Rereadable) -> Result<(), ValidationError> {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(unreadable)?;
        let (mut workbook, choices) = (Workbook::open(&bytes)?, self.choices);
        let (sheets, mut taken) = (workbook.sheets(), HashSet::new());
        if sheets.len() > MAX_SHEETS {
            return Err(Reason::LimitExceeded.error(format!("the workbook has more than {MAX_SHEETS} sheets")));
        }
        for (index, (title, is_visible)) in sheets.iter().enumerate() {
            let table = distinct_name(title, &format!("sheet_{}", index + 1), &mut taken);
            let is_first = self.report.tables.is_empty() && self.report.unread.is_empty();
            let header_row = choices
                .header_rows
                .get(&table)
                .or(choices.header_rows.get("").filter(|_| is_first))
                .copied();
            let is_included = *is_visible || choices.includes_hidden;
            let read = if is_included {
                let sheet = workbook.sheet(title, choices.includes_hidden);
                sheet.and_then(|mut sheet| self.sheet(&table, &format!("{table}."), header_row, &mut sheet))
            } else {
                self.report.has_hidden = true;
                Ok(false)
            };
            let left_out = |why: &str| format!("The sheet {} is {why}, and is left out.", quote(title));
            let in_sheet =
                |error: ValidationError| error.reason.error(format!("in the sheet {}, {error}", quote(title)));
            match read.map_err(in_sheet) {
                Ok(true) => {}
                Ok(false) => self
                    .report
                    .notes
                    .push(left_out(if is_included { "empty" } else { "hidden" })),
                // Skip a sheet without clear headings, so that scratch work does not block the other sheets.
                Err(error) if error.reason == Reason::AmbiguousFile => self.report.unread.push((table, error.message)),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn delimited(&mut self, name: &str, file: &mut dyn Rereadable) -> Result<(), ValidationError> {
        let text = TextFile::open(file, self.choices.encoding.as_deref())?;
        self.report.notes.extend(text.guess.map(encoding::guess_note));
        self.report.guessed_encoding = text.guess.map(str::to_owned);
        let (name, header_row) = (
            distinct_name(name, "data", &mut HashSet::new()),
            self.choices.header_rows.get("").copied(),
        );
        self.sheet(&name, "", header_row, &mut Delimited::new(text, header_row)?)
            .map(drop)
    }

    /// Reads one sheet into the sink. Returns `false` if the sheet is empty.
    fn sheet(
        &mut self,
        name: &str,
        key_prefix: &str,
        header_row: Option<usize>,
        grid: &mut dyn Grid,
    ) -> Result<bool, ValidationError> {
        let Some(Headings {
            row: mut headings,
            has_rows_above,
            units,
        }) = header::find(grid, header_row)?
        else {
            return Ok(false);
        };
        if has_rows_above {
            self.report.notes.push(format!(
                "The headings of {name} are in row {}. What is above them is left out.",
                headings.number
            ));
        }
        if let Some(number) = units {
            self.report
                .notes
                .push(format!("Row {number} of {name} holds units, and is left out."));
            headings.number = number;
        }
        let (surveys, footer) = self.survey(name, grid, &headings)?;
        grid.report(name, &mut self.report);
        if let Some(footer) = &footer {
            self.report.has_footer = true;
            let start = footer
                .cells
                .iter()
                .map(RawCell::text)
                .find(|text| !text.is_empty())
                .unwrap_or_default();
            self.report.notes.push(format!(
                "Row {} of {name}, {}, is taken for a footer. It and what follows are left out.",
                footer.number,
                quote(&start)
            ));
        }
        let habits = SheetConventions::of(&surveys, self.choices, grid);
        let heading = |index: usize| headings.cells.get(index).map(RawCell::text).unwrap_or_default();
        let used = Vec::from_iter(
            surveys
                .iter()
                .enumerate()
                .filter(|(index, survey)| !survey.is_empty() || !heading(*index).is_empty()),
        );
        let ReadChoices { renamed, earlier, .. } = self.choices;
        let known = renamed
            .iter()
            .chain(earlier.headings.iter().filter(|(key, _)| !renamed.contains_key(*key)));
        let known = known.filter_map(|(key, heading)| Some((key.strip_prefix(key_prefix)?, heading.as_str())));
        let known =
            Vec::from_iter(known.filter(|(name, _)| !name.is_empty() && name.chars().all(names::is_identifier_part)));
        let names = column_names(&Vec::from_iter(used.iter().map(|(index, _)| heading(*index))), &known);
        let (mut columns, mut readers) = (Vec::new(), Vec::<(usize, CellReader)>::new());
        for ((index, survey), name) in used.into_iter().zip(names) {
            let key = format!("{key_prefix}{name}");
            let reader = survey.reader(&key, self.choices.types.get(&key).copied(), &habits, &mut self.report);
            columns.push(SheetColumn {
                name,
                key,
                heading: heading(index),
                kind: reader.kind,
                guess: survey.guess(),
            });
            readers.push((index, reader));
        }

        self.sink.table(name, &columns)?;
        let mut table = SheetTable {
            name: name.to_owned(),
            columns,
            rows: 0,
            sample: Vec::new(),
        };
        let end = footer.map_or(usize::MAX, |footer| footer.number);
        grid.each_row(&mut |row| {
            if is_data(&row, &headings) && row.number < end {
                let cell = |(index, reader): &(usize, CellReader)| {
                    row.cells.get(*index).map_or(Cell::Null, |raw| reader.cell(raw))
                };
                let cells: Vec<Cell> = readers.iter().map(cell).collect();
                table.rows += 1;
                table
                    .sample
                    .extend((table.rows <= SAMPLE_ROWS).then(|| cells.iter().map(sample_text).collect()));
                self.sink.row(row.number, &cells)?;
            }
            Ok(true)
        })?;
        if table.rows == 0 {
            self.report
                .notes
                .push(format!("There are no rows below the headings of {name}."));
        }
        self.report.tables.push(table);
        Ok(true)
    }

    /// Collects statistics for each column. Also returns the first row of the footer, if there is one.
    fn survey(
        &mut self,
        name: &str,
        grid: &mut dyn Grid,
        headings: &RawRow,
    ) -> Result<(Vec<ColumnSurvey>, Option<RawRow>), ValidationError> {
        let width = if grid.is_plain_text() {
            headings.cells.len()
        } else {
            MAX_COLUMNS
        };
        let mut surveys = Vec::from_iter((0..width).map(|_| ColumnSurvey::new(grid)));
        // Rows that look like a footer wait here, and are data after all if more data follows.
        let (mut waiting, mut previous) = (Vec::new(), headings.line());
        let longest_footer = if self.choices.footer == Some(Footer::Keep) {
            0
        } else {
            footer::MAX_ROWS
        };
        grid.each_row(&mut |row| {
            if is_data(&row, headings) {
                let follows_gap = row.line() > previous + 1 || !waiting.is_empty();
                let waits = previous > headings.line()
                    && waiting.len() < longest_footer
                    && (footer::is_named_total(&row) || footer::is_remark(&row, headings, follows_gap));
                previous = row.line();
                waiting.push(row);
                if !waits {
                    waiting
                        .drain(..)
                        .try_for_each(|row| note(&mut surveys, &row, headings))?;
                }
            }
            Ok(true)
        })?;
        // A total counts hidden rows too, so it cannot be checked without them.
        let checks_totals = self.choices.footer.is_none() && !grid.leaves_rows_out();
        while checks_totals && let Some(index) = waiting.iter().position(footer::is_named_total) {
            if footer::adds_up(&waiting[index], &surveys) {
                break;
            }
            self.report.has_footer = true;
            self.report.notes.push(format!(
                "Row {} of {name} is named like a total, but is not the sum of the rows above it. It is kept as one of them.",
                waiting[index].number
            ));
            waiting
                .drain(..=index)
                .try_for_each(|row| note(&mut surveys, &row, headings))?;
        }
        Ok((surveys, waiting.into_iter().next()))
    }
}

/// Returns whether the row is below the headings and is no repeat of them, as concatenated files have.
fn is_data(row: &RawRow, headings: &RawRow) -> bool {
    row.number > headings.number && (row.cells != headings.cells || headings.cells.len() == 1)
}

/// Adds a row of data to the survey of each column.
fn note(surveys: &mut [ColumnSurvey], row: &RawRow, headings: &RawRow) -> Result<(), ValidationError> {
    let width = header::extent(row);
    if width > surveys.len() {
        return Err( Reason::UnreadableFile.error(format!(
            "row {} has {width} cells, and the headings in row {} have {}; a value that holds the separator needs quotes, with no space before them",
            row.number,
            headings.number,
            surveys.len()
        )));
    }
    for (survey, raw) in surveys.iter_mut().zip(&row.cells) {
        if let RawCell::Unsaved(cell) = raw {
            return Err( Reason::UnreadableFile.error(format!(
                "the formula in {cell} was saved without its value; open the file in Excel or LibreOffice and save it again"
            )));
        }
        survey.note(raw, row.number);
    }
    Ok(())
}

fn sample_text(cell: &Cell) -> String {
    shortened(&cell.to_text().unwrap_or_default(), SAMPLE_BYTES)
}
