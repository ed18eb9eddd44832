//! The Connect page, which shows a workspace's MCP endpoint and manages its tokens.

use std::collections::HashMap;

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use super::{
    client_setup::{ClientSetup, recipes},
    grant::{self, GrantFields},
};
use crate::{
    model::{
        auth::rights::{Identity, Role},
        timestamp::Timestamp,
        validation::ValidationError,
    },
    service::ServiceError,
    store::{NewToken, Secret, TokenRecord, Used},
    web::{CurrentWorkspace, FieldView, Flash, FormData, FormState, Layout, PageResult, Section, page, split_invalid},
};

#[derive(Template)]
#[template(path = "identity/connect.html")]
struct ConnectPage {
    layout: Layout,
    endpoint: String,
    anonymous: bool,
    reachable: bool,
    /// The URL of the workspace's external issuer, if apps sign in there instead of at Lectern.
    issuer: Option<String>,
    /// The workspace's tokens, or `None` if the person may not manage them.
    tokens: Option<Vec<TokenRecord>>,
    new_token: Option<String>,
    recipes: Vec<ClientSetup>,
    form: FormState,
    grant: Option<GrantFields>,
    last_seen: HashMap<Used, Timestamp>,
    status: Status,
    view_as: Option<FieldView>,
}

/// The page fragment that says whether an app has connected. It looks at the token that was just created, or else at
/// the person's own apps.
#[derive(Template)]
#[template(path = "identity/connect_status.html")]
struct Status {
    layout: Layout,
    token: Option<i64>,
    last_used: Option<Timestamp>,
    /// When any app last sent a request to the workspace. It is `None` while one token is being watched.
    others: Option<Timestamp>,
}

/// The query string of the status fragment: the token whose first request the page is waiting for.
#[derive(Deserialize)]
pub struct StatusQuery {
    token: Option<i64>,
}

impl Status {
    async fn new(
        ctx: &CurrentWorkspace,
        token: Option<i64>,
        last_seen: &HashMap<Used, Timestamp>,
    ) -> Result<Self, ServiceError> {
        let last_used = match token {
            Some(id) => last_seen.get(&Used::Caller(Identity::Token(id))).copied(),
            None => ctx.services().identity.own_last_request(&ctx.actor).await?,
        };
        let others = if token.is_none() {
            last_seen.get(&Used::Workspace).copied()
        } else {
            None
        };
        Ok(Self {
            layout: ctx.fragment_layout(),
            token,
            last_used,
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

async fn render(ctx: &CurrentWorkspace, status: StatusCode, form: FormState, new_token: Option<Secret>) -> PageResult {
    let (site, workspace) = (&ctx.app.site, &ctx.actor.workspace);
    let endpoint = site.endpoint(&workspace.name);
    let new_token = new_token.map(|token| token.expose().to_owned());
    let (services, actor) = (ctx.services(), &ctx.actor);
    let tokens = if ctx.is(Role::Owner) {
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
        status: Status::new(ctx, newest, &last_seen).await?,
        last_seen,
        grant: if tokens.is_some() {
            Some(GrantFields::new(ctx, &form).await?)
        } else {
            None
        },
        view_as: super::view_as::picker(ctx, "").await?,
        layout: ctx.layout(Section::Connect, "Connect").await?,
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

pub async fn show(ctx: CurrentWorkspace) -> PageResult {
    render(&ctx, StatusCode::OK, FormState::default(), None).await
}

pub async fn status(ctx: CurrentWorkspace, Query(awaited): Query<StatusQuery>) -> PageResult {
    let (services, actor) = (ctx.services(), &ctx.actor);
    let tokens = if awaited.token.is_some() {
        services.identity.list_tokens(actor).await?
    } else {
        Vec::new()
    };
    page(
        StatusCode::OK,
        &Status::new(&ctx, awaited.token, &services.identity.last_seen(actor, &tokens).await?).await?,
    )
}

async fn create(ctx: &CurrentWorkspace, form: &FormData) -> Result<Secret, ServiceError> {
    let days = form.filled("days").map(str::parse::<u16>).transpose();
    let days = days.map_err(|_| ValidationError::new("days", "choose when the token expires"))?;
    let expires_at = days.map(|days| Timestamp::now().plus_days(days.into()));
    let role = if form.filled("role").is_some() {
        Some(super::role_in(form)?)
    } else {
        None
    };
    let new = NewToken {
        name: form.text("name").trim(),
        grant: grant::read(ctx, form).await?,
        role,
        expires_at,
    };
    ctx.services().identity.create_token(&ctx.actor, &new).await
}

/// Creates a token and responds with the page itself, not a redirect, so that the token never enters the session.
pub async fn create_token(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    match split_invalid(create(&ctx, &form).await)? {
        Ok(token) => render(&ctx, StatusCode::OK, FormState::default(), Some(token)).await,
        Err(problem) => {
            render(
                &ctx,
                StatusCode::UNPROCESSABLE_ENTITY,
                FormState::refused(form, problem),
                None,
            )
            .await
        }
    }
}

pub async fn revoke_token(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    // Find the token by its id, because a newer token may have taken its name since the page was rendered.
    let tokens = ctx.services().identity.list_tokens(&ctx.actor).await?;
    let Some(token) = tokens.iter().find(|token| Some(token.id) == form.number("token")) else {
        return ctx
            .done(Flash::new("That token had been revoked already.", ""), "/connect")
            .await;
    };
    ctx.services().identity.revoke_token(&ctx.actor, &token.name).await?;
    ctx.done(
        Flash::new("Token revoked.", "Apps that used it are cut off now."),
        "/connect",
    )
    .await
}
