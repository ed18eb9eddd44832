//! Uploaded spreadsheets: what a person can say about one, and what was found in it.

use std::collections::BTreeMap;

use clap::ValueEnum;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum SheetType {
    Text,
    Integer,
    Number,
    Date,
}

impl SheetType {
    pub fn label(self) -> &'static str {
        ["Text", "Whole number", "Number", "Date"][self as usize]
    }
}

/// How to read 01/02/03.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "these are the words of the flag and the API")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    YearFirst,
}

/// What becomes of last rows that look like totals or remarks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Footer {
    Keep,
    Drop,
}

/// What stands before the fraction of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DecimalMark {
    Point,
    Comma,
}

/// What is not said here is worked out from the file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choices {
    /// By `SheetColumn::key`.
    pub types: BTreeMap<String, SheetType>,
    pub dates: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    pub encoding: Option<String>,
    pub footer: Option<Footer>,
    /// Whether hidden sheets, rows and columns are taken too.
    pub includes_hidden: bool,
    /// Counted from 1, by the table's name. The empty name is the first table.
    pub header_rows: BTreeMap<String, usize>,
    /// For a column of the last edition, by its key: the heading that it has now.
    pub renamed: BTreeMap<String, String>,
    pub earlier: Remembered,
}

/// How the last edition was read. What is said now, and what the new file shows by itself, come first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    pub dates: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    pub header_rows: BTreeMap<String, usize>,
    /// Each column's heading by its key, in the sheet's order.
    pub headings: IndexMap<String, String>,
}

impl Choices {
    /// What to keep for the next edition.
    pub fn remembered(&self, report: &Report) -> Remembered {
        let columns = report.tables.iter().flat_map(|table| &table.columns);
        Remembered {
            dates: self.dates.or(self.earlier.dates),
            decimal: self.decimal.or(self.earlier.decimal),
            header_rows: self.header_rows.clone(),
            headings: columns.map(|column| (column.key.clone(), column.heading.clone())).collect(),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub tables: Vec<SheetTable>,
    /// Sheets whose headings were not found, each with its name as a table and the reason.
    pub unread: Vec<(String, String)>,
    /// What was decided or left out, which the person may want to know.
    pub notes: Vec<String>,
    /// What must be settled before the file can be kept.
    pub doubts: Vec<(Doubt, String)>,
    /// These three say which further choices would change anything.
    pub guessed_encoding: Option<String>,
    pub has_footer: bool,
    pub has_hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubt {
    Dates,
    Decimal,
    /// A value does not fit the type that was chosen.
    Type,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SheetTable {
    pub name: String,
    pub columns: Vec<SheetColumn>,
    pub rows: usize,
    pub sample: Vec<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SheetColumn {
    pub name: String,
    /// The name, and in a workbook the table's and a dot before it.
    pub key: String,
    pub heading: String,
    pub kind: SheetType,
    pub guess: SheetType,
}

/// What is kept with an uploaded source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upload {
    /// The id of its database among the store's files, and the size of that.
    pub file: String,
    pub size: u64,
    pub original_name: String,
    pub uploaded_at: i64,
    /// The types that were chosen. They hold for the next edition too.
    pub types: BTreeMap<String, SheetType>,
    #[serde(default)]
    pub remembered: Remembered,
}
