//! Requests that Lectern itself makes over HTTP. Each has a size and a time limit, and none follows a redirect.

use std::{error::Error, net::SocketAddr, time::Duration};

use axum::http::{self, header};
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Client, ClientBuilder, redirect};
use serde::de::DeserializeOwned;
use url::{Host, Url};

use crate::model::{auth::network, limits::size};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_TRUSTED_BYTES: usize = 1024 * 1024;

pub type Response = http::Response<Vec<u8>>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FetchError {
    #[error("its address must be https")]
    NotHttps,
    /// A host with no address at all gets this error too, so that nobody learns which internal names exist.
    #[error("its host has no public address")]
    NotPublic,
    #[error("it is larger than {}", size(*.0))]
    TooLarge(usize),
    #[error("it did not answer within {} seconds", TIMEOUT.as_secs())]
    TooSlow,
    #[error("it answered with the status {0}")]
    Status(u16),
    #[error("{0}")]
    Failed(String),
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        Self::Failed(root_cause(&error.without_url()))
    }
}

/// Returns the text of the innermost error, since the outer errors of a chain say only that something failed.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}

/// Chooses the cryptography of every HTTP client in the process.
pub fn choose_tls_provider() {
    // Installing the provider fails only when one is installed already.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum algorithms, but it is what sqlx and the MySQL driver use"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Starts a client that follows no redirect.
pub fn client() -> ClientBuilder {
    choose_tls_provider();
    Client::builder()
        .redirect(redirect::Policy::none())
        .user_agent(concat!("Lectern/", env!("CARGO_PKG_VERSION")))
}

async fn with_timeout(work: impl Future<Output = Result<Response, FetchError>>) -> Result<Response, FetchError> {
    tokio::time::timeout(TIMEOUT, work)
        .await
        .map_err(|_| FetchError::TooSlow)?
}

async fn exchange(client: ClientBuilder, request: reqwest::Request, max_bytes: usize) -> Result<Response, FetchError> {
    // Building the client blocks, as it reads the system's certificates from disk.
    let built = tokio::task::spawn_blocking(move || client.build()).await;
    let mut incoming = built
        .map_err(|error| FetchError::Failed(error.to_string()))??
        .execute(request)
        .await?;
    let mut response = Response::default();
    (*response.status_mut(), *response.headers_mut()) = (incoming.status(), incoming.headers().clone());
    while let Some(chunk) = incoming.chunk().await? {
        if response.body().len() + chunk.len() > max_bytes {
            return Err(FetchError::TooLarge(max_bytes));
        }
        response.body_mut().extend(chunk);
    }
    Ok(response)
}

fn get(url: Url) -> reqwest::Request {
    let mut request = reqwest::Request::new(http::Method::GET, url);
    request
        .headers_mut()
        .insert(header::ACCEPT, http::HeaderValue::from_static("application/json"));
    request
}

pub fn json<T: DeserializeOwned>(response: &Response) -> Result<T, FetchError> {
    if response.status() != http::StatusCode::OK {
        return Err(FetchError::Status(response.status().as_u16()));
    }
    serde_json::from_slice(response.body())
        .map_err(|error| FetchError::Failed(format!("its JSON does not fit: {error}")))
}

async fn send_trusted(request: reqwest::Request) -> Result<Response, FetchError> {
    if !network::is_protected(request.url().as_str()) {
        return Err(FetchError::NotHttps);
    }
    let client = if network::is_loopback(request.url()) {
        client().no_proxy()
    } else {
        client()
    };
    with_timeout(exchange(client, request, MAX_TRUSTED_BYTES)).await
}

/// Sends a request to a trusted server: one that the operator has named, or that such a server has named.
pub async fn trusted(request: http::Request<Vec<u8>>) -> Result<Response, FetchError> {
    send_trusted(request.try_into()?).await
}

pub async fn trusted_json<T: DeserializeOwned>(url: &str) -> Result<T, FetchError> {
    json(&send_trusted(get(url.parse().map_err(|_| FetchError::NotHttps)?)).await?)
}

/// Fetches an untrusted URL, which must be https and lead to a public host.
pub async fn public(url: &Url, max_bytes: usize) -> Result<Response, FetchError> {
    // Behind a proxy, direct connections and DNS look-ups are often impossible, so only the host name is checked. The
    // certificate must still match that name.
    if url.domain().is_some_and(network::is_public_name) && url.scheme() == "https" && has_proxy(url) {
        return with_timeout(exchange(client(), get(url.clone()), max_bytes)).await;
    }
    with_timeout(async { pinned(client(), url, &public_addresses(url).await?, max_bytes).await }).await
}

/// Returns whether `HTTPS_PROXY` and `NO_PROXY` send this URL through a proxy. reqwest decides the same way.
fn has_proxy(url: &Url) -> bool {
    url.as_str()
        .parse()
        .is_ok_and(|uri| Matcher::from_env().intercept(&uri).is_some())
}

async fn public_addresses(url: &Url) -> Result<Vec<SocketAddr>, FetchError> {
    if url.scheme() != "https" {
        return Err(FetchError::NotHttps);
    }
    let port = url.port_or_known_default().ok_or(FetchError::NotHttps)?;
    let found = match url.host() {
        Some(Host::Domain(name)) => tokio::net::lookup_host((name, port))
            .await
            .into_iter()
            .flatten()
            .collect(),
        Some(Host::Ipv4(address)) => vec![(address, port).into()],
        Some(Host::Ipv6(address)) => vec![(address, port).into()],
        None => Vec::new(),
    };
    let all_public = !found.is_empty()
        && found
            .iter()
            .all(|address: &SocketAddr| network::is_public(address.ip()));
    if all_public {
        Ok(found)
    } else {
        Err(FetchError::NotPublic)
    }
}

/// Fetches the URL from exactly the addresses that were checked, since a second DNS look-up could lead elsewhere.
async fn pinned(
    client: ClientBuilder,
    url: &Url,
    addresses: &[SocketAddr],
    max_bytes: usize,
) -> Result<Response, FetchError> {
    let client = client
        .no_proxy()
        .resolve_to_addrs(url.host_str().unwrap_or_default(), addresses);
    exchange(client, get(url.clone()), max_bytes).await
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    /// Fetches from a TLS server on loopback that sends these bytes and then keeps the connection open.
    async fn fetched(reply: String, certified_name: &str) -> Result<Response, FetchError> {
        let (client, identity) = (
            client(),
            rcgen::generate_simple_self_signed([certified_name.to_owned()]).unwrap(),
        );
        let key = rustls::pki_types::PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        #[expect(deprecated, reason = "`client` has installed the provider")]
        let config = rustls::ServerConfig::builder().with_no_client_auth();
        let config = config
            .with_single_cert(vec![identity.cert.der().clone()], key.into())
            .unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            let accepted = tokio_rustls::TlsAcceptor::from(Arc::new(config))
                .accept(listener.accept().await?.0)
                .await;
            let mut stream = accepted?;
            stream.read_u8().await?;
            stream.write_all(reply.as_bytes()).await?;
            stream.flush().await?;
            stream.read_to_end(&mut Vec::new()).await
        });
        let client = client.tls_certs_only([reqwest::Certificate::from_der(identity.cert.der()).unwrap()]);
        let url = format!("https://localhost:{}/client.json", address.port())
            .parse()
            .unwrap();
        with_timeout(pinned(client, &url, &[address], 10)).await
    }

    #[tokio::test]
    async fn a_document_comes_within_its_limits_or_not_at_all() {
        let sized = |body: &str| format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        assert_eq!(
            json(&fetched(sized("1234567890"), "localhost").await.unwrap()),
            Ok(1_234_567_890)
        );
        assert!(
            fetched(sized("1"), "another.test")
                .await
                .unwrap_err()
                .to_string()
                .contains("certificate")
        );
        let endless = "HTTP/1.1 200 OK\r\n\r\n";
        assert_eq!(
            fetched(format!("{endless}12345678901"), "localhost").await.unwrap_err(),
            FetchError::TooLarge(10)
        );
        assert_eq!(
            fetched(format!("{endless}1"), "localhost").await.unwrap_err(),
            FetchError::TooSlow
        );
        let moved = "HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n";
        assert_eq!(
            json::<u8>(&fetched(moved.to_owned(), "localhost").await.unwrap()),
            Err(FetchError::Status(302))
        );
    }
}
