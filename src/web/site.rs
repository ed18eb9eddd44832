//! Lectern's public URL, the URLs that follow from it, and the client's IP address behind proxies.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use axum::http::{HeaderMap, header};
use ipnet::IpNet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::model::{auth::network, text::names};

const NOT_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// Where people and clients reach Lectern. Every link, redirect and cookie follows from it.
#[derive(Clone, Debug)]
pub struct Site {
    public_url: Url,
    trusted_proxies: Vec<IpNet>,
}

impl Site {
    pub fn new(public_url: Url, trusted_proxies: Vec<IpNet>) -> Self {
        Self {
            public_url,
            trusted_proxies,
        }
    }

    /// Returns the site under the host name that this request used. An OAuth client insists on the exact URL that was
    /// typed, and a server on localhost has several names.
    pub fn as_reached(self: &Arc<Self>, headers: &HeaderMap) -> Arc<Self> {
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let typed = host.and_then(|host| Url::parse(&format!("{}://{host}", self.public_url.scheme())).ok());
        typed
            .and_then(|typed| self.alias(&typed))
            .map_or_else(|| self.clone(), Arc::new)
    }

    /// Returns the site under the host of `url`, if both are local to this machine and have the same port.
    fn alias(&self, url: &Url) -> Option<Self> {
        let own = &self.public_url;
        let is_local = network::is_loopback(own) || matches!(own.host_str(), Some("0.0.0.0" | "[::]"));
        if !is_local || !network::is_loopback(url) || url.port() != own.port() {
            return None;
        }
        let mut public_url = own.clone();
        public_url.set_host(url.host_str()).ok()?;
        Some(Self {
            public_url,
            trusted_proxies: self.trusted_proxies.clone(),
        })
    }

    /// Returns the prefix of all the site's paths. It has no final slash, so it is usually empty.
    pub fn root(&self) -> &str {
        self.public_url.path().trim_end_matches('/')
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.public_url.as_str().trim_end_matches('/'))
    }

    pub fn endpoint(&self, workspace: &str) -> String {
        self.url(&endpoint_path(workspace))
    }

    /// Each workspace's provider has a callback of its own, so that none can answer in another's place.
    pub fn company_callback(&self, workspace: &str) -> String {
        self.url(&format!(
            "/login/company/{}/callback",
            utf8_percent_encode(workspace, NOT_IN_NAMES)
        ))
    }

    /// Returns the workspace name in an MCP endpoint URL of this site, whether or not the workspace exists.
    pub fn workspace_at(&self, endpoint: &str) -> Option<String> {
        let url = Url::parse(endpoint).ok()?;
        let rest = url
            .as_str()
            .strip_prefix(&self.alias(&url).as_ref().unwrap_or(self).url("/w/"))?;
        let name = rest.strip_suffix("/mcp").or(rest.strip_suffix("/mcp/"))?;
        names::is_workspace_name(name).then(|| name.to_owned())
    }

    /// Returns the path of a well-known document. It is at the origin's root, with the site's prefix after its name.
    pub fn well_known(&self, name: &str) -> String {
        format!("/.well-known/{name}{}", self.root())
    }

    pub fn resource_metadata(&self, workspace: &str) -> String {
        let origin = self.public_url.origin().ascii_serialization();
        format!(
            "{origin}{}{}",
            self.well_known("oauth-protected-resource"),
            endpoint_path(workspace)
        )
    }

    /// Returns the client's IP address, which limits are counted for. `X-Forwarded-For` is read from the right, for as
    /// long as a trusted proxy wrote it.
    pub fn client_address(&self, peer: SocketAddr, headers: &HeaderMap) -> IpAddr {
        let lines = headers.get_all("x-forwarded-for").iter().rev();
        let mut hops = lines
            .flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','))
            .map(|hop| {
                let hop = str::from_utf8(hop).ok()?.trim();
                hop.parse::<IpAddr>()
                    .or_else(|_| hop.parse::<SocketAddr>().map(|with_port| with_port.ip()))
                    .ok()
            });
        let mut address = peer.ip().to_canonical();
        while self.trusted_proxies.iter().any(|proxy| proxy.contains(&address))
            && let Some(hop) = hops.next().flatten()
        {
            address = hop.to_canonical();
        }
        match address {
            // Keep only the /64 prefix, because one IPv6 subscriber has all of its addresses.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            IpAddr::V4(_) => address,
        }
    }

    pub fn is_secure(&self) -> bool {
        self.public_url.scheme() == "https"
    }

    /// Returns whether an app that runs on its maker's servers could connect.
    pub fn is_reachable_from_the_web(&self) -> bool {
        self.is_secure() && self.public_url.domain().is_some_and(network::is_public_name)
    }
}

fn endpoint_path(workspace: &str) -> String {
    format!("/w/{}/mcp", utf8_percent_encode(workspace, NOT_IN_NAMES))
}
