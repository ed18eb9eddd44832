//! What a change would break: the defects that other items have after it, and did not have before.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{ItemService, defects::Diagnosis};
use crate::{
    auth::WorkspaceActor,
    catalog::{Catalog, IndexEntry, ListIndex},
    model::{
        auth::rights::Grant,
        item::{defect::Finding, kind::Kind},
    },
    service::{
        concerns::{Concern, Concerns},
        error::Result,
    },
    store::{StoreError, WorkspaceTx},
};

/// The workspace before a change. It is read before the lock is taken.
pub struct Baseline {
    pub catalog: Arc<Catalog>,
    pub findings: BTreeMap<String, Vec<Finding>>,
    list_indexes: Vec<Arc<ListIndex>>,
}

/// The check that an edit of items goes through before it commits, to find what it would break.
pub struct Impact {
    /// This is `None` when the edit touches nothing that another item can refer to.
    baseline: Option<Baseline>,
    concerns: Vec<Concern>,
}

impl Baseline {
    /// Returns a concern for each item that has a new defect in `after`. Items outside the actor's grant are only
    /// counted. `is_replaced` picks out the items that the change itself rewrites, which are skipped.
    pub fn compare(
        &self,
        after: &Diagnosis,
        actor: &WorkspaceActor,
        is_replaced: impl Fn(&IndexEntry) -> bool,
    ) -> Vec<Concern> {
        let (before, everything) = (Diagnosis::new(self.catalog.clone(), &self.findings), Grant::default());
        let entries = self.list_indexes.iter().flat_map(|index| &index.entries);
        let (mut concerns, mut hidden) = (Vec::new(), 0);
        for entry in entries.filter(|entry| entry.item.trashed_at.is_none() && !is_replaced(entry)) {
            let broken = entry.published.iter().chain(&entry.draft).find_map(|summary| {
                let defects = after.of_version(entry, summary, &everything);
                let is_new = |defect: &_| !before.of_version(entry, summary, &everything).contains(defect);
                Some((summary, defects.into_iter().find(is_new)?))
            });
            match broken {
                Some((summary, defect)) if actor.grant.reaches(&summary.collections) => concerns.push(Concern {
                    item: Some((entry.item.kind, entry.item.id, summary.label.clone())),
                    text: defect.explain_as_caused(actor.role),
                }),
                Some(_) => hidden += 1,
                None => {}
            }
        }
        let others = format!("Items outside your collections that this breaks: {hidden}. Ask an owner about them.");
        if hidden > 0 {
            concerns.push(Concern::general(others));
        }
        concerns
    }
}

impl Impact {
    pub fn with(mut self, concerns: Vec<Concern>) -> Self {
        self.concerns.extend(concerns);
        self
    }

    /// Returns the concerns about what the edit has written so far, without committing it.
    pub async fn of(mut self, edit: &mut WorkspaceTx, actor: &WorkspaceActor) -> Result<Concerns> {
        if edit.displaces
            && let Some(baseline) = self.baseline
        {
            let mut prospect = edit.prospect(baseline.catalog.workspace.revision).await?;
            let served: HashMap<i64, Option<i64>> = prospect.items.iter().map(|row| (row.id, row.version_id)).collect();
            prospect.items.retain(|row| row.kind.is_readable());
            let actor = actor.clone();
            let compare = move || {
                let after = Diagnosis::new(Arc::new(baseline.catalog.after(prospect)), &baseline.findings);
                let is_replaced = |entry: &IndexEntry| {
                    served
                        .get(&entry.item.id)
                        .is_some_and(|id| *id != entry.item.published_id)
                };
                baseline.compare(&after, &actor, is_replaced)
            };
            self.concerns
                .extend(tokio::task::spawn_blocking(compare).await.map_err(StoreError::from)?);
        }
        Ok(Concerns(self.concerns))
    }

    /// Commits, unless the actor must be asked first. Returns a warning for each item that is now broken.
    pub async fn commit(self, mut edit: WorkspaceTx, actor: &WorkspaceActor) -> Result<Vec<String>> {
        // The concerns from `with`, such as a misspelt collection, are only asked about, and never become warnings.
        let confirmation_only = self.concerns.len();
        let mut concerns = self.of(&mut edit, actor).await?;
        concerns.require_accepted(actor)?;
        edit.commit().await?;
        concerns.0.drain(..confirmation_only);
        Ok(concerns.warnings())
    }
}

impl ItemService {
    pub async fn baseline(&self, actor: &WorkspaceActor) -> Result<Baseline> {
        let catalog = self.catalogs.latest(actor.workspace.id).await?;
        let (findings, mut list_indexes) = (self.store.tenant(actor.workspace.id).findings().await?, Vec::new());
        for kind in Kind::ALL {
            list_indexes.push(self.list_indexes.get(&actor.workspace, kind).await?);
        }
        Ok(Baseline {
            catalog,
            findings,
            list_indexes,
        })
    }

    /// Prepares the impact check for an edit that may publish, submit or remove items of these kinds.
    pub async fn impact(&self, actor: &WorkspaceActor, kinds: impl IntoIterator<Item = Kind>) -> Result<Impact> {
        let is_needed = kinds.into_iter().any(Kind::is_readable);
        Ok(Impact {
            baseline: if is_needed {
                Some(self.baseline(actor).await?)
            } else {
                None
            },
            concerns: Vec::new(),
        })
    }
}
