//! JSON-RPC errors, with their codes and HTTP statuses.

use serde_json::{Value, json};

use super::{request_id::RequestId, revision::Revision};
use crate::model::{fair::Busy, validation::quote};

/// A JSON-RPC error.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RpcError {
    #[error("The request is not JSON: {0}")]
    Parse(String),
    #[error("Invalid request: {0}")]
    InvalidRequest(String),
    #[error("Method not found: {}", quote(.0))]
    MethodNotFound(String),
    /// Required metadata is missing.
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    InvalidParams(String),
    #[error("Resource not found: {}", quote(.0))]
    NotFound(String),
    #[error("Header mismatch: {0}")]
    HeaderMismatch(String),
    #[error("This asks the person a question, so the client needs the elicitation capability")]
    NeedsElicitation,
    #[error("Unsupported protocol version {}", quote(.0))]
    UnsupportedVersion(String),
    #[error("{0}")]
    Internal(String),
    #[error("Lectern cannot reach its store; try again shortly")]
    Unavailable,
    /// The transport rejected the request, with this HTTP status.
    #[error("{1}")]
    Refused(u16, String),
}

impl From<Busy> for RpcError {
    fn from(busy: Busy) -> Self {
        Self::Refused(429, format!("The server is busy: {busy}"))
    }
}

impl RpcError {
    /// Returns the HTTP status. It is 200, except for a malformed or rejected request, an unreachable store, and where
    /// MCP names a status.
    pub fn http_status(&self, revision: Revision) -> u16 {
        match self {
            Self::Parse(_)
            | Self::InvalidRequest(_)
            | Self::Malformed(_)
            | Self::HeaderMismatch(_)
            | Self::NeedsElicitation
            | Self::UnsupportedVersion(_) => 400,
            // To a client with a session, 404 means that the session is gone.
            Self::MethodNotFound(_) if revision.is_stateless() => 404,
            Self::MethodNotFound(_) | Self::InvalidParams(_) | Self::NotFound(_) | Self::Internal(_) => 200,
            Self::Unavailable => 503,
            Self::Refused(status, _) => *status,
        }
    }

    fn code_and_data(&self, revision: Revision) -> (i32, Option<Value>) {
        match self {
            Self::Parse(_) => (-32700, None),
            Self::InvalidRequest(_) | Self::Refused(..) => (-32600, None),
            Self::MethodNotFound(_) => (-32601, None),
            Self::Malformed(_) | Self::InvalidParams(_) => (-32602, None),
            Self::NotFound(uri) => (revision.not_found_code(), Some(json!({"uri": uri}))),
            Self::Internal(_) | Self::Unavailable => (-32603, None),
            Self::HeaderMismatch(_) => (-32020, None),
            Self::NeedsElicitation => (
                -32021,
                Some(json!({"requiredCapabilities": {"elicitation": {"form": {}}}})),
            ),
            Self::UnsupportedVersion(requested) => (
                -32022,
                Some(json!({"supported": Revision::advertised(), "requested": requested})),
            ),
        }
    }

    pub fn response(&self, id: Option<&RequestId>, revision: Revision) -> String {
        let (code, data) = self.code_and_data(revision);
        let mut response = json!({"jsonrpc": "2.0"});
        if let Some(id) = id {
            response["id"] = json!(id);
        }
        response["error"] = json!({"code": code, "message": self.to_string()});
        if let Some(data) = data {
            response["error"]["data"] = data;
        }
        response.to_string()
    }
}
