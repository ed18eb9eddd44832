//! What a member may suggest changing in an item, and what can become of a suggestion.

use super::definition::{Body, Definition};
use crate::model::effort;

/// A merge can take quadratic time, so the three texts may have only this many lines together.
const MAX_MERGED_LINES: usize = 9000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SuggestionState {
    Waiting,
    Accepted,
    Declined,
    Withdrawn,
}

impl SuggestionState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Accepted => "accepted",
            Self::Declined => "declined",
            Self::Withdrawn => "withdrawn",
        }
    }
}

impl Definition {
    pub fn takes_suggestions(&self) -> bool {
        matches!(self.body, Body::Prompt(_) | Body::Skill(_)) || self.document().is_some()
    }

    /// Returns the texts that a suggestion may reword: a prompt's messages, a skill's instructions or a document's text.
    pub fn wording_mut(&mut self) -> Vec<&mut String> {
        match &mut self.body {
            Body::Prompt(prompt) => prompt
                .text
                .iter_mut()
                .chain(prompt.messages.iter_mut().flat_map(|message| &mut message.text))
                .collect(),
            Body::Skill(skill) => Vec::from_iter(&mut skill.text),
            Body::Resource(resource) if self.query.sql.is_none() => Vec::from_iter(&mut resource.text),
            Body::Resource(_) | Body::Template(_) | Body::Tool(_) | Body::Table(_) => Vec::new(),
        }
    }

    /// Returns those texts with the line ends that a form gives them.
    pub fn wording(&self) -> Vec<String> {
        self.clone()
            .wording_mut()
            .into_iter()
            .map(|text| with_plain_lines(text))
            .collect()
    }

    /// Makes the changes from `base` to `suggested` in this definition, which may have changed since `base`. Returns
    /// `None` if both changed the same lines, or too many to merge.
    pub fn with_suggestion(mut self, base: &[String], suggested: &[String]) -> Option<Self> {
        let own = self.wording_mut();
        if own.len() != base.len() || suggested.len() != base.len() {
            return None;
        }
        let mut lines = 0;
        for ((own, base), suggested) in own
            .into_iter()
            .zip(base)
            .zip(suggested)
            .filter(|((_, base), suggested)| base != suggested)
        {
            let current = with_plain_lines(own);
            let merged = if current == *base {
                suggested.clone()
            } else {
                lines += [base, &current, suggested]
                    .map(|text| text.lines().count())
                    .iter()
                    .sum::<usize>();
                (lines <= MAX_MERGED_LINES)
                    .then(|| effort::without_stalling(lines * lines, || diffy::merge(base, &current, suggested)))?
                    .ok()?
            };
            *own = if own.contains("\r\n") {
                merged.replace('\n', "\r\n")
            } else {
                merged
            };
        }
        Some(self)
    }
}

pub fn with_plain_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
