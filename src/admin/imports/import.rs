//! The pages that import files, with a preview of what the import would change.

use std::collections::HashSet;

use askama::Template;
use axum::http::StatusCode;
use clap::ValueEnum;

use crate::{
    admin::{
        action,
        item_path::ItemPath,
        items::{
            diff::{DiffMark, FieldDiff},
            editor,
        },
    },
    formats::{InputFile, MAX_FILES, Markdown, ReadOptions},
    model::{
        auth::rights::Role,
        item::kind::Kind,
        skill::path,
        validation::{ValidationError, require},
    },
    service::{ImportOptions, ImportReport, SameName, ServiceError},
    web::{
        CurrentWorkspace, Flash, FormData, FormState, Layout, PageError, PageResult, Section, UploadedFile, page,
        sentence, split_invalid,
    },
};

/// A skill is looked for only this deep, since each folder of a path is a look-up.
const MAX_FOLDERS: usize = 64;

const MAX_SHOWN: usize = 200;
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
#[template(path = "imports/import.html")]
struct ImportPage {
    layout: Layout,
    is_owner: bool,
    may_export: bool,
    upload_limit: usize,
}

#[derive(Template)]
#[template(path = "imports/import_preview.html")]
struct PreviewPage {
    layout: Layout,
    form: FormState,
    report: Result<ImportReport, String>,
    /// The diffs of the first changed items, with one list for each item.
    differences: Vec<Vec<FieldDiff>>,
    has_markdown: bool,
    needs_review: bool,
}

async fn layout(ctx: &CurrentWorkspace, title: &str) -> Result<Layout, PageError> {
    ctx.actor.require(Role::Editor)?;
    ctx.layout(
        if ctx.is(Role::Owner) {
            Section::Settings
        } else {
            Section::Overview
        },
        title,
    )
    .await
}

pub async fn show(ctx: CurrentWorkspace) -> PageResult {
    let import = ImportPage {
        layout: layout(&ctx, "Import and export").await?,
        is_owner: ctx.is(Role::Owner),
        may_export: ctx.is(Role::Developer),
        upload_limit: ctx.services().limits.max_upload_bytes,
    };
    page(StatusCode::OK, &import)
}

/// Converts an upload for the importer. A browser names each file of a chosen folder by its path from that folder's
/// parent.
fn file_of(UploadedFile { name, bytes, .. }: UploadedFile) -> InputFile {
    let below = name
        .split_once('/')
        .map(|(_, inner)| inner.rsplit_once('/').map_or("", |(below, _)| below).to_owned());
    InputFile {
        path: name,
        below,
        bytes,
        ..InputFile::default()
    }
}

fn take_uploaded_files(ctx: &CurrentWorkspace, form: &mut FormData) -> Result<Vec<InputFile>, ServiceError> {
    ctx.actor.require(Role::Editor)?;
    require(
        (1..=MAX_FILES).contains(&form.files.len()),
        "",
        format!("choose 1 to {MAX_FILES} files"),
    )?;
    let mut files = Vec::from_iter(std::mem::take(&mut form.files).into_iter().map(file_of));
    // The files wait in the store, so drop the content of those that will not be read.
    let manifests = files.iter().filter(|file| InputFile::may_be_manifest(file.name()));
    let skills =
        HashSet::<String>::from_iter(manifests.filter_map(|file| Some(file.path.rsplit_once('/')?.0.to_owned())));
    for file in files
        .iter_mut()
        .filter(|file| file.below.is_some() && !file.is_readable())
    {
        let in_skill = path::folders(&file.path)
            .take(MAX_FOLDERS)
            .find(|folder| skills.contains(*folder));
        if in_skill.is_none_or(|folder| path::left_out_part(&file.path[folder.len() + 1..]).is_some()) {
            file.bytes.clear();
        }
    }
    Ok(files)
}

async fn run(
    ctx: &CurrentWorkspace,
    form: &FormData,
    files: &[InputFile],
    options: ImportOptions<'_>,
) -> Result<ImportReport, ServiceError> {
    let markdown = Markdown::from_str(form.text("markdown"), false).ok();
    let reading = ReadOptions {
        markdown,
        encoding: None,
        as_documents: form.is_on(AS_DOCUMENTS),
        party: ctx.actor.party(),
    };
    let (imports, same_name) = (
        &ctx.services().imports,
        SameName::from_str(form.text("same_name"), false).unwrap_or_default(),
    );
    let (batch, _permit) = imports.read_files(&ctx.actor, files.to_vec(), &reading).await?;
    let batch = batch.map_err(|why| ValidationError::new("", why.to_string()))?;
    imports
        .import(&ctx.actor, batch, ImportOptions { same_name, ..options })
        .await
}

async fn preview(
    ctx: &CurrentWorkspace,
    mut form: FormData,
    files: &[InputFile],
    problem: Option<ValidationError>,
) -> PageResult {
    if form.filled("staged").is_none() {
        match split_invalid(ctx.services().imports.stage_files(&ctx.actor, files).await)? {
            Ok(ticket) => form.set("staged", ticket),
            Err(problem) => return ctx.done(Flash::failure(sentence(&problem.message)), "/import").await,
        }
    }
    let mut report = match run(
        ctx,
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
        Err(failure @ ServiceError::Store(_)) => return Err(failure.into()),
        other => other.map_err(|error| sentence(&error.to_string())),
    };
    let mut differences = Vec::new();
    for affected in report.iter_mut().flat_map(|report| &mut report.changed).take(MAX_SHOWN) {
        differences.push(match affected.editions.take().map(|editions| *editions) {
            Some((old, new)) if ctx.is(new.least_role()) => editor::differences(ctx, Some(old), new).await?,
            _ => Vec::new(),
        });
    }
    let is_markdown = |file: &InputFile| file.is_readable() && file.path.to_lowercase().ends_with(".md");
    let preview_page = PreviewPage {
        layout: layout(ctx, "Check the import").await?,
        has_markdown: !form.is_on(AS_DOCUMENTS) && files.iter().any(is_markdown),
        needs_review: ctx.actor.needs_review(),
        form: FormState { data: form, problem },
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

pub async fn import(ctx: CurrentWorkspace, mut form: FormData) -> PageResult {
    let files = match form.filled("staged") {
        Some(ticket) => ctx.services().imports.staged_files(&ctx.actor, ticket).await,
        None => take_uploaded_files(&ctx, &mut form),
    };
    let files = match split_invalid(files)? {
        Ok(files) => files,
        Err(problem) => return ctx.done(Flash::failure(sentence(&problem.message)), "/import").await,
    };
    // Newly uploaded files are always previewed before they are imported.
    if form.filled("staged").is_none() || !["publish", "draft"].contains(&form.text("action")) {
        return preview(&ctx, form, &files, None).await;
    }
    let (draft, previewed) = (form.text("action") == "draft", Some(form.text("previewed")));
    let why = match run(
        &ctx,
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
        Ok(report) => return finish(&ctx, &report, draft).await,
        Err(failure @ ServiceError::Store(_)) => return Err(failure.into()),
        Err(ServiceError::PreconditionFailed | ServiceError::Unconfirmed(_)) => {
            "someone has changed what it touches since you looked. Check it again".to_owned()
        }
        Err(error) => error.to_string(),
    };
    preview(
        &ctx,
        form,
        &files,
        Some(ValidationError::new("", format!("nothing was imported: {why}"))),
    )
    .await
}

/// Adds the files that were dropped on the list of documents as drafts. If one of them may exist already, shows the
/// import preview instead.
pub async fn add_files(ctx: CurrentWorkspace, mut form: FormData) -> PageResult {
    form.set(AS_DOCUMENTS, "on");
    let files = match split_invalid(take_uploaded_files(&ctx, &mut form))? {
        Ok(files) => files,
        Err(problem) => {
            return ctx.done(Flash::failure(sentence(&problem.message)), "/resources").await;
        }
    };
    let options = ImportOptions {
        draft: true,
        only_new: true,
        ..ImportOptions::default()
    };
    let report = match run(&ctx, &form, &files, options).await {
        Ok(report) => report,
        Err(ServiceError::PreconditionFailed) => return preview(&ctx, form, &files, None).await,
        Err(error) => {
            return ctx.done(Flash::failure(action::as_message(error)?), "/resources").await;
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
    ctx.done(Flash { warnings, ..flash }, &path).await
}

fn truncate_warnings(mut warnings: Vec<String>) -> Vec<String> {
    let more = warnings.len().saturating_sub(MAX_WARNINGS_SHOWN);
    warnings.truncate(MAX_WARNINGS_SHOWN);
    warnings.extend((more > 0).then(|| format!("Further notes: {more}.")));
    warnings
}

async fn finish(ctx: &CurrentWorkspace, report: &ImportReport, draft: bool) -> PageResult {
    let headline = match draft {
        _ if report.added.is_empty() && report.changed.is_empty() => "Nothing had changed.",
        true => "Imported as drafts.",
        false if report.submitted => "Imported, and submitted for review.",
        false if ctx.actor.needs_review() => "Imported.",
        false => "Imported and published.",
    };
    let kind = report
        .added
        .iter()
        .chain(&report.changed)
        .find_map(|affected| affected.kind);
    let list = kind.map_or_else(String::new, |kind| format!("/{}", kind.plural()));
    let flash = Flash::new(headline, format!("{}.", report.counts()));
    ctx.done(
        Flash {
            warnings: truncate_warnings(report.warnings.clone()),
            ..flash
        },
        &list,
    )
    .await
}
