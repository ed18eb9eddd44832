//! Merges a posted form with concurrent changes. Saving changes only what the user changed, so an old tab undoes
//! nobody's work.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

use super::data::FormData;
use crate::model::{
    json::difference::{self, Difference},
    validation::{self, ValidationError, quote},
};

const FIELD: &str = "_drawn";

/// The values that a form showed when it was rendered. They come back in a hidden field.
pub struct OriginalValues<T>(pub T);

/// Why a form was not saved and is shown again.
pub struct Unsaved<T> {
    pub problem: ValidationError,
    /// After a conflict, this holds both sides' changes together. Otherwise the form stays as it was sent.
    pub merged: Option<T>,
}

impl<T> From<ValidationError> for Unsaved<T> {
    fn from(problem: ValidationError) -> Self {
        Self { problem, merged: None }
    }
}

impl<T: Serialize + DeserializeOwned> OriginalValues<T> {
    /// Reads the original values from a posted form. A form without them is taken to have shown the current values.
    pub fn of(form: &FormData, current: T) -> Self {
        Self(serde_json::from_str(form.text(FIELD)).unwrap_or(current))
    }

    /// Returns the values as JSON, for the form's hidden field.
    pub fn text(&self) -> String {
        json!(self.0).to_string()
    }

    /// Applies the user's changes to the current values and returns what to save. `label` gives the form's label for a
    /// key, which is used to describe a conflict.
    pub fn merge(
        &self,
        mine: Result<T, ValidationError>,
        current: &T,
        label: impl Fn(&str) -> Option<&'static str>,
    ) -> Result<T, Unsaved<T>> {
        let (drawn, mut merged) = (json!(self.0), json!(current));
        let (own, theirs) = (
            difference::between(&drawn, &json!(mine?)),
            difference::between(&drawn, &merged),
        );
        let conflicts = difference::merge(&mut merged, own, theirs);
        let merged = validation::read(merged)?;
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
        Err(Unsaved {
            problem: ValidationError::new("", message),
            merged: Some(merged),
        })
    }
}
