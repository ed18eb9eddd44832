//! MCP over standard input and output, one message to a line.

use std::{collections::HashMap, io, pin::pin, sync::Arc};

use futures_util::{StreamExt, future::join_all};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    sync::mpsc,
    task::{AbortHandle, JoinHandle, JoinSet},
};
use tokio_util::sync::CancellationToken;

use super::{
    call::{Call, ElicitationChannel, Endpoint, check_batch, declared_revision, response},
    progress::{Step, in_steps},
};
use crate::{
    auth::Credential,
    model::{WorkspaceId, limits::size},
    protocol::{Filter, Message, Method, Outcome, Request, RequestId, Revision, RpcError, read_json},
    store::random_text,
    subscriptions::{StreamEvent, Subscription},
};

/// At most this many lines wait in memory. Beyond that, a client that does not read holds up its own answers.
const QUEUED_LINES: usize = 16;

struct Connection {
    endpoint: Arc<Endpoint>,
    credential: Credential,
    output: mpsc::Sender<String>,
    /// The revision that the handshake agreed on, and the subscription that it opened.
    handshake: Option<(Revision, Arc<Subscription>)>,
    /// The channel for elicitation, if the handshake said that the client can show forms.
    channel: Option<(WorkspaceId, ElicitationChannel)>,
    /// The name that the client gave itself in the handshake.
    app: Option<Arc<str>>,
    requests: JoinSet<()>,
    streams: JoinSet<()>,
    cancellable: HashMap<RequestId, AbortHandle>,
}

/// Serves until the input ends or `shutdown` is cancelled. Requests that were received are answered first.
pub async fn serve_stdio(
    endpoint: Arc<Endpoint>,
    credential: Credential,
    shutdown: CancellationToken,
) -> io::Result<()> {
    let (output, mut lines) = mpsc::channel::<String>(QUEUED_LINES);
    let writing = async move {
        let mut stdout = tokio::io::stdout();
        while let Some(line) = lines.recv().await {
            stdout.write_all((line + "\n").as_bytes()).await?;
            stdout.flush().await?;
        }
        Ok(())
    };
    let reading = async move {
        let (requests, streams, cancellable) = Default::default();
        let mut connection = Connection {
            endpoint,
            credential,
            output,
            handshake: None,
            channel: None,
            app: None,
            requests,
            streams,
            cancellable,
        };
        let served = shutdown.run_until_cancelled(connection.serve()).await;
        shutdown.cancel();
        while connection.streams.join_next().await.is_some() {}
        served.unwrap_or(Ok(()))
    };
    tokio::try_join!(reading, writing).map(drop)
}

impl Connection {
    async fn serve(&mut self) -> io::Result<()> {
        let limit = self.endpoint.limits.max_request_bytes;
        let mut input = BufReader::new(tokio::io::stdin());
        let mut within_long_line = false;
        loop {
            let mut line = Vec::new();
            if (&mut input)
                .take((limit as u64).saturating_add(1))
                .read_until(b'\n', &mut line)
                .await?
                == 0
            {
                if let Some((_, channel)) = &self.channel {
                    channel.ended.cancel();
                }
                while self.requests.join_next().await.is_some() {}
                return Ok(());
            }
            let cut = line.len() > limit && !line.ends_with(b"\n");
            match (std::mem::replace(&mut within_long_line, cut), cut) {
                (false, true) => {
                    let message = format!(
                        "The message is larger than the limit of {} (--max-request-bytes)",
                        size(limit)
                    );
                    self.send(RpcError::Refused(413, message).response(None, self.revision()))
                        .await;
                }
                (false, false) if !line.trim_ascii().is_empty() => self.receive(&line).await,
                _ => {}
            }
            while self
                .requests
                .try_join_next()
                .or_else(|| self.streams.try_join_next())
                .is_some()
            {}
            self.cancellable.retain(|_, task| !task.is_finished());
        }
    }

    /// Returns the revision to use for a message that does not name its own.
    fn revision(&self) -> Revision {
        self.handshake
            .as_ref()
            .map_or(Revision::LATEST, |(revision, _)| *revision)
    }

    async fn send(&self, line: String) {
        // If the writer has failed, its error ends the connection.
        let _ = self.output.send(line).await;
    }

    async fn receive(&mut self, line: &[u8]) {
        let reply = match read_json(line) {
            Ok(Value::Array(batch)) => self.batch(batch).await,
            Ok(value) => self.message(value, None).await,
            Err(error) => Some(error.response(None, self.revision())),
        };
        if let Some(reply) = reply {
            self.send(reply).await;
        }
    }

    async fn batch(&mut self, batch: Vec<Value>) -> Option<String> {
        if let Err(error) = check_batch(batch.len(), self.revision()) {
            return Some(error.response(None, self.revision()));
        }
        let (mut responses, mut calls) = (Vec::new(), Vec::new());
        for value in batch {
            responses.extend(self.message(value, Some(&mut calls)).await);
        }
        let output = self.output.clone();
        self.requests.spawn(async move {
            // A call that was cancelled gets no response.
            responses.extend(join_all(calls).await.into_iter().flatten());
            if !responses.is_empty() {
                let _ = output.send(format!("[{}]", responses.join(","))).await;
            }
        });
        None
    }

    /// Handles one message. Returns the response, unless there is none or a task will produce it. Within a batch, such
    /// a task is added to `batch`.
    async fn message(&mut self, value: Value, batch: Option<&mut Vec<JoinHandle<String>>>) -> Option<String> {
        match Message::from_value(value) {
            Ok(Message::Request(request)) => {
                let (id, revision) = (
                    request.id.clone(),
                    declared_revision(&request).unwrap_or(self.revision()),
                );
                self.request(request, batch)
                    .await
                    .unwrap_or_else(|error| Some(error.response(Some(&id), revision)))
            }
            Ok(Message::Cancelled(id)) => {
                if let Some(task) = self.cancellable.remove(&id) {
                    task.abort();
                }
                None
            }
            Ok(Message::Answer(id, answer)) => {
                let (workspace, channel) = self.channel.as_ref()?;
                let passed = self
                    .endpoint
                    .hub
                    .pass_answer(*workspace, &channel.session, id, answer)
                    .await;
                passed.err().map(|error| error.response(None, self.revision()))
            }
            Ok(Message::Other) => None,
            Err((id, error)) => Some(error.response(id.as_ref(), self.revision())),
        }
    }

    async fn request(
        &mut self,
        mut request: Request,
        batch: Option<&mut Vec<JoinHandle<String>>>,
    ) -> Result<Option<String>, RpcError> {
        let revision = match (Method::parse(&request.method), &self.handshake) {
            _ if request.has_metadata() => declared_revision(&request)?,
            (Some(Method::Initialize), _) => Revision::agreed(&request.take::<String>("protocolVersion")?),
            (_, Some((revision, _))) => *revision,
            // A ping is the only request without metadata that may come before a handshake.
            (Some(Method::Ping), None) => Revision::Nov2025,
            (_, None) => declared_revision(&request)?,
        };
        let admission = self
            .endpoint
            .authenticator
            .admit(self.credential.clone(), None)
            .await
            .map_err(|auth_error| RpcError::from(&auth_error))?;
        let id = request.id.clone();
        let mut call = Call::new(&self.endpoint, &admission, revision, request)?;
        let result = match (call.method, &self.handshake) {
            (Method::Listen, _) => {
                let filter: Filter = call.request.take("notifications")?;
                let subscription = self.endpoint.hub.listen(admission, &filter, None)?;
                subscription.settle().await;
                self.send(filter.acknowledgement(&id)).await;
                let task = self
                    .streams
                    .spawn(relay(Arc::new(subscription), Some(id.clone()), self.output.clone()));
                self.cancellable.insert(id, task);
                return Ok(None);
            }
            (Method::Initialize, None) => {
                self.app = call.request.app();
                if revision.has_forms() && call.request.accepts_forms() {
                    let channel = ElicitationChannel {
                        output: self.output.clone(),
                        session: random_text(),
                        ended: CancellationToken::new(),
                    };
                    self.channel = Some((admission.caller.workspace, channel));
                }
                let subscription = Arc::new(self.endpoint.hub.listen(admission, &Filter::all_lists(), None)?);
                subscription.settle().await;
                self.send(call.answer().await?.response(&id, revision)).await;
                self.streams
                    .spawn(relay(subscription.clone(), None, self.output.clone()));
                self.handshake = Some((revision, subscription));
                return Ok(None);
            }
            (Method::Initialize, Some(_)) => Err(RpcError::InvalidRequest(
                "this connection has had its handshake".to_owned(),
            )),
            (Method::Subscribe, Some((_, subscription))) => {
                subscription.watch(vec![call.request.take("uri")?])?;
                subscription.settle().await;
                Ok(Outcome::Empty)
            }
            (Method::Unsubscribe, Some((_, subscription))) => {
                subscription.unwatch(&call.request.take::<String>("uri")?);
                Ok(Outcome::Empty)
            }
            _ => {
                call.channel = self.channel.as_ref().map(|(_, channel)| channel.clone());
                call.app = self.app.clone();
                let task = match batch {
                    None => self.requests.spawn(answer(call, self.output.clone())),
                    Some(calls) => {
                        let id = id.clone();
                        let task = tokio::spawn(async move { response(call.answer().await, &id, revision) });
                        calls.push_mut(task).abort_handle()
                    }
                };
                self.cancellable.insert(id, task);
                return Ok(None);
            }
        };
        Ok(Some(response(result, &id, revision)))
    }
}

async fn answer(call: Call, output: mpsc::Sender<String>) {
    let (id, revision) = (call.request.id.clone(), call.revision);
    let Some(token) = call.request.progress_token() else {
        return drop(output.send(response(call.answer().await, &id, revision)).await);
    };
    let mut steps = pin!(in_steps(Some(token), None, call.answer()));
    while let Some(step) = steps.next().await {
        let line = match step {
            Step::Message(line) => line,
            Step::Done(result) => response(result, &id, revision),
        };
        let _ = output.send(line).await;
    }
}

/// Writes a subscription's notifications to the output until it ends. `id` is that of the `subscriptions/listen`
/// request, if one opened it.
async fn relay(subscription: Arc<Subscription>, id: Option<RequestId>, output: mpsc::Sender<String>) {
    let last = loop {
        match subscription.next().await {
            StreamEvent::Notification(notification) => drop(output.send(notification.render(id.as_ref())).await),
            StreamEvent::ShuttingDown => break id.map(|id| Outcome::ListenEnded.response(&id, Revision::LATEST)),
            StreamEvent::Closed => break id.map(|id| id.cancellation()),
        }
    };
    if let Some(line) = last {
        let _ = output.send(line).await;
    }
}
