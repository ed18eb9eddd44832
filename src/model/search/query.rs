//! Reads a question into the terms that are looked up. Apart from quotation marks, nothing in it is an operator.

use std::collections::HashMap;

use super::{
    keys::Spellings,
    words::{Word, Writing, words},
};
use crate::model::validation::shortened;

/// Only the start of a question is read, and only this many different words of that.
const MAX_BYTES: usize = 16 * 1024;
const MAX_WORDS: usize = 200;
/// Phrases and codes may have this many words in all. Each of those costs a pass of its own.
const MAX_SEQUENCE_WORDS: usize = 64;
const QUOTATION_MARKS: [char; 11] = ['"', '“', '”', '„', '«', '»', '「', '」', '『', '』', '＂'];

/// Some of a question's words, codes and phrases, as a bit for each of the first 32.
pub type WordSet = u32;

#[derive(Default)]
pub struct SearchQuery {
    pub(super) terms: Vec<Term>,
    written: Vec<String>,
    /// The question has too many different words, and the last are left out.
    pub is_cut: bool,
}

pub(super) struct Term {
    pub words: Vec<Spellings>,
    pub role: Role,
    pub stands_for: WordSet,
    /// The term is another way to write words that are terms themselves.
    pub is_variant: bool,
}

/// Where a term comes from.
#[derive(Clone, Copy)]
enum Origin<'a> {
    Written(&'a str),
    /// It is made from these written words, or from characters of a script without spaces if there are none.
    Derived(WordSet),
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
    /// The terms so far, each with its `stands_for`.
    seen: HashMap<(Role, Vec<String>), WordSet>,
    words_left: usize,
    sequence_words_left: usize,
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
            seen: HashMap::new(),
            words_left: MAX_WORDS,
            sequence_words_left: MAX_SEQUENCE_WORDS,
        };
        let parts = Vec::from_iter(Self::start_of(question).split(QUOTATION_MARKS));
        for (index, part) in parts.iter().enumerate() {
            // A last mark without a partner, as in a 27" screen, quotes nothing.
            if has_phrases && index % 2 == 1 && index + 1 < parts.len() {
                reader.add_phrase(part);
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

    /// Returns these words as the question has them.
    pub fn written(&self, set: WordSet) -> Vec<String> {
        let numbered = self
            .written
            .iter()
            .enumerate()
            .filter(|(number, _)| set >> number & 1 == 1);
        numbered.map(|(_, word)| word.clone()).collect()
    }
}

impl Reader {
    fn add_phrase(&mut self, text: &str) {
        let words = words(text);
        // A character is looked up together with the next, so that no punctuation can stand between them.
        let spelled = |(index, word): (usize, &Word<'_>)| {
            let next = words.get(index + 1).filter(|next| word.pairs_with(next, text));
            [word.text, next.map_or("", |next| next.text)].concat()
        };
        self.add(
            Role::Phrase,
            words.iter().enumerate().map(spelled).collect(),
            Origin::Written(text),
        );
    }

    fn add_unquoted(&mut self, text: &str) {
        let words = words(text);
        for run in words.chunk_by(|word, next| word.joins(next, text) || word.pairs_with(next, text)) {
            if run[0].writing == Writing::Spaced {
                self.add_joined(run, &text[run[0].start..run[run.len() - 1].end()]);
                continue;
            }
            for (index, word) in run.iter().enumerate() {
                let role = if word.writing == Writing::Syllable && run.len() > 1 {
                    Role::Syllable
                } else {
                    Role::Word
                };
                self.add(role, vec![word.text.to_owned()], Origin::Derived(0));
                if let Some(next) = run.get(index + 1) {
                    self.add(Role::Word, vec![[word.text, next.text].concat()], Origin::Derived(0));
                }
            }
        }
    }

    /// Adds one word, or several that punctuation joins. Of those, only a digit, `_` or `@` makes a code.
    fn add_joined(&mut self, run: &[Word<'_>], written: &str) {
        let parts = Vec::from_iter(run.iter().map(|word| word.text.to_owned()));
        let is_code = run.len() > 1 && written.contains(|letter: char| letter.is_numeric() || "_@".contains(letter));
        let set = if is_code {
            self.add(Role::Code, parts.clone(), Origin::Written(written))
        } else {
            let add = |set, word: &Word<'_>| {
                set | self.add(Role::Word, vec![word.text.to_owned()], Origin::Written(word.text))
            };
            run.iter().fold(0, add)
        };
        if run.len() == 1 {
            return;
        }
        // Others write e-mail as email, and 401(k) as 401k. But 1.5 is not 15.
        let joins_digits =
            |pair: &[Word<'_>]| pair[0].text.ends_with(char::is_numeric) && pair[1].text.starts_with(char::is_numeric);
        if !run.windows(2).any(joins_digits) {
            self.add(Role::Word, vec![parts.concat()], Origin::Derived(set));
        }
        if !is_code && parts.len() <= self.sequence_words_left / 2 {
            self.add(Role::Code, parts, Origin::Derived(set));
        }
    }

    /// Adds a term unless the question has it already, and returns which of the question's words it stands for.
    fn add(&mut self, role: Role, mut words: Vec<String>, origin: Origin<'_>) -> WordSet {
        let identity = (role, words.iter().map(|word| word.to_lowercase()).collect());
        if let Some(set) = self.seen.get(&identity) {
            return *set;
        }
        let left = if words.len() > 1 {
            &mut self.sequence_words_left
        } else {
            &mut self.words_left
        };
        self.query.is_cut |= words.len() > *left;
        words.truncate(*left);
        *left -= words.len();
        if words.is_empty() {
            return 0;
        }
        let (stands_for, is_written) = match origin {
            Origin::Written(text) if self.query.written.len() < WordSet::BITS as usize => {
                self.query.written.push(shortened(text, 60));
                (1 << (self.query.written.len() - 1), true)
            }
            Origin::Written(_) => (0, true),
            Origin::Derived(set) => (set, set == 0),
        };
        self.seen.insert(identity, stands_for);
        let words = words.iter().map(|word| Spellings::of(word)).collect();
        self.query.terms.push(Term {
            words,
            role,
            stands_for,
            is_variant: !is_written,
        });
        stands_for
    }
}
