//! Form fields and their errors, prepared for templates.

use axum::http::StatusCode;

use super::data::FormData;
use crate::{model::validation::ValidationError, web::error::sentence};

/// One form field, as the `field` template macro renders it.
#[derive(Clone, Debug, Default)]
pub struct FieldView {
    pub name: String,
    pub id: String,
    pub label: String,
    pub hint: &'static str,
    /// An input's type, or `textarea`, `code` or `select`.
    pub control: &'static str,
    pub value: String,
    pub rows: u8,
    /// The options of a `select`, as pairs of value and label.
    pub options: Vec<(String, String)>,
    pub autocomplete: &'static str,
    pub required: bool,
    pub placeholder: String,
    pub error: Option<String>,
}

impl FieldView {
    pub fn new(name: &str, label: &str, value: &str) -> Self {
        Self {
            name: name.to_owned(),
            id: format!("field-{}", name.replace(['[', '.', '/'], "-").replace(']', "")),
            label: label.to_owned(),
            value: value.to_owned(),
            control: "text",
            autocomplete: "off",
            rows: 3,
            ..Self::default()
        }
    }

    pub fn control(self, control: &'static str) -> Self {
        Self { control, ..self }
    }

    pub fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    pub fn autocomplete(self, autocomplete: &'static str) -> Self {
        Self { autocomplete, ..self }
    }

    pub fn options<T: ToString>(self, options: impl IntoIterator<Item = (T, T)>) -> Self {
        let options = options
            .into_iter()
            .map(|(value, label)| (value.to_string(), label.to_string()))
            .collect();
        Self {
            options,
            ..self.control("select")
        }
    }

    /// Shows the error beside this field, if it is about this field.
    pub fn error_from(self, problem: Option<&ValidationError>) -> Self {
        Self {
            error: message_at(problem, &self.name),
            ..self
        }
    }

    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    /// Returns the ids of the hint and the error, for `aria-describedby`.
    pub fn described_by(&self) -> String {
        let parts = [(!self.hint.is_empty(), "hint"), (self.error.is_some(), "error")];
        parts
            .iter()
            .filter(|(present, _)| *present)
            .map(|(_, part)| format!("{}-{part}", self.id))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// Returns the error as a sentence, if it is about the field at `path` or one inside it.
pub(super) fn message_at(problem: Option<&ValidationError>, path: &str) -> Option<String> {
    let problem = problem.filter(|problem| problem.is_at(path))?;
    Some(sentence(&problem.message))
}

/// The values of a small form, and its validation error if it has one.
#[derive(Clone, Default)]
pub struct FormState {
    pub data: FormData,
    pub problem: Option<ValidationError>,
}

impl FormState {
    pub fn refused(data: FormData, problem: ValidationError) -> Self {
        Self {
            data,
            problem: Some(problem),
        }
    }

    /// Returns a form with these initial values and no error.
    pub fn with<'a>(values: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let mut data = FormData::default();
        values.into_iter().for_each(|(name, value)| data.set(name, value));
        Self { data, problem: None }
    }

    pub fn status(&self) -> StatusCode {
        if self.problem.is_some() {
            StatusCode::UNPROCESSABLE_ENTITY
        } else {
            StatusCode::OK
        }
    }

    pub fn field(&self, name: &str, label: &str) -> FieldView {
        FieldView::new(name, label, self.data.text(name)).error_from(self.problem.as_ref())
    }

    /// Returns the form's error message if it belongs to no single field.
    pub fn general_problem(&self) -> Option<String> {
        self.problem
            .as_ref()
            .filter(|problem| problem.field.is_empty())
            .map(|problem| sentence(&problem.message))
    }
}
