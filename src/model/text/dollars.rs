//! Rewrites the arguments of Claude Code's commands and skills, such as `$1` and `$ARGUMENTS`, as placeholders.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    names,
    rewrite::{identifier, patterns, rewrite},
};
use crate::model::json::coerce;

patterns! {
    // Match the whole number, so that "$1.50" is not read as "$1".
    DOLLAR = r"(\\*)\$(?:ARGUMENTS\[([0-9])\]|([0-9](?:[.,]?[0-9])*\w*)|([\w-]+))";
    CODE_BLOCK = r"(?s)```.*?```";
    HINT = r"\[([^\[\]]+)\]|<([^<>]+)>";
}

/// The definitions of a prompt's arguments by name, in order.
pub type Arguments = IndexMap<String, Value>;

/// Returns whether the text has a `$1` or the like, which can be an argument or a price.
pub fn has_numbered(text: &str) -> bool {
    DOLLAR
        .captures_iter(text)
        .any(|found| found.get(3).is_some_and(|number| number.len() == 1))
}

/// Returns the names of the positional arguments in order, and the digit (0 or 1) that refers to the first.
///
/// Versions of Claude Code count from either `$1` or `$0`, and a file does not say which. A number after a gap in the
/// sequence is taken for a price, and one that appears only in code blocks for a shell variable.
fn positional_names(body: &str, declared: &[String], hint: Option<&str>) -> (Vec<String>, usize) {
    let prose = CODE_BLOCK.replace_all(body, "");
    let digits = |group| {
        let used = DOLLAR
            .captures_iter(if group == 2 { body } else { &prose })
            .filter(|found| found[1].len() != 1);
        BTreeSet::<usize>::from_iter(
            used.filter_map(|found| found.get(group).filter(|digit| digit.len() == 1)?.as_str().parse().ok()),
        )
    };
    let (indexed, bare) = (digits(2), digits(3));
    let first = usize::from(declared.is_empty() && indexed.is_empty() && !bare.contains(&0));
    let hinted = HINT
        .captures_iter(hint.unwrap_or_default())
        .map(|found| identifier(found.extract::<1>().1[0]));
    let mut names = if declared.is_empty() {
        hinted.collect()
    } else {
        Vec::from_iter(declared.iter().map(|name| identifier(name)))
    };
    while bare.contains(&(names.len() + first)) || indexed.last().is_some_and(|last| *last >= names.len()) {
        names.push(format!("arg{}", names.len() + 1));
    }
    for place in 0..names.len() {
        if names[..place].contains(&names[place]) {
            names[place] += &format!("_{}", place + 1);
        }
    }
    (names, first)
}

/// Rewrites Claude Code's `$1`, `$name` and `$ARGUMENTS` as placeholders, and collects the arguments.
pub fn rewrite_dollars(body: &str, declared: Option<Value>, hint: Option<&str>) -> (String, Arguments) {
    const MAX_DECLARED: usize = 100;
    let declared: Vec<String> = match declared {
        Some(Value::Array(list)) => list
            .iter()
            .map(|entry| coerce::display(entry.get("name").unwrap_or(entry)))
            .collect(),
        Some(Value::String(words)) => words
            .split([' ', ','])
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect(),
        _ => Vec::new(),
    };
    let declared = &declared[..declared.len().min(MAX_DECLARED)];
    let (names, first) = positional_names(body, declared, hint.filter(|hint| hint.len() <= names::MAX_LINE_CHARS));
    let (mut used, mut uses_all) = (BTreeSet::new(), false);
    let mut text = rewrite(body, &DOLLAR, |found, text| {
        let number = |group| {
            found
                .get(group)
                .filter(|digit| digit.len() == 1)?
                .as_str()
                .parse::<usize>()
                .ok()
        };
        let word = found.get(4).map_or("", |word| word.as_str());
        // In `$branch-old`, the name ends at the hyphen unless it was declared with it.
        let is_named = |name: &str| {
            word.strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        let named = declared
            .iter()
            .enumerate()
            .filter(|(_, name)| is_named(name))
            .max_by_key(|(_, name)| name.len());
        let place = number(2)
            .or_else(|| number(3)?.checked_sub(first))
            .or(named.map(|(place, _)| place));
        let (name, name_length) = match place.filter(|place| *place < names.len()) {
            Some(place) => (names[place].as_str(), named.map_or(0, |(_, name)| name.len())),
            None if is_named("ARGUMENTS") => ("arguments", "ARGUMENTS".len()),
            None => {
                return text.literal(if &found[1] == "\\" && found.get(3).is_some() {
                    &found[0][1..]
                } else {
                    &found[0]
                });
            }
        };
        if found[1].len() == 1 {
            return text.literal(&found[0][1..]);
        }
        used.extend(place);
        uses_all |= place.is_none();
        text.literal(&found[1]);
        text.tag(name);
        text.literal(&word[name_length..]);
    });
    if used.is_empty() && !uses_all && hint.is_some() {
        text.tag("#arguments");
        text.literal("\n\nARGUMENTS: ");
        ["arguments", "/arguments"].into_iter().for_each(|tag| text.tag(tag));
        uses_all = true;
    }
    // Claude Code runs a command even if arguments are missing, so a declared argument is optional, as is one hinted in
    // square brackets. A hint in angle brackets says that a value is needed.
    let hinted = Vec::from_iter(HINT.find_iter(hint.unwrap_or_default()));
    let is_optional =
        |place: usize| place < declared.len() || hinted.get(place).is_some_and(|hint| hint.as_str().starts_with('['));
    let placed = used
        .into_iter()
        .filter_map(|place| names.get(place).map(|name| (place, name)));
    let mut arguments: Arguments = placed
        .map(|(place, name)| {
            (
                name.clone(),
                json!({"name": name, "required": is_optional(place).then_some(false)}),
            )
        })
        .collect();
    if uses_all {
        arguments.insert(
            "arguments".to_owned(),
            json!({"name": "arguments", "description": hint, "required": false}),
        );
    }
    (text.finish(), arguments)
}
