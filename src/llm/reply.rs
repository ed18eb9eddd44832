//! Puts a model's reply together from the chunks in which it is streamed.

use serde_json::{Value, json};

use super::error::{MAX_ANSWER_BYTES, ModelError};
use crate::model::evaluation::results::{Answer, Cost};

/// Some providers want a model's reasoning back with the results of its tools, so this much of it is kept.
const MAX_REASONING_BYTES: usize = 256 * 1024;
const MAX_TOOL_CALLS: usize = 16;

#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    pub cost: Cost,
    /// The text that came before the error is kept.
    pub error: Option<ModelError>,
    reasoning: String,
    pub(super) finish_reason: Option<String>,
    pub(super) has_chunks: bool,
}

#[derive(Debug, Default)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON, unless the model made a mistake.
    pub arguments: String,
    index: Option<u64>,
    /// Gemini signs its calls here, and refuses a conversation that lacks the signature.
    extra_content: Option<Value>,
}

/// Returns the text of a content, which Mistral may give as a list of parts.
fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

impl Reply {
    pub fn failed(error: ModelError) -> Self {
        Self {
            error: Some(error),
            ..Self::default()
        }
    }

    /// Takes in one chunk, or a whole response that was not streamed. Returns the text that it added.
    pub(super) fn add(&mut self, chunk: &Value) -> Result<&str, ModelError> {
        let usage = [&chunk["usage"], &chunk["x_groq"]["usage"]]
            .into_iter()
            .find(|usage| usage.is_object());
        if let Some((sent, received)) =
            usage.and_then(|usage| usage["prompt_tokens"].as_u64().zip(usage["completion_tokens"].as_u64()))
        {
            (self.cost.tokens_in, self.cost.tokens_out) = (sent, received);
        }
        let (choice, start) = (&chunk["choices"][0], self.text.len());
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        self.has_chunks |= chunk["choices"].is_array();
        self.text
            .extend([text_of(&delta["content"]), text_of(&delta["refusal"])]);
        if self.reasoning.len() < MAX_REASONING_BYTES {
            self.reasoning += delta["reasoning_content"].as_str().unwrap_or_default();
        }
        for part in delta["tool_calls"].as_array().into_iter().flatten() {
            self.add_to_call(part)?;
        }
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason.to_owned());
        }
        if self.text.len() > MAX_ANSWER_BYTES {
            self.text.truncate(self.text.floor_char_boundary(MAX_ANSWER_BYTES));
            return Err(ModelError::TooLarge);
        }
        Ok(&self.text[start..])
    }

    /// Gemini and Mistral may leave out the index or repeat it, so a part that brings another id starts a call too.
    fn add_to_call(&mut self, part: &Value) -> Result<(), ModelError> {
        let (index, function) = (part["index"].as_u64(), &part["function"]);
        let [id, name] = [&part["id"], &function["name"]].map(|text| text.as_str().unwrap_or_default());
        let is_continued = |call: &ToolCall| match (index, id) {
            (_, id) if !id.is_empty() && !call.id.is_empty() => id == call.id,
            (Some(_), _) => index == call.index,
            (None, _) => name.is_empty() || call.name.is_empty(),
        };
        let count = self.tool_calls.len();
        let call = match self.tool_calls.iter().rposition(is_continued) {
            Some(position) => &mut self.tool_calls[position],
            None if count < MAX_TOOL_CALLS => self.tool_calls.push_mut(ToolCall {
                index,
                ..ToolCall::default()
            }),
            None => return Err(ModelError::TooLarge),
        };
        for (own, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if own.is_empty() {
                own.push_str(given);
            }
        }
        match &function["arguments"] {
            Value::String(piece) => call.arguments += piece,
            Value::Null => {}
            whole => call.arguments = whole.to_string(),
        }
        if let Some(extra) = part.get("extra_content") {
            call.extra_content = Some(extra.clone());
        }
        if call.arguments.len() + call.id.len() + call.name.len() > MAX_ANSWER_BYTES {
            Err(ModelError::TooLarge)
        } else {
            Ok(())
        }
    }

    /// Judges a reply whose stream has ended. `is_done` says that it ended with the provider's mark for that.
    pub(super) fn finish(&mut self, is_done: bool) -> Result<(), ModelError> {
        for call in self.tool_calls.iter_mut().filter(|call| call.id.is_empty()) {
            // Mistral takes only nine letters and digits.
            call.id = format!("{:09}", rand::random_range(0..1_000_000_000_u32));
        }
        match self.finish_reason.as_deref() {
            _ if !self.has_chunks => Err(ModelError::NotAModel),
            Some("length" | "model_length") => Err(ModelError::CutOff),
            Some("content_filter") => Err(ModelError::Filtered),
            Some("error") => Err(ModelError::Failing(String::new())),
            None if !is_done => Err(ModelError::Broken),
            _ if self.text.trim().is_empty() && self.tool_calls.is_empty() => Err(ModelError::Empty),
            _ => Ok(()),
        }
    }

    /// Returns the reply as a message, with which the conversation goes on.
    pub fn message(&self) -> Value {
        let mut message = json!({"role": "assistant", "content": self.text});
        if self.tool_calls.is_empty() {
            return message;
        }
        let as_json = |call: &ToolCall| {
            // Some servers parse these again, and refuse the whole conversation if they cannot.
            let arguments = Value::from(call.parsed_arguments().unwrap_or_default()).to_string();
            let mut json =
                json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
            call.extra_content
                .iter()
                .for_each(|extra| json["extra_content"] = extra.clone());
            json
        };
        message["tool_calls"] = self.tool_calls.iter().map(as_json).collect();
        if self.text.is_empty() {
            message["content"] = Value::Null;
        }
        if !self.reasoning.is_empty() {
            message["reasoning_content"] = self.reasoning.as_str().into();
        }
        message
    }

    pub fn into_answer(self) -> Answer {
        Answer {
            text: self.text,
            problem: self.error.map(|error| error.to_string()),
            cost: self.cost,
        }
    }
}

impl ToolCall {
    /// Returns `None` if the model wrote anything but an object. A tool without parameters may get no text at all.
    pub fn parsed_arguments(&self) -> Option<serde_json::Map<String, Value>> {
        serde_json::from_str(if self.arguments.trim().is_empty() {
            "{}"
        } else {
            &self.arguments
        })
        .ok()
    }
}
