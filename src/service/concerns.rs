//! Concerns: what a person should know before a change is made. A page asks for confirmation first, and a program gets
//! warnings afterwards.

use super::etag::fingerprint;
use crate::model::{item::kind::Kind, validation::quote};

const MAX_WARNINGS: usize = 20;

#[derive(Clone, Debug)]
pub struct Concern {
    /// The kind, id and label of the item that would break.
    pub item: Option<(Kind, i64, String)>,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Concerns(pub Vec<Concern>);

impl Concern {
    pub(super) fn general(text: String) -> Self {
        Self { item: None, text }
    }

    fn sentence(&self) -> String {
        let item = self
            .item
            .as_ref()
            .map(|(kind, _, label)| format!("This breaks the {kind} {}. ", quote(label)));
        item.unwrap_or_default() + &self.text
    }
}

impl Concerns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn break_something(&self) -> bool {
        self.0.iter().any(|concern| concern.item.is_some())
    }

    /// Returns the value that a form sends back to accept exactly these concerns.
    pub fn fingerprint(&self) -> String {
        fingerprint(&Vec::from_iter(self.0.iter().map(Concern::sentence)))
    }

    pub fn warnings(&self) -> Vec<String> {
        let more = self
            .0
            .len()
            .checked_sub(MAX_WARNINGS + 1)
            .map(|more| format!("And {} more.", more + 1));
        self.0
            .iter()
            .take(MAX_WARNINGS)
            .map(Concern::sentence)
            .chain(more)
            .collect()
    }
}
