//! Finds a name in any letter case, and ranks texts by how near they are to one that was not found.

use crate::model::{json::coerce, text::folding};

/// Only this many characters of a text count towards its similarity, since comparing takes quadratic time.
const COMPARED_CHARS: usize = 100;
const MAX_NAMED: usize = 40;

/// Finds the candidate of this name. Another case will do if it fits only one name.
pub fn by_name<T>(wanted: &str, candidates: impl Iterator<Item = T> + Clone, name: impl Fn(&T) -> &str) -> Option<T> {
    candidates.clone().find(|one| name(one) == wanted).or_else(|| {
        let folded = coerce::folded(wanted);
        let mut fitting = candidates.filter(|one| coerce::folded(name(one)) == folded);
        let first = fitting.next()?;
        fitting.all(|other| name(&other) == name(&first)).then_some(first)
    })
}

fn letters(text: &str) -> String {
    let start = String::from_iter(text.chars().take(COMPARED_CHARS));
    folding::searchable(&start).replace(|c: char| !c.is_alphanumeric(), "")
}

/// Returns the texts with their similarity to `wanted`, from 0 to 1, the nearest first. Equals keep their order.
pub fn ranked<'a>(wanted: &str, texts: impl IntoIterator<Item = &'a str>) -> Vec<(f64, &'a str)> {
    let wanted = letters(wanted);
    let similarity = |text: &str| {
        let whole = letters(text);
        let as_whole = strsim::normalized_damerau_levenshtein(&wanted, &whole);
        let words = text.split_whitespace().take(COMPARED_CHARS / 4);
        let as_word = words.map(|word| strsim::normalized_damerau_levenshtein(&wanted, &letters(word)));
        let is_part = wanted.len().min(whole.len()) > 2 && (whole.contains(&wanted) || wanted.contains(&whole));
        let as_part = if is_part { 0.7 + 0.2 * as_whole } else { 0.0 };
        as_whole.max(as_part).max(0.9 * as_word.fold(0.0, f64::max))
    };
    let mut ranked = Vec::from_iter(texts.into_iter().map(|text| (similarity(text), text)));
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
    ranked
}

/// Returns the sentence " Did you mean X?", or nothing if no name is near.
pub fn did_you_mean<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    match ranked(wanted, names).first() {
        Some((similarity, name)) if *similarity >= 0.5 => format!(" Did you mean {name}?"),
        _ => String::new(),
    }
}

/// Joins names with commas, and counts those that would make the list too long.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let first = Vec::from_iter(names.by_ref().take(MAX_NAMED)).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
