//! Serves the style sheets, scripts and images that are compiled into the binary.

use std::sync::LazyLock;

use axum::{
    extract::Path,
    http::header,
    response::{IntoResponse, Response},
};

use super::error::PageError;
use crate::store::digest;

const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 11] = [
    (
        "app.css",
        "text/css; charset=utf-8",
        concat!(
            include_str!("../../static/tokens.css"),
            include_str!("../../static/layout.css"),
            include_str!("../../static/controls.css"),
            include_str!("../../static/screens.css"),
            include_str!("../../static/lists.css"),
            include_str!("../../static/editor.css"),
            include_str!("../../static/skills.css"),
            include_str!("../../static/data.css"),
            include_str!("../../static/tables.css"),
            include_str!("../../static/search.css"),
            include_str!("../../static/activity.css"),
            include_str!("../../static/evaluation.css"),
        ),
    ),
    ("app.js", SCRIPT, include_str!("../../static/app.js")),
    ("boxes.js", SCRIPT, include_str!("../../static/boxes.js")),
    ("files.js", SCRIPT, include_str!("../../static/files.js")),
    ("page.js", SCRIPT, include_str!("../../static/page.js")),
    ("editor.js", SCRIPT, include_str!("../../static/editor.js")),
    ("keep.js", SCRIPT, include_str!("../../static/keep.js")),
    ("lists.js", SCRIPT, include_str!("../../static/lists.js")),
    ("model.js", SCRIPT, include_str!("../../static/model.js")),
    ("icons.svg", "image/svg+xml", include_str!("../../static/icons.svg")),
    ("logo.svg", "image/svg+xml", include_str!("../../static/logo.svg")),
];

/// A hash of all the files. It is part of each file's URL, so that browsers may cache them forever.
pub(super) static VERSION: LazyLock<String> =
    LazyLock::new(|| digest(FILES.map(|(_, _, text)| text).concat())[..10].to_owned());

pub async fn asset(Path((_version, name)): Path<(String, String)>) -> Result<Response, PageError> {
    let (_, media_type, text) = FILES
        .into_iter()
        .find(|(known, ..)| *known == name)
        .ok_or_else(PageError::no_such_page)?;
    Ok((
        [
            (header::CONTENT_TYPE, media_type),
            (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        ],
        text,
    )
        .into_response())
}
