//! Makes a form that is sent twice act once. A double click or a reload gets the first response again, on any node.

use std::time::{Duration, Instant};

use axum::{
    body::Body,
    http::{HeaderName, HeaderValue, StatusCode},
    response::Response,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tracing::Instrument;

use super::{
    context::{FLASH_KEY, PROOF_KEY, PageContext},
    error::{PageError, PageResult},
    form::data::FormData,
};
use crate::store::{Receipt, noting_edits};

/// This field differs each time that a page is rendered, so that the same values from a new page are a new action.
const PAGE_FIELD: &str = "_page";
/// This field marks a preview, which is requested at each keystroke and changes nothing, so it is not deduplicated.
const PREVIEW_FIELD: &str = "_live";
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_WAIT: Duration = Duration::from_secs(120);

/// The stored response to a form, with its changes to the session. Those are stored too because a browser drops the
/// first response to a double click unseen, cookie included.
#[derive(Serialize, Deserialize)]
struct StoredResponse {
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
    flash: Option<Value>,
    signs_in: Option<Value>,
}

/// Returns the idempotency key of this exact form from this browser and user, or `None` if the form needs none.
pub(super) fn key_of(ctx: &PageContext, user: Option<i64>, address: &str, form: &mut FormData) -> Option<String> {
    let page = form.take(PAGE_FIELD)?;
    if form.is_on(PREVIEW_FIELD) {
        return None;
    }
    // Leave the user out if the form has the current password, which proves by itself who sent it.
    let user = if form.get("current").is_none() { user } else { None };
    let texts = form
        .fields()
        .flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]);
    let files = form.files.iter().flat_map(|file| [file.name.as_bytes(), &file.bytes]);
    let parts = [page.as_bytes(), address.as_bytes()]
        .into_iter()
        .chain(texts)
        .chain(files);
    let hash = parts.fold(Sha256::new(), |hash, part| {
        hash.chain_update(part.len().to_be_bytes()).chain_update(part)
    });
    Some(format!(
        "form {} {user:?} {}",
        ctx.browser(),
        hex::encode(hash.finalize())
    ))
}

/// Runs `work` if `key` is new. Otherwise it waits for the earlier request with that key and replays its response.
pub(super) async fn answer(
    ctx: &PageContext,
    key: String,
    work: impl Future<Output = Response> + Send + 'static,
) -> PageResult {
    let (ctx, started) = (ctx.clone(), Instant::now());
    // Run in a separate task, because a second click closes the first click's connection.
    let once = async move {
        while started.elapsed() < MAX_WAIT {
            match ctx.services().store.claim_form(&key).await? {
                Receipt::Claimed => return run_and_store(&ctx, &key, work).await,
                Receipt::Answered(json) => {
                    return replay(&ctx, serde_json::from_slice(&json).map_err(PageError::internal)?).await;
                }
                Receipt::Pending => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
        Err(PageError::new(
            StatusCode::CONFLICT,
            "This form was sent before, and Lectern has not finished with it. Look whether it took effect before you fill it in again.",
        ))
    };
    tokio::spawn(once.in_current_span())
        .await
        .map_err(PageError::internal)?
}

async fn run_and_store(ctx: &PageContext, key: &str, work: impl Future<Output = Response>) -> PageResult {
    let (store, proof) = (&ctx.services().store, ctx.session.get_value(PROOF_KEY).await?);
    let (response, has_edited) = noting_edits(work).await;
    // Store only the response to a successful edit, because an error may not recur.
    if !has_edited || response.extensions().get::<PageError>().is_some() {
        store.settle_form(key, None).await?;
        return Ok(response);
    }
    let (parts, body) = response.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX)
        .await
        .map_err(PageError::internal)?;
    let headers = parts
        .headers
        .iter()
        .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
    let answer = StoredResponse {
        status: parts.status.as_u16(),
        headers: headers.collect(),
        body: String::from_utf8_lossy(&body).into_owned(),
        flash: ctx.session.get_value(FLASH_KEY).await?,
        signs_in: ctx
            .session
            .get_value(PROOF_KEY)
            .await?
            .filter(|now| Some(now) != proof.as_ref()),
    };
    // The edit is committed, so its response is sent even if it cannot be stored.
    if let Err(error) = store
        .settle_form(key, Some(serde_json::json!(answer).to_string().as_bytes()))
        .await
    {
        tracing::error!(%error, "cannot keep the answer to a form");
    }
    Ok(Response::from_parts(parts, body.into()))
}

async fn replay(ctx: &PageContext, answer: StoredResponse) -> PageResult {
    if let Some(proof) = answer.signs_in {
        ctx.session.cycle_id().await?;
        ctx.session.insert_value(PROOF_KEY, proof).await?;
    }
    if let Some(flash) = answer.flash {
        ctx.session.insert_value(FLASH_KEY, flash).await?;
    }
    let mut response = Response::new(Body::from(answer.body));
    *response.status_mut() = StatusCode::from_u16(answer.status).map_err(PageError::internal)?;
    let header =
        |(name, value): (String, String)| Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?));
    response
        .headers_mut()
        .extend(answer.headers.into_iter().filter_map(header));
    Ok(response)
}
