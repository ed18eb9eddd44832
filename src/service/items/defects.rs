//! Works out which items fail when an app uses them, and why. Both the pages and the check before a change use this.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Bound,
    sync::Arc,
};

use super::{
    ItemService,
    list::{ListedItem, visible},
    resolve,
};
use crate::{
    auth::WorkspaceActor,
    catalog::{Catalog, IndexEntry, VersionSummary},
    model::{
        auth::rights::{Grant, Role},
        item::{
            defect::{Defect, Finding},
            kind::Kind,
            plan::is_media_type,
            reference::{Reference, ReferencePurpose, ReferenceTarget},
        },
        skill,
    },
    service::error::Result,
};

/// A published item that does not work.
pub struct BrokenItem {
    pub listed: ListedItem,
    pub reason: String,
}

/// A catalog together with the findings of its source checks, which is all that is needed to list an item's defects.
pub struct Diagnosis {
    pub catalog: Arc<Catalog>,
    /// The defects that source checks found, by version id.
    found: HashMap<i64, Vec<Defect>>,
}

impl Diagnosis {
    pub fn new(catalog: Arc<Catalog>, findings: &BTreeMap<String, Vec<Finding>>) -> Self {
        let mut found = HashMap::<_, Vec<_>>::new();
        for Finding { version, defect } in findings.values().flatten() {
            found.entry(*version).or_default().push(defect.clone());
        }
        Self { catalog, found }
    }

    /// Returns every defect of one version, dead links included.
    pub fn of_version(&self, entry: &IndexEntry, summary: &VersionSummary, grant: &Grant) -> BTreeSet<Defect> {
        let mut defects = self.of_references(&summary.references, &summary.collections, grant);
        defects.extend(self.found.get(&summary.version).into_iter().flatten().cloned());
        if entry.item.published_id == Some(summary.version) {
            let why = self.catalog.why_left_out(entry.item.kind, entry.item.id);
            defects.extend(why.map(|why| Defect::Unreadable(why.to_owned())));
            let skill = self
                .catalog
                .named(entry.item.kind, &entry.item.name, grant)
                .filter(|item| item.as_skill().is_some());
            defects.extend(
                skill
                    .and_then(|item| self.catalog.serve_skill(item, grant).err())
                    .filter(|defect| *defect == Defect::TooLarge),
            );
        }
        defects
    }

    pub fn of_references(&self, all: &BTreeSet<Reference>, collections: &[String], grant: &Grant) -> BTreeSet<Defect> {
        all.iter()
            .flat_map(|reference| self.of_reference(reference, collections, grant))
            .collect()
    }

    fn of_reference(&self, reference: &Reference, collections: &[String], grant: &Grant) -> Vec<Defect> {
        let written = || reference.written();
        let Some(target) = resolve::target(&self.catalog, &reference.target, grant) else {
            return match (&reference.target, &reference.fixed_start) {
                (ReferenceTarget::Snippet(name), _) if self.catalog.named(Kind::Resource, name, grant).is_some() => {
                    vec![Defect::NotText(written())]
                }
                (_, Some(start)) if self.has_address_from(start, grant) => Vec::new(),
                _ if reference.purpose == ReferencePurpose::Link => vec![Defect::DeadLink(written())],
                _ => vec![Defect::Missing(written())],
            };
        };
        if reference.purpose == ReferencePurpose::Link {
            return Vec::new();
        }
        let target_collections = Vec::from_iter(self.catalog.collections_of(target));
        let outside = collections
            .iter()
            .filter(|collection| !target_collections.contains(collection));
        let outside = outside.map(|name| Defect::OutsideCollection {
            target: written(),
            collection: name.clone(),
        });
        // Bad keys do not break items that refer to the table, since its other rows can still be read.
        let fails = self
            .found
            .get(&target.version)
            .is_some_and(|found| found.iter().any(|one| *one != Defect::BadKeys));
        let is_media = match self.catalog.in_skill(reference.target.as_str(), grant) {
            Some((_, node)) => is_media_type(skill::path::media_type(&node.path, false)),
            None => target.is_media(),
        };
        let target_defects = [
            (reference.purpose == ReferencePurpose::Media && !is_media).then(|| Defect::NotMedia(written())),
            fails.then(|| Defect::UsesBroken(written())),
        ];
        target_defects.into_iter().flatten().chain(outside).collect()
    }

    /// Returns whether any resource or template could match a URI that begins with `start`. A URI with a placeholder
    /// can lead to any of those.
    fn has_address_from(&self, start: &str, grant: &Grant) -> bool {
        let of_kind = |kind| self.catalog.items(kind, Bound::Unbounded, grant);
        let mut addresses = of_kind(Kind::Template)
            .chain(of_kind(Kind::Table))
            .chain(of_kind(Kind::Resource))
            .filter_map(|(_, item)| item.definition.address());
        let fits = |address: &str| {
            address.starts_with(start)
                || address
                    .split_once('{')
                    .is_some_and(|(fixed, _)| start.starts_with(fixed))
        };
        start.is_empty() || addresses.any(fits)
    }

    /// Explains why one version fails, in words that suit the actor's role. Returns `None` when it works.
    pub fn explain(&self, entry: &IndexEntry, summary: &VersionSummary, actor: &WorkspaceActor) -> Option<String> {
        let defects = self.of_version(entry, summary, &actor.grant);
        Some(
            defects
                .iter()
                .find(|defect| !matches!(defect, Defect::DeadLink(_)))?
                .explain(actor.role),
        )
    }
}

impl ItemService {
    pub(super) async fn diagnosis(&self, actor: &WorkspaceActor) -> Result<Diagnosis> {
        let findings = self.store.tenant_as(actor, Role::Member)?.findings().await?;
        Ok(Diagnosis::new(
            self.catalogs.latest(actor.workspace.id).await?,
            &findings,
        ))
    }

    pub async fn broken_items(&self, actor: &WorkspaceActor) -> Result<Vec<BrokenItem>> {
        let (diagnosis, mut broken) = (self.diagnosis(actor).await?, Vec::new());
        for kind in Kind::ALL {
            let index = self.list_indexes.get(&actor.workspace, kind).await?;
            broken.extend(visible(&index, actor, false).filter_map(|(entry, _)| {
                let reason = diagnosis.explain(entry, entry.published.as_ref()?, actor)?;
                Some(BrokenItem {
                    listed: ListedItem::new(entry, actor),
                    reason,
                })
            }));
        }
        Ok(broken)
    }

    /// Returns why an item's published version fails and why its draft would, in that order.
    pub async fn defects_of(&self, actor: &WorkspaceActor, kind: Kind, id: i64) -> Result<[Option<String>; 2]> {
        let (diagnosis, index) = (
            self.diagnosis(actor).await?,
            self.list_indexes.get(&actor.workspace, kind).await?,
        );
        let Some((entry, _)) = visible(&index, actor, false).find(|(entry, _)| entry.item.id == id) else {
            return Ok([None, None]);
        };
        Ok([&entry.published, &entry.draft].map(|summary| diagnosis.explain(entry, summary.as_ref()?, actor)))
    }
}
