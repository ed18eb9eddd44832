//! The rows of a sheet as they are in the file, before any column has a type.

use super::date::Moment;
use crate::model::{reason::Reason, sql::upload::UploadReport, validation::ValidationError};

pub(super) const MAX_COLUMNS: usize = 1000;

/// An error message ends with this when the user can fix the error by choosing the row of headings.
pub const SAY_WHICH_ROW: &str = "say which row has the headings";

/// A cell as the file has it. Text is trimmed.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum RawCell {
    Empty,
    Text(String),
    Number(f64),
    /// A number that is shown with a currency or another unit, or without one but with a trailing zero, as in 4.10.
    Amount {
        number: f64,
        unit: Box<str>,
        shown: Box<str>,
    },
    /// A number that is shown as a code, such as `INV-00042`.
    Code(String),
    Moment(Moment),
    /// A formula without a saved value, with the name of its cell.
    Unsaved(String),
}

impl RawCell {
    pub(super) fn of_text(text: &str) -> Self {
        let text = text.trim();
        if text.is_empty() {
            Self::Empty
        } else {
            Self::Text(if text.contains('\r') {
                text.replace("\r\n", "\n")
            } else {
                text.to_owned()
            })
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Empty | Self::Unsaved(_) => String::new(),
            Self::Text(text) | Self::Code(text) => text.clone(),
            Self::Amount { shown, .. } => shown.to_string(),
            Self::Number(number) => number.to_string(),
            Self::Moment(moment) => moment.iso(moment.has_time()),
        }
    }
}

/// A row that is not empty. Row numbers start at 1.
#[derive(Clone)]
pub(super) struct RawRow {
    pub(super) number: usize,
    pub(super) hidden_above: usize,
    pub(super) cells: Vec<RawCell>,
}

impl RawRow {
    /// Returns the row's number when only visible rows are counted.
    pub(super) fn line(&self) -> usize {
        self.number - self.hidden_above
    }

    pub(super) fn follows(&self, above: &Self) -> bool {
        self.line() == above.line() + 1
    }
}

/// A callback for each row, which returns whether to continue.
pub(super) type RowVisitor<'a> = &'a mut dyn FnMut(RawRow) -> Result<bool, ValidationError>;

/// The rows of one sheet, from a workbook or a delimited text file.
pub(super) trait Grid {
    /// Calls `visit` for each row that is not empty. Every call starts again from the top.
    fn each_row(&mut self, visit: RowVisitor<'_>) -> Result<(), ValidationError>;

    fn is_comma_separated(&self) -> bool {
        false
    }

    fn counts_from_1904(&self) -> bool {
        false
    }

    /// Returns whether the last complete pass over the rows skipped hidden ones.
    fn leaves_rows_out(&self) -> bool {
        false
    }

    /// Adds notes to the report on what the last complete pass left out or added.
    fn report(&self, _table: &str, _report: &mut UploadReport) {}

    /// Returns whether the file is plain text. If so, cells have no types, and a row wider than the headings is an
    /// error.
    fn is_plain_text(&self) -> bool {
        false
    }
}

pub(super) fn too_wide() -> ValidationError {
    Reason::LimitExceeded.error(format!("there are more than {MAX_COLUMNS} columns"))
}
