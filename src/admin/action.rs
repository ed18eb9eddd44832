//! Finishes a button's action: redirects with a message, or first asks the person to confirm the action's concerns.

use askama::Template;
use axum::http::StatusCode;

use super::item_path::ItemPath;
use crate::{
    service::{Concerns, ServiceError},
    web::{CurrentWorkspace, Flash, FormData, Layout, PageError, PageResult, Section, page},
};

#[derive(Template)]
#[template(path = "confirm.html")]
struct ConfirmPage<'a> {
    layout: Layout,
    concerns: Concerns,
    carried: &'a FormData,
    action: ButtonAction<'a>,
}

/// Describes an action that a button starts, for its confirmation page and for the redirect afterwards.
pub struct ButtonAction<'a> {
    pub section: Section,
    /// The action's verb, such as "Delete". The button that accepts the concerns shows it, followed by "anyway".
    pub verb: &'a str,
    /// The path to redirect to afterwards, relative to the workspace's URL.
    pub back: &'a str,
}

/// Turns an error that the person can act on into a message. Any other error becomes an error page.
pub fn as_message(error: ServiceError) -> Result<String, PageError> {
    match error {
        ServiceError::PreconditionFailed => {
            Ok("Someone has changed this since the page was drawn. Look at it again.".to_owned())
        }
        ServiceError::Invalid(_) | ServiceError::InItem(..) | ServiceError::VersionConflict { .. } => {
            Ok(PageError::from(error).message)
        }
        other => Err(other.into()),
    }
}

/// Returns whether the item is in the trash, where someone may have moved it since the page was rendered.
pub async fn is_in_trash(ctx: &CurrentWorkspace, path: ItemPath) -> Result<bool, PageError> {
    let trashed = ctx.services().items.items_of(&ctx.actor, path.kind, true).await?;
    Ok(trashed.iter().any(|listed| Some(listed.item().id) == path.id))
}

/// Redirects to the trash, with a message that nothing was changed because the item is there.
pub async fn went_to_trash(ctx: &CurrentWorkspace, path: ItemPath, note: Option<String>) -> PageResult {
    let flash = Flash::failure("Nothing was changed: someone has moved this to the trash.");
    ctx.done(
        Flash {
            warnings: Vec::from_iter(note),
            ..flash
        },
        &format!("{}?trash=true", path.list()),
    )
    .await
}

impl ButtonAction<'_> {
    /// Responds to the action's result with a redirect and a message, or with the page that asks for confirmation.
    pub async fn end(self, ctx: &CurrentWorkspace, form: &FormData, result: Result<Flash, ServiceError>) -> PageResult {
        let flash = match result {
            Ok(flash) => flash,
            Err(ServiceError::Unconfirmed(concerns)) => {
                let layout = ctx.layout(self.section, "Before you go on").await?;
                return page(
                    StatusCode::CONFLICT,
                    &ConfirmPage {
                        layout,
                        concerns,
                        carried: form,
                        action: self,
                    },
                );
            }
            Err(error) => Flash {
                headline: "Nothing was changed.".to_owned(),
                ..Flash::failure(as_message(error)?)
            },
        };
        ctx.done(flash, self.back).await
    }
}
