//! Elicitation: asks the user an item's questions, one per round. The client carries the answers so far, encrypted.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{context::RequestContext, fill::TemplateValues};
use crate::{
    catalog::Item,
    model::{item::plan::QuestionPlan, json::parameters::Arguments, timestamp::Timestamp},
    protocol::{Elicitation, Invocation, RpcError},
    store::{digest, random_text},
};

const MINUTES_TO_ANSWER: i64 = 15;

/// The progress of one call's elicitation. It is encrypted and sent to the client as `requestState`.
#[derive(Serialize, Deserialize)]
struct ElicitationState {
    /// How many questions have been answered.
    answered: usize,
    answers: Arguments,
    expires_at: i64,
    /// This stays the same in every round of one call, so that a write can be limited to one run.
    nonce: String,
}

/// What a call does next after a round of elicitation.
pub enum ElicitationProgress {
    /// Every question is answered. These are the arguments, with the answers added.
    Ready(Arguments),
    Ask(Elicitation),
    /// The item must not run, for this reason.
    Stop(&'static str),
}

impl RequestContext<'_> {
    /// Runs one round of elicitation. If `writes` is set, an answer counts only when it comes with the encrypted state,
    /// and that state runs the item only once.
    pub(super) async fn elicit(
        &self,
        item: &Item,
        questions: &[QuestionPlan],
        arguments: Arguments,
        request: &Invocation,
        writes: bool,
    ) -> Result<ElicitationProgress, RpcError> {
        if questions.is_empty() {
            return Ok(ElicitationProgress::Ready(arguments));
        }
        Box::pin(self.next_round(item, questions, arguments, request, writes)).await
    }

    async fn next_round(
        &self,
        item: &Item,
        questions: &[QuestionPlan],
        mut arguments: Arguments,
        request: &Invocation,
        writes: bool,
    ) -> Result<ElicitationProgress, RpcError> {
        if !self.accepts_forms && !self.revision.is_stateless() {
            return Ok(ElicitationProgress::Stop(
                "This asks the person a question first, which needs an app that can show a form (elicitation). Nothing was run.",
            ));
        }
        if !self.accepts_forms {
            return Err(RpcError::NeedsElicitation);
        }
        let mut canonical = Value::from(arguments.clone());
        canonical.sort_all_objects();
        let (consent_id, arguments_digest) = (self.consent.unwrap_or(0), digest(canonical.to_string()));
        let context = self
            .caller
            .seal_context(&format!("ask {consent_id} {} {arguments_digest}", item.version));
        let mut state = self.open_state(&context, request.state.as_deref())?;

        let was_asked = request.state.is_some() || !writes;
        if was_asked
            && let Some(question) = questions.get(state.answered)
            && let Some(response) = request.responses.get(&question.key)
        {
            match response["action"].as_str() {
                Some("decline" | "cancel") => {
                    return Ok(ElicitationProgress::Stop("The person declined, so nothing was run."));
                }
                Some("accept") => {
                    let mut given = response["content"].as_object().cloned().unwrap_or_default();
                    given.retain(|name, _| question.fields.property(name).is_some());
                    // An invalid answer is asked for again, like a missing one.
                    if let Ok(answers) = question.fields.accept(given) {
                        state.answers.extend(answers);
                        state.answered += 1;
                    }
                }
                _ => {}
            }
        }
        arguments.extend(state.answers.clone());

        let Some(question) = questions.get(state.answered) else {
            let mut tenant = self.handler.store.tenant(self.caller.workspace);
            if writes
                && !tenant
                    .spend_confirmation(&state.nonce, Timestamp(state.expires_at))
                    .await?
            {
                return Err(RpcError::InvalidParams(
                    "This requestState has been used; call again without it".to_owned(),
                ));
            }
            return Ok(ElicitationProgress::Ready(arguments));
        };
        let message = self
            .fill(
                item,
                &question.message,
                &mut TemplateValues::of(&arguments),
                self.limits().max_answer_bytes,
            )
            .await?;
        let mut schema = question.fields.schema.json.clone();
        schema
            .as_object_mut()
            .map(|keywords| keywords.shift_remove("additionalProperties"));
        let json = serde_json::to_vec(&state).map_err(|error| RpcError::Internal(error.to_string()))?;
        let state = self.handler.store.keys().seal(&context, &json);
        Ok(ElicitationProgress::Ask(Elicitation {
            key: question.key.clone(),
            message,
            schema,
            state,
        }))
    }

    /// Decrypts the state that the client sent back, or starts a new one if it sent none.
    fn open_state(&self, context: &str, sealed: Option<&str>) -> Result<ElicitationState, RpcError> {
        let now = Timestamp::now();
        let Some(sealed) = sealed else {
            let expires_at = now.plus_minutes(MINUTES_TO_ANSWER).0;
            return Ok(ElicitationState {
                answered: 0,
                answers: Arguments::new(),
                expires_at,
                nonce: random_text(),
            });
        };
        let state = self
            .handler
            .store
            .keys()
            .open(context, sealed)
            .and_then(|json| serde_json::from_slice::<ElicitationState>(&json).ok());
        state.filter(|state| state.expires_at > now.0).ok_or_else(|| {
            RpcError::InvalidParams(
                "The requestState has expired or belongs to another call; call again without it".to_owned(),
            )
        })
    }
}
