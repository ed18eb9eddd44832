//! The API handlers that export a bundle and import a file.

use axum::body::Bytes;
use schemars::JsonSchema;
use serde::Deserialize;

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
    let (
        within,
        ImportQuery {
            file_name,
            markdown,
            same_name,
            encoding,
            dry_run,
            draft,
            prune,
        },
    ) = (call.within().await?, query);
    let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_ok();
    let usual = if is_json {
        "body.json"
    } else if bytes.starts_with(b"PK\x03\x04") {
        "body.zip"
    } else {
        "body.yaml"
    };
    let path = file_name.unwrap_or_else(|| usual.to_owned());
    let (intake, _permit) = call
        .imports
        .read_files(
            &within,
            vec![InputFile {
                path,
                bytes,
                ..InputFile::default()
            }],
            &ReadOptions {
                markdown,
                encoding,
                as_documents: false,
                party: within.party(),
            },
        )
        .await?;
    let intake = intake.map_err(|error| match error {
        ImportError::InFile(_, BundleError::Syntax(problem)) => {
            ApiError::new(Reason::MalformedRequest, problem.message)
        }
        ImportError::InFile(_, BundleError::Layout(problem)) => problem.into(),
        ImportError::InFile(_, BundleError::Item(item, problem)) => {
            ServiceError::InItem(item, Box::new(problem.into())).into()
        }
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
