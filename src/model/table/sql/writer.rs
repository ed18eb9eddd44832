//! Collects the values and aliases of one statement while its text is put together.

use serde_json::Value;

use crate::model::{
    json::parameters::Arguments,
    sql::{
        data_type::{DataType, Family},
        engine::Engine,
        expressions::{Expressions, Typed},
        statement::{Piece, Statement},
    },
    table::shape::TypedColumn,
};

/// Stands on both sides of a parameter's name until the text is finished. No name in a database can hold it.
const MARK: char = '\0';
const LIST_MARK: char = '*';

/// A statement with its values.
pub struct Sql {
    pub statement: Statement,
    pub values: Arguments,
}

pub(super) struct Writer<'c> {
    pub engine: Engine,
    pub spell: &'static dyn Expressions,
    /// The `caller_KEY` values. Without them, each row filter is left as a parameter that takes a list.
    pub caller: Option<&'c Arguments>,
    values: Arguments,
    aliases: usize,
}

pub(super) fn parameter(name: &str) -> String {
    format!("{MARK}{name}{MARK}")
}

/// Stands for `IN (:name)`.
pub(super) fn list_parameter(name: &str) -> String {
    format!("{MARK}{LIST_MARK}{name}{MARK}")
}

/// Writes a select list whose columns are named `c0`, `c1` and so on.
pub(super) fn numbered(selected: &[String]) -> String {
    Vec::from_iter(
        selected
            .iter()
            .enumerate()
            .map(|(index, sql)| format!("{sql} AS c{index}")),
    )
    .join(", ")
}

pub(super) fn all_of(tests: impl IntoIterator<Item = String>) -> String {
    joined(tests, " AND ", "1 = 1")
}

pub(super) fn any_of(tests: impl IntoIterator<Item = String>) -> String {
    joined(tests, " OR ", "1 = 0")
}

fn joined(tests: impl IntoIterator<Item = String>, word: &str, if_none: &str) -> String {
    let mut tests = Vec::from_iter(tests);
    match tests.len() {
        0 => if_none.to_owned(),
        1 => tests.swap_remove(0),
        _ => format!("({})", tests.join(word)),
    }
}

impl<'c> Writer<'c> {
    pub fn new(engine: Engine, caller: Option<&'c Arguments>) -> Self {
        Self {
            engine,
            spell: engine.dialect().expressions,
            caller,
            values: Arguments::new(),
            aliases: 0,
        }
    }

    pub fn bind(&mut self, value: Value) -> String {
        let name = format!("v{}", self.values.len());
        let mark = parameter(&name);
        self.values.insert(name, value);
        mark
    }

    pub fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("t{}", self.aliases)
    }

    /// Returns a column as it is stored, apart from its blanks.
    pub fn column(&self, alias: &str, column: &TypedColumn) -> Typed {
        let sql = format!("{alias}.{}", self.engine.dialect().quote(&column.name));
        Typed {
            sql: if column.has_blanks {
                format!("nullif({sql}, '')")
            } else {
                sql
            },
            data_type: column.data_type,
        }
    }

    /// Returns a value as text, in whatever collation it has.
    pub fn text(&self, value: &Typed) -> String {
        match value.data_type {
            DataType::Text | DataType::TextDate => value.sql.clone(),
            DataType::Bytes => format!("lower({})", (self.engine.dialect().to_hex)(&value.sql)),
            _ => self.engine.dialect().as_text(&value.sql),
        }
    }

    /// Returns a value in the form in which every engine compares, groups and sorts it alike.
    pub fn comparable(&self, value: &Typed) -> String {
        match value.data_type.family() {
            _ if value.data_type == DataType::Bytes => value.sql.clone(),
            Family::Text | Family::Other => self.spell.exact(&self.text(value)),
            Family::Number | Family::Boolean => self.spell.plain_number(value),
            Family::Time => value.sql.clone(),
        }
    }

    pub fn sortable(&self, value: &Typed) -> String {
        self.spell.instant(value).unwrap_or_else(|| self.comparable(value))
    }

    pub fn finish(self, text: &str) -> Sql {
        let piece = |(index, part): (usize, &str)| match part.strip_prefix(LIST_MARK) {
            _ if index % 2 == 0 => Piece::Sql(part.to_owned()),
            Some(name) => Piece::List {
                name: name.to_owned(),
                negated: false,
            },
            None => Piece::Parameter(part.to_owned()),
        };
        Sql {
            statement: Statement {
                pieces: text.split(MARK).enumerate().map(piece).collect(),
            },
            values: self.values,
        }
    }
}
