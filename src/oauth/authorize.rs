//! The OAuth authorization endpoint, which shows the consent page and acts on the person's decision.

use askama::Template;
use axum::{
    extract::RawQuery,
    http::{StatusCode, header},
    response::{IntoResponse, Redirect},
};
use serde::Deserialize;

use super::{
    reply::OAuthError,
    tokens::{given, named_workspace},
};
use crate::{
    auth::{Client, WorkspaceActor},
    model::{
        auth::callback::{self, Callback},
        text::names,
    },
    service::ServiceError,
    web::{
        CurrentUser, FieldView, FormData, Layout, POLICY_WITH_ANY_FORM_TARGET, PageError, PageResult, page, sentence,
    },
};

/// The query of an authorization request. `scope` is ignored, because an app gets the grant of its member.
#[derive(Deserialize)]
struct AuthorizeParameters {
    client_id: Option<String>,
    redirect_uri: Option<String>,
    response_type: Option<String>,
    code_challenge: Option<String>,
    code_challenge_method: Option<String>,
    state: Option<String>,
}

/// An authorization request whose redirect URI is registered for its client, so that a response may be sent there.
struct AuthorizeRequest {
    current_user: CurrentUser,
    query: String,
    params: AuthorizeParameters,
    client: Client,
    callback: Callback,
}

#[derive(Template)]
#[template(path = "identity/consent.html")]
struct ConsentPage<'a> {
    layout: Layout,
    request: &'a AuthorizeRequest,
    offer: Offer,
}

/// What the consent page shows.
enum Offer {
    Workspace(Box<WorkspaceActor>),
    /// The person chooses a workspace, because clients of MCP revision 2025-03-26 name no resource.
    Choice(FieldView),
    /// The app cannot be connected. Anyone can register a redirect URI, so the way back is a link: a redirect would be
    /// an open redirect.
    Nothing {
        why: String,
        way_back: String,
    },
}

impl AuthorizeRequest {
    async fn read(current_user: CurrentUser, query: Option<String>) -> Result<Self, PageError> {
        let bad_request =
            |why: String| PageError::new(StatusCode::BAD_REQUEST, format!("This app cannot be connected: {why}."));
        let query = query.unwrap_or_default();
        let params: AuthorizeParameters =
            serde_urlencoded::from_str(&query).map_err(|error| bad_request(error.to_string()))?;
        let client = current_user
            .app
            .clients
            .find(given(&params.client_id).unwrap_or_default())
            .await
            .map_err(|error| bad_request(error.to_string()))?;
        let only = if client.callbacks.len() == 1 {
            client.callbacks.first().map(String::as_str)
        } else {
            None
        };
        let text = given(&params.redirect_uri)
            .or(only)
            .ok_or_else(|| bad_request("it sent no redirect_uri".to_owned()))?;
        let callback =
            Callback::parse(text, &current_user.app.clients.app_schemes).map_err(|error| bad_request(error.message))?;
        if !client
            .callbacks
            .iter()
            .any(|registered| callback.is_registered_as(registered))
        {
            return Err(bad_request("its redirect_uri is not one that it registered".to_owned()));
        }
        Ok(Self {
            current_user,
            query,
            params,
            client,
            callback,
        })
    }

    fn destination(&self) -> String {
        callback::destination(&self.callback.text)
    }

    /// Returns the client's redirect URI with these parameters, `state` and `iss` added.
    fn answer(&self, pairs: &[(&str, &str)]) -> String {
        let (issuer, state) = (
            self.current_user.app.site.url(""),
            given(&self.params.state).map(|state| ("state", state)),
        );
        self.callback
            .with(pairs.iter().copied().chain(state).chain([("iss", issuer.as_str())]))
    }

    fn challenge(&self) -> Result<&str, OAuthError> {
        if given(&self.params.response_type) != Some("code") {
            return Err(OAuthError::new(
                "unsupported_response_type",
                "response_type must be code",
            ));
        }
        let challenge = given(&self.params.code_challenge).filter(|text| text.len() == 43 && names::is_name(text));
        let challenge = if given(&self.params.code_challenge_method) == Some("S256") {
            challenge
        } else {
            None
        };
        challenge.ok_or_else(|| {
            OAuthError::new(
                "invalid_request",
                "the app must send a PKCE code_challenge of the method S256",
            )
        })
    }

    fn nothing(&self, failure: OAuthError) -> Offer {
        let way_back = self.answer(&[("error", &failure.code), ("error_description", &failure.description)]);
        Offer::Nothing {
            why: sentence(&failure.description),
            way_back,
        }
    }

    async fn offer(&self, chosen: Option<&str>) -> Result<Offer, PageError> {
        let CurrentUser { ctx, actor } = &self.current_user;
        let named = match self
            .challenge()
            .and_then(|_| named_workspace(&ctx.app, self.query.as_bytes()))
        {
            Ok(named) => named.or(chosen.map(str::to_owned)),
            Err(failure) => return Ok(self.nothing(failure)),
        };
        let deny = |why: String| Ok(self.nothing(OAuthError::new("access_denied", why)));
        let not_a_member =
            || deny("you are not a member of the workspace that the app asks for, or there is none".to_owned());
        let Some(name) = named else {
            let workspaces = ctx.services().workspaces.list_workspaces(actor).await?;
            let options = workspaces.iter().map(|workspace| {
                (
                    workspace.name.clone(),
                    format!("{} ({})", workspace.title, workspace.name),
                )
            });
            let choice = Offer::Choice(FieldView::new("workspace", "Workspace", "").options(options));
            return if workspaces.is_empty() {
                not_a_member()
            } else {
                Ok(choice)
            };
        };
        match ctx
            .services()
            .workspaces
            .enter(actor, &name)
            .await
            .and_then(|within| within.consenting_member().map(|_| within))
        {
            Ok(within) => Ok(Offer::Workspace(Box::new(within))),
            Err(ServiceError::NotFound(_)) => not_a_member(),
            Err(ServiceError::Forbidden(_, why)) => deny(why),
            Err(other) => Err(other.into()),
        }
    }

    async fn show(&self, offer: Offer) -> PageResult {
        let status = if matches!(offer, Offer::Nothing { .. }) {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::OK
        };
        let after_sign_out = format!("/oauth/authorize?{}", self.query);
        let layout = Layout {
            after_sign_out,
            ..self.current_user.outer_layout("Connect an app").await?
        };
        let consent = ConsentPage {
            layout,
            request: self,
            offer,
        };
        Ok((
            [(header::CONTENT_SECURITY_POLICY, POLICY_WITH_ANY_FORM_TARGET)],
            page(status, &consent)?,
        )
            .into_response())
    }
}

pub async fn ask(current_user: CurrentUser, RawQuery(query): RawQuery) -> PageResult {
    let request = AuthorizeRequest::read(current_user, query).await?;
    request.show(request.offer(None).await?).await
}

pub async fn decide(current_user: CurrentUser, RawQuery(query): RawQuery, form: FormData) -> PageResult {
    let request = AuthorizeRequest::read(current_user, query).await?;
    let answer = match (
        form.text("decision"),
        request.offer(form.filled("workspace")).await?,
        request.challenge(),
    ) {
        ("allow", Offer::Workspace(within), Ok(challenge)) => {
            let code = request
                .current_user
                .services()
                .identity
                .allow(&within, &request.client, &request.callback, challenge)
                .await?;
            request.answer(&[("code", code.expose())])
        }
        ("allow", other, _) => return request.show(other).await,
        _ => request.answer(&[("error", "access_denied")]),
    };
    Ok(Redirect::to(&answer).into_response())
}
