//! How a button's deed ends: with a message on the page that it came from, or with a question first.

use askama::Template;
use axum::http::StatusCode;

use super::ItemPath;
use crate::{
    manage::{Concerns, Refusal},
    web::{Flash, FormData, Frame, Inside, PageError, PageResult, Section, page},
};

#[derive(Template)]
#[template(path = "confirm.html")]
struct ConfirmPage<'a> {
    frame: Frame,
    concerns: Concerns,
    carried: &'a FormData,
    deed: Deed<'a>,
}

pub struct Deed<'a> {
    pub section: Section,
    /// Such as "Delete". The button that accepts a concern says this, and "anyway".
    pub verb: &'a str,
    /// Where the person goes afterwards, below the workspace.
    pub back: &'a str,
}

/// A refusal that the person can do something about, as a message. Any other needs a page of its own.
pub fn as_message(refusal: Refusal) -> Result<String, PageError> {
    match refusal {
        Refusal::Stale => Ok("Someone has changed this since the page was drawn. Look at it again.".to_owned()),
        Refusal::Invalid(_) | Refusal::InItem(..) | Refusal::Overtaken { .. } => Ok(PageError::from(refusal).message),
        other => Err(other.into()),
    }
}

/// A page can outlast its item.
pub async fn is_in_trash(inside: &Inside, path: ItemPath) -> Result<bool, PageError> {
    let trashed = inside.manager().items_of(&inside.actor, path.kind, true).await?;
    Ok(trashed.iter().any(|seen| Some(seen.item().id) == path.id))
}

pub async fn went_to_trash(inside: &Inside, path: ItemPath, note: Option<String>) -> PageResult {
    let flash = Flash::failure("Nothing was changed: someone has moved this to the trash.");
    inside.done(Flash { warnings: Vec::from_iter(note), ..flash }, &format!("{}?trash=true", path.list())).await
}

impl Deed<'_> {
    pub async fn end(self, inside: &Inside, form: &FormData, result: Result<Flash, Refusal>) -> PageResult {
        let flash = match result {
            Ok(flash) => flash,
            Err(Refusal::Unconfirmed(concerns)) => {
                let frame = inside.frame(self.section, "Before you go on").await?;
                return page(StatusCode::CONFLICT, &ConfirmPage { frame, concerns, carried: form, deed: self });
            }
            Err(refusal) => {
                Flash { headline: "Nothing was changed.".to_owned(), ..Flash::failure(as_message(refusal)?) }
            }
        };
        inside.done(flash, self.back).await
    }
}
