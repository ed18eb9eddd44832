//! The `serve` and `stdio` commands, which serve clients over HTTP or over standard input and output.

use std::{net::IpAddr, sync::Arc};

use clap::Args;
use ipnet::IpNet;
use tokio::net::TcpListener;
use url::Url;

use super::{
    context::{Context, Done, GrantArgs, say, warn},
    demo,
};
use crate::{
    auth::{Clients, Credential, Provider, SingleSignOn},
    mcp,
    model::auth::{attributes, network, rights::Grant},
    server::{self, Hosts, jobs},
    web::{App, Site},
};

#[derive(Args)]
pub struct Serve {
    /// The address to listen on; port 0 picks a free one
    #[arg(
        long,
        env = "LECTERN_LISTEN",
        default_value = "127.0.0.1:8700",
        value_name = "ADDRESS"
    )]
    listen: String,
    /// Where people and clients reach Lectern [default: http:// and the listen address]
    #[arg(long, env = "LECTERN_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    public_url: Option<Url>,
    /// Add a small invented shop to try things on
    #[arg(long, env = "LECTERN_DEMO", value_parser = clap::builder::FalseyValueParser::new())]
    demo: bool,
    /// Another name that requests may have as their Host; may be repeated
    #[arg(long, env = "LECTERN_ALLOWED_HOST", value_name = "HOST", value_delimiter = ',')]
    allowed_host: Vec<String>,
    /// A web app that may call the MCP endpoint from a browser; may be repeated
    #[arg(long, env = "LECTERN_ALLOWED_ORIGIN", value_name = "URL", value_delimiter = ',', value_parser = web_url)]
    allowed_origin: Vec<Url>,
    /// The address or network of a proxy whose X-Forwarded-For counts; may be repeated
    #[arg(long, env = "LECTERN_TRUSTED_PROXY", value_name = "NETWORK", value_delimiter = ',', value_parser = proxy)]
    trusted_proxy: Vec<IpNet>,
    /// The URL schemes of apps that OAuth may send a code to, or none
    #[arg(long, env = "LECTERN_APP_SCHEME", value_name = "SCHEME", value_delimiter = ',', value_parser = app_scheme,
        default_value = "cursor,vscode")]
    app_scheme: Vec<String>,
    /// Whether an app may name itself by a metadata document; turn it off where Lectern cannot reach the internet
    #[arg(long, env = "LECTERN_CLIENT_DOCUMENTS", value_name = "SWITCH", value_parser = ["on", "off"], default_value = "on")]
    client_documents: String,
    /// Turns on /metrics, for requests with this bearer token; prefer the variable, which other users cannot see
    #[arg(long, env = "LECTERN_METRICS_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    metrics_token: Option<String>,
    #[command(flatten)]
    single_sign_on: SsoArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Single sign-on")]
struct SsoArgs {
    /// The OpenID Connect provider, exactly as it names itself
    #[arg(long, env = "LECTERN_SSO_ISSUER", value_name = "URL", requires = "sso_client_id", value_parser = issuer)]
    sso_issuer: Option<String>,
    /// Lectern's id at the provider, where its callback is /login/sso/callback
    #[arg(long, env = "LECTERN_SSO_CLIENT_ID", value_name = "ID", requires = "sso_issuer")]
    sso_client_id: Option<String>,
    /// Lectern's secret at the provider; prefer the variable, which other users cannot see
    #[arg(
        long,
        env = "LECTERN_SSO_CLIENT_SECRET",
        value_name = "SECRET",
        hide_env_values = true
    )]
    sso_client_secret: Option<String>,
    /// What follows "Sign in with" on the button
    #[arg(
        long,
        env = "LECTERN_SSO_NAME",
        value_name = "NAME",
        default_value = "single sign-on"
    )]
    sso_name: String,
}

impl SsoArgs {
    fn provider(self, site: &Site) -> Option<Provider> {
        Some(Provider {
            name: self.sso_name,
            issuer: self.sso_issuer?,
            client_id: self.sso_client_id?,
            client_secret: self
                .sso_client_secret
                .filter(|secret| !secret.is_empty())
                .map(Into::into),
            callback: site.url("/login/sso/callback"),
            company: None,
        })
    }
}

fn issuer(text: &str) -> Result<String, &'static str> {
    if network::is_protected(text) {
        Ok(text.to_owned())
    } else {
        Err("write an https:// address, or an http:// one on loopback")
    }
}

fn proxy(text: &str) -> Result<IpNet, &'static str> {
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "write an address such as 127.0.0.1, or a network such as 10.0.0.0/8")
}

fn app_scheme(text: &str) -> Result<String, &'static str> {
    let url = Url::parse(&format!("{text}://app"))
        .ok()
        .filter(|url| url.scheme().eq_ignore_ascii_case(text));
    let is_app_scheme =
        |url: &Url| !url.is_special() && !["javascript", "vbscript", "data", "blob"].contains(&url.scheme());
    url.filter(is_app_scheme)
        .map(|url| url.scheme().to_owned())
        .ok_or("write an app's own scheme, such as cursor")
}

fn public_url(text: &str) -> Result<Url, &'static str> {
    let url = web_url(text)?;
    server::check_prefix(url.path()).map(|()| url)
}

fn web_url(text: &str) -> Result<Url, &'static str> {
    let plain = |url: &Url| url.query().is_none() && url.fragment().is_none() && url.username().is_empty();
    let url = Url::parse(text)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()) && plain(url));
    url.ok_or("write an address such as https://lectern.example.com")
}

impl Serve {
    pub async fn run(self, context: &Context) -> Done {
        let bound = TcpListener::bind(&self.listen).await;
        let listener = bound.map_err(|error| {
            format!(
                "cannot listen on {}: {error}; choose another with --listen",
                self.listen
            )
        })?;
        let address = listener.local_addr()?;
        let public_url = self
            .public_url
            .map_or_else(|| Url::parse(&format!("http://{address}")), Ok)?;
        if !network::is_protected(public_url.as_str()) {
            warn(&[format!(
                "{public_url} is not https, so passwords and tokens cross the network in the clear"
            )]);
        }
        let hosts = Hosts::new(&public_url, address, &self.allowed_host, &self.allowed_origin);
        let site = Arc::new(Site::new(public_url, self.trusted_proxy));

        context.node.endpoint.handler.public_url.get_or_init(|| site.url(""));
        let demo = if self.demo {
            Some(demo::install(context, &site).await?)
        } else {
            None
        };
        let setup_code = context.node.services.workspaces.setup_code().await?;
        let awaits_operator = setup_code.is_none() && !context.node.services.store.has_operator().await?;
        jobs::start_serving(&context.node);
        jobs::start_retention(&context.node);
        say(format_args!("Lectern is listening on {address}\n"));
        match setup_code {
            Some(code) => say(format_args!(
                "Set it up (this link works once, for 30 minutes):\n  {}",
                site.url(&format!("/setup/{code}"))
            )),
            None => say(format_args!("Sign in:\n  {}", site.url("/"))),
        }
        if awaits_operator {
            say(
                "No account is the operator's. Make one with:\n  lectern user create EMAIL --password-stdin --operator",
            );
        }
        demo.into_iter().for_each(say);
        let services = context.node.services.clone();
        let schemes = self.app_scheme.into_iter().filter(|scheme| scheme != "none").collect();
        let clients = Arc::new(Clients::new(
            services.store.clone(),
            schemes,
            self.client_documents == "on",
        ));
        let single_sign_on = self
            .single_sign_on
            .provider(&site)
            .map(|provider| Arc::new(SingleSignOn::new(provider)));
        let (app, metrics_token) = (
            App {
                services,
                site,
                clients,
                single_sign_on,
            },
            self.metrics_token.filter(|token| !token.is_empty()),
        );
        server::serve(
            context.node.clone(),
            listener,
            app,
            hosts,
            metrics_token.map(Into::into),
        )
        .await;
        Ok(())
    }
}

#[derive(Args)]
pub struct Stdio {
    /// The workspace to serve
    #[arg(long, value_name = "W")]
    workspace: String,
    /// Where people reach a server on the same store, so that search results can link to its pages
    #[arg(long, env = "LECTERN_PUBLIC_URL", value_name = "URL", value_parser = public_url)]
    public_url: Option<Url>,
    #[command(flatten)]
    grant: GrantArgs,
}

impl Stdio {
    pub async fn run(self, context: &Context) -> Done {
        let (node, grant) = (&context.node, Grant::from(self.grant));
        let workspace = context.enter(&self.workspace).await?.workspace;
        attributes::check_values(&grant.attributes, &workspace.settings.attributes)
            .map_err(|problem| problem.to_string())?;
        if let Some(url) = self.public_url {
            node.endpoint
                .handler
                .public_url
                .get_or_init(|| Site::new(url, Vec::new()).url(""));
        }
        jobs::start_serving(node);
        Ok(mcp::serve_stdio(
            node.endpoint.clone(),
            Credential::local(&workspace.name, grant),
            node.shutdown.clone(),
        )
        .await?)
    }
}
