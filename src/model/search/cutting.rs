//! Cuts text at the places where a reader would.

use unicode_segmentation::UnicodeSegmentation;

use super::words::words;

/// Yields each line with its ending, which can be any of the three that systems use.
pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let ending = |at: usize| at + if rest[at..].starts_with("\r\n") { 2 } else { 1 };
        let line;
        (line, rest) = rest.split_at(
            rest.bytes()
                .position(|byte| byte == b'\n' || byte == b'\r')
                .map_or(rest.len(), ending),
        );
        Some(line).filter(|line| !line.is_empty())
    })
}

/// Returns where to cut a text so that its start has at most `max_bytes`: after a line if it can be, or else after a
/// sentence, or else after a word. It keeps at least half of what fits, and at least one character.
pub fn cut_within(text: &str, max_bytes: usize) -> usize {
    if text.len() <= max_bytes {
        return text.len();
    }
    let end = text.floor_char_boundary(max_bytes).max(text.ceil_char_boundary(1));
    // Only the end of a long text is looked at, since finding sentences is slow.
    let start = text.ceil_char_boundary((end / 2).max(end.saturating_sub(2000)));
    let window = &text[start..end];
    let mut line_ends = window.match_indices('\n').map(|(at, _)| at + 1);
    // Text from a PDF has line breaks in the middle of its sentences.
    let wraps = |at: usize| {
        window[..at]
            .trim_end()
            .ends_with(|last: char| last.is_alphanumeric() || last == ',')
            && window[at..].starts_with(char::is_alphabetic)
    };
    let after_sentence = || {
        let unwrapped = window.replace(['\r', '\n'], " ");
        unwrapped
            .split_sentence_bound_indices()
            .map(|(at, _)| at)
            .last()
            .filter(|at| *at > 0)
    };
    let cut = line_ends.rfind(|at| !wraps(*at)).or_else(after_sentence);
    let cut = cut.or_else(|| Some(window.rfind('\n').or_else(|| window.rfind(' '))? + 1));
    cut.map_or(end, |at| start + at)
}

/// Returns at most `max_bytes` of a passage, around its word with the number `focus`. It starts with that word's
/// sentence if there is room.
pub fn excerpt(text: &str, focus: usize, max_bytes: usize) -> &str {
    if text.len() <= max_bytes {
        return text;
    }
    let words = words(text);
    let word = words.get(focus).map_or(0, |word| word.start);
    let earliest = text.ceil_char_boundary(word.saturating_sub(max_bytes * 2 / 5));
    let sentences = text[earliest..word]
        .split_sentence_bound_indices()
        .map(|(at, _)| earliest + at);
    let first_word = || words.iter().map(|word| word.start).find(|start| *start >= earliest);
    let start = if earliest == 0 {
        0
    } else {
        sentences.into_iter().nth(1).or_else(first_word).unwrap_or(word)
    };
    text[start..start + cut_within(&text[start..], max_bytes)].trim()
}

/// Returns the first two lines of the Markdown table that `start` is in the middle of. Its rows mean nothing without
/// the names of their columns.
pub fn table_header(text: &[u8], start: usize) -> Option<&str> {
    const MAX_HEADER_BYTES: usize = 1000;
    let is_row = |line: &&[u8]| line.trim_ascii_start().starts_with(b"|");
    let (before, _) = text
        .split_at_checked(start)
        .filter(|(_, after)| after.starts_with(b"|"))?;
    let rows_before = before.split_inclusive(|byte| *byte == b'\n').rev().take_while(is_row);
    let table = &before[start - rows_before.map(<[u8]>::len).sum::<usize>()..];
    let mut lines = table.split_inclusive(|byte| *byte == b'\n');
    let (names, rule) = (lines.next()?, lines.next()?);
    let is_rule = rule.iter().all(|mark| b"|-: \r\n".contains(mark));
    str::from_utf8(&table[..names.len() + rule.len()])
        .ok()
        .filter(|header| is_rule && header.len() <= MAX_HEADER_BYTES)
}
