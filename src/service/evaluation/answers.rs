//! Fills in a prompt as an app would get it, has the model answer, and checks the answer.

use serde_json::{Value, json};

use super::EvaluationService;
use crate::{
    auth::WorkspaceActor,
    handler::Samples,
    llm::{Connection, ModelError, TextSink, messages},
    model::{
        evaluation::{
            checks::{self, Verdict},
            results::{Answer, CheckedAnswer},
        },
        item::definition::{Body, Definition, Example, Word},
        validation::{ValidationError, require},
    },
    protocol::{Outcome, RpcError},
    service::error::{Result, ServiceError},
    store::digest,
};

/// A prompt with everything that it attaches may have this size. Each call holds a few copies of it.
const MAX_REQUEST_BYTES: usize = 4 << 20;
/// A judge is shown this much of what the answer replies to.
const MAX_JUDGED_BYTES: usize = 100_000;

/// The messages for a model, or why a prompt gives none.
pub(super) type Filled = std::result::Result<Vec<Value>, String>;

/// Cuts out the middle, since the question comes either before what is attached or after it.
fn abridged(mut text: String) -> String {
    if text.len() > MAX_JUDGED_BYTES {
        let [start, end] =
            [MAX_JUDGED_BYTES / 2, text.len() - MAX_JUDGED_BYTES / 2].map(|at| text.floor_char_boundary(at));
        text.replace_range(start..end, "\n[…]\n");
    }
    text
}

/// The workspace's instructions are left out, since they are the same for every version and every reader.
pub(super) fn digest_of(filled: &Filled) -> Option<String> {
    let own = filled
        .as_ref()
        .ok()?
        .iter()
        .filter(|message| message["role"] != "system");
    Some(digest(json!(Vec::from_iter(own)).to_string()))
}

impl EvaluationService {
    /// With `needs_all`, a required field without a value is an error. Otherwise it gets the preview's stand-in.
    async fn messages_of(
        &self,
        actor: &WorkspaceActor,
        prompt: &Definition,
        samples: &Samples,
        needs_all: bool,
    ) -> Result<Vec<Value>> {
        let mut prompt = prompt.clone();
        if let Body::Prompt(body) = &mut prompt.body {
            body.examples.clear();
        }
        let preview = self.items.preview_draft(actor, prompt, samples).await?;
        let mut arguments = preview.item.as_prompt().into_iter().flat_map(|plan| &plan.arguments);
        if let Some(lacking) =
            arguments.find(|argument| needs_all && argument.required && !samples.contains_key(&argument.name))
        {
            let label = lacking.title.as_ref().unwrap_or(&lacking.name);
            return Err(ValidationError::new("", format!("The example has no value for the field {label}.")).into());
        }
        let turns = match preview.result.outcome {
            Ok(Outcome::Prompt { messages, .. }) => messages,
            other => {
                return Err(ValidationError::new("", other.err().unwrap_or(RpcError::Unavailable).to_string()).into());
            }
        };
        let bytes: usize = turns.iter().map(|(_, block)| block.size()).sum();
        require(
            bytes <= MAX_REQUEST_BYTES,
            "",
            ModelError::TooLong(String::new()).to_string(),
        )?;
        let instructions = messages::system(actor.workspace.settings.instructions.as_deref());
        Ok(instructions.into_iter().chain(messages::of_prompt(&turns)).collect())
    }

    pub(super) async fn fill(&self, actor: &WorkspaceActor, prompt: &Definition, example: &Example) -> Result<Filled> {
        let values = example.values.iter().filter(|(_, Word(value))| !value.is_empty());
        let samples = values
            .map(|(name, Word(value))| (name.clone(), value.clone()))
            .collect();
        match self.messages_of(actor, prompt, &samples, true).await {
            Err(ServiceError::Invalid(problem)) => Ok(Err(problem.message)),
            other => other.map(Ok),
        }
    }

    /// Has the model answer a prompt that need not be saved.
    pub async fn answer(
        &self,
        actor: &WorkspaceActor,
        prompt: &Definition,
        samples: &Samples,
        on_text: TextSink<'_>,
    ) -> Result<Answer> {
        let connection = self.connect(actor).await?;
        let request = self.messages_of(actor, prompt, samples, false).await?;
        Ok(self
            .call(actor, &connection, (&request, &[]), on_text)
            .await?
            .into_answer())
    }

    /// Fails only if going on with other examples would be of no use.
    pub(super) async fn answer_and_check(
        &self,
        actor: &WorkspaceActor,
        connection: &Connection,
        filled: &Filled,
        example: &Example,
    ) -> Result<CheckedAnswer> {
        let answer = match filled {
            Ok(request) => self.call_patiently(actor, connection, request).await?.into_answer(),
            Err(why) => Answer {
                problem: Some(why.clone()),
                ..Answer::default()
            },
        };
        let mut verdicts = Vec::new();
        if let (Ok(request), None) = (filled, &answer.problem) {
            verdicts = checks::plain_verdicts(example, &answer.text);
            let conversation = abridged(messages::text_of(request));
            for Word(sentence) in &example.meets {
                let question = [messages::user(&checks::judge_request(
                    sentence,
                    &conversation,
                    &answer.text,
                ))];
                let reply = self.call_patiently(actor, connection, &question).await?;
                verdicts.push(match reply.error {
                    Some(error) => Verdict::judged(sentence, None, &error.to_string()),
                    None => Verdict::of_judge(sentence, &reply.text),
                });
            }
        }
        Ok(CheckedAnswer {
            input: digest_of(filled),
            answer,
            verdicts,
            is_withheld: false,
        })
    }
}
