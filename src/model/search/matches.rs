//! Finds the passages of one index that have a term, and how strongly each has it.

use super::{
    keys::{Key, Spellings},
    language::Languages,
    postings::{Occurrence, Place, Postings},
    query::{Role, Term},
};

/// What one occurrence counts for. These are whole numbers, so that their sum is the same in any order.
pub(super) const FULL: u32 = 20;
/// Another form of the word, or the word with other accents.
const OTHER_FORM: u32 = 12;
/// A code that is only part of a longer one.
const PART_OF_A_CODE: u32 = 4;
const HEADING_FACTOR: u32 = 3;

/// The keys to look up for one word of a term.
#[derive(PartialEq)]
pub(super) struct Lookup {
    closest: Key,
    others: Vec<Key>,
}

#[derive(Clone, Copy)]
pub(super) struct Match {
    pub passage: u32,
    pub frequency: u32,
    /// The position of one occurrence, which is in the body if any is.
    pub position: u32,
    pub is_stop_word: bool,
}

impl Lookup {
    pub fn of(term: &Term, languages: Languages) -> Vec<Self> {
        let lookup = |word: &Spellings| {
            let mut others = vec![word.folded_key()];
            if term.role != Role::Phrase {
                others.extend(word.stem_keys(languages));
            }
            Self {
                closest: word.closest_key(),
                others,
            }
        };
        term.words.iter().map(lookup).collect()
    }

    pub fn of_key(key: Key) -> Self {
        Self {
            closest: key,
            others: Vec::new(),
        }
    }

    /// Returns the index's words that match, each with what an occurrence of it counts for.
    fn words(&self, postings: &Postings) -> Vec<(u32, u32)> {
        let closest = postings.words_with(self.closest);
        let mut all = Vec::from_iter(
            self.others
                .iter()
                .flat_map(|key| postings.words_with(*key))
                .chain(closest),
        );
        all.sort_unstable();
        all.dedup();
        Vec::from_iter(all.into_iter().map(|word| {
            (
                *word,
                if closest.binary_search(word).is_ok() {
                    FULL
                } else {
                    OTHER_FORM
                },
            )
        }))
    }

    fn occurrences(&self, postings: &Postings) -> Vec<Occurrence> {
        let mut all = Vec::new();
        for (word, _) in self.words(postings) {
            postings.each_occurrence(word, |occurrence| all.push(occurrence));
        }
        all.sort();
        all
    }
}

#[inline(always)]
fn note(matches: &mut Vec<Match>, Occurrence { passage, place }: Occurrence, weight: u32, is_stop_word: bool) {
    let frequency = if place.is_in_heading() {
        weight * HEADING_FACTOR
    } else {
        weight
    };
    match matches.last_mut() {
        Some(last) if last.passage == passage => last.frequency += frequency,
        _ => matches.push(Match {
            passage,
            frequency,
            position: place.position(),
            is_stop_word,
        }),
    }
}

/// Returns one match for each passage that has the term, in order.
pub(super) fn find(postings: &Postings, lookups: &[Lookup], role: Role) -> Vec<Match> {
    let [lookup] = lookups else {
        return find_sequence(postings, lookups, role);
    };
    let (mut matches, words) = (Vec::new(), lookup.words(postings));
    for (word, weight) in &words {
        let is_stop_word = postings.stop_words[*word as usize] && role != Role::Phrase;
        postings.each_occurrence(*word, |occurrence| {
            note(&mut matches, occurrence, *weight, is_stop_word)
        });
    }
    if words.len() > 1 {
        matches.sort_by_key(|found| found.passage);
        matches.dedup_by(|later, first| {
            let is_same = later.passage == first.passage;
            if is_same {
                first.frequency += later.frequency;
                first.position = first.position.min(later.position);
                first.is_stop_word &= later.is_stop_word;
            }
            is_same
        });
    }
    matches
}

/// Finds the words next to each other and in order.
fn find_sequence(postings: &Postings, lookups: &[Lookup], role: Role) -> Vec<Match> {
    if lookups.iter().any(|lookup| lookup.words(postings).is_empty()) {
        return Vec::new();
    }
    // Each run is where the words so far start, and the place of the last of them.
    let mut runs: Vec<(Occurrence, Place)> = Vec::new();
    let (mut occurrences, mut decoded) = (Vec::new(), None);
    for (offset, lookup) in (0..).zip(lookups) {
        if decoded.replace(lookup) != Some(lookup) {
            occurrences = lookup.occurrences(postings);
        }
        if offset == 0 {
            runs.extend(occurrences.iter().map(|first| (*first, first.place)));
            continue;
        }
        let mut rest = occurrences.iter().peekable();
        runs.retain_mut(|(first, last)| {
            let wanted = (first.passage, first.place.position() + offset);
            while rest
                .next_if(|next| (next.passage, next.place.position()) < wanted)
                .is_some()
            {}
            let next = rest
                .peek()
                .filter(|next| (next.passage, next.place.position()) == wanted);
            next.map(|next| *last = next.place).is_some()
        });
        if runs.is_empty() {
            break;
        }
    }
    let mut matches = Vec::new();
    for (first, last) in runs {
        let is_part = role == Role::Code && (first.place.joins_previous() || last.joins_next());
        note(&mut matches, first, if is_part { PART_OF_A_CODE } else { FULL }, false);
    }
    matches
}
