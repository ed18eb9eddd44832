//! How one item is used, and which items fail or are not used at all.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    WorkspaceService,
    activity::{ItemUsage, every_day, first_day},
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::kind::Kind,
        timestamp::Timestamp,
        workspace::usage::{Usage, UseFault},
    },
    service::{
        error::Result,
        items::{list::ListedItem, versions::no_such_item},
    },
    store::UseDetail,
};

pub const FAILING_DAYS: u16 = 7;
pub const IDLE_DAYS: u16 = 30;

pub struct ItemUseReport {
    pub listed: ListedItem,
    pub days: Vec<(Timestamp, Usage)>,
    /// By the version's number, the newest first.
    pub versions: Vec<(i64, Usage)>,
    /// The most used comes first. The name is empty for apps that gave none.
    pub apps: Vec<(String, Usage)>,
    pub faults: Vec<(UseFault, Usage)>,
    /// Each member and each token counts as one, and so do all callers without a token.
    pub callers: i64,
}

impl ItemUseReport {
    pub fn counted_in_detail(&self) -> i64 {
        self.versions.iter().map(|(_, usage)| usage.uses).sum()
    }
}

#[derive(Default)]
pub struct UseHighlights {
    /// The items with errors, the most first.
    pub failing: Vec<ItemUsage>,
    /// The published items without a use. There are none while nothing at all is used.
    pub unused: Vec<ListedItem>,
}

fn totals<K: Ord>(details: &[UseDetail], key: impl Fn(&UseDetail) -> Option<K>) -> Vec<(K, Usage)> {
    let mut totals = BTreeMap::<K, Usage>::new();
    for (key, detail) in details.iter().filter_map(|detail| Some((key(detail)?, detail))) {
        let errors = if detail.fault().is_some() { detail.uses } else { 0 };
        *totals.entry(key).or_default() += Usage {
            uses: detail.uses,
            errors,
            ..Usage::default()
        };
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_key(|(_, usage)| Reverse(usage.uses));
    totals
}

impl WorkspaceService {
    pub async fn item_use(&self, actor: &WorkspaceActor, (kind, id): (Kind, i64), days: u16) -> Result<ItemUseReport> {
        let (mut tenant, from) = (self.store.tenant_as(actor, Role::Editor)?, first_day(days));
        let listed = self
            .items
            .listed_item(actor, kind, id)
            .await?
            .ok_or_else(no_such_item)?;
        let details = tenant.use_details(id, from).await?;
        let mut versions = totals(&details, |detail| Some(detail.version_number));
        versions.sort_by_key(|(number, _)| Reverse(*number));
        Ok(ItemUseReport {
            listed,
            days: every_day(days, &tenant.usage_by_day(from, Some(id)).await?),
            versions,
            apps: totals(&details, |detail| Some(detail.app.clone())),
            faults: totals(&details, UseDetail::fault),
            callers: tenant.count_callers(id, from).await?,
        })
    }

    /// Picks from `items`, which are those that the actor may see.
    pub async fn use_highlights(&self, actor: &WorkspaceActor, items: &[ListedItem]) -> Result<UseHighlights> {
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        let (lately, month) = (
            tenant.usage_by_item(first_day(FAILING_DAYS)).await?,
            tenant.usage_by_item(first_day(IDLE_DAYS)).await?,
        );
        let failed = |listed: &ListedItem| {
            Some(ItemUsage {
                usage: *lately.get(&listed.item().id).filter(|usage| usage.errors > 0)?,
                listed: listed.clone(),
            })
        };
        let mut failing = Vec::from_iter(items.iter().filter_map(failed));
        failing.sort_by_key(|item| Reverse(item.usage.errors));
        // A table that is only reached by links counts no uses.
        let is_unused = |listed: &&ListedItem| {
            !month.is_empty()
                && listed.item().published_id.is_some()
                && listed.item().kind != Kind::Table
                && !month.contains_key(&listed.item().id)
        };
        Ok(UseHighlights {
            failing,
            unused: items.iter().filter(is_unused).cloned().collect(),
        })
    }
}
