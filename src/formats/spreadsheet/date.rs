//! Parses dates and times as people write them.

use std::sync::LazyLock;

use time::{Date, PrimitiveDateTime, Time, UtcOffset};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];
const MAX_TEXT_BYTES: usize = 60;
/// A two-digit year from here on is in the 1900s.
const CENTURY_PIVOT: i32 = 50;
/// A two-digit year that would be this year or later may well belong to the previous century.
static FAR_YEAR: LazyLock<i32> = LazyLock::new(|| time::OffsetDateTime::now_utc().year() + 11);

/// A date with a time of day. It is converted to UTC if its text had a time zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    at: PrimitiveDateTime,
    pub is_utc: bool,
    pub lookalike: Option<Lookalike>,
}

/// Something else that a text which parses as a date may mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookalike {
    /// The end of `09:00-10:00` may be a zone, or the end of a meeting.
    Range,
    /// `24-03-15` is also how a bank's branch is numbered.
    Code,
    /// `3 Mar 45` is more often a birthday than a day so far ahead.
    LastCentury,
}

impl Moment {
    pub fn new(year: i32, month: u8, day: u8, time: Time, offset: Option<UtcOffset>) -> Option<Self> {
        let local = Date::from_calendar_date(year, month.try_into().ok()?, day)
            .ok()?
            .with_time(time);
        let utc = local
            .assume_offset(offset.unwrap_or(UtcOffset::UTC))
            .checked_to_offset(UtcOffset::UTC)?;
        Some(Self {
            at: utc.date().with_time(utc.time()),
            is_utc: offset.is_some(),
            lookalike: None,
        })
    }

    pub fn of_serial(serial: &calamine::ExcelDateTime) -> Option<Self> {
        let (year, month, day, hour, minute, second, millisecond) = serial.to_ymd_hms_milli();
        Self::new(
            year.into(),
            month,
            day,
            Time::from_hms_milli(hour, minute, second, millisecond).ok()?,
            None,
        )
    }

    pub fn has_time(self) -> bool {
        self.is_utc || self.at.time() != Time::MIDNIGHT
    }

    pub fn iso(self, with_time: bool) -> String {
        if !with_time {
            return self.at.date().to_string();
        }
        let (hour, minute, second, nanosecond) = self.at.as_hms_nano();
        let (fraction, zone) = (format!(".{nanosecond:09}"), if self.is_utc { "Z" } else { "" });
        let time = format!(
            "T{hour:02}:{minute:02}:{second:02}{}{zone}",
            fraction.trim_end_matches('0').trim_end_matches('.')
        );
        format!("{}{time}", self.at.date())
    }
}

/// Parses the text three ways: day first, month first and year first. The results are equal if it is unambiguous.
pub fn readings(text: &str) -> [Option<Moment>; 3] {
    let read = || {
        let text = Some(text)
            .filter(|text| text.len() <= MAX_TEXT_BYTES)?
            .to_ascii_lowercase();
        let (date, (time, offset), may_be_range) = match text.find(':') {
            Some(colon) => {
                let (date, rest) = text.split_at(text[..colon].rfind([' ', 't'])?);
                // Detect a range such as 09:00-10:00. A real offset comes with ISO 8601's T, or after seconds.
                let is_bare = |start: &str| {
                    start.matches(':').count() == 1 && start.ends_with(|c: char| c.is_ascii_digit() || c == 'm')
                };
                (
                    date,
                    parse_time(&rest[1..])?,
                    rest.starts_with(' ') && rest.split_once('-').is_some_and(|(start, _)| is_bare(start)),
                )
            }
            None => (text.as_str(), (Time::MIDNIGHT, None), false),
        };
        let may_be_code = text.len() == 8 && text.split('-').all(|part| part.len() == 2);
        let lookalike = if may_be_range {
            Some(Lookalike::Range)
        } else {
            may_be_code.then_some(Lookalike::Code)
        };
        let moment = |(year, month, day): (i32, u8, u8)| {
            let is_far = year >= *FAR_YEAR && !date.contains(&year.to_string());
            let lookalike = lookalike.or(is_far.then_some(Lookalike::LastCentury));
            Some(Moment {
                lookalike,
                ..Moment::new(year, month, day, time, offset)?
            })
        };
        Some(parse_date(date)?.map(|day| day.and_then(moment)))
    };
    read().unwrap_or_default()
}

fn digits<T: std::str::FromStr>(text: &str, lengths: &[usize]) -> Option<T> {
    let is_valid = lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    if is_valid { text.parse().ok() } else { None }
}

fn position_among(names: &[&str], word: &str) -> Option<u8> {
    if word.len() < 3 || !word.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return None;
    }
    (1..)
        .zip(names)
        .find(|(_, name)| name.starts_with(word))
        .map(|(position, _)| position)
}

fn parse_date(text: &str) -> Option<[Option<(i32, u8, u8)>; 3]> {
    let words = text.split(['-', '/', '.', ',', ' ', '年', '月', '日']);
    let words: Vec<&str> = words
        .filter(|word| !word.is_empty() && position_among(&WEEKDAYS, word).is_none())
        .collect();
    let [first, second, third] = words[..] else { return None };
    let day_or_month = |word: &str| {
        digits::<u8>(
            ["st", "nd", "rd", "th"]
                .iter()
                .find_map(|end| word.strip_suffix(end))
                .unwrap_or(word),
            &[1, 2],
        )
    };
    let named = |word: &str| position_among(&MONTHS, word);
    let month = || named(second).or_else(|| day_or_month(second));
    let short_year =
        |word| digits(word, &[2]).map(|short: i32| short + if short < CENTURY_PIVOT { 2000 } else { 1900 });
    if let Some(year) = digits(first, &[4]).or_else(|| short_year(first).filter(|_| text.contains('年'))) {
        return Some([Some((year, month()?, day_or_month(third)?)); 3]);
    }
    let year = digits(third, &[4]).or_else(|| short_year(third));
    match (named(first), named(second)) {
        (Some(month), None) => Some([Some((year?, month, day_or_month(second)?)); 3]),
        (None, Some(month)) => Some([Some((year?, month, day_or_month(first)?)); 3]),
        // 1.2.10 is a version, and 10 11 12 is three numbers.
        _ if third.len() != 4 && !text.contains('/') && (text.len() != 8 || text.contains(' ')) => None,
        _ => {
            let (one, two) = (day_or_month(first)?, day_or_month(second)?);
            let year_first = short_year(first)
                .zip(day_or_month(third))
                .map(|(year, day)| (year, two, day));
            Some([
                year.map(|year| (year, two, one)),
                year.map(|year| (year, one, two)),
                year_first,
            ])
        }
    }
}

fn parse_time(text: &str) -> Option<(Time, Option<UtcOffset>)> {
    let (numbers, rest) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c))
            .unwrap_or(text.len()),
    );
    let (whole, fraction) = numbers.split_once(['.', ',']).unwrap_or((numbers, ""));
    let parts: Vec<u8> = whole
        .split(':')
        .map(|part| digits(part, &[1, 2]))
        .collect::<Option<_>>()?;
    let (hour, minute, second) = match parts[..] {
        [hour, minute] if fraction.is_empty() => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let (hour, zone) = match rest.trim().split_at_checked(2) {
        Some((half @ ("am" | "pm"), zone)) if (1..=12).contains(&hour) => {
            (hour % 12 + if half == "pm" { 12 } else { 0 }, zone.trim())
        }
        _ => (hour, rest.trim()),
    };
    let offset = if zone.is_empty() { None } else { Some(offset(zone)?) };
    Some((
        Time::from_hms_nano(hour, minute, second, digits(&format!("{fraction:0<9}"), &[9])?).ok()?,
        offset,
    ))
}

/// Parses a time zone such as `Z`, `+1`, `-0330` or `UTC+5:30`.
fn offset(zone: &str) -> Option<UtcOffset> {
    let signed = ["utc", "gmt", "z"]
        .iter()
        .find_map(|name| zone.strip_prefix(name))
        .unwrap_or(zone)
        .trim_start();
    if signed.is_empty() {
        return Some(UtcOffset::UTC);
    }
    let size = signed.strip_prefix(['+', '-', '−'])?;
    let (hours, minutes) = match size.split_once(':') {
        None if size.len() > 2 => size.split_at_checked(size.len() - 2)?,
        parts => parts.unwrap_or((size, "00")),
    };
    let (hours, minutes): (i8, i8) = (digits(hours, &[1, 2])?, digits(minutes, &[2])?);
    // Real offsets lie between -12 and +14 hours, so the end of 14:00-15:00 is not one.
    let (sign, max_hours) = if signed.starts_with('+') { (1, 14) } else { (-1, 12) };
    if (hours, minutes) > (max_hours, 0) {
        return None;
    }
    UtcOffset::from_hms(sign * hours, sign * minutes, 0).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_its_readings() {
        let shown =
            |text| readings(text).map(|reading| reading.map_or("-".to_owned(), |moment| moment.iso(moment.has_time())));
        for text in [
            "2021-03-09",
            "2021/3/9",
            "9 Mar 2021",
            "09-MAR-21",
            "Tuesday, March 9th, 2021",
            "2021年3月9日",
            "2021-03-09 00:00",
        ] {
            assert_eq!(shown(text), ["2021-03-09"; 3], "{text}");
        }
        assert_eq!(shown("09.03.21"), ["2021-03-09", "2021-09-03", "2009-03-21"]);
        assert_eq!(shown("3/19/1999 12:05 AM"), ["-", "1999-03-19T00:05:00", "-"]);
        assert_eq!(shown("2021-03-09T01:00:00.25+05:45"), ["2021-03-08T19:15:00.25Z"; 3]);
        for text in [
            "2021-02-30",
            "1.2.10",
            "10 11 12",
            "12:30",
            "555-123-4567",
            "9999-12-31T23:00-05",
            "é:1",
        ] {
            assert_eq!(shown(text), ["-"; 3], "{text}");
        }
    }
}
