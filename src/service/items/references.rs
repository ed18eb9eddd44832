//! References by which items embed and include each other. A bad one warns and never blocks, as its target may come
//! later.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::library_warnings;
use super::{
    ItemService,
    defects::Diagnosis,
    list::{ListedItem, visible},
    resolve::{meant_snippet, target},
    skills, table_warnings,
};
use crate::model::validation::quote;
use crate::{
    auth::WorkspaceActor,
    catalog::{Catalog, IndexEntry, Item},
    model::{
        auth::{attributes, rights::Role},
        item::{
            defect::Defect,
            definition::Definition,
            kind::Kind,
            reference::{Handles, ReferencePurpose, ReferenceTarget},
        },
    },
    service::error::Result,
    store::ItemRecord,
};

/// The items that refer to a given item.
#[derive(Default)]
pub struct Referrers {
    pub listed: Vec<ListedItem>,
    /// How many more there are outside the actor's collections.
    pub hidden: usize,
}

impl Referrers {
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.hidden == 0
    }
}

/// Builds the warning that an item which was just saved, or is about to be, will fail because of `defect`.
pub fn warning(catalog: &Catalog, definition: &Definition, defect: &Defect, actor: &WorkspaceActor) -> String {
    let meant = if let Defect::Missing(written) = defect {
        meant_snippet(catalog, written, &actor.grant)
    } else {
        None
    };
    let advice = meant
        .map(|tag| format!(" To include the document of that title, write {tag}."))
        .unwrap_or_default();
    format!(
        "The {} {} will fail. {}{advice}",
        definition.kind(),
        definition.name(),
        defect.explain(actor.role)
    )
}

fn warnings(diagnosis: &Diagnosis, item: &Item, actor: &WorkspaceActor) -> Vec<String> {
    if let Some(library) = diagnosis.catalog.library_of(item) {
        let (kind, name) = (item.definition.kind(), item.name());
        return vec![format!(
            "The library {} has locked its own {kind} {name}, so apps get that one. Give yours another name.",
            quote(&library.follow.title)
        )];
    }
    let (catalog, definition, references) = (&diagnosis.catalog, &item.definition, item.definition.references());
    let defects = diagnosis.of_references(&references, &definition.about.collections, &actor.grant);
    let failures = defects.iter().filter(|defect| !matches!(defect, Defect::DeadLink(_)));
    let mut found = Vec::from_iter(failures.map(|defect| warning(catalog, definition, defect, actor)));
    found.extend(
        item.as_table()
            .into_iter()
            .flat_map(|table| table_warnings::warnings(catalog.relations(), table, &actor.grant)),
    );
    found.extend(skills::warnings(catalog, definition, &actor.grant));
    let needed = references
        .iter()
        .filter(|reference| reference.purpose != ReferencePurpose::Link);
    for target in needed.filter_map(|reference| target(catalog, &reference.target, &actor.grant)) {
        let (subject, name) = (format!("The {} {}", definition.kind(), item.name()), target.name());
        let statement = target
            .as_readable()
            .and_then(|plan| plan.query())
            .map(|query| &query.statement);
        let keys: BTreeSet<&str> = match target.as_table() {
            Some(_) => target.plan.caller_keys(),
            None => statement
                .into_iter()
                .flat_map(|statement| statement.caller_keys())
                .collect(),
        };
        let library = catalog.library_of(target);
        let is_given = |key: &str| library.is_some_and(|library| library.follow.terms.attributes.contains_key(key));
        for key in keys
            .into_iter()
            .filter(|key| !["workspace", "id"].contains(key) && !is_given(key))
        {
            found.push(format!(
                "{subject} uses {name}, which needs the caller's {key}, so it will fail for those who have none."
            ));
        }
    }
    found
}

impl ItemService {
    /// Returns the items that refer to this one, in a draft or a published version.
    pub async fn referrers_of(&self, actor: &WorkspaceActor, kind: Kind, id: i64) -> Result<Referrers> {
        actor.require(Role::Editor)?;
        if !kind.is_readable() {
            return Ok(Referrers::default());
        }
        let own_index = self.list_indexes.get(&actor.workspace, kind).await?;
        let own_entry = visible(&own_index, actor, false).filter(|(entry, _)| entry.item.id == id);
        let handles: Vec<&Handles> = own_entry
            .filter_map(|(entry, _)| Some(&entry.published.as_ref()?.handles))
            .collect();
        let points_here = |target: &ReferenceTarget| handles.iter().any(|handle| handle.answer_to(target));
        let uses = |entry: &IndexEntry| {
            let mut references = entry.summaries().flat_map(|summary| &summary.references);
            entry.item.trashed_at.is_none() && references.any(|reference| points_here(&reference.target))
        };
        let mut users = Referrers::default();
        if handles.is_empty() {
            return Ok(users);
        }
        for other in Kind::ALL {
            let index = self.list_indexes.get(&actor.workspace, other).await?;
            let before = users.listed.len();
            users.listed.extend(
                visible(&index, actor, false)
                    .filter(|(entry, _)| uses(entry))
                    .map(|(entry, _)| ListedItem::new(entry, actor)),
            );
            users.hidden += index.entries.iter().filter(|entry| uses(entry)).count() - (users.listed.len() - before);
        }
        Ok(users)
    }

    /// Returns warnings about the references and caller attributes of items that have just been published. The edit has
    /// committed, so an error here only means fewer warnings.
    pub async fn reference_warnings<'a>(
        &self,
        actor: &WorkspaceActor,
        published: impl IntoIterator<Item = &'a ItemRecord>,
    ) -> Vec<String> {
        let published: Vec<&ItemRecord> = published.into_iter().collect();
        if published.is_empty() {
            return Vec::new();
        }
        let Ok(diagnosis) = self.diagnosis(actor).await else {
            return Vec::new();
        };
        let catalog = &diagnosis.catalog;
        let items = published
            .iter()
            .filter_map(|item| catalog.named(item.kind, &item.name, &actor.grant));
        let unknown = self
            .unknown_attributes(
                actor,
                catalog,
                items
                    .clone()
                    .filter(|item| catalog.library_of(item).is_none())
                    .collect(),
            )
            .await
            .unwrap_or_default();
        let all = items.flat_map(|item| warnings(&diagnosis, item, actor)).chain(unknown);
        IndexSet::<String>::from_iter(all).into_iter().collect()
    }

    /// Warns of caller attributes that the items use and nobody has, which is how a misspelt name shows.
    async fn unknown_attributes(
        &self,
        actor: &WorkspaceActor,
        catalog: &Catalog,
        items: Vec<&Item>,
    ) -> Result<Vec<String>> {
        let workspace = &catalog.workspace;
        if actor.workspace.is_library {
            let mut given = BTreeSet::new();
            for key in BTreeSet::from_iter(items.iter().flat_map(|item| item.plan.caller_keys())) {
                given.extend(
                    self.store
                        .tenant(workspace.id)
                        .any_follower_has(key)
                        .await?
                        .then_some(key),
                );
            }
            return Ok(library_warnings::of_items(&workspace.settings, &items, |key| {
                given.contains(key)
            }));
        }
        let mut unknown = BTreeSet::new();
        for item in items {
            unknown.extend(item.plan.caller_keys().into_iter().map(|key| (key, item.name())));
        }
        unknown.retain(|(key, _)| {
            !attributes::BUILT_IN.contains(key)
                && !workspace.settings.attributes.contains_key(*key)
                && !workspace
                    .hosting
                    .issuer
                    .iter()
                    .any(|issuer| issuer.attributes.contains_key(*key))
        });
        if !unknown.is_empty() {
            for grant in self.grants(actor).await? {
                unknown.retain(|(key, _)| !grant.attributes.contains_key(*key));
            }
        }
        let warning =
            |(key, name)| format!("{name} uses :caller_{key}, and no token or member has the attribute {key} yet.");
        Ok(unknown.into_iter().map(warning).collect())
    }
}
