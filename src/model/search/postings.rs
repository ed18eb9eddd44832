//! An immutable inverted index: for each word, where it occurs.
//!
//! It covers some texts, such as documents or rows. Each text has one or more passages, and both are numbered from 0.

use super::{keys::Key, language::Languages};

#[derive(Default)]
pub struct Postings {
    /// The keys in order, and the word that each leads to. A stem's key comes once for each of its words.
    pub(super) keys: Vec<Key>,
    pub(super) words_of_keys: Vec<u32>,
    /// For each word, where its occurrences end in `encoded`.
    pub(super) ends: Vec<u32>,
    pub(super) stop_words: Vec<bool>,
    /// Each occurrence is two variable-length numbers: how many passages it is after the one before, and its `Place`.
    pub(super) encoded: Vec<u8>,
    pub(super) passages: Vec<Passage>,
    pub(super) texts: Vec<Text>,
    pub(super) languages: Languages,
}

#[derive(Clone, Copy)]
pub(super) struct Passage {
    pub text: u32,
    pub words: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Text {
    pub passages: u32,
    pub words: u32,
}

/// Where a word stands in its passage. The low bits are flags, and the others count the words before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(pub u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Occurrence {
    pub passage: u32,
    pub place: Place,
}

impl Place {
    pub fn new(position: u32, in_heading: bool, joins_previous: bool, joins_next: bool) -> Self {
        Self(position << 3 | u32::from(in_heading) << 2 | u32::from(joins_previous) << 1 | u32::from(joins_next))
    }

    pub fn position(self) -> u32 {
        self.0 >> 3
    }

    pub fn is_in_heading(self) -> bool {
        self.0 & 4 != 0
    }

    pub fn joins_previous(self) -> bool {
        self.0 & 2 != 0
    }

    pub fn joins_next(self) -> bool {
        self.0 & 1 != 0
    }
}

pub(super) fn write_number(encoded: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        encoded.push(number as u8 | 0x80);
        number >>= 7;
    }
    encoded.push(number as u8);
}

#[inline(always)]
fn read_number(encoded: &[u8], at: &mut usize) -> u32 {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = encoded[*at];
        *at += 1;
        number |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return number;
        }
        shift += 7;
    }
}

impl Postings {
    pub fn text_count(&self) -> usize {
        self.texts.len()
    }

    /// Returns how many passages of its text come before this one.
    pub fn number_in_text(&self, passage: usize) -> usize {
        passage
            - self
                .passages
                .partition_point(|other| other.text < self.passages[passage].text)
    }

    /// Returns the bytes of memory that the index holds.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + 12 * self.keys.len()
            + 5 * self.ends.len()
            + self.encoded.len()
            + 8 * (self.passages.len() + self.texts.len())
    }

    /// Returns the words that have this key.
    pub(super) fn words_with(&self, key: Key) -> &[u32] {
        let start = self.keys.partition_point(|other| *other < key);
        let count = self.keys[start..].iter().take_while(|other| **other == key).count();
        &self.words_of_keys[start..start + count]
    }

    /// Calls `visit` for each occurrence of a word, in order.
    #[inline(always)]
    pub(super) fn each_occurrence(&self, word: u32, mut visit: impl FnMut(Occurrence)) {
        let word = word as usize;
        let mut at = if word == 0 { 0 } else { self.ends[word - 1] as usize };
        let (encoded, mut passage) = (&self.encoded[..self.ends[word] as usize], 0);
        while at < encoded.len() {
            passage += read_number(encoded, &mut at);
            visit(Occurrence {
                passage,
                place: Place(read_number(encoded, &mut at)),
            });
        }
    }
}
