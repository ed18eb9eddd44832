//! Entity tags, by which a change says which state it was meant for.

/// Returns a short hash of a value, to tell later whether it has changed.
pub fn fingerprint(value: &impl serde::Serialize) -> String {
    crate::store::digest(serde_json::json!(value).to_string())
        .chars()
        .take(22)
        .collect()
}
