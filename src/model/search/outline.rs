//! Divides a document into sections at its headings, and those into passages at their paragraphs.

use std::{collections::HashSet, ops::Range};

use super::{
    cutting::{cut_within, lines},
    headings::{Heading, headings},
};

/// Paragraphs are joined up to this size. One that is longer stays whole up to the maximum.
const PASSAGE_BYTES: usize = 1000;
const MAX_PASSAGE_BYTES: usize = 2000;
/// A passage this short usually only leads up to the next paragraph, so it is joined to it if that can be done at all.
const SHORT_BYTES: usize = 200;

const MAX_SLUG_BYTES: usize = 48;

#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The first section is the text before any heading, and has none itself.
    pub sections: Vec<Section>,
    /// There is always at least one passage.
    pub passages: Vec<Passage>,
}

#[derive(Clone, Debug, Default)]
pub struct Section {
    pub heading: String,
    /// The name of the section in an id, which is unique in its document.
    pub slug: String,
    pub level: usize,
    /// The section that this one is part of, unless it is at the top.
    pub parent: Option<usize>,
    /// The bytes of the section, from its heading to the end of its last subsection.
    pub range: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Passage {
    pub section: usize,
    /// The passage's number in its section, from 1.
    pub number: usize,
    pub range: Range<usize>,
}

/// Returns the words of a heading in plain ASCII, which a model can copy and an address can hold.
pub fn slug(heading: &str) -> String {
    let ascii = deunicode::deunicode(heading).to_ascii_lowercase();
    let words = ascii
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-")
}

/// Returns the runs of lines that are not blank, without the white space at their ends.
fn paragraphs(text: &str, within: Range<usize>) -> Vec<Range<usize>> {
    let (mut found, mut start, mut goes_on) = (Vec::<Range<usize>>::new(), within.start, false);
    for line in lines(&text[within]) {
        let length = line.trim_end().len();
        match found.last_mut() {
            _ if length == 0 => {}
            Some(last) if goes_on => last.end = start + length,
            _ => found.push(start..start + length),
        }
        (start, goes_on) = (start + line.len(), length > 0);
    }
    found
}

fn passages(text: &str, within: Range<usize>) -> Vec<Range<usize>> {
    let mut found = Vec::<Range<usize>>::new();
    for mut paragraph in paragraphs(text, within) {
        while !paragraph.is_empty() {
            let mut piece = paragraph.clone();
            if piece.len() > MAX_PASSAGE_BYTES {
                piece.end = piece.start + cut_within(&text[piece.clone()], MAX_PASSAGE_BYTES * 3 / 4);
            }
            paragraph.start = piece.end;
            let room = |last: &Range<usize>| {
                if last.len() < SHORT_BYTES {
                    MAX_PASSAGE_BYTES
                } else {
                    PASSAGE_BYTES
                }
            };
            match found.last_mut() {
                Some(last) if piece.end - last.start <= room(last) => last.end = piece.end,
                _ => found.push(piece),
            }
        }
    }
    found
}

impl Outline {
    pub fn of(text: &str, media_type: &str) -> Self {
        // Plain text is the default type, and is often Markdown. In code or data, a line with # is no heading.
        let has_headings = ["text/markdown", "text/x-markdown", "text/plain"]
            .iter()
            .any(|kind| media_type.starts_with(kind));
        let start = if text.starts_with('\u{feff}') {
            '\u{feff}'.len_utf8()
        } else {
            0
        };
        let headings = if has_headings { headings(text) } else { Vec::new() };
        let mut outline = Self::default();
        outline.sections.push(Section {
            range: 0..text.len(),
            ..Section::default()
        });
        let (mut slugs, mut heading_line) = (HashSet::new(), start..start);
        for Heading { words, level, range } in headings {
            outline.add_passages(text, heading_line, range.start, level);
            outline.add_section(words, level, range.start..text.len(), &mut slugs);
            heading_line = range;
        }
        outline.add_passages(text, heading_line, text.len(), 0);
        if outline.passages.is_empty() {
            outline.passages.push(Passage {
                section: 0,
                number: 1,
                range: 0..0,
            });
        }
        outline.sections.shrink_to_fit();
        outline.passages.shrink_to_fit();
        outline
    }

    /// Adds the passages of the last section, up to a heading of `next_level` at `end`.
    fn add_passages(&mut self, text: &str, heading_line: Range<usize>, end: usize, next_level: usize) {
        let section = self.sections.len() - 1;
        let mut ranges = passages(text, heading_line.end..end);
        // A heading with nothing below it is its own passage, or it could not be found.
        if ranges.is_empty() && section > 0 && next_level <= self.sections[section].level {
            ranges.push(heading_line);
        }
        self.passages.extend(
            (1..)
                .zip(ranges)
                .map(|(number, range)| Passage { section, number, range }),
        );
    }

    fn add_section(&mut self, heading: String, level: usize, range: Range<usize>, slugs: &mut HashSet<String>) {
        let mut parent = Some(self.sections.len() - 1);
        while let Some(open) = parent.filter(|open| *open == 0 || self.sections[*open].level >= level) {
            self.sections[open].range.end = range.start;
            parent = self.sections[open].parent;
        }
        let mut name = slug(&heading);
        name.truncate(MAX_SLUG_BYTES);
        let name = if name.is_empty() {
            "section"
        } else {
            name.trim_end_matches('-')
        };
        // After a few tries the section's own number is used, so that many equal headings take linear time.
        let numbers = (2..10).chain(self.sections.len().max(10)..);
        let mut names = [name.to_owned()]
            .into_iter()
            .chain(numbers.map(|number| format!("{name}-{number}")));
        let slug = names.find(|name| slugs.insert(name.clone())).unwrap_or_default();
        self.sections.push(Section {
            heading,
            slug,
            level,
            parent,
            range,
        });
    }

    /// Returns the headings that lead to a section, the outermost first.
    pub fn path(&self, section: usize) -> Vec<&str> {
        let lineage = std::iter::successors(Some(section).filter(|index| *index > 0), |index| {
            self.sections[*index].parent
        });
        let mut path = Vec::from_iter(lineage.map(|index| self.sections[index].heading.as_str()));
        path.reverse();
        path
    }

    /// Returns the bytes of memory that the outline holds.
    pub fn size(&self) -> usize {
        let texts: usize = self
            .sections
            .iter()
            .map(|section| section.heading.len() + section.slug.len())
            .sum();
        texts + size_of_val(self.sections.as_slice()) + size_of_val(self.passages.as_slice())
    }
}
