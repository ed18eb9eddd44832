//! Postgres's expressions. A parameter arrives as text without a type, so each is cast unless a column gives it one.

use super::common::{Bind, Expressions, Typed, joined_by_bars, like_first, period_of_text, text_beside_moment};
use crate::model::{
    sql::{
        data_type::DataType,
        number::Decimal,
        period::{Moment, Unit},
    },
    text::case,
};

pub struct Postgres;

/// Writes a pattern for one letter in all its cases. `lower` will not do, since in the C locale it knows only ASCII.
fn pattern_of(letter: char) -> String {
    let others = case::other_cases(letter);
    if others.is_empty() {
        let escape = if letter.is_ascii() && !letter.is_ascii_alphanumeric() {
            "\\"
        } else {
            ""
        };
        return format!("{escape}{letter}");
    }
    // A rare form, such as the long s, is written by its number, because the database's encoding may not have it.
    let spelt = others.iter().map(|other| match letter.to_uppercase().eq([*other]) {
        true => other.to_string(),
        false => format!("\\U{:08X}", u32::from(*other)),
    });
    if letter.is_ascii() {
        format!("[{letter}{}]", String::from_iter(spelt))
    } else {
        format!("(?:{letter}|{})", Vec::from_iter(spelt).join("|"))
    }
}

/// Converts a date. One that is stored as text is put together from its parts, because a cast could fail.
fn as_timestamp(Typed { sql, data_type }: &Typed) -> String {
    if *data_type != DataType::TextDate {
        return format!("CAST({sql} AS timestamp)");
    }
    let number = |pattern: &str| format!("CAST(substring({sql} FROM '^{pattern}') AS integer)");
    let [month, day, hour, minute, second] =
        [5, 8, 11, 14, 17].map(|start| number(&format!(".{{{start}}}([0-9][0-9])")));
    let time = [hour, minute, second]
        .map(|part| format!("coalesce({part}, 0)"))
        .join(", ");
    format!(
        "(make_date({}, 1, 1) + make_interval(0, {month} - 1, 0, {day} - 1, {time}))",
        number("([1-9][0-9]{3})-")
    )
}

impl Expressions for Postgres {
    fn data_type(&self, declared: &str) -> DataType {
        DataType::of_postgres(declared)
    }

    fn exact(&self, text: &str) -> String {
        format!("({text} COLLATE \"C\")")
    }

    fn equals_exactly(&self, text: &str, test: &str) -> String {
        format!("{text} {test}")
    }

    fn lower(&self, text: &str) -> String {
        format!("lower({text})")
    }

    fn contains(&self, text: &str, folded: &str, at_start: bool, bind: Bind<'_>) -> String {
        let letters = String::from_iter(folded.chars().map(pattern_of));
        let pattern = format!("{}{letters}", if at_start { "^" } else { "" });
        // Both tests take the same expression, because Postgres runs tests in their written order only if they cost the
        // same.
        let lowered = format!("lower({})", self.exact(text));
        like_first(&lowered, folded, at_start, bind, |bind| {
            format!("{lowered} ~ {}", bind(pattern.into()))
        })
    }

    fn number(&self, number: &Decimal, beside: DataType, bind: Bind<'_>) -> String {
        let target = match number.as_integer() {
            _ if beside.is_float() => "float8",
            Some(_) => "bigint",
            None => "numeric",
        };
        format!("CAST({} AS {target})", bind(number.as_str().into()))
    }

    fn plain_number(&self, Typed { sql, data_type }: &Typed) -> String {
        match data_type {
            DataType::Money => format!("CAST({sql} AS numeric)"),
            DataType::Single => format!("CAST(CAST({sql} AS text) AS float8)"),
            DataType::Boolean => format!("CAST({sql} AS integer)"),
            _ => sql.clone(),
        }
    }

    fn wide_integer(&self, integer: &str) -> String {
        format!("CAST({integer} AS bigint)")
    }

    fn divide(&self, Typed { sql, data_type }: &Typed, divisor: &str) -> String {
        let target = if data_type.is_float() { "float8" } else { "numeric" };
        format!("(CAST({sql} AS {target}) / nullif({divisor}, 0))")
    }

    fn period(&self, Typed { sql, data_type }: &Typed, unit: Unit) -> String {
        let form = match unit {
            Unit::Year => "YYYY",
            Unit::Quarter => "YYYY-\"Q\"Q",
            Unit::Month => "YYYY-MM",
            Unit::Week => "IYYY-\"W\"IW",
            Unit::Day => "YYYY-MM-DD",
        };
        match data_type {
            DataType::TextDate => period_of_text(sql, unit, joined_by_bars)
                .unwrap_or_else(|| format!("to_char(CAST(nullif(substr({sql}, 1, 10), '') AS timestamp), '{form}')")),
            DataType::Date => format!("to_char(CAST({sql} AS timestamp), '{form}')"),
            _ => format!("to_char({sql}, '{form}')"),
        }
    }

    fn microseconds_between(&self, later: &Typed, earlier: &Typed) -> String {
        let [later, earlier] =
            [later, earlier].map(|date| format!("CAST(extract(epoch FROM {}) AS numeric)", as_timestamp(date)));
        format!("(({later} - {earlier}) * 1000000)")
    }

    fn beside_moment(&self, Typed { sql, data_type }: &Typed, moment: Moment, bind: Bind<'_>) -> (String, String) {
        let (target, zone) = match data_type {
            DataType::TextDate => return text_beside_moment(sql, moment, joined_by_bars, bind),
            DataType::ZonedTimestamp => ("timestamptz", if moment.offset.is_some() { "Z" } else { "" }),
            _ => ("timestamp", ""),
        };
        let value = bind((moment.text() + zone).into());
        (sql.clone(), format!("CAST({value} AS {target})"))
    }

    fn beside_key(&self, key: &Typed, column: &Typed) -> (String, String) {
        let as_text = |side: &Typed| format!("CAST({} AS text)", side.sql);
        (as_text(key), as_text(column))
    }
}
