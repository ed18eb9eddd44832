//! The page that lists the apps which members have authorised, and disconnects them.

use askama::Template;
use axum::http::StatusCode;

use crate::{
    model::auth::{callback, rights::Role},
    service::ConnectedApp,
    web::{Flash, FormData, Frame, Inside, PageResult, Section, page},
};

#[derive(Template)]
#[template(path = "apps.html")]
struct AppsPage {
    frame: Frame,
    apps: Vec<ConnectedApp>,
    sees_others: bool,
}

pub async fn show(inside: Inside) -> PageResult {
    let apps = inside.services().identity.connected_apps(&inside.actor).await?;
    let frame = inside.frame(Section::Connect, "Connected apps").await?;
    page(
        StatusCode::OK,
        &AppsPage {
            frame,
            apps,
            sees_others: inside.is(Role::Owner),
        },
    )
}

pub async fn disconnect(inside: Inside, form: FormData) -> PageResult {
    inside
        .services()
        .identity
        .disconnect(&inside.actor, form.number("app").unwrap_or_default())
        .await?;
    inside
        .done(Flash::new("App disconnected.", "It is cut off now."), "/connect/apps")
        .await
}
