//! Parses numbers as people write them, with thousands separators, currencies and either decimal mark.

use std::borrow::Cow;

use crate::model::{
    json::coerce::{self, significant_digits},
    sql::cell::Cell,
};

pub const UNITS: [char; 9] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺', '%'];
/// These may separate thousands, as may whichever of point and comma is not the decimal mark.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
/// Programs write a float with up to this many digits, of which the last are noise.
const FLOAT_DIGITS: usize = 17;
/// A number with at most this many decimal places is not taken for a printed float, so all its digits count.
const MAX_EXACT_PLACES: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    pub cell: Cell,
    pub unit: Option<char>,
    /// Whether storing the text as a number would lose something: a leading zero or plus, or digits that do not fit.
    pub is_code: bool,
}

impl Number {
    pub fn value(&self) -> f64 {
        match self.cell {
            Cell::Integer(whole) => whole as f64,
            Cell::Float(float) => float,
            _ => 0.0,
        }
    }
}

/// Parses the text twice: with a decimal point, and with a decimal comma.
pub fn readings(text: &str) -> [Option<Number>; 2] {
    if let Some(plain) = plain_readings(text) {
        return plain;
    }
    general_readings(text)
}

/// Reads the commonest spellings, which are a few digits with at most one mark, without allocating. The result is what
/// `general_readings` would give.
fn plain_readings(text: &str) -> Option<[Option<Number>; 2]> {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let (whole, rest) = text.split_at(
        text.bytes()
            .position(|byte| !byte.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    if text.len() > f64::DIGITS as usize || whole.is_empty() {
        return None;
    }
    let number = |cell| {
        Some(Number {
            cell,
            unit: None,
            is_code: whole.len() > 1 && whole.starts_with('0'),
        })
    };
    if rest.is_empty() {
        let integer = whole.parse().ok()?;
        return Some([number(Cell::Integer(integer)), number(Cell::Integer(integer))]);
    }
    // Three digits after the mark may be thousands.
    let fraction = rest
        .strip_prefix(['.', ','])
        .filter(|fraction| is_digits(fraction) && fraction.len() != 3)?;
    // Both sides of the division are exact, so the quotient is the float nearest to the decimal.
    let scale = 10_u64.pow(fraction.len() as u32);
    let float = number(Cell::Float(
        (whole.parse::<u64>().ok()? * scale + fraction.parse::<u64>().ok()?) as f64 / scale as f64,
    ));
    Some(if rest.starts_with('.') {
        [float, None]
    } else {
        [None, float]
    })
}

fn general_readings(text: &str) -> [Option<Number>; 2] {
    // East Asian keyboards type full-width digits and marks, whose code points are at a fixed offset from ASCII.
    let narrowed = |c: char| {
        if ('！'..='～').contains(&c) {
            char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c)
        } else {
            c
        }
    };
    let text: Cow<'_, str> = if text.is_ascii() {
        text.into()
    } else {
        text.chars().map(narrowed).collect()
    };
    [('.', ','), (',', '.')].map(|(decimal, group)| read(&text, decimal, group))
}

fn read(text: &str, decimal: char, group: char) -> Option<Number> {
    // Accountants put a loss in brackets, or its minus last.
    let bracketed = text
        .strip_prefix('(')
        .and_then(|inner| inner.strip_suffix(')'))
        .or(text.strip_suffix('-'));
    let (mut rest, mut is_negative, mut has_plus, mut unit) =
        (bracketed.unwrap_or(text), bracketed.is_some(), false, None);
    while let Some(first) = rest
        .chars()
        .next()
        .filter(|first| !first.is_ascii_digit() && *first != decimal)
    {
        match first {
            '-' | '−' if !is_negative => is_negative = true,
            '+' if !has_plus => has_plus = true,
            _ if UNITS.contains(&first) && unit.is_none() => unit = Some(first),
            _ => return None,
        }
        rest = rest[first.len_utf8()..].trim_start();
    }
    if let Some(before) = rest.strip_suffix(UNITS)
        && unit.is_none()
    {
        (unit, rest) = (rest.chars().last(), before.trim_end());
    }
    let (mantissa, exponent) = match rest.split_once(['e', 'E']) {
        // An exponent needs a sign or a decimal mark, because 1E5 and 12e34 are more often codes.
        Some((mantissa, exponent)) if exponent.starts_with(['+', '-']) || mantissa.contains(decimal) => {
            (mantissa, Some(exponent.parse::<i16>().ok()?))
        }
        _ => (rest, None),
    };
    let (whole, fraction) = mantissa
        .split_once(decimal)
        .map_or((mantissa, None), |(whole, fraction)| (whole, Some(fraction)));
    let whole = ungrouped(whole, group)?;
    if !fraction.map_or(!whole.is_empty(), |fraction| {
        !fraction.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit())
    }) {
        return None;
    }
    let sign = if is_negative { "-" } else { "" };
    let mut is_code = (whole.len() > 1 && whole.starts_with('0')) || text.parse::<std::net::Ipv4Addr>().is_ok();
    let cell = if fraction.is_none() && exponent.is_none() && unit != Some('%') {
        // A plus before many digits is a telephone number. A signed difference would have few digits.
        is_code |= has_plus && whole.len() > 6;
        let integer = format!("{sign}{whole}").parse();
        is_code |= integer.is_err();
        integer
            .map(Cell::Integer)
            .or_else(|_| format!("{sign}{whole}").parse().map(Cell::Float))
            .ok()?
    } else {
        let power = i32::from(exponent.unwrap_or(0)) - if unit == Some('%') { 2 } else { 0 };
        let plain = format!("{sign}0{whole}.{}e{power}", fraction.unwrap_or("0"));
        let float = plain.parse().ok().filter(|float: &f64| float.is_finite())?;
        let digits = significant_digits(&plain);
        let is_printed_float = || {
            digits.len() <= FLOAT_DIGITS
                && fraction.is_some_and(|fraction| fraction.len() > MAX_EXACT_PLACES)
                && significant_digits(&format!("{float:.*e}", digits.len() - 1)) == digits
        };
        is_code |= digits.len() > f64::DIGITS as usize && coerce::exact_float(&plain).is_none() && !is_printed_float();
        Cell::Float(float)
    };
    Some(Number { cell, unit, is_code })
}

/// Removes thousands separators. Returns `None` if one is misplaced, or if anything but digits remains.
fn ungrouped(whole: &str, group: char) -> Option<String> {
    let groups: Vec<&str> = whole.split(|c| c == group || GROUP_MARKS.contains(&c)).collect();
    let is_regular = match groups[..] {
        [first, ref middle @ .., last] => {
            // India groups by two after the first thousand.
            let by = |size: usize| middle.iter().all(|digits| digits.len() == size);
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && last.len() == 3
                && (by(3) || (by(2) && whole.contains(',')))
        }
        _ => true,
    };
    Some(groups.concat()).filter(|digits| is_regular && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn each_spelling_has_its_readings() {
        let cases = [
            ("-12", "-12 -12"),
            ("1,234.50", "1234.5 -"),
            ("1.234,50 €", "- 1234.5"),
            ("1,234", "1234 1.234"),
            ("0,125", "- 0.125"),
            ("1\u{a0}234\u{a0}567", "1234567 1234567"),
            ("12,34,567", "1234567 -"),
            ("($1,200.00)", "-1200 -"),
            ("４-", "-4 -4"),
            ("7.1%", "0.071 -"),
            ("1.5E+3", "1500 -"),
            (".5", "0.5 -"),
            ("007", "code code"),
            ("+441234567890", "code code"),
            ("12345678901234567890", "code code"),
            ("900719925474099.31", "code -"),
            ("0.10000000000000001", "0.1 -"),
            ("1E5", "- -"),
            ("1.2.3", "- -"),
            ("-", "- -"),
            ("$", "- -"),
        ];
        for (text, expected) in cases {
            let shown = readings(text).map(|reading| match reading {
                Some(Number { is_code: true, .. }) => "code".to_owned(),
                reading => reading
                    .and_then(|number| number.cell.to_text())
                    .unwrap_or("-".to_owned()),
            });
            assert_eq!(shown.join(" "), expected, "{text}");
        }
    }

    #[test]
    fn the_quick_way_reads_what_the_general_one_does() {
        let mut random = StdRng::seed_from_u64(1);
        let mut quick = 0;
        for _ in 0..20_000 {
            let length = random.random_range(1..18);
            let text = String::from_iter((0..length).map(|_| char::from(b"00123456789.,"[random.random_range(0..13)])));
            if let Some(readings) = plain_readings(&text) {
                assert_eq!(readings, general_readings(&text), "{text}");
                quick += 1;
            }
        }
        assert!(quick > 5000);
    }
}
