//! Makes one call of a workspace's model, within its daily cap and its share of the node.

use std::time::Duration;

use serde_json::Value;

use super::EvaluationService;
use crate::{
    auth::WorkspaceActor,
    llm::{Connection, ModelError, Reply, TextSink},
    model::{auth::rights::Role, reason::Reason},
    service::{
        authorize::require_unchanged,
        error::{Result, ServiceError},
    },
};

const WAIT_FOR_TURN: Duration = Duration::from_secs(120);
/// A comparison waits out a rate limit this often, if each wait is no longer than `MAX_PAUSE`.
const MAX_RETRIES: usize = 3;
const MAX_PAUSE: Duration = Duration::from_secs(60);
const USUAL_PAUSE: Duration = Duration::from_secs(20);

fn no_model() -> ServiceError {
    Reason::WrongState
        .error("this workspace has no model. An owner can add one in the settings")
        .into()
}

impl EvaluationService {
    pub(super) async fn connect(&self, actor: &WorkspaceActor) -> Result<Connection> {
        let record = self
            .store
            .tenant_as(actor, Role::Editor)?
            .model()
            .await?
            .ok_or_else(no_model)?;
        let opened = Connection::open(record.settings, record.key, &self.limits).await;
        Ok(opened.map_err(|error| Reason::WrongState.error(error.to_string()))?)
    }

    /// What goes wrong with the model is in the reply. The error is for an actor who may no longer call it.
    pub(super) async fn call(
        &self,
        actor: &WorkspaceActor,
        connection: &Connection,
        (messages, tools): (&[Value], &[Value]),
        on_text: TextSink<'_>,
    ) -> Result<Reply> {
        let Ok(_permit) = self.calls.take_within(actor.party(), 1, WAIT_FOR_TURN).await else {
            return Ok(Reply::failed(ModelError::Busy));
        };
        // A comparison or a chat lasts for minutes, in which the actor's rights or the model can be taken away.
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        require_unchanged(actor, &mut tenant).await?;
        let now = tenant.model().await?.ok_or_else(no_model)?;
        let is_same = connection.is_to(&now.settings, now.key.as_ref());
        Reason::ChangedMeanwhile.unless(is_same, "", "an owner has changed the model. Start again")?;
        let cap = now.settings.daily_calls.min(self.limits.max_model_calls);
        if !tenant.count_model_call(cap).await? {
            return Ok(Reply::failed(ModelError::DailyCap(cap)));
        }
        Ok(connection.complete(messages, tools, on_text).await)
    }

    /// Does what `call` does for a run that nobody watches word by word, and so can wait for a rate limit to pass.
    pub(super) async fn call_patiently(
        &self,
        actor: &WorkspaceActor,
        connection: &Connection,
        messages: &[Value],
    ) -> Result<Reply> {
        let mut retries = 0;
        loop {
            let reply = self.call(actor, connection, (messages, &[]), &|_| ()).await?;
            match &reply.error {
                Some(ModelError::RateLimited(wait, _)) if retries < MAX_RETRIES && *wait <= Some(MAX_PAUSE) => {
                    tokio::time::sleep(wait.unwrap_or(USUAL_PAUSE)).await
                }
                Some(error) if error.is_lasting() => return Err(Reason::WrongState.error(error.to_string()).into()),
                _ => return Ok(reply),
            }
            retries += 1;
        }
    }
}
