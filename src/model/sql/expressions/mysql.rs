//! The expressions of MySQL and MariaDB, whose usual collations ignore case, accents and trailing spaces.

use std::collections::BTreeSet;

use super::common::{Bind, Expressions, Typed, period_of_text, text_beside_moment};
use crate::model::{
    sql::{
        data_type::DataType,
        number::Decimal,
        period::{Moment, Unit},
    },
    text::case,
};

/// Of the collations that both servers have, this one knows the cases of the most letters.
const WIDEST_COLLATION: &str = "utf8mb4_unicode_520_ci";
/// From here on, scripts such as Georgian and Cherokee got their capitals after that collation was made.
const FIRST_LATE_LETTER: char = '\u{10a0}';

pub struct MySql;

fn concatenated(texts: &[&str]) -> String {
    format!("concat({})", texts.join(", "))
}

fn in_unicode(text: &str) -> String {
    format!("CONVERT({text} USING utf8mb4) COLLATE {WIDEST_COLLATION}")
}

impl Expressions for MySql {
    fn data_type(&self, declared: &str) -> DataType {
        DataType::of_mysql(declared)
    }

    fn exact(&self, text: &str) -> String {
        format!("CAST(CONVERT({text} USING utf8mb4) AS BINARY)")
    }

    fn equals_exactly(&self, text: &str, test: &str) -> String {
        format!("({text} {test} AND {} {test})", self.exact(text))
    }

    fn lower(&self, text: &str) -> String {
        format!("lower({})", in_unicode(text))
    }

    fn contains(&self, text: &str, folded: &str, at_start: bool, bind: Bind<'_>) -> String {
        let mut text = format!("lower(upper({}))", in_unicode(text));
        for letter in BTreeSet::from_iter(folded.chars().filter(|letter| *letter >= FIRST_LATE_LETTER)) {
            for other in case::other_cases(letter) {
                let (from, to) = (bind(other.to_string().into()), bind(letter.to_string().into()));
                text = format!("replace({text}, {from}, {to})");
            }
        }
        let test = if at_start { "= 1" } else { "> 0" };
        format!(
            "instr({}, {}) {test}",
            self.exact(&text),
            self.exact(&bind(folded.into()))
        )
    }

    fn number(&self, number: &Decimal, beside: DataType, bind: Bind<'_>) -> String {
        match number.as_integer() {
            _ if beside.is_float() => format!("CAST({} AS DOUBLE)", bind(number.as_float().into())),
            Some(integer) => format!("CAST({} AS SIGNED)", bind(integer.into())),
            None => format!(
                "CAST({} AS DECIMAL(65, {}))",
                bind(number.as_str().into()),
                number.scale()
            ),
        }
    }

    fn plain_number(&self, Typed { sql, data_type }: &Typed) -> String {
        match data_type {
            DataType::Single => format!("CAST(CAST({sql} AS CHAR) AS DOUBLE)"),
            DataType::Boolean => format!("({sql} + 0)"),
            _ => sql.clone(),
        }
    }

    fn wide_integer(&self, integer: &str) -> String {
        format!("CAST({integer} AS DECIMAL(20, 0))")
    }

    /// A quotient has only four more decimal places than its dividend, so the dividend is given many.
    fn divide(&self, Typed { sql, data_type }: &Typed, divisor: &str) -> String {
        let target = if data_type.is_float() {
            "DOUBLE"
        } else {
            "DECIMAL(60, 24)"
        };
        format!("(CAST({sql} AS {target}) / nullif({divisor}, 0))")
    }

    fn period(&self, Typed { sql, data_type }: &Typed, unit: Unit) -> String {
        if *data_type == DataType::TextDate {
            return period_of_text(sql, unit, concatenated)
                .unwrap_or_else(|| format!("date_format(nullif(substr({sql}, 1, 10), ''), '%x-W%v')"));
        }
        match unit {
            Unit::Year => format!("date_format({sql}, '%Y')"),
            Unit::Quarter => format!("concat(date_format({sql}, '%Y-Q'), quarter({sql}))"),
            Unit::Month => format!("date_format({sql}, '%Y-%m')"),
            Unit::Week => format!("date_format({sql}, '%x-W%v')"),
            Unit::Day => format!("date_format({sql}, '%Y-%m-%d')"),
        }
    }

    fn microseconds_between(&self, later: &Typed, earlier: &Typed) -> String {
        format!("timestampdiff(MICROSECOND, {}, {})", earlier.sql, later.sql)
    }

    fn beside_moment(&self, Typed { sql, data_type }: &Typed, moment: Moment, bind: Bind<'_>) -> (String, String) {
        if *data_type == DataType::TextDate {
            return text_beside_moment(sql, moment, concatenated, bind);
        }
        let value = format!("CAST({} AS DATETIME(6))", bind(moment.text().into()));
        if *data_type == DataType::ZonedTimestamp && moment.offset.is_some() {
            (
                sql.clone(),
                format!("CONVERT_TZ({value}, '+00:00', @@session.time_zone)"),
            )
        } else {
            (sql.clone(), value)
        }
    }

    fn sort(&self, value: &str, descending: bool, nullable: bool) -> String {
        match (descending, nullable) {
            (true, _) => format!("{value} DESC"),
            (false, true) => format!("{value} IS NULL, {value}"),
            (false, false) => value.to_owned(),
        }
    }

    fn beside_key(&self, key: &Typed, column: &Typed) -> (String, String) {
        (self.exact(&key.sql), self.exact(&column.sql))
    }
}
