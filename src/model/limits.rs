//! The limits that the operator can configure, and the formatting of sizes.

use std::time::Duration;

use clap::{Args, value_parser};

use super::{reason::Reason, validation::ValidationError};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;
const GIB: usize = 1024 * MIB;

/// Every limit that the operator can change. Each is a flag and an environment variable.
#[derive(Args, Clone, Debug, serde::Serialize, serde::Deserialize)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Requests a second per credential (per address when anonymous) and node
    #[arg(long, global = true, env = "LECTERN_RATE_LIMIT", value_name = "PER_SECOND", default_value_t = 200,
        value_parser = value_parser!(u32).range(1..))]
    pub rate_limit: u32,
    /// Requests that a credential may send at once [default: five times the rate limit]
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_RATE_BURST",
        value_parser = value_parser!(u32).range(1..))]
    pub rate_burst: Option<u32>,
    /// Size of an MCP request body
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_MAX_REQUEST_BYTES", default_value_t = 4 * MIB)]
    pub max_request_bytes: usize,
    /// Time for a request's headers to arrive, which is also how long a connection may rest
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_HEADER_SECONDS", default_value_t = 75,
        value_parser = value_parser!(u32).range(1..))]
    pub header_seconds: u32,
    /// Time for a form or an API request's body to arrive; an MCP request gets 30 seconds at most
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_BODY_SECONDS", default_value_t = 600,
        value_parser = value_parser!(u32).range(1..))]
    pub body_seconds: u32,
    /// Size of one answer, once its placeholders are filled and its resources embedded
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_MAX_ANSWER_BYTES", default_value_t = 32 * MIB)]
    pub max_answer_bytes: usize,
    /// Rows of a query whose item sets no maxRows
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_QUERY_ROWS",
        default_value_t = 200
    )]
    pub query_rows: usize,
    /// Result size of a tool that sets no maxBytes
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_QUERY_BYTES", default_value_t = 256 * KIB)]
    pub query_bytes: usize,
    /// Time for a query whose item sets no timeoutMs
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_QUERY_TIMEOUT_MS",
        default_value_t = 10_000
    )]
    pub query_timeout_ms: u32,
    /// The highest maxRows that an item may ask for
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_MAX_QUERY_ROWS",
        default_value_t = 10_000
    )]
    pub max_query_rows: usize,
    /// The highest maxBytes that an item may ask for, and what a resource read gets
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_MAX_QUERY_BYTES", default_value_t = 10 * MIB)]
    pub max_query_bytes: usize,
    /// The highest timeoutMs that an item may ask for
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_MAX_QUERY_TIMEOUT_MS",
        default_value_t = 300_000
    )]
    pub max_query_timeout_ms: u32,
    /// Queries that run at once on a node
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_NODE_QUERIES", default_value_t = 64,
        value_parser = value_parser!(u16).range(1..))]
    pub node_queries: u16,
    /// Queries that run at once on a node for one workspace that has no quota of them
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_WORKSPACE_QUERIES", default_value_t = 8,
        value_parser = value_parser!(u16).range(1..))]
    pub workspace_queries: u16,
    /// A name, address or network that workspaces may add database servers and models on; may be repeated
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_SOURCE_HOST",
        value_name = "HOST",
        value_delimiter = ','
    )]
    pub source_host: Vec<String>,
    /// Connections from a node to one Postgres or MySQL source
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_SOURCE_CONNECTIONS", default_value_t = 5,
      value_parser = value_parser!(u16).range(1..))]
    pub source_connections: u16,
    /// Connections from a node to one database server, for all its sources together
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_SERVER_CONNECTIONS", default_value_t = 20,
        value_parser = value_parser!(u16).range(1..))]
    pub server_connections: u16,
    /// How long an unused connection to a source stays open
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_SOURCE_IDLE_SECONDS", default_value_t = 60,
      value_parser = value_parser!(u32).range(1..))]
    pub source_idle_seconds: u32,
    /// Time between two checks of a database's items; while one is broken it is a thirtieth of that
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_CHECK_SECONDS", default_value_t = 900,
      value_parser = value_parser!(u32).range(1..))]
    pub check_seconds: u32,
    /// Time between two reads of a watched row
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_WATCH_MS", default_value_t = 2000,
      value_parser = value_parser!(u32).range(1..))]
    pub watch_ms: u32,
    /// Reads a second that watching may cost one source from a node; twenty times as many may come at once
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_WATCH_READS",
        default_value = "50"
    )]
    pub watch_reads: std::num::NonZeroU16,
    /// Memory for one workspace's reused query results on a node
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_RESULT_BYTES", default_value_t = 16 * MIB)]
    pub result_bytes: usize,
    /// Workspaces whose query results a node keeps at once
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_RESULT_WORKSPACES",
        default_value_t = 100
    )]
    pub result_workspaces: u32,
    /// Size of one value inside a SQLite query
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_SQLITE_VALUE_BYTES", default_value_t = 32 * MIB)]
    pub sqlite_value_bytes: usize,
    /// Temporary files that one SQLite query may write (Linux only)
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_SQLITE_TEMP_BYTES", default_value_t = 512 * MIB)]
    pub sqlite_temp_bytes: usize,
    /// Memory for SQLite in the server; a query that needs much gets a process of its own, with half as much
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_SQLITE_MEMORY_BYTES", default_value_t = 1024 * MIB)]
    pub sqlite_memory_bytes: usize,
    /// Tools, prompts or templates on one page of a list
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_PAGE_SIZE", default_value_t = 1000,
        value_parser = value_parser!(u16).range(1..))]
    pub page_size: u16,
    /// Resources on one page of a list
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_RESOURCE_PAGE_SIZE", default_value_t = 500,
        value_parser = value_parser!(u16).range(1..))]
    pub resource_page_size: u16,
    /// Size of a stored resource
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_MAX_RESOURCE_BYTES", default_value_t = 10 * MIB)]
    pub max_resource_bytes: usize,
    /// Size of a prompt's text, and of everything else in an item apart from a stored resource's content
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_MAX_PROMPT_BYTES", default_value_t = 256 * KIB)]
    pub max_prompt_bytes: usize,
    /// Size of an uploaded or imported file
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_MAX_UPLOAD_BYTES", default_value_t = 100 * MIB)]
    pub max_upload_bytes: usize,
    /// Items and versions in one import by anyone but the operator
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_MAX_IMPORT_ITEMS",
        default_value_t = 10_000
    )]
    pub max_import_items: usize,
    /// Time for reading one Word, PDF or spreadsheet file
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_CONVERT_SECONDS",
        default_value_t = 60
    )]
    pub convert_seconds: u32,
    /// Memory for reading one Word, PDF or spreadsheet file (Linux only)
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_CONVERT_BYTES", default_value_t = 2047 * MIB)]
    pub convert_bytes: usize,
    /// Time for one answer of a workspace's language model
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_MODEL_SECONDS", default_value_t = 300, value_parser = value_parser!(u32).range(1..))]
    pub model_seconds: u32,

    /// The highest daily cap on model calls that a workspace may set
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_MAX_MODEL_CALLS", default_value_t = 10_000, value_parser = value_parser!(u32).range(1..))]
    pub max_model_calls: u32,

    /// URIs that one stream may watch
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_MAX_WATCHED_URIS",
        default_value_t = 1000
    )]
    pub max_watched_uris: usize,
    /// Open streams per credential and node
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_MAX_STREAMS",
        default_value_t = 100
    )]
    pub max_streams: usize,
    /// How long a session of the 2025 revisions lasts unused
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_SESSION_IDLE_SECONDS", default_value_t = 7 * 86_400,
        value_parser = value_parser!(u32).range(1..))]
    pub session_idle_seconds: u32,
    /// Memory for compiled workspaces on a node
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_CATALOG_BYTES", default_value_t = 512 * MIB)]
    pub catalog_bytes: usize,
    /// Memory for search indexes on a node; a workspace's documents get a third at most, and so do its rows
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_SEARCH_BYTES", default_value_t = 768 * MIB)]
    pub search_bytes: usize,
    /// How long a node that cannot reach the store goes on answering from memory
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_DEGRADED_SECONDS",
        default_value_t = 300
    )]
    pub degraded_seconds: u32,
    /// Wrong passwords for one email from one address in 15 minutes; each by itself may have ten times as many
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_SIGN_IN_ATTEMPTS", default_value_t = 10,
        value_parser = value_parser!(u32).range(1..))]
    pub sign_in_attempts: u32,
    /// How long an OAuth access token lasts
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_ACCESS_TOKEN_SECONDS", default_value_t = 3600,
        value_parser = value_parser!(u32).range(1..=86_400))]
    pub access_token_seconds: u32,
    /// How long a server keeps the audit log
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_AUDIT_DAYS", default_value_t = 365,
        value_parser = value_parser!(u16).range(1..))]
    pub audit_days: u16,
    /// How long a server keeps the counts of use
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_USAGE_DAYS", default_value_t = 90,
        value_parser = value_parser!(u16).range(1..))]
    pub usage_days: u16,
    /// How long a server keeps the record of calls; with 0, it records only those of tools that write
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        env = "LECTERN_CALL_DAYS",
        default_value_t = 30
    )]
    pub call_days: u16,
    /// Calls in one workspace's record, past which the oldest are dropped; those of tools that write do not count
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_MAX_RECORDED_CALLS", default_value_t = 500_000, value_parser = value_parser!(u32).range(1..))]
    pub max_recorded_calls: u32,
    /// How long a server keeps the totals for billing
    #[arg(long, global = true, hide_short_help = true, env = "LECTERN_BILLING_DAYS", default_value_t = 1100, value_parser = value_parser!(u16).range(1..))]
    pub billing_days: u16,
}

/// What one run of a statement may use.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Budget {
    pub rows: usize,
    pub bytes: usize,
    pub time: Duration,
}

impl Limits {
    pub fn check_upload(&self, bytes: usize) -> Result<(), ValidationError> {
        let message = format!("the file is larger than the limit of {}", size(self.max_upload_bytes));
        Reason::FileTooLarge.unless(bytes <= self.max_upload_bytes, "", message)
    }

    /// Adds to an error's message the flag that sets the limit which it ran into. Interfaces that operators use call this.
    pub fn with_flag(reason: Reason, message: impl std::fmt::Display) -> String {
        match reason {
            Reason::FileTooLarge => format!("{message} (--max-upload-bytes)"),
            Reason::TooManyItems => format!("{message}, or raise --max-import-items"),
            Reason::RateLimited => format!("{message} (--rate-limit)"),
            _ => message.to_string(),
        }
    }

    pub fn body_time(&self) -> Duration {
        Duration::from_secs(self.body_seconds.into())
    }

    /// Returns the timeout for a query whose item has this `timeoutMs`, capped at the operator's maximum.
    pub fn time(&self, requested_ms: Option<u32>) -> Duration {
        Duration::from_millis(
            requested_ms
                .map_or(self.query_timeout_ms, |ms| ms.min(self.max_query_timeout_ms))
                .into(),
        )
    }
}

/// Formats a size approximately, as a file manager would: "1.5 MB".
pub fn rough_size(bytes: usize) -> String {
    match bytes {
        MIB.. => format!("{:.1} MB", bytes as f64 / MIB as f64),
        KIB.. => format!("{} KB", bytes / KIB),
        _ => format!("{bytes} bytes"),
    }
}

/// Formats a size exactly, as the docs do: "256 KiB".
pub fn size(bytes: usize) -> String {
    match bytes {
        _ if bytes >= GIB && bytes.is_multiple_of(GIB) => format!("{} GiB", bytes / GIB),
        _ if bytes >= MIB && bytes.is_multiple_of(MIB) => format!("{} MiB", bytes / MIB),
        _ if bytes >= KIB && bytes.is_multiple_of(KIB) => format!("{} KiB", bytes / KIB),
        _ => format!("{bytes} bytes"),
    }
}
