//! Renders a statement in Postgres's dialect. Every value goes as text, and each use of a parameter has a number of its
//! own, so that in `:x IS NULL OR day = :x` the two can have different types.

use std::collections::HashMap;

use serde_json::Value;
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use crate::{
    model::{json::coerce, sql::cell::Cell},
    source::compose::{Composed, Part},
};

pub struct Parameter {
    pub oid: u32,
    pub text: Option<String>,
}

impl Parameter {
    pub fn untyped(text: String) -> Self {
        Self {
            oid: 0,
            text: Some(text),
        }
    }
}

pub struct Rendered {
    pub sql: String,
    pub parameters: Vec<Parameter>,
    /// For each value in the statement, this has its index in `parameters`.
    pub indexes: Vec<usize>,
}

impl Rendered {
    pub fn of(composed: &Composed) -> Self {
        let (mut sql, mut parameters, mut indexes, mut first_uses) =
            (String::new(), Vec::new(), Vec::new(), HashMap::new());
        for part in &composed.0 {
            let index = match part {
                Part::Value(used) if used.binding.shared => *first_uses.entry(&used.name).or_insert(parameters.len()),
                _ => parameters.len(),
            };
            let number = index + 1;
            let (spelling, oid, text) = match part {
                Part::Sql(text) => {
                    sql.push_str(text);
                    continue;
                }
                Part::Value(used) => {
                    let text = (!used.value.is_null()).then(|| text_of(&used.value, used.binding.array));
                    // A `timestamp` would drop the zone, and take the time for a local one.
                    let has_zone = used.binding.moment
                        && text
                            .as_ref()
                            .is_some_and(|text| OffsetDateTime::parse(text, &Rfc3339).is_ok());
                    (
                        if has_zone {
                            format!("(${number}::timestamptz::timestamp)")
                        } else {
                            format!("${number}")
                        },
                        used.binding.oid,
                        text,
                    )
                }
                Part::List(used, negated) => {
                    let test = if *negated { "<> ALL" } else { "= ANY" };
                    // A member that is a list itself is a JSON value, not another dimension.
                    let members = used
                        .members()
                        .iter()
                        .map(|member| (!member.is_null()).then(|| quoted(&text_of(member, false))));
                    (format!(" {test}(${number})"), used.binding.oid, Some(array(members)))
                }
                Part::Cell(cell) => (format!("${number}"), 0, cell_text(cell)),
            };
            sql.push_str(&spelling);
            if index == parameters.len() {
                parameters.push(Parameter { oid, text });
            }
            indexes.push(index);
        }
        Self {
            sql,
            parameters,
            indexes,
        }
    }
}

pub fn text_of(value: &Value, as_array: bool) -> String {
    let member = |member: &Value| match member {
        Value::Null => None,
        Value::Array(_) => Some(text_of(member, true)),
        _ => Some(quoted(&coerce::display(member))),
    };
    match value {
        Value::Array(members) if as_array => array(members.iter().map(member)),
        _ => coerce::display(value),
    }
}

fn cell_text(cell: &Cell) -> Option<String> {
    let member = |member: &Cell| {
        cell_text(member).map(|text| {
            if matches!(member, Cell::List(_)) {
                text
            } else {
                quoted(&text)
            }
        })
    };
    match cell {
        Cell::Bytes(bytes) => Some(format!("\\x{}", hex::encode(bytes))),
        Cell::Json(text) => Some(String::from_utf8_lossy(text).into_owned()),
        Cell::List(members) => Some(array(members.iter().map(member))),
        _ => cell.to_text(),
    }
}

fn array(members: impl Iterator<Item = Option<String>>) -> String {
    format!(
        "{{{}}}",
        Vec::from_iter(members.map(|member| member.unwrap_or_else(|| "NULL".to_owned()))).join(",")
    )
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
