//! Ignoring case letter by letter, in a way that each engine can be made to follow.

use std::{collections::HashMap, sync::LazyLock};

/// No letter past this code point has a case.
const LAST_CASED: char = '\u{1e943}';

/// The letters that fold to each letter, apart from that letter itself.
static OTHER_CASES: LazyLock<HashMap<char, Vec<char>>> = LazyLock::new(|| {
    let mut others = HashMap::<_, Vec<_>>::new();
    for letter in ('A'..=LAST_CASED).filter(|letter| fold_letter(*letter) != *letter) {
        others.entry(fold_letter(letter)).or_default().push(letter);
    }
    others
});

fn sole(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
    if letters.len() == 1 { letters.next() } else { None }
}

/// Going through the capital joins the two sigmas of Greek. The four i's of Turkish count as one letter.
fn fold_letter(letter: char) -> char {
    let capital = sole(letter.to_uppercase()).unwrap_or(letter);
    capital.to_lowercase().next().unwrap_or(capital)
}

pub fn fold(text: &str) -> String {
    text.chars().map(fold_letter).collect()
}

pub fn other_cases(folded: char) -> &'static [char] {
    OTHER_CASES.get(&folded).map_or(&[], Vec::as_slice)
}

/// Returns the folded forms to look for. German writes ß as SS in capitals, so a text with either gets both.
pub fn spellings(text: &str) -> Vec<String> {
    let folded = fold(text);
    let mut all = vec![folded.replace('ß', "ss"), folded.replace("ss", "ß"), folded];
    all.sort();
    all.dedup();
    all
}

/// Lowers each capital that has a small letter of its own. The Kelvin sign stays, so that it cannot pass for a k.
pub fn lower_exactly(text: &str) -> String {
    let lower = |letter: char| {
        let small = sole(letter.to_lowercase()).filter(|small| sole(small.to_uppercase()) == Some(letter));
        small.unwrap_or(letter)
    };
    text.chars().map(lower).collect()
}
