//! The controls of "Ask the table", and the query that they stand for. Each list of controls ends in a blank one.

use serde_json::{Value, json};

use crate::{
    model::{
        sql::{data_type::Family, period::Unit},
        table::{exposed::ExposedTable, relations::Reach},
    },
    web::{FieldView, FormData},
};

const MAX_ENTRIES: usize = 8;
/// The lists offer the columns of tables that are up to this many links away, and no more than this many in all.
const LINK_DEPTH: usize = 2;
const MAX_PATHS: usize = 400;
const OPERATORS: [(&str, &str); 14] = [
    ("=", "is"),
    ("!=", "is not"),
    ("<", "is below"),
    ("<=", "is at most"),
    (">", "is above"),
    (">=", "is at least"),
    ("contains", "contains"),
    ("starts_with", "starts with"),
    ("in", "is one of (a; b)"),
    ("not_in", "is none of (a; b)"),
    ("is_null", "is empty"),
    ("not_null", "is not empty"),
    ("some", "has linked rows"),
    ("none", "has no linked rows"),
];
const FUNCTIONS: [(&str, &str); 7] = [
    ("", "Nothing"),
    ("count", "Count"),
    ("count_distinct", "Count of different"),
    ("sum", "Sum"),
    ("avg", "Average"),
    ("min", "Lowest"),
    ("max", "Highest"),
];

pub struct Controls {
    pub search: FieldView,
    pub conditions: Vec<[FieldView; 3]>,
    pub groups: Vec<FieldView>,
    pub measures: Vec<[FieldView; 2]>,
    pub columns: Vec<FieldView>,
    pub order: [FieldView; 3],
}

/// Returns the paths that start at a table, the shortest first, each with the family of its type.
fn paths(reach: Reach<'_>, table: &ExposedTable) -> Vec<(String, Family)> {
    let (mut found, mut tables) = (Vec::new(), vec![(String::new(), table)]);
    for _ in 0..=LINK_DEPTH {
        for (prefix, table) in std::mem::take(&mut tables) {
            if found.len() >= MAX_PATHS {
                break;
            }
            found.extend(
                table
                    .columns
                    .iter()
                    .map(|column| (format!("{prefix}{}", column.name), column.data_type.family())),
            );
            let links = reach.links(table).filter(|link| !link.is_many);
            tables.extend(links.map(|link| (format!("{prefix}{}.", link.name), &*link.to)));
        }
    }
    found
}

/// Returns the values of each entry of a list whose first control is filled in.
fn entries<'a, const N: usize>(form: &'a FormData, list: &str, keys: [&str; N]) -> Vec<[&'a str; N]> {
    let entry = |index: usize| keys.map(|key| form.text(&format!("{list}[{index}].{key}")));
    (0..MAX_ENTRIES)
        .map(entry)
        .filter(|values| values.first().is_some_and(|first| !first.is_empty()))
        .collect()
}

/// Draws the entries again, and a blank one after them.
fn drawn<const N: usize, T>(entries: &[[&str; N]], draw: impl Fn(usize, [&str; N]) -> T) -> Vec<T> {
    let all = entries.iter().copied().chain([[""; N]]).take(MAX_ENTRIES);
    all.enumerate().map(|(index, values)| draw(index, values)).collect()
}

fn select(name: &str, label: &str, chosen: &str, none: &str, names: &[String]) -> FieldView {
    let options = names.iter().map(|name| (name.as_str(), name.as_str()));
    FieldView::new(name, label, chosen).options([("", none)].into_iter().chain(options))
}

fn condition(&[column, op, value]: &[&str; 3]) -> Value {
    match op {
        "is_null" | "not_null" | "some" | "none" => json!({"column": column, "op": op}),
        "in" | "not_in" => {
            json!({"column": column, "op": op, "value": Value::from_iter(value.split(';').map(str::trim))})
        }
        _ => json!({"column": column, "op": op, "value": value.trim()}),
    }
}

fn measure(&[function, column]: &[&str; 2]) -> Value {
    match column {
        "" => json!({"fn": function, "as": function}),
        _ => json!({"fn": function, "column": column, "as": format!("{function} of {column}")}),
    }
}

impl Controls {
    /// Returns the controls as they are to be shown again, and the arguments of `query_table`.
    pub fn read(reach: Reach<'_>, table: &ExposedTable, form: &FormData) -> (Self, Value) {
        let paths = paths(reach, table);
        let plain = Vec::from_iter(paths.iter().map(|(path, _)| path.clone()));
        let many = reach
            .links(table)
            .filter(|link| link.is_many)
            .map(|link| link.name.clone());
        let testable = Vec::from_iter(plain.iter().cloned().chain(many));
        let groupable = Vec::from_iter(paths.iter().flat_map(|(path, family)| match family {
            Family::Time => Vec::from(Unit::ALL.map(|unit| format!("{path}:{}", unit.as_str()))),
            _ => vec![path.clone()],
        }));

        let conditions = entries(form, "where", ["column", "op", "value"]);
        let (groups, columns) = (entries(form, "group", ["column"]), entries(form, "show", ["column"]));
        let mut measures = entries(form, "measure", ["fn", "column"]);
        if measures.is_empty() && !groups.is_empty() {
            measures.push(["count", ""]);
        }
        let measured = Vec::from_iter(measures.iter().map(measure));
        let sortable = match measured.is_empty() {
            true => plain.clone(),
            false => {
                let names = measured.iter().filter_map(|measure| measure["as"].as_str());
                names.chain(groups.concat()).map(str::to_owned).collect()
            }
        };
        // What was sorted by may be gone with the last change of the groups.
        let sort = Some(form.text("sort")).filter(|sort| sortable.iter().any(|known| known == sort));
        let is_by_period = groups
            .concat()
            .iter()
            .any(|group| !plain.iter().any(|path| path == group));
        let order = match (sort, measured.first()) {
            (Some(sort), _) => Some(format!("{}{sort}", form.text("direction"))),
            (None, Some(first)) if !groups.is_empty() && !is_by_period => {
                first["as"].as_str().map(|name| format!("-{name}"))
            }
            (None, _) => None,
        };

        let mut query = json!({
            "table": table.name(),
            "columns": measured.is_empty().then(|| columns.concat()),
            "where": Value::from_iter(conditions.iter().map(condition)),
            "search": form.filled("search"),
            "group_by": groups.concat(),
            "measures": measured,
            "order_by": Value::from_iter(order),
            "limit": form.number("limit"),
        });
        if let Some(keys) = query.as_object_mut() {
            keys.retain(|_, value| !value.is_null() && *value != json!([]));
        }
        let controls = Self {
            search: FieldView::new("search", "Words in the row", form.text("search")),
            conditions: drawn(&conditions, |index, [column, op, value]| {
                [
                    select(
                        &format!("where[{index}].column"),
                        "Only rows where",
                        column,
                        "Any row",
                        &testable,
                    ),
                    FieldView::new(&format!("where[{index}].op"), "Test", op).options(OPERATORS),
                    FieldView::new(&format!("where[{index}].value"), "Value", value),
                ]
            }),
            groups: drawn(&groups, |index, [path]| {
                select(
                    &format!("group[{index}].column"),
                    if index == 0 { "Group by" } else { "And by" },
                    path,
                    "Nothing",
                    &groupable,
                )
            }),
            measures: drawn(&measures, |index, [function, column]| {
                [
                    FieldView::new(&format!("measure[{index}].fn"), "Measure", function).options(FUNCTIONS),
                    select(&format!("measure[{index}].column"), "Of", column, "Rows", &plain),
                ]
            }),
            columns: match measures.is_empty() {
                true => drawn(&columns, |index, [path]| {
                    select(
                        &format!("show[{index}].column"),
                        "Show",
                        path,
                        if index == 0 { "All its columns" } else { "No more" },
                        &plain,
                    )
                }),
                false => Vec::new(),
            },
            order: [
                select("sort", "Sort by", sort.unwrap_or_default(), "As usual", &sortable),
                FieldView::new("direction", "Direction", form.text("direction"))
                    .options([("", "Rising"), ("-", "Falling")]),
                FieldView::new("limit", "At most", form.text("limit")).options([
                    ("", "50 rows"),
                    ("10", "10 rows"),
                    ("5", "5 rows"),
                    ("1", "1 row"),
                ]),
            ],
        };
        (controls, query)
    }
}
