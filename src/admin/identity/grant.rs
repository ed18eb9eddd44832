//! The form fields that edit the grant of a member or a token: its collections and attributes.

use std::collections::BTreeSet;

use crate::{
    model::{
        auth::{
            attributes::{self, Attributes},
            rights::Grant,
        },
        text::names,
        validation::{ValidationError, quote},
    },
    service::ServiceError,
    web::{CurrentWorkspace, FieldView, FormData, FormState, PageError},
};

/// Each known collection has a checkbox, whose field name is this prefix followed by the collection's name.
const TICK: &str = "collection.";
const IS_NEW: &str = "new_collection";

pub struct GrantFields {
    /// One checkbox for each collection that exists.
    pub known: Vec<FieldView>,
    /// The text field for collections that have no checkbox.
    pub others: FieldView,
    /// The checkbox that confirms a new collection. It appears once a typed name has been rejected as unknown.
    pub is_new: Option<FieldView>,
    pub attributes: FieldView,
}

impl GrantFields {
    pub async fn new(ctx: &CurrentWorkspace, form: &FormState) -> Result<Self, PageError> {
        let names = ctx.services().workspaces.collections(&ctx.actor).await?.into_keys();
        let checkbox = |(number, name): (usize, String)| FieldView {
            id: format!("field-collection-{number}"),
            ..form.field(&format!("{TICK}{name}"), &name).control("checkbox")
        };
        let known: Vec<_> = names.enumerate().map(checkbox).collect();
        let others = match known.is_empty() {
            true => form
                .field("collections", "Collections")
                .hint("Separated by commas. With none, it is everything."),
            false => form
                .field("collections", "Other collections")
                .hint("Separated by commas."),
        };
        let hint = "One KEY=VALUE to a line. Queries read them as :caller_KEY.";
        let is_new = form
            .field(IS_NEW, "It is a new collection, which items will join later")
            .control("checkbox");
        let is_new = (others.error.is_some() || !is_new.value.is_empty()).then_some(is_new);
        Ok(Self {
            known,
            others,
            is_new,
            attributes: form.field("attributes", "Attributes").control("code").hint(hint),
        })
    }

    pub fn is_untouched(&self) -> bool {
        self.known
            .iter()
            .chain([&self.others, &self.attributes])
            .all(|field| field.value.is_empty() && field.error.is_none())
    }
}

/// Parses a field that holds one `KEY=VALUE` pair on each line.
pub fn pairs_in(form: &FormData, field: &str) -> Result<Attributes, ValidationError> {
    let lines = form.text(field).lines().filter(|line| !line.trim().is_empty());
    let pairs = lines.map(|line| attributes::parse_pair(line).map(|(key, value)| (key, value.trim().to_owned())));
    pairs.collect::<Result<_, _>>().map_err(|error| error.within(field))
}

pub fn as_lines(pairs: &Attributes) -> String {
    Vec::from_iter(pairs.iter().map(|(key, value)| format!("{key}={value}"))).join("\n")
}

/// Reads a grant from the form. An unknown collection is most often a typo, so the person must confirm that it is new.
pub async fn read(ctx: &CurrentWorkspace, form: &FormData) -> Result<Grant, ServiceError> {
    let mut collections = BTreeSet::from_iter(form.list("collections"));
    if !collections.is_empty() && !form.is_on(IS_NEW) && ctx.actor.grant.is_whole_workspace() {
        let known = ctx.services().items.known_collections(&ctx.actor).await?;
        if let Some(unknown) = collections.difference(&known).next() {
            let suggestion = names::likely_meant(unknown, &known).map(|name| format!(" Did you mean {}?", quote(name)));
            let message = format!(
                "there is no collection {} yet.{}",
                quote(unknown),
                suggestion.unwrap_or_default()
            );
            return Err(ValidationError::new("collections", message).into());
        }
    }
    collections.extend(
        form.under(TICK)
            .filter(|(_, value)| *value == "on")
            .map(|(name, _)| name.to_owned()),
    );
    Ok(Grant::new(collections, pairs_in(form, "attributes")?))
}

pub fn write(grant: &Grant, form: &mut FormData) {
    grant
        .collections
        .iter()
        .for_each(|name| form.set(format!("{TICK}{name}"), "on"));
    form.set("attributes", as_lines(&grant.attributes));
}
