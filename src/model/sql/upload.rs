//! Uploaded spreadsheets: the options for reading one, and the report of what was found in it.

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

/// The user's options for reading a spreadsheet. Anything left unset is worked out from the file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadChoices {
    /// The type chosen for each column, by the column's `key`.
    pub types: BTreeMap<String, SheetType>,
    pub dates: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    pub encoding: Option<String>,
    pub footer: Option<Footer>,
    /// Whether hidden sheets, rows and columns are taken too.
    pub includes_hidden: bool,
    /// The number of each table's header row, counted from 1, by table name. The empty name means the first table.
    pub header_rows: BTreeMap<String, usize>,
    /// The new heading of each renamed column, by its key in the previous upload.
    pub renamed: BTreeMap<String, String>,
    pub earlier: Remembered,
}

/// How the previous upload was read. New options, and whatever the new file makes clear by itself, take precedence.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    pub dates: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
    pub header_rows: BTreeMap<String, usize>,
    /// Each column's heading by its key, in the sheet's order.
    pub headings: IndexMap<String, String>,
}

impl ReadChoices {
    /// Returns what to remember for the next upload to the same source.
    pub fn remembered(&self, report: &UploadReport) -> Remembered {
        let columns = report.tables.iter().flat_map(|table| &table.columns);
        Remembered {
            dates: self.dates.or(self.earlier.dates),
            decimal: self.decimal.or(self.earlier.decimal),
            header_rows: self.header_rows.clone(),
            headings: columns
                .map(|column| (column.key.clone(), column.heading.clone()))
                .collect(),
        }
    }
}

/// What reading a spreadsheet found.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct UploadReport {
    pub tables: Vec<SheetTable>,
    /// Sheets whose headings were not found, each with its name as a table and the reason.
    pub unread: Vec<(String, String)>,
    /// Notes for the user on what was decided or left out.
    pub notes: Vec<String>,
    /// The issues that the user must resolve before the file can be saved, each with its message.
    pub ambiguities: Vec<(Ambiguity, String)>,
    /// The encoding, if it was guessed. This and the next two fields tell which further options would have an effect.
    pub guessed_encoding: Option<String>,
    pub has_footer: bool,
    pub has_hidden: bool,
}

/// Why a column cannot be read until the user makes a choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ambiguity {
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
    /// The column's name, prefixed in a workbook with the table's name and a dot.
    pub key: String,
    pub heading: String,
    pub kind: SheetType,
    pub guess: SheetType,
}

/// The metadata that is stored with an uploaded source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upload {
    /// The id of the upload's SQLite database among the store's files. `size` is the size of that database.
    pub file: String,
    pub size: u64,
    pub original_name: String,
    pub uploaded_at: i64,
    /// The column types that the user chose, which also apply to the next upload.
    pub types: BTreeMap<String, SheetType>,
    #[serde(default)]
    pub remembered: Remembered,
}
