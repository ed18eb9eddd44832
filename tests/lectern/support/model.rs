//! A stand-in for a provider of language models, which answers as its test tells it to.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    body::Body,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::App;

type Behaviour = Arc<dyn Fn(&Value) -> Response + Send + Sync>;

#[derive(Clone)]
pub struct Model {
    pub address: String,
    /// Each request's body, with its `Authorization` header added as `authorization`.
    requests: Arc<Mutex<Vec<Value>>>,
    behaviour: Arc<Mutex<Behaviour>>,
}

impl Model {
    /// Starts a model that repeats the last message.
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let echo: Behaviour = Arc::new(|request| Self::says(Self::last_text(request)));
        let model = Self {
            address: format!("http://{}/v1", listener.local_addr().unwrap()),
            requests: Arc::default(),
            behaviour: Arc::new(Mutex::new(echo)),
        };
        let own = model.clone();
        let answer = async move |headers: HeaderMap, Json(mut request): Json<Value>| {
            request["authorization"] = headers.get("authorization").map(|value| value.to_str().unwrap()).into();
            own.requests.lock().unwrap().push(request.clone());
            let behaviour = own.behaviour.lock().unwrap().clone();
            behaviour(&request)
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/v1/chat/completions", post(answer))).into_future());
        model
    }

    /// Starts one, and makes it the model of `demo`, with the key `sk-secret`.
    pub async fn of(app: &App) -> Self {
        let model = Self::start().await;
        let arguments = [
            "model",
            "set",
            "stand-in",
            &model.address,
            "--workspace",
            "demo",
            "--key-stdin",
        ];
        assert!(app.attempt(&arguments, "sk-secret\n").await.status.success());
        model
    }

    pub fn behave(&self, behaviour: impl Fn(&Value) -> Response + Send + Sync + 'static) {
        *self.behaviour.lock().unwrap() = Arc::new(behaviour);
    }

    /// Returns the requests since the last call of this.
    pub fn requests(&self) -> Vec<Value> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    pub fn last_text(request: &Value) -> &str {
        request["messages"].as_array().unwrap().last().unwrap()["content"]
            .as_str()
            .unwrap_or_default()
    }

    pub fn chunk(delta: Value, finish: Option<&str>) -> String {
        format!(
            "data: {}\n\n",
            json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
        )
    }

    pub fn events(body: impl Into<Body>) -> Response {
        ([("content-type", "text/event-stream")], body.into()).into_response()
    }

    /// Streams these deltas, and ends as OpenAI does.
    pub fn streams(deltas: impl IntoIterator<Item = Value>, finish: &str) -> Response {
        let usage = json!({"choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 7}});
        let chunks = String::from_iter(deltas.into_iter().map(|delta| Self::chunk(delta, None)));
        Self::events(format!(
            ": waiting\n\n{chunks}{}data: {usage}\n\ndata: [DONE]\n\n",
            Self::chunk(json!({}), Some(finish))
        ))
    }

    pub fn says(text: &str) -> Response {
        Self::streams(text.split_inclusive(' ').map(|word| json!({"content": word})), "stop")
    }

    pub fn refuses(status: u16, body: Value) -> Response {
        (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
    }

    /// Says one word and no more. The token is cancelled when Lectern hangs up.
    pub fn hangs(hung_up: &CancellationToken) -> Response {
        let guard = hung_up.clone().drop_guard();
        let start = stream::iter([Ok::<_, std::io::Error>(Self::chunk(json!({"content": "Begun"}), None))]);
        Self::events(Body::from_stream(
            start.chain(stream::pending()).map(move |chunk| (chunk, &guard).0),
        ))
    }
}
