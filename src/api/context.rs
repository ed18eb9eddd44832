//! Authenticates an API request, applies its limits and reads its body.

use std::{collections::HashMap, ops::Deref, sync::Arc};

use axum::{
    body::Bytes,
    extract::Request,
    http::{HeaderMap, header, request::Parts},
};

use super::error::ApiError;
use crate::{
    auth::{Actor, Authenticator, WorkspaceActor, bearer},
    model::{auth::rights::Role, fair::Permit, item::kind::Kind, limits::size, reason::Reason},
    service::{ServiceError, Services},
    traffic::{self, BodyError, RequestPermits},
    web::App,
};

/// The state that all API routes share.
#[derive(Clone)]
pub struct ApiState {
    pub app: App,
    pub authenticator: Arc<Authenticator>,
}

/// An authenticated API request, with its actor, path parameters and headers.
pub struct ApiContext {
    pub app: App,
    pub actor: Actor,
    parts: HashMap<String, String>,
    pub(super) headers: HeaderMap,
    _permit: Permit,
}

impl ApiState {
    async fn actor(&self, headers: &HeaderMap) -> Result<Actor, ApiError> {
        let unknown = || {
            ApiError::new(
                Reason::InvalidToken,
                "send Authorization: Bearer, with a token that manages",
            )
        };
        let text = bearer(headers).ok_or_else(unknown)?;
        if !self.authenticator.may_know(text).await.map_err(ServiceError::from)? {
            return Err(unknown());
        }
        let token = self.app.services.identity.token(text).await?.ok_or_else(unknown)?;
        Actor::of_token(token).ok_or_else(|| {
            ApiError::new(
                Reason::TokenCannotManage,
                "this token is for MCP alone; make one with --manage",
            )
        })
    }

    /// Authenticates and rate-limits a request before its body is read. Returns the actor and the body's size limit.
    async fn precheck(
        &self,
        workspace: &str,
        headers: &HeaderMap,
        max_bytes: usize,
    ) -> Result<(Actor, usize), ApiError> {
        let actor = self.actor(headers).await?;
        if actor
            .token
            .as_ref()
            .is_some_and(|token| self.authenticator.charge_token(token).is_err())
        {
            return Err(ApiError::new(Reason::RateLimited, "the token is past the rate limit"));
        }
        let is_chunked = headers.contains_key(header::TRANSFER_ENCODING);
        let declared = traffic::declared_length(headers).or(if is_chunked { None } else { Some(0) });
        let max_bytes = self
            .app
            .services
            .workspaces
            .body_limit(&actor, workspace, declared, max_bytes)
            .await?;
        Ok((actor, max_bytes))
    }

    /// Authenticates a request, takes its permits and reads its body, up to the given number of bytes.
    pub async fn admit(
        &self,
        parts: HashMap<String, String>,
        request: Request,
        max_bytes: usize,
    ) -> Result<(ApiContext, Bytes, RequestPermits), ApiError> {
        let (services, (Parts { headers, .. }, body)) = (&self.app.services, request.into_parts());
        let workspace = parts.get("workspace").map_or("", String::as_str);
        let (mut actor, max_bytes) = match self.precheck(workspace, &headers, max_bytes).await {
            Ok(checked) => checked,
            Err(failure) => {
                traffic::discard(&headers, body.into_data_stream());
                return Err(failure);
            }
        };
        let explain = |why: BodyError| {
            let message = match why {
                BodyError::TooLarge | BodyError::Cut => format!("send a whole body of at most {}", size(max_bytes)),
                _ => why.to_string(),
            };
            ApiError::new(why.reason(), message)
        };
        let (party, time) = (actor.party(), services.limits.body_time());
        let permits = services.traffic.permits(party)?;
        let (body, permit) = services
            .traffic
            .receive(party, (&headers, body), max_bytes, time)
            .await
            .map_err(explain)?;
        permits.keep_for_body(permit);
        let _permit = services.traffic.permit_to_manage(party).await?;
        // The token may have been revoked while the body was arriving.
        if !body.is_empty() {
            actor = self.actor(&headers).await?;
        }
        // Tie the permits to the body, because a parser may keep working on it after the client has disconnected.
        let body = traffic::counted(body, permits.clone());
        Ok((
            ApiContext {
                app: self.app.clone(),
                actor,
                parts,
                headers,
                _permit,
            },
            body,
            permits,
        ))
    }
}

impl ApiContext {
    /// Returns the value of the path parameter `name`.
    pub fn part(&self, name: &str) -> &str {
        self.parts.get(name).map_or("", String::as_str)
    }

    pub fn number(&self, name: &str) -> Result<i64, ServiceError> {
        self.part(name)
            .parse()
            .map_err(|_| ServiceError::NotFound(format!("such {name}")))
    }

    pub fn kind(&self) -> Result<Kind, ServiceError> {
        let unknown = || {
            ServiceError::NotFound(format!(
                "such kind; they are {}",
                Kind::ALL.map(Kind::plural).join(", ")
            ))
        };
        Kind::from_plural(self.part("kind")).ok_or_else(unknown)
    }

    /// Returns the actor inside the workspace that the path names. The actor must be at least an editor.
    pub async fn within(&self) -> Result<WorkspaceActor, ServiceError> {
        let within = self.workspaces.enter(&self.actor, self.part("workspace")).await?;
        within.require(Role::Editor).map(|()| within)
    }

    /// Returns the ETag in `If-Match`, or `*`. `W/` is ignored, because a compressing proxy may have marked the tag as
    /// weak.
    pub fn if_match(&self) -> Option<&str> {
        let value = self.headers.get(header::IF_MATCH)?.to_str().unwrap_or_default();
        Some(value.trim().trim_start_matches("W/").trim_matches('"'))
    }

    /// Returns the ETag that a change is conditional on, or `None` if `If-Match` is absent or `*`.
    pub fn etag(&self) -> Option<&str> {
        self.if_match().filter(|tag| *tag != "*")
    }
}

impl Deref for ApiContext {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.app.services
    }
}
