//! Merges one person's changes to an item with those that another person has saved in the meantime.

use serde_json::{Value, json};

use super::json::{entries, remove};
use crate::model::{item::definition::Definition, json::difference, validation::ValidationError};

/// These keys depend on each other, so the merge treats them as one field.
const CONTENT_KEYS: [&str; 12] = [
    "text",
    "messages",
    "arguments",
    "blob",
    "original",
    "mimeType",
    "source",
    "sql",
    "parameters",
    "uriTemplate",
    "table",
    "key",
];

/// One person's version of the definition, before and after their changes.
pub struct FieldChange<'a>(pub &'a Definition, pub &'a Definition);

fn fields(definition: &Definition) -> Value {
    let mut value = json!(definition);
    // Each column's description is a field of its own, so that two people can describe different columns at once.
    if let Some(table) = definition.table() {
        value["columns"] = table.columns().iter().map(|column| column.name.as_str()).collect();
        value["meanings"] = table
            .columns()
            .iter()
            .filter_map(|column| Some((&column.name, column.description.clone()?)))
            .collect();
    }
    // Each of a skill's files is one field, so that two people can work on different files at once.
    if let Some(skill) = definition.skill() {
        value["files"] = skill.files.iter().map(|file| (&file.path, json!([file]))).collect();
    }
    value["content"] = CONTENT_KEYS.map(|key| remove(&mut value, key)).into_iter().collect();
    value
}

/// Returns the merged definition and whether there was a conflict. Where both sides changed a field, `mine` wins.
pub fn merge(mine: FieldChange<'_>, theirs: FieldChange<'_>) -> Result<(Definition, bool), ValidationError> {
    let mut merged = fields(theirs.1);
    let (my_changes, their_changes) = (
        difference::between(&fields(mine.0), &fields(mine.1)),
        difference::between(&fields(theirs.0), &merged),
    );
    let has_conflict = !difference::merge(&mut merged, my_changes, their_changes).is_empty();
    if let Some(Value::Array(content)) = remove(&mut merged, "content") {
        CONTENT_KEYS
            .into_iter()
            .zip(content)
            .filter(|(_, value)| !value.is_null())
            .for_each(|(key, value)| merged[key] = value);
    }
    if let Some(meanings) = remove(&mut merged, "meanings") {
        for column in entries(&mut merged, "columns") {
            let description = meanings[column.as_str().unwrap_or_default()].clone();
            *column = json!({"name": column, "description": description});
        }
    }
    if let Some(Value::Object(files)) = merged.get_mut("files").map(Value::take) {
        merged["files"] = files.into_values().map(|mut file| file[0].take()).collect();
    }
    Ok((Definition::from_own_value(mine.1.kind(), merged)?, has_conflict))
}
