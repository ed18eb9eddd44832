//! A mock OpenID Connect provider and token issuer.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use axum::{
    Form, Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use base64::prelude::*;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

type Fields = HashMap<String, String>;

/// An OpenID Connect provider on loopback. Its client is `lectern`, with the secret `hush`.
#[derive(Clone)]
pub struct Issuer {
    pub url: String,
    state: Arc<Mutex<Kept>>,
}

#[derive(Default)]
struct Kept {
    key_id: String,
    private_key: Vec<u8>,
    public_key: Value,
    key_fetches: usize,
    /// The claims of whoever signs in next: first those of the ID token, then those of the user info.
    person: (Value, Value),
    last_request: Fields,
    habits: Habits,
    refresh_tokens: usize,
}

/// The behaviours in which real providers differ.
#[derive(Clone, Default)]
pub struct Habits {
    /// The issuer name that it reports, if that is not its URL.
    pub name: Option<&'static str>,
    pub lists_offline_access: bool,
    /// How it rejects `offline_access`. Keycloak sends `invalid_scope` at once, or `not_allowed` at the code exchange.
    pub refuses_offline_access: Option<&'static str>,
    /// Without offline access it still gives a refresh token, which like Keycloak's ends with the browser's session.
    pub gives_brief_tokens: bool,
    /// The status and the error with which it answers a refresh.
    pub refuses_refresh: Option<(u16, &'static str)>,
    /// It signs with this shared secret, and not with its key.
    pub signs_with_secret: Option<&'static str>,
    /// Its metadata lists HS256 beside ES256.
    pub lists_shared_secrets: bool,
    pub signs_user_info: bool,
}

impl Issuer {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        issuer.rotate("first");
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(metadata))
            .route("/keys", get(keys))
            .route("/authorize", get(authorize))
            .route("/token", post(token))
            .route("/me", get(user_info));
        tokio::spawn(axum::serve(listener, routes.with_state(issuer.clone())).into_future());
        issuer
    }

    pub fn rotate(&self, key_id: &str) {
        let (pair, mut kept) = (
            rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(),
            self.state.lock(),
        );
        let [x, y] = [1..33, 33..65].map(|part| BASE64_URL_SAFE_NO_PAD.encode(&pair.public_key_raw()[part]));
        kept.public_key = json!({"kty": "EC", "crv": "P-256", "use": "sig", "kid": key_id, "x": x, "y": y});
        (kept.key_id, kept.private_key) = (key_id.to_owned(), pair.serialize_der());
    }

    pub fn behave(&self, habits: Habits) {
        self.state.lock().habits = habits;
    }

    pub fn name(&self) -> String {
        self.state
            .lock()
            .habits
            .name
            .map_or_else(|| self.url.clone(), str::to_owned)
    }

    pub fn key_fetches(&self) -> usize {
        self.state.lock().key_fetches
    }

    pub fn now() -> u64 {
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
    }

    /// Signs a token with the default claims plus `changes`. A null in `changes` removes the claim.
    pub fn sign(&self, audience: &str, changes: Value) -> String {
        self.sign_as("JWT", audience, changes)
    }

    /// Does what `sign` does, with this `typ` in the header.
    pub fn sign_as(&self, kind: &str, audience: &str, changes: Value) -> String {
        let mut claims =
            json!({"iss": self.name(), "aud": audience, "sub": "s1", "iat": Self::now(), "exp": Self::now() + 600});
        let all = claims.as_object_mut().unwrap();
        all.extend(changes.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        let kept = self.state.lock();
        if let Some(secret) = kept.habits.signs_with_secret {
            let key = EncodingKey::from_secret(secret.as_bytes()).unwrap();
            return jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key).unwrap();
        }
        let header = Header {
            kid: Some(kept.key_id.clone()),
            typ: Some(kind.to_owned()),
            ..Header::new(Algorithm::ES256)
        };
        jsonwebtoken::encode(&header, &claims, &EncodingKey::from_ec_der(&kept.private_key)).unwrap()
    }

    pub fn vouch(&self, in_token: Value, as_user_info: Value) {
        self.state.lock().person = (in_token, as_user_info);
    }
}

async fn metadata(State(issuer): State<Issuer>) -> Json<Value> {
    let (url, name, habits) = (&issuer.url, issuer.name(), issuer.state.lock().habits.clone());
    Json(json!({
        "issuer": name,
        "scopes_supported": ["openid", "email", if habits.lists_offline_access { "offline_access" } else { "profile" }],
        "authorization_endpoint": format!("{url}/authorize"),
        "token_endpoint": format!("{url}/token"),
        "userinfo_endpoint": format!("{url}/me"),
        "jwks_uri": format!("{url}/keys"),
        "response_types_supported": ["code"],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["ES256", if habits.lists_shared_secrets { "HS256" } else { "RS256" }],
    }))
}

async fn user_info(State(issuer): State<Issuer>) -> Response {
    let (claims, is_signed) = {
        let kept = issuer.state.lock();
        (kept.person.1.clone(), kept.habits.signs_user_info)
    };
    if is_signed {
        ([("content-type", "application/jwt")], issuer.sign("lectern", claims)).into_response()
    } else {
        Json(claims).into_response()
    }
}

/// Serves the key set. It includes a symmetric key, which Lectern must never accept.
async fn keys(State(issuer): State<Issuer>) -> Json<Value> {
    let mut kept = issuer.state.lock();
    kept.key_fetches += 1;
    Json(json!({"keys": [kept.public_key, {"kty": "oct", "k": BASE64_URL_SAFE_NO_PAD.encode("published")}]}))
}

async fn authorize(State(issuer): State<Issuer>, Query(asked): Query<Fields>) -> Redirect {
    let habits = issuer.state.lock().habits.clone();
    let is_refused = asked["scope"].contains("offline_access")
        && (!habits.lists_offline_access || habits.refuses_offline_access == Some("invalid_scope"));
    let answer = if is_refused {
        ("error", "invalid_scope")
    } else {
        ("code", "c")
    };
    let back = url::Url::parse_with_params(&asked["redirect_uri"], [answer, ("state", &asked["state"])]);
    issuer.state.lock().last_request = asked;
    Redirect::to(back.unwrap().as_str())
}

/// Serves the token endpoint. Each refresh token works once, as in Zitadel and Authentik.
async fn token(
    State(issuer): State<Issuer>,
    headers: HeaderMap,
    Form(sent): Form<Fields>,
) -> (StatusCode, Json<Value>) {
    let refuse = |status: u16, error: &str| (StatusCode::from_u16(status).unwrap(), Json(json!({"error": error})));
    let (asked, mut claims, habits, newest) = {
        let kept = issuer.state.lock();
        (
            kept.last_request.clone(),
            kept.person.0.clone(),
            kept.habits.clone(),
            kept.refresh_tokens,
        )
    };
    if headers["authorization"] != format!("Basic {}", BASE64_STANDARD.encode("lectern:hush")) {
        return refuse(401, "invalid_client");
    }
    let is_offline =
        asked["scope"].contains("offline_access") || asked.get("access_type").is_some_and(|kind| kind == "offline");
    let mut answer = json!({"access_token": "a", "token_type": "Bearer"});
    match (sent.get("refresh_token"), habits.refuses_refresh) {
        (Some(_), Some((status, error))) => return refuse(status, error),
        (Some(token), None) if *token != format!("r{newest}") || !is_offline => return refuse(400, "invalid_grant"),
        (Some(_), None) => {}
        (None, _)
            if BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&sent["code_verifier"])) != asked["code_challenge"] =>
        {
            return refuse(400, "invalid_grant");
        }
        (None, _) if is_offline && habits.refuses_offline_access.is_some() => return refuse(400, "not_allowed"),
        (None, _) => {
            claims
                .as_object_mut()
                .unwrap()
                .entry("nonce")
                .or_insert(json!(asked["nonce"]));
            answer["id_token"] = json!(issuer.sign("lectern", claims));
        }
    }
    if is_offline || habits.gives_brief_tokens {
        issuer.state.lock().refresh_tokens += 1;
        answer["refresh_token"] = json!(format!("r{}", newest + 1));
        answer["refresh_expires_in"] = json!(if is_offline { 0 } else { 1800 });
    }
    (StatusCode::OK, Json(answer))
}
