//! The audit log, the record of calls, and how much each item is used.

use std::collections::HashMap;

use super::WorkspaceService;
use crate::{
    auth::{Actor, WorkspaceActor},
    model::{auth::rights::Role, timestamp::Timestamp, workspace::usage::Usage},
    service::{
        authorize::{require_operator, require_whole_workspace},
        error::Result,
        items::list::ListedItem,
    },
    store::{AuditFilter, AuditRow},
};
use crate::{
    model::workspace::call::CallFilter,
    service::items::library::LibraryItem,
    store::{CallPage, CallPosition},
};

pub struct ItemUsage {
    pub listed: ListedItem,
    pub usage: Usage,
}

pub struct UsageReport {
    /// The usage on each day of the period, up to today.
    pub days: Vec<(Timestamp, Usage)>,
    /// The usage of each item, the most used first. Items in the trash are left out.
    pub items: Vec<ItemUsage>,
    /// The same for the items of the workspace's libraries.
    pub library_items: Vec<(LibraryItem, Usage)>,
}

pub(super) fn first_day(days: u16) -> Timestamp {
    Timestamp::now().start_of_day().plus_days(1 - i64::from(days))
}

/// Lists each of the last `days` days, with or without a use.
pub(super) fn every_day(days: u16, found: &HashMap<i64, Usage>) -> Vec<(Timestamp, Usage)> {
    let first = first_day(days);
    let days = (0..days).map(|number| first.plus_days(number.into()));
    days.map(|day| (day, found.get(&day.0).copied().unwrap_or_default()))
        .collect()
}

impl WorkspaceService {
    /// Reads the workspace's audit log. It names tokens and items of every collection, so only owners who reach the
    /// whole workspace may read it.
    pub async fn activity(&self, actor: &WorkspaceActor, filter: &AuditFilter, limit: usize) -> Result<Vec<AuditRow>> {
        require_whole_workspace(actor)?;
        Ok(self
            .store
            .tenant_as(actor, Role::Owner)?
            .audit_rows(filter, limit as i64)
            .await?)
    }

    /// Reads the record of calls, newest first. It names callers and rows of every collection, as the audit log does.
    pub async fn calls(
        &self,
        actor: &WorkspaceActor,
        filter: &CallFilter,
        before: Option<CallPosition>,
        limit: usize,
    ) -> Result<CallPage> {
        require_whole_workspace(actor)?;
        Ok(self
            .store
            .tenant_as(actor, Role::Owner)?
            .calls(filter, before, limit)
            .await?)
    }

    pub async fn dropped_calls(&self, actor: &WorkspaceActor) -> Result<i64> {
        require_whole_workspace(actor)?;
        Ok(self.store.tenant_as(actor, Role::Owner)?.dropped_calls().await?)
    }

    pub async fn installation_activity(
        &self,
        actor: &Actor,
        filter: &AuditFilter,
        limit: usize,
    ) -> Result<Vec<AuditRow>> {
        require_operator(actor, "read the installation's log")?;
        Ok(self.store.audit_rows(filter, limit as i64).await?)
    }

    /// Returns the usage on each of the last `days` days, for one item or for all items together.
    pub async fn daily_usage(
        &self,
        actor: &WorkspaceActor,
        days: u16,
        item: Option<i64>,
    ) -> Result<Vec<(Timestamp, Usage)>> {
        require_whole_workspace(actor)?;
        let found = self
            .store
            .tenant_as(actor, Role::Editor)?
            .usage_by_day(first_day(days), item)
            .await?;
        Ok(every_day(days, &found))
    }

    pub async fn usage(&self, actor: &WorkspaceActor, days: u16, item: Option<i64>) -> Result<UsageReport> {
        let found = self
            .store
            .tenant_as(actor, Role::Editor)?
            .usage_by_item(first_day(days))
            .await?;
        let used = |listed: ListedItem| {
            Some(ItemUsage {
                usage: *found.get(&listed.item().id)?,
                listed,
            })
        };
        let mut items: Vec<_> = self
            .items
            .all_items(actor)
            .await?
            .into_iter()
            .filter_map(used)
            .collect();
        items.sort_by_key(|item| std::cmp::Reverse(item.usage.uses));
        let followed = self.items.library_items(actor, None).await?.into_iter();
        let mut library_items =
            Vec::from_iter(followed.filter_map(|listed| found.get(&listed.id()).map(|usage| (listed, *usage))));
        library_items.sort_by_key(|(_, usage)| std::cmp::Reverse(usage.uses));
        Ok(UsageReport {
            days: self.daily_usage(actor, days, item).await?,
            items,
            library_items,
        })
    }
}
