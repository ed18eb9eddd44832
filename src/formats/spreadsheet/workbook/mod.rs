//! Reads Excel and OpenDocument workbooks. `calamine` gives the values, and a module for each format reads the layout.

mod layout;
mod number_format;
mod ods;
mod xls;
mod xlsb;
mod xlsx;

use std::{collections::BTreeSet, io::Cursor};

use calamine::{Data, Reader, SheetType, SheetVisible, Sheets};

use self::{
    layout::{CellPosition, Merges, SheetLayout, column_letters},
    number_format::CellFormat,
};
use super::grid::{Grid, MAX_COLUMNS, RawCell, RawRow, RowVisitor, too_wide};
use crate::{
    formats::error::damaged,
    model::{reason::Reason, sql::upload::UploadReport, validation::ValidationError},
};

const ZIP: &[u8] = b"PK\x03\x04";
/// Old Excel files start with this signature, and so do new ones that have a password.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

pub struct Workbook<'a> {
    bytes: &'a [u8],
    sheets: Sheets<Cursor<&'a [u8]>>,
    /// An OpenDocument file has all its sheets in one part, which is read once.
    ods_layouts: std::collections::HashMap<String, SheetLayout>,
}

pub struct Sheet<'a, 'b> {
    workbook: &'b mut Workbook<'a>,
    title: &'b str,
    layout: SheetLayout,
    includes_hidden: bool,
    found: Findings,
}

/// The hidden and merged cells that the last complete pass over a sheet found.
#[derive(Default)]
struct Findings {
    hidden_rows: BTreeSet<usize>,
    hidden_columns: BTreeSet<usize>,
    hidden_cells: usize,
    has_repeated_merges: bool,
}

impl<'a> Workbook<'a> {
    /// Returns whether a file that starts like this is a workbook. The file's name plays no part.
    pub fn is_one(start: &[u8]) -> bool {
        start.starts_with(ZIP) || start.starts_with(COMPOUND_FILE)
    }

    pub fn open(bytes: &'a [u8]) -> Result<Self, ValidationError> {
        let sheets =
            calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(|_| match bytes.starts_with(ZIP) {
                true => damaged(),
                false => Reason::UnreadableFile
                    .error("the file needs a password, or is no workbook; save a copy as .xlsx without one"),
            })?;
        let ods_layouts = if let Sheets::Ods(_) = sheets {
            ods::layouts(bytes)?
        } else {
            Default::default()
        };
        Ok(Self {
            bytes,
            sheets,
            ods_layouts,
        })
    }

    /// Returns the title of each worksheet, and whether it is visible.
    pub fn sheets(&self) -> Vec<(String, bool)> {
        let sheets = self
            .sheets
            .sheets_metadata()
            .iter()
            .filter(|sheet| sheet.typ == SheetType::WorkSheet);
        sheets
            .map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible))
            .collect()
    }

    pub fn sheet<'b>(&'b mut self, title: &'b str, includes_hidden: bool) -> Result<Sheet<'a, 'b>, ValidationError> {
        let index = self
            .sheets
            .sheet_names()
            .iter()
            .position(|name| name == title)
            .ok_or_else(damaged)?;
        let mut layout = match &mut self.sheets {
            Sheets::Xlsx(book) => SheetLayout {
                counts_from_1904: book.has_1904_epoch(),
                ..xlsx::layout(self.bytes, title)?
            },
            Sheets::Xls(book) => SheetLayout {
                counts_from_1904: book.has_1904_epoch(),
                merges: book.merge_cells_by_sheet_name(title).map_err(|_| damaged())?,
                ..xls::layout(self.bytes, index).ok_or_else(damaged)?
            },
            Sheets::Xlsb(book) => SheetLayout {
                counts_from_1904: book.has_1904_epoch(),
                merges: book.merge_cells_by_sheet_name(title).map_err(|_| damaged())?,
                ..xlsb::layout(self.bytes, title)?
            },
            Sheets::Ods(_) => self.ods_layouts.remove(title).unwrap_or_default(),
        };
        layout.merges.sort_by_key(|merge| merge.start);
        Ok(Sheet {
            workbook: self,
            title,
            layout,
            includes_hidden,
            found: Findings::default(),
        })
    }
}

/// Gathers cells, which come row by row, into the rows that the sheet's author sees.
struct Gatherer<'v> {
    layout: &'v SheetLayout,
    includes_hidden: bool,
    merges: Merges<'v>,
    row: usize,
    cells: Vec<RawCell>,
    found: Findings,
    visit: RowVisitor<'v>,
}

/// Returns whether an OpenDocument cell hides its value. A blank zero does not count, as many formats omit zeros.
fn is_blanked(data: &Data, shown: Option<&String>) -> bool {
    shown.is_some_and(String::is_empty) && *data != Data::Float(0.0)
}

impl Gatherer<'_> {
    fn add(
        &mut self,
        place @ (row, column): CellPosition,
        data: &Data,
        format: Option<&CellFormat>,
    ) -> Result<bool, ValidationError> {
        let raw = match self.layout.shown.get(&place) {
            _ if self.layout.unsaved.contains(&place) => {
                RawCell::Unsaved(format!("{}{}", column_letters(column), row + 1))
            }
            _ if *data == Data::Empty => RawCell::Empty,
            shown
                if (format.is_some_and(CellFormat::shows_nothing) || is_blanked(data, shown))
                    && !self.includes_hidden =>
            {
                self.found.hidden_cells += 1;
                RawCell::Empty
            }
            Some(text) => number_format::as_written(data, text),
            None => number_format::by_format(data, format),
        };
        if raw == RawCell::Empty {
            return Ok(true);
        }
        if column >= MAX_COLUMNS {
            return Err(too_wide());
        }
        let should_continue = self.row == row || self.flush()?;
        self.row = row;
        self.cells.resize((column + 1).max(self.cells.len()), RawCell::Empty);
        self.cells[column] = raw;
        Ok(should_continue)
    }

    fn flush(&mut self) -> Result<bool, ValidationError> {
        let (mut cells, mut hidden_above) = (std::mem::take(&mut self.cells), 0);
        if cells.is_empty() {
            return Ok(true);
        }
        let is_shown = |column| self.includes_hidden || !self.layout.hidden_columns.contains(column);
        self.found.has_repeated_merges |= self.merges.spread(self.row, &mut cells, is_shown);
        if !self.includes_hidden {
            if self.layout.hidden_rows.contains(self.row) {
                self.found.hidden_rows.insert(self.row);
                return Ok(true);
            }
            for (column, cell) in cells.iter_mut().enumerate().filter(|(column, _)| !is_shown(*column)) {
                if std::mem::replace(cell, RawCell::Empty) != RawCell::Empty {
                    self.found.hidden_columns.insert(column);
                }
            }
            hidden_above = self.layout.hidden_rows.count_below(self.row);
        }
        let is_empty = cells.iter().all(|cell| *cell == RawCell::Empty);
        if is_empty {
            Ok(true)
        } else {
            (self.visit)(RawRow {
                number: self.row + 1,
                hidden_above,
                cells,
            })
        }
    }
}

impl Grid for Sheet<'_, '_> {
    fn each_row(&mut self, visit: RowVisitor<'_>) -> Result<(), ValidationError> {
        let mut gatherer = Gatherer {
            layout: &self.layout,
            includes_hidden: self.includes_hidden,
            merges: Merges::new(&self.layout.merges),
            row: 0,
            cells: Vec::new(),
            found: Findings::default(),
            visit,
        };
        if let Sheets::Xlsx(workbook) = &mut self.workbook.sheets {
            let mut cells = workbook.worksheet_cells_reader(self.title).map_err(|_| damaged())?;
            let formats = cells.styles().iter().map(|style| {
                let format = style.number_format.as_ref()?;
                CellFormat::parse(&format.format_code).or_else(|| CellFormat::local_currency(format.format_id?))
            });
            let formats = Vec::from_iter(formats);
            while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(|_| damaged())? {
                let ((row, column), format) = (cell.get_position(), formats.get(style).and_then(Option::as_ref));
                if !gatherer.add(
                    (row as usize, column as usize),
                    &cell.get_value().clone().into(),
                    format,
                )? {
                    return Ok(());
                }
            }
        } else {
            // The other formats can only be read whole.
            let range = self
                .workbook
                .sheets
                .worksheet_range(self.title)
                .map_err(|_| damaged())?;
            let (top, left) = range.start().unwrap_or_default();
            let used = range
                .used_cells()
                .map(|(row, column, data)| ((top as usize + row, left as usize + column), data));
            let mut cells = Vec::from_iter(used.chain(self.layout.unsaved.iter().map(|place| (*place, &Data::Empty))));
            cells.sort_by_key(|(place, _)| *place);
            for (place, data) in cells {
                if !gatherer.add(place, data, self.layout.format_at(place))? {
                    return Ok(());
                }
            }
        }
        gatherer.flush()?;
        self.found = gatherer.found;
        Ok(())
    }

    fn counts_from_1904(&self) -> bool {
        self.layout.counts_from_1904
    }

    fn leaves_rows_out(&self) -> bool {
        !self.found.hidden_rows.is_empty()
    }

    fn report(&self, table: &str, report: &mut UploadReport) {
        let Findings {
            hidden_rows,
            hidden_columns,
            hidden_cells,
            has_repeated_merges,
        } = &self.found;
        let letters = Vec::from_iter(hidden_columns.iter().map(|column| column_letters(*column))).join(", ");
        let counted = |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
        let hidden = [
            (hidden_rows.len(), counted(hidden_rows.len(), "row")),
            (
                hidden_columns.len(),
                format!("{} ({letters})", counted(hidden_columns.len(), "column")),
            ),
            (*hidden_cells, counted(*hidden_cells, "cell")),
        ];
        let hidden = Vec::from_iter(hidden.into_iter().filter(|(count, _)| *count > 0).map(|(_, what)| what));
        if !hidden.is_empty() {
            report.has_hidden = true;
            report.notes.push(format!(
                "What is hidden or filtered out in {table} is left out: {}.",
                hidden.join(" and ")
            ));
        }
        if *has_repeated_merges {
            report.notes.push(format!(
                "A cell of {table} that is merged over several rows counts for each of them."
            ));
        }
    }
}
