//! The fields of a table item, which says what apps may see of one table or view.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use super::{parts::Annotations, word::Word};

/// Saving fills in `key`, `columns`, `listed` and `uriTemplate`, so a stored version never grows with its database.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct TableItem {
    pub table: String,
    pub key: Option<Vec<String>>,
    pub label: Option<String>,
    pub columns: Option<Vec<ShownColumn>>,
    /// Without this, the table has a link for each foreign key to a published table.
    pub links: Option<Vec<TableLink>>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub only: IndexMap<String, String>,
    /// In a library: followers get the table although no filter keeps its rows apart by follower.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    pub listed: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub list_order: Vec<String>,
    pub uri_template: Option<String>,
    pub annotations: Option<Annotations>,
    pub ttl_ms: Option<u64>,
}

/// A column that apps may see. It is written as its name alone unless it has a description.
#[derive(Clone, Debug, PartialEq)]
pub struct ShownColumn {
    pub name: String,
    pub description: Option<String>,
}

/// A link from many rows of this table to one row of another.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableLink {
    pub name: String,
    pub columns: Vec<String>,
    pub to: String,
    /// The link's name as seen from the other table. By default it is this table's name.
    pub back: Option<String>,
}

impl TableItem {
    pub fn key(&self) -> &[String] {
        self.key.as_deref().unwrap_or_default()
    }

    pub fn columns(&self) -> &[ShownColumn] {
        self.columns.as_deref().unwrap_or_default()
    }

    pub fn links(&self) -> &[TableLink] {
        self.links.as_deref().unwrap_or_default()
    }

    pub fn shows(&self, column: &str) -> bool {
        self.columns().iter().any(|shown| shown.name == column)
    }

    /// Takes what saving would fill in from an earlier version.
    pub fn fill_from(&mut self, earlier: &Self) {
        self.key = self.key.take().or_else(|| earlier.key.clone());
        self.columns = self.columns.take().or_else(|| earlier.columns.clone());
        self.listed = self.listed.or(earlier.listed);
        self.uri_template = self.uri_template.take().or_else(|| earlier.uri_template.clone());
    }

    /// Returns the column that names a row, unless it is hidden. The key is never hidden, since it stands in each URI.
    pub fn visible_label(&self) -> Option<&String> {
        self.label
            .as_ref()
            .filter(|label| self.shows(label) || self.key().contains(label))
    }

    /// Whether this gives apps nothing that `before` did not. Any change to the row filter counts as giving more, since
    /// even a stricter one would tell what a hidden column holds.
    pub fn is_within(&self, before: &Self) -> bool {
        let keeps_links = match (&self.links, &before.links) {
            (Some(links), Some(old)) => links.iter().all(|link| old.contains(link)),
            (Some(links), None) => links.is_empty(),
            (None, old) => old.is_none(),
        };

        (&self.table, &self.key, &self.only) == (&before.table, &before.key, &before.only)
            && (&self.list_order, &self.uri_template, self.ttl_ms)
                == (&before.list_order, &before.uri_template, before.ttl_ms)
            && self.columns.is_some()
            && self.columns().iter().all(|column| before.shows(&column.name))
            && (self.listed == Some(false) || self.listed == before.listed)
            && (before.shared || !self.shared)
            && keeps_links
    }
}

impl ShownColumn {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            description: None,
        }
    }
}

impl Serialize for ShownColumn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.description {
            Some(description) => json!({"name": self.name, "description": description}).serialize(serializer),
            None => self.name.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for ShownColumn {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Described {
            name: Word,
            description: Option<String>,
        }

        let value = Value::deserialize(deserializer)?;
        let value = if value.is_object() {
            value
        } else {
            json!({"name": value})
        };
        let Described { name, description } = Described::deserialize(value).map_err(D::Error::custom)?;
        Ok(Self {
            name: name.0,
            description,
        })
    }
}

impl JsonSchema for ShownColumn {
    fn schema_name() -> Cow<'static, str> {
        "ShownColumn".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["string", "object"],
            "properties": {"name": {"type": "string"}, "description": {"type": "string"}},
            "required": ["name"],
            "additionalProperties": false,
        })
    }
}
