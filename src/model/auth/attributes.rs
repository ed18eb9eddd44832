//! Values that a credential carries, which statements read as `:caller_KEY`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{
    json::coerce::{self, JsonType},
    reason::Reason,
    text::names,
    validation::{ValidationError, quote, require},
};

pub const CALLER_PREFIX: &str = "caller_";
pub const BUILT_IN: [&str; 3] = ["workspace", "id", "email"];

/// Attribute values by key. They are stored as text, so that changing a declared type needs no change to tokens.
pub type Attributes = BTreeMap<String, String>;
pub type AttributeTypes = BTreeMap<String, AttributeType>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttributeType {
    #[serde(rename = "type", default)]
    pub kind: JsonType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Box<AttributeType>>,
}

impl AttributeType {
    /// Parses stored text as this type, or returns `None` if it does not fit. An array is a comma-separated list.
    pub fn convert(&self, text: &str) -> Option<Value> {
        if self.kind != JsonType::Array {
            return coerce::towards(Value::from(text), self.kind).ok();
        }
        let item = self.items.as_deref().map_or(JsonType::String, |items| items.kind);
        let parts = text.split(',').map(str::trim).filter(|part| !part.is_empty());
        parts
            .map(|part| coerce::towards(Value::from(part), item).ok())
            .collect()
    }

    fn check(&self) -> Result<(), ValidationError> {
        require(
            self.kind != JsonType::Object,
            "type",
            "use string, integer, number, boolean or array",
        )?;
        let Some(items) = &self.items else { return Ok(()) };
        require(self.kind == JsonType::Array, "items", "only an array has items")?;
        require(
            items.kind != JsonType::Array,
            "items.type",
            "an array cannot hold arrays",
        )?;
        items.check().map_err(|problem| problem.within("items"))
    }
}

/// Returns the attribute in its declared type, or `None` if it is missing or does not fit.
pub fn value(attributes: &Attributes, types: &AttributeTypes, key: &str) -> Option<Value> {
    let text = attributes.get(key)?;
    types
        .get(key)
        .map_or_else(|| Some(Value::from(text.as_str())), |declared| declared.convert(text))
}

pub fn check_types(types: &AttributeTypes) -> Result<(), ValidationError> {
    types.iter().try_for_each(|(key, declared)| {
        check_key(key)?;
        declared
            .check()
            .map_err(|problem| problem.within(&format!("attributes.{key}")))
    })
}

pub fn check_values(attributes: &Attributes, types: &AttributeTypes) -> Result<(), ValidationError> {
    attributes.iter().try_for_each(|(key, text)| {
        check_key(key)?;
        let message = format!(
            "{} does not fit the type that the workspace declares for {key}",
            quote(text)
        );
        require(value(attributes, types, key).is_some(), "attributes", message)
    })
}

/// Reads `KEY=VALUE`.
pub fn parse_pair(text: &str) -> Result<(String, String), ValidationError> {
    let (key, value) = text
        .split_once('=')
        .ok_or_else(|| Reason::InvalidField.error(format!("write {} as KEY=VALUE", quote(text))))?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

pub(super) fn check_key(key: &str) -> Result<(), ValidationError> {
    names::check_identifier("attributes", key)?;
    require(
        !BUILT_IN.contains(&key),
        "attributes",
        format!("{key} is built in and cannot be an attribute"),
    )
}
