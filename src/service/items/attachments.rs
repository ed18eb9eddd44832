//! The documents, rows, media and snippets that the prompt editor offers to attach, so that nobody has to type a URI.

use std::ops::Bound;

use super::ItemService;
use crate::{
    auth::WorkspaceActor,
    catalog::Item,
    model::{
        auth::rights::Role,
        item::{
            kind::Kind,
            reference::{OwnNames, snippet_tag},
        },
        json::coerce,
        text::{placeholder::Text, uri, uri_template::UriTemplate},
    },
    service::error::Result,
};

pub const MAX_ATTACHMENTS: usize = 30;
/// A search reads at most this many rows of each listing.
const MAX_ROWS_PER_LISTING: usize = 500;
/// A search reads the listings of at most this many templates.
const MAX_LISTINGS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attachable {
    Document,
    Row,
    Media,
    Snippet,
    /// A document as one of a skill's files.
    File,
}

/// One search result that can be attached to a prompt.
pub struct Attachment {
    pub label: String,
    pub detail: String,
    /// The text to insert: a URI, perhaps with placeholders, a snippet's tag, or the name of a file.
    pub text: String,
}

/// Returns the template's URI with a placeholder for each required variable.
fn uri_with_placeholders(template: &UriTemplate) -> Option<String> {
    let required: Vec<&str> = template
        .variables()
        .filter(|(_, required)| *required)
        .map(|(name, _)| name)
        .collect();
    // Expansion would escape braces, so expand with markers that it leaves alone and replace those afterwards.
    let mark = |index: usize| format!("~blank{index}~");
    let marked = template.expand(|name| required.iter().position(|variable| *variable == name).map(mark))?;
    Some(required.iter().enumerate().fold(marked, |uri, (index, name)| {
        uri.replace(&mark(index), &format!("{{{{{name}}}}}"))
    }))
}

impl ItemService {
    /// Finds what can be attached: published, within the actor's grant, and with each of the `words` in its label or
    /// description.
    pub async fn attachments(&self, actor: &WorkspaceActor, what: Attachable, words: &str) -> Result<Vec<Attachment>> {
        actor.require(Role::Editor)?;
        let catalog = self.catalogs.latest(actor.workspace.id).await?;
        let terms = coerce::folded(words);
        let fits = |offer: &Attachment| {
            let text = coerce::folded(&format!("{} {}", offer.label, offer.detail));
            terms.split_whitespace().all(|term| text.contains(term))
        };
        let kind = if what == Attachable::Row {
            Kind::Template
        } else {
            Kind::Resource
        };
        let items = || {
            catalog
                .listed(kind, Bound::Unbounded, &actor.grant)
                .map(|(_, item)| item)
        };
        let offer = |item: &Item| {
            let (definition, address) = (&item.definition, item.definition.address()?.to_owned());
            let mut detail = definition.about.description.clone().unwrap_or_default();
            let text = match what {
                Attachable::Document => (!item.is_media()).then_some(address)?,
                Attachable::Media => item.is_media().then_some(address)?,
                Attachable::Snippet => definition.is_text_document().then(|| snippet_tag(item.name()))?,
                Attachable::File => format!("{}.{}", item.name(), definition.document()?.file_ending()),
                Attachable::Row => {
                    "Whoever uses the prompt says which one".clone_into(&mut detail);
                    uri_with_placeholders(item.as_readable()?.template()?)?
                }
            };
            Some(Attachment {
                label: definition.label().to_owned(),
                detail,
                text,
            })
        };
        let mut offers: Vec<Attachment> = items().filter_map(offer).filter(fits).take(MAX_ATTACHMENTS).collect();
        let caller = actor.as_caller();
        let context = self.handler.begin_preview(&caller).await?;
        for template in items()
            .filter(|item| item.as_readable().is_some_and(|plan| plan.listing.is_some()))
            .take(MAX_LISTINGS)
        {
            let room = MAX_ATTACHMENTS - offers.len();
            if room == 0 {
                break;
            }
            let rows = context
                .first_rows(template, MAX_ROWS_PER_LISTING)
                .await
                .unwrap_or_default();
            let detail = format!("{}: always this one", template.definition.label());
            let rows = rows.into_iter().map(|row| Attachment {
                label: row.title.unwrap_or(row.name),
                detail: detail.clone(),
                text: row.uri,
            });
            offers.extend(rows.filter(fits).take(room));
        }
        Ok(offers)
    }

    /// Describes in words what a message's URI refers to. Returns `None` for a URI without placeholders that matches
    /// nothing published.
    pub async fn attachment_label(&self, actor: &WorkspaceActor, address: &str) -> Result<Option<String>> {
        actor.require(Role::Editor)?;
        let catalog = self.catalogs.latest(actor.workspace.id).await?;
        let text = Text::parse(address.trim());
        let sample = text.render_uri(&OwnNames, uri::MAX_BYTES).unwrap_or_default();
        let blanks = Vec::from_iter(text.uses().map(|(name, _)| name)).join(", ");
        let Some(resolved) = catalog.resolve(&sample, &actor.grant) else {
            return Ok((!blanks.is_empty()).then(|| format!("Whatever the field {blanks} leads to")));
        };
        let (label, keys) = (
            resolved.item.definition.label(),
            Vec::from_iter(resolved.variables.into_values()).join(", "),
        );
        Ok(Some(if blanks.is_empty() {
            format!("{label} {keys}")
        } else {
            format!("{label}, chosen by the field {blanks}")
        }))
    }
}
