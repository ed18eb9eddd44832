//! Downloads the file that belongs to a document.

use axum::{
    http::{HeaderName, header},
    response::IntoResponse,
};

use super::editor;
use crate::{
    admin::item_path::ItemPath,
    model::{auth::rights::Role, text::uri},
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

pub async fn download(ctx: CurrentWorkspace, path: ItemPath) -> PageResult {
    ctx.actor.require(Role::Editor)?;
    let open = ctx
        .services()
        .items
        .open_item(&ctx.actor, path.kind, path.item_id()?, None)
        .await?;
    let (name, bytes) = editor::file::of(&open.definition).ok_or_else(PageError::no_such_page)?;
    Ok((as_download(&name), bytes.to_vec()).into_response())
}
