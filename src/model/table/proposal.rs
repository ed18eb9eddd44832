//! What Lectern makes of a table's own names: which columns to show, and names for the item, its rows and its links.

use std::collections::HashSet;

use super::shape::{TableShape, TypedColumn};
use crate::model::{
    sql::{
        data_type::DataType,
        table::{ForeignKey, ROW_NUMBER},
    },
    text::names,
};

/// A table with more rows than this stays out of `resources/list`, unless its item says otherwise.
pub const MAX_LISTED_ROWS: usize = 500;
/// This is below the limit on names, to leave room for a number.
const MAX_NAME_CHARS: usize = 50;

/// Splits an identifier such as `OrderLine`, `order_line` or `APIKey` into lower-case words.
pub fn words(identifier: &str) -> Vec<String> {
    let letters = Vec::from_iter(identifier.chars());
    let mut spaced = String::new();
    for (index, &letter) in letters.iter().enumerate() {
        let ends_capitals =
            spaced.ends_with(char::is_uppercase) && letters.get(index + 1).is_some_and(|next| next.is_lowercase());
        if letter.is_uppercase() && (spaced.ends_with(char::is_lowercase) || ends_capitals) {
            spaced.push(' ');
        }
        spaced.push(if names::is_identifier_part(letter) && letter != '_' {
            letter
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

pub fn looks_secret(column: &str) -> bool {
    let words = words(column);
    let joined = words.concat();
    let marks = [
        "password",
        "passwd",
        "passphrase",
        "apikey",
        "privatekey",
        "accesskey",
        "secretkey",
    ];
    marks.iter().any(|mark| joined.contains(mark))
        || words
            .iter()
            .any(|word| ["secret", "token", "hash", "pwd"].contains(&word.as_str()))
}

/// Yields the columns that are shown unless the item says otherwise.
pub fn usual_columns(shape: &TableShape) -> impl Iterator<Item = &TypedColumn> + Clone {
    let is_row_number = |column: &TypedColumn| shape.has_row_numbers && column.name == ROW_NUMBER;
    let is_usual = move |column: &&TypedColumn| {
        column.declared != DataType::Bytes && !looks_secret(&column.name) && !is_row_number(column)
    };
    shape.columns.iter().filter(is_usual)
}

/// Returns the column that most likely names a row.
pub fn label(shape: &TableShape, key: &[String]) -> Option<String> {
    let texts = || usual_columns(shape).filter(|column| column.data_type == DataType::Text);
    let named = |names: &[&str]| texts().find(|column| names.contains(&words(&column.name).concat().as_str()));
    let ends_in_a_name = |column: &&TypedColumn| {
        let last = words(&column.name).pop().unwrap_or_default();
        ["name", "title", "subject", "label"].contains(&last.as_str())
    };
    let found = named(&["name", "fullname", "displayname"])
        .or_else(|| named(&["lastname", "surname"]))
        .or_else(|| texts().find(ends_in_a_name))
        .or_else(|| texts().find(|column| !key.contains(&column.name) && !column.nullable))
        .or_else(|| texts().find(|column| !key.contains(&column.name) && shape.has_row_numbers));
    found.map(|column| column.name.clone())
}

/// Joins words into a name in ASCII that starts with a letter, as in `order_line`.
fn snake_case(words: &[String], fallback: &str) -> String {
    let name = names::from_title(&words.join(" ")).replace('-', "_");
    let name = String::from_iter(name.chars().take(MAX_NAME_CHARS));
    match name.chars().next() {
        Some(first) if first.is_alphabetic() => name,
        Some(_) => format!("{fallback}_{name}"),
        None => fallback.to_owned(),
    }
}

/// Adds `name` to the taken names, with a number if it is there already, and returns what was added.
pub fn take_free(name: String, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    let mut candidates = [name.clone()].into_iter().chain(numbered);
    candidates.find(|free| taken.insert(free.clone())).unwrap_or_default()
}

pub fn item_name(table: &str) -> String {
    snake_case(&words(table), "rows")
}

pub fn title(table: &str) -> String {
    let text = words(table).join(" ");
    let mut letters = text.chars().take(names::MAX_LINE_CHARS - 2);
    match letters.next() {
        Some(first) => first.to_uppercase().chain(letters).collect(),
        None => "Rows".to_owned(),
    }
}

/// Names a link after its column without the "id" or "code". A column that is only the other table's key, as `sku` is,
/// says nothing of where it leads, so then the link is named after that table.
pub fn link_name(columns: &[String], table: &str, targets: &[String]) -> String {
    let [column] = columns else { return item_name(table) };
    let mut stem = words(column);
    let had_id = stem
        .pop_if(|last| ["id", "code", "number", "key", "no"].contains(&last.as_str()))
        .is_some();
    if stem.is_empty() || (!had_id && columns == targets) {
        item_name(table)
    } else {
        snake_case(&stem, "link")
    }
}

/// Returns the table's foreign keys, each with the name of its link.
pub fn foreign_links(shape: &TableShape) -> Vec<(String, &ForeignKey)> {
    let mut taken = HashSet::new();
    let name = |key: &ForeignKey| link_name(&key.columns, &key.table.name, &key.targets);
    shape
        .foreign_keys
        .iter()
        .map(|key| (take_free(name(key), &mut taken), key))
        .collect()
}

/// Returns the address of a table's rows, such as `shop://order_line/{order_id}/{sku}`.
pub fn uri_template(source: &str, item: &str, key: &[String]) -> String {
    let scheme = names::from_title(&source.replace('_', " "));
    let prefix = if scheme.starts_with(char::is_alphabetic) {
        ""
    } else {
        "data"
    };
    // A listing gives these three columns a meaning of their own.
    let mut taken = HashSet::from(["name", "title", "description"].map(str::to_owned));
    let variable = |column: &String| {
        let name = snake_case(&words(column), "key");
        let is_reserved = name.starts_with("caller") || ["name", "title", "description"].contains(&name.as_str());
        let name = if is_reserved { format!("key_{name}") } else { name };
        format!("/{{{}}}", take_free(name, &mut taken))
    };
    format!(
        "{prefix}{scheme}://{item}{}",
        String::from_iter(key.iter().map(variable))
    )
}
