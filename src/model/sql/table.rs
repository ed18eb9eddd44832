//! A table or view of a source, as its database describes it.

use serde::{Deserialize, Serialize};

use super::engine::Engine;

/// SQLite's own number for each row, which can stand in for a key.
pub const ROW_NUMBER: &str = "rowid";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableName {
    /// The table's schema, set only when the name alone would not find the table.
    pub schema: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub schema: Option<String>,
    pub name: String,
    /// The schema or database that holds the table, even where the name alone finds it.
    pub namespace: String,
    pub is_view: bool,
    pub columns: Vec<Column>,
    /// The sets of columns that the database keeps unique, the primary key among them.
    pub unique: Vec<Vec<String>>,
    pub foreign_keys: Vec<ForeignKey>,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    /// The column's type, as the database spells it.
    pub declared: String,
    /// The column's position in the primary key, counted from 1.
    pub key_position: Option<i64>,
    pub nullable: bool,
    /// Finding a value in this column means reading every row, each time. Only SQLite is asked, since the servers choose
    /// a good plan without an index.
    pub is_scanned: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub table: TableName,
    /// The columns of the other table, in the order of `columns`.
    pub targets: Vec<String>,
}

impl TableName {
    pub fn label(&self) -> String {
        match &self.schema {
            Some(schema) => format!("{schema}.{}", self.name),
            None => self.name.clone(),
        }
    }

    pub fn quoted(&self, engine: Engine) -> String {
        let parts = self.schema.iter().chain([&self.name]);
        Vec::from_iter(parts.map(|part| engine.dialect().quote(part))).join(".")
    }
}

impl Table {
    pub fn full_name(&self) -> TableName {
        TableName {
            schema: self.schema.clone(),
            name: self.name.clone(),
        }
    }

    /// Returns the quoted names of all columns, as a select list.
    pub fn quoted_columns(&self, engine: Engine) -> String {
        Vec::from_iter(self.columns.iter().map(|column| engine.dialect().quote(&column.name))).join(", ")
    }

    pub fn label(&self) -> String {
        self.full_name().label()
    }

    pub fn quoted(&self, engine: Engine) -> String {
        self.full_name().quoted(engine)
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn primary_key(&self) -> Vec<String> {
        let mut key = Vec::from_iter(self.columns.iter().filter(|column| column.key_position.is_some()));
        key.sort_by_key(|column| column.key_position);
        key.into_iter().map(|column| column.name.clone()).collect()
    }

    /// Whether `rowid` can be a key: the table is SQLite's, has no primary key and no column of that name.
    pub fn has_row_numbers(&self, engine: Engine) -> bool {
        let is_hidden = self
            .columns
            .iter()
            .any(|column| column.name.eq_ignore_ascii_case(ROW_NUMBER));
        engine.dialect().has_row_numbers && !self.is_view && self.primary_key().is_empty() && !is_hidden
    }
}

impl Column {
    pub fn is_text(&self) -> bool {
        let declared = self.declared.to_lowercase();
        (declared.contains("char") || declared.contains("text")) && !declared.ends_with(']')
    }
}
