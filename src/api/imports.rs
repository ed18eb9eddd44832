//! The API handlers that export a bundle and import a file.

use axum::body::Bytes;
use schemars::JsonSchema;
use serde::Deserialize;

use super::bodies::Multipart;
use super::{
    bodies::{ApiResult, Json, Nothing, Text},
    context::ApiContext,
    error::ApiError,
};
use crate::{
    formats::{BundleError, ImportError, InputFile, Markdown, ReadOptions, Syntax},
    model::reason::Reason,
    service::{ExportPart, ImportOptions, ImportReport, SameName, ServiceError},
};
use crate::{
    formats::{FilePlace, MAX_FILES},
    model::validation::require,
    web::{FormData, UploadedFile},
};

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Exporting")]
#[serde(deny_unknown_fields)]
pub struct ExportQuery {
    #[serde(default)]
    format: Syntax,
    /// Only the items that came with this bundle, and no settings.
    bundle: Option<String>,
    /// Only this one of the parts that each fit an import. They count from 1, and one past the last gives 404.
    part: Option<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(rename = "Importing")]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ImportQuery {
    /// Tells the format, and names a prompt or a document. Without it the body is YAML, JSON or an archive of skills.
    file_name: Option<String>,
    markdown: Option<Markdown>,
    same_name: SameName,
    /// The encoding of a text file or a sheet, such as windows-1250. It is guessed by default.
    encoding: Option<String>,
    /// Report, and change nothing.
    dry_run: bool,
    /// Save drafts instead of publishing.
    draft: bool,
    /// Move to the trash what came with a bundle of this name and is no longer in it.
    prune: bool,
}

pub async fn export_bundle(
    call: ApiContext,
    ExportQuery { format, bundle, part }: ExportQuery,
    _: Nothing,
) -> ApiResult<Text> {
    Ok(Text(
        format,
        call.imports
            .export(
                &call.within().await?,
                bundle.as_deref(),
                format,
                part.map_or(ExportPart::Whole, ExportPart::Number),
            )
            .await?
            .text,
    ))
}

pub async fn import_file(call: ApiContext, query: ImportQuery, bytes: Bytes) -> ApiResult<Json<ImportReport>> {
    let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_ok();
    let usual = if is_json {
        "body.json"
    } else if bytes.starts_with(b"PK\x03\x04") {
        "body.zip"
    } else {
        "body.yaml"
    };
    let path = query.file_name.clone().unwrap_or_else(|| usual.to_owned());
    import(
        &call,
        query,
        vec![InputFile {
            path,
            bytes,
            ..InputFile::default()
        }],
    )
    .await
}

pub async fn import_files(
    call: ApiContext,
    query: ImportQuery,
    Multipart(body): Multipart,
) -> ApiResult<Json<ImportReport>> {
    call.within().await?;
    let malformed = |why: String| ApiError::new(Reason::MalformedRequest, why);
    let form = FormData::read(&call.headers, body)
        .await
        .map_err(|_| malformed("send whole multipart/form-data".to_owned()))?;
    let places: Vec<FilePlace> = serde_json::from_str(form.filled("places").unwrap_or("[]"))
        .map_err(|error| malformed(format!("places does not fit: {error}")))?;
    require(
        (1..=MAX_FILES).contains(&form.files.len()),
        "file",
        format!("send 1 to {MAX_FILES} files"),
    )?;
    require(
        [0, form.files.len()].contains(&places.len()),
        "places",
        "give one for each file, in their order",
    )?;
    call.limits
        .check_upload(form.files.iter().map(|file| file.bytes.len()).sum())?;
    let mut places = places.into_iter();
    let placed = |file: UploadedFile| {
        let FilePlace {
            path,
            below,
            executable,
            is_link,
        } = places.next().unwrap_or_default();
        let path = if path.is_empty() { file.name } else { path };
        InputFile {
            path,
            bytes: file.bytes,
            below,
            location: None,
            executable,
            is_link,
        }
    };
    import(&call, query, form.files.into_iter().map(placed).collect()).await
}

async fn import(call: &ApiContext, query: ImportQuery, files: Vec<InputFile>) -> ApiResult<Json<ImportReport>> {
    let (
        within,
        ImportQuery {
            markdown,
            same_name,
            encoding,
            dry_run,
            draft,
            prune,
            ..
        },
    ) = (call.within().await?, query);
    let is_several = files.len() > 1;
    let (intake, _permit) = call
        .imports
        .read_files(
            &within,
            files,
            &ReadOptions {
                markdown,
                encoding,
                as_documents: false,
                party: within.party(),
            },
        )
        .await?;
    let intake = intake.map_err(|error| match error {
        ImportError::InFile(file, problem) => match problem {
            BundleError::Syntax(problem) => ApiError::new(Reason::MalformedRequest, problem.message),
            BundleError::Layout(problem) => problem.into(),
            BundleError::Item(item, problem) => ServiceError::InItem(item, Box::new(problem.into())).into(),
        }
        .in_file(is_several.then_some(file)),
        ImportError::Other(problem) => problem.into(),
    })?;
    Ok(Json(
        call.imports
            .import(
                &within,
                intake,
                ImportOptions {
                    dry_run,
                    draft,
                    prune,
                    same_name,
                    ..ImportOptions::default()
                },
            )
            .await?,
    ))
}
