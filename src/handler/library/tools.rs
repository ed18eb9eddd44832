//! Lists the library tools, and dispatches calls of them.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::search::SearchRequest;
use crate::{
    handler::context::RequestContext,
    model::{
        item::kind::Kind,
        json::parameters::{Arguments, Parameters},
    },
    protocol::{Block, Invocation, ListEntry, Outcome, Revision, RpcError, ToolResult},
};

struct LibraryTool {
    name: String,
    json: Value,
    parameters: Parameters,
    entries: [Arc<str>; Revision::ALL.len()],
}

static TOOLS: LazyLock<Vec<LibraryTool>> = LazyLock::new(|| {
    let entries: Vec<Value> = serde_json::from_str(include_str!("tools.json")).unwrap_or_default();
    let tool = |entry: Value| {
        Some(LibraryTool {
            name: entry["name"].as_str()?.to_owned(),
            parameters: Parameters::from_schema("inputSchema", entry["inputSchema"].clone()).ok()?,
            entries: Revision::ALL.map(|revision| ListEntry::new(entry.clone()).render(revision).into()),
            json: entry,
        })
    };
    entries.into_iter().filter_map(tool).collect()
});

impl RequestContext<'_> {
    /// Whether the caller has the tool. A workspace's own tool hides one of the same name.
    fn has_library_tool(&self, tool: &LibraryTool) -> bool {
        self.catalog.workspace.settings.library_tools && self.item(Kind::Tool, &tool.name).is_none()
    }

    /// Returns each library tool's list entry, or `None` for one that the caller does not have.
    pub(in crate::handler) fn library_entries(&self) -> Vec<Option<Arc<str>>> {
        if !self.catalog.workspace.settings.library_tools {
            return Vec::new();
        }
        let entry = |tool: &LibraryTool| {
            let Some(skills) = (tool.name == "fetch").then(|| self.skill_overview()).flatten() else {
                return tool.entries[self.revision as usize].clone();
            };
            let mut json = tool.json.clone();
            json["description"] = format!("{}{skills}", json["description"].as_str().unwrap_or_default()).into();
            ListEntry::new(json).render(self.revision).into()
        };
        TOOLS
            .iter()
            .map(|tool| self.has_library_tool(tool).then(|| entry(tool)))
            .collect()
    }

    /// Calls a library tool. Returns `None` if there is none of that name.
    pub(in crate::handler) async fn call_library(&self, request: &Invocation) -> Result<Option<Outcome>, RpcError> {
        let Some(tool) = TOOLS
            .iter()
            .find(|tool| tool.name == request.name && self.has_library_tool(tool))
        else {
            return Ok(None);
        };
        let outcome = match tool.parameters.accept(request.arguments.clone()) {
            Ok(arguments) => self.run_library(request, arguments).await,
            Err(why) => Err(RpcError::InvalidParams(format!("Invalid arguments: {why}"))),
        };
        match outcome {
            Err(error @ (RpcError::InvalidParams(_) | RpcError::NotFound(_) | RpcError::Internal(_))) => {
                Ok(Some(Outcome::Tool(ToolResult::error(error.to_string()))))
            }
            other => other.map(Some),
        }
    }

    async fn run_library(&self, request: &Invocation, arguments: Arguments) -> Result<Outcome, RpcError> {
        let text = |name: &str| arguments.get(name).and_then(Value::as_str);
        let result = match request.name.as_str() {
            "search" => {
                let request = SearchRequest {
                    query: text("query").unwrap_or_default(),
                    kind: arguments
                        .get("kind")
                        .and_then(|kind| serde_json::from_value(kind.clone()).ok()),
                    skips_filtered_tables: false,
                };
                ToolResult::of_object(&json!(self.search(request).await?))
            }
            "fetch" => self.fetch(text("id").unwrap_or_default()).await?,
            "list_prompts" => {
                self.list_prompts(text("cursor").filter(|cursor| !cursor.is_empty()))
                    .await?
            }
            _ => {
                let prompt = Invocation {
                    name: text("name").unwrap_or_default().to_owned(),
                    arguments: arguments
                        .get("arguments")
                        .and_then(Value::as_object)
                        .cloned()
                        .unwrap_or_default(),
                    responses: request.responses.clone(),
                    state: request.state.clone(),
                };
                return self.get(&prompt).await.map(prompt_as_tool_result);
            }
        };
        Ok(Outcome::Tool(result))
    }

    async fn list_prompts(&self, cursor: Option<&str>) -> Result<ToolResult, RpcError> {
        let page = self.page(Kind::Prompt, cursor).await?;
        let mut prompts: Vec<Arguments> = serde_json::from_str(&page.json()).unwrap_or_default();
        // Inline images would only cost the model tokens.
        prompts.iter_mut().for_each(|prompt| drop(prompt.shift_remove("icons")));
        let mut result = json!({"prompts": prompts});
        if let Some(next) = page.next_cursor {
            result["nextCursor"] = next.into();
        }
        Ok(ToolResult::of_object(&result))
    }
}

/// A tool result has no roles, so the speaker is named wherever it changes.
fn prompt_as_tool_result(outcome: Outcome) -> Outcome {
    use crate::model::item::definition::Speaker;

    let Outcome::Prompt { messages, .. } = outcome else {
        return outcome;
    };
    let mut content = Vec::new();
    let mut speaking = Speaker::User;
    for (speaker, block) in messages {
        if std::mem::replace(&mut speaking, speaker) != speaker {
            content.push(Block::text(if speaker == Speaker::User {
                "[user]"
            } else {
                "[assistant]"
            }));
        }
        content.push(block);
    }
    Outcome::Tool(ToolResult {
        content,
        ..ToolResult::default()
    })
}
