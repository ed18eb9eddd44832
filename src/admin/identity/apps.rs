//! The page that lists the apps which members have authorised, and disconnects them.

use askama::Template;
use axum::http::StatusCode;

use crate::{
    model::auth::{callback, rights::Role},
    service::ConnectedApp,
    web::{CurrentWorkspace, Flash, FormData, Layout, PageResult, Section, page},
};

#[derive(Template)]
#[template(path = "identity/apps.html")]
struct AppsPage {
    layout: Layout,
    apps: Vec<ConnectedApp>,
    sees_others: bool,
}

pub async fn show(ctx: CurrentWorkspace) -> PageResult {
    let apps = ctx.services().identity.connected_apps(&ctx.actor).await?;
    let layout = ctx.layout(Section::Connect, "Connected apps").await?;
    page(
        StatusCode::OK,
        &AppsPage {
            layout,
            apps,
            sees_others: ctx.is(Role::Owner),
        },
    )
}

pub async fn disconnect(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    ctx.services()
        .identity
        .disconnect(&ctx.actor, form.number("app").unwrap_or_default())
        .await?;
    ctx.done(Flash::new("App disconnected.", "It is cut off now."), "/connect/apps")
        .await
}
