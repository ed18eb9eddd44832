//! An item's statements, and what their source reported about them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{
    sql::{signature::Signature, statement::Statement},
    table::shape::TableShape,
};

/// What the source reported about an item's statements when the item was saved. Storing this lets a catalog load
/// without contacting any source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatementMetadata {
    /// Each statement's signature, keyed by the field that holds the statement.
    #[serde(default)]
    pub statements: BTreeMap<String, Signature>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<TableShape>,
}

impl StatementMetadata {
    pub fn of(&self, field: &str) -> &Signature {
        static UNKNOWN: Signature = Signature {
            columns: Vec::new(),
            types: Vec::new(),
            bindings: Vec::new(),
        };
        self.statements.get(field).unwrap_or(&UNKNOWN)
    }

    pub fn columns_of(&self, field: &str) -> &[String] {
        &self.of(field).columns
    }
}

/// A statement of an item, with the field that holds it.
pub struct StatementUse<'a> {
    pub field: String,
    pub statement: &'a Statement,
    pub writes: bool,
}
