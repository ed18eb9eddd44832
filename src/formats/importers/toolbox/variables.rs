//! Fills in the environment variables `${NAME}` and `${NAME:default}` of a Toolbox configuration.
//!
//! Toolbox pastes them into the text before it is parsed. Here each is masked first and filled in after parsing. So a
//! password stays whole whatever it contains, and a variable in a comment or a skipped entry need not be set.

use regex::Captures;

use crate::model::{reason::Reason, text::rewrite::patterns, validation::ValidationError};

patterns! {
    VARIABLE = r"\$\{([A-Za-z0-9_]+)(?::([^}]*))?\}";
    MASK = r"\u{e000}([0-9]+)\u{e001}";
}

/// The value of each masked variable, or the reason why it has none.
pub(super) struct Variables(Vec<Result<String, ValidationError>>);

impl Variables {
    /// Replaces each variable in the text with a numbered marker, and looks up its value.
    pub fn mask(text: &str, reads_environment: bool) -> (String, Self) {
        let mut values = Vec::new();
        let masked = VARIABLE.replace_all(text, |found: &Captures<'_>| {
            let (name, default) = (&found[1], found.get(2).map(|default| default.as_str().to_owned()));
            values.push(match reads_environment {
                true => std::env::var(name)
                    .ok()
                    .or(default)
                    .ok_or_else(|| Reason::InvalidField.error(format!("the variable {name} is not set"))),
                false => Err(Reason::InvalidField.error(format!(
                    "it uses ${{{name}}}, and variables are filled on the command line only, without --server"
                ))),
            });
            format!("\u{e000}{}\u{e001}", values.len() - 1)
        });
        (masked.into_owned(), Self(values))
    }

    /// Replaces the markers with their values. The error of the first variable without a value goes into `unfilled`.
    pub fn fill(&self, text: &str, unfilled: &mut Option<ValidationError>) -> String {
        let filled = MASK.replace_all(text, |found: &Captures<'_>| {
            match found[1].parse().ok().and_then(|index: usize| self.0.get(index)) {
                Some(Ok(value)) => value.clone(),
                Some(Err(why)) => {
                    unfilled.get_or_insert_with(|| why.clone());
                    String::new()
                }
                None => found[0].to_owned(),
            }
        });
        filled.into_owned()
    }
}
