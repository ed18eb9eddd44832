//! The layout of a sheet in an `.xlsb` file. The records are those of Microsoft's specification, MS-XLSB.

use std::collections::HashMap;

use super::{layout::SheetLayout, xls::numbered_format};
use crate::{
    formats::{
        archive::Archive,
        binary::{u16_at, u32_at},
        error::damaged,
    },
    model::validation::ValidationError,
};

const ROW: usize = 0;
const SHORT_NUMBER: usize = 2;
const NUMBER: usize = 5;
const FORMULA: usize = 9;
const FORMAT: usize = 44;
const STYLE: usize = 47;
const COLUMNS: usize = 60;
const SHEET: usize = 156;
const START_OF_CELL_STYLES: usize = 617;

pub fn layout(bytes: &[u8], title: &str) -> Result<SheetLayout, ValidationError> {
    let mut archive = Archive::open(bytes)?;
    let (workbook, related) = (
        archive.bytes("xl/workbook.bin")?.ok_or_else(damaged)?,
        archive.relationships("xl/workbook.bin")?,
    );
    let id = records(&workbook)
        .filter(|(kind, _)| *kind == SHEET)
        .find_map(|(_, data)| {
            let (id, rest) = text(data.get(8..)?)?;
            (text(rest)?.0 == title).then_some(id)
        });
    let part = related
        .iter()
        .find(|related| Some(&related.id) == id.as_ref())
        .ok_or_else(damaged)?;
    let (sheet, styles) = (
        archive.bytes(&part.part)?.ok_or_else(damaged)?,
        archive.bytes("xl/styles.bin")?.unwrap_or_default(),
    );
    read(&sheet, &styles).ok_or_else(damaged)
}

fn read(sheet: &[u8], styles: &[u8]) -> Option<SheetLayout> {
    let (mut layout, mut codes) = (SheetLayout::default(), HashMap::new());
    for (kind, data) in records(styles) {
        match kind {
            FORMAT => codes.extend([(u16_at(data, 0)?, text(data.get(2..)?)?.0)]),
            // The styles before this are the named ones, which no cell refers to.
            START_OF_CELL_STYLES => layout.formats.clear(),
            STYLE => layout.formats.push(numbered_format(u16_at(data, 2)?, &codes)),
            _ => {}
        }
    }
    let (mut row, mut rows, mut columns) = (0, Vec::new(), Vec::new());
    for (kind, data) in records(sheet) {
        match kind {
            ROW => {
                row = u32_at(data, 0)?;
                rows.extend((data.get(11)? & 0x10 != 0).then_some(row..row + 1));
            }
            COLUMNS if u16_at(data, 16)? & 1 == 1 || u32_at(data, 8)? == 0 => {
                columns.push(u32_at(data, 0)?..u32_at(data, 4)? + 1)
            }
            SHORT_NUMBER | NUMBER | FORMULA => layout
                .styles
                .extend([((row, u32_at(data, 0)?), u32_at(data, 4)? & 0xff_ffff)]),
            _ => {}
        }
    }
    Some(SheetLayout {
        hidden_rows: rows.into_iter().collect(),
        hidden_columns: columns.into_iter().collect(),
        ..layout
    })
}

/// Reads a length-prefixed UTF-16 string, and returns it with the remaining bytes.
fn text(data: &[u8]) -> Option<(String, &[u8])> {
    let (wide, rest) = data.get(4..)?.split_at_checked(u32_at(data, 0)?.checked_mul(2)?)?;
    Some((
        encoding_rs::UTF_16LE.decode_without_bom_handling(wide).0.into_owned(),
        rest,
    ))
}

fn records(mut rest: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    // A number has seven bits to a byte, and the eighth says that another byte follows.
    fn number(rest: &mut &[u8]) -> Option<usize> {
        let bytes = rest.split_off(..=rest.iter().take(4).position(|byte| *byte < 0x80)?)?;
        Some(
            bytes
                .iter()
                .rev()
                .fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)),
        )
    }
    std::iter::from_fn(move || {
        let (kind, length) = (number(&mut rest)?, number(&mut rest)?);
        Some((kind, rest.split_off(..length)?))
    })
}
