//! Reads a question into the terms that are looked up. Apart from quotation marks, nothing in it is an operator.

use std::collections::HashSet;

use super::{
    keys::Spellings,
    words::{Word, Writing, words},
};

/// Only the start of a question is read, and only this many different words of that.
const MAX_BYTES: usize = 16 * 1024;
const MAX_WORDS: usize = 200;
const QUOTATION_MARKS: [char; 11] = ['"', '“', '”', '„', '«', '»', '「', '」', '『', '』', '＂'];

#[derive(Default)]
pub struct SearchQuery {
    pub(super) terms: Vec<Term>,
    /// The question has too many different words, and the last are left out.
    pub is_cut: bool,
}

pub(super) struct Term {
    pub words: Vec<Spellings>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Word,
    /// One letter or syllable of a longer word in a script without spaces. It only adds to other matches.
    Syllable,
    /// Words that are joined as in `INV-00042`. They count only together and in order.
    Code,
    /// Words in quotation marks, which are not stemmed. Every result has at least one of a question's phrases.
    Phrase,
}

struct Reader {
    query: SearchQuery,
    seen: HashSet<(Role, Vec<String>)>,
    words_left: usize,
}

impl SearchQuery {
    /// Returns as much of a question as is read.
    pub fn start_of(question: &str) -> &str {
        &question[..question.floor_char_boundary(MAX_BYTES)]
    }

    pub fn parse(question: &str) -> Self {
        Self::read(question, true)
    }

    /// Reads the question as if it had no quotation marks.
    pub fn parse_loosely(question: &str) -> Self {
        Self::read(question, false)
    }

    fn read(question: &str, has_phrases: bool) -> Self {
        let mut reader = Reader {
            query: Self::default(),
            seen: HashSet::new(),
            words_left: MAX_WORDS,
        };
        let parts = Vec::from_iter(Self::start_of(question).split(QUOTATION_MARKS));
        for (index, part) in parts.iter().enumerate() {
            // A last mark without a partner, as in a 27" screen, quotes nothing.
            if has_phrases && index % 2 == 1 && index + 1 < parts.len() {
                reader.add(Role::Phrase, &Vec::from_iter(words(part).iter().map(|word| word.text)));
            } else {
                reader.add_unquoted(part);
            }
        }
        reader.query
    }

    pub fn has_phrases(&self) -> bool {
        self.terms.iter().any(|term| term.role == Role::Phrase)
    }

    pub fn has_only_phrases(&self) -> bool {
        self.terms.iter().all(|term| term.role == Role::Phrase)
    }
}

/// Words such as "well-known" are joined too, but only a digit, `_` or `@` makes a code.
fn is_code(parts: &[Word<'_>], text: &str) -> bool {
    let [first, .., last] = parts else { return false };
    text[first.start..last.end()].contains(|letter: char| letter.is_numeric() || letter == '_' || letter == '@')
}

impl Reader {
    fn add_unquoted(&mut self, text: &str) {
        let words = words(text);
        for run in words.chunk_by(|word, next| word.joins(next, text) || word.pairs_with(next, text)) {
            if run[0].writing == Writing::Spaced && is_code(run, text) {
                self.add(Role::Code, &Vec::from_iter(run.iter().map(|word| word.text)));
                continue;
            }
            for (index, word) in run.iter().enumerate() {
                let is_syllable = word.writing == Writing::Syllable && run.len() > 1;
                self.add(if is_syllable { Role::Syllable } else { Role::Word }, &[word.text]);
                if let Some(next) = run.get(index + 1).filter(|_| word.writing != Writing::Spaced) {
                    self.add(Role::Word, &[&[word.text, next.text].concat()]);
                }
            }
        }
    }

    fn add(&mut self, role: Role, words: &[&str]) {
        let is_new = self
            .seen
            .insert((role, words.iter().map(|word| word.to_lowercase()).collect()));
        if !is_new {
            return;
        }
        self.query.is_cut |= words.len() > self.words_left;
        let words = Vec::from_iter(words.iter().take(self.words_left).map(|word| Spellings::of(word)));
        self.words_left -= words.len();
        if !words.is_empty() {
            self.query.terms.push(Term { words, role });
        }
    }
}
