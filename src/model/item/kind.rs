//! The kinds of item. What differs by kind is decided by a `match` without a wildcard, here or where it is needed, so
//! that the compiler lists what a new kind needs.

use std::{
    fmt,
    ops::{Index, IndexMut},
    str::FromStr,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{reason::Reason, validation::ValidationError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Prompt,
    Resource,
    Template,
    Tool,
    Table,
    Skill,
}

/// One value for each kind.
#[derive(Clone, Debug, Default)]
pub struct ByKind<T> {
    prompt: T,
    resource: T,
    template: T,
    tool: T,
    table: T,
    skill: T,
}

impl Kind {
    pub const ALL: [Self; 6] = [
        Self::Prompt,
        Self::Resource,
        Self::Template,
        Self::Tool,
        Self::Table,
        Self::Skill,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Prompt => "prompt",
            Self::Resource => "resource",
            Self::Template => "template",
            Self::Tool => "tool",
            Self::Table => "table",
            Self::Skill => "skill",
        }
    }

    /// Returns the plural name, which is the kind's key in a bundle and its segment in a page's URL.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Prompt => "prompts",
            Self::Resource => "resources",
            Self::Template => "templates",
            Self::Tool => "tools",
            Self::Table => "tables",
            Self::Skill => "skills",
        }
    }

    /// Returns the key of a definition that decides its address, if this kind has one.
    pub fn address_key(self) -> Option<&'static str> {
        match self {
            Self::Resource => Some("uri"),
            Self::Template | Self::Table => Some("uriTemplate"),
            Self::Skill => Some("name"),
            Self::Prompt | Self::Tool => None,
        }
    }

    /// Returns whether items of this kind have an address, by which other items can refer to them.
    pub fn is_readable(self) -> bool {
        self.address_key().is_some()
    }

    /// Returns whether MCP has a list of this kind. A table's rows are in the list of templates.
    pub fn has_own_list(self) -> bool {
        match self {
            Self::Prompt | Self::Resource | Self::Template | Self::Tool | Self::Skill => true,
            Self::Table => false,
        }
    }

    pub fn from_plural(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.plural() == text)
    }
}

impl<T> ByKind<T> {
    /// The pattern and the array's length make the compiler check that a new kind is here and in `Kind::ALL`.
    pub fn values(&self) -> [&T; Kind::ALL.len()] {
        let Self {
            prompt,
            resource,
            template,
            tool,
            table,
            skill,
        } = self;
        [prompt, resource, template, tool, table, skill]
    }
}

impl<T> Index<Kind> for ByKind<T> {
    type Output = T;

    fn index(&self, kind: Kind) -> &T {
        match kind {
            Kind::Prompt => &self.prompt,
            Kind::Resource => &self.resource,
            Kind::Template => &self.template,
            Kind::Tool => &self.tool,
            Kind::Table => &self.table,
            Kind::Skill => &self.skill,
        }
    }
}

impl<T> IndexMut<Kind> for ByKind<T> {
    fn index_mut(&mut self, kind: Kind) -> &mut T {
        match kind {
            Kind::Prompt => &mut self.prompt,
            Kind::Resource => &mut self.resource,
            Kind::Template => &mut self.template,
            Kind::Tool => &mut self.tool,
            Kind::Table => &mut self.table,
            Kind::Skill => &mut self.skill,
        }
    }
}

impl FromStr for Kind {
    type Err = ValidationError;

    fn from_str(text: &str) -> Result<Self, ValidationError> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.as_str() == text)
            .ok_or_else(|| Reason::InvalidField.error(format!("unknown kind {text:?}")))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
