//! The `source upload` command, which makes a source from a spreadsheet or a SQLite file.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::context::{Context, Done, open_file, say, warn};
use crate::{
    formats::{encoding_name, spreadsheet::SAY_WHICH_ROW},
    model::{
        limits::Limits,
        sql::upload::{Ambiguity, DateOrder, DecimalMark, Footer, ReadChoices, SheetType},
        text::names,
    },
    service::FileUpload,
};

#[derive(Args)]
pub struct Upload {
    /// What items call it
    name: String,
    /// CSV, TSV, an Excel or OpenDocument workbook, or SQLite
    file: PathBuf,
    /// The workspace
    #[arg(long, value_name = "W")]
    workspace: String,
    /// How to read 01/02/03, where the file does not show it
    #[arg(long)]
    dates: Option<DateOrder>,
    /// What stands before a fraction, where the file does not show it
    #[arg(long)]
    decimal: Option<DecimalMark>,
    /// The encoding of a CSV file, such as windows-1250 [default: guessed]
    #[arg(long, value_name = "NAME", value_parser = encoding_name)]
    encoding: Option<String>,
    /// What becomes of last rows that look like totals or remarks [default: totals are dropped if they add up]
    #[arg(long)]
    footer: Option<Footer>,
    /// Take hidden sheets, rows and columns too
    #[arg(long)]
    include_hidden: bool,
    /// The row of the headings, in the first sheet unless one is named; may be repeated [default: found by itself]
    #[arg(long, value_name = "[SHEET=]NUMBER", value_parser = header_row)]
    header_row: Vec<(String, usize)>,
    /// text, integer, number or date, for a column, or SHEET.COLUMN in a workbook; may be repeated, and is remembered
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = column_type)]
    types: Vec<(String, SheetType)>,
    /// Keep a column's name though its heading has changed, as in price="Unit price"; may be repeated
    #[arg(long, value_name = "COLUMN=HEADING", value_parser = renamed_column)]
    renamed: Vec<(String, String)>,
}

fn renamed_column(text: &str) -> Result<(String, String), &'static str> {
    let (column, heading) = text.split_once('=').ok_or("write a column, = and its new heading")?;
    Ok((column.to_lowercase(), heading.to_owned()))
}

fn column_type(text: &str) -> Result<(String, SheetType), &'static str> {
    let pair = text
        .rsplit_once('=')
        .and_then(|(column, kind)| Some((column.to_lowercase(), SheetType::from_str(kind, true).ok()?)));
    pair.ok_or("write a column, = and one of text, integer, number and date")
}

fn header_row(text: &str) -> Result<(String, usize), &'static str> {
    let (sheet, number) = text.rsplit_once('=').unwrap_or(("", text));
    Ok((
        names::identifier_from(&sheet.to_lowercase()),
        number.parse().map_err(|_| "write a row's number")?,
    ))
}

/// Adds the name of the command-line flag to a message that asks for the row of the headings.
fn with_flag(message: String) -> String {
    if message.ends_with(SAY_WHICH_ROW) {
        format!("{message} with --header-row")
    } else {
        message
    }
}

impl Upload {
    pub async fn run(self, context: &Context) -> Done {
        let (services, within) = (&context.node.services, context.enter(&self.workspace).await?);
        let path = self.file.display();
        let file = open_file(&self.file, &services.limits).map_err(|error| format!("{path}: {error}"))?;
        if std::fs::metadata(format!("{path}-wal")).is_ok_and(|log| log.len() > 0) {
            return Err(format!("{path}-wal holds changes that the file lacks; close the database, or upload a copy made with VACUUM INTO").into());
        }
        let ReadChoices { mut types, earlier, .. } = services.sources.earlier_choices(&within, &self.name).await?;
        types.extend(self.types.iter().cloned());
        let upload = FileUpload {
            source: &self.name,
            file_name: &self.file.file_name().unwrap_or_default().to_string_lossy(),
            choices: ReadChoices {
                types,
                dates: self.dates,
                decimal: self.decimal,
                encoding: self.encoding.clone(),
                footer: self.footer,
                includes_hidden: self.include_hidden,
                header_rows: self.header_row.iter().cloned().collect(),
                renamed: self.renamed.iter().cloned().collect(),
                earlier,
            },
        };
        let examined = services
            .sources
            .examine(&within, &upload, Box::new(file))
            .await
            .map_err(|error| with_flag(Limits::with_flag(error.reason(), &error)))?;
        let report = &examined.report;
        let keys = Vec::from_iter(
            report
                .tables
                .iter()
                .flat_map(|table| &table.columns)
                .map(|column| column.key.as_str()),
        );
        if let Some((unknown, _)) = self.types.iter().find(|(key, _)| !keys.contains(&key.as_str())) {
            return Err(format!("--type names {unknown}, but the columns are: {}", keys.join(", ")).into());
        }
        if let Some((_, heading)) = self.renamed.iter().find(|(key, _)| !keys.contains(&key.as_str())) {
            return Err(format!("--renamed names the heading {heading}, which the file does not have").into());
        }
        let read = report.tables.iter().map(|table| table.name.as_str());
        let sheets = Vec::from_iter(read.chain(report.unread.iter().map(|(table, _)| table.as_str())));
        if let Some((unknown, _)) = self
            .header_row
            .iter()
            .find(|(sheet, _)| !sheet.is_empty() && !sheets.contains(&&**sheet))
        {
            return Err(format!(
                "--header-row names {unknown}, but the sheets are: {}",
                sheets.join(", ")
            )
            .into());
        }
        if let Some((ambiguity, message)) = report.ambiguities.first() {
            let remedy = match ambiguity {
                Ambiguity::Dates => "Say which with --dates day-first, month-first or year-first.",
                Ambiguity::Decimal => "Say what stands before a fraction with --decimal point or --decimal comma.",
                Ambiguity::Type => "Mend it, or choose another type with --type.",
            };
            return Err(format!("{message} {remedy}").into());
        }
        services.sources.keep_upload(&within, &upload, &examined).await?;

        warn(&Vec::from_iter(
            report
                .unread
                .iter()
                .map(|(table, why)| with_flag(format!("{table} is left out: {why}"))),
        ));
        warn(&report.notes);
        let flag_hints = [
            (report.guessed_encoding.is_some(), "--encoding names another encoding."),
            (report.has_hidden, "--include-hidden takes what is hidden."),
            (
                report.has_footer,
                "--footer keep or --footer drop decides on the last rows.",
            ),
        ];
        warn(&Vec::from_iter(
            flag_hints
                .into_iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, flag)| flag.to_owned()),
        ));
        warn(&examined.concerns.warnings());
        for table in &examined.tables {
            let columns = Vec::from_iter(
                table
                    .columns
                    .iter()
                    .map(|column| format!("{} {}", column.name, column.declared)),
            );
            let rows = report
                .tables
                .iter()
                .find(|read| read.name == table.name)
                .map(|read| format!(": {} rows", read.rows));
            say(format_args!(
                "{} ({}){}",
                table.name,
                columns.join(", "),
                rows.unwrap_or_default()
            ));
        }
        say(format_args!(
            "{} the source {}.",
            if examined.replaces.is_some() {
                "Replaced"
            } else {
                "Added"
            },
            self.name
        ));
        Ok(())
    }
}
