//! Registers and looks up OAuth clients. Anyone may register one, so no registration is stored: a client id is either
//! the encrypted registration or the URL of the client's metadata document.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::{HeaderMap, header};
use moka::sync::Cache;
use serde::Deserialize;
use url::Url;

use crate::{
    fetch::{self, FetchError},
    model::auth::callback::Callback,
    store::{Secret, Store, digest},
};

const CONTEXT: &str = "oauth client";
const MAX_NAME_CHARS: usize = 60;
/// The total size of a client's redirect URIs is limited, because its id contains them all and has to fit in a URL.
const MAX_CALLBACK_BYTES: usize = 1024;
const MAX_DOCUMENT_URL_BYTES: usize = 512;
const MAX_DOCUMENT_BYTES: usize = 16 * 1024;
const MAX_CACHED_DOCUMENTS: u64 = 1000;
const DEFAULT_AGE_SECONDS: u64 = 300;
/// After a failed fetch, the last good metadata document is used for this long before the next attempt.
const RETRY_AFTER: Duration = Duration::from_secs(60);
const MAX_AGE_SECONDS: u64 = 86_400;

/// An app that connects through OAuth.
#[derive(Clone, Debug)]
pub struct Client {
    pub id: String,
    /// The name that the client gives itself, which is not verified.
    pub name: String,
    /// The host of the client's metadata document, which is the only verified fact about the client.
    pub publisher: Option<String>,
    pub callbacks: Vec<String>,
}

/// The fields of RFC 7591 client metadata that Lectern uses.
#[derive(Deserialize)]
pub struct Registration {
    client_id: Option<String>,
    client_name: Option<String>,
    redirect_uris: Option<Vec<String>>,
    token_endpoint_auth_method: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

/// A registration error as RFC 7591 defines it: the error code and its description.
pub type RegistrationError = (&'static str, String);

/// Why a client id leads to no client.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("the app is not registered here; remove this server from the app, and add it again")]
    Unregistered,
    #[error("the app's description cannot be used: {0}")]
    Document(#[from] DocumentError),
}

/// Why a client's metadata document cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error("its address must be a plain URL with a path")]
    BadAddress,
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error("its client_id is not its own address")]
    OtherId,
    #[error("its token_endpoint_auth_method must be none")]
    Confidential,
    #[error("it needs client_name and redirect_uris")]
    Incomplete,
    /// The store has failed. The cause is only logged, because anyone can make this lookup.
    #[error("the server's log says why")]
    Store,
}

pub struct RegisteredClient {
    pub client: Client,
    pub auth_method: String,
    pub secret: Option<Secret>,
}

pub struct Clients {
    store: Store,
    pub app_schemes: Vec<String>,
    pub takes_documents: bool,
    documents: Cache<String, (Instant, Arc<Client>)>,
}

/// Cleans and shortens a client's name for display. Bidirectional marks are removed, because they could make the name
/// read as part of the sentence around it.
fn tidy_name(name: Option<&str>) -> String {
    let is_shown = |c: &char| !c.is_control() && !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let name: String = name
        .unwrap_or_default()
        .trim()
        .chars()
        .filter(is_shown)
        .take(MAX_NAME_CHARS)
        .collect();
    if name.is_empty() {
        "An unnamed app".to_owned()
    } else {
        name
    }
}

fn is_document(id: &str) -> bool {
    id.contains("://")
}

impl Clients {
    pub const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];

    pub fn new(store: Store, app_schemes: Vec<String>, takes_documents: bool) -> Self {
        Self {
            store,
            app_schemes,
            takes_documents,
            documents: Cache::new(MAX_CACHED_DOCUMENTS),
        }
    }

    pub fn register(&self, registration: Registration) -> Result<RegisteredClient, RegistrationError> {
        let auth_method = registration
            .token_endpoint_auth_method
            .unwrap_or_else(|| "client_secret_basic".to_owned());
        if !Self::AUTH_METHODS.contains(&auth_method.as_str()) {
            let known = Self::AUTH_METHODS.join(", ");
            return Err((
                "invalid_client_metadata",
                format!("token_endpoint_auth_method is one of {known}"),
            ));
        }
        let callbacks = registration.redirect_uris.unwrap_or_default();
        let bad_uri = |why| ("invalid_redirect_uri", why);
        if !(1..=MAX_CALLBACK_BYTES).contains(&callbacks.iter().map(String::len).sum()) {
            return Err(bad_uri(format!(
                "give redirect_uris, of at most {MAX_CALLBACK_BYTES} bytes together"
            )));
        }
        callbacks
            .iter()
            .try_for_each(|text| Callback::parse(text, &self.app_schemes).map(drop))
            .map_err(|error| bad_uri(error.message))?;

        let (name, confidential) = (tidy_name(registration.client_name.as_deref()), auth_method != "none");
        // The random bytes keep a second registration of the same metadata from getting the first one's secret.
        let sealed = serde_json::json!([hex::encode(rand::random::<[u8; 12]>()), confidential, name, callbacks]);
        let id = self.store.keys().seal(CONTEXT, sealed.to_string().as_bytes());
        let secret = confidential.then(|| self.secret_of(&id));
        Ok(RegisteredClient {
            client: Client {
                id,
                name,
                publisher: None,
                callbacks,
            },
            auth_method,
            secret,
        })
    }

    fn secret_of(&self, id: &str) -> Secret {
        self.store.keys().derive(&format!("{CONTEXT} secret {id}")).into()
    }

    /// Decrypts a client id. Returns the client and whether it is confidential.
    fn registered(&self, id: &str) -> Option<(Client, bool)> {
        let sealed = self.store.keys().open(CONTEXT, id)?;
        let (_, confidential, name, callbacks): (String, _, _, _) = serde_json::from_slice(&sealed).ok()?;
        Some((
            Client {
                id: id.to_owned(),
                name,
                publisher: None,
                callbacks,
            },
            confidential,
        ))
    }

    /// Checks a client's id and secret. No metadata document is fetched: a client that has one is public, and its code
    /// or token shows that it was once known.
    pub fn authenticate(&self, id: &str, secret: Option<&str>) -> bool {
        match self.registered(id) {
            // Compare hashes, so that the timing reveals nothing about the secret.
            Some((_, true)) => secret.map(digest) == Some(digest(self.secret_of(id).expose())),
            Some((_, false)) => true,
            None => is_document(id),
        }
    }

    /// Returns what to call a client, without fetching anything.
    pub fn name_of(&self, id: &str) -> String {
        let host = Url::parse(id).ok().and_then(|url| url.host_str().map(str::to_owned));
        tidy_name(self.registered(id).map(|(client, _)| client.name).or(host).as_deref())
    }

    pub async fn find(&self, id: &str) -> Result<Client, ClientError> {
        if !is_document(id) || !self.takes_documents {
            return self
                .registered(id)
                .map(|(client, _)| client)
                .ok_or(ClientError::Unregistered);
        }
        if let Some((_, known)) = self.documents.get(id).filter(|(until, _)| *until > Instant::now()) {
            return Ok(Client::clone(&known));
        }
        let (client, fresh_for) = self.read_document(id).await?;
        self.documents
            .insert(id.to_owned(), (Instant::now() + fresh_for, Arc::new(client.clone())));
        Ok(client)
    }

    /// Fetches a client's metadata document, and returns the client and how long to cache it. The last good copy is
    /// used while the document is unreachable, but not once it has been withdrawn or changed.
    async fn read_document(&self, id: &str) -> Result<(Client, Duration), DocumentError> {
        let store_error = |error| {
            tracing::error!(%error, "cannot use the store for a client's document");
            DocumentError::Store
        };
        let fetched = fetch::public(&document_url(id)?, MAX_DOCUMENT_BYTES).await;
        let failure = match fetched {
            Ok(response) if [200, 404, 410].contains(&response.status().as_u16()) => {
                let client = parse_document(id, &response);
                match &client {
                    Ok(_) => {
                        self.store
                            .keep_client_document(id, &String::from_utf8_lossy(response.body()))
                            .await
                    }
                    Err(_) => self.store.forget_client_document(id).await,
                }
                .map_err(store_error)?;
                return Ok((client?, cache_lifetime(response.headers())));
            }
            Ok(response) => FetchError::Status(response.status().as_u16()),
            Err(error) => error,
        };
        tracing::warn!(client = id, %failure, "cannot fetch a client's document; set HTTPS_PROXY, or --client-documents off");
        let stored = self
            .store
            .client_document(id)
            .await
            .map_err(store_error)?
            .ok_or(failure)?;
        Ok((
            parse_document(id, &fetch::Response::new(stored.into_bytes()))?,
            RETRY_AFTER,
        ))
    }
}

/// Parses a client id as a document URL. It must be in normal form, which rules out dot segments and other spellings of
/// a host.
fn document_url(id: &str) -> Result<Url, DocumentError> {
    let is_plain = |url: &Url| {
        url.as_str() == id && url.path() != "/" && url.fragment().is_none() && !url.authority().contains('@')
    };
    let url = Url::parse(id)
        .ok()
        .filter(|url| id.len() <= MAX_DOCUMENT_URL_BYTES && is_plain(url));
    url.ok_or(DocumentError::BadAddress)
}

fn parse_document(id: &str, response: &fetch::Response) -> Result<Client, DocumentError> {
    let document: Registration = fetch::json(response)?;
    if document.client_id.as_deref() != Some(id) {
        return Err(DocumentError::OtherId);
    }
    let may_be_public = match document.token_endpoint_auth_method.as_deref() {
        None | Some("none") => true,
        Some(method) if method.starts_with("client_secret") => false,
        Some(_) => document
            .token_endpoint_auth_methods_supported
            .iter()
            .flatten()
            .any(|method| method == "none"),
    };
    match (document.client_name, document.redirect_uris) {
        _ if !may_be_public => Err(DocumentError::Confidential),
        (Some(name), Some(callbacks)) => {
            let publisher = document_url(id)?.host_str().map(str::to_owned);
            Ok(Client {
                id: id.to_owned(),
                name: tidy_name(Some(&name)),
                publisher,
                callbacks,
            })
        }
        _ => Err(DocumentError::Incomplete),
    }
}

fn cache_lifetime(headers: &HeaderMap) -> Duration {
    let lines = headers
        .get_all(header::CACHE_CONTROL)
        .iter()
        .filter_map(|line| line.to_str().ok());
    let ages =
        lines
            .flat_map(|line| line.split(','))
            .filter_map(|rule| match rule.trim().to_ascii_lowercase().as_str() {
                "no-store" | "no-cache" => Some(0),
                rule => rule.strip_prefix("max-age=")?.parse().ok(),
            });
    Duration::from_secs(ages.min().unwrap_or(DEFAULT_AGE_SECONDS).min(MAX_AGE_SECONDS))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const ID: &str = "https://app.example/client.json";

    fn with(key: &str, value: Value) -> Result<Client, DocumentError> {
        let mut document =
            json!({"client_id": ID, "client_name": "An\u{202e} app", "redirect_uris": ["http://localhost/cb"]});
        document[key] = value;
        parse_document(ID, &fetch::Response::new(document.to_string().into_bytes()))
    }

    #[test]
    fn a_document_must_describe_itself_as_a_public_client() {
        let client = with("token_endpoint_auth_method", json!("none")).unwrap();
        assert_eq!(
            (client.name.as_str(), client.publisher.as_deref()),
            ("An app", Some("app.example"))
        );
        assert_eq!(client.callbacks, ["http://localhost/cb"]);
        for (key, value, cause) in [
            ("client_id", json!("https://app.example/other.json"), "own address"),
            ("client_name", Value::Null, "needs client_name"),
            ("redirect_uris", json!("http://localhost/cb"), "does not fit"),
            ("token_endpoint_auth_method", json!("private_key_jwt"), "must be none"),
        ] {
            assert!(with(key, value).unwrap_err().to_string().contains(cause), "{key}");
        }
    }

    #[test]
    fn a_document_may_offer_to_be_public_but_never_ask_for_a_shared_secret() {
        for (method, is_valid) in [("private_key_jwt", true), ("client_secret_post", false)] {
            let document = json!({
                "client_id": ID, "client_name": "App", "redirect_uris": [],
                "token_endpoint_auth_method": method, "token_endpoint_auth_methods_supported": [method, "none"],
            });
            assert_eq!(
                parse_document(ID, &fetch::Response::new(document.to_string().into_bytes())).is_ok(),
                is_valid
            );
        }
    }

    #[test]
    fn a_document_is_kept_as_long_as_it_says() {
        for (rule, seconds) in [
            ("public", 300),
            ("public, Max-Age=60", 60),
            ("max-age=60, no-store", 0),
            ("max-age=99999999", 86_400),
        ] {
            let headers = HeaderMap::from_iter([(header::CACHE_CONTROL, rule.parse().unwrap())]);
            assert_eq!(cache_lifetime(&headers).as_secs(), seconds, "{rule}");
        }
    }
}
