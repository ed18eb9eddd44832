//! The rule for a skill's name, which is stricter than that for other items.

use crate::model::{
    text::names,
    validation::{ValidationError, quote, require},
};

pub fn check(name: &str) -> Result<(), ValidationError> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    let message = format!(
        "{} cannot name a skill; use 1 to {} of the characters a-z and 0-9, with single hyphens between words",
        quote(name),
        names::MAX_NAME_CHARS
    );
    require(
        name.len() <= names::MAX_NAME_CHARS && name.split('-').all(is_word),
        "name",
        message,
    )
}

pub fn from_title(title: &str) -> String {
    names::from_title_or(&title.replace(['_', '-'], " "), "skill")
}
