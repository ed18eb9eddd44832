//! Brings the values of each engine to one form: numbers as numbers, booleans as booleans, and text as text.

use crate::model::{
    json::coerce,
    sql::{
        cell::Cell,
        data_type::{DataType, Family},
        number::without_noise,
    },
};

/// With `is_approximate`, a number is rounded to the digits that every engine agrees on. Otherwise one that a float
/// cannot hold stays the text that it came as.
pub(super) fn normalise(cell: &mut Cell, data_type: DataType, is_approximate: bool) {
    let rounded = |float: f64| Cell::Float(without_noise(float, float));
    let normal = match (data_type.family(), &mut *cell) {
        (Family::Number, Cell::Float(float)) if is_approximate => Some(rounded(*float)),
        (Family::Number, Cell::Text(digits)) => str::from_utf8(digits).ok().and_then(|digits| match digits.parse() {
            Ok(integer) => Some(Cell::Integer(integer)),
            Err(_) if is_approximate => digits.parse().ok().map(rounded),
            Err(_) => coerce::exact_float(digits).map(Cell::Float),
        }),
        (Family::Boolean, Cell::Integer(flag @ (0 | 1))) => Some(Cell::Flag(*flag == 1)),
        // MySQL compares text exactly only as bytes, and then returns it as bytes too.
        (_, Cell::Bytes(text)) if data_type.holds_text() => Some(Cell::Text(std::mem::take(text))),
        _ => None,
    };
    if let Some(normal) = normal {
        *cell = normal;
    }
}

pub(super) fn as_count(cell: Option<&Cell>) -> Option<usize> {
    match cell? {
        Cell::Integer(count) => usize::try_from(*count).ok(),
        _ => None,
    }
}
