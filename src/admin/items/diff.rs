//! Word-by-word diffs of two texts.

use std::time::{Duration, Instant};

use similar::{ChangeTag, DiffTag, TextDiff};

use crate::model::text::lookup;

/// After this time the diff algorithm settles for a coarser result, which is still correct.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);
const CONTEXT_BYTES: usize = 240;
/// A changed block is diffed by words only if its old and new text together fit in this many bytes.
const MAX_WORD_DIFF_BYTES: usize = 512 * 1024;

/// How a span of text differs between the old and the new version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffMark {
    Same,
    Removed,
    Added,
    /// A placeholder for unchanged text that is left out.
    Gap,
}

/// The diff of one labelled field, or of one file of a skill.
pub struct FieldDiff {
    pub label: String,
    pub spans: Vec<(DiffMark, String)>,
    /// What became of a file as a whole, such as that it was added.
    pub remark: String,
    /// An app may run this, or run commands because of it.
    pub is_script: bool,
}

/// Lists the labels of the differences that an app may run.
pub fn scripts(differences: &[FieldDiff]) -> String {
    lookup::listed(
        differences
            .iter()
            .filter(|one| one.is_script)
            .map(|one| one.label.as_str()),
    )
}

#[derive(Default)]
struct Spans(Vec<(DiffMark, String)>);

impl Spans {
    /// Appends text. A lone space between two changes joins them, so that a rewritten phrase reads as one change.
    fn push(&mut self, mark: DiffMark, text: &str) {
        if mark != DiffMark::Same
            && matches!(self.0.as_slice(), [.., (DiffMark::Removed, _), (DiffMark::Added, _), (DiffMark::Same, space)] if space == " ")
        {
            self.0.pop();
            self.0.iter_mut().rev().take(2).for_each(|(_, text)| text.push(' '));
        }
        match self.0.as_mut_slice() {
            _ if text.is_empty() => {}
            [.., (last, joined)] if *last == mark => joined.push_str(text),
            [.., (DiffMark::Removed, joined), (DiffMark::Added, _)] if mark == DiffMark::Removed => {
                joined.push_str(text)
            }
            _ => self.0.push((mark, text.to_owned())),
        }
    }
}

/// Diffs two texts by words. Lines are compared first, so a long document costs little more than its changed parts.
pub fn spans(old: &str, new: &str) -> Vec<(DiffMark, String)> {
    let mut config = TextDiff::configure();
    config.deadline(Instant::now() + DIFF_TIMEOUT);
    let (lines, mut spans) = (config.diff_lines(old, new), Spans::default());
    for operation in lines.ops() {
        let old_part: String = operation
            .old_range()
            .filter_map(|index| lines.old_slice(index))
            .collect();
        let new_part: String = operation
            .new_range()
            .filter_map(|index| lines.new_slice(index))
            .collect();
        match operation.tag() {
            DiffTag::Equal => spans.push(DiffMark::Same, &new_part),
            DiffTag::Replace if old_part.len() + new_part.len() <= MAX_WORD_DIFF_BYTES => {
                for change in config.diff_unicode_words(&old_part, &new_part).iter_all_changes() {
                    let mark = match change.tag() {
                        ChangeTag::Equal => DiffMark::Same,
                        ChangeTag::Delete => DiffMark::Removed,
                        ChangeTag::Insert => DiffMark::Added,
                    };
                    spans.push(mark, change.value());
                }
            }
            _ => [(DiffMark::Removed, old_part), (DiffMark::Added, new_part)]
                .iter()
                .for_each(|(mark, text)| spans.push(*mark, text)),
        }
    }
    spans.0.into_iter().flat_map(abridged).collect()
}

/// Replaces the middle of a long unchanged span with a gap, and keeps some context at both ends.
fn abridged((mark, text): (DiffMark, String)) -> Vec<(DiffMark, String)> {
    if mark != DiffMark::Same || text.len() <= 4 * CONTEXT_BYTES {
        return vec![(mark, text)];
    }
    let (start, end) = (
        &text[..text.floor_char_boundary(CONTEXT_BYTES)],
        &text[text.floor_char_boundary(text.len() - CONTEXT_BYTES)..],
    );
    let start = start
        .rsplit_once(char::is_whitespace)
        .map_or(start, |(whole_words, _)| whole_words);
    let end = end
        .split_once(char::is_whitespace)
        .map_or(end, |(_, whole_words)| whole_words);
    vec![
        (mark, start.to_owned()),
        (DiffMark::Gap, String::new()),
        (mark, end.to_owned()),
    ]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_rewritten_phrase_is_one_change() {
        let found = spans("Be very brief, please.", "Be quite thorough, please.");
        let expected = [
            (DiffMark::Same, "Be "),
            (DiffMark::Removed, "very brief"),
            (DiffMark::Added, "quite thorough"),
            (DiffMark::Same, ", please."),
        ];
        assert_eq!(found, expected.map(|(mark, text)| (mark, text.to_owned())));
    }

    proptest! {
        #[test]
        fn both_texts_can_be_read_back(old in "[ab 語\n]{0,40}", new in "[ab 語\n]{0,40}") {
            let found = spans(&old, &new);
            let without = |other| found.iter().filter(|(mark, _)| *mark != other).map(|(_, text)| text.as_str()).collect::<String>();
            prop_assert_eq!((without(DiffMark::Added), without(DiffMark::Removed)), (old, new));
        }
    }
}
