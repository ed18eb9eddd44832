//! Answers `tools/call`: runs the tool's statement and turns its rows into a result.

use std::error::Error;

use serde_json::Value;

use super::use_timer::UseTimer;
use super::{
    context::{RequestContext, RequestPurpose},
    elicitation::ElicitationProgress,
    fill::TemplateValues,
    json_table::JsonTable,
    query::QueryError,
};
use crate::model::workspace::call::CallAction;
use crate::{
    catalog::Item,
    model::{
        item::{
            definition::Returns,
            kind::Kind,
            plan::{TextPlace, ToolPlan},
        },
        json::{bounded::Extent, coerce, parameters::Arguments},
        limits::{Budget, size},
        sql::{cell::Cell, truncate},
        text::uri,
        validation::quote,
        workspace::usage::UseFault,
    },
    protocol::{Block, Contents, Invocation, Outcome, Payload, RpcError, Structured, ToolResult},
    source::{Mode, Rows, SourceError},
    store::Action,
};

pub const ONLY_TRIED: &str = "Nothing was changed: this is a trial, so the change was undone.";

/// Why a tool call has no result. The messages are sentences for the language model to read.
#[derive(Debug, thiserror::Error)]
enum ToolError {
    #[error("The query failed: {0}")]
    Query(#[from] QueryError),
    #[error("The change was made, but its result cannot be given. {0}")]
    AfterWrite(Box<ToolError>),
    #[error("The database's columns have changed since this tool was published; its author must publish it again.")]
    ColumnsChanged,
    #[error("No row matched.")]
    NoRow,
    #[error("The result is larger than the limit of {}.", size(*.0))]
    TooLarge(usize),
    /// The result was cut to this many bytes, and then no longer fit the output schema.
    #[error("The result is larger than the limit of {}. Ask for less.", size(*.0))]
    CutTooLarge(usize),
    #[error("The result does not fit the tool's output schema: {0}")]
    SchemaMismatch(Box<dyn Error + Send + Sync>),
    #[error("A row has the type {}; it must be text, image, audio or resource.", quote(.0))]
    UnknownType(String),
    #[error("A row of type {kind} has no {column}.")]
    MissingColumn { kind: String, column: &'static str },
    #[error("A row of type {kind} cannot have the mimeType {}.", quote(.mime_type))]
    WrongMimeType { kind: String, mime_type: String },
    #[error("The column data holds neither bytes nor base64.")]
    NotBase64,
    #[error("The uri {} has no scheme.", quote(.0))]
    NoScheme(String),
    #[error(transparent)]
    Rpc(#[from] RpcError),
}

/// One tool call, once its arguments are known.
struct ToolCall<'a> {
    context: &'a RequestContext<'a>,
    item: &'a Item,
    plan: &'a ToolPlan,
    arguments: Arguments,
    budget: Budget,
}

impl RequestContext<'_> {
    pub async fn call(&self, request: &Invocation) -> Result<Outcome, RpcError> {
        self.call_on(self.item(Kind::Tool, &request.name), request).await
    }

    /// Calls the given tool, which may be a draft. With `None` it looks for a built-in tool of the requested name.
    pub(super) async fn call_on(&self, item: Option<&Item>, request: &Invocation) -> Result<Outcome, RpcError> {
        let Some((item, plan)) = item.zip(item.and_then(Item::as_tool)) else {
            let unknown = || {
                self.record_miss(CallAction::Call, &request.name, None);
                RpcError::InvalidParams(format!("Unknown tool {}", quote(&request.name)))
            };
            if let Some(result) = Box::pin(self.call_table_tool(request)).await {
                return Ok(Outcome::Tool(result));
            }
            return Box::pin(self.call_library(request)).await?.ok_or_else(unknown);
        };
        let mut using = self.start_use(item, CallAction::Call).with(Some(&request.arguments));
        using.may_fail_by(UseFault::Arguments);
        let tool_error = |why: &str| Ok(Outcome::Tool(ToolResult::error(why)));
        let mut given = request.arguments.clone();
        plan.aliases.resolve(&mut given);
        let arguments = match plan.parameters.accept(given) {
            Ok(arguments) => arguments,
            Err(why) => return tool_error(&format!("Invalid arguments: {}", plan.aliases.explain(why.message))),
        };
        using.may_fail_by(UseFault::Content);
        if plan.writes && self.degraded {
            return tool_error(
                "Nothing was changed: Lectern cannot reach its store, so it cannot check this call. Try later.",
            );
        }
        using.may_fail_by(UseFault::Declined);
        let arguments = match self
            .elicit(item, &plan.questions, arguments, request, plan.writes)
            .await?
        {
            ElicitationProgress::Ready(arguments) => arguments,
            ElicitationProgress::Ask(elicitation) => return Ok(using.postponed(Outcome::InputRequired(elicitation))),
            ElicitationProgress::Stop(why) => return tool_error(why),
        };
        using.may_fail_by(UseFault::Content);
        let budget = plan.query.budget(self.limits(), self.limits().query_bytes);
        if plan.writes
            && let Some(permits) = self.permits
        {
            // The rows are sent twice: as structured content, and as text with their quotes escaped.
            permits.reserve(budget.bytes.saturating_mul(3)).await?;
            permits.note_action();
        }
        if plan.writes {
            Box::pin(using.begin_write()).await?;
        }
        let call = ToolCall {
            context: self,
            item,
            plan,
            arguments,
            budget,
        };
        Ok(Outcome::Tool(match call.run(&mut using).await {
            Ok(result) if plan.writes && self.purpose == RequestPurpose::Trial => only_tried(&result),
            Ok(result) => using.succeeded(result),
            Err(error) => {
                if matches!(error, ToolError::NoRow) {
                    using.may_fail_by(UseFault::NoRow);
                }
                ToolResult::error(error.to_string())
            }
        }))
    }
}

impl ToolCall<'_> {
    async fn run(&self, using: &mut UseTimer<'_>) -> Result<ToolResult, ToolError> {
        let commit = self.context.purpose == RequestPurpose::Client;
        let mode = if self.plan.writes {
            Mode::Write { commit }
        } else {
            Mode::Read
        };
        let fetched = self
            .context
            .query(
                self.item,
                ("sql", &self.plan.query.statement),
                &self.arguments,
                self.budget,
                mode,
            )
            .await;
        if self.plan.writes
            && let Some(action) = action_of(&fetched)
        {
            Box::pin(using.end_write(action)).await;
        }
        let rows = fetched?;
        // Say that the write succeeded: a model that took an error below for a failed write would repeat it.
        let has_written = rows.affected > 0 && commit;
        self.result(rows).await.map_err(|error| {
            if has_written {
                ToolError::AfterWrite(Box::new(error))
            } else {
                error
            }
        })
    }

    async fn result(&self, rows: Rows) -> Result<ToolResult, ToolError> {
        if !self.item.metadata.of("sql").describes(&rows.columns, &rows.rows) {
            self.context.schedule_source_check(self.item);
            return Err(ToolError::ColumnsChanged);
        }
        if rows.columns.is_empty() {
            return self.affected(rows.affected).await;
        }
        if self.plan.query.returns == Returns::Content {
            // A shortened row is left out, because part of a picture or a file is of no use.
            let blocks = if rows.is_cut {
                Vec::new()
            } else {
                rows.rows
                    .iter()
                    .map(|row| content_block(&rows, row))
                    .collect::<Result<Vec<_>, _>>()?
            };
            let note = rows.truncated.then(|| self.truncation_note(blocks.len()));
            return Ok(ToolResult {
                content: blocks.into_iter().chain(note).collect(),
                ..ToolResult::default()
            });
        }
        let table = JsonTable::new(rows, &self.plan.query.column_types, self.budget.bytes).map_err(schema_mismatch)?;
        let many = self.plan.query.returns == Returns::Rows;
        let json = match table.rows.first() {
            _ if many => table.rows_json(),
            None if table.truncated => return Err(ToolError::TooLarge(self.budget.bytes)),
            None => return Err(ToolError::NoRow),
            Some(row) if self.plan.query.returns == Returns::Value => {
                table.fields(row).values().next().unwrap_or(&Value::Null).to_string()
            }
            Some(_) => table.row_json(),
        };
        let mut content = Vec::new();
        if let Some(text) = &self.plan.text {
            let lines = self.context.fill_rows(self.item, text, &table, &self.arguments).await?;
            content.push(Block::text(if table.rows.is_empty() {
                "No rows.".to_owned()
            } else {
                lines
            }));
        }
        if table.is_cut {
            content.push(Block::text(format!(
                "The first row is larger than the limit of {}. Its long texts and lists are cut at {}, \
                 and any further rows are left out. Ask for less to see the rest.",
                size(self.budget.bytes),
                truncate::MARK
            )));
        } else if many && table.truncated {
            content.push(self.truncation_note(table.rows.len()));
        }
        if self.plan.link.is_some() {
            let mut bytes_left = self.context.limits().max_answer_bytes;
            for row in &table.rows {
                let link = self.link(&table.fields(row));
                bytes_left = bytes_left
                    .checked_sub(link.as_ref().map_or(0, Block::size))
                    .ok_or_else(|| self.context.too_long())?;
                content.extend(link);
                tokio::task::coop::consume_budget().await;
            }
        }

        // A value that was cut may no longer have the type that the author promised.
        self.structured(json, content).map_err(|why| {
            if table.is_cut {
                ToolError::CutTooLarge(self.budget.bytes)
            } else {
                why
            }
        })
    }

    async fn affected(&self, count: u64) -> Result<ToolResult, ToolError> {
        let result: Arguments = [("affected".to_owned(), count.into())].into_iter().collect();
        let mut content = Vec::new();
        if let Some(text) = &self.plan.text {
            let mut filling = TemplateValues::of(&self.arguments);
            filling.set(&result);
            let filled = self
                .context
                .fill(self.item, text, &mut filling, self.context.limits().max_answer_bytes)
                .await;
            content.push(Block::text(filled?));
        }
        content.extend(self.link(&result));
        self.structured(Value::from(result).to_string(), content)
    }

    fn structured(&self, json: String, content: Vec<Block>) -> Result<ToolResult, ToolError> {
        if let Some(schema) = &self.plan.given_output {
            schema
                .check(&serde_json::from_str(&json).map_err(schema_mismatch)?)
                .map_err(schema_mismatch)?;
        }
        let columns = self.item.metadata.columns_of("sql");
        let (json, bare) = match self.plan.text_place(columns) {
            Some(place) => (with_text(&json, &place, &content), false),
            None => (json, self.plan.gives_bare_value(columns)),
        };
        Ok(ToolResult {
            structured: Some(Structured {
                json,
                bare,
                as_text: self.plan.text.is_none(),
            }),
            content,
            is_error: false,
        })
    }

    fn link(&self, row: &Arguments) -> Option<Block> {
        let template = self.plan.link.as_ref()?;
        let text = |value: &Value| (!value.is_null()).then(|| coerce::display(value));
        let value = |name: &str| row.get(name).or(self.arguments.get(name));
        // Leave out a link that would be over the URI length limit, since no client could read it.
        if template
            .variables()
            .filter_map(|(name, _)| value(name))
            .any(|value| Extent::of(value).bytes() > uri::MAX_BYTES)
        {
            return None;
        }
        let uri = template
            .expand(|name| value(name).and_then(text))
            .filter(|uri| uri.len() <= uri::MAX_BYTES)?;
        let mut link = self.context.link(uri);
        link.title = row.get("title").and_then(text).or(link.title);
        Some(Block::ResourceLink(link))
    }

    fn truncation_note(&self, kept: usize) -> Block {
        let limit = if kept == self.budget.rows {
            format!("{kept} rows")
        } else {
            size(self.budget.bytes)
        };
        Block::text(format!(
            "The result was truncated: there are more rows than fit the limit of {limit}. Ask for less to see the rest."
        ))
    }
}

/// Returns how a write ended, or `None` if that is unknown.
fn action_of(outcome: &Result<Rows, QueryError>) -> Option<Action> {
    match outcome {
        Ok(rows) if rows.affected == 0 => Some(Action::CallChangedNothing),
        Ok(_) => Some(Action::Called),
        Err(QueryError::Source(SourceError::Unconfirmed)) => None,
        Err(_) => Some(Action::CallFailed),
    }
}

/// Reports a write that was rolled back. It is an error, so that no model tells its person that the change was made.
fn only_tried(result: &ToolResult) -> ToolResult {
    let json = result
        .structured
        .as_ref()
        .map_or("nothing", |structured| &structured.json);
    ToolResult::error(format!(
        "{ONLY_TRIED} Do not call again. The call worked, and gave {json}"
    ))
}

/// Adds the text blocks of `content` to the structured result. They include any note on truncation, which follows the
/// text there.
fn with_text(json: &str, place: &TextPlace, content: &[Block]) -> String {
    let texts = content.iter().filter_map(|block| {
        if let Block::Text { text } = block {
            Some(text.as_str())
        } else {
            None
        }
    });
    let text = Value::from(Vec::from_iter(texts).join("\n\n"));
    match place {
        TextPlace::Wrapped => format!(r#"{{"value":{json},"text":{text}}}"#),
        // A row has at least one column, so a comma is always needed.
        TextPlace::Beside(key) => format!(r#"{},"{key}":{text}}}"#, json.strip_suffix('}').unwrap_or(json)),
    }
}

fn schema_mismatch(cause: impl Error + Send + Sync + 'static) -> ToolError {
    ToolError::SchemaMismatch(Box::new(cause))
}

/// Turns a row of a `returns: content` tool into a content block. Bytes in `data` are encoded as base64, and text there
/// must be base64 already.
fn content_block(rows: &Rows, row: &[Cell]) -> Result<Block, ToolError> {
    use base64::{Engine, prelude::BASE64_STANDARD};

    let optional = |column: &str| row.get(rows.index_of(column)?)?.to_text();
    let kind = optional("type").unwrap_or_default();
    let required = |column: &'static str| {
        optional(column).ok_or_else(|| ToolError::MissingColumn {
            kind: kind.clone(),
            column,
        })
    };
    let data = || {
        let data = required("data")?;
        BASE64_STANDARD
            .decode(&data)
            .map(|_| data)
            .map_err(|_| ToolError::NotBase64)
    };
    let absolute = |text: String| uri::absolute(&text).ok_or(ToolError::NoScheme(text));
    let checked_mime_type = |mime_type: String| match mime_type.parse::<mime_guess::Mime>() {
        Ok(parsed) if kind == "resource" || parsed.type_() == kind.as_str() => Ok(mime_type),
        _ => Err(ToolError::WrongMimeType {
            kind: kind.clone(),
            mime_type,
        }),
    };
    match kind.as_str() {
        "text" => Ok(Block::text(required("text")?)),
        "image" => Ok(Block::Image {
            data: data()?,
            mime_type: checked_mime_type(required("mimeType")?)?,
        }),
        "audio" => Ok(Block::Audio {
            data: data()?,
            mime_type: checked_mime_type(required("mimeType")?)?,
        }),
        "resource" => {
            let (payload, usual_type) = match optional("text") {
                Some(text) => (Payload::Text(text), "text/plain"),
                None => (Payload::Blob(data()?), "application/octet-stream"),
            };
            let mime_type = optional("mimeType").map_or_else(|| Ok(usual_type.to_owned()), checked_mime_type)?;
            Ok(Block::Resource {
                resource: Contents {
                    uri: absolute(required("uri")?)?,
                    mime_type,
                    payload,
                },
            })
        }
        _ => Err(ToolError::UnknownType(kind)),
    }
}
