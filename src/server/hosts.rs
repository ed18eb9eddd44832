//! `Host` and `Origin` checks, which keep a web page from reaching Lectern through a visitor's browser.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderValue, StatusCode, header, uri::Authority},
    response::{IntoResponse, Response},
};
use tower_http::{
    cors::{AllowHeaders, AllowMethods, CorsLayer},
    validate_request::ValidateRequest,
};
use url::Url;

use crate::{
    api::ApiError,
    model::{reason::Reason, validation::quote},
    protocol::{Revision, RpcError},
};

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// The host names and origins that requests may have.
pub struct Hosts {
    /// The allowed host names, in lower case and without ports.
    names: Vec<String>,
    public_origin: String,
    /// Web apps that may call the MCP endpoint from a browser.
    client_origins: Vec<String>,
}

/// The interface that a group of routes belongs to. It decides the `Origin` rule and the format of the error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interface {
    Mcp,
    Api,
    /// The OAuth endpoints use no cookie, so any web app may call them.
    OAuth,
    Pages,
}

impl Hosts {
    pub fn new(public_url: &Url, listen: SocketAddr, allowed_hosts: &[String], allowed_origins: &[Url]) -> Self {
        let listen = listen.to_string();
        let given = allowed_hosts
            .iter()
            .map(String::as_str)
            .chain(public_url.host_str())
            .chain([listen.as_str()]);
        Self {
            names: given.chain(LOOPBACK).filter_map(name_of).collect(),
            public_origin: public_url.origin().ascii_serialization(),
            client_origins: allowed_origins
                .iter()
                .map(|url| url.origin().ascii_serialization())
                .collect(),
        }
    }

    pub(super) fn cors(&self) -> Option<CorsLayer> {
        let origins: Vec<HeaderValue> = self
            .client_origins
            .iter()
            .filter_map(|origin| origin.parse().ok())
            .collect();
        let exposed = [
            header::HeaderName::from_static("mcp-session-id"),
            header::WWW_AUTHENTICATE,
            header::RETRY_AFTER,
        ];
        if origins.is_empty() {
            return None;
        }
        let mirrored = CorsLayer::new()
            .allow_methods(AllowMethods::mirror_request())
            .allow_headers(AllowHeaders::mirror_request());
        Some(mirrored.allow_origin(origins).expose_headers(exposed))
    }

    /// Returns why the request's `Host` or `Origin` is not allowed, or `None` if both are.
    fn rejection_reason(&self, request: &Request, interface: Interface) -> Option<String> {
        let text = |name| {
            request
                .headers()
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        let host = text(header::HOST)
            .or(request.uri().authority().map(Authority::as_str))
            .unwrap_or_default();
        if !name_of(host).is_some_and(|name| self.names.contains(&name)) {
            return Some(format!(
                "The Host {} is not this server's. Set --public-url, or add it with --allowed-host",
                quote(host)
            ));
        }
        let origin = text(header::ORIGIN)?;
        if interface == Interface::OAuth {
            return None;
        }
        let same_host = origin
            .split_once("://")
            .is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host));
        let listed = interface == Interface::Mcp && self.client_origins.iter().any(|allowed| allowed == origin);
        if same_host || listed || origin == self.public_origin {
            return None;
        }
        Some(format!(
            "The Origin {} is not this server's. Set --public-url, or for an MCP client add it with --allowed-origin",
            quote(origin)
        ))
    }
}

fn name_of(authority: &str) -> Option<String> {
    Some(authority.parse::<Authority>().ok()?.host().to_ascii_lowercase())
}

/// The `Host` and `Origin` check for one interface, as a layer that costs no allocation.
#[derive(Clone)]
pub(super) struct HostCheck(pub Arc<Hosts>, pub Interface);

impl ValidateRequest<Body> for HostCheck {
    type ResponseBody = Body;

    fn validate(&mut self, request: &mut Request) -> Result<(), Response> {
        let Self(hosts, interface) = self;
        let Some(message) = hosts.rejection_reason(request, *interface) else {
            return Ok(());
        };
        Err(match interface {
            Interface::Pages | Interface::OAuth => (StatusCode::FORBIDDEN, message).into_response(),
            Interface::Api => ApiError::new(Reason::NotAllowed, message).into_response(),
            Interface::Mcp => {
                let body = RpcError::Refused(403, message).response(None, Revision::LATEST);
                (
                    StatusCode::FORBIDDEN,
                    [(header::CONTENT_TYPE, "application/json")],
                    body,
                )
                    .into_response()
            }
        })
    }
}
