//! Years, quarters, months, weeks and days, and moments, as a query about a table writes them.

use std::sync::LazyLock;

use regex::Regex;
use time::{Date, Duration, Month, PrimitiveDateTime, Time, Weekday};

static PERIOD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^([0-9]{4})(?:-?[Qq]([1-4])|-?[Ww]([0-9]{1,2})|-([0-9]{1,2})(?:-([0-9]{1,2}))?)?$";
    Regex::new(pattern).expect("a valid pattern")
});

static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:\.([0-9]{1,9}))?)?";
    Regex::new(&format!("^{time} ?(?:(Z)|([+-])([0-9]{{2}}):?([0-9]{{2}})?)?$")).expect("a valid pattern")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Year,
    Quarter,
    Month,
    Week,
    Day,
}

/// The days from `start` up to `end`, which is not one of them. A period that ends with the calendar has no `end`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub unit: Unit,
    pub start: Date,
    pub end: Option<Date>,
}

/// A day and a time of day as they were written, and how far their zone is ahead of UTC if they had one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub local: PrimitiveDateTime,
    pub offset: Option<Duration>,
}

impl Unit {
    pub const ALL: [Self; 5] = [Self::Year, Self::Quarter, Self::Month, Self::Week, Self::Day];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Year => "year",
            Self::Quarter => "quarter",
            Self::Month => "month",
            Self::Week => "week",
            Self::Day => "day",
        }
    }
}

impl Period {
    /// Reads 2024, 2024-Q1, 2024-03, 2024-W09 or 2024-03-01.
    pub fn parse(text: &str) -> Option<Self> {
        let parts = PERIOD.captures(text)?;
        let year: i32 = parts[1].parse().ok().filter(|year| *year > 0)?;
        let part = |index| parts.get(index).and_then(|found| found.as_str().parse::<u8>().ok());
        let first_of = |month: u8| {
            let (year, month) = if month > 12 {
                (year + 1, month - 12)
            } else {
                (year, month)
            };
            Date::from_calendar_date(year, Month::try_from(month).ok()?, 1).ok()
        };
        let (unit, start, end) = match (part(2), part(3), part(4), part(5)) {
            (Some(quarter), ..) => (Unit::Quarter, first_of(3 * quarter - 2)?, first_of(3 * quarter + 1)),
            (_, Some(week), ..) => {
                let monday = Date::from_iso_week_date(year, week, Weekday::Monday).ok()?;
                (Unit::Week, monday, monday.checked_add(Duration::WEEK))
            }
            (.., Some(13..), _) => return None,
            (.., Some(month), Some(day)) => {
                let day = first_of(month)?.replace_day(day).ok()?;
                (Unit::Day, day, day.next_day())
            }
            (.., Some(month), None) => (Unit::Month, first_of(month)?, first_of(month + 1)),
            _ => (Unit::Year, first_of(1)?, first_of(13)),
        };
        Some(Self { unit, start, end })
    }
}

impl Moment {
    pub fn parse(text: &str) -> Option<Self> {
        let (day, clock) = text.split_once(['T', ' '])?;
        let day = Period::parse(day).filter(|period| period.unit == Unit::Day)?.start;
        let parts = CLOCK.captures(clock)?;
        let digits = |index| parts.get(index).map_or("0", |found| found.as_str());
        let number = |index| digits(index).parse::<u8>().ok();
        let nanoseconds = format!("{:0<9}", digits(4)).parse().ok()?;
        let time = Time::from_hms_nano(number(1)?, number(2)?, number(3)?, nanoseconds).ok()?;
        let ahead = Duration::minutes(60 * i64::from(number(7)?) + i64::from(number(8)?));
        let offset = parts.get(5).or(parts.get(6));
        Some(Self {
            local: day.with_time(time),
            offset: offset.map(|sign| if sign.as_str() == "-" { -ahead } else { ahead }),
        })
    }

    pub fn midnight(day: Date) -> Self {
        Self {
            local: day.midnight(),
            offset: None,
        }
    }

    /// Writes the moment to the microsecond, in UTC if it has a zone.
    pub fn text(self) -> String {
        let at = self.local.saturating_sub(self.offset.unwrap_or_default());
        let (hour, minute, second, micros) = at.as_hms_micro();
        format!("{} {hour:02}:{minute:02}:{second:02}.{micros:06}", at.date())
    }
}
