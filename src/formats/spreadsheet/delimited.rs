//! Reads CSV and other delimited text, and detects its separator.

use std::{
    io::{self, BufRead, BufReader, Read},
    ops::Range,
};

use super::{
    csv_out::unguarded,
    grid::{Grid, MAX_COLUMNS, RawCell, RawRow, RowVisitor, too_wide},
    header,
};
use crate::{
    formats::{encoding::TextFile, error::unreadable},
    model::{reason::Reason, validation::ValidationError},
};

/// The possible separators, in order of preference for a tie. The comma is last, as values most often contain it.
const SEPARATORS: [u8; 4] = [b'\t', b';', b'|', b','];
/// The separator for a file of one column. Decoded text never contains this byte.
const NO_SEPARATOR: u8 = 0;
const SNIFFED_ROWS: usize = 200;

/// This much of the text is enough to tell that a file is of another kind.
const START_BYTES: usize = 256;
const FENCE: &str = "```";

pub struct Delimited<'a> {
    file: TextFile<'a>,
    /// The part of the decoded text that has the table.
    part: Range<u64>,
    separator: u8,
}

/// Keeps what the CSV parser has read, until it is taken as the text of a record.
struct Recorder<R> {
    reader: R,
    bytes: Vec<u8>,
    taken: usize,
    has_ended: bool,
}

impl<R: Read> Read for Recorder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.bytes.drain(..std::mem::take(&mut self.taken));
        self.bytes.extend_from_slice(&buffer[..count]);
        self.has_ended = count == 0;
        Ok(count)
    }
}

impl<R> Recorder<R> {
    /// Returns the next bytes, and whether they end the file.
    fn next_record(&mut self, length: usize) -> (&[u8], bool) {
        let start = self.taken;
        self.taken = self.bytes.len().min(start + length);
        (
            &self.bytes[start..self.taken],
            self.has_ended && self.taken == self.bytes.len(),
        )
    }
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

impl<'a> Delimited<'a> {
    pub fn new(file: TextFile<'a>, header_row: Option<usize>) -> Result<Self, ValidationError> {
        let mut table = Self {
            file,
            part: 0..u64::MAX,
            separator: NO_SEPARATOR,
        };
        table.strip_fence().map_err(unreadable)?;
        let first = table.first_visible().map_err(unreadable)?;
        if ["<?xml", "<!DOCTYPE", "<html", "%PDF", "[{", "{\""]
            .iter()
            .any(|sign| first.trim_start().starts_with(sign))
        {
            return Err(
                Reason::UnreadableFile.error("this is not a spreadsheet; save it as CSV or as an Excel workbook")
            );
        }
        // Excel lets a first line such as `sep=;` name the separator.
        let start = table.start(START_BYTES as u64).map_err(unreadable)?;
        if let [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] = start.as_bytes() {
            (table.part.start, table.separator) = (table.part.start + 5, *separator);
            return Ok(table);
        }
        let scored = SEPARATORS.into_iter().rev().filter_map(|separator| {
            table.separator = separator;
            Some((table.score(header_row)?, separator))
        });
        table.separator = scored
            .max_by_key(|(score, _)| *score)
            .map_or(NO_SEPARATOR, |(_, best)| best);
        Ok(table)
    }

    fn text(&mut self) -> io::Result<impl Read> {
        let mut text = self.file.reader()?.take(self.part.end);
        io::copy(&mut text.by_ref().take(self.part.start), &mut io::sink())?;
        Ok(text)
    }

    fn start(&mut self, max_bytes: u64) -> io::Result<String> {
        let mut start = Vec::new();
        self.text()?.take(max_bytes).read_to_end(&mut start)?;
        Ok(String::from_utf8_lossy(&start).into_owned())
    }

    /// Returns the start of the text, after any blanks.
    fn first_visible(&mut self) -> io::Result<String> {
        let bytes = BufReader::new(self.text()?).bytes();
        let visible = bytes.skip_while(|byte| byte.as_ref().is_ok_and(u8::is_ascii_whitespace));
        Ok(String::from_utf8_lossy(&visible.take(START_BYTES).collect::<io::Result<Vec<_>>>()?).into_owned())
    }

    /// Leaves out the Markdown fence of a table copied from a chat. Its first line break stays, to keep the row numbers.
    fn strip_fence(&mut self) -> io::Result<()> {
        if self.start(FENCE.len() as u64)? == FENCE {
            let whole = self.start(u64::MAX)?;
            if let Some(inner) = whole[FENCE.len()..].trim_end().strip_suffix(FENCE) {
                let (end, table) = (FENCE.len() + inner.len(), inner.trim_start_matches(char::is_alphabetic));
                self.part = (end - table.len()) as u64..end as u64;
            }
        }
        Ok(())
    }

    /// Returns whether the first commas are like those of "Smith, John" and "1,5".
    fn has_commas_of_prose(&mut self) -> bool {
        self.text().is_ok_and(|text| {
            // The added line break keeps the empty part after a last comma.
            let mut parts = BufReader::new(text.chain(&b"\n"[..]))
                .split(b',')
                .skip(1)
                .take(SNIFFED_ROWS);
            parts.all(|rest| matches!(rest.as_deref(), Ok([b' ' | b'0'..=b'9', ..])))
        })
    }

    /// Scores the separator by how many of the first rows are as wide as the headings, and then by that width. Returns
    /// `None` if the separator does not produce a table.
    fn score(&mut self, header_row: Option<usize>) -> Option<(usize, usize)> {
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

        let is_under_heading =
            rows.len() == table.len() + 1 && rows[0].cells.len() == 1 && rows[0].number + 1 == table[0].number;
        let is_one_column = is_under_heading
            && self.separator == b','
            && self.has_commas_of_prose()
            && (width == 2 || !rows[0].cells[0].text().contains(' '));
        let is_table = width > 1 && (!has_title || (split * 2 > table.len() && table.len() > 1 && !is_one_column));
        is_table.then(|| (table.iter().filter(|row| row.cells.len() == width).count(), width))
    }
}

/// Returns whether an unclosed quotation mark has swallowed the rows below it. The CSV parser reads everything up
/// to the next quotation mark as one value, even if that is an inch mark or the start of another value.
fn has_stray_quote(record: &[u8], separator: u8, is_last: bool, width_above: usize) -> bool {
    let end = record
        .iter()
        .rposition(|byte| !is_line_break(byte))
        .map_or(0, |last| last + 1);
    if !record[..end].iter().any(is_line_break) {
        return false;
    }
    let (record, separator) = (&*String::from_utf8_lossy(&record[..end]), char::from(separator));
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
            let is_inch_mark = value.ends_with(|last: char| last.is_numeric() || last == separator) && looks_like_rows;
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

impl Grid for Delimited<'_> {
    fn each_row(&mut self, visit: RowVisitor<'_>) -> Result<(), ValidationError> {
        let separator = self.separator;
        let recorder = Recorder {
            reader: self.text().map_err(unreadable)?,
            bytes: Vec::new(),
            taken: 0,
            has_ended: false,
        };
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(recorder);
        let (mut record, mut number, mut start) = (csv::StringRecord::new(), 0, 0);
        let (mut width_above, mut follows_return) = (0, false);
        while reader
            .read_record(&mut record)
            .map_err(|error| Reason::UnreadableFile.error(error.to_string()))?
        {
            let end = reader.position().byte();
            let (written, is_last) = reader.get_mut().next_record((end - start) as usize);
            // The reader passes over empty lines, which a spreadsheet counts as rows.
            let (gap, own) = written.split_at(written.iter().take_while(|byte| is_line_break(byte)).count());
            let ends_last_row = follows_return && gap.starts_with(b"\n");
            number +=
                1 + gap.len() - gap.windows(2).filter(|pair| pair == b"\r\n").count() - usize::from(ends_last_row);
            (start, follows_return) = (end, written.ends_with(b"\r"));
            if record.len() > MAX_COLUMNS && record.iter().skip(MAX_COLUMNS).any(|cell| !cell.is_empty()) {
                return Err(too_wide());
            }
            if has_stray_quote(own, separator, is_last, width_above) {
                return Err(Reason::UnreadableFile.error(format!(
                    "a quotation mark in row {number} is never closed, so the rows below would become part of its value; \
                     close it or take it away"
                )));
            }
            width_above = record.len();
            let cells = Vec::from_iter(
                record
                    .iter()
                    .take(MAX_COLUMNS)
                    .map(|text| RawCell::of_text(unwrapped(unguarded(text)))),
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
