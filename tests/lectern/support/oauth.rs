//! An OAuth client that goes through Lectern's authorization flow.

use serde_json::{Value, json};

use super::{Client, Node, Reply, Visitor, http};

/// Nothing is ever sent to this address, because the tests read the redirect without following it.
pub const CALLBACK: &str = "http://127.0.0.1:9/callback";
/// The PKCE verifier and challenge are the example in appendix B of RFC 7636.
pub const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

/// A registered OAuth client whose raw responses a test can inspect.
#[derive(Clone)]
pub struct OAuthApp {
    pub base: String,
    pub id: String,
    pub secret: String,
}

/// Returns the query of a URL as a JSON object.
pub fn query_of(address: &str) -> Value {
    url::Url::parse(address)
        .unwrap()
        .query_pairs()
        .map(|(name, value)| (name, json!(value)))
        .collect()
}

/// Applies `changes` to the usual fields. An empty value removes the field.
fn changed<'a>(usual: &[(&'a str, &'a str)], changes: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    let kept = usual
        .iter()
        .filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    kept.chain(changes)
        .filter(|(_, value)| !value.is_empty())
        .copied()
        .collect()
}

impl OAuthApp {
    pub async fn try_registering(node: &Node, metadata: Value) -> Reply {
        let request = http()
            .build()
            .unwrap()
            .post(format!("{}/oauth/register", node.base))
            .json(&metadata);
        Reply::read(request.send().await.unwrap()).await
    }

    pub async fn register(node: &Node, callback: &str, method: &str) -> Self {
        let metadata =
            json!({"client_name": "Notes <b>", "redirect_uris": [callback], "token_endpoint_auth_method": method});
        let reply = Self::try_registering(node, metadata).await;
        assert_eq!(reply.status, 201, "{}", reply.text);
        let text = |key: &str| reply.body[key].as_str().unwrap_or_default().to_owned();
        Self {
            base: node.base.clone(),
            id: text("client_id"),
            secret: text("client_secret"),
        }
    }

    pub async fn public(node: &Node) -> Self {
        Self::register(node, CALLBACK, "none").await
    }

    /// Returns the path of the consent page for `demo`.
    pub fn consent_path(&self, changes: &[(&str, &str)]) -> String {
        let resource = format!("{}/w/demo/mcp", self.base);
        let usual = [
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", CALLBACK),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("resource", &resource),
            ("state", "a&b c"),
        ];
        format!(
            "/oauth/authorize?{}",
            serde_urlencoded::to_string(changed(&usual, changes)).unwrap()
        )
    }

    /// Presses a button of the consent page, and returns where that leads.
    pub async fn decide(&self, person: &Visitor, button: &str, changes: &[(&str, &str)]) -> String {
        let path = self.consent_path(changes);
        let mut page = person.open(&path).await;
        page.path = path;
        person.staying().press(&page, button, &[]).await.location().to_owned()
    }

    pub async fn code(&self, person: &Visitor) -> String {
        query_of(&self.decide(person, "Allow", &[]).await)["code"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    pub async fn post(&self, endpoint: &str, fields: &[(&str, &str)]) -> Reply {
        let fields = changed(&[("client_id", &self.id), ("client_secret", &self.secret)], fields);
        let request = http()
            .build()
            .unwrap()
            .post(format!("{}/oauth/{endpoint}", self.base))
            .form(&fields);
        Reply::read(request.send().await.unwrap()).await
    }

    pub async fn exchange(&self, code: &str, changes: &[(&str, &str)]) -> Reply {
        let usual = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", CALLBACK),
        ];
        self.post("token", &changed(&usual, changes)).await
    }

    pub async fn refresh(&self, tokens: &Value) -> Reply {
        let token = tokens["refresh_token"].as_str().unwrap();
        self.post("token", &[("grant_type", "refresh_token"), ("refresh_token", token)])
            .await
    }

    /// Runs the whole authorization flow as `person`, and returns the token response.
    pub async fn tokens(&self, person: &Visitor) -> Value {
        let reply = self.exchange(&self.code(person).await, &[]).await;
        assert_eq!(reply.status, 200, "{}", reply.text);
        reply.body
    }

    pub fn client(&self, tokens: &Value) -> Client {
        Client::new(
            format!("{}/w/demo/mcp", self.base),
            tokens["access_token"].as_str().unwrap(),
        )
    }
}
