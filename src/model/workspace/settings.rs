//! A workspace's settings, and partial updates to them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::auth::attributes::CALLER_PREFIX;
use crate::model::item::definition::Definition;
use crate::model::{
    auth::attributes::{self, AttributeTypes},
    limits::{self, Limits},
    text::names,
    validation::{ValidationError, require},
};

pub const DEFAULT_TTL_MS: u64 = 60_000;
const MAX_WRITE_TOOLS: usize = 1000;
const MAX_FOLLOWER_ATTRIBUTES: usize = 100;

/// The `workspace` section of a bundle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Settings {
    pub instructions: Option<String>,
    pub library_tools: bool,
    /// What anyone but an owner publishes waits for another person's approval.
    pub review: bool,
    /// The tools that write which callers without a token may use.
    pub anonymous_write_tools: BTreeSet<String>,
    pub attributes: AttributeTypes,
    /// In a library: the `:caller_KEY` values that its items take from a follower's own tokens, members and issuer.
    pub follower_attributes: BTreeSet<String>,
    pub cache: BTreeMap<Cacheable, CacheHint>,
}

/// A change to some of the settings.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct SettingsPatch {
    /// Null or an empty text removes them.
    #[serde(deserialize_with = "null_as_empty")]
    pub instructions: Option<String>,
    pub library_tools: Option<bool>,
    pub review: Option<bool>,
    pub anonymous_write_tools: Option<BTreeSet<String>>,
    pub attributes: Option<AttributeTypes>,
    pub follower_attributes: Option<BTreeSet<String>>,
    pub cache: Option<BTreeMap<Cacheable, CacheHint>>,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or_default()))
}

/// The methods whose hints an owner sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Cacheable {
    #[serde(rename = "server/discover")]
    Discover,
    #[serde(rename = "prompts/list")]
    Prompts,
    #[serde(rename = "resources/list")]
    Resources,
    #[serde(rename = "resources/templates/list")]
    Templates,
    #[serde(rename = "tools/list")]
    Tools,
    #[serde(rename = "skills/list")]
    Skills,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct CacheHint {
    pub ttl_ms: u64,
    pub scope: CacheScope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CacheScope {
    Private,
    Public,
}

impl Default for CacheHint {
    fn default() -> Self {
        Self {
            ttl_ms: DEFAULT_TTL_MS,
            scope: CacheScope::Private,
        }
    }
}

pub fn check_ttl(field: &str, ttl_ms: u64) -> Result<(), ValidationError> {
    const YEAR_MS: u64 = 365 * 24 * 3_600_000;
    require(ttl_ms <= YEAR_MS, field, format!("use at most a year, {YEAR_MS} ms"))
}

impl Settings {
    /// Returns the settings as a bundle writes them: both switches, and any other setting that is not empty.
    pub fn as_patch(&self) -> SettingsPatch {
        SettingsPatch {
            instructions: self.instructions.clone(),
            library_tools: Some(self.library_tools),
            review: Some(self.review),
            anonymous_write_tools: Some(self.anonymous_write_tools.clone()).filter(|names| !names.is_empty()),
            attributes: Some(self.attributes.clone()).filter(|types| !types.is_empty()),
            follower_attributes: Some(self.follower_attributes.clone()).filter(|keys| !keys.is_empty()),
            cache: Some(self.cache.clone()).filter(|hints| !hints.is_empty()),
        }
    }

    pub fn patched(&self, patch: SettingsPatch) -> Self {
        Self {
            instructions: patch
                .instructions
                .or_else(|| self.instructions.clone())
                .filter(|text| !text.is_empty()),
            library_tools: patch.library_tools.unwrap_or(self.library_tools),
            review: patch.review.unwrap_or(self.review),
            anonymous_write_tools: patch
                .anonymous_write_tools
                .unwrap_or_else(|| self.anonymous_write_tools.clone()),
            attributes: patch.attributes.unwrap_or_else(|| self.attributes.clone()),
            follower_attributes: patch
                .follower_attributes
                .unwrap_or_else(|| self.follower_attributes.clone()),
            cache: patch.cache.unwrap_or_else(|| self.cache.clone()),
        }
    }

    pub fn check(&self, limits: &Limits) -> Result<(), ValidationError> {
        let fits = self
            .instructions
            .as_ref()
            .is_none_or(|text| text.len() <= limits.max_prompt_bytes);
        require(
            fits,
            "instructions",
            format!("the limit is {}", limits::size(limits.max_prompt_bytes)),
        )?;
        self.cache
            .values()
            .try_for_each(|hint| check_ttl("cache", hint.ttl_ms))?;
        require(
            self.anonymous_write_tools.len() <= MAX_WRITE_TOOLS,
            "anonymousWriteTools",
            format!("name at most {MAX_WRITE_TOOLS} tools"),
        )?;
        self.anonymous_write_tools
            .iter()
            .try_for_each(|name| names::check_name("anonymousWriteTools", name))?;
        for key in &self.follower_attributes {
            names::check_identifier("followerAttributes", key)?;
            require(
                key != "workspace",
                "followerAttributes",
                "workspace is always the follower's name",
            )?;
        }
        require(
            self.follower_attributes.len() <= MAX_FOLLOWER_ATTRIBUTES,
            "followerAttributes",
            format!("name at most {MAX_FOLLOWER_ATTRIBUTES}"),
        )?;
        attributes::check_types(&self.attributes)
    }

    /// Whether this `:caller_KEY` of a library's item is the operator's, so that no follower can choose its value.
    pub fn is_operators(&self, key: &str) -> bool {
        !["id", "email"].contains(&key) && !self.follower_attributes.contains(key)
    }

    /// Whether a library's followers get this item. A table needs a filter by tenant, or the choice to go without.
    pub fn offers_to_followers(&self, definition: &Definition) -> bool {
        definition.table().is_none_or(|table| {
            let mut keys = table
                .only
                .values()
                .filter_map(|value| value.strip_prefix(CALLER_PREFIX));
            table.shared || keys.any(|key| self.is_operators(key))
        })
    }
}
