//! The notifications that the server sends, and the filter with which a client subscribes to them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{SUBSCRIPTION_ID, request_id::RequestId};
use crate::model::item::kind::Kind;

/// The notifications that a client subscribes to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Filter {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resources_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tools_list_changed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_subscriptions: Vec<String>,
}

impl Filter {
    /// Returns the filter for all list changes, which a client of the 2025 revisions gets without subscribing.
    pub fn all_lists() -> Self {
        Self {
            prompts_list_changed: true,
            resources_list_changed: true,
            tools_list_changed: true,
            ..Self::default()
        }
    }

    pub fn lists(&self) -> BTreeSet<Notification> {
        let flags = [
            (self.prompts_list_changed, Notification::Prompts),
            (self.resources_list_changed, Notification::Resources),
            (self.tools_list_changed, Notification::Tools),
        ];
        flags
            .into_iter()
            .filter_map(|(wanted, notification)| wanted.then_some(notification))
            .collect()
    }

    pub fn acknowledgement(&self, subscription: &RequestId) -> String {
        notification(
            "notifications/subscriptions/acknowledged",
            json!({"notifications": self}),
            Some(subscription),
        )
    }
}

/// A notification that a list or a resource has changed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Notification {
    Prompts,
    Resources,
    Tools,
    /// A resource has changed. The URI is spelt as the client subscribed to it.
    Updated(String),
}

impl Notification {
    /// Returns the lists that show an item of this kind. The tools about tables name them, and go when the last one does.
    pub fn for_lists(kind: Kind) -> &'static [Self] {
        match kind {
            Kind::Prompt => &[Self::Prompts],
            Kind::Resource | Kind::Template => &[Self::Resources],
            Kind::Tool => &[Self::Tools],
            Kind::Table => &[Self::Resources, Self::Tools],
            // The skills extension has no notification of its own. The library tool `fetch` names the skills.
            Kind::Skill => &[Self::Prompts, Self::Resources, Self::Tools],
        }
    }

    /// Serialises the notification. `subscription` is `None` on a session's stream, which has no subscription id.
    pub fn render(&self, subscription: Option<&RequestId>) -> String {
        let (method, params) = match self {
            Self::Prompts => ("notifications/prompts/list_changed", json!({})),
            Self::Resources => ("notifications/resources/list_changed", json!({})),
            Self::Tools => ("notifications/tools/list_changed", json!({})),
            Self::Updated(uri) => ("notifications/resources/updated", json!({"uri": uri})),
        };
        notification(method, params, subscription)
    }
}

impl RequestId {
    /// Builds the notification with which the server ends the subscription of this id on stdio.
    pub fn cancellation(&self) -> String {
        notification("notifications/cancelled", json!({"requestId": self}), Some(self))
    }

    /// Builds a progress notification for this token. It has no total, because a query cannot tell how far it is.
    pub fn progress(&self, step: u32) -> String {
        notification(
            "notifications/progress",
            json!({"progressToken": self, "progress": step}),
            None,
        )
    }
}

fn notification(method: &str, mut params: Value, subscription: Option<&RequestId>) -> String {
    if let Some(id) = subscription {
        params["_meta"] = json!({SUBSCRIPTION_ID: id});
    }
    json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string()
}
