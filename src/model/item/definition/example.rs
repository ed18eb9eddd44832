//! A prompt's examples: values for its fields, and what a model's answer to them should be like. Apps never get them.

use std::collections::HashSet;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::word::Word;
use crate::model::{
    reason::Reason,
    text::names,
    validation::{ValidationError, quote, require},
};

pub const MAX_EXAMPLES: usize = 50;
const MAX_VALUES: usize = 100;
const MAX_PHRASES: usize = 20;
/// Each of these costs a call of the model.
const MAX_JUDGED: usize = 5;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Example {
    pub name: String,
    /// The values of the prompt's arguments, and the answers to its questions.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub values: IndexMap<String, Word>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contains: Vec<Word>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub does_not_contain: Vec<Word>,
    pub max_words: Option<u32>,
    pub max_characters: Option<u32>,
    /// Sentences about the answer, each of which a model judges.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub meets: Vec<Word>,
}

impl Example {
    /// A value for a field that the prompt lacks is allowed, since the published version may still have that field.
    pub fn check_all(examples: &[Self]) -> Result<(), ValidationError> {
        let too_many = format!("a prompt may have {MAX_EXAMPLES} examples");
        Reason::LimitExceeded.unless(examples.len() <= MAX_EXAMPLES, "examples", too_many)?;
        let mut seen = HashSet::new();
        for (index, example) in examples.iter().enumerate() {
            let twice = format!("two examples are named {}", quote(&example.name));
            example
                .check()
                .and_then(|()| require(seen.insert(&example.name), "name", twice))
                .map_err(|problem| problem.within(&format!("examples[{index}]")))?;
        }
        Ok(())
    }

    fn check(&self) -> Result<(), ValidationError> {
        require(!self.name.trim().is_empty(), "name", "give the example a name")?;
        names::check_line("name", &self.name)?;
        Reason::LimitExceeded.unless(
            self.values.len() <= MAX_VALUES,
            "values",
            format!("give at most {MAX_VALUES} values"),
        )?;
        self.values
            .keys()
            .try_for_each(|name| names::check_identifier("values", name))?;
        let lists = [
            ("contains", &self.contains, MAX_PHRASES),
            ("doesNotContain", &self.does_not_contain, MAX_PHRASES),
            ("meets", &self.meets, MAX_JUDGED),
        ];
        for (field, list, most) in lists {
            Reason::LimitExceeded.unless(list.len() <= most, field, format!("give at most {most} of these"))?;
            let is_one_line = |Word(text): &Word| !text.trim().is_empty() && !text.contains(['\r', '\n']);
            require(list.iter().all(is_one_line), field, "write each as one line of text")?;
        }
        for (field, most) in [("maxWords", self.max_words), ("maxCharacters", self.max_characters)] {
            require(most != Some(0), field, "use a number above 0")?;
        }
        Ok(())
    }
}
