//! Works out the `:caller_*` values that an item gets. A library's item takes none that a follower could choose, unless
//! the library has asked for it.

use serde_json::Value;

use super::context::RequestContext;
use crate::{
    catalog::Item,
    model::{
        auth::attributes::{self, CALLER_PREFIX},
        json::parameters::Arguments,
    },
};

impl RequestContext<'_> {
    /// Returns the value of `:caller_KEY` for this item, if there is one.
    pub(super) fn caller_attribute(&self, item: &Item, key: &str) -> Option<Value> {
        let Some(library) = self.catalog.library_of(item) else {
            return self.caller.value(key, &self.catalog.workspace.settings.attributes);
        };
        let (given, settings) = (&library.follow.terms.attributes, &library.layer.workspace.settings);
        if given.contains_key(key) {
            attributes::value(given, &settings.attributes, key)
        } else if key == "workspace" || settings.follower_attributes.contains(key) {
            self.caller.value(key, &settings.attributes)
        } else {
            None
        }
    }

    /// Returns every `:caller_KEY` value that there is for this item.
    pub(super) fn caller_attributes(&self, item: &Item) -> Arguments {
        let given = self
            .catalog
            .library_of(item)
            .into_iter()
            .flat_map(|library| library.follow.terms.attributes.keys());
        let keys = self.caller.grant.attributes.keys().chain(given).map(String::as_str);
        let pair = |key| Some((format!("{CALLER_PREFIX}{key}"), self.caller_attribute(item, key)?));
        attributes::BUILT_IN.into_iter().chain(keys).filter_map(pair).collect()
    }
}
