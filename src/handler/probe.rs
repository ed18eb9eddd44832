//! Reads the resources and listings that a caller subscribes to, to detect changes in them.

use super::context::RequestContext;
use crate::{
    catalog::Item,
    model::{
        effort,
        item::{kind::Kind, plan::ContentPlan},
        sql::statement::Statement,
    },
    protocol::{Notification, RpcError},
    store::digest,
};

/// One thing to poll for changes: a URI, or the first page of a template's listing.
#[derive(Clone)]
pub struct Probe {
    /// This is equal for all callers who would get the same answer, so that they share one read.
    pub key: String,
    /// This tells a library's source from a follower's own of the same name.
    pub source: String,
    /// The notification that the caller gets when the content changes.
    pub notification: Notification,
    pub item: i64,
    /// Whether the item's results can be cached, so that some node may hold an old one.
    pub is_cached: bool,
    kind: Kind,
    item_name: String,
}

impl RequestContext<'_> {
    /// Returns the probes for the URIs and, if asked, for the listings. It leaves out those that have no query, and
    /// those whose query this caller could not run.
    pub fn probes(&self, uris: &[String], listings: bool) -> Vec<Probe> {
        let grant = &self.caller.grant;
        let read = |uri: &String| {
            let resolved = self.catalog.resolve(uri, grant)?;
            // Text can include snippets, which not every caller reaches.
            let reach = matches!(resolved.plan.reading, ContentPlan::Text(..)).then_some(&grant.collections);
            let which = format!("{:?}", (resolved.variables, reach));
            self.probe(
                resolved.item,
                &resolved.plan.query()?.statement,
                &which,
                Notification::Updated(uri.clone()),
            )
        };
        let listed = |item: &Item| {
            self.probe(
                item,
                &item.as_readable()?.shown_listing()?.statement,
                "",
                Notification::Resources,
            )
        };
        let templates = (listings && self.catalog.has_listings()).then(|| self.catalog.templates(grant));
        let probes = uris
            .iter()
            .filter_map(read)
            .chain(templates.into_iter().flatten().filter_map(listed));
        let steps = uris
            .iter()
            .map(String::len)
            .sum::<usize>()
            .saturating_mul(self.catalog.steps_to_resolve_a_byte());
        effort::without_stalling(steps, || probes.collect())
    }

    fn probe(&self, item: &Item, statement: &Statement, which: &str, notification: Notification) -> Option<Probe> {
        let caller_values = self
            .caller_values(item, statement, &self.catalog.source_for(item)?.0)
            .ok()?;
        let (owner, source) = (
            &self.catalog.layer_of(item).workspace.name,
            item.definition.query.source.as_deref(),
        );
        Some(Probe {
            key: digest(format!("{:?}", (item.version, which, caller_values))),
            source: format!("{owner}/{}", source.unwrap_or_default()),
            notification,
            item: item.id,
            is_cached: item.reuse_ms() > 0,
            kind: item.definition.kind(),
            item_name: item.name().to_owned(),
        })
    }

    /// Returns a digest of the current content. `None` means that it cannot be read, not that it has changed.
    pub async fn fingerprint(&self, probe: &Probe) -> Option<String> {
        if let Notification::Updated(uri) = &probe.notification {
            return match self.contents(uri).await {
                Ok((contents, _)) => serde_json::to_vec(&contents.payload).ok().map(digest),
                Err(RpcError::NotFound(_)) => Some(String::new()),
                Err(_) => None,
            };
        }
        let template = self.item(probe.kind, &probe.item_name)?;
        // While lists skip this source as down, listeners must not be told that its rows are back.
        if self.handler.outages.is_down(&self.catalog.source_for(template)?.0) {
            return None;
        }
        let listed = self
            .listed_rows(
                template,
                None,
                self.limits().resource_page_size.into(),
                self.listing_time(template),
            )
            .await
            .ok()?;
        serde_json::to_vec(&(listed.rows, listed.has_more)).ok().map(digest)
    }
}
