//! Finds the row that holds a table's headings, below any titles.

use super::{
    date,
    grid::{Grid, RawCell, RawRow, SAY_WHICH_ROW},
    number,
};
use crate::model::{
    reason::Reason,
    validation::{ValidationError, quote},
};

const SEARCHED_ROWS: usize = 50;
const MAX_TITLE_ROWS: usize = 12;
const TYPED_ROWS: usize = 10;

pub fn filled(row: &RawRow) -> impl Iterator<Item = &RawCell> {
    row.cells.iter().filter(|cell| **cell != RawCell::Empty)
}

/// Returns the number of cells up to and including the row's last filled one.
pub fn extent(row: &RawRow) -> usize {
    row.cells
        .iter()
        .rposition(|cell| *cell != RawCell::Empty)
        .map_or(0, |last| last + 1)
}

/// Returns whether the cell is text that parses as neither a number nor a date.
pub fn is_word(cell: &RawCell) -> bool {
    let RawCell::Text(text) = cell else { return false };
    number::readings(text).iter().all(Option::is_none) && date::readings(text).iter().all(Option::is_none)
}

fn is_figure(cell: &RawCell) -> bool {
    *cell != RawCell::Empty && !is_word(cell)
}

/// Returns whether the cell is a year or a date.
fn is_period(cell: &RawCell) -> bool {
    let text = cell.text();
    text.parse().is_ok_and(|year: u16| (1900..=2100).contains(&year))
        || date::readings(&text).iter().any(Option::is_some)
}

fn width(row: &RawRow) -> usize {
    filled(row).count()
}

fn is_all_words(row: &RawRow) -> bool {
    filled(row).all(is_word)
}

pub struct Headings {
    pub row: RawRow,
    pub has_rows_above: bool,
    /// The number of the row of units directly below the headings, if there is one.
    pub units: Option<usize>,
}

fn is_unit(cell: &RawCell) -> bool {
    let RawCell::Text(text) = cell else { return false };
    text.chars().all(|c| number::UNITS.contains(&c))
        || (text.starts_with(['(', '[']) && text.ends_with([')', ']']) && is_word(cell))
}

/// Finds the headings in the `chosen` row, or else guesses their row. Returns `None` if the sheet has no rows.
pub fn find(grid: &mut dyn Grid, chosen: Option<usize>) -> Result<Option<Headings>, ValidationError> {
    let (mut rows, mut has_above) = (Vec::new(), false);
    grid.each_row(&mut |row| {
        has_above |= Some(row.number) < chosen;
        if Some(row.number) >= chosen {
            rows.push(row);
        }
        Ok(rows.len() < SEARCHED_ROWS)
    })?;
    let index = match chosen {
        _ if rows.is_empty() && !has_above => return Ok(None),
        Some(number) if rows.first().is_some_and(|row| row.number == number) => 0,
        Some(number) => return Err(Reason::AmbiguousFile.error(format!("row {number} is empty; {SAY_WHICH_ROW}"))),
        None => guess(&rows),
    };
    if chosen.is_none() {
        check(&rows[index..], usual_width(&rows))?;
    }
    let units = match rows.get(index + 1..index + 3) {
        Some([next, after])
            if filled(next).any(is_unit)
                && filled(next).all(|cell| is_unit(cell) || cell.text() == "-")
                && !is_all_words(after) =>
        {
            Some(next.number)
        }
        _ => None,
    };
    let mut row = rows[index].clone();
    if let Some(above) = index
        .checked_sub(1)
        .map(|above| &rows[above])
        .filter(|above| row.follows(above))
    {
        join_groups(&mut row, above);
    }
    Ok(Some(Headings {
        row,
        has_rows_above: has_above || index > 0,
        units,
    }))
}

/// Prefixes repeated headings with the group heading above them. Where Q1 and Q2 appear under 2025 and again under
/// 2026, only the row above tells the columns apart.
fn join_groups(headings: &mut RawRow, above: &RawRow) {
    if width(above) <= 1 {
        return;
    }
    let texts = Vec::from_iter(headings.cells.iter().map(RawCell::text));
    let mut group = None;
    for (column, cell) in headings.cells.iter_mut().enumerate() {
        group = above
            .cells
            .get(column)
            .filter(|cell| **cell != RawCell::Empty)
            .or(group);
        let is_repeated = *cell != RawCell::Empty && texts.iter().filter(|text| **text == texts[column]).count() > 1;
        if let Some(group) = group
            && is_repeated
        {
            *cell = RawCell::Text(format!("{} {}", group.text(), texts[column]));
        }
    }
}

/// Returns how many cells a row of the table fills. It is the median, so that neither titles nor side notes move it.
fn usual_width(rows: &[RawRow]) -> usize {
    let mut widths = Vec::from_iter(rows.iter().map(width).filter(|width| *width > 1));
    widths.sort_unstable();
    let lone_after_first = rows
        .iter()
        .skip_while(|row| width(row) == 1)
        .filter(|row| width(row) == 1)
        .count();
    // A sparse table has full headings on top. A single column has only the odd remark beside it.
    let is_one_column = rows.first().is_some_and(|row| width(row) == 1)
        && lone_after_first > widths.len()
        && rows
            .iter()
            .find(|row| width(row) > 1)
            .is_some_and(|row| !heads_typed_column(rows, row));
    if is_one_column {
        1
    } else {
        widths.get(widths.len().saturating_sub(1) / 2).copied().unwrap_or(1)
    }
}

/// Returns whether the row is all words, and at least one of them is above a column of only numbers or dates.
fn heads_typed_column(rows: &[RawRow], row: &RawRow) -> bool {
    let is_typed = |column: usize| {
        let below = rows
            .iter()
            .filter(|other| other.number > row.number)
            .take(TYPED_ROWS)
            .filter_map(|other| other.cells.get(column));
        let mut values = below.filter(|cell| **cell != RawCell::Empty).peekable();
        values.peek().is_some() && !values.any(is_word)
    };
    width(row) > 1
        && is_all_words(row)
        && row
            .cells
            .iter()
            .enumerate()
            .any(|(column, cell)| *cell != RawCell::Empty && is_typed(column))
}

/// Returns the index of the first row that is not a title.
pub fn guess(rows: &[RawRow]) -> usize {
    let usual = usual_width(rows);
    (0..rows.len())
        .find(|index| !is_title(&rows[*index..], usual))
        .unwrap_or(0)
}

/// Returns whether the first of `rows` is a title above the table. `usual` is the table's usual width.
fn is_title(rows: &[RawRow], usual: usize) -> bool {
    let [row, next, ..] = rows else { return false };
    let (row_width, stands_apart) = (width(row), !next.follows(row));
    let texts = Vec::from_iter(filled(row).map(RawCell::text));
    if usual == 1 {
        // A gap below the first row means nothing if there are also gaps among the values.
        let is_unbroken = rows[1..].windows(2).all(|pair| pair[1].follows(&pair[0]));
        return stands_apart && is_unbroken && rows.len() > 2 && row.number == 1 && texts.concat().contains([' ', ':']);
    }
    let is_label =
        texts.first().is_some_and(|first| first.ends_with(':')) && !texts.iter().all(|text| text.ends_with(':'));
    // A single cell may be the only heading, when the first column holds row numbers and has none.
    let heads_second_column = usual == 2 && extent(row) == extent(next) && !is_all_words(next);
    let has_headings_below = (1..rows.len().min(MAX_TITLE_ROWS)).any(|index| {
        let (above, candidate) = (&rows[..index], &rows[index]);
        let follows_gap = !candidate.follows(&rows[index - 1]) && above.iter().all(|row| width(row) <= 2);
        (follows_gap || above.iter().all(|row| width(row) < width(candidate))) && heads_typed_column(rows, candidate)
    });
    match row_width {
        1 => !heads_second_column,
        _ => {
            is_label
                || has_headings_below
                || row_width * 2 < usual
                || (row_width < usual && stands_apart && is_all_words(next))
        }
    }
}

/// Returns an error if the guessed headings could be data, since a wrong guess would silently lose a row.
fn check(table: &[RawRow], usual: usize) -> Result<(), ValidationError> {
    let [row, rest @ ..] = table else { return Ok(()) };
    let next = rest.first();
    if let Some(next) = next.filter(|next| width(row) < usual && extent(row) < extent(next) && is_all_words(next)) {
        return Err(Reason::AmbiguousFile.error(format!(
            "row {} has fewer cells than row {}, so either could be the headings; {SAY_WHICH_ROW}",
            row.number, next.number
        )));
    }
    // Years, months and counts can head columns, to the right of a column of names.
    let figures = Vec::from_iter(row.cells.iter().enumerate().filter(|(_, cell)| is_figure(cell)));
    let unlike_below = |(column, cell): &(usize, &RawCell)| {
        next.and_then(|next| next.cells.get(*column))
            .is_none_or(|below| !is_period(below))
            && is_period(cell)
    };
    let counts = Vec::from_iter(figures.iter().filter_map(|(_, cell)| cell.text().parse::<u32>().ok()));
    let is_counting = counts.len() == figures.len()
        && counts.len() > 2
        && counts.windows(2).all(|pair| pair[1].checked_sub(1) == Some(pair[0]));
    let is_plausible =
        figures.iter().all(|(column, _)| *column > 0) && (figures.iter().all(unlike_below) || is_counting);
    match figures.first() {
        Some((_, cell)) if !is_plausible => Err(Reason::AmbiguousFile.error(format!(
            "row {} has {}, which looks like a value and not a heading; add a row of headings, or {SAY_WHICH_ROW}",
            row.number,
            quote(&cell.text())
        ))),
        _ => Ok(()),
    }
}
