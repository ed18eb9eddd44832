//! The fields of a definition. Absent and empty ones are left out when it is written.

use base64::{Engine, prelude::BASE64_STANDARD};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

use super::{example::Example, word::Word};
use crate::model::json::coerce::JsonType;

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct About {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub icons: Vec<Icon>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub collections: Vec<String>,
    pub folder: Option<String>,
    /// In a library: followers cannot hide it, replace it or put it in their collections.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub locked: bool,
    /// The record of calls keeps the arguments that it is used with.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub record_arguments: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Icon {
    pub src: String,
    pub mime_type: Option<String>,
    pub sizes: Option<Vec<String>>,
    pub theme: Option<Theme>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Theme {
    Light,
    Dark,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Query {
    pub source: Option<String>,
    pub sql: Option<String>,
    pub returns: Option<Returns>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub columns: IndexMap<String, ColumnType>,
    pub max_rows: Option<usize>,
    pub max_bytes: Option<usize>,
    pub timeout_ms: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Returns {
    Rows,
    Row,
    Value,
    Content,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ColumnType {
    #[serde(rename = "type")]
    pub kind: ColumnKind,
    pub scale: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ColumnKind {
    String,
    Integer,
    Number,
    Boolean,
    Decimal,
    Json,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Prompt {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<Argument>,
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Message>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ask: Vec<Question>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Example>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Argument {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub required: Option<bool>,
    pub default: Option<Word>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Word>,
    pub suggest: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Message {
    pub role: Speaker,
    pub text: Option<String>,
    pub resource: Option<String>,
    pub link: Option<String>,
    pub media: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Speaker {
    #[default]
    User,
    Assistant,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub key: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Parameter>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Option<JsonType>,
    pub required: Option<bool>,
    pub choices: Option<Vec<Value>>,
    /// Any other JSON Schema keyword, `description` and `default` among them.
    #[serde(flatten)]
    pub keywords: Map<String, Value>,
}

/// A resource or a template.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Readable {
    pub uri: Option<String>,
    pub uri_template: Option<String>,
    pub mime_type: Option<String>,
    pub annotations: Option<Annotations>,
    pub listed: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Parameter>,
    pub text: Option<String>,
    pub blob: Option<Blob>,
    pub original: Option<Original>,
    pub blob_column: Option<String>,
    pub list: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub list_order: Vec<String>,
    pub ttl_ms: Option<u64>,
}

impl Readable {
    /// Returns the usual ending of a file's name for a stored resource's content.
    pub fn file_ending(&self) -> &'static str {
        let media_type = self.mime_type.as_deref().unwrap_or_default();
        let known = mime_guess::get_mime_extensions_str(media_type).unwrap_or_default();
        match media_type {
            "text/markdown" => "md",
            "text/plain" => "txt",
            _ => known
                .iter()
                .find(|ending| media_type.ends_with(*ending))
                .or(known.first())
                .unwrap_or(if self.text.is_some() { &"txt" } else { &"bin" }),
        }
    }

    /// Returns a stored resource's text or bytes.
    pub fn content(&self) -> &[u8] {
        self.blob
            .as_ref()
            .map(|blob| blob.0.as_slice())
            .or(self.text.as_deref().map(str::as_bytes))
            .unwrap_or_default()
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Annotations {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub audience: Vec<Speaker>,
    pub priority: Option<serde_json::Number>,
    pub last_modified: Option<String>,
}

/// The file that a resource's text came from.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Original {
    pub name: String,
    pub mime_type: Option<String>,
    pub blob: Blob,
}

/// Bytes, written as base64.
#[derive(Clone, Debug, Default, PartialEq, Eq, JsonSchema)]
pub struct Blob(#[schemars(with = "String")] pub Vec<u8>);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut text = String::deserialize(deserializer)?;
        // Ignore whitespace, because the `base64` command wraps its output in lines.
        text.retain(|c| !c.is_ascii_whitespace());
        BASE64_STANDARD
            .decode(text)
            .map(Self)
            .map_err(|error| D::Error::custom(format!("not base64: {error}")))
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Tool {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Parameter>,
    pub input_schema: Option<Value>,
    pub output_schema: Option<Value>,
    pub annotations: Option<ToolAnnotations>,
    pub text: Option<String>,
    pub link: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub writes: bool,
    pub cache_ms: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ask: Vec<Question>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ToolAnnotations {
    pub title: Option<String>,
    pub read_only_hint: Option<bool>,
    pub destructive_hint: Option<bool>,
    pub idempotent_hint: Option<bool>,
    pub open_world_hint: Option<bool>,
}
