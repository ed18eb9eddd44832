//! The layout of a sheet in an `.xlsx` file.

use std::collections::HashSet;

use calamine::Dimensions;
use quick_xml::{
    XmlVersion,
    events::{BytesStart, Event},
};

use super::layout::{CellPosition, SheetLayout};
use crate::{
    formats::{archive::Archive, error::damaged},
    model::validation::ValidationError,
};

pub fn layout(bytes: &[u8], title: &str) -> Result<SheetLayout, ValidationError> {
    let mut archive = Archive::open(bytes)?;
    let main = archive.main_part("xl/workbook.xml")?;
    let source = archive.text(&main)?.ok_or_else(damaged)?;
    let workbook = roxmltree::Document::parse(&source).map_err(|_| damaged())?;
    let entry = workbook
        .descendants()
        .find(|node| node.has_tag_name("sheet") && node.attribute("name") == Some(title));
    let id = entry
        .and_then(|entry| entry.attributes().find(|attribute| attribute.name() == "id"))
        .ok_or_else(damaged)?;
    let part = archive
        .relationships(&main)?
        .into_iter()
        .find(|related| related.id == id.value())
        .ok_or_else(damaged)?
        .part;
    let was_never_calculated = workbook
        .descendants()
        .any(|node| is_true(node.attribute("fullCalcOnLoad")));

    let mut reader = quick_xml::Reader::from_reader(archive.stream(&part)?.ok_or_else(damaged)?);
    reader.config_mut().expand_empty_elements = true;
    let (mut scan, mut buffer) = (Scan::default(), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer).map_err(|_| damaged())? {
            Event::Start(element) => scan.start(&element),
            Event::Text(text) if scan.is_in_value && scan.cell.has_formula => scan.cell.value += text.trim(),
            Event::End(element) => scan.end(element.local_name().as_ref()),
            Event::Eof => break,
            _ => {}
        }
        buffer.clear();
    }
    // Some libraries save 0 for every formula, and ask the program that opens the file to calculate it.
    if was_never_calculated && !scan.has_results {
        scan.layout.unsaved.extend(scan.zeros);
    }
    Ok(SheetLayout {
        hidden_rows: scan.hidden_rows.into_iter().map(|row| row..row + 1).collect(),
        hidden_columns: scan.hidden_columns.into_iter().collect(),
        ..scan.layout
    })
}

/// Returns the value of an attribute, ignoring the namespace prefix of its name.
pub fn attribute(element: &BytesStart<'_>, name: &str) -> Option<String> {
    let found = element
        .attributes()
        .with_checks(false)
        .flatten()
        .find(|found| found.key.local_name().as_ref() == name)?;
    found.normalized_value(XmlVersion::Implicit1_0).ok().map(Into::into)
}

fn is_true(value: Option<&str>) -> bool {
    matches!(value, Some("1" | "true"))
}

/// A row or a column can also be hidden by dragging it to no size.
fn is_hidden(element: &BytesStart<'_>, size: &str) -> bool {
    is_true(attribute(element, "hidden").as_deref())
        || attribute(element, size).is_some_and(|size| size.parse() == Ok(0.0))
}

/// Parses a cell reference such as `B7`.
fn place(reference: &str) -> Option<CellPosition> {
    let (letters, digits) = reference.split_at(reference.find(|c: char| c.is_ascii_digit()).filter(|at| *at <= 3)?);
    let digit = |letter: char| letter.to_digit(36)?.checked_sub(9);
    let column = letters
        .chars()
        .try_fold(0, |column, letter| Some(column * 26 + digit(letter)?))?;
    Some((
        digits.parse::<u32>().ok()?.checked_sub(1)? as usize,
        column.checked_sub(1)? as usize,
    ))
}

#[derive(Default)]
struct Cell {
    has_formula: bool,
    /// Whether the cell has a text type. An empty value is then a formula's real result, and not a missing one.
    is_text: bool,
    value: String,
}

#[derive(Default)]
struct Scan {
    layout: SheetLayout,
    hidden_rows: Vec<usize>,
    hidden_columns: Vec<std::ops::Range<usize>>,
    place: CellPosition,
    cell: Cell,
    is_in_value: bool,
    /// The formulas whose saved value is 0, collected until a formula with another result is found.
    zeros: HashSet<CellPosition>,
    has_results: bool,
}

impl Scan {
    fn start(&mut self, element: &BytesStart<'_>) {
        let number = |name| {
            attribute(element, name)
                .and_then(|number| number.parse::<u32>().ok())
                .map(|number| number as usize)
        };
        match element.local_name().as_ref() {
            "col" if is_hidden(element, "width") => {
                self.hidden_columns.extend(
                    number("min")
                        .zip(number("max"))
                        .map(|(min, max)| min.saturating_sub(1)..max),
                );
            }
            "row" => {
                self.place = (number("r").map_or(self.place.0, |row| row.saturating_sub(1)), 0);
                self.hidden_rows
                    .extend(is_hidden(element, "ht").then_some(self.place.0));
            }
            "c" => {
                self.place = attribute(element, "r")
                    .and_then(|reference| place(&reference))
                    .unwrap_or(self.place);
                let is_text = matches!(attribute(element, "t").as_deref(), Some("str" | "inlineStr"));
                self.cell = Cell {
                    is_text,
                    ..Cell::default()
                };
            }
            "f" => self.cell.has_formula = true,
            "v" => self.is_in_value = true,
            "mergeCell" => {
                let corner = |reference| place(reference).map(|(row, column)| (row as u32, column as u32));
                let range = attribute(element, "ref").unwrap_or_default();
                let corners = range
                    .split_once(':')
                    .and_then(|(start, end)| corner(start).zip(corner(end)));
                self.layout
                    .merges
                    .extend(corners.map(|(start, end)| Dimensions { start, end }));
            }
            _ => {}
        }
    }

    fn end(&mut self, name: &str) {
        match name {
            "row" => self.place.0 += 1,
            "v" => self.is_in_value = false,
            "c" => {
                match self.cell.value.as_str() {
                    _ if !self.cell.has_formula => {}
                    "" if !self.cell.is_text => self.layout.unsaved.extend([self.place]),
                    "0" if !self.has_results => self.zeros.extend([self.place]),
                    _ => self.has_results = true,
                }
                self.place.1 += 1;
            }
            _ => {}
        }
    }
}
