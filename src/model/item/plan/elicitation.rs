//! Validates the elicitations (`ask`) of a prompt or a tool and builds their plans.

use std::collections::HashSet;

use serde_json::Value;

use super::query::check_placeholders;
use crate::model::{
    item::definition::Question,
    json::{coerce::JsonType, parameters::Parameters},
    text::{names, placeholder::Text},
    validation::{ValidationError, require},
};

/// The string formats that an elicitation form may use. Clients reject a form with any other.
const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

/// A question for the user, sent as an elicitation form.
#[derive(Debug)]
pub struct QuestionPlan {
    pub key: String,
    pub message: Text,
    pub fields: Parameters,
}

/// Plans the elicitations and adds their fields to `known`. A message may use only the names known before it.
pub(super) fn plan<'a>(
    questions: &'a [Question],
    known: &mut HashSet<&'a str>,
) -> Result<Vec<QuestionPlan>, ValidationError> {
    let mut keys = HashSet::new();
    let mut plan_one = |question: &'a Question| {
        names::check_name("key", &question.key)?;
        require(
            keys.insert(&question.key),
            "key",
            format!("{} appears twice", question.key),
        )?;
        require(!question.message.trim().is_empty(), "message", "write the question")?;
        let message = Text::parse(&question.message);
        check_placeholders("message", &message, known)?;
        let fields = Parameters::from_list("fields", &question.fields)?;
        for (index, field) in question.fields.iter().enumerate() {
            let field_path = |key: &str| format!("fields[{index}].{key}");
            require(
                known.insert(&field.name),
                field_path("name"),
                format!("{} is already a parameter or a field", field.name),
            )?;
            let offers_choices = fields.property(&field.name).is_some_and(|property| {
                let items = &property["items"];
                items["enum"]
                    .as_array()
                    .is_some_and(|choices| choices.iter().all(Value::is_string))
                    || items.get("anyOf").is_some()
            });
            let fits_a_form = match field.kind {
                Some(JsonType::Object) => false,
                Some(JsonType::Array) => offers_choices,
                _ => true,
            };
            require(
                fits_a_form,
                field_path("type"),
                "a form holds text, numbers, booleans and arrays of choices of text",
            )?;
            let has_known_format = field
                .keywords
                .get("format")
                .is_none_or(|format| FORMATS.iter().any(|known| format == known));
            require(
                has_known_format,
                field_path("format"),
                format!("a form knows only {}", FORMATS.join(", ")),
            )?;
            let has_null_default = field.keywords.get("default").is_some_and(Value::is_null);
            require(
                !has_null_default,
                field_path("default"),
                "a form has no null; write required: false",
            )?;
        }
        Ok(QuestionPlan {
            key: question.key.clone(),
            message,
            fields,
        })
    };
    let numbered = questions.iter().enumerate();
    numbered
        .map(|(n, question)| {
            plan_one(question).map_err(|problem: ValidationError| problem.within(&format!("ask[{n}]")))
        })
        .collect()
}
