//! Roles, caller identities and grants: who someone is and what they may reach.

use std::{collections::BTreeSet, fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::attributes::Attributes;
use crate::model::{reason::Reason, text::names, validation::ValidationError};

/// Each role has the rights of those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Member,
    Editor,
    Developer,
    Owner,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Member, Self::Editor, Self::Developer, Self::Owner];

    pub fn as_str(self) -> &'static str {
        ["member", "editor", "developer", "owner"][self as usize]
    }
}

impl FromStr for Role {
    type Err = ValidationError;

    fn from_str(text: &str) -> Result<Self, ValidationError> {
        let found = Self::ALL.into_iter().find(|role| role.as_str() == text);
        found.ok_or_else(|| Reason::InvalidField.error("the roles are member, editor, developer and owner"))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Who a caller is. Its text form is the value of `:caller_id`, except for an outside issuer's user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    Token(i64),
    Member(i64),
    /// A user of the workspace's outside issuer, by a hash of the issuer and the subject.
    Outside([u8; 16]),
    /// A process that `lectern stdio` serves.
    Local,
    Anonymous,
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Token(id) => write!(f, "token-{id}"),
            Self::Member(id) => write!(f, "user-{id}"),
            Self::Outside(hash) => write!(f, "outside-{}", hex::encode(hash)),
            Self::Local => f.write_str("stdio"),
            Self::Anonymous => f.write_str("anonymous"),
        }
    }
}

/// What a token or a membership reaches, and the values that it brings to queries.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    /// Empty means the whole workspace.
    #[serde(default)]
    pub collections: BTreeSet<String>,
    #[serde(default)]
    pub attributes: Attributes,
    /// For callers whom nobody has chosen one by one: the only tools that write which they may use.
    #[serde(skip)]
    pub write_tools: Option<BTreeSet<String>>,
}

impl Grant {
    pub fn new(collections: BTreeSet<String>, attributes: Attributes) -> Self {
        Self {
            collections,
            attributes,
            write_tools: None,
        }
    }

    /// Fills in this grant's collections and attributes from `other`, each only if it is empty here.
    pub fn or(self, other: Self) -> Self {
        let collections = if self.collections.is_empty() {
            other.collections
        } else {
            self.collections
        };
        Self::new(
            collections,
            if self.attributes.is_empty() {
                other.attributes
            } else {
                self.attributes
            },
        )
    }

    pub fn may_write_with(&self, tool: &str) -> bool {
        self.write_tools.as_ref().is_none_or(|names| names.contains(tool))
    }

    pub fn is_whole_workspace(&self) -> bool {
        self.collections.is_empty()
    }

    /// Whether an item in these collections is visible.
    pub fn reaches<'a>(&self, collections: impl IntoIterator<Item = &'a String>) -> bool {
        self.is_whole_workspace() || collections.into_iter().any(|name| self.collections.contains(name))
    }

    /// Whether everything that `other` reaches is reached by this too.
    pub fn covers(&self, other: &Self) -> bool {
        self.is_whole_workspace() || (!other.is_whole_workspace() && other.collections.is_subset(&self.collections))
    }
}

pub fn check_collections<'a>(collections: impl IntoIterator<Item = &'a String>) -> Result<(), ValidationError> {
    collections
        .into_iter()
        .try_for_each(|name| names::check_line("collections", name))
}
