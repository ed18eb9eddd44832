//! Exposing a table: the options from which items that serve its rows are generated.

mod design;

pub use self::design::Design;
use super::{
    engine::Engine,
    table::{Column, Table},
};
use crate::model::{item::kind::Kind, text::names};

/// SQLite's own number for each row, which can stand in for a key.
pub const ROW_NUMBER: &str = "rowid";
/// This is below the limit on item names, to leave room for the prefix or suffix that `item_name` adds.
const MAX_NAME_CHARS: usize = 50;
const MAX_TITLE_CHARS: usize = 180;

/// A user's choices for serving the rows of one table.
#[derive(Clone, Debug, Default)]
pub struct Exposure {
    pub title: String,
    pub name: String,
    pub key: Vec<String>,
    pub title_column: Option<String>,
    pub shown: Vec<String>,
    /// A column, and the `KEY` of the `:caller_KEY` that it must equal.
    pub restriction: Option<(String, String)>,
    pub collections: Vec<String>,
    pub with_search: bool,
    pub with_schema: bool,
}

/// Splits an identifier such as `OrderLine` or `order_line` into lower-case words.
fn words(identifier: &str) -> String {
    let mut spaced = String::new();
    for c in identifier.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if names::is_identifier_part(c) && c != '_' {
            c
        } else {
            ' '
        });
    }
    Vec::from_iter(spaced.split_whitespace()).join(" ").to_lowercase()
}

/// Returns the name of the item of this kind that an exposure called `name` generates.
pub fn item_name(kind: Kind, name: &str) -> String {
    match kind {
        Kind::Tool => format!("search_{}", name.replace('-', "_")),
        Kind::Resource => format!("{name}-columns"),
        Kind::Template | Kind::Prompt => name.to_owned(),
    }
}

/// Whether `rowid` can be offered as the key: the table is SQLite's, has no primary key and no column of that name.
pub fn has_row_numbers(engine: Engine, table: &Table) -> bool {
    let is_hidden = table
        .columns
        .iter()
        .any(|column| column.name.eq_ignore_ascii_case(ROW_NUMBER));
    engine.dialect().has_row_numbers && !table.is_view && table.primary_key().is_empty() && !is_hidden
}

impl Exposure {
    /// Returns default choices for a table, leaving out binary columns and those that look like secrets.
    pub fn suggested(table: &Table) -> Self {
        let looks_secret = |column: &Column| {
            words(&column.name)
                .split(' ')
                .any(|word| ["password", "passwd", "secret", "token", "hash"].contains(&word))
        };
        let shown: Vec<&Column> = table
            .columns
            .iter()
            .filter(|column| !column.is_bytes() && !looks_secret(column))
            .collect();
        let first = |test: &dyn Fn(&Column) -> bool| shown.iter().copied().find(|column| test(column));
        let named = |name: &str| first(&|column| column.name.eq_ignore_ascii_case(name));
        let mut key = table.primary_key();
        if key.is_empty() {
            key.extend(named("id").or(shown.first().copied()));
        }
        key.retain(|column| !looks_secret(column));
        let is_label = |column: &Column| {
            words(&column.name)
                .rsplit(' ')
                .next()
                .is_some_and(|last| ["name", "title", "subject", "label"].contains(&last))
        };
        let title_column = named("name")
            .or_else(|| first(&is_label))
            .or_else(|| first(&|column| column.is_text() && key.iter().all(|own| own.name != column.name)));
        let mut title = words(&table.name).chars().take(MAX_TITLE_CHARS).collect::<String>();
        let name = names::from_title(&title)
            .chars()
            .take(MAX_NAME_CHARS - 4)
            .collect::<String>();
        title.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        Self {
            name: if name.is_empty() { "rows".to_owned() } else { name },
            title: if title.is_empty() { "Rows".to_owned() } else { title },
            key: key.iter().map(|column| column.name.clone()).collect(),
            title_column: title_column.map(|column| column.name.clone()),
            shown: shown.iter().map(|column| column.name.clone()).collect(),
            with_search: true,
            ..Self::default()
        }
    }
}
