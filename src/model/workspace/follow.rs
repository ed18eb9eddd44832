//! The terms on which a workspace follows a library, and what its editors decide about the library's items.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::auth::attributes::Attributes;

/// What the operator decides when a workspace follows a library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct FollowTerms {
    /// Only the library's items in these collections are followed. Empty means all.
    pub collections: BTreeSet<String>,
    /// The values that the library's items read as `:caller_KEY` for every caller of the follower.
    pub attributes: Attributes,
}

impl FollowTerms {
    /// Whether an item in these collections of the library is followed.
    pub fn cover(&self, collections: &[String]) -> bool {
        self.collections.is_empty() || collections.iter().any(|name| self.collections.contains(name))
    }
}

/// What a follower's editors decide about one item of a library. It has no effect while the item is locked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct LibraryChoice {
    /// The follower's apps do not get it.
    pub hidden: bool,
    /// The follower's collections that it is in, besides those that the library has put it in.
    pub collections: BTreeSet<String>,
}
