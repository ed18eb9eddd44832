//! Connects to a model, if its address is allowed, and reads one reply as it is streamed.

use std::{
    io,
    net::SocketAddr,
    pin::pin,
    time::{Duration, Instant},
};

use axum::http::{HeaderMap, header};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::{ClientBuilder, Response};
use serde_json::{Value, json};
use sse_stream::SseStream;
use url::Url;

use super::{error::ModelError, reply::Reply};
use crate::{
    fetch,
    model::{auth::network, evaluation::provider::ModelSettings, json::bounded, limits::Limits, text::tokens},
    net::{Address, HostError, Peer},
    store::Secret,
};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Each token of a stream comes in some 300 bytes of JSON, and a model may reason for long before it answers.
const MAX_STREAM_BYTES: usize = 16 << 20;
const MAX_BODY_BYTES: usize = 1 << 20;

/// Gets each piece of an answer's text as it arrives.
pub type TextSink<'a> = &'a (dyn Fn(&str) + Sync);

pub struct Connection {
    client: reqwest::Client,
    pub settings: ModelSettings,
    key: Option<Secret>,
    seconds: u32,
}

/// Returns a client that can reach only what the address is allowed to lead to.
async fn guarded_client(settings: &ModelSettings, limits: &Limits) -> Result<ClientBuilder, ModelError> {
    let url = Url::parse(&settings.address).map_err(|_| ModelError::NotAModel)?;
    let is_encrypted = url.scheme() == "https";
    // These may go through the server's proxy, where a look-up of the name is often impossible.
    if is_encrypted && !network::is_loopback(&url) && (settings.trusted || settings.is_hosted_provider()) {
        return Ok(fetch::client());
    }
    let host = url.host_str().unwrap_or_default();
    let address = Address {
        host: host.trim_matches(['[', ']']).to_owned(),
        port: url.port_or_known_default().unwrap_or_default(),
        trusted: settings.trusted,
        ..Address::default()
    };
    let peers = address.peers(&limits.source_host).await.map_err(|error| match error {
        HostError::NotAllowed => ModelError::NotAllowed,
        HostError::NotFound => ModelError::Unreachable(error.to_string()),
    })?;
    let sockets = Vec::<SocketAddr>::from_iter(peers.into_iter().filter_map(|peer| {
        if let Peer::Tcp(socket, _) = peer {
            Some(socket)
        } else {
            None
        }
    }));
    if !is_encrypted && sockets.iter().any(|socket| network::is_public(socket.ip())) {
        return Err(ModelError::NotEncrypted);
    }
    // A second look-up of the name could lead elsewhere.
    Ok(fetch::client().no_proxy().resolve_to_addrs(host, &sockets))
}

/// Yields the body's bytes, and fails once there are too many.
fn chunks(response: Response, limit: usize) -> impl Stream<Item = io::Result<Bytes>> {
    stream::try_unfold((response, limit), async |(mut response, left)| {
        let Some(chunk) = response.chunk().await.map_err(io::Error::other)? else {
            return Ok(None);
        };
        let left = left.checked_sub(chunk.len()).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(Some((chunk, (response, left))))
    })
}

fn parse(bytes: &[u8]) -> Value {
    bounded::read(bytes, bounded::MAX_REQUEST_VALUES).unwrap_or_default()
}

/// Reads a body that is not streamed. One that is no JSON gives null.
async fn json_body(response: Response) -> Value {
    parse(
        &chunks(response, MAX_BODY_BYTES)
            .map_ok(Vec::from)
            .try_concat()
            .await
            .unwrap_or_default(),
    )
}

impl Connection {
    pub async fn open(settings: ModelSettings, key: Option<Secret>, limits: &Limits) -> Result<Self, ModelError> {
        let builder = guarded_client(&settings, limits).await?.connect_timeout(CONNECT_TIME);
        // Building the client blocks, as it reads the system's certificates from disk.
        let built = tokio::task::spawn_blocking(move || builder.build())
            .await
            .map_err(|_| ModelError::Busy)?;
        let client = built.map_err(|error| ModelError::Unreachable(fetch::root_cause(&error)))?;
        Ok(Self {
            client,
            settings,
            key,
            seconds: limits.model_seconds,
        })
    }

    /// Returns whether it leads to this model with this key.
    pub fn is_to(&self, settings: &ModelSettings, key: Option<&Secret>) -> bool {
        (&settings.address, &settings.name, key) == (&self.settings.address, &self.settings.name, self.key.as_ref())
    }

    /// Asks for one reply. Dropping the future closes the connection, which is how a provider is told to stop.
    pub async fn complete(&self, messages: &[Value], tools: &[Value], on_text: TextSink<'_>) -> Reply {
        // No temperature and no limit on length is sent, since providers differ in which of those they accept.
        let mut request = json!({"model": self.settings.name, "messages": messages, "stream": true});
        request["stream_options"] = json!({"include_usage": true});
        if !tools.is_empty() {
            request["tools"] = tools.into();
        }
        let (started, mut reply) = (Instant::now(), Reply::default());
        let time = Duration::from_secs(self.seconds.into());
        let read = tokio::time::timeout(time, self.exchange(&mut request, &mut reply, on_text)).await;
        reply.error = read.unwrap_or(Err(ModelError::TooSlow(self.seconds))).err();
        if tools.is_empty() && !std::mem::take(&mut reply.tool_calls).is_empty() && reply.text.trim().is_empty() {
            reply.error.get_or_insert(ModelError::Empty);
        }
        reply.cost.millis = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        if reply.cost.tokens_in == 0 && reply.has_chunks {
            let sent = super::messages::text_of(messages) + &Value::from(tools).to_string();
            [reply.cost.tokens_in, reply.cost.tokens_out] =
                [&sent, &reply.text].map(|text| tokens::estimate(text) as u64);
            reply.cost.is_estimate = true;
        }
        reply
    }

    async fn send(&self, request: &mut Value) -> Result<Response, ModelError> {
        loop {
            let mut post = self.client.post(format!("{}/chat/completions", self.settings.address));
            if let Some(key) = &self.key {
                post = post.bearer_auth(key.expose());
            }
            let sent = post
                .header(header::CONTENT_TYPE, "application/json")
                .body(request.to_string())
                .send()
                .await;
            let response = sent.map_err(|error| ModelError::Unreachable(fetch::root_cause(&error.without_url())))?;
            if response.status().is_success() {
                return Ok(response);
            }
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let body = json_body(response).await;
            // Mistral refuses the key that asks for a count of tokens, and counts them anyway.
            let is_option_refused = [400, 422].contains(&status) && body.to_string().contains("stream_options");
            if !is_option_refused
                || request
                    .as_object_mut()
                    .and_then(|keys| keys.shift_remove("stream_options"))
                    .is_none()
            {
                return Err(self.error(status, &headers, &body));
            }
        }
    }

    fn error(&self, status: u16, headers: &HeaderMap, body: &Value) -> ModelError {
        ModelError::of_provider(status, headers, body, self.key.as_ref().map(Secret::expose))
    }

    /// An error can come within a response that began well.
    fn take(&self, chunk: &Value, reply: &mut Reply, on_text: TextSink<'_>) -> Result<(), ModelError> {
        if let Some(error) = [&chunk["error"], &chunk["x_groq"]["error"]]
            .into_iter()
            .find(|error| !error.is_null())
        {
            let status = error["code"].as_u64().and_then(|code| code.try_into().ok());
            return Err(self.error(status.unwrap_or(500), &HeaderMap::new(), error));
        }
        let text = reply.add(chunk)?;
        if !text.is_empty() {
            on_text(text);
        }
        Ok(())
    }

    async fn exchange(&self, request: &mut Value, reply: &mut Reply, on_text: TextSink<'_>) -> Result<(), ModelError> {
        let response = self.send(request).await?;
        let media_type = response
            .headers()
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok());
        if media_type.is_some_and(|name| name.starts_with("application/json")) {
            self.take(&json_body(response).await, reply, on_text)?;
            return reply.finish(true);
        }
        let mut events = pin!(SseStream::from_bytes_stream(chunks(response, MAX_STREAM_BYTES)));
        while let Some(Ok(event)) = events.next().await {
            match event.data.as_deref().map(str::trim) {
                Some("[DONE]") => return reply.finish(true),
                Some(data) => self.take(&parse(data.as_bytes()), reply, on_text)?,
                None => {}
            }
        }
        reply.finish(false)
    }
}
