//! Finds the published item that a reference points to.

use crate::{
    catalog::{Catalog, Item},
    model::{
        auth::rights::Grant,
        item::{
            kind::Kind,
            reference::{ReferenceTarget, snippet_tag},
        },
        text::names,
    },
};

/// Finds the published item that a reference points to.
pub fn target<'a>(catalog: &'a Catalog, target: &ReferenceTarget, grant: &'a Grant) -> Option<&'a Item> {
    match target {
        ReferenceTarget::Snippet(name) => catalog
            .named(Kind::Resource, name, grant)
            .filter(|item| item.definition.is_text_document()),
        ReferenceTarget::Table(name) => catalog.named(Kind::Table, name, grant),
        ReferenceTarget::Document(name) => catalog.document(name, grant),
        ReferenceTarget::Uri(uri) => {
            let skill = catalog.in_skill(uri, grant).map(|(item, _)| item);
            skill.or_else(|| catalog.resolve(uri, grant).map(|resolved| resolved.item))
        }
    }
}

/// Returns the snippet tag of the document whose title was written in place of its name, if there is one.
pub fn meant_snippet(catalog: &Catalog, written: &str, grant: &Grant) -> Option<String> {
    target(catalog, &ReferenceTarget::Snippet(names::from_title(written)), grant).map(|item| snippet_tag(item.name()))
}
