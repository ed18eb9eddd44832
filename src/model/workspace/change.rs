//! The record of a committed transaction that the feed carries to every node.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{
    auth::rights::Identity,
    item::{definition::Definition, kind::Kind},
};

/// What one transaction did to a workspace, as every node reads it from the feed.
///
/// It lists the notifications to send. Working them out by comparing two catalogs would miss an edit that was undone in
/// between, which a client may have seen on another node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    /// The catalog must be refreshed.
    pub catalog: bool,
    /// A draft has changed, which concerns only editors' apps that get drafts.
    pub drafts: bool,
    /// Credentials must be looked up again.
    pub access: bool,
    /// When `access` is set, the callers whose open streams are affected. An empty set means all callers.
    pub callers: BTreeSet<String>,
    /// What happened to a session of the 2025 revisions, whose stream or request may be on another node.
    pub session: Option<(String, SessionEvent)>,
    /// The lists that changed, each with every collection that a changed item was or is in.
    pub lists: BTreeMap<Kind, BTreeSet<String>>,
    /// The library tools were turned on or off, which affects every caller.
    pub library_tools: bool,
    /// The `uri` of each changed resource, with its collections.
    pub uris: BTreeMap<String, BTreeSet<String>>,
    /// The `uriTemplate` of each changed template, with its collections.
    pub uri_templates: BTreeMap<String, BTreeSet<String>>,
    /// The name of each changed skill, with its collections.
    pub skills: BTreeMap<String, BTreeSet<String>>,
    /// The sources whose rows a write tool or an upload has changed.
    pub sources: BTreeSet<String>,
    /// The items whose watched rows were found to differ.
    pub rows_of: BTreeSet<i64>,
    /// Any list or resource may have changed, as when the workspace starts to follow a library.
    pub everything: bool,
    /// The workspace is a library, so the change also concerns its followers.
    pub has_followers: bool,
    /// Each version that came or went. This is kept only for a library or a follower, where an item's name decides
    /// which of two items apps get.
    pub items: Vec<ChangedItem>,
    /// The lists whose order changed.
    pub reordered: BTreeSet<Kind>,
}

/// A version of an item that clients have gained or lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedItem {
    pub id: i64,
    pub kind: Kind,
    pub name: String,
    /// The `uri` or the `uriTemplate`.
    pub address: Option<String>,
    pub collections: Vec<String>,
    pub locked: bool,
}

impl ChangedItem {
    pub fn of(id: i64, definition: &Definition) -> Self {
        Self {
            id,
            kind: definition.kind(),
            name: definition.name().to_owned(),
            address: definition.address().map(str::to_owned),
            collections: definition.about.collections.clone(),
            locked: definition.about.locked,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SessionEvent {
    Subscribed(String),
    Unsubscribed(String),
    /// The client cancelled the request with this id, given as JSON.
    Cancelled(String),
    /// The user answered an elicitation. The fields are its id and the encrypted answer.
    Answered(String, String),
    /// The client opened a stream with this id, which replaces the session's older streams.
    Opened(u64),
    Ended,
}

impl Change {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Returns the session that has just subscribed to a URI, if that is what happened.
    pub fn subscriber(&self) -> Option<&String> {
        let (session, event) = self.session.as_ref()?;
        matches!(event, SessionEvent::Subscribed(_)).then_some(session)
    }

    /// Records that a caller lost rights. The catalog is marked too, because whether lists may be cached publicly can
    /// depend on those rights.
    pub fn note_caller(&mut self, identity: Identity) {
        (self.access, self.catalog) = (true, true);
        self.callers.insert(identity.to_string());
    }

    pub fn note_list(&mut self, kind: Kind, collections: &[String]) {
        self.catalog = true;
        self.lists.entry(kind).or_default().extend(collections.iter().cloned());
    }

    /// Records that an item became visible to clients, or stopped being visible.
    pub fn note_item(&mut self, item: ChangedItem) {
        self.note_list(item.kind, &item.collections);
        let addressed = match item.kind {
            Kind::Resource => Some((&mut self.uris, item.address.as_ref())),
            Kind::Template | Kind::Table => Some((&mut self.uri_templates, item.address.as_ref())),
            Kind::Skill => Some((&mut self.skills, Some(&item.name))),
            Kind::Prompt | Kind::Tool => None,
        };
        if let Some((addresses, Some(address))) = addressed {
            addresses
                .entry(address.clone())
                .or_default()
                .extend(item.collections.iter().cloned());
        }
        self.items.push(item);
    }
}
