//! A chat in which the model has the workspace's own tools, with the rights of the person who asks. None of it is stored.

use serde_json::{Value, json};

use super::EvaluationService;
use crate::{
    auth::WorkspaceActor,
    handler::RequestContext,
    llm::{TextSink, ToolCall, messages},
    model::{
        auth::rights::Role,
        evaluation::results::Cost,
        item::kind::Kind,
        limits::size,
        validation::{ValidationError, require},
    },
    protocol::ToolResult,
    service::error::Result,
};

/// The model is asked at most this often for one question.
pub const MAX_ROUNDS: usize = 8;
/// OpenAI takes no more tools than this.
pub const MAX_TOOLS: usize = 128;
const MAX_CONVERSATION_BYTES: usize = 1 << 20;
const MAX_QUESTION_BYTES: usize = 32 * 1024;
const ERROR_MARK: &str = "Error: ";

/// The messages so far, as the model is sent them.
#[derive(Clone, Default)]
pub struct Conversation(Vec<Value>);

pub enum ChatEntry<'a> {
    Question(&'a str),
    Answer(&'a str),
    Call {
        tool: &'a str,
        arguments: &'a str,
        result: &'a str,
        is_error: bool,
    },
}

impl Conversation {
    pub fn entries(&self) -> Vec<ChatEntry<'_>> {
        let (mut entries, mut calls) = (Vec::new(), [].iter());
        for message in &self.0 {
            let text = message["content"].as_str().unwrap_or_default();
            match message["role"].as_str() {
                Some("user") => entries.push(ChatEntry::Question(text)),
                Some("assistant") => {
                    calls = message["tool_calls"].as_array().map_or(&[][..], Vec::as_slice).iter();
                    entries.extend((!text.trim().is_empty()).then_some(ChatEntry::Answer(text)));
                }
                _ => {
                    let function = calls.next().map_or(&Value::Null, |call| &call["function"]);
                    let [tool, arguments] = ["name", "arguments"].map(|key| function[key].as_str().unwrap_or_default());
                    let error = text.strip_prefix(ERROR_MARK);
                    entries.push(ChatEntry::Call {
                        tool,
                        arguments,
                        result: error.unwrap_or(text),
                        is_error: error.is_some(),
                    });
                }
            }
        }
        entries
    }
}

/// How the model's work on one question ended.
#[derive(Default)]
pub struct ChatTurn {
    pub cost: Cost,
    pub problem: Option<String>,
}

/// Gets the answer's text as it arrives, and the conversation whenever it has grown.
pub struct ChatWatcher<'a> {
    pub on_text: TextSink<'a>,
    pub on_step: &'a (dyn Fn(&Conversation) + Sync),
}

async fn functions(context: &RequestContext<'_>) -> Vec<Value> {
    let page = context
        .page(Kind::Tool, None)
        .await
        .map(|page| page.json())
        .unwrap_or_default();
    serde_json::from_str::<Vec<Value>>(&page)
        .unwrap_or_default()
        .iter()
        .map(messages::function_of)
        .collect()
}

async fn run_tool(context: &RequestContext<'_>, call: &ToolCall) -> Value {
    let result = match call.parsed_arguments() {
        Some(arguments) => context.try_tool(&call.name, arguments).await,
        None => ToolResult::error("The arguments are not a JSON object."),
    };
    messages::tool_result(
        &call.id,
        &[
            if result.is_error { ERROR_MARK } else { "" },
            &messages::text_of_result(&result),
        ]
        .concat(),
    )
}

impl EvaluationService {
    /// Encrypts a conversation for the page to send back, so that only its own person can go on with it.
    pub fn seal_conversation(&self, actor: &WorkspaceActor, conversation: &Conversation) -> String {
        self.store.keys().seal(
            &actor.as_caller().seal_context("chat"),
            json!(conversation.0).to_string().as_bytes(),
        )
    }

    pub fn open_conversation(&self, actor: &WorkspaceActor, sealed: &str) -> Conversation {
        let json = self.store.keys().open(&actor.as_caller().seal_context("chat"), sealed);
        Conversation(
            json.and_then(|json| serde_json::from_slice(&json).ok())
                .unwrap_or_default(),
        )
    }

    /// Returns the names of the tools that the actor's apps have.
    pub async fn chat_tools(&self, actor: &WorkspaceActor) -> Result<Vec<String>> {
        actor.require(Role::Editor)?;
        let caller = actor.as_caller();
        let functions = functions(&self.handler.begin_trial(&caller).await?).await;
        Ok(functions
            .iter()
            .filter_map(|function| Some(function["function"]["name"].as_str()?.to_owned()))
            .collect())
    }

    /// Adds a question to the conversation, and then whatever the model says and calls in answer to it.
    pub async fn chat(
        &self,
        actor: &WorkspaceActor,
        conversation: &mut Conversation,
        question: &str,
        watcher: ChatWatcher<'_>,
    ) -> Result<ChatTurn> {
        let connection = self.connect(actor).await?;
        require(!question.trim().is_empty(), "", "write a question first")?;
        require(
            question.len() <= MAX_QUESTION_BYTES,
            "",
            format!("a question may have {}", size(MAX_QUESTION_BYTES)),
        )?;
        let caller = actor.as_caller();
        let context = self.handler.begin_trial(&caller).await?;
        // The built-in tools come last, and matter most for a question.
        let all = functions(&context).await;
        let tools = &all[all.len().saturating_sub(MAX_TOOLS)..];
        let (instructions, mut turn) = (
            messages::system(actor.workspace.settings.instructions.as_deref()),
            ChatTurn::default(),
        );
        conversation.0.push(messages::user(question));
        for _ in 0..MAX_ROUNDS {
            (watcher.on_step)(conversation);
            let request = Vec::from_iter(instructions.iter().chain(&conversation.0).cloned());
            if json!(request).to_string().len() > MAX_CONVERSATION_BYTES {
                return Err(ValidationError::new("", "this conversation has grown too long. Start a new one").into());
            }
            let mut reply = self
                .call(actor, &connection, (&request, tools), watcher.on_text)
                .await?;
            turn.cost += reply.cost;
            if let Some(error) = &reply.error {
                turn.problem = Some(error.to_string());
                // A call that was cut off must not run with half of its arguments.
                reply.tool_calls.clear();
            }
            conversation.0.push(reply.message());
            if reply.tool_calls.is_empty() {
                return Ok(turn);
            }
            for call in &reply.tool_calls {
                conversation.0.push(run_tool(&context, call).await);
            }
        }
        turn.problem = Some(format!(
            "The model was still calling tools after {MAX_ROUNDS} rounds, so it was stopped."
        ));
        Ok(turn)
    }
}
