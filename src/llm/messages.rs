//! Turns what MCP gives an app, which is prompts, tools and their results, into what a chat model is sent.

use serde_json::{Value, json};

use crate::{
    model::{item::definition::Speaker, validation::shortened},
    protocol::{Block, Contents, Payload, ToolResult},
};

/// Apps cut a tool's result at about this length too.
const MAX_RESULT_BYTES: usize = 100_000;

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

/// Returns the message with a workspace's instructions, if it has any.
pub fn system(instructions: Option<&str>) -> Option<Value> {
    instructions.map(|text| json!({"role": "system", "content": text}))
}

fn text_of_block(block: &Block) -> String {
    match block {
        Block::Text { text } => text.clone(),
        Block::Resource {
            resource:
                Contents {
                    uri,
                    payload: Payload::Text(text),
                    ..
                },
        } => format!("<document uri=\"{uri}\">\n{text}\n</document>"),
        Block::ResourceLink(link) => format!(
            "[A link to {}: {}]",
            link.title.as_ref().unwrap_or(&link.name),
            link.uri
        ),
        Block::Image { mime_type, .. }
        | Block::Audio { mime_type, .. }
        | Block::Resource {
            resource: Contents { mime_type, .. },
        } => {
            format!("[A file of the type {mime_type} is left out here.]")
        }
    }
}

fn image_of(block: &Block) -> Option<Value> {
    let (Block::Image { data, mime_type }
    | Block::Resource {
        resource: Contents {
            payload: Payload::Blob(data),
            mime_type,
            ..
        },
    }) = block
    else {
        return None;
    };
    mime_type
        .starts_with("image/")
        .then(|| json!({"type": "image_url", "image_url": {"url": format!("data:{mime_type};base64,{data}")}}))
}

/// Converts a prompt's messages. Those of one speaker in a row become one, since some models insist on turns.
pub fn of_prompt(messages: &[(Speaker, Block)]) -> Vec<Value> {
    // Most providers refuse or ignore a reply that is begun for the model, so it is asked to begin that way.
    let asked = messages
        .iter()
        .rposition(|(speaker, _)| *speaker == Speaker::User)
        .map_or(0, |last| last + 1);
    let start = Vec::from_iter(messages[asked..].iter().map(|(_, block)| text_of_block(block))).join("\n\n");
    let request = (!start.is_empty()).then(|| {
        (
            Speaker::User,
            Block::text(format!("Begin your reply with these words:\n{start}")),
        )
    });
    let turns = Vec::from_iter(messages[..asked].iter().chain(&request));
    let message = |turn: &[&(Speaker, Block)]| {
        let (speaker, blocks) = (turn[0].0, turn.iter().map(|(_, block)| block));
        let content: Value = if speaker == Speaker::User && blocks.clone().any(|block| image_of(block).is_some()) {
            blocks
                .map(|block| image_of(block).unwrap_or_else(|| json!({"type": "text", "text": text_of_block(block)})))
                .collect()
        } else {
            Vec::from_iter(blocks.map(text_of_block)).join("\n\n").into()
        };
        json!({"role": speaker, "content": content})
    };
    turns.chunk_by(|one, other| one.0 == other.0).map(message).collect()
}

/// Joins the texts of the messages, without their images.
pub fn text_of(messages: &[Value]) -> String {
    let texts = messages.iter().flat_map(|message| {
        let parts = message["content"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|part| &part["text"]);
        parts.chain([&message["content"]]).filter_map(Value::as_str)
    });
    Vec::from_iter(texts).join("\n\n")
}

/// Converts an entry of `tools/list`.
pub fn function_of(entry: &Value) -> Value {
    let description = entry["description"]
        .as_str()
        .or(entry["title"].as_str())
        .unwrap_or_default();
    let function = json!({"name": entry["name"], "description": description, "parameters": entry["inputSchema"]});
    json!({"type": "function", "function": function})
}

pub fn text_of_result(result: &ToolResult) -> String {
    let json = result
        .structured
        .iter()
        .filter(|structured| structured.as_text)
        .map(|structured| structured.json.clone());
    shortened(
        &Vec::from_iter(json.chain(result.content.iter().map(text_of_block))).join("\n"),
        MAX_RESULT_BYTES,
    )
}

pub fn tool_result(call_id: &str, text: &str) -> Value {
    json!({"role": "tool", "tool_call_id": call_id, "content": text})
}
