//! Converts a sheet's raw values to the type that was chosen for their column.

use calamine::{ExcelDateTime, ExcelDateTimeType};

use super::{
    date::{self, Moment},
    grid::RawCell,
    number::{self, Number},
};
use crate::model::{
    json::coerce,
    sql::{
        cell::Cell,
        upload::{DecimalMark, SheetType},
    },
};

/// In a column of numbers or dates these mean that there is no value.
pub(super) const BLANKS: [&str; 13] = [
    "-", "–", "—", "n/a", "na", "n.a.", "null", "none", "nan", "\\n", "#n/a", "#div/0!", "#value!",
];

/// In a workbook that counts days from 1904, serial numbers are smaller by this much.
pub(super) const DAYS_TO_1904: f64 = 1462.0;

pub(super) const POINT: usize = DecimalMark::Point as usize;

pub(super) const COMMA: usize = DecimalMark::Comma as usize;

pub(super) fn is_blank(raw: &RawCell) -> bool {
    matches!(raw, RawCell::Text(text) if BLANKS.iter().any(|blank| text.eq_ignore_ascii_case(blank)))
}

pub(super) fn as_numbers(raw: &RawCell) -> [Option<Number>; 2] {
    let native = |float: f64, is_code| {
        let cell = coerce::exact_integer(float).map_or(Cell::Float(float), Cell::Integer);
        [cell.clone(), cell].map(|cell| {
            Some(Number {
                cell,
                unit: None,
                is_code,
            })
        })
    };
    match raw {
        RawCell::Text(text) => number::readings(text),
        RawCell::Code(text) => number::readings(text).map(|number| {
            number.map(|number| Number {
                is_code: true,
                ..number
            })
        }),
        RawCell::Number(number) | RawCell::Amount { number, .. } => native(*number, false),
        RawCell::Empty | RawCell::Moment(_) | RawCell::Unsaved(_) => [None, None],
    }
}

pub(super) fn as_dates(raw: &RawCell) -> [Option<Moment>; 3] {
    match raw {
        RawCell::Text(text) => date::readings(text),
        RawCell::Moment(moment) => [Some(*moment); 3],
        _ => [None; 3],
    }
}

/// Converts the values of a column that has been surveyed.
pub struct CellReader {
    pub kind: SheetType,
    /// The index of the decimal mark or the date order to use.
    pub(super) way: usize,
    pub(super) with_time: bool,
    pub(super) counts_from_1904: bool,
}

impl CellReader {
    pub fn cell(&self, raw: &RawCell) -> Cell {
        let cell = match self.kind {
            SheetType::Text => (*raw != RawCell::Empty).then(|| Cell::Text(raw.text().into())),
            SheetType::Date => as_dates(raw)[self.way]
                .or_else(|| self.serial_date(raw))
                .map(|moment| Cell::Text(moment.iso(self.with_time).into())),
            // The column's declared type makes 12.0 an integer, or 12 a float.
            SheetType::Integer | SheetType::Number => as_numbers(raw)[self.way].take().map(|number| number.cell),
        };
        cell.unwrap_or(Cell::Null)
    }

    /// Reads a number as an Excel serial date.
    fn serial_date(&self, raw: &RawCell) -> Option<Moment> {
        let days = as_numbers(raw)[POINT].as_ref()?.value();
        Moment::of_serial(&ExcelDateTime::new(
            days,
            ExcelDateTimeType::DateTime,
            self.counts_from_1904,
        ))
    }
}
