//! An estimate of how many language-model tokens a text takes.

/// Estimates a text's tokens: one for four ASCII characters, and one for each Chinese, Japanese or Korean character.
/// Other scripts lie between.
pub fn estimate(text: &str) -> usize {
    text.chars()
        .map(|c| [1, 2, 4, 4][c.len_utf8() - 1])
        .sum::<usize>()
        .div_ceil(4)
}
