//! The handlers for signing in, by password or single sign-on, and for signing out.

use std::sync::Arc;

use axum::extract::Path;
use axum::{
    extract::Query,
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use serde::Deserialize;

use crate::{
    auth::{SignInOutcome, SingleSignOn},
    web::{CurrentUser, FormData, PageContext, PageError, PageResult, sentence, sign_in_page, with_next},
};
use crate::{model::WorkspaceId, store::Workspace};

/// The query string that says where to go after signing in.
#[derive(Deserialize)]
pub struct NextQuery {
    #[serde(default)]
    next: String,
}

/// The query string with which the single sign-on provider redirects back.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CallbackQuery {
    code: String,
    state: String,
    error: Option<String>,
    iss: Option<String>,
}

pub async fn show(ctx: PageContext, Query(onward): Query<NextQuery>) -> PageResult {
    sign_in_page(&ctx, None, &FormData::default(), &onward.next).await
}

pub async fn by_password(ctx: PageContext, Query(onward): Query<NextQuery>, form: FormData) -> PageResult {
    match ctx
        .sign_in_by_password(form.text("email"), form.text("password").to_owned())
        .await?
    {
        Ok(_) => ctx.go_on(&onward.next),
        Err(refused) => sign_in_page(&ctx, Some(refused), &FormData::default(), &onward.next).await,
    }
}

pub async fn sign_out(current_user: CurrentUser, form: FormData) -> PageResult {
    current_user.sign_out().await?;
    current_user.go_to(&with_next("/login", form.text("next")))
}

fn single_sign_on(ctx: &PageContext) -> Result<&SingleSignOn, PageError> {
    ctx.app.single_sign_on.as_deref().ok_or_else(PageError::no_such_page)
}

async fn company(ctx: &PageContext, name: &str) -> Result<(Workspace, Arc<SingleSignOn>), PageError> {
    let found = ctx
        .services()
        .identity
        .company_of(name, &ctx.app.site.company_callback(name))
        .await?;
    found.ok_or_else(PageError::no_such_page)
}

pub async fn go_to_provider(ctx: PageContext, Query(onward): Query<NextQuery>) -> PageResult {
    start(&ctx, single_sign_on(&ctx)?, &onward.next).await
}

pub async fn go_to_company(ctx: PageContext, Path(name): Path<String>, Query(onward): Query<NextQuery>) -> PageResult {
    start(&ctx, &company(&ctx, &name).await?.1, &onward.next).await
}

async fn start(ctx: &PageContext, provider: &SingleSignOn, next: &str) -> PageResult {
    let started = provider.start(ctx.services().store.keys(), ctx.browser(), next).await;
    Ok(
        Redirect::to(&started.map_err(|why| PageError::new(StatusCode::BAD_GATEWAY, sentence(&why.to_string())))?)
            .into_response(),
    )
}

pub async fn come_back(ctx: PageContext, Query(answer): Query<CallbackQuery>) -> PageResult {
    finish(&ctx, single_sign_on(&ctx)?, None, answer).await
}

pub async fn come_back_from_company(
    ctx: PageContext,
    Path(name): Path<String>,
    Query(answer): Query<CallbackQuery>,
) -> PageResult {
    let (workspace, provider) = company(&ctx, &name).await?;
    finish(&ctx, &provider, Some(workspace.id), answer).await
}

/// `workspace` is the one whose own provider this is.
async fn finish(
    ctx: &PageContext,
    provider: &SingleSignOn,
    workspace: Option<WorkspaceId>,
    answer: CallbackQuery,
) -> PageResult {
    let forbidden = |why: String| PageError::new(StatusCode::FORBIDDEN, sentence(&why));
    // The first account has to be the operator's, or the set-up link would stop working.
    if ctx.services().workspaces.awaits_setup().await? {
        return ctx.go_to("/login");
    }
    if answer.iss.is_some_and(|issuer| issuer != provider.provider.issuer) {
        return Err(forbidden("the answer came from another provider".to_owned()));
    }
    let code_or_error = answer.error.as_deref().map_or(Ok(answer.code.as_str()), Err);
    match provider
        .finish(ctx.services().store.keys(), ctx.browser(), &answer.state, code_or_error)
        .await
        .map_err(|error| forbidden(error.to_string()))?
    {
        SignInOutcome::SignedIn(identity, next) => {
            let actor = match workspace {
                Some(workspace) => {
                    ctx.services()
                        .identity
                        .sign_in_by_company(workspace, provider, &identity)
                        .await?
                }
                None => ctx.services().identity.sign_in_vouched(&identity).await?,
            };
            ctx.sign_in(&actor).await?;
            ctx.go_on(&next)
        }
        SignInOutcome::Again(address) => Ok(Redirect::to(&address).into_response()),
    }
}
