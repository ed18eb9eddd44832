//! Keyset pagination: the conditions that select the rows after the last one of a page.

use super::cell::Cell;

#[derive(Clone, Debug)]
pub struct SortKey {
    pub column: String,
    pub descending: bool,
}

/// A condition on one column.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    IsNull,
    IsNotNull,
    Equals(Cell),
    Above(Cell),
    Below(Cell),
}

/// Tests on columns, all of which must hold.
pub type Range<'a> = Vec<(&'a str, Condition)>;

/// Returns the rows after `last` as ranges to read one after another.
///
/// Each range is some equalities and one comparison, which an index can seek to. A single condition with `OR` would
/// make the last page scan all the rows before it.
pub fn ranges_after<'a>(order: &'a [SortKey], last: Option<&[Cell]>, null_is_highest: bool) -> Vec<Range<'a>> {
    let Some(last) = last else { return vec![Range::new()] };
    let mut ranges = Vec::new();
    let mut ties = Range::new();
    for (key, value) in order.iter().zip(last) {
        let beyond = if key.descending {
            Condition::Below
        } else {
            Condition::Above
        };
        let nulls_come_last = key.descending != null_is_highest;
        let (tie, later) = match (value, nulls_come_last) {
            (Cell::Null, false) => (Condition::IsNull, vec![Condition::IsNotNull]),
            (Cell::Null, true) => (Condition::IsNull, vec![]),
            (_, false) => (Condition::Equals(value.clone()), vec![beyond(value.clone())]),
            (_, true) => (
                Condition::Equals(value.clone()),
                vec![Condition::IsNull, beyond(value.clone())],
            ),
        };
        ranges.extend(
            later
                .into_iter()
                .map(|test| [ties.as_slice(), &[(key.column.as_str(), test)]].concat()),
        );
        ties.push((&key.column, tie));
    }
    ranges.reverse();
    ranges
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_ranges_after_a_row_give_exactly_the_rows_after_it(
            rows in prop::collection::btree_set(prop::array::uniform3(prop::option::of(0..3_i64)), 1..30),
            descending: [bool; 3],
            null_is_highest: bool,
            last: prop::sample::Index,
        ) {
            let rank = |row: &[Option<i64>; 3]| -> [i64; 3] {
                let null = if null_is_highest { 9 } else { -9 };
                std::array::from_fn(|column| row[column].unwrap_or(null) * if descending[column] { -1 } else { 1 })
            };
            let passes = |row: &[Option<i64>; 3], (column, test): &(&str, Condition)| {
                match (row[column.parse::<usize>().unwrap()], test) {
                    (None, Condition::IsNull) | (Some(_), Condition::IsNotNull) => true,
                    (Some(value), Condition::Equals(Cell::Integer(other))) => value == *other,
                    (Some(value), Condition::Above(Cell::Integer(other))) => value > *other,
                    (Some(value), Condition::Below(Cell::Integer(other))) => value < *other,
                    _ => false,
                }
            };
            let mut rows = Vec::from_iter(rows);
            rows.sort_by_key(rank);
            let order = [0, 1, 2].map(|column| SortKey { column: column.to_string(), descending: descending[column] });
            let last = last.index(rows.len());
            let key = rows[last].map(|value| value.map_or(Cell::Null, Cell::Integer));
            let mut read = Vec::new();
            for range in ranges_after(&order, Some(&key), null_is_highest) {
                read.extend(rows.iter().copied().filter(|row| range.iter().all(|test| passes(row, test))));
            }
            prop_assert_eq!(read, &rows[last + 1..]);
        }
    }
}
