//! What is particular to a table's editor: its form's JSON, and the choices that its source offers.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::json::{entries, remove};
use crate::{
    model::{
        auth::attributes::CALLER_PREFIX,
        item::definition::{Definition, TableItem, TableLink},
        sql::table::{ROW_NUMBER, Table},
        table::proposal,
        validation::{ValidationError, require},
    },
    service::TableChoices,
    web::form::{
        entered::{FormRow, FormValues},
        view::Options,
    },
};

/// The form's JSON keeps what the form was drawn from under this key, to tell afterwards what was left untouched.
const DRAWN: &str = "_drawn";
/// A link's columns stand in one drop-down list, with this between them.
const SEPARATOR: &str = ", ";

fn link_rows(links: &[TableLink]) -> Value {
    let row = |link: &TableLink| {
        let mut row = json!(link);
        row["column"] = link.columns.join(SEPARATOR).into();
        row
    };
    links.iter().map(row).collect()
}

/// Turns the columns, the key, the links and the filters into rows.
pub fn to_rows(json: &mut Value, item: &TableItem) {
    let key = item.key();
    let shown = item.columns().iter().map(|column| {
        json!({"name": column.name, "shown": true, "key": key.contains(&column.name), "description": column.description})
    });
    let hidden = key
        .iter()
        .filter(|name| !item.shows(name))
        .map(|name| json!({"name": name, "key": true}));
    json["columns"] = shown.chain(hidden).collect();
    json["links"] = link_rows(item.links());
    json["only"] = item
        .only
        .iter()
        .map(|(column, value)| json!({"column": column, "value": value}))
        .collect();
    json[DRAWN] = json!({
        "uriTemplate": item.uri_template,
        "foreignLinks": item.links.is_none().then(|| json!([])),

    });
}

/// Adds a row for each column that could be ticked, and writes out the links that follow the foreign keys.
pub fn add_choices(json: &mut Value, choices: &TableChoices) {
    if !json[DRAWN]["foreignLinks"].is_null() {
        json["links"] = link_rows(&choices.links);
        json[DRAWN]["foreignLinks"] = json["links"].clone();
    }
    let (Some(table), Some(rows)) = (&choices.table, json["columns"].as_array_mut()) else {
        return;
    };
    let names = table.columns.iter().map(|column| column.name.as_str());
    let names = Vec::from_iter(names.chain(choices.has_row_numbers.then_some(ROW_NUMBER)));
    let position = |row: &Value| names.iter().position(|name| row["name"] == *name);
    // An order that the item has of its own must survive saving.
    let is_in_order = rows.iter().filter(|row| row["shown"] == true).map(position).is_sorted();
    let missing = Vec::from_iter(names.iter().filter(|name| rows.iter().all(|row| row["name"] != **name)));
    rows.extend(missing.into_iter().map(|name| json!({"name": name})));
    if is_in_order {
        rows.sort_by_cached_key(position);
    }
}

/// Removes the rows' address from a draft if it is the usual one, so that it follows the item's name.
pub fn free_address(json: &mut Value, definition: &Definition) {
    let (Some(item), Some(source)) = (definition.table(), &definition.query.source) else {
        return;
    };
    if item.uri_template == Some(proposal::uri_template(source, definition.name(), item.key())) {
        remove(json, "uriTemplate");
    }
}

/// Turns the rows back into the item's own keys.
pub fn from_rows(json: &mut Value) -> Result<(), ValidationError> {
    let drawn = remove(json, DRAWN).unwrap_or_default();
    let rows = Vec::from_iter(entries(json, "columns").map(Value::take));
    let ticked = |tick: &'static str| rows.iter().filter(move |row| row[tick] == true);
    json["columns"] = ticked("shown")
        .map(|row| json!({"name": row["name"], "description": row["description"]}))
        .collect();

    let key = Vec::from_iter(ticked("key").map(|row| row["name"].clone()));
    let old_key = json["key"].as_array().cloned().unwrap_or_default();
    if key.len() != old_key.len() || key.iter().any(|column| !old_key.contains(column)) {
        json["key"] = key.into();
        if json["uriTemplate"] == drawn["uriTemplate"] {
            remove(json, "uriTemplate");
        }
    }

    let links = remove(json, "links").unwrap_or_else(|| json!([]));
    if links != drawn["foreignLinks"] {
        json["links"] = links;
        entries(json, "links").for_each(|link| link_from_row(link, &rows));
    }

    let mut only = serde_json::Map::new();
    for (index, row) in entries(json, "only").enumerate() {
        let (field, column) = (format!("only[{index}]"), row["column"].as_str().unwrap_or_default());
        require(
            !column.is_empty() && row["value"].is_string(),
            &field,
            "choose both a column and a value of the caller's",
        )?;
        let is_new = only.insert(column.to_owned(), row["value"].take()).is_none();
        require(is_new, &field, "this column has a filter already")?;
    }
    json["only"] = only.into();
    Ok(())
}

fn link_from_row(link: &mut Value, columns: &[Value]) {
    let chosen = remove(link, "column").unwrap_or_default();
    let chosen = chosen.as_str().unwrap_or_default();
    let before = Vec::from_iter(
        link["columns"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str),
    );
    if before.is_empty() || before.join(SEPARATOR) != chosen {
        link["columns"] = match columns.iter().any(|row| row["name"] == chosen) {
            true => json!([chosen]),
            false => chosen.split(SEPARATOR).filter(|name| !name.is_empty()).collect(),
        };
    }
    let to = link["to"].as_str().unwrap_or_default().to_owned();
    if link["name"].is_null() {
        link["name"] = proposal::link_name(&[chosen.to_owned()], &to, &[]).into();
    }
    link["to"] = to.into();
}

/// Returns the options of the editor's drop-down lists.
pub fn options(entered: &FormValues, choices: &TableChoices) -> Options {
    let same = |name: &str| (name.to_owned(), name.to_owned());
    let list = |none: &str, options: Vec<(String, String)>| [vec![(String::new(), none.to_owned())], options].concat();
    let names = entered.rows("columns").iter().map(|row| row.text("name"));
    let columns = Vec::from_iter(
        names
            .filter(|name| *name != ROW_NUMBER || !choices.has_row_numbers)
            .map(same),
    );
    let foreign_keys = choices.table.iter().flat_map(|table| &table.foreign_keys);
    let composite = foreign_keys
        .filter(|key| key.columns.len() > 1)
        .map(|key| same(&key.columns.join(SEPARATOR)));
    let paths = choices.linked_paths.iter().map(|path| same(path));
    let values = choices
        .caller_keys
        .iter()
        .map(|key| (format!("{CALLER_PREFIX}{key}"), key.clone()));
    HashMap::from([
        ("label", list("Its key", columns.clone())),
        (
            "linking",
            list("Choose", columns.iter().cloned().chain(composite).collect()),
        ),
        ("tables", list("Choose", choices.targets.clone())),
        ("paths", list("Choose", columns.into_iter().chain(paths).collect())),
        ("caller", list("Choose", values.collect())),
    ])
}

/// Returns the filters of linked tables that the form has nothing like, each after its index among the missing ones.
pub fn offered_filters<'a>(
    entered: &FormValues,
    choices: &'a TableChoices,
) -> Vec<(usize, &'a (String, String, String))> {
    let is_entered = |value: &String| entered.rows("only").iter().any(|row| row.text("value") == value);
    choices
        .missing_filters
        .iter()
        .enumerate()
        .filter(|(_, (.., value))| !is_entered(value))
        .collect()
}

/// Applies the action `inherit:INDEX`, which adds an offered filter, and ignores any other.
pub fn act(entered: &mut FormValues, choices: &TableChoices, action: &str) {
    let index = action.strip_prefix("inherit:").and_then(|index| index.parse().ok());
    let offered = offered_filters(entered, choices)
        .into_iter()
        .find(|(own, _)| Some(*own) == index);
    if let Some((_, (_, path, value))) = offered {
        let texts = [("column", path.clone()), ("value", value.clone())].into();
        entered.groups.entry("only").or_default().push(FormRow {
            texts,
            ..FormRow::default()
        });
    }
}

/// Returns what stands beside a column's name: its type in the database, or why it is special.
pub fn remark(choices: &TableChoices, column: &str) -> String {
    let declared = |table: &Table| {
        Some(
            table
                .columns
                .iter()
                .find(|known| known.name == column)?
                .declared
                .to_lowercase(),
        )
    };
    match choices.table.as_ref().map(declared) {
        Some(Some(declared)) => declared,
        Some(None) if column == ROW_NUMBER && choices.has_row_numbers => {
            "the row's number, which changes if rows move".to_owned()
        }
        Some(None) => "no longer in the table".to_owned(),
        None => String::new(),
    }
}
