//! Splits text into the words that are indexed and searched for.

use icu_properties::{
    CodePointMapData,
    props::{LineBreak, Script},
};
use unicode_segmentation::UnicodeSegmentation;

/// How a word's script marks where words end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writing {
    Spaced,
    /// A Chinese character, which can be a word by itself.
    Ideograph,
    /// A letter or syllable of Thai, Japanese, Korean and the like, which means little without its neighbour.
    Syllable,
}

/// A word or, in a script without spaces, one character.
#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    pub text: &'a str,
    pub start: usize,
    pub writing: Writing,
}

impl Word<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether this and the next word are neighbouring characters of a script without spaces. Text that comes from a
    /// PDF has line breaks in the middle of such words.
    pub fn pairs_with(&self, next: &Self, text: &str) -> bool {
        self.writing != Writing::Spaced
            && next.writing != Writing::Spaced
            && matches!(&text[self.end()..next.start], "" | "\n" | "\r\n" | "\u{200b}")
    }

    /// Whether this and the next word are parts of one code, as in `INV-00042`.
    pub fn joins(&self, next: &Self, text: &str) -> bool {
        self.writing == Writing::Spaced
            && next.writing == Writing::Spaced
            && matches!(
                &text[self.end()..next.start],
                "-" | "_"
                    | "("
                    | "."
                    | "/"
                    | ":"
                    | "@"
                    | "#"
                    | "+"
                    | "\\_"
                    | "\u{2010}"
                    | "\u{2011}"
                    | "\u{2013}"
                    | "－"
            )
    }
}

fn writing_of(letter: char) -> Option<Writing> {
    if !letter.is_alphanumeric() {
        return None;
    }
    if letter.is_ascii() || letter.is_numeric() {
        return Some(Writing::Spaced);
    }
    let needs_a_dictionary = CodePointMapData::<LineBreak>::new().get(letter) == LineBreak::ComplexContext;
    Some(match CodePointMapData::<Script>::new().get(letter) {
        Script::Han => Writing::Ideograph,
        // Korean has spaces, but its endings are written onto the word.
        Script::Hiragana | Script::Katakana | Script::Hangul | Script::Tibetan => Writing::Syllable,
        _ if needs_a_dictionary || matches!(letter, 'ー' | 'ｰ') => Writing::Syllable,
        _ => Writing::Spaced,
    })
}

/// Returns the words of a text. Unicode keeps `l'école`, `a_b` and `example.com` whole, but people search for their
/// parts, so those are split further.
pub fn words(text: &str) -> Vec<Word<'_>> {
    let mut words: Vec<Word<'_>> = Vec::with_capacity(text.len() / 5);
    for (start, whole) in text.unicode_word_indices() {
        if whole.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            // C++ and C# are not the letter C.
            let rest = &text[start + whole.len()..];
            let is_name = |sign: &&str| {
                whole.len() == 1
                    && whole.starts_with(char::is_alphabetic)
                    && rest.starts_with(sign)
                    && !(*sign == "#" && rest[1..].starts_with(char::is_alphanumeric))
            };
            let end = start + whole.len() + ["++", "#"].into_iter().find(is_name).map_or(0, str::len);
            words.push(Word {
                text: &text[start..end],
                start,
                writing: Writing::Spaced,
            });
            continue;
        }
        let mut goes_on = false;
        for (offset, grapheme) in whole.grapheme_indices(true) {
            let is_invisible = grapheme.starts_with(['\u{ad}', '\u{2060}', '\u{200e}', '\u{200f}', '\u{feff}']);
            if is_invisible {
                continue;
            }
            let (start, writing) = (start + offset, grapheme.chars().next().and_then(writing_of));
            match (writing, words.last_mut()) {
                (Some(Writing::Spaced), Some(last)) if goes_on => last.text = &text[last.start..start + grapheme.len()],
                (Some(writing), _) => words.push(Word {
                    text: grapheme,
                    start,
                    writing,
                }),
                (None, _) => {}
            }
            goes_on = writing == Some(Writing::Spaced);
        }
    }
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn words_are_split_at_punctuation_and_unspaced_scripts_by_character() {
        let split = |text| Vec::from_iter(super::words(text).into_iter().map(|word| word.text)).join("|");
        assert_eq!(
            split("L'école: a_b, x@y.org (INV-00042)"),
            "L|école|a|b|x|y|org|INV|00042"
        );
        assert_eq!(split("C++11, C#, C, F#m a+b"), "C++|11|C#|C|F|m|a|b");
        assert_eq!(split("Rück\u{ad}gabe cafe\u{301}!"), "Rück\u{ad}gabe|cafe\u{301}");
        assert_eq!(split("发票No7已付 コーヒー"), "发|票|No7|已|付|コ|ー|ヒ|ー");
        assert_eq!(split("ดื่ม हिन्दी"), "ดื่|ม|हिन्दी");
    }
}
