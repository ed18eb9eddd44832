//! The fields of a skill. Its SKILL.md is made of the item's name and description, `frontMatter` and `text`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::parts::Blob;
use crate::model::skill::{front_matter::Head, path};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Skill {
    /// Further front matter, as YAML. The item's own name and description replace any that it has.
    pub front_matter: Option<String>,
    /// The instructions.
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<SkillFile>,
}

/// A file beside SKILL.md. It has one of `text`, `blob` and `document`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SkillFile {
    pub path: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
    /// The name of the workspace's document that is served as this file.
    pub document: Option<String>,
    #[schemars(skip)]
    pub stored: Option<StoredFile>,
    pub text: Option<String>,
    pub blob: Option<Blob>,
}

/// Stands for a file's content in a stored version. Whoever could write one could read any content by its hash, so
/// `Definition::from_value` refuses it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredFile {
    pub hash: String,
    pub size: usize,
    pub content: ContentKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ContentKind {
    Text,
    /// Text that starts with `#!`.
    Script,
    Binary,
}

impl ContentKind {
    /// Only what JSON can carry unchanged counts as text.
    pub fn of(bytes: &[u8]) -> Self {
        match std::str::from_utf8(bytes) {
            Ok(text) if text.contains('\0') => Self::Binary,
            Ok(text) if text.starts_with("#!") => Self::Script,
            Ok(_) => Self::Text,
            Err(_) => Self::Binary,
        }
    }
}

impl StoredFile {
    pub fn is_text(&self) -> bool {
        self.content != ContentKind::Binary
    }
}

impl Skill {
    pub fn head(&self) -> Head<'_> {
        Head::of(self.front_matter.as_deref().unwrap_or_default())
    }

    pub fn instructions(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// Yields the names of the documents that it includes.
    pub fn documents(&self) -> impl Iterator<Item = &str> {
        self.files.iter().filter_map(|file| file.document.as_deref())
    }

    pub fn file(&self, path: &str) -> Option<&SkillFile> {
        self.files.iter().find(|file| file.path == path)
    }
}

impl SkillFile {
    pub fn new(path: String, bytes: Vec<u8>) -> Self {
        let mut file = Self {
            path,
            ..Self::default()
        };
        file.set_content(bytes);
        file
    }

    /// Gives the file these bytes in place of whatever it had.
    pub fn set_content(&mut self, bytes: Vec<u8>) {
        (self.document, self.stored) = (None, None);
        (self.text, self.blob) = match ContentKind::of(&bytes) {
            ContentKind::Binary => (None, Some(Blob(bytes))),
            ContentKind::Text | ContentKind::Script => (String::from_utf8(bytes).ok(), None),
        };
    }

    /// Returns the bytes, if they are in the definition itself.
    pub fn content(&self) -> Option<&[u8]> {
        self.text
            .as_deref()
            .map(str::as_bytes)
            .or(self.blob.as_ref().map(|blob| blob.0.as_slice()))
    }

    pub fn take_content(&mut self) -> Option<Vec<u8>> {
        self.text
            .take()
            .map(String::into_bytes)
            .or(self.blob.take().map(|blob| blob.0))
    }

    /// Returns the size in bytes, or 0 for an included document.
    pub fn size(&self) -> usize {
        self.content()
            .map(<[u8]>::len)
            .or(self.stored.as_ref().map(|stored| stored.size))
            .unwrap_or(0)
    }

    /// Returns whether an app might run the file. A reviewer is told to read those.
    pub fn is_script(&self) -> bool {
        let content = self
            .stored
            .as_ref()
            .map(|stored| stored.content)
            .or(self.content().map(ContentKind::of));
        self.executable || content == Some(ContentKind::Script) || path::has_script_ending(&self.path)
    }
}
