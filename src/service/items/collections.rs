//! The collections that a workspace has, and guesses at a misspelt one.

use std::collections::BTreeSet;

use super::ItemService;
use crate::{
    auth::WorkspaceActor,
    model::{item::kind::Kind, text::names, validation::quote},
    service::{concerns::Concern, error::Result},
};

impl ItemService {
    /// Returns the collections that any item, token or member has, limited to those that the actor reaches.
    pub async fn known_collections(&self, actor: &WorkspaceActor) -> Result<BTreeSet<String>> {
        let mut known = BTreeSet::new();
        for kind in Kind::ALL {
            let index = self.list_indexes.get(&actor.workspace, kind).await?;
            let listed = index
                .facets()
                .filter(|facet| !facet.in_trash && actor.grant.reaches(&facet.collections));
            known.extend(listed.flat_map(|facet| facet.collections.clone()));
        }
        let catalog = self.catalogs.latest(actor.workspace.id).await?;
        for library in catalog.libraries() {
            let followed = Kind::ALL.into_iter().flat_map(|kind| library.items(kind));
            let names = followed.flat_map(|item| catalog.collections_of(item));
            known.extend(names.filter(|name| actor.grant.reaches([*name])).cloned());
        }
        let grants = self.grants(actor).await?.into_iter();
        known.extend(
            grants
                .flat_map(|grant| grant.collections)
                .filter(|name| actor.grant.reaches([name])),
        );
        Ok(known)
    }

    /// Returns a concern for each new name in `typed` that resembles a known collection. Naming a collection creates
    /// it, so a typo would make a new one.
    pub async fn misspelt_collections(&self, actor: &WorkspaceActor, typed: &[String]) -> Result<Vec<Concern>> {
        if typed.is_empty() || actor.accepts.is_none() {
            return Ok(Vec::new());
        }
        let known = self.known_collections(actor).await?;
        let concern = |name: &String| {
            let meant = quote(names::likely_meant(name, &known)?);
            Some(Concern::general(format!(
                "This makes a new collection, {}. Did you mean {meant}?",
                quote(name)
            )))
        };
        Ok(typed
            .iter()
            .filter(|name| !known.contains(*name))
            .filter_map(concern)
            .collect())
    }
}
