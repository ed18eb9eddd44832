//! What a library's authors and the operator should know of how its items will work for followers.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    catalog::Item,
    model::{auth::attributes::BUILT_IN, text::lookup, workspace::settings::Settings},
};

/// Warns of what followers will not get, what will fail for them, and what will give them all the same rows.
/// `is_given` says whether the operator gives followers a value for a key.
pub fn of_items(library: &Settings, items: &[&Item], is_given: impl Fn(&str) -> bool) -> Vec<String> {
    let (mut withheld, mut unfiltered) = (Vec::new(), Vec::new());
    let mut lacking = BTreeMap::<&str, Vec<&str>>::new();
    for item in items {
        let keys: BTreeSet<&str> = item.plan.caller_keys();
        if !library.offers_to_followers(&item.definition) {
            withheld.push(item.name());
            continue;
        }
        let has_sql = item.as_table().is_none() && item.definition.query.source.is_some();
        let has_value = |key: &str| key == "workspace" || is_given(key) || library.follower_attributes.contains(key);
        if has_sql && keys.iter().all(|key| has_value(key) && !library.is_operators(key)) {
            unfiltered.push(item.name());
        }
        keys.into_iter()
            .filter(|key| !has_value(key))
            .for_each(|key| lacking.entry(key).or_default().push(item.name()));
    }
    let listed = |names: &[&str]| (!names.is_empty()).then(|| lookup::listed(names.iter().copied()));
    let withheld = listed(&withheld).map(|names| {
        format!(
            "Followers do not get these tables, which have no filter by tenant and are not marked as shared: {names}."
        )
    });
    let unfiltered = listed(&unfiltered).map(|names| {
        format!(
            "The SQL of these items has no value that tells followers apart, so all get the same rows unless the \
             database has a policy of its own: {names}."
        )
    });
    let lacking = lacking.iter().filter_map(|(key, names)| {
        let remedy = match BUILT_IN.contains(key) {
            true => "A follower's owners can choose that value, so the library's settings must let followers set it",
            false => "The operator gives it with the following, or the library's settings let followers set it",
        };
        Some(format!(
            "These items need :caller_{key}, and will not work without it: {}. {remedy}.",
            listed(names)?
        ))
    });
    withheld.into_iter().chain(lacking).chain(unfiltered).collect()
}
