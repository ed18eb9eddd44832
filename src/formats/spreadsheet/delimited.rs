//! Reads CSV and other delimited text, and detects its separator.

use super::{
    grid::{Grid, MAX_COLUMNS, RawCell, RawRow, RowVisitor, too_wide},
    header,
};
use crate::model::{reason::Reason, validation::ValidationError};

/// The possible separators, in order of preference for a tie. The comma is last, as values most often contain it.
const SEPARATORS: [u8; 4] = [b'\t', b';', b'|', b','];
/// The separator for a file of one column. Decoded text never contains this byte.
const NO_SEPARATOR: u8 = 0;
const SNIFFED_ROWS: usize = 200;

#[derive(Clone, Copy)]
pub struct Delimited<'a> {
    text: &'a str,
    separator: u8,
}

impl<'a> Delimited<'a> {
    pub fn new(text: &'a str, header_row: Option<usize>) -> Result<Self, ValidationError> {
        // Strip the Markdown fence of a table copied from a chat. Its first line break stays, to keep the row numbers.
        let fenced = text
            .strip_prefix("```")
            .and_then(|inner| inner.trim_end().strip_suffix("```"));
        let text = fenced.map_or(text, |inner| inner.trim_start_matches(char::is_alphabetic));
        if ["<?xml", "<!DOCTYPE", "<html", "%PDF", "[{", "{\""]
            .iter()
            .any(|start| text.trim_start().starts_with(start))
        {
            return Err(
                Reason::UnreadableFile.error("this is not a spreadsheet; save it as CSV or as an Excel workbook")
            );
        }
        // Excel lets a first line such as `sep=;` name the separator.
        if let [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] = text.as_bytes() {
            return Ok(Self {
                text: &text[5..],
                separator: *separator,
            });
        }
        let scored = SEPARATORS
            .into_iter()
            .rev()
            .filter_map(|separator| Some((Self { text, separator }.score(header_row)?, separator)));
        Ok(Self {
            text,
            separator: scored
                .max_by_key(|(score, _)| *score)
                .map_or(NO_SEPARATOR, |(_, best)| best),
        })
    }

    /// Scores the separator by how many of the first rows are as wide as the headings, and then by that width. Returns
    /// `None` if the separator does not produce a table.
    fn score(mut self, header_row: Option<usize>) -> Option<(usize, usize)> {
        let mut rows = Vec::new();
        // Ignore errors here. They are reported when the file is read with the separator that fits it best.
        let outcome = self.each_row(&mut |row| {
            if Some(row.number) >= header_row {
                rows.push(row);
            }
            Ok(rows.len() < SNIFFED_ROWS)
        });
        // The file has nothing but this separator, or too many columns with it.
        if outcome == Err(too_wide()) || (outcome.is_ok() && rows.is_empty()) {
            return Some((0, MAX_COLUMNS));
        }
        let split = rows.iter().filter(|row| row.cells.len() > 1).count();
        let table = rows.get(if header_row.is_some() { 0 } else { header::guess(&rows) }..)?;
        let (width, has_title) = (table.first()?.cells.len(), table.len() < rows.len());
        // Below a lone heading, "Smith, John" and "1,5" are single values, and the heading is no title.
        let is_prose = || {
            self.separator == b','
                && self
                    .text
                    .split(',')
                    .skip(1)
                    .take(SNIFFED_ROWS)
                    .all(|rest| rest.starts_with(' ') || rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        let is_under_heading =
            rows.len() == table.len() + 1 && rows[0].cells.len() == 1 && rows[0].number + 1 == table[0].number;
        let is_one_column = is_under_heading && is_prose() && (width == 2 || !rows[0].cells[0].text().contains(' '));
        let is_table = width > 1 && (!has_title || (split * 2 > table.len() && table.len() > 1 && !is_one_column));
        is_table.then(|| (table.iter().filter(|row| row.cells.len() == width).count(), width))
    }

    /// Returns whether an unclosed quotation mark has swallowed the rows below it. The CSV parser reads everything up
    /// to the next quotation mark as one value, even if that is an inch mark or the start of another value.
    fn has_stray_quote(self, record: &str, is_last: bool, width_above: usize) -> bool {
        if !record.bytes().any(|byte| byte == b'\r' || byte == b'\n') {
            return false;
        }
        let separator = char::from(self.separator);
        let lines = record.split(['\r', '\n']).filter(|line| !line.is_empty());
        // In prose a space follows each comma.
        let is_row = |line: &str| line.split(separator).count() == width_above && !line.contains(", ");
        let looks_like_rows = width_above > 1 && lines.clone().all(is_row);
        let mut rest = record;
        loop {
            if let Some(quoted) = rest.strip_prefix('"') {
                let mut length = 0;
                while let Some(quote) = quoted[length..]
                    .find('"')
                    .filter(|quote| quoted[length + quote + 1..].starts_with('"'))
                {
                    length += quote + 2;
                }
                let Some(quote) = quoted[length..].find('"') else {
                    return is_last;
                };
                let (value, after) = (&quoted[..length + quote], &quoted[length + quote + 1..]);
                let ends_badly = after.trim_start_matches(' ').starts_with(|next| next != separator);
                let is_inch_mark =
                    value.ends_with(|last: char| last.is_numeric() || last == separator) && looks_like_rows;
                if value.contains(['\r', '\n']) && (ends_badly || is_inch_mark) {
                    return true;
                }
                rest = after;
            }
            let Some((_, next)) = rest.split_once(separator) else {
                return false;
            };
            rest = next;
        }
    }
}

impl Grid for Delimited<'_> {
    fn each_row(&mut self, visit: RowVisitor<'_>) -> Result<(), ValidationError> {
        let bytes = self.text.as_bytes();
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(self.separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(bytes);
        let (mut record, mut number, mut start) = (csv::StringRecord::new(), 0, 0);
        let mut width_above = 0;
        while reader
            .read_record(&mut record)
            .map_err(|error| Reason::UnreadableFile.error(error.to_string()))?
        {
            let end = usize::try_from(reader.position().byte()).unwrap_or(bytes.len());
            let written = self.text.get(start..end).unwrap_or_default();
            // The reader passes over empty lines, which a spreadsheet counts as rows.
            let gap = &written[..written.len() - written.trim_start_matches(['\r', '\n']).len()];
            let ends_last_row = gap.starts_with('\n') && self.text[..start].ends_with('\r');
            number += 1 + gap.len()
                - gap.as_bytes().windows(2).filter(|pair| pair == b"\r\n").count()
                - usize::from(ends_last_row);
            start = end;
            if record.len() > MAX_COLUMNS && record.iter().skip(MAX_COLUMNS).any(|cell| !cell.is_empty()) {
                return Err(too_wide());
            }
            if self.has_stray_quote(written.trim_matches(['\r', '\n']), end == bytes.len(), width_above) {
                return Err( Reason::UnreadableFile.error(format!(
                    "a quotation mark in row {number} is never closed, so the rows below would become part of its value; \
                     close it or take it away"
                )));
            }
            width_above = record.len();
            let cells = Vec::from_iter(
                record
                    .iter()
                    .take(MAX_COLUMNS)
                    .map(|text| RawCell::of_text(unwrapped(crate::formats::spreadsheet::csv_out::unguarded(text)))),
            );
            if cells.iter().any(|cell| *cell != RawCell::Empty)
                && !visit(RawRow {
                    number,
                    hidden_above: 0,
                    cells,
                })?
            {
                break;
            }
        }
        Ok(())
    }

    fn is_comma_separated(&self) -> bool {
        self.separator == b','
    }

    fn is_plain_text(&self) -> bool {
        true
    }
}

/// Unwraps `="007"`, which is how exports write a code so that Excel keeps its zeros.
fn unwrapped(text: &str) -> &str {
    text.strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'))
        .filter(|code| !code.contains('"'))
        .unwrap_or(text)
}
