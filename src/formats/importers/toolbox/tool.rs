//! Converts a Toolbox tool of the type `sqlite-sql`, `postgres-sql` or `mysql-sql`.

use serde_json::{Map, Value, json};

use super::fields::{Fields, fitting_name, list_of};
use crate::{
    formats::importers::found::{ImportedItem, left_out},
    model::{
        item::kind::Kind,
        json::{bounded, coerce},
        reason::Reason,
        sql::{engine::Engine, statement},
        text::{names, rewrite::identifier},
        validation::ValidationError,
    },
};

/// A parameter with one of these keys is rejected, for the reason beside it. If the key were ignored, the parameter
/// would come from the model, or be bound as a different value.
const UNSUPPORTED: [(&str, &str); 4] = [
    ("authServices", "comes from an auth service; use a :caller_ value"),
    ("secure", "is hidden from the model; use a :caller_ value"),
    ("embeddedBy", "needs an embedding model"),
    ("escape", "is quoted before it is bound"),
];

pub(super) fn read(name: &str, fields: &mut Fields<'_>) -> Result<ImportedItem, ValidationError> {
    let kind = fields.kind();
    let engine = kind.strip_suffix("-sql").and_then(Engine::from_name);
    let engine = engine.ok_or_else(|| {
        Reason::UnreadableFile.error(format!(
            "Lectern reads sqlite-sql, postgres-sql and mysql-sql tools, not {kind}"
        ))
    })?;
    if !fields.list("templateParameters").is_empty() {
        return Err(
            Reason::UnreadableFile.error("it splices text into its SQL (templateParameters), which Lectern never does")
        );
    }
    if !fields.list("authRequired").is_empty() || !fields.list("scopesRequired").is_empty() {
        return Err(Reason::UnreadableFile
            .error("it needs an auth service; add it by hand, in a collection that only its callers reach"));
    }
    let sql = fields
        .text("statement")
        .ok_or_else(|| Reason::InvalidField.error("it has no statement"))?;
    if sql.contains("{{") {
        return Err(Reason::UnreadableFile.error("its statement is a template, and Lectern splices no text into SQL"));
    }
    let (mut bound, mut parameters, mut remarks) = (Vec::new(), Vec::new(), Vec::new());
    for given in fields.list("parameters") {
        let (original_name, mut keys) = named(given)?;
        match keys.get("valueFromParam") {
            Some(other) if !keys.contains_key("embeddedBy") => bound.push(parameter_name(&coerce::display(other))),
            _ => {
                let mut parameter = schema(&original_name, &mut keys, &mut remarks)?;
                let name = parameter_name(&original_name);
                if name != original_name {
                    remarks.push(format!("its parameter {original_name} is now {name}"));
                }
                parameter["name"] = name.clone().into();
                parameters.push(parameter);
                bound.push(name);
            }
        }
    }
    let writes = statement::seems_to_write(&sql, engine);
    let tool = json!({
        "name": fitting_name(name),
        "description": fields.text("description").map(|text| text.trim().to_owned()),
        "source": fitting_name(&fields.text("source").ok_or_else(|| Reason::InvalidField.error("it names no source"))?),
        "sql": statement::with_named_parameters(sql.trim(), engine, &bound)?,
        "parameters": parameters,
        "annotations": fields.take("annotations"),
        "writes": writes,
    });
    fields.finish(Kind::Tool, tool, remarks)
}

pub(super) fn parameter_name(name: &str) -> String {
    if names::check_identifier("", name).is_ok() {
        name.to_owned()
    } else {
        identifier(name)
    }
}

/// Splits a parameter into its name and its other keys.
pub(super) fn named(parameter: Value) -> Result<(String, Map<String, Value>), ValidationError> {
    let Value::Object(mut keys) = parameter else {
        return Err(Reason::InvalidField.error("one of its parameters is not a mapping"));
    };
    keys.retain(|_, value| !value.is_null());
    Ok((
        keys.shift_remove("name")
            .as_ref()
            .map(coerce::display)
            .ok_or_else(|| Reason::InvalidField.error("one of its parameters has no name"))?,
        keys,
    ))
}

fn json_type(theirs: Option<Value>) -> String {
    match theirs
        .as_ref()
        .map_or_else(|| "string".to_owned(), coerce::display)
        .as_str()
    {
        "float" => "number",
        "map" => "object",
        same => same,
    }
    .to_owned()
}

pub(super) fn check_supported(name: &str, keys: &mut Map<String, Value>) -> Result<(), ValidationError> {
    for (key, why) in UNSUPPORTED {
        if keys
            .shift_remove(key)
            .is_some_and(|value| value != false && value != json!([]))
        {
            return Err(Reason::UnreadableFile.error(format!("its parameter {name} {why}")));
        }
    }
    Ok(())
}

/// Returns whether a value has no regex operators. Toolbox reads each allowed string as an unanchored regex.
pub(super) fn is_plain(value: &Value) -> bool {
    value
        .as_str()
        .is_none_or(|text| !text.contains(['^', '$', '*', '+', '?', '(', '[', '{', '|', '\\']))
}

fn any_of(values: &[Value]) -> String {
    let pattern = |text: String| {
        if regex::Regex::new(&text).is_ok() {
            text
        } else {
            format!("^{}$", regex::escape(&text))
        }
    };
    Vec::from_iter(
        values
            .iter()
            .map(|value| format!("(?:{})", pattern(coerce::display(value)))),
    )
    .join("|")
}

fn schema(name: &str, keys: &mut Map<String, Value>, remarks: &mut Vec<String>) -> Result<Value, ValidationError> {
    check_supported(name, keys)?;
    let kind = json_type(keys.shift_remove("type"));
    let mut converted = json!({"type": kind});
    for key in ["description", "default"] {
        keys.shift_remove(key)
            .into_iter()
            .for_each(|value| converted[key] = value);
    }
    // Environment variables are filled in as text, so parse a string as JSON to get its number or boolean.
    let typed = |value: Value| {
        value
            .as_str()
            .and_then(|text| bounded::read(text.as_bytes(), bounded::MAX_REQUEST_VALUES).ok())
            .unwrap_or(value)
    };
    for (theirs, ours) in [
        ("required", "required"),
        ("minValue", "minimum"),
        ("maxValue", "maximum"),
    ] {
        keys.shift_remove(theirs)
            .into_iter()
            .for_each(|value| converted[ours] = typed(value));
    }
    let [allowed, excluded] = ["allowedValues", "excludedValues"].map(|key| list_of(keys.shift_remove(key)));
    if kind != "string" && !allowed.iter().chain(&excluded).all(is_plain) {
        return Err(Reason::InvalidField.error(format!("its parameter {name} has a pattern, and is not a string")));
    }
    let exact = |values: Vec<Value>| {
        if kind == "string" {
            values.iter().map(|value| Value::from(coerce::display(value))).collect()
        } else {
            Vec::from_iter(values.into_iter().map(typed))
        }
    };
    match allowed.iter().all(is_plain) {
        _ if allowed.is_empty() => {}
        true => converted["enum"] = exact(allowed).into(),
        false => converted["pattern"] = any_of(&allowed).into(),
    }
    if !excluded.is_empty() {
        converted["not"] = if kind == "string" {
            json!({"pattern": any_of(&excluded)})
        } else {
            json!({"enum": exact(excluded)})
        };
    }
    if let Some(Value::Object(mut item)) = keys.shift_remove("items") {
        item.retain(|key, value| !["name", "default", "required"].contains(&key.as_str()) && !value.is_null());
        converted["items"] = schema(name, &mut item, remarks)?;
    }
    if let Some(values) = keys.shift_remove("valueType") {
        converted["additionalProperties"] = json!({"type": json_type(Some(values))});
    }
    remarks
        .extend(left_out(keys.keys().map(String::as_str)).map(|remark| format!("of its parameter {name}, {remark}")));
    Ok(converted)
}
