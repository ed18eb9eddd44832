//! Works out how each character of a `.doc` file is formatted, from its own properties and its styles.

use crate::formats::{
    binary::{u16_at, u32_at},
    document::{
        omissions::Omissions,
        run::{Position, RunStyle},
        symbols::Font,
    },
};

pub(super) const MAX_STYLE_DEPTH: usize = 32;

/// One UTF-16 unit of the text, and where it is stored.
#[derive(Clone, Copy)]
pub(super) struct Character {
    pub unit: u16,
    pub(super) offset: usize,
    pub(super) is_narrow: bool,
    /// The formatting changes that the character's piece adds.
    pub(super) piece_properties: u16,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Properties {
    pub style: RunStyle,
    pub is_deleted: bool,
    pub(super) symbol: Option<(Font, u16)>,
    pub(super) data_offset: Option<usize>,
}

/// The runs of uniform formatting, each as its end offset and its formatting bytes.
pub(super) type Runs<'a> = Vec<(usize, &'a [u8])>;

pub(super) struct Formatting<'a> {
    pub(super) characters: Runs<'a>,
    pub(super) paragraphs: Runs<'a>,
    /// For each style, the index of its base style and its changes to character formatting.
    pub styles: Vec<(usize, &'a [u8])>,
    pub fonts: Vec<Font>,
    pub(super) piece_changes: Vec<&'a [u8]>,
}

/// Iterates over a list of formatting changes, as code and operand. A code's top three bits give the operand's length.
pub(super) fn changes(mut list: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    std::iter::from_fn(move || {
        let (code, rest) = (u16_at(list, 0)?, list.get(2..)?);
        let length = match code >> 13 {
            0 | 1 => 1,
            3 => 4,
            6 => usize::from(*rest.first()?) + 1,
            7 => 3,
            _ => 2,
        };
        let (operand, after) = rest.split_at_checked(length)?;
        list = after;
        Some((code, operand))
    })
}

impl Formatting<'_> {
    pub fn of(&self, character: Character, omissions: &mut Omissions) -> Properties {
        let [own, paragraph] = [&self.characters, &self.paragraphs].map(|runs| {
            runs.get(runs.partition_point(|(end, _)| *end <= character.offset))
                .map_or(&[][..], |(_, changes)| changes)
        });
        let mut properties = Properties::default();
        self.apply_style(u16_at(paragraph, 0).unwrap_or(0), &mut properties, omissions);
        if let Some((_, style)) = changes(own).find(|(code, _)| *code == 0x4a30) {
            self.apply_style(u16_at(style, 0).unwrap_or(usize::MAX), &mut properties, omissions);
        }
        self.apply(own, &mut properties, omissions);
        if character.piece_properties & 1 == 1 {
            let of_piece = self.piece_changes.get(usize::from(character.piece_properties >> 1));
            self.apply(of_piece.copied().unwrap_or_default(), &mut properties, omissions);
        }
        properties
    }

    fn apply_style(&self, index: usize, properties: &mut Properties, omissions: &mut Omissions) {
        let chain = std::iter::successors(self.styles.get(index), |(base, _)| self.styles.get(*base));
        for (_, list) in Vec::from_iter(chain.take(MAX_STYLE_DEPTH)).into_iter().rev() {
            self.apply(list, properties, omissions);
        }
    }

    fn apply(&self, list: &[u8], properties: &mut Properties, omissions: &mut Omissions) {
        let font = |operand| {
            u16_at(operand, 0)
                .and_then(|index| self.fonts.get(index))
                .copied()
                .unwrap_or_default()
        };
        // The operand 0x80 keeps the style's value, and 0x81 inverts it.
        let toggled = |state: bool, operand: u8| (operand & 0x80 != 0 && state) != (operand & 1 == 1);
        for change in changes(list) {
            match change {
                (0x083c, [operand]) => properties.style.is_hidden = toggled(properties.style.is_hidden, *operand),
                (0x0800, [operand]) => properties.is_deleted = toggled(false, *operand),
                (0x0801, [1 | 0x81]) => omissions.tracked_changes = true,
                (0x2a48, [1]) => properties.style.position = Position::Raised,
                (0x2a48, [2]) => properties.style.position = Position::Lowered,
                (0x2a48, _) => properties.style.position = Position::Level,
                (0x4845, [low, high]) => properties.style.lift = i16::from_le_bytes([*low, *high]).into(),
                (0x4a4f, operand) => properties.style.font = font(operand),
                (0x6a09, operand @ [_, _, low, high]) => {
                    properties.symbol = Some((font(operand), u16::from_le_bytes([*low, *high])))
                }
                (0x6a03, operand) => properties.data_offset = u32_at(operand, 0),
                _ => {}
            }
        }
    }
}
