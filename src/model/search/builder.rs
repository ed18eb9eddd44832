//! Builds an inverted index, from texts or from what is still wanted of other indexes.

use std::hash::BuildHasher;

use foldhash::{HashMap, quality::FixedState};

use super::{
    keys::{Key, Spellings},
    language::Guess,
    postings::{Occurrence, Passage, Place, Postings, Text, write_number},
    words::words,
};

/// A builder should be finished once it holds this much, which bounds the memory that indexing needs on the way.
const FULL_BYTES: usize = 24 << 20;

#[derive(Default)]
pub struct PostingsBuilder {
    /// The number of each word by a hash of its spelling and language, so that each is stemmed only once.
    spellings: HashMap<u64, u32>,
    /// The number of each word by the sum of its keys, so that "The" and "the" are one word.
    words: HashMap<u64, u32>,
    keys: Vec<(Key, u32)>,
    occurrences: Vec<(u32, Occurrence)>,
    built: Postings,
}

impl PostingsBuilder {
    pub fn is_full(&self) -> bool {
        let words = 24 * (self.spellings.len() + self.words.len()) + 16 * self.keys.len();
        words + 12 * self.occurrences.len() + 16 * self.built.passages.len() >= FULL_BYTES
    }

    /// Estimates the size of the finished index.
    pub fn size(&self) -> usize {
        self.built.size() + 12 * self.keys.len() + 5 * self.words.len() + 3 * self.occurrences.len()
    }

    /// Starts the next text. Passages are added to the last one.
    pub(super) fn start_text(&mut self) {
        self.built.texts.push(Text::default());
    }

    /// Adds a passage. The words of its body come first, so their positions are their numbers in `body`.
    pub(super) fn add_passage(&mut self, language: Guess, body: &[&str], headings: &[&str]) {
        let (mut position, mut count) = (0, 0);
        let fields = body
            .iter()
            .map(|text| (text, false))
            .chain(headings.iter().map(|text| (text, true)));
        for (text, in_heading) in fields {
            let added = self.add_words(language, text, position, in_heading);
            // The gap keeps a phrase from running from one field into the next.
            (position, count) = (position + added + 1, count + added);
        }
        self.end_passage(count);
    }

    fn end_passage(&mut self, words: u32) {
        let number = self.built.texts.len().saturating_sub(1);
        if let Some(text) = self.built.texts.last_mut() {
            (text.passages, text.words) = (text.passages + 1, text.words + words);
        }
        self.built.passages.push(Passage {
            text: number as u32,
            words,
        });
    }

    fn add_words(&mut self, language: Guess, text: &str, first: u32, in_heading: bool) -> u32 {
        let (words, passage) = (words(text), self.built.passages.len() as u32);
        let mut joins_previous = false;
        for (index, word) in words.iter().enumerate() {
            let next = words.get(index + 1);
            let joins_next = next.is_some_and(|next| word.joins(next, text));
            let place = Place::new(first + index as u32, in_heading, joins_previous, joins_next);
            self.add_word(language, word.text, Occurrence { passage, place });
            if let Some(next) = next.filter(|next| word.pairs_with(next, text)) {
                self.add_word(
                    language,
                    &[word.text, next.text].concat(),
                    Occurrence { passage, place },
                );
            }
            joins_previous = joins_next;
        }
        words.len() as u32
    }

    fn add_word(&mut self, language: Guess, text: &str, occurrence: Occurrence) {
        let spelling = FixedState::default().hash_one((language, text));
        let word = match self.spellings.get(&spelling) {
            Some(word) => *word,
            None => {
                let indexed = Spellings::of(text).indexed(language);
                self.built.languages = self.built.languages.with(indexed.languages);
                let word = self.word_with(&indexed.keys, indexed.is_stop_word);
                self.spellings.insert(spelling, word);
                word
            }
        };
        self.occurrences.push((word, occurrence));
    }

    fn word_with(&mut self, keys: &[Key], is_stop_word: bool) -> u32 {
        let sum = keys
            .iter()
            .fold(u64::from(is_stop_word), |sum, key| sum.wrapping_add(*key));
        *self.words.entry(sum).or_insert_with(|| {
            let word = self.built.stop_words.len() as u32;
            self.built.stop_words.push(is_stop_word);
            self.keys.extend(keys.iter().map(|key| (*key, word)));
            word
        })
    }

    /// Adds the texts of another index for which `keeps` is true, without reading them again.
    pub fn copy_from(&mut self, other: &Postings, keeps: &[bool]) {
        let (mut numbers, mut last_text) = (Vec::with_capacity(other.passages.len()), None);
        for passage in &other.passages {
            let is_kept = keeps[passage.text as usize];
            numbers.push(is_kept.then_some(self.built.passages.len() as u32));
            if is_kept {
                if last_text.replace(passage.text) != Some(passage.text) {
                    self.start_text();
                }
                self.end_passage(passage.words);
            }
        }
        self.built.languages = self.built.languages.with(other.languages);
        let mut by_word = Vec::from_iter(other.words_of_keys.iter().copied().zip(other.keys.iter().copied()));
        by_word.sort_unstable();
        for group in by_word.chunk_by(|one, next| one.0 == next.0) {
            let (old, keys) = (group[0].0, Vec::from_iter(group.iter().map(|(_, key)| *key)));
            let mut new = None;
            other.each_occurrence(old, |Occurrence { passage, place }| {
                if let Some(passage) = numbers[passage as usize] {
                    let word = *new.get_or_insert_with(|| self.word_with(&keys, other.stop_words[old as usize]));
                    self.occurrences.push((word, Occurrence { passage, place }));
                }
            });
        }
    }

    pub fn finish(self) -> Postings {
        let Self {
            mut keys,
            occurrences,
            mut built,
            ..
        } = self;
        // This is a counting sort by word, which leaves each word's occurrences in order.
        let mut next = vec![0_u32; built.stop_words.len()];
        occurrences.iter().for_each(|(word, _)| next[*word as usize] += 1);
        next.iter_mut()
            .fold(0, |start, count| start + std::mem::replace(count, start));
        let mut sorted = vec![Occurrence::default(); occurrences.len()];
        for (word, occurrence) in occurrences {
            sorted[next[word as usize] as usize] = occurrence;
            next[word as usize] += 1;
        }
        let mut start = 0;
        for end in next {
            let mut last = 0;
            for occurrence in &sorted[start..end as usize] {
                write_number(&mut built.encoded, occurrence.passage - last);
                write_number(&mut built.encoded, occurrence.place.0);
                last = occurrence.passage;
            }
            built.ends.push(built.encoded.len() as u32);
            start = end as usize;
        }
        keys.sort_unstable();
        (built.keys, built.words_of_keys) = keys.into_iter().unzip();
        built.ends.shrink_to_fit();
        built.stop_words.shrink_to_fit();
        built.encoded.shrink_to_fit();
        built.passages.shrink_to_fit();
        built.texts.shrink_to_fit();
        built
    }
}
