//! The request and response bodies of the API, and paging. Each body type parses or renders itself, and describes
//! itself for OpenAPI.

use axum::{
    body::Bytes,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::error::ApiError;
use crate::formats::{FilePlace, MAX_FILES};
use crate::{
    formats::Syntax,
    model::{
        json::bounded::{self, JsonError},
        limits::Limits,
        reason::Reason,
        validation::{self, ValidationError, require},
    },
};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 1000;

pub type ApiResult<T> = Result<T, ApiError>;

/// A type that a handler can take as its request body.
pub trait Input: Sized + Send {
    fn read(body: Bytes) -> ApiResult<Self>;
    /// Returns the OpenAPI `content` object of the request body, or `None` if there is no body.
    fn describe(generator: &mut SchemaGenerator) -> Option<Value>;

    fn max_bytes(limits: &Limits) -> usize {
        limits.max_request_bytes
    }
}

/// A type that a handler can return as its response.
pub trait Output {
    fn respond(self) -> Response;
    /// Returns the OpenAPI `responses` object for a successful request.
    fn describe(generator: &mut SchemaGenerator) -> Value;
}

/// No query, no body, or no content in the answer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

pub struct Json<T>(pub T);
/// A JSON response and the value of its `ETag` header.
pub struct Tagged<T>(pub T, pub String);
pub struct Created<T>(pub T);
/// A response that is already serialised as YAML or JSON.
pub struct Text(pub Syntax, pub String);

pub struct Zip(pub Vec<u8>);

/// A response in JSON, or in CSV if that was asked for.
pub enum JsonOrCsv<T> {
    Json(T),
    Csv(Vec<u8>),
}

/// A body of `multipart/form-data`, which its handler parses.
pub struct Multipart(pub Bytes);

pub fn cursor_of(key: &impl Serialize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(json!(key).to_string())
}

pub fn json_content<T: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    json!({"application/json": {"schema": generator.subschema_for::<T>()}})
}

pub fn parse(body: &[u8]) -> ApiResult<Value> {
    bounded::read(body, bounded::MAX_REQUEST_VALUES).map_err(|unread| match unread {
        JsonError::TooMany(_) => ApiError::new(Reason::BodyTooLarge, format!("the body holds {unread}")),
        JsonError::Invalid(error) => ApiError::new(Reason::MalformedRequest, format!("the body is not JSON: {error}")),
    })
}

impl Input for Nothing {
    fn read(_: Bytes) -> ApiResult<Self> {
        Ok(Self {})
    }

    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        None
    }
}

impl<T: DeserializeOwned + JsonSchema + Send> Input for Json<T> {
    fn read(body: Bytes) -> ApiResult<Self> {
        Ok(Self(validation::read(parse(&body)?)?))
    }

    fn describe(generator: &mut SchemaGenerator) -> Option<Value> {
        Some(json_content::<T>(generator))
    }
}

impl Input for Bytes {
    fn read(body: Bytes) -> ApiResult<Self> {
        Ok(body)
    }

    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        Some(json!({"application/octet-stream": {}}))
    }

    fn max_bytes(limits: &Limits) -> usize {
        limits.max_upload_bytes
    }
}

impl Input for Multipart {
    fn read(body: Bytes) -> ApiResult<Self> {
        Ok(Self(body))
    }

    fn describe(generator: &mut SchemaGenerator) -> Option<Value> {
        let parts = json!({
            "file": {"type": "array", "items": {"contentMediaType": "application/octet-stream"}},
            "places": {"type": "array", "items": generator.subschema_for::<FilePlace>()},
        });
        Some(json!({"multipart/form-data": {"schema": {"type": "object", "properties": parts}}}))
    }

    /// Each file comes with a header and its place.
    fn max_bytes(limits: &Limits) -> usize {
        limits.max_upload_bytes.saturating_add(MAX_FILES * 512)
    }
}

impl<T: Serialize + JsonSchema> Output for JsonOrCsv<T> {
    fn respond(self) -> Response {
        match self {
            Self::Json(value) => Json(value).respond(),
            Self::Csv(bytes) => ([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], bytes).into_response(),
        }
    }

    fn describe(generator: &mut SchemaGenerator) -> Value {
        let mut responses = <Json<T> as Output>::describe(generator);
        responses["200"]["content"]["text/csv"] = json!({});
        responses
    }
}

impl Output for Nothing {
    fn respond(self) -> Response {
        StatusCode::NO_CONTENT.into_response()
    }

    fn describe(_: &mut SchemaGenerator) -> Value {
        json!({"204": {"description": "Done."}})
    }
}

impl<T: Serialize + JsonSchema> Output for Json<T> {
    fn respond(self) -> Response {
        axum::Json(self.0).into_response()
    }

    fn describe(generator: &mut SchemaGenerator) -> Value {
        json!({"200": {"description": "Done.", "content": json_content::<T>(generator)}})
    }
}

impl<T: Serialize + JsonSchema> Output for Created<T> {
    fn respond(self) -> Response {
        (StatusCode::CREATED, axum::Json(self.0)).into_response()
    }

    fn describe(generator: &mut SchemaGenerator) -> Value {
        json!({"201": {"description": "Made.", "content": json_content::<T>(generator)}})
    }
}

impl<T: Serialize + JsonSchema> Output for Tagged<T> {
    fn respond(self) -> Response {
        ([(header::ETAG, format!("\"{}\"", self.1))], axum::Json(self.0)).into_response()
    }

    fn describe(generator: &mut SchemaGenerator) -> Value {
        let mut responses = <Json<T> as Output>::describe(generator);
        responses["200"]["headers"] = json!({"ETag": {"description": "For If-Match.", "schema": {"type": "string"}}});
        responses
    }
}

impl Output for Zip {
    fn respond(self) -> Response {
        ([(header::CONTENT_TYPE, "application/zip")], self.0).into_response()
    }

    fn describe(_: &mut SchemaGenerator) -> Value {
        json!({"200": {"description": "Done.", "content": {"application/zip": {}}}})
    }
}

impl Output for Text {
    fn respond(self) -> Response {
        ([(header::CONTENT_TYPE, self.0.media_type())], self.1).into_response()
    }

    fn describe(_: &mut SchemaGenerator) -> Value {
        json!({"200": {"description": "Done.", "content": {Syntax::Yaml.media_type(): {}, Syntax::Json.media_type(): {}}}})
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// 1 to 1000. By default 100.
    limit: Option<usize>,
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    items: Vec<T>,
    /// Absent on the last page.
    next_cursor: Option<String>,
}

impl Paging {
    /// Makes the paging of a query that has other parameters too.
    pub fn new(limit: Option<usize>, cursor: Option<String>) -> Self {
        Self { limit, cursor }
    }

    pub fn limit(&self) -> ApiResult<usize> {
        let limit = self.limit.unwrap_or(DEFAULT_PAGE_SIZE);
        require(
            (1..=MAX_PAGE_SIZE).contains(&limit),
            "limit",
            format!("use 1 to {MAX_PAGE_SIZE}"),
        )?;
        Ok(limit)
    }

    /// Decodes the cursor into the key of the previous page's last entry.
    pub fn after<K: DeserializeOwned>(&self) -> ApiResult<Option<K>> {
        let read = |cursor| serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok();
        let unknown = || ValidationError::new("cursor", "this is no cursor of this list").into();
        self.cursor
            .as_ref()
            .map(|cursor| read(cursor).ok_or_else(unknown))
            .transpose()
    }

    /// Returns the page of `entries` after the cursor. A cursor is a key, not an offset, so removing entries while
    /// paging skips none.
    pub fn page<E, K, T>(
        &self,
        mut entries: Vec<E>,
        key: impl Fn(&E) -> K,
        view: impl FnMut(E) -> T,
    ) -> ApiResult<Json<Page<T>>>
    where
        K: Ord + Serialize + DeserializeOwned,
    {
        let (limit, after) = (self.limit()?, self.after::<K>()?);
        entries.retain(|entry| after.as_ref().is_none_or(|after| key(entry) > *after));
        entries.sort_by_cached_key(&key);
        let last = if entries.len() > limit {
            entries.get(limit - 1)
        } else {
            None
        };
        let next_cursor = last.map(|last| cursor_of(&key(last)));
        Ok(Json(Page {
            items: entries.into_iter().take(limit).map(view).collect(),
            next_cursor,
        }))
    }
}
