//! Reads a value as the type of the column that it is compared with.

use serde_json::Value;

use super::{arguments::Mistake, plan::Literal};
use crate::model::{
    json::coerce::{self, JsonType},
    sql::{
        data_type::{DataType, Family},
        number::Decimal,
        period::{Moment, Period},
    },
    validation::shortened,
};

const MAX_TEXT_BYTES: usize = 2000;

pub(super) fn text(name: &str, value: &Value) -> Result<String, Mistake> {
    match coerce::towards(value.clone(), JsonType::String) {
        Ok(Value::String(text)) if text.len() <= MAX_TEXT_BYTES && !text.contains('\0') => Ok(text),
        _ => Err(unfit(
            name,
            value,
            &format!("a text of at most {MAX_TEXT_BYTES} bytes, with no NUL"),
        )),
    }
}

fn unfit(name: &str, value: &Value, wanted: &str) -> Mistake {
    Mistake(format!(
        "The value {} does not fit {name}. Give {wanted}.",
        shortened(&value.to_string(), 80)
    ))
}

/// Reads a value for the column called `name`.
pub fn literal(name: &str, data_type: DataType, value: &Value) -> Result<Literal, Mistake> {
    match data_type.family() {
        Family::Text | Family::Other => text(name, value).map(Literal::Text),
        Family::Number => {
            let number = Decimal::of_json(value).map(Literal::Number);
            number.ok_or_else(|| {
                unfit(
                    name,
                    value,
                    "a number such as 12.5, of at most 30 digits on each side of the point",
                )
            })
        }
        Family::Boolean => match coerce::display(value).to_lowercase().as_str() {
            "true" | "1" => Ok(Literal::Flag(true)),
            "false" | "0" => Ok(Literal::Flag(false)),
            _ => Err(unfit(name, value, "true or false")),
        },
        Family::Time => {
            let written = coerce::display(value);
            if let Some(period) = Period::parse(written.trim()) {
                return Ok(Literal::Period(period));
            }
            let forms =
                "a day (2024-03-31), a period (2024, 2024-Q1, 2024-03, 2024-W09) or a moment (2024-03-31T14:30:00)";
            let moment = Moment::parse(written.trim()).ok_or_else(|| unfit(name, value, forms))?;
            if data_type != DataType::ZonedTimestamp && moment.offset.is_some_and(|offset| !offset.is_zero()) {
                return Err(unfit(name, value, "the time without a zone, since the column has none"));
            }
            Ok(Literal::Moment(moment))
        }
    }
}
