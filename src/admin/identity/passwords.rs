//! The page on which a person changes their password, and the page that a reset link opens.

use askama::Template;
use axum::extract::Path;

use crate::{
    service::RESET_HOURS,
    store::{Secret, User},
    web::{Filled, Flash, FormData, Frame, PageResult, Person, Visit, page, sort_refusal},
};

#[derive(Template)]
#[template(path = "people/account.html")]
struct AccountPage {
    frame: Frame,
    form: Filled,
    has_password: bool,
}

#[derive(Template)]
#[template(path = "people/reset.html")]
struct ResetPage {
    frame: Frame,
    form: Filled,
    user: User,
}

/// A reset link, shown once to whoever made it.
#[derive(Template)]
#[template(path = "people/reset_link.html")]
pub struct ResetLink {
    email: String,
    link: String,
}

impl ResetLink {
    pub fn new(visit: &Visit, email: &str, code: &Secret) -> Self {
        let link = visit.app.site.url(&format!("/reset/{}", code.expose()));
        Self {
            email: email.to_owned(),
            link,
        }
    }
}

async fn render(person: &Person, form: Filled) -> PageResult {
    let (frame, has_password) = (
        person.outer_frame("Your account").await?,
        person.actor.came_by_password(),
    );
    page(
        form.status(),
        &AccountPage {
            frame,
            form,
            has_password,
        },
    )
}

pub async fn show(person: Person) -> PageResult {
    render(&person, Filled::default()).await
}

pub async fn change(person: Person, form: FormData) -> PageResult {
    let [current, new] = ["current", "password"].map(|name| Secret::from(form.text(name).to_owned()));
    match sort_refusal(
        person
            .services()
            .identity
            .change_password(&person.actor, current, new, person.origin())
            .await,
    )? {
        Ok(actor) => {
            person.sign_in(&actor).await?;
            person
                .flash(Flash::new(
                    "Password changed.",
                    "Your other browsers and your apps must sign in again.",
                ))
                .await?;
            person.go_to("/account")
        }
        Err(problem) => render(&person, Filled::refused(form, problem)).await,
    }
}

async fn render_reset(visit: &Visit, code: &str, form: Filled) -> PageResult {
    let user = visit.services().identity.open_reset(code).await?;
    page(
        form.status(),
        &ResetPage {
            frame: visit.bare_frame("New password"),
            form,
            user,
        },
    )
}

pub async fn show_reset(visit: Visit, Path(code): Path<String>) -> PageResult {
    render_reset(&visit, &code, Filled::default()).await
}

pub async fn reset(visit: Visit, Path(code): Path<String>, form: FormData) -> PageResult {
    let new = form.text("password").to_owned().into();
    match sort_refusal(
        visit
            .services()
            .identity
            .reset_password(&code, new, visit.address)
            .await,
    )? {
        Ok(actor) => {
            visit.sign_in(&actor).await?;
            let has_home = actor.user.as_ref().is_some_and(|user| user.home.is_some());
            let detail = if has_home {
                "It is for this workspace. Any other of yours here keeps the old one."
            } else {
                ""
            };
            visit.flash(Flash::new("Password changed.", detail)).await?;
            visit.go_to("/")
        }
        Err(problem) => render_reset(&visit, &code, Filled::refused(form, problem)).await,
    }
}
