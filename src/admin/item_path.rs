//! The part of a page's URL that names a kind of item, and perhaps one item.

use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::request::Parts,
};

use crate::{model::item::kind::Kind, web::PageError};

/// The item kind in a page's URL, and the item's id if the URL has one.
#[derive(Clone, Copy)]
pub(super) struct ItemPath {
    pub(super) kind: Kind,
    pub(super) id: Option<i64>,
}

impl ItemPath {
    pub(super) fn item_id(self) -> Result<i64, PageError> {
        self.id.ok_or_else(PageError::no_such_page)
    }

    /// Returns the path of the kind's list, relative to the workspace's URL.
    pub(super) fn list(self) -> String {
        format!("/{}", self.kind.plural())
    }

    /// Returns the path of the item's editor, relative to the workspace's URL.
    pub(super) fn editor(self) -> String {
        format!(
            "{}/{}",
            self.list(),
            self.id.map_or_else(|| "new".to_owned(), |id| id.to_string())
        )
    }
}

impl From<&crate::store::ItemRecord> for ItemPath {
    fn from(item: &crate::store::ItemRecord) -> Self {
        Self {
            kind: item.kind,
            id: Some(item.id),
        }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for ItemPath {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, PageError> {
        let path = RawPathParams::from_request_parts(parts, state)
            .await
            .map_err(|_| PageError::no_such_page())?;
        let segment = |name: &str| path.iter().find(|(key, _)| *key == name).map(|(_, value)| value);
        let kind = segment("kind")
            .and_then(Kind::from_plural)
            .ok_or_else(PageError::no_such_page)?;
        Ok(Self {
            kind,
            id: segment("id")
                .map(str::parse)
                .transpose()
                .map_err(|_| PageError::no_such_page())?,
        })
    }
}
