//! The page on which an editor lets an app of their own get drafts.

use askama::Template;

use super::client_setup::{ClientSetup, recipes};
use crate::{
    model::auth::rights::Role,
    service::{ConnectedApp, DRAFT_TOKEN_DAYS},
    web::{CurrentWorkspace, Flash, FormData, FormState, Layout, PageResult, Section, page, split_invalid},
};

#[derive(Template)]
#[template(path = "identity/drafts.html")]
struct DraftsPage {
    layout: Layout,
    apps: Vec<ConnectedApp>,
    /// The token that was just made, with the steps for each app.
    new_token: Option<(String, Vec<ClientSetup>)>,
    gets_sql: bool,
    form: FormState,
}

async fn render(ctx: &CurrentWorkspace, form: FormState, token: Option<&str>) -> PageResult {
    let (actor, name) = (&ctx.actor, &ctx.actor.workspace.name);
    actor.require(Role::Editor)?;
    let mut apps = ctx.services().identity.connected_apps(actor).await?;
    apps.retain(|app| Some(app.consent.user_id) == actor.member);
    let with_steps = |token: &str| {
        let mut steps = recipes(
            &format!("{name}-drafts"),
            &ctx.app.site.endpoint(name),
            Some(token),
            false,
        );
        steps.retain(|recipe| recipe.snippet.contains("Bearer"));
        (token.to_owned(), steps)
    };
    let view = DraftsPage {
        layout: ctx.layout(Section::Connect, "Drafts in your app").await?,
        apps,
        new_token: token.map(with_steps),
        gets_sql: ctx.is(Role::Developer) && !actor.needs_review(),
        form,
    };
    page(view.form.status(), &view)
}

pub async fn show(ctx: CurrentWorkspace) -> PageResult {
    render(&ctx, FormState::default(), None).await
}

pub async fn act(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    let identity = &ctx.services().identity;
    if let Some(app) = form.number("on").or(form.number("off")) {
        let is_on = form.number("on").is_some();
        identity.set_gets_drafts(&ctx.actor, app, is_on).await?;
        let headline = if is_on {
            "This app now gets drafts."
        } else {
            "This app gets what is published again."
        };
        return ctx
            .done(
                Flash::new(headline, "Reconnect it if its lists do not change."),
                "/connect/drafts",
            )
            .await;
    }
    // The token is shown in the response itself, so that it never enters the session.
    match split_invalid(identity.create_draft_token(&ctx.actor, form.text("name").trim()).await)? {
        Ok(token) => render(&ctx, FormState::default(), Some(token.expose())).await,
        Err(problem) => render(&ctx, FormState::refused(form, problem), None).await,
    }
}
