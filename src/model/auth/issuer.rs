//! An outside issuer of tokens, and what its claims mean here.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    attributes::BUILT_IN,
    network,
    rights::{self, Grant},
};
use crate::model::{
    json::coerce,
    text::names,
    validation::{ValidationError, require},
};

pub type Claims = Map<String, Value>;

const MAX_SUBJECT_BYTES: usize = 255;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Issuer {
    /// Exactly as it stands in `iss`.
    pub url: String,
    /// Found in the issuer's metadata unless it is given.
    pub keys_url: Option<String>,
    /// The workspace's endpoint unless it is given.
    pub audience: Option<String>,
    /// The claim that each attribute comes from. `email` may be among the keys.
    pub attributes: BTreeMap<String, String>,
    /// What every one of its users reaches.
    pub collections: BTreeSet<String>,
    /// The claim that names further collections.
    pub collections_claim: Option<String>,
    /// Where no collections limit its users: the tools that write which they may use.
    pub write_tools: BTreeSet<String>,
    /// What apps should ask the issuer for.
    pub scopes: Vec<String>,
}

/// A user of the issuer.
#[derive(Debug, PartialEq)]
pub struct ExternalCaller {
    pub subject: String,
    pub email: Option<String>,
    /// The user's grant, or `None` if access is limited to collections and the user has none.
    pub grant: Option<Grant>,
}

/// Looks up a claim. The whole name is tried first, since many claims are named by URLs. Otherwise dots lead into
/// nested objects.
pub(super) fn claim<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| {
        let mut inner = name.match_indices('.').map(|(at, _)| (&name[..at], &name[at + 1..]));
        inner.find_map(|(outer, rest)| claim(claims.get(outer)?.as_object()?, rest))
    })
}

pub(super) fn attribute(value: &Value) -> Option<String> {
    let scalar = |value: &Value| match value {
        Value::Null | Value::Array(_) | Value::Object(_) => None,
        _ => Some(coerce::display(value)),
    };
    let Value::Array(entries) = value else {
        return scalar(value);
    };
    // Lists are stored comma-separated and trimmed when read, so an entry with a comma or outer spaces could pass for
    // other values.
    let entry = |value| scalar(value).filter(|text| !text.contains(',') && text.trim() == text);
    Some(entries.iter().map(entry).collect::<Option<Vec<_>>>()?.join(","))
}

impl Issuer {
    pub fn limits_collections(&self) -> bool {
        !self.collections.is_empty() || self.collections_claim.is_some()
    }

    /// Reads the user from claims whose signature has already been checked. Returns `None` without a valid `sub`.
    pub fn outsider(&self, claims: &Claims) -> Option<ExternalCaller> {
        let subject = claims.get("sub")?.as_str()?;
        if !(1..=MAX_SUBJECT_BYTES).contains(&subject.len()) || subject.chars().any(char::is_control) {
            return None;
        }
        let read = |(key, name): (&String, &String)| Some((key.clone(), attribute(claim(claims, name)?)?));
        let mut attributes: BTreeMap<_, _> = self.attributes.iter().filter_map(read).collect();
        let email = if self.attributes.contains_key("email") {
            attributes.remove("email")
        } else if claims.get("email_verified") == Some(&true.into()) {
            claims.get("email").and_then(attribute)
        } else {
            None
        };
        let mut collections = self.collections.clone();
        match self.collections_claim.as_ref().and_then(|name| claim(claims, name)) {
            Some(Value::Array(names)) => collections.extend(names.iter().filter_map(Value::as_str).map(str::to_owned)),
            // A string is a space-separated list, as in the `scope` claim.
            Some(Value::String(names)) => collections.extend(names.split_whitespace().map(str::to_owned)),
            _ => {}
        }
        let write_tools = if self.limits_collections() {
            None
        } else {
            Some(self.write_tools.clone())
        };
        // A grant with no collections reaches the whole workspace, so a limited user who has none gets no grant.
        let grant = if self.limits_collections() && collections.is_empty() {
            None
        } else {
            Some(Grant {
                collections,
                attributes,
                write_tools,
            })
        };
        Some(ExternalCaller {
            subject: subject.to_owned(),
            email: email.and_then(|text| names::email(&text).ok()),
            grant,
        })
    }

    pub fn check(&self) -> Result<(), ValidationError> {
        let rule = "write an https:// address, or an http:// one on loopback";
        require(network::is_protected(&self.url), "issuer", rule)?;
        require(self.keys_url.as_deref().is_none_or(network::is_protected), "keys", rule)?;
        self.audience
            .iter()
            .try_for_each(|audience| names::check_line("audience", audience))?;
        for (key, name) in &self.attributes {
            names::check_identifier("claims", key)?;
            names::check_line("claims", name)?;
            let is_free = key == "email" || !BUILT_IN.contains(&key.as_str());
            require(
                is_free,
                "claims",
                format!("{key} is built in and cannot come from a claim"),
            )?;
        }
        self.write_tools
            .iter()
            .try_for_each(|name| names::check_name("writeTools", name))?;
        let rule = "with collections, its users may use the tools in those and no others, so name none here";
        require(
            self.write_tools.is_empty() || !self.limits_collections(),
            "writeTools",
            rule,
        )?;
        let is_scope =
            |scope: &String| !scope.is_empty() && scope.chars().all(|c| c.is_ascii_graphic() && !"\"\\".contains(c));
        require(
            self.scopes.iter().all(is_scope),
            "scopes",
            "a scope has no space, quote or backslash",
        )?;
        rights::check_collections(self.collections.iter().chain(&self.collections_claim))
    }
}
