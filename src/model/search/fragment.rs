//! The `#fragment` by which an id names a section, a passage or a page of a document.

use std::{fmt, ops::Range};

use super::{
    cutting::cut_within,
    outline::{self, Outline},
};
use crate::model::text::tokens;

/// A page has about this many tokens, and so at most 30,000 bytes. The apps that cut a tool's result do so from 10,000
/// tokens or 40,000 characters on, and the page's outline needs room too.
const PAGE_TOKENS: usize = 7500;

/// This is written `returns~3` for a passage, and `returns&page=2&of=1a2b3c` for a page. Each part may be absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fragment {
    /// The section's slug. It is empty for the whole document, and for the passages before the first heading.
    pub section: String,
    pub passage: Option<usize>,
    pub page: Option<usize>,
    /// The start of a digest of the text that the page was counted in. After an edit, pages begin elsewhere.
    pub edition: Option<String>,
}

impl Fragment {
    pub fn parse(written: &str) -> Self {
        let mut fragment = Self::default();
        for part in percent_encoding::percent_decode_str(written)
            .decode_utf8_lossy()
            .split('&')
        {
            match part.split_once('=') {
                Some(("page", number)) => fragment.page = Some(number.parse().unwrap_or(0)),
                Some(("of", edition)) => fragment.edition = Some(edition.to_owned()),
                _ => {
                    let (section, passage) = part.split_once('~').unwrap_or((part, ""));
                    (fragment.section, fragment.passage) = (outline::slug(section), passage.parse().ok());
                }
            }
        }
        fragment
    }

    pub fn of_section(section: &str) -> Self {
        Self {
            section: section.to_owned(),
            ..Self::default()
        }
    }

    /// Names a passage. A document's only passage needs no fragment, and the first of a section needs no number.
    pub fn of_passage(outline: &Outline, passage: usize) -> Self {
        let [_, _, ..] = outline.passages.as_slice() else {
            return Self::default();
        };
        let passage = &outline.passages[passage];
        Self {
            passage: (passage.number > 1 || passage.section == 0).then_some(passage.number),
            ..Self::of_section(&outline.sections[passage.section].slug)
        }
    }

    /// Returns the index of the section, or `None` if the document has no such section.
    pub fn section_in(&self, outline: &Outline) -> Option<usize> {
        outline.sections.iter().position(|section| section.slug == self.section)
    }

    /// Returns the bytes of the passage. One that an edit has removed gives the first of its section.
    pub fn passage_in(&self, outline: &Outline) -> Option<Range<usize>> {
        let section = self
            .section_in(outline)
            .filter(|section| *section > 0 || self.passage.is_some())?;
        let within = &outline.sections[section].range;
        let mut passages = outline
            .passages
            .iter()
            .filter(|passage| within.contains(&passage.range.start))
            .peekable();
        let first = *passages.peek()?;
        let numbered = passages.find(|passage| passage.section == section && Some(passage.number) == self.passage);
        Some(numbered.unwrap_or(first).range.clone())
    }
}

/// Writes the fragment with its `#`, or nothing if it is empty.
impl fmt::Display for Fragment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let passage = self.passage.map(|number| format!("~{number}")).unwrap_or_default();
        let parts = [
            Some(format!("{}{passage}", self.section)).filter(|place| !place.is_empty()),
            self.page.map(|page| format!("page={page}")),
            self.edition.as_ref().map(|edition| format!("of={edition}")),
        ];
        let written = Vec::from_iter(parts.into_iter().flatten()).join("&");
        if written.is_empty() {
            Ok(())
        } else {
            write!(formatter, "#{written}")
        }
    }
}

/// Divides these bytes of a text into pages that leave nothing out. A page starts with a section or a passage if it can.
pub fn pages(text: &str, within: Range<usize>, outline: &Outline) -> Vec<Range<usize>> {
    let (mut pages, mut start) = (Vec::new(), within.start);
    loop {
        let rest = &text[start..within.end];
        let fitting = tokens::bytes_within(rest, PAGE_TOKENS);
        if fitting == rest.len() {
            pages.push(start..within.end);
            return pages;
        }
        let limit = start + fitting;
        let sections = &outline.sections[..outline.sections.partition_point(|section| section.range.start <= limit)];
        let passages = &outline.passages[..outline.passages.partition_point(|passage| passage.range.start <= limit)];
        let starts = [
            sections.last().map(|section| &section.range),
            passages.last().map(|passage| &passage.range),
        ];
        let late = starts
            .into_iter()
            .flatten()
            .map(|range| range.start)
            .find(|at| *at > start + fitting / 2);
        let end = late.unwrap_or_else(|| start + cut_within(rest, fitting));
        pages.push(start..end);
        start = end;
    }
}
