//! Elicitation in the 2025 revisions, where the server sends a request of its own while the call is open. Each answer
//! starts the next round of the call, as a client of the stateless revision would.

use serde_json::json;

use super::call::{Call, ElicitationChannel};
use crate::{
    protocol::{Elicitation, Method, Outcome, RpcError, ToolResult},
    subscriptions::TIME_TO_ANSWER,
};

/// A question is asked at most this many times. An invalid answer is asked for again, which would never end if a
/// program kept giving it.
const MAX_TRIES: usize = 3;

impl Call {
    /// Runs the call round by round, sending each question to the client and waiting for its answer.
    pub(super) async fn answer_with_elicitation(mut self, channel: ElicitationChannel) -> Result<Outcome, RpcError> {
        let (hub, method) = (self.endpoint.hub.clone(), self.method);
        let stop = |why: &str| match method {
            Method::Call => Ok(Outcome::Tool(ToolResult::error(why))),
            _ => Err(RpcError::InvalidParams(why.to_owned())),
        };
        let mut asked_keys = Vec::new();
        loop {
            let question = match self.clone().round(true).await? {
                Outcome::InputRequired(question) => question,
                outcome => return Ok(outcome),
            };
            if asked_keys.iter().filter(|key| **key == question.key).count() >= MAX_TRIES {
                return stop("The answers did not fit the form, so nothing was run.");
            }
            let mut open = hub.open_question(&self.admission, &channel.session)?;
            // If the send fails, the wait below sees that the channel is closed.
            let _ = channel.output.send(question.request(&open.id, self.revision)).await;
            let answer = tokio::select! {
                biased;
                answer = &mut open.answer => answer.ok(),
                () = tokio::time::sleep(TIME_TO_ANSWER) => None,
                () = channel.output.closed() => None,
                () = channel.ended.cancelled() => None,
                () = hub.shutdown.cancelled() => None,
            };
            let Some(answer) = answer else {
                let _ = channel.output.send(Elicitation::withdrawal(&open.id)).await;
                return stop("The person did not answer, so nothing was run.");
            };
            if answer.is_null() {
                return stop("The app could not ask the person, so nothing was run.");
            }
            // The caller's rights may have changed while the person was thinking.
            let authenticator = &self.endpoint.authenticator;
            let readmitted = authenticator
                .admit(self.admission.credential.clone(), self.admission.account.2)
                .await;
            self.admission = readmitted.map_err(|auth_error| RpcError::from(&auth_error))?;
            self.request
                .params
                .insert("inputResponses".to_owned(), json!({&question.key: answer}));
            self.request
                .params
                .insert("requestState".to_owned(), question.state.into());
            asked_keys.push(question.key);
        }
    }
}
