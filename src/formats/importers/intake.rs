//! What has been read from the files of one import.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::found::{ImportedItem, ImportedSource, name_from};
use crate::{
    formats::bundle::Bundle,
    model::{
        item::{definition::Definition, kind::Kind},
        text::names,
        validation::quote,
    },
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub subject: String,
    pub reason: String,
    /// What it would have been, if an item.
    #[serde(skip)]
    pub item: Option<(Kind, String)>,
}

impl Skipped {
    pub fn new(subject: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            reason: reason.into(),
            item: None,
        }
    }

    pub fn item(kind: Kind, name: &str, reason: String) -> Self {
        Self {
            subject: format!("{kind} {}", quote(name)),
            reason,
            item: Some((kind, name.to_owned())),
        }
    }
}

/// Everything that was read from the files of one import. An error in a bundle fails the whole import, while an entry
/// of another format that has an error is only skipped.
#[derive(Default)]
pub struct ImportBatch {
    pub bundles: Vec<Bundle>,
    pub found: Vec<ImportedItem>,
    pub sources: Vec<ImportedSource>,
    pub skipped: Vec<Skipped>,
    pub notes: Vec<String>,
}

impl From<Bundle> for ImportBatch {
    fn from(bundle: Bundle) -> Self {
        Self {
            bundles: vec![bundle],
            ..Self::default()
        }
    }
}

/// Renames imported items whose names collide, as when two folders each have a README. The folder is put before the
/// name, so that names stay the same when a third file is added. Names that still collide are numbered.
pub(super) fn tell_names_apart(intake: &mut ImportBatch) {
    let key = |item: &Definition| (item.kind(), item.name().to_owned());
    let mut taken: HashSet<_> = intake
        .bundles
        .iter()
        .flat_map(|bundle| &bundle.items)
        .map(key)
        .collect();
    let mut seen = taken.clone();
    let shared: HashSet<_> = intake
        .found
        .iter()
        .map(|found| key(&found.definition))
        .filter(|key| !seen.insert(key.clone()))
        .collect();
    for found in intake
        .found
        .iter_mut()
        .filter(|found| shared.contains(&key(&found.definition)))
    {
        if let (Some(folder), (kind, name)) = (&found.definition.about.folder, key(&found.definition)) {
            found.rename(&name_from(&format!("{folder} {name}"), kind));
        }
    }
    let repeated = Vec::from_iter(
        intake
            .found
            .iter_mut()
            .filter(|found| !taken.insert(key(&found.definition))),
    );
    let mut numbers = HashMap::new();
    for found in repeated {
        let (kind, wanted) = key(&found.definition);
        let number = numbers.entry((kind, wanted.clone())).or_insert(2);
        while !taken.insert((kind, names::numbered(&wanted, *number))) {
            *number += 1;
        }
        found.rename(&names::numbered(&wanted, *number));
    }
}

impl ImportBatch {
    pub fn skip(&mut self, subject: impl Into<String>, reason: impl Into<String>) {
        self.skipped.push(Skipped::new(subject, reason));
    }
}
