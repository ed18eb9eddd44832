//! Why a model gave no whole answer, in words for someone who has never seen a status code.

use std::time::Duration;

use axum::http::HeaderMap;
use serde_json::Value;

use crate::model::{limits::size, validation::shortened};

pub(super) const MAX_ANSWER_BYTES: usize = 64 * 1024;
const MAX_SAID_BYTES: usize = 300;

/// A variant's text is what the provider said, as the end of the message.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ModelError {
    #[error("This server's operator has not allowed connections to the model's host.")]
    NotAllowed,
    #[error("The model's address is on the internet, so it must start with https.")]
    NotEncrypted,
    #[error("The model could not be reached: {0}. An owner can check its address in the settings.")]
    Unreachable(String),
    /// Providers quote a part of the key that they refuse, so their words are left out.
    #[error("The provider did not accept the key. An owner can put in another in the settings.")]
    KeyRefused,
    #[error("The provider does not allow this with the key.{0}")]
    Forbidden(String),
    #[error("The account with the provider has no credit left.{0}")]
    NoCredit(String),
    #[error("The provider has no model of this name at this address. An owner can check both in the settings.{0}")]
    NotFound(String),
    #[error("The provider is limiting how often the model is asked. Try again {}.{}", wait_in_words(*.0), .1)]
    RateLimited(Option<Duration>, String),
    #[error("The text is too long for this model. Shorten it, or attach less.{0}")]
    TooLong(String),
    #[error("The provider has a fault or is overloaded. Try again later.{0}")]
    Failing(String),
    #[error("The provider refused the request.{0}")]
    Refused(String),
    #[error("The address does not answer as a chat model does. An owner can check it in the settings.")]
    NotAModel,
    #[error("The model did not finish within {0} seconds.")]
    TooSlow(u32),
    #[error("The connection to the model broke before the answer was finished.")]
    Broken,
    #[error("The answer is cut off, because the model reached its limit on length.")]
    CutOff,
    #[error("The answer is cut off, because it is longer than {}.", size(MAX_ANSWER_BYTES))]
    TooLarge,
    #[error("The provider's content filter stopped the answer.")]
    Filtered,
    #[error("The model gave an empty answer.")]
    Empty,
    #[error(
        "The workspace has made its {0} model calls for today. More are possible from midnight UTC, or if \
         an owner raises the cap."
    )]
    DailyCap(u32),
    #[error("Too many model calls are under way on this server. Try again when some have ended.")]
    Busy,
}

fn wait_in_words(wait: Option<Duration>) -> String {
    match wait.map(|wait| wait.as_secs()) {
        None => "in a minute".to_owned(),
        Some(..2) => "in a moment".to_owned(),
        Some(seconds @ ..120) => format!("in {seconds} seconds"),
        Some(seconds) => format!("in {} minutes", seconds.div_ceil(60)),
    }
}

/// Finds the message in an error's body. Gemini wraps the body in a list, and Mistral nests it under `detail`.
fn message_in(body: &Value) -> Option<&str> {
    match body {
        Value::String(text) => Some(text),
        Value::Array(parts) => message_in(parts.first()?),
        Value::Object(fields) => ["error", "message", "detail", "msg"]
            .into_iter()
            .find_map(|key| message_in(fields.get(key)?)),
        _ => None,
    }
}

impl ModelError {
    /// Sorts a provider's error by its status and its body. Providers differ on the status of the same fault.
    pub(super) fn of_provider(status: u16, headers: &HeaderMap, body: &Value, key: Option<&str>) -> Self {
        let message = message_in(body).unwrap_or_default().trim();
        let message = key.map_or_else(|| message.to_owned(), |key| message.replace(key, "[the key]"));
        let said = if message.is_empty() {
            message
        } else {
            format!(" It said: “{}”", shortened(&message, MAX_SAID_BYTES))
        };
        let whole = body.to_string().to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| whole.contains(sign));
        let seconds = headers
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse::<f64>().ok());
        match status {
            401 => Self::KeyRefused,
            400 | 403 if mentions(&["valid api key", "api key not valid", "invalid api key"]) => Self::KeyRefused,
            402 => Self::NoCredit(said),
            _ if mentions(&["insufficient_quota", "credit balance"]) => Self::NoCredit(said),
            403 => Self::Forbidden(said),
            404 => Self::NotFound(said),
            429 => Self::RateLimited(
                seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
                said,
            ),
            413 => Self::TooLong(said),
            _ if mentions(&[
                "context_length",
                "context length",
                "context size",
                "context window",
                "too long",
            ]) =>
            {
                Self::TooLong(said)
            }
            300..400 | 405 => Self::NotAModel,
            408 | 500.. => Self::Failing(said),
            _ => Self::Refused(said),
        }
    }

    /// Returns whether the next call would fail in the same way, whatever it asks.
    pub fn is_lasting(&self) -> bool {
        match self {
            Self::NotAllowed
            | Self::NotEncrypted
            | Self::Unreachable(_)
            | Self::KeyRefused
            | Self::NoCredit(_)
            | Self::NotFound(_)
            | Self::RateLimited(..)
            | Self::NotAModel
            | Self::DailyCap(_) => true,
            Self::Forbidden(_)
            | Self::TooLong(_)
            | Self::Failing(_)
            | Self::Refused(_)
            | Self::TooSlow(_)
            | Self::Broken
            | Self::CutOff
            | Self::TooLarge
            | Self::Filtered
            | Self::Empty
            | Self::Busy => false,
        }
    }
}
