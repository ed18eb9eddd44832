//! Scores passages by BM25. All statistics come from the texts that the caller may see.

use super::{
    language::Languages,
    matches::{self, FULL, Lookup, Match},
    postings::Postings,
    query::{Role, SearchQuery, Term, WordSet},
};

/// BM25's constants: how soon more occurrences stop counting, and how much a text's length matters.
const K1: f32 = 1.2;
const B: f32 = 0.75;
/// The part of a passage's score that comes from its whole text. It favours a passage whose text is about the subject.
const TEXT_SHARE: f32 = 0.4;
/// Stop words still count a little, as in "to be or not to be".
const STOP_WORD_WEIGHT: f32 = 0.2;
const SYLLABLE_WEIGHT: f32 = 0.3;
/// Words such as "leak-check" each count by themselves, and by this much more where they stand together.
const NEIGHBOURS_WEIGHT: f32 = 0.5;

/// An index, and which of its texts the caller may see.
pub struct Part<'a> {
    pub postings: &'a Postings,
    pub visible: &'a [bool],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub part: usize,
    pub text: usize,
    /// The passage's number in its whole index.
    pub passage: usize,
    /// A word that no other passage has scores about 1, so that scores from different sets of texts can be compared.
    pub score: f32,
    /// The position of the passage's most telling word.
    pub focus: usize,
    /// The question's words that are no stop words, and the words that the passage has.
    pub wanted: WordSet,
    pub found: WordSet,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    score: f32,
    best_weight: f32,
    focus: u32,
    found: WordSet,
    has_subject_word: bool,
    has_phrase: bool,
}

struct Scorer<'a> {
    parts: &'a [Part<'a>],
    passage_count: f32,
    mean_passage_words: f32,
    mean_text_words: f32,
    /// For each part, a tally for each passage and a score for each text. They are made when something matches.
    tallies: Vec<(Vec<Tally>, Vec<f32>)>,
    /// Whether the question has more than stop words. Those alone then find nothing.
    has_subject: bool,
    wanted: WordSet,
    languages: Languages,
}

fn saturated(frequency: u32, words: u32, mean_words: f32) -> f32 {
    let frequency = frequency as f32 / FULL as f32;
    frequency * (K1 + 1.0) / (frequency + K1 * (1.0 - B + B * words as f32 / mean_words))
}

impl<'a> Scorer<'a> {
    fn new(parts: &'a [Part<'a>]) -> Self {
        let (mut texts, mut passages, mut words) = (0_u64, 0_u64, 0_u64);
        for part in parts {
            for (text, _) in part
                .postings
                .texts
                .iter()
                .zip(part.visible)
                .filter(|(_, visible)| **visible)
            {
                (texts, passages, words) = (
                    texts + 1,
                    passages + u64::from(text.passages),
                    words + u64::from(text.words),
                );
            }
        }
        Self {
            parts,
            passage_count: passages as f32,
            mean_passage_words: words as f32 / passages as f32,
            mean_text_words: words as f32 / texts as f32,
            tallies: vec![Default::default(); parts.len()],
            has_subject: false,
            wanted: 0,
            languages: parts
                .iter()
                .fold(Languages::default(), |all, part| all.with(part.postings.languages)),
        }
    }

    fn rarity(&self, passages: usize) -> f32 {
        let inverse_frequency = |count: f32| ((self.passage_count + 1.0) / (count + 0.5)).ln();
        inverse_frequency(passages as f32) / inverse_frequency(1.0)
    }

    /// Scores one term. A variant adds to the score, but the question does not ask for it.
    fn add(&mut self, term: &Term, lookups: &[Lookup], is_variant: bool) {
        let role = term.role;
        let visible_matches = |Part { postings, visible }: &Part<'_>| {
            let mut matches = matches::find(postings, lookups, role);
            matches.retain(|found| visible[postings.passages[found.passage as usize].text as usize]);
            matches
        };
        let by_part = Vec::from_iter(self.parts.iter().map(visible_matches));
        let count: usize = by_part.iter().map(Vec::len).sum();
        // One language's stop word is another's subject, as "war" is, so the workspace's own texts decide.
        let is_stop_word = match (count, role) {
            (0, Role::Word) => term.words.iter().all(|word| word.is_stop_word(self.languages)),
            _ => 2 * by_part.iter().flatten().filter(|found| found.is_stop_word).count() > count,
        };
        if !is_stop_word && !is_variant {
            self.has_subject = true;
            self.wanted |= term.stands_for;
        }
        let weight = match role {
            Role::Word if is_stop_word => STOP_WORD_WEIGHT,
            Role::Syllable => SYLLABLE_WEIGHT,
            Role::Word => 1.0,
            Role::Code if is_variant => NEIGHBOURS_WEIGHT,
            // Each word of a phrase or a code would have counted by itself.
            Role::Code | Role::Phrase => lookups.len().min(2) as f32,
        } * self.rarity(count);
        for (part, matches) in by_part.iter().enumerate().filter(|(_, matches)| !matches.is_empty()) {
            self.tally(part, matches, weight, term);
        }
    }

    fn tally(&mut self, part: usize, matches: &[Match], weight: f32, term: &Term) {
        let (postings, (passages, texts)) = (self.parts[part].postings, &mut self.tallies[part]);
        passages.resize(postings.passages.len(), Tally::default());
        texts.resize(postings.texts.len(), 0.0);
        let passage_of = |found: &Match| postings.passages[found.passage as usize];
        for of_text in matches.chunk_by(|one, next| passage_of(one).text == passage_of(next).text) {
            let (text, mut frequency) = (passage_of(&of_text[0]).text as usize, 0);
            for found in of_text {
                let tally = &mut passages[found.passage as usize];
                tally.score += weight * saturated(found.frequency, passage_of(found).words, self.mean_passage_words);
                tally.has_subject_word |= !found.is_stop_word && term.role != Role::Syllable;
                tally.has_phrase |= term.role == Role::Phrase;
                tally.found |= term.stands_for;
                if weight > tally.best_weight {
                    (tally.best_weight, tally.focus) = (weight, found.position);
                }
                frequency += found.frequency;
            }
            texts[text] += weight * saturated(frequency, postings.texts[text].words, self.mean_text_words);
        }
    }
}

/// Returns the passages that match, in no particular order.
pub fn rank(parts: &[Part<'_>], query: &SearchQuery) -> Vec<Hit> {
    let mut scorer = Scorer::new(parts);
    for term in &query.terms {
        scorer.add(term, &Lookup::of(term, scorer.languages), term.is_variant);
        if let ([word], Role::Word) = (term.words.as_slice(), term.role)
            && let Some(acronym) = word.acronym_key()
        {
            scorer.add(term, &[Lookup::of_key(acronym)], true);
        }
    }
    let (mut hits, needs_phrase) = (Vec::new(), query.has_phrases());

    for (part, (passages, texts)) in scorer.tallies.iter().enumerate() {
        for (passage, tally) in passages.iter().enumerate() {
            let has_all = scorer.wanted != 0 && scorer.wanted & !tally.found == 0;
            let is_on_subject = tally.has_subject_word || has_all || !scorer.has_subject;
            if tally.score > 0.0 && is_on_subject && tally.has_phrase == needs_phrase {
                let text = parts[part].postings.passages[passage].text as usize;
                let score = (1.0 - TEXT_SHARE) * tally.score + TEXT_SHARE * texts[text];
                hits.push(Hit {
                    part,
                    text,
                    passage,
                    score,
                    focus: tally.focus as usize,
                    wanted: scorer.wanted,
                    found: tally.found,
                });
            }
        }
    }
    hits
}
