//! Helpers for the file that a document serves or was converted from.

use serde_json::{Value, json};

use super::json::remove;
use crate::{
    formats::Document,
    model::{item::definition::Definition, limits::rough_size},
};

/// Replaces the content in the form's JSON document with an uploaded file's, and sets the title if there is none.
pub fn put_into(json: &mut Value, document: Document) {
    for (key, value) in [
        ("text", json!(document.text)),
        ("blob", json!(document.blob)),
        ("original", json!(document.original)),
    ] {
        remove(json, key);
        if !value.is_null() {
            json[key] = value;
        }
    }
    json["mimeType"] = document.mime_type.into();
    if json.get("title").is_none() {
        json["title"] = document.title.into();
    }
}

/// Returns the name and bytes of the file that a document's text came from, or else of the file that it serves.
pub fn of(definition: &Definition) -> Option<(String, &[u8])> {
    let document = definition.document()?;
    if let Some(original) = &document.original {
        return Some((original.name.clone(), &original.blob.0));
    }
    let ending = document.file_ending();
    Some((format!("{}.{ending}", definition.name()), &document.blob.as_ref()?.0))
}

pub fn describe(definition: &Definition) -> Option<String> {
    of(definition).map(|(name, bytes)| format!("{name}, {}", rough_size(bytes.len())))
}
