//! Bar charts of a query's measures by its groups.

use serde_json::Value;

use crate::model::{json::coerce, validation::shortened};

const MAX_BARS: usize = 50;
const MAX_LABEL_BYTES: usize = 120;

pub struct BarChart {
    pub title: String,
    pub bars: Vec<Bar>,
}

/// One group's bar. `start` and `width` are percentages of the axis, which always includes zero.
pub struct Bar {
    pub label: String,
    pub value: String,
    pub start: f64,
    pub width: f64,
}

impl BarChart {
    /// Charts each measure that gives numbers. A query without groups has no chart.
    pub fn of_each_measure(query: &Value, rows: &Value) -> Vec<Self> {
        let list = |value: &'_ Value| value.as_array().cloned().unwrap_or_default();
        let groups = Vec::from_iter(list(&query["group_by"]).iter().map(coerce::display));
        let rows = Vec::from_iter(rows.as_array().into_iter().flatten().take(MAX_BARS));
        let measures = list(&query["measures"]).into_iter().filter(|_| !groups.is_empty());
        measures
            .filter_map(|measure| Self::of(measure["as"].as_str()?, &groups, &rows))
            .collect()
    }

    fn of(measure: &str, groups: &[String], rows: &[&Value]) -> Option<Self> {
        let numbers = || rows.iter().filter_map(|row| row[measure].as_f64());
        numbers().next()?;
        let (low, high) = (numbers().fold(0.0, f64::min), numbers().fold(0.0, f64::max));
        let percent = |number: f64| {
            if high > low {
                100.0 * (number - low) / (high - low)
            } else {
                0.0
            }
        };
        let bar = |row: &&Value| {
            let text = |key: &str| {
                if row[key].is_null() {
                    "(empty)".to_owned()
                } else {
                    coerce::display(&row[key])
                }
            };
            let (zero, end) = (percent(0.0), percent(row[measure].as_f64().unwrap_or_default()));
            Bar {
                label: shortened(
                    &Vec::from_iter(groups.iter().map(|group| text(group))).join(", "),
                    MAX_LABEL_BYTES,
                ),
                value: text(measure),
                start: zero.min(end),
                width: (end - zero).abs(),
            }
        };
        Some(Self {
            title: format!("{measure} by {}", groups.join(" and ")),
            bars: rows.iter().map(bar).collect(),
        })
    }
}
