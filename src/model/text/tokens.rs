//! An estimate of how many language-model tokens a text takes.

/// Returns a character's share in quarters of a token: one for ASCII, and four for Chinese, Japanese or Korean. Other
/// scripts lie between.
fn quarters(letter: char) -> usize {
    [1, 2, 4, 4][letter.len_utf8() - 1]
}

pub fn estimate(text: &str) -> usize {
    text.chars().map(quarters).sum::<usize>().div_ceil(4)
}

/// Returns the length of the longest start of a text that takes at most this many tokens as a JSON string.
pub fn bytes_within(text: &str, tokens: usize) -> usize {
    let mut used = 0;
    let beyond = text.char_indices().find(|(_, letter)| {
        used += match letter {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            _ => quarters(*letter),
        };
        used > 4 * tokens
    });
    beyond.map_or(text.len(), |(at, _)| at)
}
