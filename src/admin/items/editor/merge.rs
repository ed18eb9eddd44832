//! Merges one person's changes to an item with those that another person has saved in the meantime.

use serde_json::{Value, json};

use super::json::remove;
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
    Ok((Definition::from_value(mine.1.kind(), merged)?, has_conflict))
}
