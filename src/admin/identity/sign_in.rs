//! The handlers for signing in, by password or single sign-on, and for signing out.

use axum::{
    extract::Query,
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use serde::Deserialize;

use crate::{
    auth::{Return, SingleSignOn},
    web::{FormData, PageError, PageResult, Person, Visit, sentence, sign_in_page, with_next},
};

/// The query string that says where to go after signing in.
#[derive(Deserialize)]
pub struct Onward {
    #[serde(default)]
    next: String,
}

/// The query string with which the single sign-on provider redirects back.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ProviderAnswer {
    code: String,
    state: String,
    error: Option<String>,
    iss: Option<String>,
}

pub async fn show(visit: Visit, Query(onward): Query<Onward>) -> PageResult {
    sign_in_page(&visit, None, &FormData::default(), &onward.next).await
}

pub async fn by_password(visit: Visit, Query(onward): Query<Onward>, form: FormData) -> PageResult {
    match visit
        .sign_in_by_password(form.text("email"), form.text("password").to_owned())
        .await?
    {
        Ok(_) => visit.go_on(&onward.next),
        Err(refused) => sign_in_page(&visit, Some(refused), &FormData::default(), &onward.next).await,
    }
}

pub async fn sign_out(person: Person, form: FormData) -> PageResult {
    person.sign_out().await?;
    person.go_to(&with_next("/login", form.text("next")))
}

fn single_sign_on(visit: &Visit) -> Result<&SingleSignOn, PageError> {
    visit.app.single_sign_on.as_deref().ok_or_else(PageError::no_such_page)
}

pub async fn go_to_provider(visit: Visit, Query(onward): Query<Onward>) -> PageResult {
    let started = single_sign_on(&visit)?
        .start(visit.services().store.keys(), visit.browser(), &onward.next)
        .await;
    Ok(Redirect::to(&started.map_err(|why| PageError::new(StatusCode::BAD_GATEWAY, sentence(&why)))?).into_response())
}

pub async fn come_back(visit: Visit, Query(answer): Query<ProviderAnswer>) -> PageResult {
    let (provider, forbidden) = (single_sign_on(&visit)?, |why: String| {
        PageError::new(StatusCode::FORBIDDEN, sentence(&why))
    });
    // The first account has to be the operator's, or the set-up link would stop working.
    if visit.services().workspaces.awaits_setup().await? {
        return visit.go_to("/login");
    }
    if answer.iss.is_some_and(|issuer| issuer != provider.provider.issuer) {
        return Err(forbidden("the answer came from another provider".to_owned()));
    }
    let code_or_error = answer.error.as_deref().map_or(Ok(answer.code.as_str()), Err);
    match provider
        .finish(
            visit.services().store.keys(),
            visit.browser(),
            &answer.state,
            code_or_error,
        )
        .await
        .map_err(forbidden)?
    {
        Return::SignedIn(person, next) => {
            visit
                .sign_in(&visit.services().identity.sign_in_vouched(&person).await?)
                .await?;
            visit.go_on(&next)
        }
        Return::Again(address) => Ok(Redirect::to(&address).into_response()),
    }
}
