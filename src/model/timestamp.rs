//! Points in time as the store keeps them, with their arithmetic and formatting.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use time::{Date, OffsetDateTime, format_description::BorrowedFormatItem, macros::format_description};

use super::validation::ValidationError;

const DAY_MS: i64 = 86_400_000;

/// Milliseconds since 1970, the form in which both store engines keep time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn now() -> Self {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(i64::try_from(elapsed.as_millis()).unwrap_or(i64::MAX))
    }

    pub fn plus_minutes(self, minutes: i64) -> Self {
        Self(self.0 + minutes * 60_000)
    }

    pub fn plus_seconds(self, seconds: i64) -> Self {
        Self(self.0.saturating_add(seconds.saturating_mul(1000)))
    }

    pub fn plus_days(self, days: i64) -> Self {
        Self(self.0 + days * DAY_MS)
    }

    pub fn start_of_day(self) -> Self {
        Self(self.0 - self.0.rem_euclid(DAY_MS))
    }

    pub fn start_of_month(self) -> Self {
        let day = OffsetDateTime::from_unix_timestamp(self.0 / 1000).map_or(1, OffsetDateTime::day);
        self.start_of_day().plus_days(1 - i64::from(day))
    }

    /// Returns the day in the form that `of_date` reads.
    pub fn date(self) -> String {
        self.format(format_description!("[year]-[month]-[day]"))
    }

    pub fn iso_with_millis(self) -> String {
        format!("{}.{:03}Z", self.iso().trim_end_matches('Z'), self.0.rem_euclid(1000))
    }

    /// Reads the first and the last day of a period, either of which may be missing. The end that it returns is the
    /// first moment after the period.
    pub fn period(from: Option<&str>, to: Option<&str>) -> Result<(Option<Self>, Option<Self>), ValidationError> {
        let day = |field: &str, text: Option<&str>| {
            let text = text.map(str::trim).filter(|text| !text.is_empty());
            text.map(|text| Self::of_date(text).ok_or_else(|| ValidationError::new(field, "write a day as 2026-01-31")))
                .transpose()
        };
        Ok((day("from", from)?, day("to", to)?.map(|last| last.plus_days(1))))
    }

    /// Parses a date such as 2026-01-31 as the start of that day in UTC.
    pub fn of_date(text: &str) -> Option<Self> {
        let date = Date::parse(text, format_description!("[year]-[month]-[day]")).ok()?;
        Some(Self(date.midnight().assume_utc().unix_timestamp() * 1000))
    }

    /// Returns the time from now until this moment, or zero if it has passed.
    pub fn time_left(self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(Self::now().0).try_into().unwrap_or(0))
    }

    pub fn has_passed(self) -> bool {
        self <= Self::now()
    }

    pub fn day_and_month(self) -> String {
        self.format(format_description!("[day padding:none] [month repr:short]"))
    }

    pub fn iso(self) -> String {
        self.format(format_description!("[year]-[month]-[day]T[hour]:[minute]:[second]Z"))
    }

    pub fn readable(self) -> String {
        self.format(format_description!(
            "[day padding:none] [month repr:short] [year], [hour]:[minute] UTC"
        ))
    }

    fn format(self, form: &[BorrowedFormatItem<'_>]) -> String {
        let moment = OffsetDateTime::from_unix_timestamp(self.0 / 1000).unwrap_or(OffsetDateTime::UNIX_EPOCH);
        moment.format(form).unwrap_or_default()
    }
}

impl From<i64> for Timestamp {
    fn from(milliseconds: i64) -> Self {
        Self(milliseconds)
    }
}
