//! Finds the resource, the template or the table that serves a URI.

use std::sync::Arc;

use super::{compiled::Catalog, item::Item, libraries::Library};
use crate::model::{
    auth::rights::Grant,
    item::{kind::Kind, plan::ReadPlan},
    text::{
        uri,
        uri_template::{RequestedUri, Variables},
    },
};

/// The item that a URI resolves to, with the values of its template's variables.
pub struct Resolved<'a> {
    pub item: &'a Item,
    pub plan: &'a ReadPlan,
    pub variables: Variables,
}

impl Catalog {
    /// Finds the item that serves a URI. A resource wins over any template. Among templates, the one with the most
    /// literal text wins, and then the earliest in the list. A URI that a locked template matches is its library's alone.
    pub fn resolve<'a>(&'a self, uri: &str, grant: &'a Grant) -> Option<Resolved<'a>> {
        let is_locked = |item: &&Arc<Item>| item.definition.about.locked;
        let locks_it = |library: &Library<'a>| {
            let locked = [Kind::Template, Kind::Table]
                .into_iter()
                .flat_map(|kind| library.items(kind))
                .filter(is_locked);
            Resolved::among(uri, || None, locked.map(Arc::as_ref)).is_some()
        };
        match self.libraries().find(locks_it) {
            Some(library) => self.resolve_in(library, uri, grant),
            None => Resolved::among(uri, || self.resource_at(uri, grant), self.templates(grant)),
        }
    }

    /// Finds what serves a URI among the items of one library.
    pub fn resolve_in<'a>(&'a self, library: Library<'a>, uri: &str, grant: &'a Grant) -> Option<Resolved<'a>> {
        let is_reached = |item: &&Item| library.offers(item) && self.reaches(item, grant);
        let resource = || {
            library
                .layer
                .kind_index(Kind::Resource)
                .by_uri
                .get(&*uri::normalize(uri))
                .map(Arc::as_ref)
                .filter(is_reached)
        };
        let templates = [Kind::Template, Kind::Table]
            .into_iter()
            .flat_map(|kind| library.items(kind));
        Resolved::among(uri, resource, templates.map(Arc::as_ref).filter(is_reached))
    }
}

impl<'a> Resolved<'a> {
    fn among(
        uri: &str,
        resource: impl FnOnce() -> Option<&'a Item>,
        templates: impl Iterator<Item = &'a Item>,
    ) -> Option<Self> {
        if uri.len() > uri::MAX_BYTES {
            return None;
        }
        if let Some(item) = resource() {
            return Some(Self {
                item,
                plan: item.as_readable()?,
                variables: Variables::new(),
            });
        }
        let requested_uri = RequestedUri::new(uri);
        let matching = templates.filter_map(|item| {
            let plan = item.as_readable()?;
            let template = plan.template()?;
            let variables = template.matches_requested(&requested_uri)?;
            Some((
                std::cmp::Reverse(template.literal_length()),
                Self { item, plan, variables },
            ))
        });
        matching.min_by_key(|(rank, _)| *rank).map(|(_, resolved)| resolved)
    }
}
