//! A table or view of a source.

use super::engine::Engine;

#[derive(Clone, Debug)]
pub struct Table {
    /// The table's schema, set only when the name alone would not find the table.
    pub schema: Option<String>,
    pub name: String,
    pub is_view: bool,
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    /// The column's type, as the database spells it.
    pub declared: String,
    /// The column's position in the primary key, counted from 1.
    pub key_position: Option<i64>,
}

impl Table {
    /// Returns the quoted names of all columns, as a select list.
    pub fn quoted_columns(&self, engine: Engine) -> String {
        Vec::from_iter(self.columns.iter().map(|column| engine.dialect().quote(&column.name))).join(", ")
    }

    pub fn label(&self) -> String {
        self.schema
            .iter()
            .map(|schema| format!("{schema}."))
            .chain([self.name.clone()])
            .collect()
    }

    pub fn quoted(&self, engine: Engine) -> String {
        Vec::from_iter(
            self.schema
                .iter()
                .chain([&self.name])
                .map(|part| engine.dialect().quote(part)),
        )
        .join(".")
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn primary_key(&self) -> Vec<&Column> {
        let mut key: Vec<&Column> = self
            .columns
            .iter()
            .filter(|column| column.key_position.is_some())
            .collect();
        key.sort_by_key(|column| column.key_position);
        key
    }
}

impl Column {
    fn is_one_of(&self, types: &[&str]) -> bool {
        let first_word = self.declared.split([' ', '(']).next().unwrap_or_default();
        types.iter().any(|name| first_word.eq_ignore_ascii_case(name))
    }

    pub fn is_integer(&self) -> bool {
        // An unsigned bigint is left out, because its largest values do not fit an integer parameter.
        self.is_one_of(&["int", "integer", "smallint", "tinyint", "mediumint"])
            || (self.is_one_of(&["bigint"]) && !self.declared.contains("unsigned"))
    }

    pub fn is_bytes(&self) -> bool {
        self.is_one_of(&[
            "bytea",
            "binary",
            "varbinary",
            "blob",
            "tinyblob",
            "mediumblob",
            "longblob",
        ])
    }

    pub fn is_text(&self) -> bool {
        let declared = self.declared.to_lowercase();
        (declared.contains("char") || declared.contains("text")) && !declared.ends_with(']')
    }
}
