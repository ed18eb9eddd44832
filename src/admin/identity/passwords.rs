//! The page on which a person changes their password, and the page that a reset link opens.

use askama::Template;
use axum::extract::Path;

use crate::{
    service::RESET_HOURS,
    store::{Secret, User},
    web::{CurrentUser, Flash, FormData, FormState, Layout, PageContext, PageResult, page, split_invalid},
};

#[derive(Template)]
#[template(path = "identity/account.html")]
struct AccountPage {
    layout: Layout,
    form: FormState,
    has_password: bool,
}

#[derive(Template)]
#[template(path = "identity/reset.html")]
struct ResetPage {
    layout: Layout,
    form: FormState,
    user: User,
}

/// A reset link, shown once to whoever made it.
#[derive(Template)]
#[template(path = "identity/reset_link.html")]
pub struct ResetLink {
    email: String,
    link: String,
}

impl ResetLink {
    pub fn new(ctx: &PageContext, email: &str, code: &Secret) -> Self {
        let link = ctx.app.site.url(&format!("/reset/{}", code.expose()));
        Self {
            email: email.to_owned(),
            link,
        }
    }
}

async fn render(current_user: &CurrentUser, form: FormState) -> PageResult {
    let (layout, has_password) = (
        current_user.outer_layout("Your account").await?,
        current_user.actor.came_by_password(),
    );
    page(
        form.status(),
        &AccountPage {
            layout,
            form,
            has_password,
        },
    )
}

pub async fn show(current_user: CurrentUser) -> PageResult {
    render(&current_user, FormState::default()).await
}

pub async fn change(current_user: CurrentUser, form: FormData) -> PageResult {
    let [current, new] = ["current", "password"].map(|name| Secret::from(form.text(name).to_owned()));
    match split_invalid(
        current_user
            .services()
            .identity
            .change_password(&current_user.actor, current, new, current_user.origin())
            .await,
    )? {
        Ok(actor) => {
            current_user.sign_in(&actor).await?;
            current_user
                .flash(Flash::new(
                    "Password changed.",
                    "Your other browsers and your apps must sign in again.",
                ))
                .await?;
            current_user.go_to("/account")
        }
        Err(problem) => render(&current_user, FormState::refused(form, problem)).await,
    }
}

async fn render_reset(ctx: &PageContext, code: &str, form: FormState) -> PageResult {
    let user = ctx.services().identity.open_reset(code).await?;
    page(
        form.status(),
        &ResetPage {
            layout: ctx.bare_layout("New password"),
            form,
            user,
        },
    )
}

pub async fn show_reset(ctx: PageContext, Path(code): Path<String>) -> PageResult {
    render_reset(&ctx, &code, FormState::default()).await
}

pub async fn reset(ctx: PageContext, Path(code): Path<String>, form: FormData) -> PageResult {
    let new = form.text("password").to_owned().into();
    match split_invalid(ctx.services().identity.reset_password(&code, new, ctx.address).await)? {
        Ok(actor) => {
            ctx.sign_in(&actor).await?;
            let has_home = actor.user.as_ref().is_some_and(|user| user.home.is_some());
            let detail = if has_home {
                "It is for this workspace. Any other of yours here keeps the old one."
            } else {
                ""
            };
            ctx.flash(Flash::new("Password changed.", detail)).await?;
            ctx.go_to("/")
        }
        Err(problem) => render_reset(&ctx, &code, FormState::refused(form, problem)).await,
    }
}
