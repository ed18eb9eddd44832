//! Converts the `TIMESTAMP` values in MySQL's results to UTC.

use std::collections::HashMap;

use mysql_async::{Column, consts::ColumnType::MYSQL_TYPE_TIMESTAMP};
use time::{PrimitiveDateTime, UtcOffset, format_description::well_known::Iso8601};

use super::{connect::Connection, values};
use crate::model::sql::cell::Cell;

pub(super) const VALUES_AT_ONCE: usize = 500;

pub(super) fn local_time(text: &[u8]) -> Option<PrimitiveDateTime> {
    PrimitiveDateTime::parse(str::from_utf8(text).ok()?, &Iso8601::DEFAULT).ok()
}

pub(super) fn iso(at: PrimitiveDateTime) -> String {
    format!(
        "{}T{}",
        at.date(),
        values::clock(at.hour().into(), at.minute(), at.second(), at.microsecond())
    )
}

/// Returns SQL for how many seconds the zone is ahead of UTC at this local time. It gives NULL in the hour that is
/// repeated when the clocks go back, since the server does not say which of the two it means.
pub(super) fn offset_at(local: PrimitiveDateTime) -> String {
    let (local, zone) = (format!("CAST('{}' AS DATETIME(6))", iso(local)), "@@session.time_zone");
    let utc = format!("CONVERT_TZ({local}, {zone}, '+00:00')");
    let neighbours =
        [-60, -30, 30, 60].map(|minutes| format!("CONVERT_TZ({utc} + INTERVAL {minutes} MINUTE, '+00:00', {zone})"));
    format!(
        "IF({local} IN ({}), NULL, TIMESTAMPDIFF(SECOND, {utc}, {local}))",
        neighbours.join(", ")
    )
}

impl Connection {
    /// Converts the rows' `TIMESTAMP` values to UTC. A value whose offset is not certain keeps its local time.
    pub(super) async fn put_in_utc(
        &mut self,
        rows: &mut [Vec<Cell>],
        columns: &[Column],
        can_query: bool,
    ) -> mysql_async::Result<()> {
        let is_timestamp = Vec::from_iter(
            columns
                .iter()
                .map(|column| column.column_type() == MYSQL_TYPE_TIMESTAMP),
        );
        if !is_timestamp.contains(&true) {
            return Ok(());
        }
        let cells = rows.iter_mut().flat_map(|row| row.iter_mut().zip(&is_timestamp));
        let timestamps: Vec<(PrimitiveDateTime, &mut Vec<u8>)> = cells
            .filter_map(|(cell, is_timestamp)| match cell {
                Cell::Text(text) if *is_timestamp => Some((local_time(text)?, text)),
                _ => None,
            })
            .collect();
        let mut offsets: HashMap<_, _> = timestamps.iter().map(|(local, _)| (*local, self.zone.offset)).collect();
        let unknown = Vec::from_iter(
            offsets
                .iter()
                .filter(|(_, offset)| offset.is_none() && can_query)
                .map(|(local, _)| *local),
        );
        for chunk in unknown.chunks(VALUES_AT_ONCE) {
            let sql = format!(
                "SELECT {}",
                Vec::from_iter(chunk.iter().map(|local| offset_at(*local) + " AS o")).join(", ")
            );
            let found = self.texts(&sql).await?.concat();
            let offset = |seconds: &String| UtcOffset::from_whole_seconds(seconds.parse().ok()?).ok();
            offsets.extend(chunk.iter().copied().zip(found.iter().map(offset)));
        }
        for (local, text) in timestamps {
            if let Some(utc) =
                offsets[&local].and_then(|offset| local.assume_offset(offset).checked_to_offset(UtcOffset::UTC))
            {
                *text = (iso(utc.date().with_time(utc.time())) + "Z").into();
            }
        }
        Ok(())
    }
}
