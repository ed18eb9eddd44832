//! Describes how a sheet looks apart from its values: what is hidden, merged or formatted. Rows and columns are counted
//! from 0.

use std::{
    collections::{HashMap, HashSet},
    iter::Peekable,
    ops::Range,
    slice,
};

use calamine::Dimensions;

use super::number_format::CellFormat;
use crate::formats::spreadsheet::grid::{MAX_COLUMNS, RawCell};

/// The position of a cell, as its row and its column.
pub type CellPosition = (usize, usize);

#[derive(Default)]
pub struct SheetLayout {
    pub hidden_rows: Spans,
    pub hidden_columns: Spans,
    pub merges: Vec<Dimensions>,
    /// The formulas that have no saved value.
    pub unsaved: HashSet<CellPosition>,
    /// The displayed text of each number, for files that save it.
    pub shown: HashMap<CellPosition, String>,
    /// Each number's style as an index into `formats`, for files where `calamine` does not provide styles.
    pub styles: HashMap<CellPosition, usize>,
    pub formats: Vec<Option<CellFormat>>,
    pub counts_from_1904: bool,
}

impl SheetLayout {
    pub fn format_at(&self, place: CellPosition) -> Option<&CellFormat> {
        self.formats.get(*self.styles.get(&place)?)?.as_ref()
    }
}

/// A set of rows or columns, as sorted ranges. Each range is paired with the total length of those before it.
#[derive(Default)]
pub struct Spans(Vec<(Range<usize>, usize)>);

impl FromIterator<Range<usize>> for Spans {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let (mut ranges, mut spans) = (Vec::from_iter(ranges), Vec::<(Range<usize>, usize)>::new());
        ranges.sort_by_key(|range| range.start);
        for range in ranges {
            match spans.last_mut() {
                Some((last, _)) if range.start <= last.end => last.end = last.end.max(range.end),
                last => {
                    let before = last.map_or(0, |(last, before)| *before + last.len());
                    spans.push((range, before));
                }
            }
        }
        Self(spans)
    }
}

impl Spans {
    fn last_from(&self, index: usize) -> Option<&(Range<usize>, usize)> {
        self.0[..self.0.partition_point(|(range, _)| range.start <= index)].last()
    }

    pub fn contains(&self, index: usize) -> bool {
        self.last_from(index).is_some_and(|(range, _)| range.contains(&index))
    }

    pub fn count_below(&self, index: usize) -> usize {
        self.last_from(index)
            .map_or(0, |(range, before)| before + (range.start..range.end.min(index)).len())
    }
}

/// Tracks which merged cells cover the current row, as a sheet is read from top to bottom.
pub struct Merges<'a> {
    coming: Peekable<slice::Iter<'a, Dimensions>>,
    open: Vec<(&'a Dimensions, RawCell)>,
}

impl<'a> Merges<'a> {
    /// `merges` must be sorted by first row.
    pub fn new(merges: &'a [Dimensions]) -> Self {
        Self {
            coming: merges.iter().peekable(),
            open: Vec::new(),
        }
    }

    /// Puts each merged cell's value in its first visible column, and empties the other cells that it covers. Returns
    /// whether a value was repeated from an earlier row.
    pub fn spread(&mut self, row: usize, cells: &mut Vec<RawCell>, is_shown: impl Fn(usize) -> bool) -> bool {
        while let Some(merge) = self.coming.next_if(|merge| merge.start.0 as usize <= row) {
            let value = if merge.start.0 as usize == row {
                cells.get(merge.start.1 as usize)
            } else {
                None
            };
            self.open.push((merge, value.cloned().unwrap_or(RawCell::Empty)));
        }
        self.open.retain(|(merge, _)| merge.end.0 as usize >= row);
        let mut has_repeated = false;
        for (merge, value) in &self.open {
            let mut columns = merge.start.1 as usize..(merge.end.1 as usize + 1).min(MAX_COLUMNS);
            cells
                .iter_mut()
                .take(columns.end)
                .skip(columns.start)
                .for_each(|covered| *covered = RawCell::Empty);
            let first = columns.start;
            if *value != RawCell::Empty {
                let column = columns.find(|column| is_shown(*column)).unwrap_or(first);
                cells.resize((column + 1).max(cells.len()), RawCell::Empty);
                cells[column] = value.clone();
                has_repeated |= (merge.start.0 as usize) < row;
            }
        }
        has_repeated
    }
}

pub fn column_letters(column: usize) -> String {
    let before = (column / 26).checked_sub(1).map(column_letters).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
