//! Bar charts of daily usage, rendered as SVG.

use askama::Template;

use crate::{
    admin::words::counted,
    model::{timestamp::Timestamp, workspace::usage::Usage},
};

#[derive(Template)]
#[template(path = "workspaces/chart.html")]
pub struct Chart {
    /// The totals in words, used as the caption and as the chart's text alternative.
    summary: String,
    /// The label at the top of the vertical axis.
    top: String,
    bars: Vec<Bar>,
    /// The label at the end of the horizontal axis.
    last_day: String,
}

/// One day's bar. Heights are percentages of the tallest bar, and `bad_height` is the part for errors.
struct Bar {
    day: String,
    says: String,
    height: i64,
    bad_height: i64,
}

pub fn duration(micros: i64) -> String {
    match micros {
        ..10_000 => format!("{:.1} ms", micros as f64 / 1e3),
        10_000..1_000_000 => format!("{} ms", micros / 1000),
        _ => format!("{:.1} s", micros as f64 / 1e6),
    }
}

impl Chart {
    /// Charts the uses and errors of each day. Returns `None` if nothing was used.
    pub fn of_uses(days: &[(Timestamp, Usage)]) -> Option<Self> {
        let says = |usage: Usage| format!("{}, {}", counted(usage.uses, "use"), counted(usage.errors, "error"));
        Self::new(
            days,
            |usage| (usage.uses, usage.errors),
            says,
            |max_value| max_value.to_string(),
        )
    }

    /// Charts the mean response time of each day. Returns `None` if nothing was used.
    pub fn of_times(days: &[(Timestamp, Usage)]) -> Option<Self> {
        let says = |usage: Usage| {
            format!(
                "{} on average, {} at worst",
                duration(usage.mean_micros()),
                duration(usage.slowest_micros)
            )
        };
        Self::new(days, |usage| (usage.mean_micros(), 0), says, duration)
    }

    fn new(
        days: &[(Timestamp, Usage)],
        values: fn(Usage) -> (i64, i64),
        says: impl Fn(Usage) -> String,
        axis: fn(i64) -> String,
    ) -> Option<Self> {
        let total: Usage = days.iter().map(|(_, usage)| *usage).sum();
        if total.uses <= 0 {
            return None;
        }
        let max_value = days.iter().map(|(_, usage)| values(*usage).0).max()?.max(1);
        // Give every value above zero a minimum height, so that its bar is visible.
        let height = |value: i64| {
            if value == 0 {
                0
            } else {
                (value * 100 / max_value).max(2)
            }
        };
        let bar = |(day, usage): &(Timestamp, Usage)| {
            let (all, bad) = values(*usage);
            let says = if usage.uses == 0 {
                "no use".to_owned()
            } else {
                says(*usage)
            };
            Bar {
                day: day.day_and_month(),
                says,
                height: height(all),
                bad_height: height(bad),
            }
        };
        let (last, _) = days.last()?;
        let last_day = if *last == Timestamp::now().start_of_day() {
            "Today".to_owned()
        } else {
            last.day_and_month()
        };
        Some(Self {
            last_day,
            summary: says(total),
            top: axis(max_value),
            bars: days.iter().map(bar).collect(),
        })
    }
}
