//! The set-up page, which creates the operator's account and, if needed, the first workspace.

use askama::Template;
use axum::{extract::Path, http::StatusCode};

use super::list;
use crate::{
    service::FirstRun,
    web::{Filled, Flash, FormData, Frame, PageResult, Visit, page, sort_refusal},
};

#[derive(Template)]
#[template(path = "setup.html")]
struct SetupPage {
    frame: Frame,
    form: Filled,
    needs_workspace: bool,
}

pub async fn show(visit: Visit, Path(code): Path<String>) -> PageResult {
    let needs_workspace = visit.services().workspaces.open_setup(&code).await?;
    page(
        StatusCode::OK,
        &SetupPage {
            frame: visit.bare_frame("Welcome"),
            form: Filled::default(),
            needs_workspace,
        },
    )
}

pub async fn set_up(visit: Visit, Path(code): Path<String>, form: FormData) -> PageResult {
    let needs_workspace = visit.services().workspaces.open_setup(&code).await?;
    let first_run = FirstRun {
        code,
        email: form.text("email").to_owned(),
        password: form.text("password").to_owned().into(),
        workspace: needs_workspace.then(|| list::described_in(&form)),
    };
    match sort_refusal(visit.services().workspaces.first_run(first_run).await)? {
        Ok(actor) => {
            visit.sign_in(&actor).await?;
            visit
                .flash(Flash::new("Lectern is ready.", "You are its operator."))
                .await?;
            visit.go_to("/")
        }
        Err(problem) => {
            let form = Filled::refused(form, problem);
            page(
                StatusCode::UNPROCESSABLE_ENTITY,
                &SetupPage {
                    frame: visit.bare_frame("Welcome"),
                    form,
                    needs_workspace,
                },
            )
        }
    }
}
