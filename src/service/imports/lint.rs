//! Lints for imports: text that is accepted as it is, although its author most likely meant something else.

use std::collections::HashSet;

use super::incoming::Incoming;
use crate::{
    auth::WorkspaceActor,
    catalog::Catalog,
    model::{
        auth::rights::Grant,
        item::{
            defect::Defect,
            definition::{Body, Definition},
            reference::ReferenceTarget,
        },
        text::near_miss,
    },
    service::items::{references, resolve},
};

const MAX_NEAR_MISSES: usize = 3;

fn subject(definition: &Definition) -> String {
    format!("The {} {}", definition.kind(), definition.name())
}

/// Warns of text in prompts that looks like a placeholder or a snippet tag, but is neither.
pub(super) fn near_misses(catalog: &Catalog, incoming: &[Incoming], grant: &Grant) -> Vec<String> {
    let mut warnings = Vec::new();
    for definition in incoming.iter().map(|incoming| &incoming.version.outline) {
        let Body::Prompt(prompt) = &definition.body else {
            continue;
        };
        let texts = prompt
            .text
            .iter()
            .chain(prompt.messages.iter().flat_map(|message| &message.text));
        for (written, blank) in near_miss::in_texts(texts.map(String::as_str))
            .into_iter()
            .take(MAX_NEAR_MISSES)
        {
            let advice = match resolve::meant_snippet(catalog, written, grant) {
                Some(tag) => format!("To include that document, write {tag}"),
                None => format!("For a blank to fill in, write {blank}"),
            };
            warnings.push(format!(
                "{} has {written}, which stays plain text. {advice}.",
                subject(definition)
            ));
        }
    }
    warnings
}

/// Warns of references to snippets and included documents that are neither published nor part of the import.
pub(super) fn missing_snippets(catalog: &Catalog, incoming: &[Incoming], actor: &WorkspaceActor) -> Vec<String> {
    let definitions = || incoming.iter().map(|incoming| &incoming.version.outline);
    let imported: HashSet<&str> = definitions()
        .filter(|definition| definition.document().is_some())
        .map(Definition::name)
        .collect();
    let mut warnings = Vec::new();
    for definition in definitions() {
        for target in definition.references().into_iter().map(|reference| reference.target) {
            if matches!(&target, ReferenceTarget::Snippet(name) | ReferenceTarget::Document(name) if !imported.contains(name.as_str()))
                && resolve::target(catalog, &target, &actor.grant).is_none()
            {
                warnings.push(references::warning(
                    catalog,
                    definition,
                    &Defect::Missing(target.as_str().to_owned()),
                    actor,
                ));
            }
        }
    }
    warnings
}
