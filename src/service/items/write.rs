//! Writing a validated version within an edit. Saves from every interface end here.

use super::{table_rights, versions::CurrentVersions};
use crate::model::item::definition::Definition;
use crate::model::workspace::change::ChangedItem;
use crate::{
    auth::WorkspaceActor,
    model::{
        item::{
            kind::Kind,
            lifecycle::{Effect, Event, Stage, State, TextChange},
            review::Review,
        },
        reason::Reason,
        text::names,
        timestamp::Timestamp,
    },
    service::error::Result,
    store::{Action, ItemRecord, NewVersion, Tenant, Version, WorkspaceTx},
};

/// What the actor wants done with the version that they save.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Draft,
    /// Saves a draft whose SQL need not work yet.
    Unfinished,
    /// Publishes the version, or submits it for review if the actor's work needs one.
    Publish,
    /// Publishes what another person has submitted. A note is then the reviewer's comment.
    Approve,
}

impl Intent {
    pub fn publishes(self) -> bool {
        matches!(self, Self::Publish | Self::Approve)
    }
}

pub struct VersionWrite<'a> {
    pub version: &'a NewVersion,
    pub intent: Intent,
    pub note: Option<&'a str>,
    /// Decides what happens when the version equals the published one. If set, an existing draft is left alone.
    /// Otherwise the draft counts as edited back, and is discarded.
    pub spares_draft: bool,
}

impl<'a> VersionWrite<'a> {
    pub fn new(version: &'a NewVersion, intent: Intent, note: Option<&'a str>) -> Self {
        Self {
            version,
            intent,
            note,
            spares_draft: false,
        }
    }
}

/// Returns the state and the effect that an event leads to. Fails if the current state does not allow the event.
pub(super) fn step(state: State, event: Event) -> Result<(State, Effect)> {
    let why = if event == Event::Discard {
        "this has never been published"
    } else {
        "this is no longer waiting for review"
    };
    Ok(state.after(event).ok_or_else(|| Reason::WrongState.at("", why))?)
}

/// Sets the item's review status and version ids to match `state`. `newest` is the version that an editor opens.
pub(super) fn enter(item: &mut ItemRecord, state: State, newest: Option<i64>, by: &str, comment: &str) {
    if state.stage() != item.state().stage() {
        item.review = match state.stage() {
            None | Some(Stage::Writing) => Review::Unasked,
            Some(Stage::Waiting) => Review::Waiting { by: by.to_owned() },
            Some(Stage::Returned) => Review::Returned {
                by: by.to_owned(),
                comment: comment.to_owned(),
            },
        };
    }
    (item.draft_id, item.published_id) = match state {
        State::Absent => (None, None),
        State::Draft(_) => (newest, None),
        State::Published => (None, newest),
        State::Revised(_) => (newest, item.published_id),
    };
}

/// Saves, submits or publishes a version. If a check fails, nothing has been written yet, so a bulk action can go on
/// with its other items.
pub async fn put(
    edit: &mut WorkspaceTx,
    actor: &WorkspaceActor,
    existing: Option<ItemRecord>,
    VersionWrite {
        version,
        intent,
        note,
        spares_draft,
    }: VersionWrite<'_>,
) -> Result<(ItemRecord, Effect)> {
    let (definition, label) = (&version.outline, &actor.actor.label);
    let versions = CurrentVersions::of(edit, existing.as_ref()).await?;
    versions.authorise_put(actor, definition, intent.publishes())?;
    table_rights::authorise(edit, actor, &versions, definition, intent.publishes()).await?;
    if intent.publishes() && definition.table().is_some() {
        require_choice_of_rows(edit, definition).await?;
    }
    if intent == Intent::Approve {
        super::review_rules::check_approver(edit, actor, existing.as_ref()).await?;
    }
    let text = versions.compare(version, intent.publishes());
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

    check_name_is_free(
        edit,
        definition.kind(),
        definition.name(),
        existing.as_ref().map(|item| item.id),
    )
    .await?;
    let mut item = match existing {
        Some(item) => item,
        None => edit.add_item(definition.kind(), definition.name()).await?,
    };
    let (comment, note) = if intent == Intent::Approve {
        (note, None)
    } else {
        (None, note)
    };
    let is_reusable =
        |draft: &&Version| text == TextChange::AsDraft && draft.has_metadata_of(version) && note.is_none();
    let id = match versions.draft.as_ref().filter(is_reusable) {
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
            note_replacement(edit, &item, versions.published.as_ref()).await?;
            Action::Published
        }
        Effect::Submitted => {
            item.review = Review::Waiting { by: label.clone() };
            edit.displaces |= item.kind.is_readable() && versions.published.is_some();
            Action::Submitted
        }
        _ => Action::Drafted,
    };
    edit.update_item(&item).await?;
    edit.audit(action, &item.subject()).await?;
    Ok((item, effect))
}

/// Fails if a library would publish a table whose rows nothing keeps apart by follower, unless that was chosen.
async fn require_choice_of_rows(edit: &mut WorkspaceTx, definition: &Definition) -> Result<()> {
    let workspace = edit.workspace().await?;
    let why = "every workspace that follows this library would get the same rows. Give the table a filter by tenant, \
               or mark it as shared";
    let is_chosen = !workspace.is_library || workspace.settings.offers_to_followers(definition);
    Ok(Reason::InvalidField.unless(is_chosen, "shared", why)?)
}

/// Discards an item's draft, which stays in the history.
pub(super) async fn discard_draft(edit: &mut WorkspaceTx, item: &mut ItemRecord) -> Result<Effect> {
    let (state, effect) = step(item.state(), Event::Discard)?;
    if effect == Effect::Reverted {
        enter(item, state, item.published_id, "", "");
        edit.change.drafts = true;
        edit.update_item(item).await?;
        edit.audit(Action::DiscardedDraft, &item.subject()).await?;
    }
    Ok(effect)
}

/// Moves an item to a folder. Apps see no folders, so this needs no new version and no review.
pub(super) async fn file(edit: &mut WorkspaceTx, item: &mut ItemRecord, folder: Option<&str>) -> Result<Effect> {
    if item.folder.as_deref() == folder {
        return Ok(Effect::Unchanged);
    }
    if let Some(folder) = folder {
        names::check_line("folder", folder)?;
    }
    item.folder = folder.map(str::to_owned);
    edit.update_item(item).await?;
    let place = folder.map_or("out of its folder".to_owned(), |folder| {
        format!("to the folder {folder}")
    });
    edit.audit(Action::Filed, &format!("{} {place}", item.subject()))
        .await?;
    Ok(Effect::Filed)
}

/// Notes for the feed that the item's published version has replaced `before`.
pub(super) async fn note_replacement(
    edit: &mut WorkspaceTx,
    item: &ItemRecord,
    before: Option<&Version>,
) -> Result<()> {
    if let Some(Ok(before)) = before.map(Version::outline) {
        edit.change.note_item(ChangedItem::of(item.id, &before));
        edit.displaces |= item.kind.is_readable();
    }
    note_published(edit, item).await
}

/// Notes for the feed that clients gained or lost the item's published version.
pub(super) async fn note_published(edit: &mut WorkspaceTx, item: &ItemRecord) -> Result<()> {
    let Some(id) = item.published_id else { return Ok(()) };
    let Some(version) = edit.version(item.id, id).await? else {
        return Ok(());
    };
    edit.change.catalog = true;
    version
        .outline()
        .iter()
        .for_each(|definition| edit.change.note_item(ChangedItem::of(item.id, definition)));

    Ok(())
}

/// Returns `wanted`, with a number added if an item other than `owner` has that name.
pub(super) async fn free_name(tenant: &mut Tenant, kind: Kind, wanted: &str, owner: Option<i64>) -> Result<String> {
    let (mut name, mut number) = (wanted.to_owned(), 1);
    while tenant
        .item_named(kind, &name)
        .await?
        .is_some_and(|holder| Some(holder.id) != owner)
    {
        number += 1;
        name = names::numbered(wanted, number);
    }
    Ok(name)
}

async fn check_name_is_free(edit: &mut WorkspaceTx, kind: Kind, name: &str, owner: Option<i64>) -> Result<()> {
    let free = edit
        .item_named(kind, name)
        .await?
        .is_none_or(|holder| Some(holder.id) == owner);
    Ok(Reason::NameTaken.unless(free, "name", format!("another {kind} is named {name}"))?)
}

/// Fails if an item other than `owner` has this address. An import calls it after all of its writes, so that two items
/// can swap addresses.
pub async fn check_address_is_free(
    tenant: &mut Tenant,
    kind: Kind,
    owner: Option<i64>,
    address: Option<&str>,
) -> Result<()> {
    let Some(address) = address else { return Ok(()) };
    let Some(holder) = tenant.holder_of_address(address, owner.unwrap_or(0)).await? else {
        return Ok(());
    };
    let field = kind.address_key().unwrap_or_default();
    Err(Reason::AddressTaken
        .at(field, format!("the {holder} has this address already"))
        .into())
}
