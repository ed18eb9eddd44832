//! Finishes a button's action: redirects with a message, or first asks the person to confirm the action's concerns.

use askama::Template;
use axum::http::StatusCode;

use super::item_path::ItemPath;
use crate::{
    service::{Concerns, Refusal},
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

/// Describes an action that a button starts, for its confirmation page and for the redirect afterwards.
pub struct Deed<'a> {
    pub section: Section,
    /// The action's verb, such as "Delete". The button that accepts the concerns shows it, followed by "anyway".
    pub verb: &'a str,
    /// The path to redirect to afterwards, relative to the workspace's URL.
    pub back: &'a str,
}

/// Turns an error that the person can act on into a message. Any other error becomes an error page.
pub fn as_message(refusal: Refusal) -> Result<String, PageError> {
    match refusal {
        Refusal::Stale => Ok("Someone has changed this since the page was drawn. Look at it again.".to_owned()),
        Refusal::Invalid(_) | Refusal::InItem(..) | Refusal::Overtaken { .. } => Ok(PageError::from(refusal).message),
        other => Err(other.into()),
    }
}

/// Returns whether the item is in the trash, where someone may have moved it since the page was rendered.
pub async fn is_in_trash(inside: &Inside, path: ItemPath) -> Result<bool, PageError> {
    let trashed = inside.services().items.items_of(&inside.actor, path.kind, true).await?;
    Ok(trashed.iter().any(|seen| Some(seen.item().id) == path.id))
}

/// Redirects to the trash, with a message that nothing was changed because the item is there.
pub async fn went_to_trash(inside: &Inside, path: ItemPath, note: Option<String>) -> PageResult {
    let flash = Flash::failure("Nothing was changed: someone has moved this to the trash.");
    inside
        .done(
            Flash {
                warnings: Vec::from_iter(note),
                ..flash
            },
            &format!("{}?trash=true", path.list()),
        )
        .await
}

impl Deed<'_> {
    /// Responds to the action's result with a redirect and a message, or with the page that asks for confirmation.
    pub async fn end(self, inside: &Inside, form: &FormData, result: Result<Flash, Refusal>) -> PageResult {
        let flash = match result {
            Ok(flash) => flash,
            Err(Refusal::Unconfirmed(concerns)) => {
                let frame = inside.frame(self.section, "Before you go on").await?;
                return page(
                    StatusCode::CONFLICT,
                    &ConfirmPage {
                        frame,
                        concerns,
                        carried: form,
                        deed: self,
                    },
                );
            }
            Err(refusal) => Flash {
                headline: "Nothing was changed.".to_owned(),
                ..Flash::failure(as_message(refusal)?)
            },
        };
        inside.done(flash, self.back).await
    }
}
