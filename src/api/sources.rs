//! The API handlers for sources: databases and uploaded spreadsheets.

use axum::body::Bytes;
use bytes::Buf;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    bodies::{ApiResult, Created, Json, Nothing, Page, Paging},
    context::ApiContext,
};
use crate::{
    model::{
        sql::{
            table::Table,
            upload::{DateOrder, DecimalMark, Footer, ReadChoices},
        },
        validation::ValidationError,
    },
    service::{self, FileUpload, SourceView},
};

#[derive(Serialize, JsonSchema)]
pub struct Source {
    name: String,
    /// sqlite, postgres, mysql or upload.
    engine: &'static str,
    writable: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSource {
    name: String,
    url: String,
    /// Who signed the server's certificate, as PEM.
    authority: Option<String>,
    #[serde(default)]
    writable: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceChange {
    url: String,
    authority: Option<String>,
    #[serde(default)]
    writable: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Reading")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UploadQuery {
    /// Shown in the admin UI.
    file_name: Option<String>,
    /// How to read 01/02/03, where the file does not show it.
    dates: Option<DateOrder>,
    /// What stands before a fraction, where the file does not show it.
    decimal: Option<DecimalMark>,
    /// The row of the headings in the first sheet, from 1.
    header_row: Option<usize>,
    /// The encoding of a CSV file, such as windows-1250. It is guessed by default.
    encoding: Option<String>,
    /// What becomes of last rows that look like totals or remarks. By default totals are dropped if they add up.
    footer: Option<Footer>,
    /// Take hidden sheets, rows and columns too.
    #[serde(default)]
    include_hidden: bool,
    /// Columns whose heading has changed and whose name is to stay, as a JSON object such as {"price": "Unit price"}.
    renamed: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct SavedSource {
    tables: Vec<String>,
    warnings: Vec<String>,
}

fn saved(tables: &[Table], warnings: Vec<String>) -> SavedSource {
    SavedSource {
        tables: tables.iter().map(Table::label).collect(),
        warnings,
    }
}

pub async fn list_sources(call: ApiContext, paging: Paging, _: Nothing) -> ApiResult<Json<Page<Source>>> {
    let view = |source: SourceView| Source {
        engine: source.kind(),
        name: source.name,
        writable: source.writable,
    };
    paging.page(
        call.sources.list_sources(&call.within().await?).await?,
        |source| source.name.clone(),
        view,
    )
}

async fn save(
    call: &ApiContext,
    NewSource {
        name,
        url,
        authority,
        writable,
    }: NewSource,
    replaces: bool,
) -> ApiResult<SavedSource> {
    let new = service::NewSource {
        name: &name,
        url: url.into(),
        authority: authority.as_deref(),
        writable: Some(writable),
        replaces,
        etag: None,
    };
    let health = call.sources.save_source(&call.within().await?, &new).await?;
    Ok(saved(&health.tables, health.warnings))
}

pub async fn add_source(call: ApiContext, _: Nothing, Json(new): Json<NewSource>) -> ApiResult<Created<SavedSource>> {
    save(&call, new, false).await.map(Created)
}

pub async fn change_source(
    call: ApiContext,
    _: Nothing,
    Json(change): Json<SourceChange>,
) -> ApiResult<Json<SavedSource>> {
    let SourceChange {
        url,
        authority,
        writable,
    } = change;
    save(
        &call,
        NewSource {
            name: call.part("name").to_owned(),
            url,
            authority,
            writable,
        },
        true,
    )
    .await
    .map(Json)
}

pub async fn upload_source(call: ApiContext, query: UploadQuery, bytes: Bytes) -> ApiResult<Json<SavedSource>> {
    let (within, source) = (call.within().await?, call.part("name"));
    let UploadQuery {
        file_name,
        dates,
        decimal,
        header_row,
        encoding,
        footer,
        include_hidden: includes_hidden,
        renamed,
    } = query;
    let renamed = renamed.as_deref().map(serde_json::from_str).transpose();
    let renamed =
        renamed.map_err(|_| ValidationError::new("renamed", "give a JSON object of columns and their new headings"))?;
    let header_rows = header_row.map(|row| (String::new(), row)).into_iter().collect();
    let choices = ReadChoices {
        dates,
        decimal,
        header_rows,
        encoding,
        footer,
        includes_hidden,
        renamed: renamed.unwrap_or_default(),
        ..call.sources.earlier_choices(&within, source).await?
    };
    let upload = FileUpload {
        source,
        file_name: file_name.as_deref().unwrap_or(source),
        choices,
    };
    let examined = call.sources.examine(&within, &upload, Box::new(bytes.reader())).await?;
    call.sources.keep_upload(&within, &upload, &examined).await?;
    let unread = examined
        .report
        .unread
        .iter()
        .map(|(table, why)| format!("{table} is left out: {why}"));
    let warnings = unread
        .chain(examined.report.notes.iter().cloned())
        .chain(examined.concerns.warnings());
    Ok(Json(saved(&examined.tables, warnings.collect())))
}

pub async fn delete_source(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Nothing> {
    call.sources
        .delete_source(&call.within().await?, call.part("name"), None)
        .await?;
    Ok(Nothing {})
}
