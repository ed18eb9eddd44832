//! The pages that import files, with a preview of what the import would change.

use askama::Template;
use axum::http::StatusCode;
use clap::ValueEnum;

use crate::{
    admin::{
        action,
        item_path::ItemPath,
        items::{
            diff::{Difference, Mark},
            editor,
        },
    },
    formats::{File, Intake, MOST_FILES, Markdown, ReadOptions},
    model::{
        auth::rights::Role,
        item::kind::Kind,
        validation::{Problem, require},
    },
    service::{ImportOptions, ImportReport, Refusal, SameName},
    web::{
        Filled, Flash, FormData, Frame, Inside, PageError, PageResult, Section, Upload, page, sentence, sort_refusal,
    },
};

const MOST_SHOWN: usize = 200;
const MAX_WARNINGS_SHOWN: usize = 10;
const MARKDOWN: [(&str, &str); 3] = [
    ("", "Told apart by themselves"),
    ("prompts", "All prompts"),
    ("documents", "All documents"),
];
const SAME_NAME: [(&str, &str); 3] = [
    ("", "Update it if it came from the same file"),
    ("replace", "Replace it in any case"),
    ("keep-both", "Keep both"),
];
/// If a form has this field, every file is imported as a document.
const AS_DOCUMENTS: &str = "documents";

#[derive(Template)]
#[template(path = "import.html")]
struct ImportPage {
    frame: Frame,
    is_owner: bool,
    may_export: bool,
    upload_limit: usize,
}

#[derive(Template)]
#[template(path = "import_preview.html")]
struct PreviewPage {
    frame: Frame,
    form: Filled,
    report: Result<ImportReport, String>,
    /// The diffs of the first changed items, with one list for each item.
    differences: Vec<Vec<Difference>>,
    has_markdown: bool,
    needs_review: bool,
}

async fn frame(inside: &Inside, title: &str) -> Result<Frame, PageError> {
    inside.actor.require(Role::Editor)?;
    inside
        .frame(
            if inside.is(Role::Owner) {
                Section::Settings
            } else {
                Section::Overview
            },
            title,
        )
        .await
}

pub async fn show(inside: Inside) -> PageResult {
    let import = ImportPage {
        frame: frame(&inside, "Import and export").await?,
        is_owner: inside.is(Role::Owner),
        may_export: inside.is(Role::Developer),
        upload_limit: inside.services().limits.max_upload_bytes,
    };
    page(StatusCode::OK, &import)
}

/// Converts an upload for the importer. A browser names each file of a chosen folder by its path from that folder's
/// parent.
fn file_of(Upload { name, bytes }: Upload) -> File {
    let below = name
        .split_once('/')
        .map(|(_, inner)| inner.rsplit_once('/').map_or("", |(below, _)| below).to_owned());
    let file = File {
        path: name,
        below,
        ..File::default()
    };
    if file.is_readable() || file.below.is_none() {
        File { bytes, ..file }
    } else {
        file
    }
}

fn take_uploaded_files(inside: &Inside, form: &mut FormData) -> Result<Vec<File>, Refusal> {
    inside.actor.require(Role::Editor)?;
    require(
        (1..=MOST_FILES).contains(&form.files.len()),
        "",
        format!("choose 1 to {MOST_FILES} files"),
    )?;
    Ok(std::mem::take(&mut form.files).into_iter().map(file_of).collect())
}

async fn read(inside: &Inside, form: &FormData, files: &[File]) -> Result<Intake, Refusal> {
    let markdown = Markdown::from_str(form.text("markdown"), false).ok();
    let options = ReadOptions {
        markdown,
        encoding: None,
        as_documents: form.is_on(AS_DOCUMENTS),
        party: inside.actor.party(),
    };
    let read = Intake::read(files.to_vec(), &options, &inside.services().limits).await;
    Ok(read.map_err(|why| Problem::new("", why.to_string()))?)
}

async fn run(
    inside: &Inside,
    form: &FormData,
    files: &[File],
    options: ImportOptions<'_>,
) -> Result<ImportReport, Refusal> {
    let same_name = SameName::from_str(form.text("same_name"), false).unwrap_or_default();
    inside
        .services()
        .imports
        .import(
            &inside.actor,
            read(inside, form, files).await?,
            ImportOptions { same_name, ..options },
        )
        .await
}

async fn preview(inside: &Inside, mut form: FormData, files: &[File], problem: Option<Problem>) -> PageResult {
    if form.filled("held").is_none() {
        match sort_refusal(inside.services().imports.hold_files(&inside.actor, files).await)? {
            Ok(ticket) => form.set("held", ticket),
            Err(problem) => return inside.done(Flash::failure(sentence(&problem.message)), "/import").await,
        }
    }
    let mut report = match run(
        inside,
        &form,
        files,
        ImportOptions {
            dry_run: true,
            compares: true,
            ..ImportOptions::default()
        },
    )
    .await
    {
        Err(failure @ Refusal::Store(_)) => return Err(failure.into()),
        other => other.map_err(|refusal| sentence(&refusal.to_string())),
    };
    let mut differences = Vec::new();
    for touched in report
        .iter_mut()
        .flat_map(|report| &mut report.changed)
        .take(MOST_SHOWN)
    {
        differences.push(match touched.editions.take().map(|editions| *editions) {
            Some((old, new)) if inside.is(new.least_role()) => {
                editor::differences(Some(old), new, inside.actor.role).await?
            }
            _ => Vec::new(),
        });
    }
    let is_markdown = |file: &File| file.is_readable() && file.path.to_lowercase().ends_with(".md");
    let preview_page = PreviewPage {
        frame: frame(inside, "Check the import").await?,
        has_markdown: !form.is_on(AS_DOCUMENTS) && files.iter().any(is_markdown),
        needs_review: inside.actor.needs_review(),
        form: Filled { data: form, problem },
        report,
        differences,
    };
    page(
        if preview_page.report.is_ok() {
            StatusCode::OK
        } else {
            StatusCode::UNPROCESSABLE_ENTITY
        },
        &preview_page,
    )
}

pub async fn import(inside: Inside, mut form: FormData) -> PageResult {
    let files = match form.filled("held") {
        Some(ticket) => inside.services().imports.held_files(&inside.actor, ticket).await,
        None => take_uploaded_files(&inside, &mut form),
    };
    let files = match sort_refusal(files)? {
        Ok(files) => files,
        Err(problem) => return inside.done(Flash::failure(sentence(&problem.message)), "/import").await,
    };
    // Newly uploaded files are always previewed before they are imported.
    if form.filled("held").is_none() || !["publish", "draft"].contains(&form.text("action")) {
        return preview(&inside, form, &files, None).await;
    }
    let (draft, previewed) = (form.text("action") == "draft", Some(form.text("previewed")));
    let why = match run(
        &inside,
        &form,
        &files,
        ImportOptions {
            draft,
            previewed,
            ..ImportOptions::default()
        },
    )
    .await
    {
        Ok(report) => return finish(&inside, &report, draft).await,
        Err(failure @ Refusal::Store(_)) => return Err(failure.into()),
        Err(Refusal::Stale | Refusal::Unconfirmed(_)) => {
            "someone has changed what it touches since you looked. Check it again".to_owned()
        }
        Err(refusal) => refusal.to_string(),
    };
    preview(
        &inside,
        form,
        &files,
        Some(Problem::new("", format!("nothing was imported: {why}"))),
    )
    .await
}

/// Adds the files that were dropped on the list of documents as drafts. If one of them may exist already, shows the
/// import preview instead.
pub async fn add_files(inside: Inside, mut form: FormData) -> PageResult {
    form.set(AS_DOCUMENTS, "on");
    let files = match sort_refusal(take_uploaded_files(&inside, &mut form))? {
        Ok(files) => files,
        Err(problem) => {
            return inside
                .done(Flash::failure(sentence(&problem.message)), "/resources")
                .await;
        }
    };
    let options = ImportOptions {
        draft: true,
        only_new: true,
        ..ImportOptions::default()
    };
    let report = match run(&inside, &form, &files, options).await {
        Ok(report) => report,
        Err(Refusal::Stale) => return preview(&inside, form, &files, None).await,
        Err(refusal) => {
            return inside
                .done(Flash::failure(action::as_message(refusal)?), "/resources")
                .await;
        }
    };
    let skipped = report
        .skipped
        .iter()
        .map(|one| format!("{} was not added. {}", one.subject, sentence(&one.reason)));
    let mut warnings = truncate_warnings(skipped.chain(report.warnings.iter().cloned()).collect());
    let (flash, path) = match report.added.as_slice() {
        [] => (
            Flash::failure(warnings.drain(..warnings.len().min(1)).collect::<String>()),
            "/resources".to_owned(),
        ),
        [only] => (
            Flash::new("Added as a draft.", "Check it, then publish."),
            ItemPath {
                kind: Kind::Resource,
                id: only.id,
            }
            .editor(),
        ),
        many => (
            Flash::new(
                format!("{} files added as drafts.", many.len()),
                "Check them, then publish.",
            ),
            "/resources?state=draft".to_owned(),
        ),
    };
    inside.done(Flash { warnings, ..flash }, &path).await
}

fn truncate_warnings(mut warnings: Vec<String>) -> Vec<String> {
    let more = warnings.len().saturating_sub(MAX_WARNINGS_SHOWN);
    warnings.truncate(MAX_WARNINGS_SHOWN);
    warnings.extend((more > 0).then(|| format!("Further notes: {more}.")));
    warnings
}

async fn finish(inside: &Inside, report: &ImportReport, draft: bool) -> PageResult {
    let headline = match draft {
        _ if report.added.is_empty() && report.changed.is_empty() => "Nothing had changed.",
        true => "Imported as drafts.",
        false if report.submitted => "Imported, and submitted for review.",
        false if inside.actor.needs_review() => "Imported.",
        false => "Imported and published.",
    };
    let kind = report
        .added
        .iter()
        .chain(&report.changed)
        .find_map(|touched| touched.kind);
    let list = kind.map_or_else(String::new, |kind| format!("/{}", kind.plural()));
    let flash = Flash::new(headline, format!("{}.", report.counts()));
    inside
        .done(
            Flash {
                warnings: truncate_warnings(report.warnings.clone()),
                ..flash
            },
            &list,
        )
        .await
}
