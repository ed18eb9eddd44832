//! The API handlers that export a bundle and import a file.

use axum::{body::Bytes, http::StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    bodies::{Answer, Json, Nothing, Text},
    context::Call,
    error::Failure,
};
use crate::{
    formats::{BundleError, File, Intake, IntakeError, Markdown, ReadOptions, Syntax},
    model::validation::Problem,
    service::{ImportOptions, ImportReport, Part, Refusal, SameName},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exporting {
    #[serde(default)]
    format: Syntax,
    /// Only the items that came with this bundle, and no settings.
    bundle: Option<String>,
    /// Only this one of the parts that each fit an import. They count from 1, and one past the last gives 404.
    part: Option<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Importing {
    /// Tells the format, and names a prompt or a document. Without it the body is YAML or JSON.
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

pub async fn export_bundle(call: Call, Exporting { format, bundle, part }: Exporting, _: Nothing) -> Answer<Text> {
    Ok(Text(
        format,
        call.imports
            .export(
                &call.within().await?,
                bundle.as_deref(),
                format,
                part.map_or(Part::Whole, Part::Number),
            )
            .await?
            .text,
    ))
}

pub async fn import_file(call: Call, query: Importing, bytes: Bytes) -> Answer<Json<ImportReport>> {
    let (
        within,
        Importing {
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
    let path = file_name.unwrap_or_else(|| if is_json { "body.json" } else { "body.yaml" }.to_owned());
    let intake = Intake::read(
        vec![File {
            path,
            bytes,
            ..File::default()
        }],
        &ReadOptions {
            markdown,
            encoding,
            as_documents: false,
            party: within.party(),
        },
        &call.limits,
    )
    .await;
    let intake = intake.map_err(|error| match error {
        IntakeError::InFile(_, BundleError::Syntax(why)) => Failure::new(StatusCode::BAD_REQUEST, why),
        IntakeError::InFile(_, BundleError::Layout(problem)) => problem.into(),
        IntakeError::InFile(_, BundleError::Item(item, problem)) => {
            Refusal::InItem(item, Box::new(problem.into())).into()
        }
        IntakeError::Other(why) => Problem::new("", why).into(),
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
