//! Rewrites a Word 97 `.doc` file so that its plain text says all that Word shows, and nothing else.
//!
//! Such a file lists the pieces that its text is made of, and formatting belongs to the bytes that a piece points at. So
//! it is enough to write a new list, which leaves some characters out and points at new ones. The offsets and the codes
//! here are those of Microsoft's specification, MS-DOC.

mod properties;

use std::io::{Cursor, Read, Write};

use self::properties::{Character, Formatting, Properties, Runs};
use super::{
    omissions::Omissions,
    run::{MarginLines, RunStyle, tick_box},
    symbols::{self, Font},
};
use crate::{
    formats::{
        binary::{u16_at, u32_at},
        error::{damaged, needs_password},
    },
    model::validation::ValidationError,
};

/// The header offset of the first story's length. The other lengths follow it. A story is one stream of text, such as
/// the body or the footnotes.
const STORY_LENGTHS: usize = 0x4c;
/// This constant and the next five are header offsets, each of the position and the length of a table.
const STYLES: usize = 0xa2;
const NOTE_TABLES: [(usize, usize); 2] = [(0xaa, 0xb2), (0x20a, 0x212)];
const CHARACTER_PAGES: usize = 0xfa;
const PARAGRAPH_PAGES: usize = 0x102;
const FONTS: usize = 0x112;
const PIECES: usize = 0x1a2;
const PAGE_BYTES: usize = 512;
/// In a piece's offset, this bit says that its text has one byte to a character.
const NARROW: usize = 0x4000_0000;

/// Word's value for a form field that has no result yet.
const NO_RESULT: usize = 25;

pub fn flatten(bytes: &[u8], omissions: &mut Omissions) -> Result<Vec<u8>, ValidationError> {
    let mut compound = cfb::CompoundFile::open(Cursor::new(bytes.to_vec())).map_err(|_| damaged())?;
    let mut read = |name: &str| {
        let mut stream = Vec::new();
        compound
            .open_stream(name)
            .and_then(|mut opened| opened.read_to_end(&mut stream))
            .map(|_| stream)
            .unwrap_or_default()
    };
    let text = read("WordDocument");
    let flags = u16_at(&text, 0x0a).ok_or_else(damaged)?;
    if flags & 0x100 != 0 {
        return Err(needs_password());
    }
    let table_name = if flags & 0x200 == 0 { "0Table" } else { "1Table" };
    let file = File {
        text,
        table: read(table_name),
        data: read("Data"),
    };
    let (text, table) = file.flattened(omissions).ok_or_else(damaged)?;
    for (name, stream) in [("WordDocument", text), (table_name, table)] {
        compound
            .create_stream(name)
            .and_then(|mut opened| opened.write_all(&stream).and(opened.flush()))
            .map_err(|_| damaged())?;
    }
    Ok(compound.into_inner().into_inner())
}

struct File {
    text: Vec<u8>,
    table: Vec<u8>,
    data: Vec<u8>,
}

impl File {
    fn part(&self, header_offset: usize) -> Option<&[u8]> {
        self.table
            .get(u32_at(&self.text, header_offset)?..)?
            .get(..u32_at(&self.text, header_offset + 4)?)
    }

    /// Returns all the characters, and the lists of formatting changes that pieces refer to.
    fn characters(&self) -> Option<(Vec<Character>, Vec<&[u8]>)> {
        let (mut rest, mut changes, mut characters) = (self.part(PIECES)?, Vec::new(), Vec::new());
        while *rest.first()? == 1 {
            let (list, after) = rest.get(3..)?.split_at_checked(u16_at(rest, 1)?)?;
            changes.push(list);
            rest = after;
        }
        let pieces = rest.get(5..)?.get(..u32_at(rest, 1)?)?;
        let count = pieces.len().checked_sub(4)? / 12;
        for index in 0..count {
            let length = u32_at(pieces, index * 4 + 4)?.checked_sub(u32_at(pieces, index * 4)?)?;
            let entry = pieces.get((count + 1) * 4 + index * 8..)?;
            let (start, piece_properties) = (u32_at(entry, 2)?, u16_at(entry, 6)? as u16);
            let is_narrow = start & NARROW != 0;
            for place in 0..length {
                let offset = if is_narrow {
                    (start & !NARROW) / 2 + place
                } else {
                    start + place * 2
                };
                let unit = if is_narrow {
                    (*self.text.get(offset)?).into()
                } else {
                    u16_at(&self.text, offset)? as u16
                };
                characters.push(Character {
                    unit,
                    offset,
                    is_narrow,
                    piece_properties,
                });
            }
            // Fail if the text outgrows the file: pieces that share their bytes could multiply it without end.
            if characters.len() / 2 > self.text.len() {
                return None;
            }
        }
        Some((characters, changes))
    }

    fn runs(&self, header_offset: usize) -> Option<Runs<'_>> {
        let (pages, mut runs) = (self.part(header_offset)?, Vec::new());
        let count = pages.len().saturating_sub(4) / 8;
        for index in 0..count {
            let page = self
                .text
                .get((u32_at(pages, (count + 1 + index) * 4)? & 0x3f_ffff) * PAGE_BYTES..)?
                .get(..PAGE_BYTES)?;
            let (count, entry_bytes) = (
                usize::from(page[PAGE_BYTES - 1]),
                if header_offset == PARAGRAPH_PAGES { 13 } else { 1 },
            );
            for run in 0..count {
                let properties = match page.get(usize::from(*page.get((count + 1) * 4 + run * entry_bytes)?) * 2..)? {
                    whole if whole.len() == PAGE_BYTES => &[],
                    // Only a paragraph's style matters here, and the style's number comes first.
                    [0, _, rest @ ..] | [_, rest @ ..] if header_offset == PARAGRAPH_PAGES => rest,
                    [length, rest @ ..] => rest.get(..(*length).into())?,
                    [] => &[],
                };
                runs.push((u32_at(page, run * 4 + 4)?, properties));
            }
        }
        runs.sort_by_key(|(end, _)| *end);
        Some(runs)
    }

    fn styles(&self) -> Option<Vec<(usize, &[u8])>> {
        let sheet = self.part(STYLES)?;
        let (mut rest, fixed_bytes) = (sheet.get(2 + u16_at(sheet, 0)?..)?, u16_at(sheet, 4)?);
        let sized =
            |bytes| Self::sized(bytes).map(|(own, after)| (own, after.get(own.len() % 2..).unwrap_or_default()));
        let read = |style| {
            let (kind, base) = (u16_at(style, 2)? & 0xf, u16_at(style, 2)? >> 4);
            let changes = style.get(fixed_bytes + 4 + u16_at(style, fixed_bytes)? * 2..)?;
            // A paragraph style lists its paragraph formatting first, so skip that.
            Some((base, sized(if kind == 1 { sized(changes)?.1 } else { changes })?.0)).filter(|_| kind <= 2)
        };
        let next = |_| {
            let (style, after) = sized(rest)?;
            rest = after;
            Some(read(style).unwrap_or((usize::MAX, &[])))
        };
        Some((0..u16_at(sheet, 2)?).map_while(next).collect())
    }

    /// Splits off bytes that are prefixed with a 16-bit length, and returns them with the remainder.
    fn sized(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
        bytes.get(2..)?.split_at_checked(u16_at(bytes, 0)?)
    }

    fn fonts(&self) -> Option<Vec<Font>> {
        let mut rest = self.part(FONTS)?.get(4..)?;
        let next = || {
            let (font, after) = rest.get(1..)?.split_at_checked((*rest.first()?).into())?;
            rest = after;
            Some(Font::named(wide_text(font.get(39..)?).split('\0').next()?))
        };
        Some(std::iter::from_fn(next).collect())
    }

    /// Returns the text shown by the tick box or drop-down whose data is at this offset.
    fn form_field(&self, offset: usize) -> Option<String> {
        let data = self.data.get(offset..)?.get(68..)?;
        let bits = u16_at(data, 4).filter(|bits| u32_at(data, 0) == Some(0xffff_ffff) && bits & 3 != 0)?;
        let text = |bytes| (bytes as &[u8]).get(2..)?.split_at_checked(u16_at(bytes, 0)? * 2);
        let after_text = |bytes| text(bytes)?.1.get(2..);
        let after_name = after_text(data.get(10..)?)?;
        let chosen = Some(bits >> 2 & 0x1f)
            .filter(|result| *result != NO_RESULT)
            .or(u16_at(after_name, 0))?;
        if bits & 3 == 1 {
            return Some(tick_box(chosen != 0).to_owned());
        }
        let entries = (0..5)
            .try_fold(after_name.get(2..)?, |rest, _| after_text(rest))?
            .get(6..)?;
        Some(wide_text(
            text((0..chosen).try_fold(entries, |rest, _| Some(text(rest)?.1))?)?.0,
        ))
    }

    /// Returns the rewritten text stream and table stream.
    fn flattened(&self, omissions: &mut Omissions) -> Option<(Vec<u8>, Vec<u8>)> {
        let (characters, piece_changes) = self.characters()?;
        let formatting = Formatting {
            characters: self.runs(CHARACTER_PAGES)?,
            paragraphs: self.runs(PARAGRAPH_PAGES)?,
            styles: self.styles().unwrap_or_default(),
            fonts: self.fonts().unwrap_or_default(),
            piece_changes,
        };
        let mut rest = &characters[..];
        let mut story = |index: usize| rest.split_off(..u32_at(&self.text, STORY_LENGTHS + index * 4)?);
        let [body, footnotes, margins, _, comments, endnotes, boxes, margin_boxes] =
            [0, 1, 2, 3, 4, 5, 6, 7].map(&mut story);
        omissions.comments = !comments?.is_empty();

        let mut output = Output {
            file: self,
            formatting,
            text: self.text.clone(),
            characters: Vec::new(),
        };
        // The file has no simple way to tell footers from headers, so both go before the body.
        output.add_margins(&[margins?, margin_boxes?].concat());
        let in_body = output.add_story(body?, omissions);
        output.add_story(boxes?, omissions);
        let mut lengths = [output.characters.len(), 0, 0, 0, 0, 0, 0, 0];
        let mut table = self.table.clone();
        for ((references, texts), (index, notes)) in NOTE_TABLES.into_iter().zip([(1, footnotes?), (5, endnotes?)]) {
            let start = output.characters.len();
            let in_notes = Vec::from_iter(output.add_story(notes, omissions).iter().map(|place| place - start));
            lengths[index] = output.characters.len() - start;
            for (header_offset, entry_bytes, places) in [(references, 6, &in_body), (texts, 4, &in_notes)] {
                let (start, bytes) = (
                    u32_at(&self.text, header_offset)?,
                    self.part(header_offset).unwrap_or_default().len(),
                );
                for at in (0..bytes.div_ceil(entry_bytes)).map(|entry| start + entry * 4) {
                    let moved = *places.get(u32_at(&table, at)?).or(places.last())?;
                    set_u32_at(&mut table, at, moved)?;
                }
            }
        }
        let pieces = output.piece_table();
        let mut text = output.text;
        for (index, length) in lengths.into_iter().enumerate() {
            set_u32_at(&mut text, STORY_LENGTHS + index * 4, length)?;
        }
        set_u32_at(&mut text, PIECES, table.len())?;
        set_u32_at(&mut text, PIECES + 4, pieces.len())?;
        table.extend(pieces);
        Some((text, table))
    }
}

fn set_u32_at(bytes: &mut [u8], at: usize, value: usize) -> Option<()> {
    bytes
        .get_mut(at..at + 4)?
        .copy_from_slice(&u32::try_from(value).ok()?.to_le_bytes());
    Some(())
}

fn wide_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_16LE.decode_without_bom_handling(bytes).0.into_owned()
}

struct Output<'a> {
    file: &'a File,
    formatting: Formatting<'a>,
    text: Vec<u8>,
    characters: Vec<Character>,
}

impl Output<'_> {
    /// Appends new text at the end of the stream, where no formatting applies.
    fn write(&mut self, text: &str) {
        for unit in text.encode_utf16() {
            self.characters.push(Character {
                unit,
                offset: self.text.len(),
                is_narrow: false,
                piece_properties: 0,
            });
            self.text.extend(unit.to_le_bytes());
        }
    }

    /// Appends what a story displays. Returns the new position of each of its characters, and of its end.
    fn add_story(&mut self, story: &[Character], omissions: &mut Omissions) -> Vec<usize> {
        let (mut places, mut fields) = (Vec::new(), Vec::<(String, Option<String>)>::new());
        for character in story {
            places.push(self.characters.len());
            let Properties {
                style,
                is_deleted,
                symbol,
                data_offset,
            } = self.formatting.of(*character, omissions);
            let (font, unit) = symbol.unwrap_or((style.font, character.unit));
            omissions.tracked_changes |= is_deleted;
            match (char::from_u32(unit.into()), fields.last_mut()) {
                (Some('\u{13}'), _) => {
                    fields.push(Default::default());
                    self.characters.push(*character);
                }
                (Some('\u{15}'), _) => {
                    self.characters.push(*character);
                    let (instruction, shown) = fields.pop().unwrap_or_default();
                    // A field with a separator has its result saved after that.
                    let drawn = symbols::of_field(&instruction, font).filter(|_| !instruction.ends_with('\u{14}'));
                    let shown = if is_deleted { None } else { shown.or(drawn) };
                    self.write(
                        &RunStyle {
                            font: Font::Text,
                            ..style
                        }
                        .show(&shown.unwrap_or_default()),
                    );
                }
                (Some('\u{1}'), Some((instruction, shown))) if instruction.contains("FORM") => {
                    *shown = data_offset.and_then(|offset| self.file.form_field(offset));
                }
                // A field's instruction is hidden in some files, and is kept since it may be a link's address.
                (Some(c), Some((instruction, _))) if !instruction.ends_with('\u{14}') => {
                    instruction.push(c);
                    self.characters.push(*character);
                }
                // This mark ends a cell or a row, and a table falls apart without it.
                (Some('\u{7}'), _) => self.characters.push(*character),
                (_, Some((_, Some(_)))) => {}
                _ if is_deleted => {}
                (c, _) if style.is_hidden => omissions.hidden_text |= c.is_none_or(|c| c > ' '),
                (Some(c), _)
                    if c >= ' '
                        && (symbol.is_some() || RunStyle { font, ..style }.show(&c.to_string()) != c.to_string()) =>
                {
                    let is_windows = character.is_narrow && font == Font::Text && symbol.is_none();
                    let written = if is_windows { narrow_text(unit) } else { c.to_string() };
                    self.write(&RunStyle { font, ..style }.show(&written));
                }
                (c, _) => {
                    omissions.pictures |= c == Some('\u{1}');
                    self.characters.push(*character);
                }
            }
        }
        places.push(self.characters.len());
        places
    }

    fn add_margins(&mut self, story: &[Character]) {
        self.add_story(story, &mut Omissions::default());
        let spell = |character: Character| match character.is_narrow {
            true => Vec::from_iter(narrow_text(character.unit).encode_utf16()),
            false => vec![character.unit],
        };
        let text = String::from_utf16_lossy(&Vec::from_iter(self.characters.drain(..).flat_map(spell)));
        let mut lines = MarginLines::default();
        for line in text.split(['\r', '\u{7}']) {
            // An instruction runs from the start of its field to the result, or else to the end.
            let outside = line.split('\u{13}').enumerate().map(|(index, part)| match index {
                0 => part,
                _ => part.split_once(['\u{14}', '\u{15}']).map_or("", |(_, shown)| shown),
            });
            let shown = String::from_iter(outside)
                .replace(['\t', '\u{b}'], " ")
                .replace('\u{1e}', "-");
            lines.add(
                &shown.replace(char::is_control, ""),
                line.contains('\u{13}') && line.contains("PAGE"),
            );
        }
        lines.iter().for_each(|line| self.write(&format!("{line}\r")));
    }

    fn piece_table(&self) -> Vec<u8> {
        let follows = |one: &Character, next: &Character| {
            let step = if one.is_narrow { 1 } else { 2 };
            (one.offset + step, one.is_narrow, one.piece_properties)
                == (next.offset, next.is_narrow, next.piece_properties)
        };
        let (mut ends, mut entries, mut end) = (vec![0; 4], Vec::new(), 0);
        for piece in self.characters.chunk_by(follows) {
            end += piece.len() as u32;
            ends.extend(end.to_le_bytes());
            let offset = if piece[0].is_narrow {
                (piece[0].offset * 2) | NARROW
            } else {
                piece[0].offset
            };
            entries.extend(
                [
                    &[0, 0][..],
                    &(offset as u32).to_le_bytes(),
                    &piece[0].piece_properties.to_le_bytes(),
                ]
                .concat(),
            );
        }
        let changes = self
            .formatting
            .piece_changes
            .iter()
            .flat_map(|list| [&[1][..], &(list.len() as u16).to_le_bytes(), list].concat());
        changes
            .chain([2])
            .chain(((ends.len() + entries.len()) as u32).to_le_bytes())
            .chain(ends)
            .chain(entries)
            .collect()
    }
}

fn narrow_text(unit: u16) -> String {
    encoding_rs::WINDOWS_1252
        .decode_without_bom_handling(&[unit as u8])
        .0
        .into_owned()
}
