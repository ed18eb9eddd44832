//! Answers a caller's MCP requests: lists, resource reads, prompts, tool calls and completions.

mod call_recorder;
mod caller_values;
mod complete;
mod context;
mod elicitation;
mod fill;
mod json_table;
mod library;
mod list;
mod listing;
mod outages;
mod preview;
mod probe;
mod prompt;
mod query;
mod read;
mod skills;
mod suspects;
mod tables;
mod tool;
mod usage;
mod use_timer;

pub use self::{
    context::{McpHandler, RequestContext},
    library::{Extent, Page, ResultKind, SearchReply, SearchRequest, reading_path},
    preview::{PreviewResult, Samples},
    probe::Probe,
    tool::ONLY_TRIED,
};
