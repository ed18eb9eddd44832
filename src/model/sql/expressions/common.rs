//! What every engine must be able to spell. The arguments are SQL, and `bind` turns a value into a parameter.

use serde_json::Value;

use crate::model::{
    sql::{
        data_type::DataType,
        number::Decimal,
        period::{Moment, Unit},
    },
    text::case,
};

pub type Bind<'a> = &'a mut dyn FnMut(Value) -> String;

/// An expression, and the type of its values.
#[derive(Clone, Debug)]
pub struct Typed {
    pub sql: String,
    pub data_type: DataType,
}

pub const INSTANT_CHARS: usize = 23;

pub trait Expressions: Sync {
    fn data_type(&self, declared: &str) -> DataType;

    /// Makes a text compare, group and sort by its code points, whatever the column's collation is.
    fn exact(&self, text: &str) -> String;

    /// Applies `test`, which is `= x` or `IN (...)`, to a text column exactly and in a way that can use its index.
    fn equals_exactly(&self, text: &str, test: &str) -> String;

    fn lower(&self, text: &str) -> String;

    /// Tests whether a text holds `folded` in any case, and with `at_start` whether it begins with that.
    fn contains(&self, text: &str, folded: &str, at_start: bool, bind: Bind<'_>) -> String;

    /// Binds a number that is to meet an expression of this type.
    fn number(&self, number: &Decimal, beside: DataType, bind: Bind<'_>) -> String;

    /// Converts a number of an odd type, or a boolean, to a plain number.
    fn plain_number(&self, value: &Typed) -> String;

    /// Widens an integer column, so that arithmetic neither overflows early nor fails below zero.
    fn wide_integer(&self, integer: &str) -> String;

    fn add(&self, left: &str, sign: char, right: &str) -> String {
        format!("({left} {sign} {right})")
    }

    /// Divides without truncating, and gives NULL for a divisor of zero.
    fn divide(&self, dividend: &Typed, divisor: &str) -> String;

    fn sum(&self, number: &str) -> String {
        format!("sum({number})")
    }

    /// Removes the noise of float arithmetic, on an engine that has no decimals.
    fn tidy(&self, number: &str) -> String {
        number.to_owned()
    }

    /// Gives the name of the period that a date is in, such as 2024-Q1.
    fn period(&self, date: &Typed, unit: Unit) -> String;

    /// Gives a moment as `INSTANT_CHARS` characters that sort in the order of time, if it does not sort so as it is
    /// stored.
    fn instant(&self, _date: &Typed) -> Option<String> {
        None
    }

    /// Gives how long the first date is after the second. It must not fail, whatever text a column of dates holds.
    fn microseconds_between(&self, later: &Typed, earlier: &Typed) -> String;

    /// Returns the two sides of a comparison between a date and a moment.
    fn beside_moment(&self, date: &Typed, moment: Moment, bind: Bind<'_>) -> (String, String);

    /// Writes a term of `ORDER BY` that puts NULL last. A column that has none needs nothing, and keeps its index.
    fn sort(&self, value: &str, descending: bool, nullable: bool) -> String {
        let direction = if descending { " DESC" } else { "" };
        format!("{value}{direction}{}", if nullable { " NULLS LAST" } else { "" })
    }

    /// Returns the two sides of a join between a key and a column of another type, so that the column fits one key at
    /// most.
    fn beside_key(&self, key: &Typed, column: &Typed) -> (String, String);
}

/// Gives the name of a period by cutting up an ISO date that is stored as text. A week cannot be had that way.
pub(super) fn period_of_text(date: &str, unit: Unit, join: fn(&[&str]) -> String) -> Option<String> {
    let start = |length: usize| format!("substr({date}, 1, {length})");
    match unit {
        Unit::Year => Some(start(4)),
        Unit::Month => Some(start(7)),
        Unit::Day => Some(start(10)),
        Unit::Quarter => {
            let month = format!("substr({date}, 6, 2)");
            let quarter = format!(
                "CASE WHEN {month} > '09' THEN '-Q4' WHEN {month} > '06' THEN '-Q3' WHEN {month} > '03' THEN \
                 '-Q2' ELSE '-Q1' END"
            );
            Some(join(&[&format!("nullif({}, '')", start(4)), &quarter]))
        }
        Unit::Week => None,
    }
}

pub(super) fn joined_by_bars(texts: &[&str]) -> String {
    format!("({})", texts.join(" || "))
}

/// Returns the two sides of a comparison, to the second, between a moment and a date that a server stores as text. A cast
/// could fail on a row that the caller may not see, and its error would quote that row.
pub(super) fn text_beside_moment(
    date: &str,
    moment: Moment,
    join: fn(&[&str]) -> String,
    bind: Bind<'_>,
) -> (String, String) {
    const TO_THE_SECOND: usize = 19;
    let padded = join(&[&format!("replace(nullif({date}, ''), 'T', ' ')"), "' 00:00:00'"]);
    let text = String::from_iter(moment.text().chars().take(TO_THE_SECOND));
    (format!("substr({padded}, 1, {TO_THE_SECOND})"), bind(text.into()))
}

/// Puts a `LIKE` that knows only ASCII before the exact test for `folded`, since it rules out most rows far more quickly.
pub(super) fn like_first(
    lowered: &str,
    folded: &str,
    at_start: bool,
    bind: Bind<'_>,
    exact: impl FnOnce(Bind<'_>) -> String,
) -> String {
    let is_plain = |letter: char| {
        letter.is_ascii() && !"%_\\".contains(letter) && case::other_cases(letter).iter().all(char::is_ascii)
    };
    // SQLite refuses a long pattern, and the start of a text rules out enough.
    let head = &folded[..folded.floor_char_boundary(200)];
    let runs = Vec::from_iter(
        head.split(|letter| !is_plain(letter))
            .filter(|run| !run.trim().is_empty()),
    );
    let Some(first) = runs.first() else { return exact(bind) };
    let start = if at_start && folded.starts_with(first) { "" } else { "%" };
    let like = format!("{lowered} LIKE {}", bind(format!("{start}{}%", runs.join("%")).into()));
    if *first == folded {
        like
    } else {
        format!("({like} AND {})", exact(bind))
    }
}
