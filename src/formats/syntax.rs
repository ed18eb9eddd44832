//! Parses and writes YAML and JSON, within limits on size and depth.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;

use crate::model::{
    json::bounded::{self, JsonError, MAX_FILE_VALUES},
    reason::Reason,
    validation::ValidationError,
};

/// Any YAML file may expand to this many nodes through aliases, on top of what its length allows.
const ALIASED_NODES: usize = 200_000;
/// A YAML file is allowed one node per this many bytes. Few legitimate files have shorter keys and values.
const BYTES_PER_NODE: usize = 4;
const MAX_NODES: usize = 2_000_000;
/// A file of either syntax can always hold this many values. It is below the limit on nodes, because keys, lists and
/// objects count extra when the file is read.
pub(super) const MAX_VALUES: usize = MAX_NODES / 4;
/// The limit on nesting. It fits any definition that the store can read, plus the two levels that a bundle adds.
const MAX_DEPTH: usize = 130;
const STACK_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Syntax {
    #[default]
    Yaml,
    Json,
}

impl Syntax {
    pub fn of_file(name: &str) -> Self {
        if name.to_lowercase().ends_with(".json") {
            Self::Json
        } else {
            Self::Yaml
        }
    }

    pub fn ending(self) -> &'static str {
        ["yaml", "json"][self as usize]
    }

    pub fn media_type(self) -> &'static str {
        ["application/yaml", "application/json"][self as usize]
    }

    pub(super) fn write(self, value: &Value) -> Result<String, ValidationError> {
        if self == Self::Json {
            return Ok(format!("{value:#}\n"));
        }
        let mut options = serde_saphyr::SerializerOptions::default();
        // Never wrap text: wrapped lines would all move in a diff when one word changes.
        options.folded_wrap_chars = usize::MAX / 2;
        with_deep_stack(|| {
            serde_saphyr::to_string_with_options(value, options)
                .map_err(|error| Reason::InvalidField.error(error.to_string()))
        })
    }
}

/// The YAML library recurses, and at the deepest nesting it needs more stack than a thread usually has.
fn with_deep_stack<T: Send>(work: impl FnOnce() -> Result<T, ValidationError> + Send) -> Result<T, ValidationError> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work);
        thread
            .map_err(|error| Reason::InvalidField.error(error.to_string()))?
            .join()
            .map_err(|_| Reason::InvalidField.error("the YAML library failed"))?
    })
}

pub(super) fn text(bytes: &[u8]) -> Result<Cow<'_, str>, ValidationError> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    if damaged {
        Err(Reason::UnreadableFile.error("the file is not UTF-8 text; save it as UTF-8"))
    } else {
        Ok(text)
    }
}

/// Parses the text as JSON or YAML, depending on the file name, and returns its documents that are not empty.
pub(super) fn documents(file_name: &str, text: &str) -> Result<Vec<Value>, ValidationError> {
    let mut documents = match Syntax::of_file(file_name) {
        Syntax::Json => vec![
            bounded::read(text.as_bytes(), MAX_FILE_VALUES).map_err(|unread| match unread {
                JsonError::TooMany(_) => Reason::LimitExceeded.error(format!("the file has {unread}; split it up")),
                JsonError::Invalid(error) => Reason::UnreadableFile.error(format!("this is not valid JSON: {error}")),
            })?,
        ],
        Syntax::Yaml => {
            let max_nodes = MAX_NODES.min(ALIASED_NODES + text.len() / BYTES_PER_NODE);
            let explain = |error: serde_saphyr::Error| match error.budget_breach() {
                Some(BudgetBreach::Depth { .. }) => {
                    Reason::LimitExceeded.error(format!("the file is nested more than {MAX_DEPTH} levels deep"))
                }
                Some(_) => Reason::LimitExceeded.error(format!(
                    "with its aliases filled in, the file is past its limit of {max_nodes} keys and values"
                )),
                None => Reason::UnreadableFile.error(format!("this is not valid YAML: {error}")),
            };
            with_deep_stack(|| {
                serde_saphyr::from_multiple_with_options(text, yaml_options(text.len(), max_nodes)).map_err(explain)
            })?
        }
    };
    documents.retain(|document: &Value| !document.is_null());
    Ok(documents)
}

/// Sets the YAML parser's budgets from the file's length. The defaults would reject a large legitimate file, and let a
/// short one grow to hundreds of megabytes.
fn yaml_options(length: usize, max_nodes: usize) -> serde_saphyr::Options {
    let mut budget = serde_saphyr::Budget::default();
    (budget.max_events, budget.max_nodes, budget.max_documents) = (4 * max_nodes, max_nodes, max_nodes);
    budget.max_depth = MAX_DEPTH;
    budget.max_total_scalar_bytes = budget.max_total_scalar_bytes.max(length);
    budget.enforce_alias_anchor_ratio = false;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    // Keep the values of `choices: [yes, no]` and codes such as `007` as strings.
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_survives_yaml(
            text in r#"([-ax017e.:#'"\\{\[,!&*|>%@~_+ \t\r\n\x00\u{85}\u{a0}\u{2028}\u{feff}]|null|true|no|<<|---|\.\.\.|\.inf|0x|word word ){0,12}"#,
        ) {
            let value = json!({"items": [{"text": text, "list": [text], text.clone(): 1.5, "last": text}]});
            let written = Syntax::Yaml.write(&value).unwrap();
            prop_assert_eq!(documents("a.yaml", &written), Ok(vec![value]), "{}", written);
        }
    }
}
