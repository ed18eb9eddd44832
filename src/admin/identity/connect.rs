//! The Connect page, which shows a workspace's MCP endpoint and manages its tokens.

use std::collections::HashMap;

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use super::{
    client_setup::{Recipe, recipes},
    grant::{self, GrantFields},
};
use crate::{
    model::{
        auth::rights::{Identity, Role},
        timestamp::Timestamp,
        validation::Problem,
    },
    service::Refusal,
    store::{NewToken, Secret, TokenRecord, Used},
    web::{FieldView, Filled, Flash, FormData, Frame, Inside, PageResult, Section, page, sort_refusal},
};

#[derive(Template)]
#[template(path = "connect.html")]
struct ConnectPage {
    frame: Frame,
    endpoint: String,
    anonymous: bool,
    reachable: bool,
    /// The URL of the workspace's external issuer, if apps sign in there instead of at Lectern.
    issuer: Option<String>,
    /// The workspace's tokens, or `None` if the person may not manage them.
    tokens: Option<Vec<TokenRecord>>,
    new_token: Option<String>,
    recipes: Vec<Recipe>,
    form: Filled,
    grant: Option<GrantFields>,
    last_seen: HashMap<Used, Timestamp>,
    status: Status,
    view_as: Option<FieldView>,
}

/// The page fragment that says whether an app has connected. It looks at the token that was just created, or else at
/// the person's own apps.
#[derive(Template)]
#[template(path = "connect_status.html")]
struct Status {
    frame: Frame,
    token: Option<i64>,
    seen: Option<Timestamp>,
    /// When any app last sent a request to the workspace. It is `None` while one token is being watched.
    others: Option<Timestamp>,
}

/// The query string of the status fragment: the token whose first request the page is waiting for.
#[derive(Deserialize)]
pub struct Awaited {
    token: Option<i64>,
}

impl Status {
    async fn new(inside: &Inside, token: Option<i64>, last_seen: &HashMap<Used, Timestamp>) -> Result<Self, Refusal> {
        let seen = match token {
            Some(id) => last_seen.get(&Used::Caller(Identity::Token(id))).copied(),
            None => inside.services().identity.own_last_request(&inside.actor).await?,
        };
        let others = if token.is_none() {
            last_seen.get(&Used::Workspace).copied()
        } else {
            None
        };
        Ok(Self {
            frame: inside.fragment_frame(),
            token,
            seen,
            others,
        })
    }
}

const EXPIRIES: [(&str, &str); 5] = [
    ("", "Never"),
    ("7", "In 7 days"),
    ("30", "In 30 days"),
    ("90", "In 90 days"),
    ("365", "In a year"),
];
const USES: [(&str, &str); 4] = [
    ("", "Using what is published"),
    ("editor", "Also the API, as an editor"),
    ("developer", "Also the API, as a developer"),
    ("owner", "Also the API, as an owner"),
];

async fn render(inside: &Inside, status: StatusCode, form: Filled, new_token: Option<Secret>) -> PageResult {
    let (site, workspace) = (&inside.app.site, &inside.actor.workspace);
    let endpoint = site.endpoint(&workspace.name);
    let new_token = new_token.map(|token| token.expose().to_owned());
    let (services, actor) = (inside.services(), &inside.actor);
    let tokens = if inside.is(Role::Owner) {
        Some(services.identity.list_tokens(actor).await?)
    } else {
        None
    };
    let last_seen = services
        .identity
        .last_seen(actor, tokens.as_deref().unwrap_or_default())
        .await?;
    let newest = if new_token.is_some() {
        tokens.iter().flatten().map(|token| token.id).max()
    } else {
        None
    };
    let connect = ConnectPage {
        status: Status::new(inside, newest, &last_seen).await?,
        last_seen,
        grant: if tokens.is_some() {
            Some(GrantFields::new(inside, &form).await?)
        } else {
            None
        },
        view_as: super::view_as::picker(inside, "").await?,
        frame: inside.frame(Section::Connect, "Connect").await?,
        anonymous: workspace.anonymous,
        reachable: site.is_reachable_from_the_web(),
        issuer: workspace.hosting.issuer.as_ref().map(|issuer| issuer.url.clone()),
        tokens,
        recipes: recipes(&workspace.name, &endpoint, new_token.as_deref(), workspace.anonymous),
        endpoint,
        new_token,
        form,
    };
    page(status, &connect)
}

pub async fn show(inside: Inside) -> PageResult {
    render(&inside, StatusCode::OK, Filled::default(), None).await
}

pub async fn status(inside: Inside, Query(awaited): Query<Awaited>) -> PageResult {
    let (services, actor) = (inside.services(), &inside.actor);
    let tokens = if awaited.token.is_some() {
        services.identity.list_tokens(actor).await?
    } else {
        Vec::new()
    };
    page(
        StatusCode::OK,
        &Status::new(
            &inside,
            awaited.token,
            &services.identity.last_seen(actor, &tokens).await?,
        )
        .await?,
    )
}

async fn create(inside: &Inside, form: &FormData) -> Result<Secret, Refusal> {
    let days = form.filled("days").map(str::parse::<u16>).transpose();
    let days = days.map_err(|_| Problem::new("days", "choose when the token expires"))?;
    let expires_at = days.map(|days| Timestamp::now().plus_days(days.into()));
    let role = if form.filled("role").is_some() {
        Some(super::role_in(form)?)
    } else {
        None
    };
    let new = NewToken {
        name: form.text("name").trim(),
        grant: grant::read(inside, form).await?,
        role,
        expires_at,
    };
    inside.services().identity.create_token(&inside.actor, &new).await
}

/// Creates a token and responds with the page itself, not a redirect, so that the token never enters the session.
pub async fn create_token(inside: Inside, form: FormData) -> PageResult {
    match sort_refusal(create(&inside, &form).await)? {
        Ok(token) => render(&inside, StatusCode::OK, Filled::default(), Some(token)).await,
        Err(problem) => {
            render(
                &inside,
                StatusCode::UNPROCESSABLE_ENTITY,
                Filled::refused(form, problem),
                None,
            )
            .await
        }
    }
}

pub async fn revoke_token(inside: Inside, form: FormData) -> PageResult {
    // Find the token by its id, because a newer token may have taken its name since the page was rendered.
    let tokens = inside.services().identity.list_tokens(&inside.actor).await?;
    let Some(token) = tokens.iter().find(|token| Some(token.id) == form.number("token")) else {
        return inside
            .done(Flash::new("That token had been revoked already.", ""), "/connect")
            .await;
    };
    inside
        .services()
        .identity
        .revoke_token(&inside.actor, &token.name)
        .await?;
    inside
        .done(
            Flash::new("Token revoked.", "Apps that used it are cut off now."),
            "/connect",
        )
        .await
}
