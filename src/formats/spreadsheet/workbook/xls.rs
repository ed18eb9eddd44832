//! The layout of a sheet in an Excel 97 `.xls` file. The records are those of Microsoft's specification, MS-XLS.

use std::{
    collections::HashMap,
    io::{Cursor, Read},
};

use super::{layout::SheetLayout, number_format::CellFormat};
use crate::formats::binary::{u16_at, u32_at};

const FORMULA: usize = 0x06;
const END: usize = 0x0a;
const COLUMNS: usize = 0x7d;
const SHEET: usize = 0x85;
const NUMBERS: usize = 0xbd;
const STYLE: usize = 0xe0;
const NUMBER: usize = 0x203;
const ROW: usize = 0x208;
const SHORT_NUMBER: usize = 0x27e;
const FORMAT: usize = 0x41e;
const START: usize = 0x809;

/// Reads the layout of one sheet. `index` counts all the workbook's sheets, including charts.
pub fn layout(bytes: &[u8], index: usize) -> Option<SheetLayout> {
    let (mut compound, mut stream) = (cfb::CompoundFile::open(Cursor::new(bytes)).ok()?, Vec::new());
    let name = if compound.exists("Workbook") {
        "Workbook"
    } else {
        "Book"
    };
    compound.open_stream(name).ok()?.read_to_end(&mut stream).ok()?;

    let (mut layout, mut codes, mut starts) = (SheetLayout::default(), HashMap::new(), Vec::new());
    for (kind, data) in records(&stream) {
        match kind {
            SHEET => starts.push(u32_at(data, 0)?),
            // Excel 95, whose stream is named "Book", encodes its formats differently, so they are skipped.
            FORMAT if name == "Workbook" => {
                let text = match data.get(4..)? {
                    [flags, wide @ ..] if flags & 1 == 1 => encoding_rs::UTF_16LE.decode_without_bom_handling(wide).0,
                    narrow => encoding_rs::mem::decode_latin1(narrow.get(1..)?),
                };
                codes.insert(u16_at(data, 0)?, text.into_owned());
            }
            STYLE => layout.formats.push(numbered_format(u16_at(data, 2)?, &codes)),
            _ => {}
        }
    }
    let (mut rows, mut columns) = (Vec::new(), Vec::new());
    for (kind, data) in records(stream.get(*starts.get(index)?..)?) {
        let field = |at| u16_at(data, at);
        match kind {
            ROW if field(12)? & 0x20 != 0 => rows.push(field(0)?..field(0)? + 1),
            COLUMNS if field(8)? & 1 == 1 || field(4)? == 0 => columns.push(field(0)?..field(2)? + 1),
            NUMBER | SHORT_NUMBER | FORMULA => layout.styles.extend([((field(0)?, field(2)?), field(4)?)]),
            NUMBERS => {
                for cell in 0..data.len().saturating_sub(6) / 6 {
                    layout
                        .styles
                        .insert((field(0)?, field(2)? + cell), field(4 + cell * 6)?);
                }
            }
            _ => {}
        }
    }
    Some(SheetLayout {
        hidden_rows: rows.into_iter().collect(),
        hidden_columns: columns.into_iter().collect(),
        ..layout
    })
}

/// Looks up a number format by id. A workbook stores the codes of its own formats, but not of Excel's built-in ones.
pub fn numbered_format(id: usize, codes: &HashMap<usize, String>) -> Option<CellFormat> {
    CellFormat::parse(
        codes
            .get(&id)
            .map(String::as_str)
            .or_else(|| ssfmt::format_code_from_id(id as u32))?,
    )
}

/// Iterates over the kind and data of each record in the substream that starts at `rest`. The records of an embedded
/// chart are all reported as `START`, so that callers ignore them.
fn records(mut rest: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut depth = 0;
    std::iter::from_fn(move || {
        let (kind, (data, after)) = (u16_at(rest, 0)?, rest.get(4..)?.split_at_checked(u16_at(rest, 2)?)?);
        rest = after;
        depth += i32::from(kind == START) - i32::from(kind == END);
        (depth > 0).then_some((if depth == 1 { kind } else { START }, data))
    })
}
