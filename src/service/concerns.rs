//! Concerns: what a person should know before a change is made. A page asks for confirmation first, and a program gets
//! warnings afterwards.

use std::collections::BTreeSet;

use super::{Manager, Refusal, Result, fingerprint};
use crate::{
    auth::WorkspaceActor,
    model::{item::kind::Kind, text::names, validation::quote},
};

const MAX_WARNINGS: usize = 20;

#[derive(Clone, Debug)]
pub struct Concern {
    /// The kind, id and label of the item that would break.
    pub item: Option<(Kind, i64, String)>,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Concerns(pub Vec<Concern>);

impl Concern {
    pub(super) fn general(text: String) -> Self {
        Self { item: None, text }
    }

    fn sentence(&self) -> String {
        let item = self
            .item
            .as_ref()
            .map(|(kind, _, label)| format!("This breaks the {kind} {}. ", quote(label)));
        item.unwrap_or_default() + &self.text
    }
}

impl Concerns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn break_something(&self) -> bool {
        self.0.iter().any(|concern| concern.item.is_some())
    }

    /// Returns the value that a form sends back to accept exactly these concerns.
    pub fn fingerprint(&self) -> String {
        fingerprint(&Vec::from_iter(self.0.iter().map(Concern::sentence)))
    }

    pub fn warnings(&self) -> Vec<String> {
        let more = self
            .0
            .len()
            .checked_sub(MAX_WARNINGS + 1)
            .map(|more| format!("And {} more.", more + 1));
        self.0
            .iter()
            .take(MAX_WARNINGS)
            .map(Concern::sentence)
            .chain(more)
            .collect()
    }

    /// Fails if the actor is a person at a page who has not accepted exactly these concerns.
    pub(super) fn require_accepted(&self, actor: &WorkspaceActor) -> Result<()> {
        let is_unconfirmed =
            !self.is_empty() && actor.accepts.as_ref().is_some_and(|given| *given != self.fingerprint());
        if is_unconfirmed {
            Err(Refusal::Unconfirmed(self.clone()))
        } else {
            Ok(())
        }
    }
}

impl Manager {
    /// Returns the collections that any item, token or member has, limited to those that the actor reaches.
    pub async fn known_collections(&self, actor: &WorkspaceActor) -> Result<BTreeSet<String>> {
        let (mut known, mut tenant) = (BTreeSet::new(), self.store.tenant(actor.workspace.id));
        for kind in Kind::ALL {
            let directory = self.directories.get(&actor.workspace, kind).await?;
            let listed = directory
                .facets()
                .filter(|facet| !facet.in_trash && actor.grant.reaches(&facet.collections));
            known.extend(listed.flat_map(|facet| facet.collections.clone()));
        }
        let tokens = tenant.tokens().await?.into_iter().map(|token| token.grant);
        let grants = tokens.chain(tenant.memberships().await?.into_iter().map(|member| member.grant));
        known.extend(
            grants
                .flat_map(|grant| grant.collections)
                .filter(|name| actor.grant.reaches([name])),
        );
        Ok(known)
    }

    /// Returns a concern for each new name in `typed` that resembles a known collection. Naming a collection creates
    /// it, so a typo would make a new one.
    pub(super) async fn misspelt_collections(&self, actor: &WorkspaceActor, typed: &[String]) -> Result<Vec<Concern>> {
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
