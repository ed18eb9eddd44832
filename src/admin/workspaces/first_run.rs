//! The set-up page, which creates the operator's account and, if needed, the first workspace.

use askama::Template;
use axum::{extract::Path, http::StatusCode};

use super::list;
use crate::{
    service::FirstRun,
    web::{Flash, FormData, FormState, Layout, PageContext, PageResult, page, split_invalid},
};

#[derive(Template)]
#[template(path = "workspaces/setup.html")]
struct SetupPage {
    layout: Layout,
    form: FormState,
    needs_workspace: bool,
}

pub async fn show(ctx: PageContext, Path(code): Path<String>) -> PageResult {
    let needs_workspace = ctx.services().workspaces.open_setup(&code).await?;
    page(
        StatusCode::OK,
        &SetupPage {
            layout: ctx.bare_layout("Welcome"),
            form: FormState::default(),
            needs_workspace,
        },
    )
}

pub async fn set_up(ctx: PageContext, Path(code): Path<String>, form: FormData) -> PageResult {
    let needs_workspace = ctx.services().workspaces.open_setup(&code).await?;
    let first_run = FirstRun {
        code,
        email: form.text("email").to_owned(),
        password: form.text("password").to_owned().into(),
        workspace: needs_workspace.then(|| list::described_in(&form)),
    };
    match split_invalid(ctx.services().workspaces.first_run(first_run).await)? {
        Ok(actor) => {
            ctx.sign_in(&actor).await?;
            ctx.flash(Flash::new("Lectern is ready.", "You are its operator."))
                .await?;
            ctx.go_to("/")
        }
        Err(problem) => {
            let form = FormState::refused(form, problem);
            page(
                StatusCode::UNPROCESSABLE_ENTITY,
                &SetupPage {
                    layout: ctx.bare_layout("Welcome"),
                    form,
                    needs_workspace,
                },
            )
        }
    }
}
