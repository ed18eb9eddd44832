//! Writes CSV whose cells a spreadsheet program will not run as formulas.

use std::io;

fn is_formula(cell: &str) -> bool {
    cell.trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// Removes the leading apostrophe that keeps a cell from being run as a formula.
pub(super) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// Puts an apostrophe before a cell that starts like a formula, so that a spreadsheet shows it and does not run it.
fn guard_formula(cell: String) -> String {
    let is_number = cell.starts_with('-') && cell[1..].replacen(',', ".", 1).parse::<f64>().is_ok_and(f64::is_finite);
    if (is_formula(&cell) && !is_number) || cell.starts_with(['\t', '\r', '\n']) {
        format!("'{cell}")
    } else {
        cell
    }
}

/// Writes rows as CSV. Every cell is quoted, so that a program which splits at semicolons or tabs keeps it whole.
pub fn csv_lines(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> io::Result<Vec<u8>> {
    let mut builder = csv::WriterBuilder::new();
    let mut writer = builder
        .quote_style(csv::QuoteStyle::Always)
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    rows.into_iter()
        .try_for_each(|row| writer.write_record(row.into_iter().map(guard_formula)))?;
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}
