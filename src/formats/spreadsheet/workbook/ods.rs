//! The layouts of the sheets in an `.ods` file.

use std::{collections::HashMap, ops::Range};

use calamine::Dimensions;
use quick_xml::events::{BytesStart, Event};

use super::{layout::SheetLayout, xlsx::attribute};
use crate::{
    formats::{archive::Archive, error::damaged, spreadsheet::grid::MAX_COLUMNS},
    model::validation::ValidationError,
};

/// No spreadsheet program has more rows.
const MAX_ROWS: usize = 1 << 24;

/// Returns the layout of every sheet, keyed by its title.
pub fn layouts(bytes: &[u8]) -> Result<HashMap<String, SheetLayout>, ValidationError> {
    let mut archive = Archive::open(bytes)?;
    let mut reader = quick_xml::Reader::from_reader(archive.stream("content.xml")?.ok_or_else(damaged)?);
    reader.config_mut().expand_empty_elements = true;
    let (mut layouts, mut scan, mut buffer, mut counts_from_1904) =
        (HashMap::new(), Scan::default(), Vec::new(), false);
    loop {
        match reader.read_event_into(&mut buffer).map_err(|_| damaged())? {
            Event::Start(element) => match element.local_name().as_ref() {
                "null-date" => {
                    counts_from_1904 = attribute(&element, "date-value").is_some_and(|day| day.starts_with("1904"))
                }
                "table" => {
                    scan = Scan {
                        title: attribute(&element, "name").unwrap_or_default(),
                        ..Scan::default()
                    }
                }
                "annotation" => {
                    reader
                        .read_to_end_into(element.name(), &mut Vec::new())
                        .map_err(|_| damaged())?;
                }
                _ => scan.start(&element),
            },
            Event::Text(text) => scan.shown.iter_mut().for_each(|shown| *shown += &text),
            Event::End(element) if element.local_name().as_ref() == "table" => {
                let Scan {
                    title,
                    layout,
                    hidden_rows,
                    hidden_columns,
                    ..
                } = std::mem::take(&mut scan);
                let [hidden_rows, hidden_columns] = [hidden_rows, hidden_columns].map(FromIterator::from_iter);
                layouts.insert(
                    title,
                    SheetLayout {
                        hidden_rows,
                        hidden_columns,
                        counts_from_1904,
                        ..layout
                    },
                );
            }
            Event::End(element) if element.local_name().as_ref() == "table-cell" => scan.end_cell(),
            Event::Eof => return Ok(layouts),
            _ => {}
        }
        buffer.clear();
    }
}

#[derive(Default)]
struct Scan {
    title: String,
    layout: SheetLayout,
    hidden_rows: Vec<Range<usize>>,
    hidden_columns: Vec<Range<usize>>,
    /// The rows and columns of the current element. One element can stand for several that are alike.
    rows: Range<usize>,
    columns: Range<usize>,
    /// The current cell's stored value and displayed text, tracked if its format may make them differ.
    value: String,
    shown: Option<String>,
    is_unsaved: bool,
    /// Whether the cell has displayed text. Programs other than spreadsheets often write only the value.
    has_paragraph: bool,
}

impl Scan {
    fn start(&mut self, element: &BytesStart<'_>) {
        let count = |name| {
            attribute(element, name)
                .and_then(|count| count.parse().ok())
                .unwrap_or(1)
                .clamp(1, MAX_ROWS)
        };
        let is_hidden = || matches!(attribute(element, "visibility").as_deref(), Some("collapse" | "filter"));
        match element.local_name().as_ref() {
            "table-column" => {
                self.columns = self.columns.end..self.columns.end + count("number-columns-repeated");
                self.hidden_columns.extend(is_hidden().then(|| self.columns.clone()));
            }
            "table-row" => {
                (self.rows, self.columns) = (self.rows.end..self.rows.end + count("number-rows-repeated"), 0..0);
                self.hidden_rows.extend(is_hidden().then(|| self.rows.clone()));
            }
            kind @ ("table-cell" | "covered-table-cell") => {
                self.columns = self.columns.end..self.columns.end + count("number-columns-repeated");
                let value = attribute(element, "value").filter(|_| kind == "table-cell");
                // A text cell has `string-value` only when its format displays something else.
                let value = value.or_else(|| attribute(element, "string-value").filter(|_| kind == "table-cell"));
                (self.shown, self.value) = (value.as_ref().map(|_| String::new()), value.unwrap_or_default());
                self.is_unsaved = attribute(element, "formula").is_some() && attribute(element, "value-type").is_none();
                let (height, width) = (count("number-rows-spanned"), count("number-columns-spanned"));
                let corner = |down, across| {
                    Some((
                        u32::try_from(self.rows.start + down).ok()?,
                        u32::try_from(self.columns.start + across).ok()?,
                    ))
                };
                let corners = corner(0, 0)
                    .zip(corner(height - 1, width - 1))
                    .filter(|(start, end)| start != end);
                self.layout
                    .merges
                    .extend(corners.map(|(start, end)| Dimensions { start, end }));
            }
            // A formula that gives an empty text is saved with an empty paragraph.
            "p" => (self.is_unsaved, self.has_paragraph) = (false, true),
            "s" => self.shown.iter_mut().for_each(|shown| shown.push(' ')),
            _ => {}
        }
    }

    fn end_cell(&mut self) {
        if std::mem::take(&mut self.is_unsaved) {
            self.layout.unsaved.insert((self.rows.start, self.columns.start));
        }
        let has_paragraph = std::mem::take(&mut self.has_paragraph);
        if let Some(shown) = self
            .shown
            .take()
            .filter(|shown| has_paragraph && shown.trim() != self.value)
        {
            let columns = self.columns.start..self.columns.end.min(MAX_COLUMNS);
            let places = self
                .rows
                .clone()
                .flat_map(|row| columns.clone().map(move |column| (row, column)));
            self.layout.shown.extend(places.map(|place| (place, shown.clone())));
        }
    }
}
