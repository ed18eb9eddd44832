//! The page that previews an uploaded spreadsheet or SQLite file, and then saves it as a source.

use askama::Template;
use axum::http::StatusCode;
use bytes::Buf;
use clap::ValueEnum;

use crate::{
    model::{
        sql::upload::{Ambiguity, DateOrder, DecimalMark, Footer, ReadChoices, Remembered, SheetColumn, SheetType},
        text::names,
        timestamp::Timestamp,
        validation::ValidationError,
    },
    service::{FileUpload, LostColumn, ServiceError, UploadPreview},
    store::digest,
    web::{
        CurrentWorkspace, FieldView, Flash, FormData, FormState, Layout, PageError, PageResult, Section, page,
        sentence, split_invalid,
    },
};

const ENCODINGS: [(&str, &str); 15] = [
    ("windows-1252", "Western European"),
    ("windows-1250", "Central European"),
    ("iso-8859-2", "Central European (ISO)"),
    ("windows-1251", "Cyrillic"),
    ("windows-1253", "Greek"),
    ("windows-1254", "Turkish"),
    ("windows-1255", "Hebrew"),
    ("windows-1256", "Arabic"),
    ("windows-1257", "Baltic"),
    ("windows-874", "Thai"),
    ("macintosh", "Western European (Mac)"),
    ("shift_jis", "Japanese"),
    ("gbk", "Simplified Chinese"),
    ("big5", "Traditional Chinese"),
    ("euc-kr", "Korean"),
];

#[derive(Template)]
#[template(path = "sources/upload.html")]
struct UploadPage {
    layout: Layout,
    form: FormState,
    examined: Option<UploadPreview>,
}

fn value_name(value: &impl ValueEnum) -> String {
    value
        .to_possible_value()
        .map(|value| value.get_name().to_owned())
        .unwrap_or_default()
}

/// Returns a tag for the existing file that the preview says it will replace, so that no other file is replaced unseen.
fn replaced_file_tag(examined: &UploadPreview) -> String {
    examined
        .replaces
        .as_ref()
        .map(|old| digest(&old.file))
        .unwrap_or_default()
}

impl UploadPage {
    /// Returns the messages about one kind of ambiguity in the file.
    fn ambiguities(&self, about: Ambiguity) -> Vec<&str> {
        let ambiguities = self.examined.iter().flat_map(|examined| &examined.report.ambiguities);
        ambiguities
            .filter(|(ambiguity, _)| *ambiguity == about)
            .map(|(_, message)| message.as_str())
            .collect()
    }

    /// Returns the questions about date order and decimal mark. Each is shown while the file is ambiguous, and stays
    /// once it has been answered.
    fn questions(&self) -> Vec<FieldView> {
        let dates = [
            (value_name(&DateOrder::DayFirst), "Day first: 01/02 is 1 February"),
            (value_name(&DateOrder::MonthFirst), "Month first: 01/02 is January 2"),
            (value_name(&DateOrder::YearFirst), "Year first: 26/03/15 is in 2026"),
        ];
        let marks = [
            (value_name(&DecimalMark::Point), "A point: 1,234.50"),
            (value_name(&DecimalMark::Comma), "A comma: 1.234,50"),
        ];
        let ask =
            |ambiguity: Ambiguity, name: &str, label: &str, answers: &[(String, &str)], earlier: Option<String>| {
                let as_before = answers.iter().find(|(value, _)| Some(value) == earlier.as_ref());
                let unchosen = as_before.map_or("Choose".to_owned(), |(_, label)| format!("As last time. {label}"));
                let options = answers
                    .iter()
                    .map(|(value, label)| (value.clone(), (*label).to_owned()));
                let options = [(String::new(), unchosen)].into_iter().chain(options);
                let error = self.ambiguities(ambiguity).first().map(|message| (*message).to_owned());
                let field = FieldView {
                    error,
                    ..self.form.field(name, label).options(options)
                };
                (field.error.is_some() || !field.value.is_empty() || earlier.is_some()).then_some(field)
            };
        let earlier = self.examined.as_ref().map(|examined| &examined.choices.earlier);
        let questions = [
            ask(
                Ambiguity::Dates,
                "dates",
                "How are dates written?",
                &dates,
                earlier.and_then(|earlier| earlier.dates.as_ref().map(value_name)),
            ),
            ask(
                Ambiguity::Decimal,
                "decimal",
                "What stands before a fraction?",
                &marks,
                earlier.and_then(|earlier| earlier.decimal.as_ref().map(value_name)),
            ),
        ];
        questions.into_iter().flatten().collect()
    }

    /// Returns the options for reading the file. Each is shown if it would change something, and stays once it is set.
    fn options(&self) -> Vec<FieldView> {
        let report = self.examined.as_ref().map(|examined| &examined.report);
        let guess = report.and_then(|report| report.guessed_encoding.as_ref());
        let guessed = guess.map_or("Found by itself".to_owned(), |name| format!("{name} (guessed)"));
        let encodings = [("", guessed.as_str())].into_iter().chain(ENCODINGS);
        let footers = [
            ("", "Left out if they add up"),
            ("keep", "Kept as rows"),
            ("drop", "Left out"),
        ];
        let hidden = [("", "Left out"), ("on", "Included")];
        let offered = [
            (
                guess.is_some(),
                self.form.field("encoding", "Encoding").options(encodings),
            ),
            (
                report.is_some_and(|report| report.has_footer),
                self.form.field("footer", "Totals at the end").options(footers),
            ),
            (
                report.is_some_and(|report| report.has_hidden),
                self.form.field("hidden", "What is hidden").options(hidden),
            ),
        ];
        offered
            .into_iter()
            .filter(|(applies, field)| *applies || !field.value.is_empty())
            .map(|(_, field)| field)
            .collect()
    }

    fn type_field(&self, column: &SheetColumn) -> FieldView {
        let guess = (String::new(), format!("{} (guessed)", column.guess.label()));
        let options = SheetType::value_variants()
            .iter()
            .map(|kind| (value_name(kind), kind.label().to_owned()));
        self.form
            .field(&format!("type.{}", column.key), &column.name)
            .options([guess].into_iter().chain(options))
    }

    fn lost_field(&self, lost: &LostColumn) -> FieldView {
        let headings = lost
            .candidates
            .iter()
            .map(|heading| (heading.as_str(), heading.as_str()));
        let field = self
            .form
            .field(&format!("was.{}", lost.key), &format!("The column {} is now", lost.key));
        field.options([("", "Gone")].into_iter().chain(headings))
    }

    /// Builds the field for the number of a table's heading row. An empty name means the first table.
    fn header_field(&self, table: &str) -> FieldView {
        let label = if table.is_empty() {
            "Row of the headings".to_owned()
        } else {
            format!("Row of the headings in {table}")
        };
        let applied = self
            .examined
            .as_ref()
            .and_then(|examined| examined.choices.header_rows.get(table));
        FieldView {
            placeholder: applied.map_or("Found by itself".to_owned(), |row| format!("{row}, as last time")),
            ..self.form.field(&format!("headings.{table}"), &label).control("number")
        }
    }

    /// Returns one heading-row field for each sheet of a workbook. A SQLite file has no heading rows.
    fn header_fields(&self) -> Vec<FieldView> {
        let Some(UploadPreview { report, .. }) = &self.examined else {
            return vec![self.header_field("")];
        };
        let tables = Vec::from_iter(
            report
                .tables
                .iter()
                .map(|table| &table.name)
                .chain(report.unread.iter().map(|(table, _)| table)),
        );
        let is_named = tables.len() > 1 && self.form.data.filled("headings.").is_none();
        tables
            .iter()
            .enumerate()
            .map(|(index, table)| self.header_field(if index == 0 && !is_named { "" } else { table }))
            .collect()
    }

    fn file_problem(&self) -> Option<String> {
        self.form
            .problem
            .as_ref()
            .filter(|problem| problem.field == "file")
            .map(|problem| sentence(&problem.message))
    }
}

fn choices(form: &FormData, earlier: Remembered) -> ReadChoices {
    let renamed = form.under("was.").filter(|(_, heading)| !heading.is_empty());
    ReadChoices {
        earlier,
        renamed: renamed
            .map(|(key, heading)| (key.to_owned(), heading.replace("\r\n", "\n")))
            .collect(),
        types: form
            .under("type.")
            .filter_map(|(key, kind)| Some((key.to_owned(), SheetType::from_str(kind, false).ok()?)))
            .collect(),
        dates: DateOrder::from_str(form.text("dates"), false).ok(),
        decimal: DecimalMark::from_str(form.text("decimal"), false).ok(),
        encoding: form.filled("encoding").map(str::to_owned),
        footer: Footer::from_str(form.text("footer"), false).ok(),
        includes_hidden: form.filled("hidden").is_some(),
        header_rows: form
            .under("headings.")
            .filter_map(|(table, row)| Some((table.to_owned(), row.trim().parse().ok()?)))
            .collect(),
    }
}

/// Returns the file's bytes. A newly uploaded file is staged for later requests; otherwise the form names a staged one.
async fn file_of(
    ctx: &CurrentWorkspace,
    form: &mut FormData,
) -> Result<Result<bytes::Bytes, ValidationError>, PageError> {
    let (services, actor) = (ctx.services(), &ctx.actor);
    let Some(file) = form.files.pop() else {
        return split_invalid(services.sources.staged_upload(actor, form.text("staged")).await);
    };
    let stem = names::from_title_or(file.name.rsplit_once('.').map_or(&file.name, |(stem, _)| stem), "data");
    let name = form.filled("name").unwrap_or(&stem).to_owned();
    form.set("name", name);
    form.set("file_name", file.name);

    Ok(
        split_invalid(services.sources.stage_upload(actor, file.bytes.clone()).await)?.map(|id| {
            form.set("staged", id);
            file.bytes
        }),
    )
}

async fn finish(ctx: &CurrentWorkspace, name: &str, examined: &UploadPreview) -> PageResult {
    let (flash, path) = match examined.tables.as_slice() {
        _ if examined.replaces.is_some() => (
            Flash {
                warnings: examined.concerns.warnings(),
                ..Flash::new("File replaced.", "")
            },
            "/data".to_owned(),
        ),
        [only] => (
            Flash::new("Uploaded.", "Now choose what apps get of it."),
            super::list::table_path(name, &only.name),
        ),
        _ => (
            Flash::new("Uploaded.", "Now choose which of its tables apps get."),
            super::list::checklist_path(name),
        ),
    };
    ctx.done(flash, &path).await
}

pub async fn submit(ctx: CurrentWorkspace, mut form: FormData) -> PageResult {
    let (services, actor) = (ctx.services(), &ctx.actor);
    let bytes = match file_of(&ctx, &mut form).await? {
        Ok(bytes) => bytes,
        Err(problem) => return ctx.done(Flash::failure(sentence(&problem.message)), "/data").await,
    };
    let name = form.text("name").trim().to_owned();
    let ReadChoices { types, earlier, .. } = services.sources.earlier_choices(actor, &name).await?;
    if form.text("chosen_for") != name {
        for (key, kind) in types {
            let field = format!("type.{key}");
            if form.filled(&field).is_none() {
                form.set(field, value_name(&kind));
            }
        }
        form.set("chosen_for", &name);
    }
    let upload = FileUpload {
        source: &name,
        file_name: form.text("file_name"),
        choices: choices(&form, earlier),
    };
    let (examined, mut problem) =
        match split_invalid(services.sources.examine(actor, &upload, Box::new(bytes.reader())).await)? {
            Ok(examined) => (Some(examined), None),
            Err(problem) => (None, Some(problem)),
        };
    if let Some(examined) = examined
        .as_ref()
        .filter(|examined| form.text("action") == "save" && examined.report.ambiguities.is_empty())
    {
        let matches_preview = replaced_file_tag(examined) == form.text("_seen");
        let saved = if matches_preview {
            services.sources.keep_upload(actor, &upload, examined).await
        } else {
            Err(ServiceError::PreconditionFailed)
        };
        problem = match saved {
            Ok(()) => return finish(&ctx, &name, examined).await,
            Err(ServiceError::PreconditionFailed | ServiceError::Unconfirmed(_)) => Some(ValidationError::new(
                "file",
                "nothing was saved, since it would now do something other than you were shown. Check it again",
            )),
            Err(error) => split_invalid(Err::<(), _>(error))?.err(),
        };
    }
    form.set("_seen", examined.as_ref().map(replaced_file_tag).unwrap_or_default());
    let status = if problem.is_some() {
        StatusCode::UNPROCESSABLE_ENTITY
    } else {
        StatusCode::OK
    };
    let layout = ctx.layout(Section::Data, "Check the upload").await?;
    page(
        status,
        &UploadPage {
            layout,
            form: FormState { data: form, problem },
            examined,
        },
    )
}
