//! SQLite's expressions. The `lectern_` functions are in `source/sqlite/functions.rs`.

use super::common::{Bind, Expressions, Typed, joined_by_bars, like_first, period_of_text};
use crate::model::sql::{
    data_type::DataType,
    number::Decimal,
    period::{Moment, Unit},
};

pub struct Sqlite;

fn in_utc(date: &str) -> String {
    format!("strftime('%Y-%m-%d %H:%M:%f', {date})")
}

impl Expressions for Sqlite {
    fn data_type(&self, declared: &str) -> DataType {
        DataType::of_sqlite(declared)
    }

    fn exact(&self, text: &str) -> String {
        format!("({text} COLLATE BINARY)")
    }

    fn equals_exactly(&self, text: &str, test: &str) -> String {
        format!("{} {test}", self.exact(text))
    }

    fn lower(&self, text: &str) -> String {
        format!("lectern_lower({text})")
    }

    fn contains(&self, text: &str, folded: &str, at_start: bool, bind: Bind<'_>) -> String {
        let function = if at_start {
            "lectern_starts_with"
        } else {
            "lectern_contains"
        };
        like_first(text, folded, at_start, bind, |bind| {
            format!("{function}({text}, {})", bind(folded.into()))
        })
    }

    fn number(&self, number: &Decimal, _: DataType, bind: Bind<'_>) -> String {
        bind(number.as_integer().map_or(number.as_float().into(), Into::into))
    }

    fn plain_number(&self, value: &Typed) -> String {
        value.sql.clone()
    }

    fn wide_integer(&self, integer: &str) -> String {
        integer.to_owned()
    }

    fn add(&self, left: &str, sign: char, right: &str) -> String {
        format!("lectern_add({left}, {sign} {right})")
    }

    fn divide(&self, dividend: &Typed, divisor: &str) -> String {
        format!("(CAST({} AS REAL) / {divisor})", dividend.sql)
    }

    fn sum(&self, number: &str) -> String {
        format!("lectern_sum({number})")
    }

    fn tidy(&self, number: &str) -> String {
        format!("lectern_add({number}, 0)")
    }

    fn period(&self, date: &Typed, unit: Unit) -> String {
        period_of_text(&date.sql, unit, joined_by_bars)
            .unwrap_or_else(|| format!("strftime('%G-W%V', substr({}, 1, 10))", date.sql))
    }

    fn instant(&self, date: &Typed) -> Option<String> {
        (date.data_type == DataType::ZonedTimestamp).then(|| in_utc(&date.sql))
    }

    fn microseconds_between(&self, later: &Typed, earlier: &Typed) -> String {
        let [later, earlier] = [later, earlier].map(|date| format!("unixepoch({}, 'subsec')", date.sql));
        format!("(round(({later} - {earlier}) * 1000) * 1000)")
    }

    fn beside_moment(&self, date: &Typed, moment: Moment, bind: Bind<'_>) -> (String, String) {
        (in_utc(&date.sql), in_utc(&bind(moment.text().into())))
    }

    fn beside_key(&self, key: &Typed, column: &Typed) -> (String, String) {
        // Beside a number, a text key would be read as a number too, and then 1 would fit both "1" and "01".
        if key.data_type.holds_text() {
            (key.sql.clone(), format!("CAST({} AS TEXT)", column.sql))
        } else {
            (key.sql.clone(), column.sql.clone())
        }
    }
}
