//! Generates the items that expose a table, and their SQL.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Exposure, MAX_NAME_CHARS, MAX_TITLE_CHARS, ROW_NUMBER, has_row_numbers, item_name, words};
use crate::model::{
    auth::attributes::AttributeTypes,
    item::{definition::Definition, kind::Kind},
    json::coerce::JsonType,
    sql::{
        engine::Engine,
        table::{Column, Table},
    },
    text::names,
    validation::{ValidationError, quote, require},
};

const SEARCH_ROWS: usize = 20;
/// A search covers at most this many columns, because a Postgres function takes at most 100 arguments.
const MAX_SEARCHED_COLUMNS: usize = 50;

/// An exposure whose columns have been found in its table. Only those columns' names, quoted, appear in its SQL.
pub struct Design<'a> {
    engine: Engine,
    source: &'a str,
    table: &'a Table,
    exposure: &'a Exposure,
    /// The key columns, each with the name of its URI template variable.
    key: Vec<(Column, String)>,
    title_column: Option<Column>,
    shown: Vec<Column>,
    /// The column that limits which rows a caller sees, and the SQL condition on it.
    restriction: Option<(Column, String)>,
}

impl<'a> Design<'a> {
    pub fn new(
        engine: Engine,
        source: &'a str,
        table: &'a Table,
        exposure: &'a Exposure,
        attributes: &AttributeTypes,
    ) -> Result<Self, ValidationError> {
        names::check_line("title", &exposure.title)?;
        require(
            exposure.title.chars().count() <= MAX_TITLE_CHARS,
            "title",
            format!("use at most {MAX_TITLE_CHARS} characters"),
        )?;
        names::check_name("name", &exposure.name)?;
        require(
            exposure.name.len() <= MAX_NAME_CHARS,
            "name",
            format!("use at most {MAX_NAME_CHARS} characters"),
        )?;
        require(
            !exposure.key.is_empty(),
            "key",
            "tick the column that tells one row from another",
        )?;
        require(!exposure.shown.is_empty(), "key", "tick at least one column to show")?;
        let find = |name: &String| match table.column(name) {
            Some(column) => Ok(column.clone()),
            None if name == ROW_NUMBER && has_row_numbers(engine, table) => Ok(Column {
                name: name.clone(),
                declared: "integer".to_owned(),
                key_position: None,
            }),
            None => Err(ValidationError::new(
                "key",
                format!("the table no longer has a column {}", quote(name)),
            )),
        };
        let mut key = exposure.key.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        // The listing is sorted by the key, so put its columns in the order of the primary key's index.
        key.sort_by_key(|column| column.key_position.unwrap_or(i64::MAX));
        let mut taken: HashSet<String> = ["title", "description", "query"].map(str::to_owned).into();
        let with_variable = |column: Column| {
            let stem = names::from_title(&words(&column.name))
                .replace('-', "_")
                .chars()
                .take(MAX_NAME_CHARS)
                .collect::<String>();
            let stem = if stem.starts_with(char::is_alphabetic) && !stem.starts_with("caller") {
                stem
            } else {
                "key".to_owned()
            };
            let mut candidates = [stem.clone()]
                .into_iter()
                .chain((2..).map(|number| format!("{stem}_{number}")));
            (
                column,
                candidates.find(|name| taken.insert(name.clone())).unwrap_or_default(),
            )
        };
        let mut design = Self {
            engine,
            source,
            table,
            exposure,
            key: key.into_iter().map(with_variable).collect(),
            title_column: exposure.title_column.as_ref().map(find).transpose()?,
            shown: exposure.shown.iter().map(find).collect::<Result<_, _>>()?,
            restriction: None,
        };
        if let Some((column, caller_key)) = &exposure.restriction {
            require(
                !column.is_empty() && !caller_key.is_empty(),
                "caller",
                "give both the column and the caller's value, or neither",
            )?;
            names::check_identifier("caller", caller_key)?;
            let column = find(column)?;
            let test = match attributes.get(caller_key) {
                Some(declared) if declared.kind == JsonType::Array => {
                    format!("{} IN (:caller_{caller_key})", design.comparable(&column))
                }
                _ => design.equals(&column, &format!("caller_{caller_key}")),
            };
            design.restriction = Some((column, test));
        }
        Ok(design)
    }

    fn quoted(&self, column: &Column) -> String {
        self.engine.dialect().quote(&column.name)
    }

    /// Returns the column as an expression to compare with. SQLite converts a value to the column's type before
    /// comparing, so a column with no type is cast to text.
    fn comparable(&self, column: &Column) -> String {
        if column.declared.is_empty() {
            self.engine.dialect().as_text(&self.quoted(column))
        } else {
            self.quoted(column)
        }
    }

    /// Returns the condition that a column equals a parameter. A binary value is written in a URI as hex digits.
    fn equals(&self, column: &Column, parameter: &str) -> String {
        let mut value = format!(":{parameter}");
        if column.is_bytes() {
            value = (self.engine.dialect().from_hex)(&value);
        }
        format!("{} = {value}", self.comparable(column))
    }

    /// Returns the select expressions for the key variables and the title, which a listing and a link need.
    fn identifying_columns(&self) -> Vec<String> {
        let expression = |column: &Column| {
            let quoted = self.quoted(column);
            if column.is_bytes() {
                (self.engine.dialect().to_hex)(&quoted)
            } else {
                quoted
            }
        };
        let named = self.key.iter().map(|(column, variable)| (column, variable.as_str()));
        let named = named.chain(self.title_column.iter().map(|column| (column, "title")));
        named
            .map(|(column, alias)| format!("{} AS {}", expression(column), self.engine.dialect().quote(alias)))
            .collect()
    }

    fn select(&self, selected: &[String], tests: impl Iterator<Item = String>) -> String {
        let tests = Vec::from_iter(tests.chain(self.restriction.iter().map(|(_, test)| test.clone())));
        let condition = if tests.is_empty() {
            String::new()
        } else {
            format!("\nWHERE {}", tests.join("\n  AND "))
        };
        format!(
            "SELECT {}\nFROM {}{condition}",
            selected.join(", "),
            self.table.quoted(self.engine)
        )
    }

    /// Returns two queries that check the key: one finds duplicate keys, and one finds null keys. Returns `None` if the
    /// key includes the whole primary key, which needs neither check.
    pub fn key_checks(&self) -> Option<[String; 2]> {
        let primary = self.table.primary_key();
        let is_in_key = |name: &str| self.key.iter().any(|(column, _)| column.name == name);
        if !primary.is_empty() && primary.iter().all(|column| is_in_key(&column.name)) {
            return None;
        }
        let key = Vec::from_iter(self.key.iter().map(|(column, _)| self.quoted(column)));
        let groups = Vec::from_iter(
            key.iter()
                .cloned()
                .chain(self.restriction.iter().map(|(column, _)| self.quoted(column))),
        );
        let (table, has_null_key) = (self.table.quoted(self.engine), key.join(" IS NULL OR ") + " IS NULL");
        Some([
            format!(
                "SELECT 1 FROM {table} WHERE NOT ({has_null_key}) GROUP BY {} HAVING count(*) > 1",
                groups.join(", ")
            ),
            format!("SELECT 1 FROM {table} WHERE {has_null_key}"),
        ])
    }

    /// Builds a URI whose scheme comes from the source's name. A scheme cannot contain `_` and must start with a
    /// letter.
    fn address(&self, rest: &str) -> String {
        let scheme = names::from_title(&self.source.replace('_', " "));
        format!(
            "{}{scheme}://{rest}",
            if scheme.starts_with(char::is_alphabetic) {
                ""
            } else {
                "data"
            }
        )
    }

    fn row_address(&self) -> String {
        self.address(
            &self.key.iter().fold(self.exposure.name.clone(), |path, (_, variable)| {
                format!("{path}/{{{variable}}}")
            }),
        )
    }

    pub fn definitions(&self) -> Result<Vec<Definition>, ValidationError> {
        let Exposure {
            with_search,
            with_schema,
            collections,
            ..
        } = self.exposure;
        let items = [
            (true, Kind::Template, self.template()),
            (*with_search, Kind::Tool, self.search()),
            (*with_schema, Kind::Resource, self.schema()),
        ];
        let finish = |(_, kind, mut item): (bool, Kind, Value)| {
            item["collections"] = json!(collections);
            Definition::from_value(kind, item)
        };
        items.into_iter().filter(|(wanted, ..)| *wanted).map(finish).collect()
    }

    fn template(&self) -> Value {
        let Exposure { name, title, .. } = self.exposure;
        let shown = Vec::from_iter(self.shown.iter().map(|column| self.quoted(column)));
        let typed = |(column, variable): &(Column, String)| {
            if column.is_integer() {
                Some(json!({"name": variable, "type": "integer"}))
            } else if self.engine.dialect().has_local_timestamps && column.declared.starts_with("timestamp") {
                Some(json!({"name": variable, "format": "date-time"}))
            } else {
                None
            }
        };
        let key = Vec::from_iter(self.key.iter().map(|(_, variable)| variable.as_str())).join(" and ");
        json!({
            "name": name,
            "title": title,
            "description": format!("One row of {title}, by its {key}."),
            "uriTemplate": self.row_address(),
            "source": self.source,
            "parameters": self.key.iter().filter_map(typed).collect::<Value>(),
            "sql": self.select(&shown, self.key.iter().map(|(column, variable)| self.equals(column, variable))),
            "list": self.select(&self.identifying_columns(), std::iter::empty()),
        })
    }

    fn search(&self) -> Value {
        let Exposure { name, title, .. } = self.exposure;
        let named = || {
            self.title_column
                .iter()
                .chain(self.key.iter().map(|(column, _)| column))
        };
        let is_named = |column: &Column| named().any(|own| own.name == column.name);
        let others = Vec::from_iter(
            self.shown
                .iter()
                .filter(|column| !column.is_bytes() && !is_named(column)),
        );
        let mut searched = Vec::from_iter(
            named().filter(|column| !column.is_bytes()).chain(
                others
                    .iter()
                    .copied()
                    .filter(|column| column.is_text() || column.declared.is_empty()),
            ),
        );
        searched.dedup_by_key(|column| &column.name);
        searched.truncate(MAX_SEARCHED_COLUMNS);
        let texts = searched.iter().fold("' ', ''".to_owned(), |list, column| {
            format!("{list}, {}", self.engine.dialect().as_text(&self.quoted(column)))
        });
        let (position, fold) = (
            self.engine.dialect().position_function,
            self.engine.dialect().fold_function,
        );
        let test = format!("{position}({fold}(concat_ws({texts})), {fold}(:query)) > 0");

        let is_taken = |column: &Column| {
            ["title"]
                .into_iter()
                .chain(self.key.iter().map(|(_, variable)| variable.as_str()))
                .any(|alias| column.name.eq_ignore_ascii_case(alias))
        };
        let mut selected = self.identifying_columns();
        selected.extend(
            others
                .iter()
                .filter(|column| !is_taken(column))
                .map(|column| self.quoted(column)),
        );
        let order = Vec::from_iter((1..=self.key.len()).map(|place| place.to_string())).join(", ");
        let columns = Vec::from_iter(searched.iter().map(|column| column.name.as_str())).join(", ");
        json!({
            "name": item_name(Kind::Tool, name),
            "title": format!("Search {title}"),
            "description": format!("Finds up to {SEARCH_ROWS} rows of {title} that have a text in any of: {columns}. Each comes with a link to the row."),
            "source": self.source,
            "parameters": [{"name": "query", "description": "A word or phrase to look for. Case does not matter."}],
            "sql": format!("{}\nORDER BY {order}", self.select(&selected, [test].into_iter())),
            "maxRows": SEARCH_ROWS,
            "link": self.row_address(),
        })
    }

    fn schema(&self) -> Value {
        let Exposure { name, title, .. } = self.exposure;
        let cell = |text: &str| {
            text.replace('\\', "\\\\")
                .replace('|', "\\|")
                .replace(['\r', '\n'], " ")
        };
        let rows: String = self
            .shown
            .iter()
            .map(|column| format!("| {} | {} |\n", cell(&column.name), cell(&column.declared)))
            .collect();
        json!({
            "name": item_name(Kind::Resource, name),
            "title": format!("Columns of {title}"),
            "uri": self.address(&item_name(Kind::Resource, name)),
            "mimeType": "text/markdown",
            "text": format!("# {title}\n\nEach row is at `{}`.\n\n| Column | Type |\n|---|---|\n{rows}", self.row_address()),
        })
    }
}
