//! One entry of the record of calls: who used which item, when, and how it ended. It never holds a result.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::usage::UseFault;
use crate::model::{item::kind::Kind, text::folding, timestamp::Timestamp};

/// What a caller asked of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CallAction {
    Call,
    Read,
    Get,
    /// A call of a tool that writes.
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    Ok,
    BadArguments,
    Declined,
    NotFound,
    Failed,
    /// A write is still running or was cut off, so its change may have been made.
    Unknown,
}

/// The fields are stored as a list in this order, so a new one goes last and needs a default.
#[derive(Clone, Debug, Deserialize)]
pub struct CallRecord<'a> {
    pub at: i64,
    pub caller: Cow<'a, str>,
    pub app: Option<Cow<'a, str>>,
    pub action: CallAction,
    /// A built-in tool has none, and neither has a name that led to no item.
    pub kind: Option<Kind>,
    pub item: Cow<'a, str>,
    pub library: Option<Cow<'a, str>>,
    pub version: Option<i64>,
    pub outcome: CallOutcome,
    pub micros: i64,
    pub rows: u64,
    pub uri: Option<Cow<'a, str>>,
    pub arguments: Option<Value>,
}

/// Selects calls. The texts match anywhere in their field, ignoring case and accents, except for `uri`.
#[derive(Clone, Debug, Default)]
pub struct CallFilter {
    pub caller: Option<String>,
    pub item: Option<String>,
    /// It matches the whole URI, or its start if it ends with `*`. Otherwise customer 4 would find customer 42.
    pub uri: Option<String>,
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl CallAction {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::Read => "read",
            Self::Get => "get",
            Self::Write => "write",
        }
    }
}

impl CallOutcome {
    pub fn of(fault: Option<UseFault>) -> Self {
        match fault {
            None => Self::Ok,
            Some(UseFault::Arguments) => Self::BadArguments,
            Some(UseFault::Declined) => Self::Declined,
            Some(UseFault::NoRow) => Self::NotFound,
            Some(UseFault::Content) => Self::Failed,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::BadArguments => "bad_arguments",
            Self::Declined => "declined",
            Self::NotFound => "not_found",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
        }
    }
}

impl CallRecord<'_> {
    /// Returns the record as it is stored: one line of JSON, with its line feed.
    pub fn line(&self) -> Vec<u8> {
        let fields = (
            self.at,
            &self.caller,
            &self.app,
            self.action,
            self.kind,
            &self.item,
            &self.library,
            self.version,
            self.outcome,
            self.micros,
            self.rows,
            &self.uri,
            &self.arguments,
        );
        let mut line = Vec::with_capacity(256);
        // None of these types can fail to serialise, and a vector takes every write.
        let _ = serde_json::to_writer(&mut line, &fields);
        line.push(b'\n');
        line
    }
}

impl CallFilter {
    /// Returns the test of a call, with the filter's texts folded once.
    pub fn matcher(&self) -> impl Fn(&CallRecord<'_>) -> bool + '_ {
        let [caller, item] = [&self.caller, &self.item].map(|text| text.as_deref().map(folding::searchable));
        let has = |text: &str, part: &Option<String>| {
            part.as_ref()
                .is_none_or(|part| folding::searchable(text).contains(part))
        };
        let is_at = |uri: &str, wanted: &str| {
            wanted
                .strip_suffix('*')
                .map_or(uri == wanted, |start| uri.starts_with(start))
        };
        move |call| {
            self.from.is_none_or(|from| call.at >= from.0)
                && self.until.is_none_or(|until| call.at < until.0)
                && (self.uri.as_ref()).is_none_or(|wanted| call.uri.as_ref().is_some_and(|uri| is_at(uri, wanted)))
                && has(&call.caller, &caller)
                && has(&call.item, &item)
        }
    }
}
