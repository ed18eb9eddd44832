//! The functions that Lectern adds to SQLite, which knows the case of ASCII letters only and has no decimals.

use rusqlite::{
    Connection, Result,
    functions::{Aggregate, Context, FunctionFlags},
    types::{Value, ValueRef},
};

use crate::model::{json::coerce, sql::number::without_noise, text::case};

/// Up to this length, trying each position is quicker than making a folded copy.
const SHORT_TEXT: usize = 256;

pub(super) fn add_all(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_DETERMINISTIC;
    for (name, convert) in [
        ("casefold", coerce::folded as fn(&str) -> String),
        ("lectern_lower", str::to_lowercase),
    ] {
        connection.create_scalar_function(name, 1, flags, move |call| {
            Ok(match call.get_raw(0) {
                ValueRef::Text(text) => Value::Text(convert(&String::from_utf8_lossy(text))),
                other => other.try_into()?,
            })
        })?;
    }
    for (name, at_start) in [("lectern_contains", false), ("lectern_starts_with", true)] {
        connection.create_scalar_function(name, 2, flags, move |call| {
            Ok(contains(call.get_raw(0), call.get_raw(1), at_start))
        })?;
    }
    connection.create_scalar_function("lectern_add", 2, flags, |call| {
        Ok(add(call.get_raw(0), call.get_raw(1)))
    })?;
    connection.create_aggregate_function("lectern_sum", 1, flags, Sum)
}

fn contains(text: ValueRef<'_>, folded: ValueRef<'_>, at_start: bool) -> Option<bool> {
    let (text, folded) = (text.as_bytes().ok()?, folded.as_bytes().ok()?);
    if text.len() <= SHORT_TEXT && text.is_ascii() {
        let Some(first) = folded.first() else { return Some(true) };
        let is_it = |part: &[u8]| part[0] | 0x20 == first | 0x20 && part.eq_ignore_ascii_case(folded);
        let mut parts = text.windows(folded.len());
        return Some(if at_start {
            parts.next().is_some_and(is_it)
        } else {
            parts.any(is_it)
        });
    }
    let (text, folded) = (
        case::fold(&String::from_utf8_lossy(text)),
        String::from_utf8_lossy(folded),
    );
    Some(if at_start {
        text.starts_with(&*folded)
    } else {
        text.contains(&*folded)
    })
}

fn as_float(value: ValueRef<'_>) -> Option<f64> {
    match value {
        ValueRef::Integer(integer) => Some(integer as f64),
        ValueRef::Real(float) => Some(float),
        ValueRef::Null | ValueRef::Text(_) | ValueRef::Blob(_) => None,
    }
}

fn add(left: ValueRef<'_>, right: ValueRef<'_>) -> Value {
    if let (ValueRef::Integer(left), ValueRef::Integer(right)) = (left, right)
        && let Some(sum) = left.checked_add(right)
    {
        return sum.into();
    }
    let floats = as_float(left).zip(as_float(right));
    floats
        .map(|(left, right)| without_noise(left + right, left.abs().max(right.abs())))
        .into()
}

const MILLION: i128 = 1_000_000;

/// Returns the decimal that a float stands for, if that has few enough digits to be certain.
fn in_millionths(float: f64) -> Option<i128> {
    let factor = if float.abs() < 1e9 { 1_000_000 } else { 100 };
    let scaled = float * f64::from(factor);
    let whole = scaled.round_ties_even();
    let is_exact = whole.abs() < 1e15 && (scaled - whole).abs() <= whole.abs() * 2.0 * f64::EPSILON;
    is_exact.then(|| i128::from(whole as i64) * i128::from(1_000_000 / factor))
}

/// A sum that gives the decimal that a person would get: 0.3 for 0.1 and 0.2, and 0 for a ledger that balances.
struct Sum;

#[derive(Default)]
struct Total {
    /// The sum of the values that have at most six decimal places, in millionths.
    millionths: i128,
    has_fractions: bool,
    /// The sum of the other values.
    floats: f64,
    /// What the additions to `floats` have rounded away.
    lost: f64,
    /// The sum of the floats without their signs, which bounds the noise that they bring.
    magnitude: f64,
    has_values: bool,
}

impl Aggregate<Total, Value> for Sum {
    fn init(&self, _: &mut Context<'_>) -> Result<Total> {
        Ok(Total::default())
    }

    fn step(&self, call: &mut Context<'_>, total: &mut Total) -> Result<()> {
        match call.get_raw(0) {
            ValueRef::Integer(integer) => total.millionths += i128::from(integer) * MILLION,
            ValueRef::Real(float) if let Some(millionths) = in_millionths(float) => {
                total.millionths += millionths;
                total.has_fractions = true;
            }
            ValueRef::Real(float) => {
                let sum = total.floats + float;
                let taken = sum - total.floats;
                total.lost += (total.floats - (sum - taken)) + (float - taken);
                (total.floats, total.magnitude) = (sum, total.magnitude + float.abs());
            }
            ValueRef::Null | ValueRef::Text(_) | ValueRef::Blob(_) => return Ok(()),
        }
        total.has_values = true;
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, total: Option<Total>) -> Result<Value> {
        let Some(total) = total.filter(|total| total.has_values) else {
            return Ok(Value::Null);
        };
        let exact: f64 = format!("{}e-6", total.millionths).parse().unwrap_or_default();
        Ok(match i64::try_from(total.millionths / MILLION) {
            Ok(whole) if total.magnitude == 0.0 && !total.has_fractions => whole.into(),
            _ if total.magnitude == 0.0 => exact.into(),
            _ if !total.floats.is_finite() => total.floats.into(),
            _ => without_noise(total.floats + total.lost + exact, total.magnitude + exact.abs()).into(),
        })
    }
}
