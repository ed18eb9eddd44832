//! Downloads the file that belongs to a document, and a skill or one of its files.

use axum::{
    extract::Query,
    http::{HeaderName, header},
    response::IntoResponse,
};
use serde::Deserialize;

use super::editor;
use crate::{
    admin::item_path::ItemPath,
    model::{auth::rights::Role, item::kind::Kind, skill::path::file_name, text::uri},
    web::{CurrentWorkspace, PageError, PageResult},
};

/// Returns the headers of a download. The media type is always generic, so that a browser never renders an uploaded
/// file as a page of this site.
pub fn as_download(name: &str) -> [(HeaderName, String); 3] {
    [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{}", uri::encode_component(name)),
        ),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; sandbox".to_owned(),
        ),
    ]
}

#[derive(Deserialize)]
pub struct FileQuery {
    version: Option<i64>,
    /// The path of one file of a skill. Without it, the skill comes as an archive.
    path: Option<String>,
}

async fn download_skill(ctx: &CurrentWorkspace, id: i64, FileQuery { version, path }: FileQuery) -> PageResult {
    let items = &ctx.services().items;
    let definition = items.open_item(&ctx.actor, Kind::Skill, id, version).await?.definition;
    let Some(path) = path else {
        let name = format!("{}.zip", definition.name());
        return Ok((as_download(&name), items.skill_archive(&ctx.actor, definition).await?).into_response());
    };
    let stored = definition.skill().and_then(|skill| skill.file(&path)?.stored.as_ref());
    let bytes = items
        .stored_file(&ctx.actor, stored.ok_or_else(PageError::no_such_page)?)
        .await?;
    Ok((as_download(file_name(&path)), bytes).into_response())
}

pub async fn download(ctx: CurrentWorkspace, path: ItemPath, Query(query): Query<FileQuery>) -> PageResult {
    if path.kind == Kind::Skill {
        return download_skill(&ctx, path.item_id()?, query).await;
    }
    ctx.actor.require(Role::Editor)?;
    let open = ctx
        .services()
        .items
        .open_item(&ctx.actor, path.kind, path.item_id()?, None)
        .await?;
    let (name, bytes) = editor::file::of(&open.definition).ok_or_else(PageError::no_such_page)?;
    Ok((as_download(&name), bytes.to_vec()).into_response())
}
