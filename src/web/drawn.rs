//! What a form was drawn from. Saving changes only what its person changed, so an old tab undoes nobody's work.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::FormData;
use crate::model::{
    difference::{self, Difference},
    problem::{self, Problem, quote},
};

const FIELD: &str = "_drawn";

pub struct Drawn<T>(pub T);

/// Why a form is shown again.
pub struct Unsaved<T> {
    pub problem: Problem,
    /// After a conflict, both sides' changes together. Otherwise the form stays as it was sent.
    pub merged: Option<T>,
}

impl<T> From<Problem> for Unsaved<T> {
    fn from(problem: Problem) -> Self {
        Self { problem, merged: None }
    }
}

impl<T: Serialize + DeserializeOwned> Drawn<T> {
    /// A form that does not say is taken to be new.
    pub fn of(form: &FormData, now: T) -> Self {
        Self(serde_json::from_str(form.text(FIELD)).unwrap_or(now))
    }

    /// For the form's hidden field.
    pub fn text(&self) -> String {
        json!(self.0).to_string()
    }

    /// What is to be saved. `label` gives the form's word for a key.
    pub fn merge(
        &self,
        mine: Result<T, Problem>,
        now: &T,
        label: impl Fn(&str) -> Option<&'static str>,
    ) -> Result<T, Unsaved<T>> {
        let (drawn, mut merged) = (json!(self.0), json!(now));
        let (own, theirs) = (difference::between(&drawn, &json!(mine?)), difference::between(&drawn, &merged));
        let conflicts = difference::merge(&mut merged, own, theirs);
        let merged = problem::read(merged)?;
        if conflicts.is_empty() {
            return Ok(merged);
        }
        let named = |change: &Difference| {
            let found = change.path.iter().find_map(|key| label(key));
            found.map_or_else(|| change.to_string(), |label| change.named(&quote(label)))
        };
        let changes = Vec::from_iter(conflicts.iter().map(named)).join(", and ");
        let message = format!(
            "nothing was saved: while you were editing, someone changed {changes}. The form shows your value; save \
             again to use it"
        );
        Err(Unsaved { problem: Problem::new("", message), merged: Some(merged) })
    }
}
