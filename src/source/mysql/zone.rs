//! Converts `TIMESTAMP` values between the session's time zone, which MySQL uses, and UTC, which Lectern's callers use.

use mysql_async::{Column, Value, consts::ColumnType::MYSQL_TYPE_TIMESTAMP};
use time::{OffsetDateTime, UtcOffset, format_description::well_known::Rfc3339, macros::format_description};

#[derive(Default)]
pub struct Zone {
    pub name: String,
    /// The fixed offset from UTC, or `None` for a zone whose rules only the server knows.
    pub(super) offset: Option<UtcOffset>,
}

impl Zone {
    /// `name` is the session's zone, and `system` is the abbreviation of the zone of the server's machine.
    pub fn new(name: &str, system: &str) -> Self {
        let offset = match (name, system) {
            ("UTC", _) | ("SYSTEM", "UTC") => Some(UtcOffset::UTC),
            _ => UtcOffset::parse(name, format_description!("[offset_hour]:[offset_minute]")).ok(),
        };
        Self {
            name: name.replace(['\'', '\\'], ""),
            offset,
        }
    }

    /// Whether rows with these columns can be converted only by asking the server.
    pub fn needs_server(&self, columns: &[Column]) -> bool {
        self.offset.is_none()
            && columns
                .iter()
                .any(|column| column.column_type() == MYSQL_TYPE_TIMESTAMP)
    }

    /// Returns the placeholder SQL and the value to bind for an RFC 3339 time, or `None` if the text is no such time.
    pub fn parameter(&self, text: &str) -> Option<(&'static str, Value)> {
        let at = OffsetDateTime::parse(text, &Rfc3339)
            .ok()?
            .checked_to_offset(self.offset.unwrap_or(UtcOffset::UTC))?;
        let (hour, minute, second, micros) = at.to_hms_micro();
        let value = Value::Date(
            at.year().try_into().ok()?,
            at.month().into(),
            at.day(),
            hour,
            minute,
            second,
            micros,
        );
        Some((
            if self.offset.is_some() {
                "?"
            } else {
                "CONVERT_TZ(?, '+00:00', @@session.time_zone)"
            },
            value,
        ))
    }
}
