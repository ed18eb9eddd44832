//! Parses Postgres's text output into cells. A value that is not understood stays text.

use crate::model::sql::{cell::Cell, signature::ValueType, truncate};

/// The limit on nested arrays and domains. An array has at most 6 dimensions, and domains are not stacked much higher.
pub(super) const MAX_DEPTH: usize = 16;

/// How the text of a Postgres type is parsed.
#[derive(Clone)]
pub enum TextFormat {
    Text,
    Integer,
    Float,
    Flag,
    Bytes,
    Json,
    Timestamp,
    ZonedTime,
    /// An array, with its element type and the delimiter between its elements.
    Array(Box<TextFormat>, u8),
}

impl TextFormat {
    pub(super) fn built_in(oid: u32) -> Option<Self> {
        Some(match oid {
            16 => Self::Flag,
            17 => Self::Bytes,
            20 | 21 | 23 | 26 => Self::Integer,
            114 | 3802 => Self::Json,
            700 | 701 => Self::Float,
            1114 | 1184 => Self::Timestamp,
            1266 => Self::ZonedTime,
            // These are name, text, char, varchar, date, time, interval, numeric and uuid: too common to look up.
            19 | 25 | 1042 | 1043 | 1082 | 1083 | 1186 | 1700 | 2950 => Self::Text,
            _ => return None,
        })
    }

    pub fn value_type(&self) -> ValueType {
        match self {
            Self::Integer => ValueType::Integer,
            Self::Float => ValueType::Number,
            Self::Flag => ValueType::Boolean,
            Self::Json => ValueType::Any,
            Self::Array(..) => ValueType::Array,
            Self::Text | Self::Bytes | Self::Timestamp | Self::ZonedTime => ValueType::String,
        }
    }

    pub fn cell(&self, bytes: Option<&[u8]>) -> Cell {
        bytes.map_or(Cell::Null, |bytes| {
            self.read(bytes).unwrap_or_else(|| Cell::Text(bytes.to_vec()))
        })
    }

    /// Returns the cell for a value of which only the start was kept.
    pub fn cut_cell(&self, start: &[u8]) -> Cell {
        match self {
            Self::Bytes => truncate::bytes(
                &hex::decode(&start[2..start.len() / 2 * 2]).unwrap_or_default(),
                usize::MAX,
            ),
            Self::Array(element, delimiter) => {
                // The members before the last delimiter are whole, unless that delimiter is inside a member.
                let ends = start
                    .iter()
                    .enumerate()
                    .rev()
                    .filter(|(_, byte)| *byte == delimiter)
                    .take(MAX_DEPTH);
                let mut lists = ends.filter_map(|(end, _)| {
                    element.member(&mut &[&start[..end], b"}"].concat()[..], *delimiter, MAX_DEPTH)
                });
                let mut members = if let Some(Cell::List(members)) = lists.next() {
                    members
                } else {
                    Vec::new()
                };
                members.push(Cell::Text(truncate::MARK.into()));
                Cell::List(members)
            }
            _ => truncate::text(start, usize::MAX),
        }
    }

    fn read(&self, bytes: &[u8]) -> Option<Cell> {
        let text = || str::from_utf8(bytes).ok();
        match self {
            Self::Text => None,
            Self::Integer => text()?.parse().ok().map(Cell::Integer),
            Self::Float => text()?.parse().ok().map(Cell::Float),
            Self::Flag => Some(Cell::Flag(bytes == b"t")),
            Self::Bytes => hex::decode(bytes.strip_prefix(b"\\x")?).ok().map(Cell::Bytes),
            Self::Json => Some(Cell::Json(bytes.to_vec())),
            Self::Timestamp => timestamp(text()?).map(|moment| Cell::Text(moment.into())),
            Self::ZonedTime => in_utc(text()?).map(|(time, _)| Cell::Text(time.into())),
            Self::Array(element, delimiter) => {
                // Skip any explicit bounds, as in [0:1]={a,b}.
                let mut rest = bytes.get(bytes.iter().position(|byte| *byte == b'{')?..)?;
                element.member(&mut rest, *delimiter, MAX_DEPTH)
            }
        }
    }

    /// Takes one member of an array from the start of `rest`: a further dimension, or an element of this form.
    fn member(&self, rest: &mut &[u8], delimiter: u8, depth: usize) -> Option<Cell> {
        match rest.first()? {
            b'{' => {
                let mut members = Vec::new();
                while *rest.split_off_first()? != b'}' {
                    if rest.first() != Some(&b'}') {
                        members.push(self.member(rest, delimiter, depth.checked_sub(1)?)?);
                    }
                }
                Some(Cell::List(members))
            }
            b'"' => {
                rest.split_off_first();
                let mut text = Vec::new();
                loop {
                    match *rest.split_off_first()? {
                        b'"' => return Some(self.cell(Some(&text))),
                        b'\\' => text.push(*rest.split_off_first()?),
                        byte => text.push(byte),
                    }
                }
            }
            _ => {
                let text = rest.split_off(..rest.iter().position(|byte| *byte == delimiter || *byte == b'}')?)?;
                Some(self.cell(Some(text).filter(|text| *text != b"NULL")))
            }
        }
    }
}

/// Converts `2026-03-01 05:00:00+11` to `2026-02-28T18:00:00Z`. The year is handled here, because Postgres's years go
/// beyond a date library's range.
fn timestamp(text: &str) -> Option<String> {
    let (moment, era) = text.split_at(text.find(" BC").unwrap_or(text.len()));
    let (date, time) = moment.split_once(' ')?;
    let Some((time, days)) = in_utc(time) else {
        return Some(format!("{date}T{time}{era}"));
    };
    let mut parts = date.split('-').map(|part| part.parse::<i64>().ok());
    let (year, month, day) = (parts.next()??, parts.next()??, parts.next()??);
    // The calendar repeats every 400 years, and has no year 0.
    let year = if era.is_empty() { year } else { 1 - year };
    let equivalent = time::Date::from_calendar_date(
        year.rem_euclid(400) as i32,
        u8::try_from(month).ok()?.try_into().ok()?,
        day as u8,
    )
    .ok()?;
    let moved = equivalent.checked_add(time::Duration::days(days))?;
    let year = year + i64::from(moved.year() - equivalent.year());
    let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
    Some(format!(
        "{year:04}-{:02}-{:02}T{time}{era}",
        u8::from(moved.month()),
        moved.day()
    ))
}

/// Converts `12:00:00.5+05:45` to `06:15:00.5Z`, and also returns the number of days by which that moves the date.
fn in_utc(time: &str) -> Option<(String, i64)> {
    let seconds = |clock: &str| {
        clock
            .split(':')
            .zip([3600, 60, 1])
            .map(|(part, unit)| Some(i64::from(part.parse::<u8>().ok()?) * unit))
            .sum::<Option<i64>>()
    };
    let (local, offset) = time.split_once(['+', '-'])?;
    let (clock, fraction) = local.split_at(local.find('.').unwrap_or(local.len()));
    let moved = seconds(clock)? - seconds(offset)? * if time.contains('+') { 1 } else { -1 };
    let utc = moved.rem_euclid(86_400);
    Some((
        format!("{:02}:{:02}:{:02}{fraction}Z", utc / 3600, utc / 60 % 60, utc % 60),
        moved.div_euclid(86_400),
    ))
}
