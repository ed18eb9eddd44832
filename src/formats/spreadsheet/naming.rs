//! Derives the names of tables and columns from sheet titles and headings.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use regex::{Captures, Regex};

use crate::model::text::names;

/// Comparison signs are spelled out in names. Otherwise `<18` and `>18` would both be named as if they were 18.
const COMPARISONS: [(&str, &str); 6] = [
    ("<=", "at most"),
    (">=", "at least"),
    ("≤", "at most"),
    ("≥", "at least"),
    ("<", "under"),
    (">", "over"),
];
/// These signs are spelled out only where two headings differ in nothing else.
const SIGNS: [(char, &str); 9] = [
    ('%', "percent"),
    ('#', "number"),
    ('+', "plus"),
    ('−', "minus"),
    ('$', "dollar"),
    ('€', "euro"),
    ('£', "pound"),
    ('¥', "yen"),
    ('₹', "rupee"),
];

static COMPARISON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(^|[^-=])(<=|>=|[≤≥<>])(\s*\p{Sc}?\d)").expect("a valid pattern"));

fn name_of(heading: &str) -> String {
    let spelled = COMPARISON.replace_all(heading, |found: &Captures<'_>| {
        let words = COMPARISONS
            .iter()
            .find(|(sign, _)| *sign == &found[2])
            .map_or("", |(_, words)| words);
        format!("{} {words} {}", &found[1], &found[3])
    });
    names::identifier_from(&spelled.to_lowercase().replace('_', " "))
}

pub fn distinct_name(heading: &str, fallback: &str, taken: &mut HashSet<String>) -> String {
    let name = match name_of(heading) {
        name if name.is_empty() => fallback.to_owned(),
        // SQLite reserves names with this prefix.
        name if name.starts_with("sqlite_") => format!("my_{name}"),
        name => name,
    };
    let mut candidates = [name.clone()]
        .into_iter()
        .chain((2..).map(|number| format!("{name}_{number}")));
    candidates
        .find(|candidate| taken.insert(candidate.clone()))
        .unwrap_or_default()
}

/// Names the columns after their headings. `earlier` has the names and headings of the previous upload. A column with a
/// known heading keeps its name wherever it has moved, and no other column gets that name by chance.
pub fn column_names(headings: &[String], earlier: &[(&str, &str)]) -> Vec<String> {
    let mut unmatched = Vec::from_iter(earlier.iter().copied().filter(|(_, heading)| !heading.is_empty()));
    let mut taken = HashSet::from_iter(unmatched.iter().map(|(name, _)| (*name).to_owned()));
    let mut names = vec![None; headings.len()];
    let spellings: [fn(&str) -> String; 3] = [str::to_owned, with_signs_spelled, name_of];
    for (round, spelling) in spellings.into_iter().enumerate() {
        let mut spelled = Vec::from_iter(unmatched.iter().map(|(_, heading)| spelling(heading)));
        for (name, heading) in names.iter_mut().zip(headings).filter(|(name, _)| name.is_none()) {
            let spelled_heading = spelling(heading);
            // "Price $" may become "Price", but "Price €" is another column.
            let fits = |index: &usize| {
                spelled[*index] == spelled_heading
                    && (round == 0 || !spelled_heading.is_empty())
                    && (round < 2 || !has_signs(heading) || !has_signs(unmatched[*index].1))
            };
            if let Some(index) = (0..unmatched.len()).find(fits) {
                spelled.remove(index);
                *name = Some(unmatched.remove(index).0.to_owned());
            }
        }
    }
    let mut spellings_by_name = HashMap::<String, HashSet<String>>::new();
    for heading in headings
        .iter()
        .map(String::as_str)
        .chain(unmatched.iter().map(|(_, heading)| *heading))
    {
        spellings_by_name
            .entry(name_of(heading))
            .or_default()
            .insert(with_signs_spelled(heading));
    }
    let mut new_name = |index: usize, heading: &String| {
        let plain = name_of(heading);
        let is_shared = !plain.is_empty() && spellings_by_name[&plain].len() > 1;
        let heading = if is_shared {
            &with_signs_spelled(heading)
        } else {
            heading
        };
        distinct_name(heading, &format!("column_{}", index + 1), &mut taken)
    };
    let columns = names.into_iter().zip(headings).enumerate();
    columns
        .map(|(index, (name, heading))| name.unwrap_or_else(|| new_name(index, heading)))
        .collect()
}

fn has_signs(heading: &str) -> bool {
    with_signs_spelled(heading) != name_of(heading)
}

fn with_signs_spelled(heading: &str) -> String {
    let heading = heading
        .strip_prefix('-')
        .map_or_else(|| heading.to_owned(), |rest| format!("−{rest}"));
    name_of(&SIGNS.iter().fold(heading, |heading, (sign, word)| {
        heading.replace(*sign, &format!(" {word} "))
    }))
}
