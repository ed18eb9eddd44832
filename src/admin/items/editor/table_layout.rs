//! The declaration of a table's fields.

use super::layouts::{
    AUDIENCE, COLLECTIONS, FOLDER, ICONS, LAST_MODIFIED, LOCKED, MAX_BYTES, MAX_ROWS, PRIORITY, RECORD_ARGUMENTS,
    TIMEOUT, TITLE, TTL, one,
};
use crate::web::form::{
    control::Control::{Check, Choice, Commas, Line, Options, Source, Text},
    layout::{Field, FormLayout, FormPart, Group},
};

const COLUMNS: Group = Group {
    key: "columns",
    legend: "Columns",
    hint: "The model can use only the columns that are shown. The key tells one row from another, and stands in \
           its address.",
    noun: "column",
    can_add: false,
    fields: &[
        Field::new("name", "Column", Line),
        Field::new("shown", "Shown", Check(false)),
        Field::new("key", "Part of the key", Check(false)),
        Field::new("description", "Description", Line),
    ],
    ..Group::PLAIN
};

const LINKS: Group = Group {
    key: "links",
    legend: "Links",
    hint: "A link leads from each row to one row of another table, as from an order to its customer.",
    noun: "link",
    required_key: Some("column"),
    fields: &[
        Field::new("column", "From the column", Options("linking")),
        Field::new("to", "To the table", Options("tables")),
        Field::new("name", "Name of the link", Line),
        Field::new("back", "Its name as seen from the other table", Line)
            .hint("Left empty, it is this table's name.")
            .rare(),
    ],
    ..Group::PLAIN
};

const FILTERS: Group = Group {
    key: "only",
    legend: "Who gets which rows",
    hint: "Without a filter, every caller gets every row. Owners give callers their values under Connect and Settings.",
    noun: "filter",
    required_key: Some("column"),
    fields: &[
        Field::new("column", "Only rows where", Options("paths")),
        Field::new("value", "Equals the caller's", Options("caller")),
    ],
    ..Group::PLAIN
};

pub const TABLE: FormLayout = FormLayout {
    main: &[
        TITLE,
        one(Field::new("description", "Description", Text(2))
            .hint("The model reads this. Say what one row is, and name the units.")),
        FormPart::Group(COLUMNS),
        one(Field::new("label", "Name each row by", Options("label"))),
        FormPart::Group(LINKS),
        FormPart::Group(FILTERS),
        one(Field::new("shared", "Shared: every follower may get the same rows", Check(false))
            .hint("For a table that is no one tenant's, such as a list of countries. Any other needs a filter by tenant.")
            .for_libraries()),
    ],
    advanced: &[
        one(Field::new("name", "Short name", Line).hint("What the model calls the table: A-Z, a-z, 0-9, _ and -.")),
        one(Field::new(
            "listed",
            "Show its rows in apps' lists",
            Choice(&[("", "If it has at most 500"), ("true", "Yes"), ("false", "No")]),
        )),
        one(Field::new("listOrder", "Order of the listing", Commas)
            .hint("Its columns. A - before one puts the highest first.")),
        one(Field::new("uriTemplate", "Address of a row", Line)
            .hint("With a {variable} for each column of the key. Left empty, it is made for you.")),
        one(Field::new("source", "Source", Source).for_developers()),
        one(Field::new("table", "Table in the source", Line).for_developers()),
        FOLDER, COLLECTIONS, LOCKED, RECORD_ARGUMENTS, AUDIENCE,
        PRIORITY,
        LAST_MODIFIED,
        TTL,
        MAX_ROWS,
        MAX_BYTES,
        TIMEOUT,
        ICONS,
    ],
};
