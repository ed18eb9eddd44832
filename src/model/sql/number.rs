//! Numbers that keep their digits on the way to a database, and floats without their noise.

use serde_json::Value;

/// A number may have this many digits on each side of its point, which every engine's decimals can hold.
const MAX_DIGITS: usize = 30;
/// A double holds this many decimal digits exactly.
const FLOAT_DIGITS: i32 = 15;

/// A number, written in plain digits with an optional sign and fraction.
#[derive(Clone, Debug, PartialEq)]
pub struct Decimal(String);

impl Decimal {
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let fits = |digits: &str| digits.len() <= MAX_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
        if !fits(whole) || !fits(fraction) || whole.len() + fraction.len() == 0 {
            return None;
        }
        let sign = &text[..text.len() - unsigned.len()];
        Some(Self(match fraction.trim_end_matches('0') {
            "" => format!("{sign}{whole:0>1}"),
            fraction => format!("{sign}{whole:0>1}.{fraction}"),
        }))
    }

    /// Reads a JSON number, or a string that holds one.
    pub fn of_json(value: &Value) -> Option<Self> {
        match value {
            Value::Number(number) if number.is_f64() => Self::parse(&number.as_f64()?.to_string()),
            Value::Number(number) => Self::parse(&number.to_string()),
            Value::String(text) => Self::parse(text.trim()),
            _ => None,
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn as_integer(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    pub fn as_float(&self) -> f64 {
        self.0.parse().unwrap_or_default()
    }

    pub fn scale(&self) -> usize {
        self.0.split_once('.').map_or(0, |(_, fraction)| fraction.len())
    }
}

/// Rounds away the noise of float arithmetic whose operands were as large as `magnitude`.
pub fn without_noise(value: f64, magnitude: f64) -> f64 {
    // Up to this power, ten to the power is exact, so the division gives the double that is nearest to the decimal.
    const EXACT_POWER: i32 = 22;
    if !magnitude.is_normal() {
        return value;
    }
    let places = FLOAT_DIGITS - 1 - magnitude.abs().log10().floor() as i32;
    if !(0..=EXACT_POWER).contains(&places) {
        return value;
    }
    let factor = 10_f64.powi(places);
    // Adding zero turns a negative zero into a plain one.
    (value * factor).round() / factor + 0.0
}
