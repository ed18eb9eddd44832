//! Recognises the totals and remarks at the end of a table, so that they are not read as data.

use super::{
    column::ColumnSurvey,
    grid::{RawCell, RawRow},
    header::{filled, is_word},
};

/// A footer has at most this many rows.
pub const MAX_ROWS: usize = 5;
const TOTALS: [&str; 9] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "totale",
    "totaal",
    "合計",
];

/// Returns whether the row starts with a word such as "Total", and otherwise has only figures.
pub fn is_named_total(row: &RawRow) -> bool {
    let mut cells = filled(row);
    let Some(RawCell::Text(text)) = cells.next() else {
        return false;
    };
    TOTALS.contains(&text.trim_end_matches(':').to_lowercase().as_str())
        && filled(row).count() > 1
        && !cells.any(is_word)
}

/// Returns whether the row is a single cell of prose that a gap separates from a table of several columns.
pub fn is_remark(row: &RawRow, headings: &RawRow, follows_gap: bool) -> bool {
    let Some(first @ RawCell::Text(text)) = filled(row).next() else {
        return false;
    };
    follows_gap && filled(row).count() == 1 && is_word(first) && text.contains(' ') && filled(headings).count() > 1
}

/// Returns whether one of the row's figures is its column's sum, or a formula without a saved value. The label alone is
/// not enough, since "Total" can also be a name in the data.
pub fn adds_up(row: &RawRow, surveys: &[ColumnSurvey]) -> bool {
    row.cells
        .iter()
        .zip(surveys)
        .any(|(cell, survey)| matches!(cell, RawCell::Unsaved(_)) || survey.adds_up_to(cell))
}
