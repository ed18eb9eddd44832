//! An index for substring search over the words of many texts.

use std::collections::HashMap;

/// Finds the texts that have a word with a term anywhere in it. A search reads each distinct word once, however many
/// texts there are.
pub struct WordIndex {
    /// All the distinct words, each followed by a space.
    words: String,
    /// For each word, its offset in `words` and the numbers of the texts that contain it.
    postings: Vec<(usize, Vec<u32>)>,
}

impl WordIndex {
    pub fn new<'a>(texts: impl Iterator<Item = (u32, &'a str)>) -> Self {
        let mut by_word = HashMap::<&str, Vec<u32>>::new();
        for (number, text) in texts {
            text.split(' ')
                .for_each(|word| by_word.entry(word).or_default().push(number));
        }
        let mut index = Self {
            words: String::new(),
            postings: Vec::new(),
        };
        for (word, numbers) in by_word {
            index.postings.push((index.words.len(), numbers));
            index.words.extend([word, " "]);
        }
        index
    }

    /// Yields, for each word that contains the term, the numbers of its texts. A text can appear more than once.
    pub fn find<'a>(&'a self, term: &'a str) -> impl Iterator<Item = &'a [u32]> {
        let mut last = None;
        let words = self
            .words
            .match_indices(term)
            .map(|(at, _)| self.postings.partition_point(|(start, _)| *start <= at));
        words
            .filter(move |word| last.replace(*word) != Some(*word))
            .filter_map(|word| Some(&*self.postings.get(word.checked_sub(1)?)?.1))
    }
}
