//! What running a prompt over its examples gives, in the form in which it is stored.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::checks::Verdict;
use crate::model::item::definition::Word;

/// What a model said to one request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub text: String,
    /// Why there is no answer, or only a part of one.
    pub problem: Option<String>,
    pub cost: Cost,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    pub tokens_in: u64,
    pub tokens_out: u64,
    /// The provider did not count the tokens, so Lectern estimated them.
    pub is_estimate: bool,
    pub millis: u64,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.tokens_in = self.tokens_in.saturating_add(other.tokens_in);
        self.tokens_out = self.tokens_out.saturating_add(other.tokens_out);
        self.is_estimate |= other.is_estimate;
        self.millis += other.millis;
    }
}

/// One version's answer to one example.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CheckedAnswer {
    /// A digest of the messages that were sent. It is `None` if the prompt could not be filled in.
    pub input: Option<String>,
    pub answer: Answer,
    /// An answer with a problem has none.
    pub verdicts: Vec<Verdict>,
    /// The reader would not get the same messages, so they are not shown the text.
    #[serde(skip)]
    pub is_withheld: bool,
}

impl CheckedAnswer {
    pub fn has_passed(&self) -> bool {
        self.answer.problem.is_none() && self.verdicts.iter().all(|verdict| verdict.passed == Some(true))
    }

    pub fn withhold(&mut self) {
        self.is_withheld = true;
        self.answer.text.clear();
        self.answer.problem = self
            .answer
            .problem
            .as_ref()
            .map(|_| "There was no whole answer.".to_owned());
        self.verdicts.iter_mut().for_each(|verdict| verdict.detail.clear());
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExampleResult {
    pub name: String,
    pub values: IndexMap<String, Word>,
    pub published: Option<CheckedAnswer>,
    pub draft: Option<CheckedAnswer>,
}

impl ExampleResult {
    /// Returns the answer of the draft, or else of the published version.
    pub fn newest(&self) -> Option<&CheckedAnswer> {
        self.draft.as_ref().or(self.published.as_ref())
    }

    /// Yields the draft's verdicts that are the opposite of the published version's.
    pub fn changes(&self) -> impl Iterator<Item = &Verdict> {
        let sides = self.published.iter().zip(&self.draft);
        let pairs = sides.flat_map(|(published, draft)| published.verdicts.iter().zip(&draft.verdicts));
        pairs
            .filter(|(old, new)| old.passed.zip(new.passed).is_some_and(|(old, new)| old != new))
            .map(|(_, new)| new)
    }

    pub fn has_changed(&self, verdict: &Verdict) -> bool {
        self.changes().any(|changed| changed == verdict)
    }

    /// Returns whether both versions sent the same messages, and so share one answer.
    pub fn is_shared(&self) -> bool {
        self.published
            .as_ref()
            .zip(self.draft.as_ref())
            .is_some_and(|(old, new)| old.input.is_some() && old.input == new.input)
    }
}

/// What a comparison is of, and who ran it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subject {
    pub by: String,
    pub model: String,
    pub published: Option<ComparedVersion>,
    pub draft: Option<ComparedVersion>,
    pub examples: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ComparedVersion {
    pub id: i64,
    pub number: i64,
    /// Submitting with a note makes a new version of the same content, so versions are recognised by this.
    pub digest: Option<String>,
}
