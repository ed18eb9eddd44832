//! Streams an uploaded source as a download: the whole of it as a SQLite file, or one table as CSV.

use std::io;

use axum::{body::Body, extract::Query, response::IntoResponse};
use futures_util::{StreamExt, stream};
use serde::Deserialize;

use crate::{
    admin::items::files::as_download,
    formats::csv_lines,
    model::sql::{cell::Cell, upload::DecimalMark},
    web::{CurrentWorkspace, PageError, PageResult},
};

#[derive(Deserialize)]
pub struct DownloadQuery {
    source: String,
    table: Option<String>,
}

pub async fn send(ctx: CurrentWorkspace, Query(DownloadQuery { source, table }): Query<DownloadQuery>) -> PageResult {
    let Some(table) = table else {
        return send_sqlite_file(ctx, &source).await;
    };
    let open = ctx.services().sources.open_table(&ctx.actor, &source, &table).await?;
    let upload = &open.upload;
    let heading = |name: &String| {
        let known = [name.clone(), format!("{table}.{name}")].map(|key| upload.remembered.headings.get(&key).cloned());
        known
            .into_iter()
            .flatten()
            .find(|heading| !heading.is_empty())
            .unwrap_or_else(|| name.clone())
    };
    let headings = csv_lines([open.table.columns.iter().map(|column| heading(&column.name))]);
    // The byte order mark tells Excel that the file is UTF-8.
    let start = stream::iter([Ok("\u{feff}".as_bytes().to_vec()), headings]);
    // Write the decimal mark of the last upload, because a new upload of this file will be read with it.
    let decimal_mark = if upload.remembered.decimal == Some(DecimalMark::Comma) {
        ","
    } else {
        "."
    };
    let text = move |cell: &Cell| match cell {
        Cell::Float(_) => cell.to_text().unwrap_or_default().replace('.', decimal_mark),
        _ => cell.to_text().unwrap_or_default(),
    };
    let batches = stream::try_unfold((ctx, open, i64::MIN + 1), move |(ctx, open, after)| async move {
        let rows = ctx
            .services()
            .sources
            .upload_rows(&ctx.actor, &open, after)
            .await
            .map_err(io::Error::other)?;
        let Some(last) = rows.last().map(|(number, _)| *number) else {
            return Ok::<_, io::Error>(None);
        };
        let lines = csv_lines(rows.iter().map(|(_, row)| row.iter().map(text)))?;
        Ok(Some((lines, (ctx, open, last))))
    });
    Ok((
        as_download(&format!("{table}.csv")),
        Body::from_stream(start.chain(batches)),
    )
        .into_response())
}

async fn send_sqlite_file(ctx: CurrentWorkspace, name: &str) -> PageResult {
    let source = ctx.services().sources.source_named(&ctx.actor, name).await?;
    let size = source.upload.as_ref().ok_or_else(PageError::no_such_page)?.size;
    let parts = stream::try_unfold((ctx, source, 0), async |(ctx, source, number)| {
        let part = ctx
            .services()
            .sources
            .upload_part(&ctx.actor, &source, number)
            .await
            .map_err(io::Error::other)?;
        Ok::<_, io::Error>(part.map(|part| (part, (ctx, source, number + 1))))
    });
    // Send the length, so that the browser reports a truncated download as failed.
    let length = [(axum::http::header::CONTENT_LENGTH, size.to_string())];
    Ok((as_download(&format!("{name}.sqlite")), length, Body::from_stream(parts)).into_response())
}
