//! The page that lists and creates workspaces, and the redirect from the site's root.

use askama::Template;
use axum::http::StatusCode;

use super::hosting;
use crate::{
    model::text::names,
    service::NewWorkspace,
    store::Workspace,
    web::{Filled, Flash, FormData, Frame, PageResult, Person, page, sort_refusal},
};

#[derive(Template)]
#[template(path = "workspaces.html")]
struct WorkspacesPage {
    frame: Frame,
    workspaces: Vec<Workspace>,
    may_create: bool,
    form: Filled,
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
pub async fn enter_last(person: Person) -> PageResult {
    let mut workspaces = person.services().workspaces.list_workspaces(&person.actor).await?;
    workspaces.retain(|workspace| !workspace.hosting.suspended);
    let last = person.actor.user.as_ref().and_then(|user| user.last_workspace.as_ref());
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
        Some(workspace) => person.go_to(&format!("/w/{}", workspace.name)),
        None => person.go_to("/workspaces"),
    }
}

async fn render(person: &Person, status: StatusCode, form: Filled) -> PageResult {
    let workspaces = person.services().workspaces.list_workspaces(&person.actor).await?;
    page(
        status,
        &WorkspacesPage {
            frame: person.outer_frame("Workspaces").await?,
            workspaces,
            may_create: person.actor.operator,
            form,
        },
    )
}

pub async fn show(person: Person) -> PageResult {
    render(&person, StatusCode::OK, Filled::default()).await
}

pub async fn create(person: Person, form: FormData) -> PageResult {
    let new = described_in(&form);
    let home = format!("/w/{}", new.name);
    if let Err(problem) = sort_refusal(person.services().workspaces.create_workspace(&person.actor, new).await)? {
        return render(
            &person,
            StatusCode::UNPROCESSABLE_ENTITY,
            Filled::refused(form, problem),
        )
        .await;
    }
    person.flash(Flash::new("Workspace created.", "")).await?;
    person.go_to(&home)
}
