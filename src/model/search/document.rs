//! Indexes a document or a prompt passage by passage, and a table row by row.

use super::{
    builder::PostingsBuilder,
    cutting::cut_within,
    language::{Guess, SAMPLE_BYTES},
    outline::Outline,
    words::words,
};

/// A title is indexed with every passage, so only this much of it is.
const MAX_TITLE_BYTES: usize = 300;
const LEAST_INHERITED_BYTES: usize = 120;

pub struct Document<'a> {
    pub title: &'a str,
    /// What else describes the whole, such as its name. It is indexed with the first passage.
    pub about: &'a [&'a str],
    pub text: &'a str,
    pub media_type: &'a str,
}

impl Document<'_> {
    pub fn add_to(&self, builder: &mut PostingsBuilder) -> Outline {
        let (text, outline) = (self.text, Outline::of(self.text, self.media_type));
        let (title, rest_of_title) = self.title.split_at(cut_within(self.title, MAX_TITLE_BYTES));
        let (mut language, mut guessed_until) = (Guess::default(), 0);
        builder.start_text();
        for (index, passage) in outline.passages.iter().enumerate() {
            // A document may change its language. A short passage is judged together with its neighbours.
            if text.len() < SAMPLE_BYTES / 2 && index == 0 {
                language = Guess::of(&[&[text, title], self.about].concat().join(" "));
                guessed_until = usize::MAX;
            } else if passage.range.end > guessed_until {
                let start =
                    text.floor_char_boundary(passage.range.start.min(text.len().saturating_sub(SAMPLE_BYTES / 2)));
                let end = text.ceil_char_boundary(passage.range.end.max(start + SAMPLE_BYTES / 2));
                (language, guessed_until) = (Guess::of(&text[start..end]), end);
            }
            let mut headings = outline.path(passage.section);
            let own = headings.pop().filter(|heading| *heading != title);
            let outer = headings.into_iter().rev().filter(|heading| *heading != title);
            // What a passage inherits is kept in proportion to it, or many tiny sections would multiply a long title.
            let mut room = (3 * passage.range.len()).max(LEAST_INHERITED_BYTES);
            let fits = |text: &&str| room.checked_sub(text.len()).map(|left| room = left).is_some();
            let (first_title, later_title) = if index == 0 {
                (Some(title), None)
            } else {
                (None, Some(title))
            };
            let (first_own, later_own) = if passage.number == 1 { (own, None) } else { (None, own) };
            let mut headings = Vec::from_iter(later_own.into_iter().chain(later_title).chain(outer).filter(fits));
            headings.extend(first_own.into_iter().chain(first_title));
            if index == 0 {
                headings.push(rest_of_title);
                headings.extend(self.about);
            }
            builder.add_passage(language, &[&text[passage.range.clone()]], &headings);
        }
        outline
    }
}

/// Some rows of a table. Each is a text of one passage.
pub struct Sheet<'a> {
    pub rows: &'a [Vec<String>],
    /// The column that names a row, which counts as its heading.
    pub label: Option<usize>,
}

impl Sheet<'_> {
    pub fn add_to(&self, builder: &mut PostingsBuilder) {
        // Most rows are too short to tell their language, and longer cells are likelier to be sentences than names.
        let mut sample = Vec::from_iter(self.rows.iter().take(100).flatten().map(String::as_str));
        sample.sort_by_cached_key(|cell| std::cmp::Reverse(cell.matches(' ').count()));
        sample.truncate(50);
        let usual = Guess::of(&sample.join(" "));
        for row in self.rows {
            let longest = row
                .iter()
                .max_by_key(|cell| cell.len())
                .filter(|cell| cell.len() >= SAMPLE_BYTES);
            let mut body = Vec::from_iter(row.iter().map(String::as_str));
            let label = self
                .label
                .filter(|index| *index < body.len())
                .map(|index| body.remove(index));
            builder.start_text();
            builder.add_passage(longest.map_or(usual, |cell| Guess::of(cell)), &body, label.as_slice());
        }
    }

    /// Returns the cell that has the word at this position of a row's passage, and the word's number in that cell.
    pub fn cell_at(row: &[String], label: Option<usize>, mut position: usize) -> Option<(usize, usize)> {
        for (index, cell) in row.iter().enumerate().filter(|(index, _)| Some(*index) != label) {
            match position.checked_sub(words(cell).len() + 1) {
                Some(rest) => position = rest,
                None => return Some((index, position)),
            }
        }
        None
    }
}
