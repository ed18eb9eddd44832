//! A workspace's collections, with the items, members and tokens of each.

use std::collections::BTreeMap;

use super::WorkspaceService;
use crate::service::items::library::Standing;
use crate::{
    auth::WorkspaceActor,
    model::item::kind::{ByKind, Kind},
    service::error::Result,
    store::Membership,
};

/// The items, members and tokens of one collection. A collection exists only by being named on an item or in a grant.
#[derive(Default)]
pub struct Collection {
    /// The number of published items of each kind.
    items: ByKind<usize>,
    /// How many more items would be in the collection if their drafts were published.
    pub drafts: usize,
    pub members: Vec<Membership>,
    pub tokens: Vec<String>,
}

impl Collection {
    pub fn count(&self, kind: Kind) -> usize {
        self.items[kind]
    }

    pub fn is_empty(&self) -> bool {
        self.items.values().into_iter().all(|count| *count == 0)
    }
}

impl WorkspaceService {
    /// Returns the collections that the actor reaches, by name.
    pub async fn collections(&self, actor: &WorkspaceActor) -> Result<BTreeMap<String, Collection>> {
        let mut found = BTreeMap::<String, Collection>::new();
        for member in self.identity.list_members(actor).await? {
            for name in &member.grant.collections {
                found.entry(name.clone()).or_default().members.push(member.clone());
            }
        }
        for token in self.identity.list_tokens(actor).await? {
            for name in token.grant.collections {
                found.entry(name).or_default().tokens.push(token.name.clone());
            }
        }
        for listed in self.items.all_items(actor).await? {
            let served = if listed.item().published_id.is_some() {
                listed.served_in()
            } else {
                &[]
            };
            for name in served {
                found.entry(name.clone()).or_default().items[listed.item().kind] += 1;
            }
            for name in listed
                .summary()
                .iter()
                .flat_map(|summary| &summary.collections)
                .filter(|name| !served.contains(name))
            {
                found.entry(name.clone()).or_default().drafts += 1;
            }
        }
        for listed in self.items.library_items(actor, None).await? {
            for name in listed
                .collections()
                .into_iter()
                .filter(|_| listed.standing == Standing::Served)
            {
                found.entry(name.clone()).or_default().items[listed.kind()] += 1;
            }
        }
        found.retain(|name, _| actor.grant.reaches([name]));
        Ok(found)
    }
}
