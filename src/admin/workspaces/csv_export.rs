//! Sends a log as a CSV file, a batch at a time, so that a long one takes no more memory than a short one.

use std::io;

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::{Stream, StreamExt, stream};

/// `start` is the file's beginning, such as its line of headings.
pub(super) fn download(
    name: &str,
    start: &[u8],
    batches: impl Stream<Item = io::Result<Vec<u8>>> + Send + 'static,
) -> Response {
    let disposition = format!("attachment; filename=\"{name}.csv\"");
    // The byte order mark tells Excel that the file is UTF-8.
    let start = stream::iter([Ok(["\u{feff}".as_bytes(), start].concat())]);
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, &disposition),
    ];
    (headers, Body::from_stream(start.chain(batches))).into_response()
}
