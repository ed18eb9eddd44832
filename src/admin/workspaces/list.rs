//! The page that lists and creates workspaces, and the redirect from the site's root.

use askama::Template;
use axum::http::StatusCode;

use super::hosting;
use crate::{
    model::text::names,
    service::NewWorkspace,
    store::Workspace,
    web::{CurrentUser, Flash, FormData, FormState, Layout, PageResult, page, split_invalid},
};

#[derive(Template)]
#[template(path = "workspaces/list.html")]
struct WorkspacesPage {
    layout: Layout,
    workspaces: Vec<Workspace>,
    may_create: bool,
    form: FormState,
}

/// Reads a new workspace from a form's `title` and optional `name`.
pub fn described_in(form: &FormData) -> NewWorkspace {
    let title = form.text("title").trim();
    let name = form
        .filled("name")
        .map_or_else(|| names::from_title_or(title, "workspace"), str::to_owned);
    NewWorkspace {
        name,
        title: Some(title.to_owned()),
        anonymous: false,
        library_tools: true,
    }
}

/// Redirects to the workspace that the person used last, or to their only one, or else to the list.
pub async fn enter_last(current_user: CurrentUser) -> PageResult {
    let mut workspaces = current_user
        .services()
        .workspaces
        .list_workspaces(&current_user.actor)
        .await?;
    workspaces.retain(|workspace| !workspace.hosting.suspended);
    let last = current_user
        .actor
        .user
        .as_ref()
        .and_then(|user| user.last_workspace.as_ref());
    let only = if workspaces.len() == 1 {
        workspaces.first()
    } else {
        None
    };
    match workspaces
        .iter()
        .find(|workspace| Some(&workspace.name) == last)
        .or(only)
    {
        Some(workspace) => current_user.go_to(&format!("/w/{}", workspace.name)),
        None => current_user.go_to("/workspaces"),
    }
}

async fn render(current_user: &CurrentUser, status: StatusCode, form: FormState) -> PageResult {
    let workspaces = current_user
        .services()
        .workspaces
        .list_workspaces(&current_user.actor)
        .await?;
    page(
        status,
        &WorkspacesPage {
            layout: current_user.outer_layout("Workspaces").await?,
            workspaces,
            may_create: current_user.actor.operator,
            form,
        },
    )
}

pub async fn show(current_user: CurrentUser) -> PageResult {
    render(&current_user, StatusCode::OK, FormState::default()).await
}

pub async fn create(current_user: CurrentUser, form: FormData) -> PageResult {
    let new = described_in(&form);
    let home = format!("/w/{}", new.name);
    if let Err(problem) = split_invalid(
        current_user
            .services()
            .workspaces
            .create_workspace(&current_user.actor, new)
            .await,
    )? {
        return render(
            &current_user,
            StatusCode::UNPROCESSABLE_ENTITY,
            FormState::refused(form, problem),
        )
        .await;
    }
    current_user.flash(Flash::new("Workspace created.", "")).await?;
    current_user.go_to(&home)
}
