//! The content blocks, resource contents and links that MCP results carry.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;
use serde_with::skip_serializing_none;

/// A content block of a prompt message or a tool result.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Block {
    Text { text: String },
    Image { data: String, mime_type: String },
    Audio { data: String, mime_type: String },
    Resource { resource: Contents },
    ResourceLink(Link),
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    /// Makes an image or audio block from base64 `data`. Returns `None` for any other MIME type.
    pub fn media(data: String, mime_type: String) -> Option<Self> {
        match mime_type.split('/').next()?.to_ascii_lowercase().as_str() {
            "image" => Some(Self::Image { data, mime_type }),
            "audio" => Some(Self::Audio { data, mime_type }),
            _ => None,
        }
    }

    /// Returns roughly how many bytes the block takes on the wire.
    pub fn size(&self) -> usize {
        match self {
            Self::Text { text } => text.len(),
            Self::Image { data, mime_type } | Self::Audio { data, mime_type } => data.len() + mime_type.len(),
            Self::Resource {
                resource:
                    Contents {
                        payload: Payload::Text(body) | Payload::Blob(body),
                        uri,
                        mime_type,
                    },
            } => body.len() + uri.len() + mime_type.len(),
            Self::ResourceLink(Link {
                uri,
                name,
                title,
                description,
                mime_type,
            }) => [title, description, mime_type]
                .into_iter()
                .flatten()
                .chain([uri, name])
                .map(String::len)
                .sum(),
        }
    }
}

/// The contents of one resource.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub uri: String,
    pub mime_type: String,
    #[serde(flatten)]
    pub payload: Payload,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Payload {
    Text(String),
    /// Binary data, encoded as base64.
    Blob(String),
}

impl Payload {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::Blob(BASE64_STANDARD.encode(bytes))
    }

    pub fn of_stored(bytes: &[u8], is_binary: bool) -> Self {
        if is_binary {
            Self::of_bytes(bytes)
        } else {
            Self::Text(String::from_utf8_lossy(bytes).into_owned())
        }
    }

    pub fn into_base64(self) -> String {
        match self {
            Self::Text(text) => BASE64_STANDARD.encode(text),
            Self::Blob(data) => data,
        }
    }
}

/// A pointer to a resource: a content block, or a listed row.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub uri: String,
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub mime_type: Option<String>,
}
