//! Spells the tests of single values, and the search for words.

use time::Date;

use super::writer::{Writer, all_of, any_of};
use crate::model::{
    sql::{
        data_type::{DataType, Family},
        expressions::Typed,
        period::{Moment, Period},
    },
    table::{
        exposed::ExposedTable,
        query::{Comparison, Literal, Test},
    },
    text::case,
};

/// A search joins this many columns at a time, because a Postgres function takes at most 100 arguments.
const COLUMNS_AT_ONCE: usize = 50;

/// Whether a text is a UUID as Postgres writes one. Any other text would make the comparison fail.
pub(super) fn is_uuid(text: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.split('-')
        .map(|part| is_hex(part).then_some(part.len()))
        .eq([8, 4, 4, 4, 12].map(Some))
}

fn equal_to_any(marks: &[String]) -> String {
    match marks {
        [only] => format!("= {only}"),
        _ => format!("IN ({})", marks.join(", ")),
    }
}

impl Writer<'_> {
    pub fn test(&mut self, value: &Typed, test: &Test) -> String {
        match test {
            Test::Null { negated } => format!("{} IS {}NULL", value.sql, if *negated { "NOT " } else { "" }),
            Test::Among { values, negated: false } => self.among(value, values),
            Test::Among { values, negated: true } => {
                format!("({} IS NULL OR NOT ({}))", value.sql, self.among(value, values))
            }
            Test::Compare(comparison, literal) => self.compare(value, *comparison, literal),
            Test::Contains { text, at_start } => self.contains(&self.text(value), text, *at_start),
        }
    }

    pub fn contains(&mut self, text: &str, wanted: &str, at_start: bool) -> String {
        let (spell, spellings) = (self.spell, case::spellings(wanted));
        any_of(
            spellings
                .iter()
                .map(|folded| spell.contains(text, folded, at_start, &mut |value| self.bind(value))),
        )
    }

    /// Tests that each word stands in some text column. A word has no space, so it cannot span two columns.
    pub fn search(&mut self, table: &ExposedTable, alias: &str, words: &[String]) -> Vec<String> {
        if words.is_empty() {
            return Vec::new();
        }
        let searched = table.columns.iter().filter(|column| column.data_type.holds_text());
        let texts = Vec::from_iter(searched.map(|column| self.spell.exact(&self.text(&self.column(alias, column)))));
        let joined = texts
            .chunks(COLUMNS_AT_ONCE)
            .map(|texts| format!("concat_ws(' ', {})", texts.join(", ")));
        let joined = Vec::from_iter(joined);
        words
            .iter()
            .map(|word| any_of(joined.iter().map(|text| self.contains(text, word, false))))
            .collect()
    }

    /// Binds a text, a number or a boolean, to be compared with a value of this type.
    fn scalar(&mut self, literal: &Literal, beside: DataType) -> Option<String> {
        let spell = self.spell;
        match literal {
            Literal::Text(text) => Some(self.bind(text.as_str().into())),
            Literal::Number(number) => Some(spell.number(number, beside, &mut |value| self.bind(value))),
            Literal::Flag(flag) => Some(self.bind((*flag).into())),
            Literal::Period(_) | Literal::Moment(_) => None,
        }
    }

    pub fn among(&mut self, value: &Typed, literals: &[Literal]) -> String {
        let (mut tests, mut marks) = (Vec::new(), Vec::new());
        for literal in literals {
            match literal {
                Literal::Period(period) => tests.push(self.within(value, *period)),
                Literal::Moment(moment) => tests.push(self.beside_moment(value, "=", *moment)),
                Literal::Text(text) if value.data_type == DataType::Uuid && !is_uuid(text) => {}
                // MySQL rounds a fraction when it looks it up in an index of whole numbers.
                Literal::Number(number)
                    if number.scale() > 0
                        && value.data_type == DataType::Integer
                        && self.engine.dialect().enforces_types => {}
                scalar => marks.extend(self.scalar(scalar, value.data_type)),
            }
        }
        if !marks.is_empty() {
            tests.push(self.equals(value, &equal_to_any(&marks)));
        }
        any_of(tests)
    }

    /// Applies `test`, which is `= x` or `IN (...)`, exactly and so that an index can serve it.
    pub fn equals(&self, value: &Typed, test: &str) -> String {
        match value.data_type {
            DataType::Text | DataType::TextDate => self.spell.equals_exactly(&value.sql, test),
            DataType::Uuid | DataType::Boolean => format!("{} {test}", value.sql),
            DataType::Bytes => format!("{} {test}", self.text(value)),
            _ => format!("{} {test}", self.comparable(value)),
        }
    }

    fn compare(&mut self, value: &Typed, comparison: Comparison, literal: &Literal) -> String {
        match (literal, comparison) {
            (Literal::Moment(moment), _) => self.beside_moment(value, comparison.sign(), *moment),
            (Literal::Period(period), Comparison::AtLeast) => self.beside_day(value, ">=", Some(period.start)),
            (Literal::Period(period), Comparison::Above) => self.beside_day(value, ">=", period.end),
            (Literal::Period(period), Comparison::Below | Comparison::AtMost) => {
                let limit = if comparison == Comparison::Below {
                    Some(period.start)
                } else {
                    period.end
                };
                let before = self.beside_day(value, "<", limit);
                // An empty text stands for no date, and would come before every one.
                let may_be_empty = value.data_type.family() == Family::Time && self.is_date_in_text(value);
                if may_be_empty {
                    all_of([before, format!("{} > ''", value.sql)])
                } else {
                    before
                }
            }
            (scalar, _) => {
                let mark = self.scalar(scalar, value.data_type).unwrap_or_default();
                format!("{} {} {mark}", self.comparable(value), comparison.sign())
            }
        }
    }

    fn within(&mut self, value: &Typed, period: Period) -> String {
        all_of([
            self.beside_day(value, ">=", Some(period.start)),
            self.beside_day(value, "<", period.end),
        ])
    }

    pub fn is_date_in_text(&self, value: &Typed) -> bool {
        value.data_type.holds_text() || !self.engine.dialect().enforces_types
    }

    /// Compares with the start of a day, by `<` or `>=`. `None` is the day after the calendar's last.
    fn beside_day(&mut self, value: &Typed, sign: &str, day: Option<Date>) -> String {
        match day {
            None if sign == "<" => format!("{} IS NOT NULL", value.sql),
            None => any_of([]),
            Some(day) if self.is_date_in_text(value) => {
                format!(
                    "{} {sign} {}",
                    self.comparable(value),
                    self.bind(day.to_string().into())
                )
            }
            Some(day) => self.beside_moment(value, sign, Moment::midnight(day)),
        }
    }

    fn beside_moment(&mut self, value: &Typed, sign: &str, moment: Moment) -> String {
        let spell = self.spell;
        let (left, right) = spell.beside_moment(value, moment, &mut |value| self.bind(value));
        format!("{left} {sign} {right}")
    }
}
