//! Parses posted forms and their uploaded files.

use axum::{
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Multipart, Request},
    http::{HeaderMap, StatusCode, header, request::Parts},
};
use indexmap::IndexMap;

use crate::web::error::PageError;

pub const NOT_WHOLE: &str = "The form did not arrive whole. Go back and send it again.";
const MAX_FIELDS: usize = 20_000;
/// A form with this field survives an expired sign-in: it comes back afterwards, with this field set to `resumed`.
pub const KEEP_TYPED: &str = "_keep";

/// A posted form, URL-encoded or multipart. Only the middleware reads one from a request, so a handler that has it is
/// past the CSRF check.
#[derive(Clone, Debug, Default)]
pub struct FormData {
    /// If two fields have the same name, the last one wins. That lets a hidden field stand for an unticked checkbox.
    fields: IndexMap<String, String>,
    pub files: Vec<UploadedFile>,
}

#[derive(Clone, Debug)]
pub struct UploadedFile {
    /// The name of the form's field that the file came in.
    pub field: String,
    pub name: String,
    pub bytes: Bytes,
}

impl FormData {
    pub async fn read(headers: &HeaderMap, bytes: Bytes) -> Result<Self, PageError> {
        let unreadable = |_| PageError::new(StatusCode::BAD_REQUEST, NOT_WHOLE);
        let text = |name| {
            headers
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        let mut form = Self::default();
        if text(header::CONTENT_TYPE).starts_with("multipart/") {
            let mut request = Request::new(Body::from(bytes));
            *request.headers_mut() = headers.clone();
            DefaultBodyLimit::disable().apply(&mut request);
            let mut parts = Multipart::from_request(request, &())
                .await
                .map_err(|error| unreadable(error.status()))?;
            while let Some(part) = parts.next_field().await.map_err(|error| unreadable(error.status()))? {
                let (name, file_name) = (
                    part.name().unwrap_or_default().to_owned(),
                    part.file_name().map(str::to_owned),
                );
                let bytes = part.bytes().await.map_err(|error| unreadable(error.status()))?;
                match file_name {
                    // A file field that was left empty arrives with an empty file name.
                    Some(name) if name.is_empty() => {}
                    Some(file_name) => form.files.push(UploadedFile {
                        field: name,
                        name: file_name,
                        bytes,
                    }),
                    None => form.set(name, String::from_utf8_lossy(&bytes)),
                }
                form.check_count()?;
            }
        } else {
            for (name, value) in url::form_urlencoded::parse(&bytes) {
                form.set(name, value);
                form.check_count()?;
            }
        }
        Ok(form)
    }

    fn check_count(&self) -> Result<(), PageError> {
        if self.fields.len() + self.files.len() > MAX_FIELDS {
            return Err(PageError::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("A form may have {MAX_FIELDS} fields."),
            ));
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str)
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    /// Returns the field's trimmed value, or `None` if that is empty.
    pub fn filled(&self, name: &str) -> Option<&str> {
        Some(self.text(name).trim()).filter(|text| !text.is_empty())
    }

    /// Splits the field at commas, and returns the trimmed parts that are not empty.
    pub fn list(&self, name: &str) -> impl Iterator<Item = String> {
        self.text(name)
            .split(',')
            .map(str::trim)
            .filter(|part| !part.is_empty())
            .map(str::to_owned)
    }

    pub fn number(&self, name: &str) -> Option<i64> {
        self.text(name).parse().ok()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name) == "on"
    }

    /// Returns whether the form has come back after a sign-in. Such a form must be shown again and not acted on.
    pub fn is_resumed(&self) -> bool {
        self.text(KEEP_TYPED) == "resumed"
    }

    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.fields.insert(name.into(), value.into());
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.fields.shift_remove(name)
    }

    /// Returns the fields whose names start with `prefix`, with the prefix removed.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.fields()
            .filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value)))
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl<S: Sync> FromRequestParts<S> for FormData {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, PageError> {
        parts.extensions.remove().ok_or_else(PageError::no_such_page)
    }
}
