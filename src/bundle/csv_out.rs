//! CSV whose cells stay text in a spreadsheet.

use std::io;

fn is_formula(cell: &str) -> bool {
    cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// Takes off the apostrophe that keeps a cell from being run.
pub(super) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// A spreadsheet runs a cell that starts like a formula, and shows it as it is after an apostrophe.
fn as_text(cell: String) -> String {
    let is_number = cell.starts_with('-') && cell[1..].replacen(',', ".", 1).parse::<f64>().is_ok_and(f64::is_finite);
    if (is_formula(&cell) && !is_number) || cell.starts_with(['\t', '\r', '\n']) { format!("'{cell}") } else { cell }
}

/// Every cell is quoted, so that a semicolon or a tab inside one starts no other where those separate.
pub fn csv_lines(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> io::Result<Vec<u8>> {
    let mut builder = csv::WriterBuilder::new();
    let mut writer =
        builder.quote_style(csv::QuoteStyle::Always).terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.write_record(row.into_iter().map(as_text)))?;
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}
