//! The kinds of form control, and how each shows a JSON value as text and reads it back.

use serde_json::Value;

use crate::model::{
    json::{bounded, coerce},
    reason::Reason,
    validation::ValidationError,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Line,
    /// A text area, with its height in lines.
    Text(u8),
    Code(u8),
    /// A list with one entry on each line.
    Lines,
    /// A comma-separated list on one line.
    Commas,
    Number,
    Json,
    /// A checkbox, with the value that an absent key means.
    Check(bool),
    /// A drop-down list of values and their labels. A value is a plain string, or the JSON of any other type.
    Choice(&'static [(&'static str, &'static str)]),
    /// A drop-down list of texts, whose options the page gives under this name.
    Options(&'static str),
    /// A drop-down list of the workspace's sources.
    Source,
}

impl Control {
    /// Returns the control's text for a value, exactly as a browser sends it back if nobody touches the control.
    pub fn show(self, value: &Value) -> String {
        let list = |separator| {
            value
                .as_array()
                .into_iter()
                .flatten()
                .map(coerce::display)
                .collect::<Vec<_>>()
                .join(separator)
        };
        self.as_sent(&match self {
            Self::Check(default) => if value.as_bool().unwrap_or(default) { "on" } else { "" }.to_owned(),
            Self::Choice(options) if value.is_null() => options.first().map_or("", |(first, _)| first).to_owned(),
            Self::Lines => list("\n"),
            Self::Commas => list(", "),
            Self::Json if !value.is_null() => format!("{value:#}"),
            _ => coerce::display(value),
        })
    }

    /// Normalises text to match what a browser sends: one kind of line ending, none in a one-line control, and no NUL.
    pub fn as_sent(self, text: &str) -> String {
        let line_ending = if matches!(self, Self::Text(_) | Self::Code(_) | Self::Lines | Self::Json) {
            "\n"
        } else {
            ""
        };
        text.replace("\r\n", "\n")
            .replace(['\r', '\n'], line_ending)
            .replace('\0', "\u{fffd}")
    }

    /// Parses the control's text. Null means that the key is to be absent. Text keeps the line endings of `before`.
    pub fn read(self, text: &str, before: &Value) -> Result<Value, ValidationError> {
        let trimmed = text.trim();
        let list = |separator| {
            text.split(separator)
                .map(str::trim)
                .filter(|entry| !entry.is_empty())
                .collect()
        };
        let read_json = || bounded::read(text.as_bytes(), bounded::MAX_REQUEST_VALUES);
        Ok(match self {
            Self::Check(default) => Some(text == "on").filter(|ticked| *ticked != default).into(),
            _ if trimmed.is_empty() => Value::Null,
            Self::Line | Self::Source => trimmed.into(),
            Self::Text(_) | Self::Code(_) if before.as_str().is_some_and(|was| was.contains("\r\n")) => {
                text.replace('\n', "\r\n").into()
            }
            Self::Text(_) | Self::Code(_) | Self::Options(_) => text.into(),
            Self::Lines => list('\n'),
            Self::Commas => list(','),
            Self::Number => trimmed
                .parse::<u64>()
                .map_err(|_| Reason::InvalidField.error("write a whole number, in digits only"))?
                .into(),
            Self::Json => {
                read_json().map_err(|error| Reason::InvalidField.error(format!("this is not valid JSON: {error}")))?
            }
            Self::Choice(_) => read_json().unwrap_or_else(|_| text.into()),
        })
    }
}
