//! Converts values to MySQL's parameters, and MySQL's results to cells.

use mysql_async::{
    Column, Value,
    consts::{ColumnFlags, ColumnType::*},
};
use serde_json::Value as Json;

use super::zone::Zone;
use crate::{
    model::sql::{
        cell::Cell,
        signature::{Binding, ValueType},
    },
    source::compose::{Composed, Part},
};

const BINARY_CHARACTER_SET: u16 = 63;

pub struct Rendered {
    pub sql: String,
    pub values: Vec<Value>,
}

impl Rendered {
    pub fn of(composed: &Composed, zone: &Zone) -> Self {
        let (mut sql, mut values) = (String::new(), Vec::new());
        for part in &composed.0 {
            match part {
                Part::Sql(text) => sql.push_str(text),
                Part::Value(used) => {
                    let (mark, value) = parameter(&used.value, used.binding, zone);
                    sql.push_str(mark);
                    values.push(value);
                }
                Part::List(used, negated) => {
                    let (marks, members): (Vec<_>, Vec<_>) = used
                        .members()
                        .iter()
                        .map(|member| parameter(member, used.binding, zone))
                        .unzip();
                    let marks = if marks.is_empty() {
                        "SELECT NULL FROM DUAL WHERE FALSE".to_owned()
                    } else {
                        marks.join(", ")
                    };
                    sql.push_str(&format!("{}IN ({marks})", if *negated { "NOT " } else { "" }));
                    values.extend(members);
                }
                Part::Cell(cell) => {
                    sql.push('?');
                    values.push(match cell {
                        Cell::Integer(integer) => Value::Int(*integer),
                        Cell::Float(float) => Value::Double(*float),
                        Cell::Text(bytes) | Cell::Bytes(bytes) | Cell::Json(bytes) => Value::Bytes(bytes.clone()),
                        Cell::Null | Cell::Flag(_) | Cell::List(_) => Value::NULL,
                    });
                }
            }
        }
        Self { sql, values }
    }
}

/// Returns the placeholder SQL for a value, and the value to bind there.
fn parameter(value: &Json, binding: Binding, zone: &Zone) -> (&'static str, Value) {
    let moment = if binding.moment {
        value.as_str().and_then(|text| zone.parameter(text))
    } else {
        None
    };
    moment.unwrap_or_else(|| ("?", from_json(value)))
}

fn from_json(value: &Json) -> Value {
    match value {
        Json::Null => Value::NULL,
        Json::Bool(flag) => Value::from(*flag),
        Json::Number(number) => number.as_i64().map_or_else(|| Value::from(number.as_f64()), Value::Int),
        Json::String(text) => Value::from(text),
        Json::Array(_) | Json::Object(_) => Value::from(value.to_string()),
    }
}

/// Returns the type that a result column is sure to have. An expression's type can follow its parameters' values, so
/// only a table's own column promises one. The exceptions are `ENUM`, `SET`, `FLOAT` and `TIMESTAMP`, which paging
/// needs to recognise wherever they come from.
pub fn value_type(column: &Column) -> ValueType {
    match column.column_type() {
        _ if column
            .flags()
            .intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG) =>
        {
            ValueType::Label
        }
        MYSQL_TYPE_FLOAT => ValueType::Single,
        MYSQL_TYPE_TIMESTAMP => ValueType::Moment,
        _ if column.org_table_ref().is_empty() => ValueType::Any,
        MYSQL_TYPE_JSON | MYSQL_TYPE_NULL => ValueType::Any,
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG
        | MYSQL_TYPE_YEAR | MYSQL_TYPE_BIT => ValueType::Integer,
        MYSQL_TYPE_DOUBLE => ValueType::Number,
        _ => ValueType::String,
    }
}

pub fn cell(value: Value, column: &Column) -> Cell {
    let text = |text: String| Cell::Text(text.into());
    let unsigned = |number: u64| i64::try_from(number).map_or_else(|_| text(number.to_string()), Cell::Integer);
    match (value, column.column_type()) {
        (Value::NULL, _) => Cell::Null,
        (Value::Int(integer), _) => Cell::Integer(integer),
        (Value::UInt(number), _) => unsigned(number),
        // Widen the float through its decimal digits, so that 0.1 stays 0.1.
        (Value::Float(float), _) => Cell::Float(float.to_string().parse().unwrap_or(float.into())),
        (Value::Double(float), _) => Cell::Float(float),
        (Value::Date(year, month, day, ..), MYSQL_TYPE_DATE) => text(format!("{year:04}-{month:02}-{day:02}")),
        (Value::Date(year, month, day, hours, minutes, seconds, micros), _) => text(format!(
            "{year:04}-{month:02}-{day:02}T{}",
            clock(hours.into(), minutes, seconds, micros)
        )),
        (Value::Time(negative, days, hours, minutes, seconds, micros), _) => {
            let hours = u64::from(days) * 24 + u64::from(hours);
            text(format!(
                "{}{}",
                if negative { "-" } else { "" },
                clock(hours, minutes, seconds, micros)
            ))
        }
        (Value::Bytes(bytes), MYSQL_TYPE_BIT) => {
            unsigned(bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
        }
        (Value::Bytes(bytes), MYSQL_TYPE_JSON) => Cell::Json(bytes),
        (Value::Bytes(bytes), MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL) => Cell::Text(bytes),
        (Value::Bytes(bytes), _) if column.character_set() == BINARY_CHARACTER_SET => Cell::Bytes(bytes),
        (Value::Bytes(bytes), _) => Cell::Text(bytes),
    }
}

pub fn clock(hours: u64, minutes: u8, seconds: u8, micros: u32) -> String {
    let fraction = format!(".{micros:06}");
    format!(
        "{hours:02}:{minutes:02}:{seconds:02}{}",
        fraction.trim_end_matches('0').trim_end_matches('.')
    )
}
