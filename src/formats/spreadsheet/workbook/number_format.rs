//! Reads a cell's value together with what its number format adds: the zeros of a code, a currency or another unit.

use std::sync::LazyLock;

use calamine::{Data, ExcelDateTime};
use regex::Regex;
use ssfmt::{FormatOptions, NumberFormat};

use crate::{
    formats::spreadsheet::{
        date::{self, Moment},
        grid::RawCell,
    },
    model::json::coerce,
};

/// Excel does not accept a number format with more characters than this.
const MAX_FORMAT_CHARS: usize = 255;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static GENERAL: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)general"));
static UNIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{L}\p{Sc}%‰°²³]+(?:/\p{L}+)?"));
/// Matches a displayed number from its first digit to its last: grouped, with an exponent, or as a fraction.
static QUANTITY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:0|[1-9]\d*(?:[.,'’\s]\d{2,3})*)(?:[.,]\d+)?(?:[eE][+-]?\d+)?$|^(?:\d+ +)?[1-9]\d*/\d{1,3}$")
});
static DURATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(-?)P(?:(\d+)D)?T(\d+)H(\d+)M([\d.]+)S$"));

/// A parsed Excel number format.
pub struct CellFormat {
    parsed: NumberFormat,
    /// The variant to use for a number with a fraction, if the format has `General` among other text.
    with_fraction: Option<NumberFormat>,
    shows_nothing: bool,
    /// Whether a comma after the digits scales the number to thousands. A letter such as K is then not a unit.
    is_scaled: bool,
}

impl CellFormat {
    /// Parses a format code. Returns `None` if it is invalid or adds nothing to a number's meaning.
    pub fn parse(code: &str) -> Option<Self> {
        let is_plain = code.eq_ignore_ascii_case("general") || ["", "0", "#,##0", "#,##0.00", "@"].contains(&code);
        if is_plain || code.chars().count() > MAX_FORMAT_CHARS {
            return None;
        }
        let is_scaled = code.split(',').skip(1).any(|rest| !rest.starts_with(['#', '0', '?']));
        let shows_nothing = code.chars().all(|c| c == ';');
        // `ssfmt` prints no number for `General` beside other text, so replace it with digit placeholders. Every second
        // part is quoted text, which must stay unchanged.
        let spelled = |digits| {
            let part = |(index, part): (usize, &str)| {
                if index % 2 == 0 {
                    GENERAL.replace_all(part, digits).into_owned()
                } else {
                    part.to_owned()
                }
            };
            NumberFormat::parse(&Vec::from_iter(code.split('"').enumerate().map(part)).join("\"")).ok()
        };
        Some(Self {
            parsed: if shows_nothing {
                NumberFormat::parse("0").ok()
            } else {
                spelled("0")
            }?,
            with_fraction: if GENERAL.is_match(code) {
                spelled("0.##########")
            } else {
                None
            },
            shows_nothing,
            is_scaled,
        })
    }

    /// Returns the built-in formats 5 to 8 with a generic currency sign. They show the currency of whoever opens the
    /// file, which is not saved with it.
    pub fn local_currency(id: u32) -> Option<Self> {
        match id {
            5 | 6 => Self::parse("\"¤\"#,##0"),
            7 | 8 => Self::parse("\"¤\"#,##0.00"),
            _ => None,
        }
    }

    /// Returns whether the format hides the cell, as `;;;` does.
    pub fn shows_nothing(&self) -> bool {
        self.shows_nothing
    }
}

pub fn by_format(data: &Data, format: Option<&CellFormat>) -> RawCell {
    match (plain(data), format.filter(|format| !format.is_scaled)) {
        (RawCell::Number(number), Some(format)) => match format
            .with_fraction
            .as_ref()
            .filter(|_| number.fract() != 0.0)
            .unwrap_or(&format.parsed)
            .try_format(number, &FormatOptions::default())
        {
            Ok(shown) => of_number(number, &shown),
            Err(_) => RawCell::Number(number),
        },
        (other, _) => other,
    }
}

pub fn as_written(data: &Data, shown: &str) -> RawCell {
    match plain(data) {
        RawCell::Number(number) => of_number(number, shown),
        other => other,
    }
}

fn plain(data: &Data) -> RawCell {
    match data {
        Data::Empty => RawCell::Empty,
        Data::Float(number) => RawCell::Number(round_like_excel(*number)),
        Data::Int(whole) if whole.unsigned_abs() < 1 << 53 => RawCell::Number(*whole as f64),
        Data::Bool(flag) => RawCell::of_text(if *flag { "TRUE" } else { "FALSE" }),
        Data::DateTime(serial) => moment(serial),
        Data::DateTimeIso(text) => date::readings(text)[0].map_or_else(|| RawCell::of_text(text), RawCell::Moment),
        Data::DurationIso(text) => seconds_in(text).map_or_else(|| RawCell::of_text(text), time_text),
        Data::Int(_) | Data::String(_) | Data::Error(_) => RawCell::of_text(&data.to_string()),
    }
}

/// Rounds to 15 significant digits. A formula's result is saved with 17, of which no spreadsheet shows the last two.
fn round_like_excel(number: f64) -> f64 {
    if coerce::exact_integer(number).is_some() {
        number
    } else {
        format!("{number:.14e}").parse().unwrap_or(number)
    }
}

fn of_number(number: f64, shown: &str) -> RawCell {
    let shown = shown.trim();
    let is_digit = |c: char| c.is_ascii_digit();
    let Some((first, last)) = shown.find(is_digit).zip(shown.rfind(is_digit)) else {
        // Accountants show zero as a dash, and some formats show a word in the place of a number.
        let is_word = shown.chars().any(char::is_alphabetic) && number != 0.0;
        return if is_word {
            RawCell::Code(shown.to_owned())
        } else {
            RawCell::Number(number)
        };
    };
    let (before, digits, after) = (&shown[..first], &shown[first..=last], &shown[last + 1..]);
    let has_label = number >= 0.0 && before.ends_with(['-', '#', '/', '_']) && before.contains(char::is_alphabetic);
    if number.fract() == 0.0 && (has_label || !QUANTITY.is_match(digits)) {
        return RawCell::Code(shown.to_owned());
    }
    let unit = Vec::from_iter(
        [before, after]
            .into_iter()
            .flat_map(|side| UNIT.find_iter(side))
            .map(|unit| unit.as_str()),
    );
    match unit.join(" ") {
        // A number shown as 4.10 keeps its text, since it may be the clause after 4.9.
        unit if unit.is_empty() && !is_padded(number, shown) => RawCell::Number(number),
        unit => RawCell::Amount {
            number,
            unit: unit.into(),
            shown: shown.into(),
        },
    }
}

fn is_padded(number: f64, shown: &str) -> bool {
    shown.ends_with('0') && number.fract() != 0.0 && shown.replace(',', ".") == format!("{number}0")
}

fn moment(serial: &ExcelDateTime) -> RawCell {
    if serial.is_duration() || serial.as_f64() < 1.0 {
        return time_text(serial.as_f64() * 86_400.0);
    }
    Moment::of_serial(serial).map_or(RawCell::Number(serial.as_f64()), RawCell::Moment)
}

fn seconds_in(duration: &str) -> Option<f64> {
    let found = DURATION.captures(duration)?;
    let part = |(group, seconds): (usize, f64)| {
        found
            .get(group)
            .map_or(Some(0.0), |part| Some(part.as_str().parse::<f64>().ok()? * seconds))
    };
    let seconds: f64 = [(2, 86_400.0), (3, 3600.0), (4, 60.0), (5, 1.0)]
        .into_iter()
        .map(part)
        .sum::<Option<_>>()?;
    Some(if found[1].is_empty() { seconds } else { -seconds })
}

/// Formats a time of day or a duration, to the millisecond as spreadsheets keep it.
fn time_text(seconds: f64) -> RawCell {
    let (sign, milliseconds) = (
        if seconds < 0.0 { "-" } else { "" },
        (seconds.abs() * 1000.0).round() as u64,
    );
    let (whole, fraction) = (milliseconds / 1000, format!(".{:03}", milliseconds % 1000));
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    RawCell::Text(format!(
        "{sign}{:02}:{:02}:{:02}{fraction}",
        whole / 3600,
        whole / 60 % 60,
        whole % 60
    ))
}
