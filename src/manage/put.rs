//! Writing a checked version into an edit. Every door's saves end here.

use super::{Refusal, Result};
use crate::{
    access::WorkspaceActor,
    model::{
        definition::Definition,
        kind::Kind,
        life::{Effect, Event, Stage, State, Text},
        names,
        problem::{Problem, require},
        review::Review,
        rights::Role,
        timestamp::Timestamp,
    },
    store::{Action, Edit, ItemRecord, NewVersion, Tenant, Version},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Draft,
    /// A draft whose SQL need not work yet.
    Unfinished,
    /// Where the actor's work needs a review, this asks for one.
    Publish,
    /// Publishes what another person has submitted. A note is then the reviewer's comment.
    Approve,
}

impl Intent {
    pub fn publishes(self) -> bool {
        matches!(self, Self::Publish | Self::Approve)
    }
}

pub(super) struct Put<'a> {
    pub version: &'a NewVersion,
    pub intent: Intent,
    pub note: Option<&'a str>,
    /// Bringing what is published leaves a draft alone. Otherwise it means that the draft was edited back.
    pub spares_draft: bool,
}

impl<'a> Put<'a> {
    pub fn new(version: &'a NewVersion, intent: Intent, note: Option<&'a str>) -> Self {
        Self { version, intent, note, spares_draft: false }
    }
}

/// An item's draft and published version.
#[derive(Default)]
pub(super) struct Standing {
    pub draft: Option<Version>,
    pub published: Option<Version>,
}

impl Standing {
    pub async fn of(tenant: &mut Tenant, item: Option<&ItemRecord>) -> Result<Self> {
        let mut standing = Self::default();
        let Some(item) = item else { return Ok(standing) };
        for (slot, id) in [(&mut standing.draft, item.draft_id), (&mut standing.published, item.published_id)] {
            if let Some(id) = id {
                *slot = tenant.version(item.id, id).await?;
            }
        }
        Ok(standing)
    }

    pub fn latest(&self) -> Option<&Version> {
        self.draft.as_ref().or(self.published.as_ref())
    }

    /// Checks that nobody has saved since the actor saw this version.
    pub fn check_newest(&self, seen: i64) -> Result<()> {
        match self.latest().filter(|latest| latest.id != seen) {
            Some(latest) => Err(Refusal::Overtaken { author: latest.author.clone(), version: latest.id }),
            None => Ok(()),
        }
    }

    /// Checks that the actor may change the item at all. What is beyond the actor's collections looks absent.
    pub fn authorise_touch(&self, actor: &WorkspaceActor) -> Result<()> {
        for version in self.draft.iter().chain(&self.published) {
            // A version that cannot be read must not block its own mending, by someone who may do anything.
            let definition = version.outline().ok();
            if !actor.grant.reaches(definition.iter().flat_map(|definition| &definition.about.collections)) {
                return Err(Refusal::NotFound("such item in your collections".to_owned()));
            }
            actor.require(definition.as_ref().map_or(Role::Developer, Definition::least_role))?;
        }
        actor.require(Role::Editor)
    }

    /// Publishing is measured against the published version too, so an editor cannot release a developer's draft SQL.
    pub fn authorise_put(&self, actor: &WorkspaceActor, definition: &Definition, publish: bool) -> Result<()> {
        self.authorise_touch(actor)?;
        for before in [self.latest()].into_iter().chain(publish.then_some(self.published.as_ref())) {
            actor.require(definition.role_to_replace(before.and_then(|version| version.outline().ok()).as_ref()))?;
        }
        require_reach(actor, definition)
    }

    fn compare(&self, version: &NewVersion, publishes: bool) -> Text {
        let is_draft = self.draft.as_ref().is_some_and(|draft| draft.says(version));
        // The same text is published anew when its source describes it otherwise.
        let is_same = |old: &Version| old.says(version) && (!publishes || old.has_facts_of(version));
        match (is_draft, self.published.as_ref().is_some_and(is_same)) {
            (true, true) if !publishes => Text::AsDraft,
            (_, true) => Text::AsPublished,
            (true, false) => Text::AsDraft,
            (false, false) => Text::New,
        }
    }
}

pub(super) fn require_reach(actor: &WorkspaceActor, definition: &Definition) -> Result<()> {
    let collections = actor.grant.collections.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
    let message = format!("put it in one of your own collections: {collections}");
    Ok(require(actor.grant.reaches(&definition.about.collections), "collections", message)?)
}

/// The state and the effect that an event leads to.
pub(super) fn step(state: State, event: Event) -> Result<(State, Effect)> {
    let why =
        if event == Event::Discard { "this has never been published" } else { "this is no longer waiting for review" };
    Ok(state.after(event).ok_or_else(|| Problem::new("", why))?)
}

/// Puts the item in a state in which `newest` is the version that an editor opens.
pub(super) fn enter(item: &mut ItemRecord, state: State, newest: Option<i64>, by: &str, comment: &str) {
    if state.stage() != item.state().stage() {
        item.review = match state.stage() {
            None | Some(Stage::Writing) => Review::Unasked,
            Some(Stage::Waiting) => Review::Waiting { by: by.to_owned() },
            Some(Stage::Returned) => Review::Returned { by: by.to_owned(), comment: comment.to_owned() },
        };
    }
    (item.draft_id, item.published_id) = match state {
        State::Absent => (None, None),
        State::Draft(_) => (newest, None),
        State::Published => (None, newest),
        State::Revised(_) => (newest, item.published_id),
    };
}

/// Every refusal comes before the first write, so an edit can go on after one.
pub(super) async fn put(
    edit: &mut Edit,
    actor: &WorkspaceActor,
    existing: Option<ItemRecord>,
    Put { version, intent, note, spares_draft }: Put<'_>,
) -> Result<(ItemRecord, Effect)> {
    let (definition, label) = (&version.outline, &actor.actor.label);
    let standing = Standing::of(edit, existing.as_ref()).await?;
    standing.authorise_put(actor, definition, intent.publishes())?;
    if intent == Intent::Approve {
        super::review::check_approver(edit, actor, existing.as_ref()).await?;
    }
    let text = standing.compare(version, intent.publishes());
    let event = match intent {
        Intent::Draft | Intent::Unfinished => Event::Save(text),
        Intent::Publish if actor.needs_review() => Event::Submit(text),
        Intent::Publish => Event::Publish(text),
        Intent::Approve => Event::Approve(text),
    };
    let (state, effect) = step(existing.as_ref().map_or(State::Absent, ItemRecord::state), event)?;
    let folder = definition.about.folder.as_deref();
    match (existing.clone(), effect) {
        (Some(mut item), Effect::Reverted) if !spares_draft => {
            discard_draft(edit, &mut item).await?;
            file(edit, &mut item, folder).await?;
            return Ok((item, effect));
        }
        (Some(mut item), Effect::Unchanged | Effect::Reverted) => {
            let effect = file(edit, &mut item, folder).await?;
            return Ok((item, effect));
        }
        _ => {}
    }

    check_name_is_free(edit, definition.kind(), definition.name(), existing.as_ref().map(|item| item.id)).await?;
    let mut item = match existing {
        Some(item) => item,
        None => edit.add_item(definition.kind(), definition.name()).await?,
    };
    let (comment, note) = if intent == Intent::Approve { (note, None) } else { (None, note) };
    let is_reusable = |draft: &&Version| text == Text::AsDraft && draft.has_facts_of(version) && note.is_none();
    let id = match standing.draft.as_ref().filter(is_reusable) {
        Some(draft) => draft.id,
        None => edit.add_version(item.id, version, note).await?,
    };
    if intent == Intent::Approve {
        edit.add_verdict(id, "Approved", comment.unwrap_or_default()).await?;
    }
    enter(&mut item, state, Some(id), label, "");
    if !matches!(state, State::Revised(_)) {
        definition.name().clone_into(&mut item.name);
    }
    item.folder.clone_from(&definition.about.folder);
    let action = match effect {
        Effect::Published => {
            item.published_at = Some(Timestamp::now().0);
            announce_replacement(edit, &item, standing.published.as_ref()).await?;
            Action::Published
        }
        Effect::Submitted => {
            item.review = Review::Waiting { by: label.clone() };
            edit.displaces |= item.kind.is_readable() && standing.published.is_some();
            Action::Submitted
        }
        _ => Action::Drafted,
    };
    edit.update_item(&item).await?;
    edit.audit(action, &item.subject()).await?;
    Ok((item, effect))
}

/// The draft stays in the history.
pub(super) async fn discard_draft(edit: &mut Edit, item: &mut ItemRecord) -> Result<Effect> {
    let (state, effect) = step(item.state(), Event::Discard)?;
    if effect == Effect::Reverted {
        enter(item, state, item.published_id, "", "");
        edit.update_item(item).await?;
        edit.audit(Action::DiscardedDraft, &item.subject()).await?;
    }
    Ok(effect)
}

/// Apps see no folder, so a move needs no version and no review.
pub(super) async fn file(edit: &mut Edit, item: &mut ItemRecord, folder: Option<&str>) -> Result<Effect> {
    if item.folder.as_deref() == folder {
        return Ok(Effect::Unchanged);
    }
    folder.iter().try_for_each(|folder| names::check_line("folder", folder))?;
    item.folder = folder.map(str::to_owned);
    edit.update_item(item).await?;
    let place = folder.map_or("out of its folder".to_owned(), |folder| format!("to the folder {folder}"));
    edit.audit(Action::Filed, &format!("{} {place}", item.subject())).await?;
    Ok(Effect::Filed)
}

/// For an item whose published version takes the place of `before`.
pub(super) async fn announce_replacement(edit: &mut Edit, item: &ItemRecord, before: Option<&Version>) -> Result<()> {
    if let Some(Ok(before)) = before.map(Version::outline) {
        edit.change.note_item(&before);
        edit.displaces |= item.kind.is_readable();
    }
    announce(edit, item).await
}

/// Tells the nodes and the search index that clients gained or lost the item's published version.
pub(super) async fn announce(edit: &mut Edit, item: &ItemRecord) -> Result<()> {
    let Some(id) = item.published_id else { return Ok(()) };
    let Some(version) = edit.version(item.id, id).await? else { return Ok(()) };
    edit.change.catalog = true;
    version.outline().iter().for_each(|definition| edit.change.note_item(definition));
    if item.kind == Kind::Resource && !edit.indexes_later() {
        let live = if item.trashed_at.is_none() { Some(edit.with_content(&version).await?) } else { None };
        edit.index_words(item.id, live.as_ref()).await?;
    }
    Ok(())
}

/// `wanted`, with a number if another item than `owner` has that name.
pub(super) async fn free_name(tenant: &mut Tenant, kind: Kind, wanted: &str, owner: Option<i64>) -> Result<String> {
    let (mut name, mut number) = (wanted.to_owned(), 1);
    while tenant.item_named(kind, &name).await?.is_some_and(|holder| Some(holder.id) != owner) {
        number += 1;
        name = names::numbered(wanted, number);
    }
    Ok(name)
}

async fn check_name_is_free(edit: &mut Edit, kind: Kind, name: &str, owner: Option<i64>) -> Result<()> {
    let free = edit.item_named(kind, name).await?.is_none_or(|holder| Some(holder.id) == owner);
    Ok(require(free, "name", format!("another {kind} is named {name}"))?)
}

/// Comes after all of an edit's writes, so that two items can swap addresses in one import.
pub(super) async fn check_address_is_free(
    tenant: &mut Tenant,
    kind: Kind,
    owner: Option<i64>,
    address: Option<&str>,
) -> Result<()> {
    let Some(address) = address else { return Ok(()) };
    let Some(holder) = tenant.holder_of_address(address, owner.unwrap_or(0)).await? else { return Ok(()) };
    let field = if kind == Kind::Template { "uriTemplate" } else { "uri" };
    Err(Problem::new(field, format!("the {kind} {holder} has this address already")).into())
}
