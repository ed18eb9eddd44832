//! Converts parameters and elicitation questions to the rows of a form, and back.

use serde_json::{Map, Value, json};

use super::json::{entries, remove};
use crate::{
    model::{
        json::{
            coerce::{self, JsonType},
            parameters::declared_type,
        },
        validation::{ValidationError, quote, require},
    },
    web::form::layout::Group,
};

/// Converts a parameter to a row. Schema keywords that the group has no field for are gathered under `keywords`.
pub fn to_row(parameter: &mut Value, group: &Group) {
    let has_field = |key: &str| group.fields.iter().any(|field| field.key == key);
    if has_field("itemType") && parameter["type"] == "array" && parameter["items"]["type"].is_string() {
        parameter["itemType"] = remove(&mut parameter["items"], "type").unwrap_or_default();
        if parameter["items"] == json!({}) {
            remove(parameter, "items");
        }
    }
    let Some(fields) = parameter.as_object_mut() else {
        return;
    };
    let (own, others): (Map<_, _>, Map<_, _>) = std::mem::take(fields).into_iter().partition(|(key, _)| has_field(key));
    *fields = own;
    fields.extend((!others.is_empty()).then(|| ("keywords".to_owned(), others.into())));
}

/// Converts a row back to a parameter: inlines `keywords`, and converts the default and the choices to its type.
pub fn from_row(parameter: &mut Value) -> Result<(), ValidationError> {
    match (remove(parameter, "keywords"), parameter.as_object_mut()) {
        (Some(Value::Object(keywords)), Some(fields)) => fields.extend(keywords),
        (keywords, _) => require(
            keywords.is_none(),
            "keywords",
            r#"write an object, such as {"minimum": 1}"#,
        )?,
    }
    let kind = declared_type(parameter).unwrap_or_default();
    if let Some(chosen) = remove(parameter, "itemType")
        && kind == JsonType::Array
    {
        let others = parameter["items"].as_object().cloned().unwrap_or_default();
        parameter["items"] = Map::from_iter(others.into_iter().chain([("type".to_owned(), chosen)])).into();
    }
    let item_kind = if kind == JsonType::Array {
        declared_type(&parameter["items"]).unwrap_or_default()
    } else {
        kind
    };
    let convert =
        |value: &mut Value, kind| *value = coerce::towards(value.take(), kind).unwrap_or_else(|unchanged| unchanged);
    parameter
        .get_mut("default")
        .into_iter()
        .for_each(|default| convert(default, kind));
    entries(parameter, "choices").for_each(|choice| convert(choice, item_kind));
    Ok(())
}

/// Moves the fields of all questions into one top-level `answers` list, because the rows of a form cannot nest.
pub fn lift_answers(json: &mut Value) {
    let (has_several, mut answers) = (entries(json, "ask").count() > 1, Vec::new());
    for question in entries(json, "ask") {
        let Some(Value::Array(fields)) = remove(question, "fields") else {
            continue;
        };
        for mut field in fields {
            if has_several {
                field["question"] = question["key"].clone();
            }
            answers.push(field);
        }
    }
    if !answers.is_empty() {
        json["answers"] = answers.into();
    }
}

/// Gives each question a key if it has none, and moves each row of `answers` back into its question's fields.
pub fn lower_answers(json: &mut Value) -> Result<(), ValidationError> {
    let taken = Vec::from_iter(entries(json, "ask").map(|question| question["key"].clone()));
    let numbered = (2..).map(|number| format!("question-{number}"));
    let mut free = ["confirm".to_owned()]
        .into_iter()
        .chain(numbered)
        .filter(|key| !taken.contains(&json!(key)));
    for question in entries(json, "ask") {
        question["key"] = remove(question, "key").unwrap_or_else(|| free.next().into());
        question["message"] = remove(question, "message").unwrap_or_else(|| "".into());
    }
    let Some(Value::Array(answers)) = remove(json, "answers") else {
        return Ok(());
    };
    for (index, mut answer) in answers.into_iter().enumerate() {
        let (row, key) = (format!("answers[{index}]"), remove(&mut answer, "question"));
        from_row(&mut answer).map_err(|problem| problem.within(&row))?;
        let question = entries(json, "ask").find(|question| key.as_ref().is_none_or(|key| question["key"] == *key));
        let missing_question = || match &key {
            Some(key) => format!("no question has the key {}", quote(&coerce::display(key))),
            None => "add the question that asks for this".to_owned(),
        };
        let fields = &mut question.ok_or_else(|| ValidationError::new(&row, missing_question()))?["fields"];
        *fields = fields
            .as_array()
            .into_iter()
            .flatten()
            .cloned()
            .chain([answer])
            .collect();
    }
    Ok(())
}
