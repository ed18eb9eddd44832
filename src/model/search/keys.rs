//! The keys under which a word is indexed and looked up. Two words match if they share a key.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::language::{self, Guess, Language, Languages};
use crate::model::text::folding;

/// No word of a language is longer than this, so a longer one is not stemmed.
const MAX_STEMMED_BYTES: usize = 100;

/// A hash of one form of a word. An index keeps no words, only these.
pub type Key = u64;

#[derive(Hash)]
enum Form {
    Folded,
    Accented,
    Stem(Language),
    /// A stop word in capitals, such as IT or WHO.
    Acronym,
}

fn key(form: Form, text: &str) -> Key {
    FixedState::default().hash_one((form, text))
}

/// A word's spellings, from which its keys are made.
pub struct Spellings {
    normal: String,
    lower: String,
    folded: String,
}

/// What an index keeps of a word.
pub struct Indexed {
    pub keys: Vec<Key>,
    pub is_stop_word: bool,
    pub languages: Languages,
}

impl Spellings {
    pub fn of(word: &str) -> Self {
        let normal = if word.is_ascii() {
            word.to_owned()
        } else {
            folding::normalised(word)
        };
        Self {
            lower: normal.to_lowercase(),
            folded: folding::searchable(&normal),
            normal,
        }
    }

    /// Returns the key of the word in any case, and with or without accents.
    pub fn folded_key(&self) -> Key {
        key(Form::Folded, &self.folded)
    }

    /// Returns the key that comes closest to the word as it is written.
    pub fn closest_key(&self) -> Key {
        if self.lower == self.folded {
            self.folded_key()
        } else {
            key(Form::Accented, &self.lower)
        }
    }

    pub fn acronym_key(&self) -> Option<Key> {
        let is_in_capitals = self.normal.chars().nth(1).is_some() && self.normal.chars().all(char::is_uppercase);
        is_in_capitals.then(|| key(Form::Acronym, &self.lower))
    }

    fn stemmed_script(&self) -> Option<whatlang::Script> {
        let is_word = self.normal.len() <= MAX_STEMMED_BYTES && !self.normal.contains(char::is_numeric);
        if is_word {
            language::script_of(&self.normal)
        } else {
            None
        }
    }

    fn stem_keys_of(spelling: &str, language: Language) -> impl Iterator<Item = Key> {
        let forms = [spelling].into_iter().chain(language::without_article(spelling));
        forms.filter_map(move |form| Some(key(Form::Stem(language), &language.stem(form)?)))
    }

    /// Returns the keys of the word's stems in each of these languages that it could be in.
    pub fn stem_keys(&self, languages: Languages) -> impl Iterator<Item = Key> {
        let languages = self
            .stemmed_script()
            .into_iter()
            .flat_map(move |script| languages.in_script(script));
        languages.flat_map(|language| Self::stem_keys_of(&self.normal, language))
    }

    /// Whether this is a stop word of English, or of any of these languages.
    pub fn is_stop_word(&self, mut languages: Languages) -> bool {
        languages.add(Language::default());
        self.stemmed_script()
            .is_some_and(|script| languages.in_script(script).any(|one| one.is_stop_word(&self.lower)))
    }

    /// Returns what to index for the word, in a text that seems to be in this language.
    pub fn indexed(&self, guess: Guess) -> Indexed {
        let mut word = Indexed {
            keys: vec![self.folded_key(), self.closest_key()],
            is_stop_word: false,
            languages: Languages::default(),
        };
        let languages = self
            .stemmed_script()
            .into_iter()
            .flat_map(|script| guess.for_word(script));
        for (rank, language) in languages.enumerate() {
            word.keys.extend(Self::stem_keys_of(&self.normal, language));
            // People often type without accents, and a stemmer then cuts a word elsewhere.
            if self.lower != self.folded {
                word.keys.extend(Self::stem_keys_of(&self.folded, language));
            }
            word.is_stop_word |= rank == 0 && language.is_stop_word(&self.lower);
            word.languages.add(language);
        }
        if let Some(acronym) = self.acronym_key().filter(|_| word.is_stop_word) {
            word.keys.push(acronym);
            word.is_stop_word = false;
        }
        word.keys.sort_unstable();
        word.keys.dedup();
        word
    }
}
