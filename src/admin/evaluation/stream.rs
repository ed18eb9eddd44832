//! Streams a model's work to `static/model.js`, as lines of JSON: text to append, or regions of the page to replace.

use std::{convert::Infallible, time::Duration};

use askama::Template;
use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::stream;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::web::FormData;

/// An empty line is sent this often, so that no proxy gives up on a model that thinks for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The queue has no bound of its own, because answers and their number have one.
pub struct Updates(mpsc::UnboundedSender<String>);

impl Updates {
    pub fn text(&self, text: &str) {
        // The send fails only once the browser has gone, which also ends the work.
        let _ = self.0.send(format!("{}\n", json!({"text": text})));
    }

    pub fn show(&self, regions: &impl Template, is_last: bool) {
        match regions.render() {
            Ok(html) => drop(self.0.send(format!("{}\n", json!({"html": html, "last": is_last})))),
            Err(error) => tracing::error!(%error, "cannot make a part of a page"),
        }
    }
}

pub fn is_wanted(form: &FormData) -> bool {
    form.is_on("_streamed")
}

/// Responds with what `work` sends. When the browser hangs up, the work is dropped, and with it the call of the model.
pub fn respond<Work: Future<Output = ()> + Send + 'static>(work: impl FnOnce(Updates) -> Work) -> Response {
    let ((sender, receiver), hung_up) = (mpsc::unbounded_channel(), CancellationToken::new());
    tokio::spawn(hung_up.clone().run_until_cancelled_owned(work(Updates(sender))));
    let lines = stream::unfold((receiver, hung_up.drop_guard()), async |(mut receiver, guard)| {
        let line = tokio::time::timeout(KEEP_ALIVE, receiver.recv())
            .await
            .unwrap_or_else(|_| Some("\n".to_owned()))?;
        Some((Ok::<_, Infallible>(line), (receiver, guard)))
    });
    let headers = [
        (header::CONTENT_TYPE.as_str(), "application/x-ndjson"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(lines)).into_response()
}
