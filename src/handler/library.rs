//! Built-in tools that give access to prompts and resources, for clients that show only tools.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::context::RequestContext;
use crate::{
    model::{
        fair::{Party, Shares, Sizes},
        item::kind::Kind,
        json::parameters::{Arguments, Parameters},
    },
    protocol::{Block, Contents, Invocation, ListEntry, Outcome, Payload, Revision, RpcError, ToolResult},
};

const MAX_RESULTS: i64 = 20;

/// Limits concurrent searches. Each keeps a core busy from start to end, so a workspace gets half of the cores.
static SEARCH_PERMITS: LazyLock<Shares> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(2, usize::from).max(2);
    Shares::new(Sizes::places(cores, cores / 2, 0))
});

struct LibraryTool {
    name: String,
    parameters: Parameters,
    entries: [Arc<str>; Revision::ALL.len()],
}

static TOOLS: LazyLock<Vec<LibraryTool>> = LazyLock::new(|| {
    let entries: Vec<Value> = serde_json::from_str(include_str!("library.json")).unwrap_or_default();
    let tool = |entry: Value| {
        Some(LibraryTool {
            name: entry["name"].as_str()?.to_owned(),
            parameters: Parameters::from_schema("inputSchema", entry["inputSchema"].clone()).ok()?,
            entries: Revision::ALL.map(|revision| ListEntry::new(entry.clone()).render(revision).into()),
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
    pub(super) fn library_entries(&self) -> Vec<Option<Arc<str>>> {
        if !self.catalog.workspace.settings.library_tools {
            return Vec::new();
        }
        let entry = |tool: &LibraryTool| {
            self.has_library_tool(tool)
                .then(|| tool.entries[self.revision as usize].clone())
        };
        TOOLS.iter().map(entry).collect()
    }

    /// Calls a library tool. Returns `None` if there is none of that name.
    pub(super) async fn call_library(&self, request: &Invocation) -> Result<Option<Outcome>, RpcError> {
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
            "search" => self.search(text("query").unwrap_or_default()).await?,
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

    async fn search(&self, query: &str) -> Result<ToolResult, RpcError> {
        let (workspace, runner) = (self.caller.workspace, &self.handler.runner);
        runner.set_share(workspace, self.catalog.workspace.hosting.quotas.queries);
        let time = self.limits().time(None);
        let core = SEARCH_PERMITS.take_within(Party::Workspace(workspace), 1, time).await?;
        let permits = (core, runner.permit(workspace, time).await?);
        let mut tenant = self.handler.store.tenant(workspace);
        let (query, grant) = (query.to_owned(), self.caller.grant.clone());
        // The store continues a search after its client disconnects, so the permits must be held until it ends.
        let search = tokio::spawn(async move { (tenant.search(&query, &grant, MAX_RESULTS).await, permits).0 });
        let names = search.await.map_err(crate::store::StoreError::from)??;
        let results = names.iter().filter_map(|name| {
            let definition = &self.item(Kind::Resource, name)?.definition;
            Some(json!({"id": definition.address()?, "title": definition.label(), "url": definition.address()?}))
        });
        Ok(ToolResult::of_object(&json!({"results": results.collect::<Value>()})))
    }

    async fn fetch(&self, uri: &str) -> Result<ToolResult, RpcError> {
        let (Contents { mime_type, payload, .. }, _) = self.contents(uri).await?;
        let link = self.link(uri.to_owned());
        let (text, attachment) = match payload {
            Payload::Text(text) => (text, None),
            Payload::Blob(data) => (
                format!("This is {mime_type} content, not text."),
                Block::media(data, mime_type.clone()),
            ),
        };
        let title = link.title.unwrap_or(link.name);
        let document =
            json!({"id": uri, "title": title, "text": text, "url": uri, "metadata": {"mimeType": mime_type}});
        Ok(ToolResult {
            content: attachment.into_iter().collect(),
            ..ToolResult::of_object(&document)
        })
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
