//! Members' suggestions: making one, finding those that wait, and deciding on one.

use std::collections::HashMap;

use super::{
    ItemService,
    list::ListedItem,
    open::OpenItem,
    review::check_comment,
    save::{SaveRequest, Saved},
    versions::no_such_item,
    write::Intent,
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::{definition::Definition, kind::Kind, suggestion::SuggestionState},
        limits::size,
        reason::Reason,
        timestamp::Timestamp,
        validation::{ValidationError, require},
    },
    service::error::{Result, ServiceError},
    store::{Action, Suggestion, WorkspaceTx},
};

const MAX_A_DAY: i64 = 50;
const MAX_WAITING: usize = 1000;
const MAX_WAITING_EACH: usize = 20;
const MAX_LISTED: i64 = 30;

/// The published version that a member starts a suggestion from.
pub struct SuggestionBase {
    pub definition: Definition,
    /// The texts to reword. There are none for a file, or for a document too long to edit in a form.
    pub texts: Vec<String>,
    /// Names the version, and proves that this member was shown it.
    pub ticket: String,
}

pub struct ListedSuggestion {
    pub suggestion: Suggestion,
    /// This is `None` if the item has gone out of the actor's reach.
    pub item: Option<ListedItem>,
}

pub struct OpenSuggestion {
    pub suggestion: Suggestion,
    /// Each text as the author read it, and as they would have it.
    pub base: Vec<String>,
    pub texts: Vec<String>,
    /// The newest version that the actor may see.
    pub newest: OpenItem,
}

impl OpenSuggestion {
    /// Returns the newest version with the suggestion in it, or why it cannot simply be taken over.
    pub fn applied(&self) -> std::result::Result<Definition, ValidationError> {
        let refuse = |why: &str| Reason::WrongState.error(why);
        if self.texts.is_empty() {
            return Err(refuse("it gives no new wording"));
        }
        if self.newest.item.review.is_waiting() {
            return Err(refuse(
                "a draft of this is waiting for review, and that has to be decided first",
            ));
        }
        let merged = self.newest.definition.clone().with_suggestion(&self.base, &self.texts);
        merged
            .ok_or_else(|| refuse("the text has changed since it was suggested, and the two changes cannot be joined"))
    }
}

fn no_such_suggestion() -> ServiceError {
    ServiceError::NotFound("such suggestion".to_owned())
}

fn is_decided() -> ValidationError {
    Reason::WrongState.error("this suggestion has been decided or withdrawn already")
}

async fn decide(mut edit: WorkspaceTx, open: &OpenSuggestion, state: SuggestionState, comment: &str) -> Result<()> {
    if !edit.decide_suggestion(open.suggestion.id, state, comment).await? {
        return Err(is_decided().into());
    }
    let action = match state {
        SuggestionState::Accepted => Action::Accepted,
        SuggestionState::Declined => Action::Declined,
        SuggestionState::Waiting | SuggestionState::Withdrawn => Action::Revoked,
    };
    edit.audit(
        action,
        &format!(
            "the suggestion of {} for {}",
            open.suggestion.author,
            open.newest.item.subject()
        ),
    )
    .await?;
    Ok(edit.commit().await?)
}

impl ItemService {
    fn ticket_context(actor: &WorkspaceActor, item: i64) -> String {
        actor.as_caller().seal_context(&format!("suggestion {item}"))
    }

    /// Opens the published version, or the one that the actor was given `ticket` for.
    async fn version_to_reword(
        &self,
        actor: &WorkspaceActor,
        (kind, id): (Kind, i64),
        ticket: &str,
    ) -> Result<(i64, Definition)> {
        let live = self
            .open_item(actor, kind, id, None)
            .await?
            .item
            .live_id()
            .ok_or_else(no_such_item)?;
        let shown = self
            .store
            .keys()
            .open(&Self::ticket_context(actor, id), ticket)
            .and_then(|json| serde_json::from_slice(&json).ok());
        let mut tenant = self.store.tenant_as(actor, Role::Member)?;
        let version = tenant
            .version(id, shown.unwrap_or(live))
            .await?
            .ok_or_else(no_such_item)?;
        let definition = tenant.with_content(&version).await?;
        if definition.takes_suggestions() && actor.grant.reaches(&definition.about.collections) {
            Ok((version.id, definition))
        } else {
            Err(no_such_item())
        }
    }

    pub async fn suggestion_base(
        &self,
        actor: &WorkspaceActor,
        item: (Kind, i64),
        ticket: &str,
    ) -> Result<SuggestionBase> {
        let (version, definition) = self.version_to_reword(actor, item, ticket).await?;
        let fits = definition
            .document()
            .is_none_or(|document| document.content().len() <= self.limits.max_prompt_bytes);
        let ticket = self
            .store
            .keys()
            .seal(&Self::ticket_context(actor, item.1), version.to_string().as_bytes());
        Ok(SuggestionBase {
            texts: if fits { definition.wording() } else { Vec::new() },
            definition,
            ticket,
        })
    }

    pub async fn suggest(
        &self,
        actor: &WorkspaceActor,
        item: (Kind, i64),
        ticket: &str,
        texts: &[String],
        reason: &str,
    ) -> Result<i64> {
        let (version, definition) = self.version_to_reword(actor, item, ticket).await?;
        let reason = check_comment(reason).map_err(|problem| ValidationError::new("reason", problem.message))?;
        require(!reason.is_empty(), "reason", "say what should change, and why")?;
        let (base, most) = (definition.wording(), 2 * self.limits.max_prompt_bytes);
        let texts = if texts == base || texts.len() != base.len() {
            &[]
        } else {
            texts
        };
        Reason::LimitExceeded.unless(
            serde_json::json!(texts).to_string().len() <= most,
            "",
            format!("a suggestion may have {}", size(most)),
        )?;

        let mut edit = self.store.edit_as(actor, Role::Member).await?;
        let made = edit
            .count_suggestions(&actor.actor.label, Timestamp::now().plus_days(-1))
            .await?;
        Reason::LimitExceeded.unless(
            made < MAX_A_DAY,
            "",
            format!("one person may make {MAX_A_DAY} suggestions a day"),
        )?;
        let waiting = edit.waiting_suggestions().await?;
        let own = waiting.iter().filter(|one| one.author == actor.actor.label).count();
        Reason::LimitExceeded.unless(
            own < MAX_WAITING_EACH,
            "",
            format!("{own} of your suggestions are waiting; withdraw one, or wait for an editor"),
        )?;
        let has_room = waiting.len() < MAX_WAITING;
        Reason::LimitExceeded.unless(
            has_room,
            "",
            format!("{MAX_WAITING} suggestions are waiting already; ask an editor to decide some"),
        )?;
        let id = edit.add_suggestion((item.1, version), reason, texts).await?;
        edit.audit(Action::Suggested, &format!("{} {}", item.0, definition.name()))
            .await?;
        edit.commit().await?;
        Ok(id)
    }

    async fn with_items(&self, actor: &WorkspaceActor, suggestions: Vec<Suggestion>) -> Result<Vec<ListedSuggestion>> {
        let items = if suggestions.is_empty() {
            Vec::new()
        } else {
            self.all_items(actor).await?
        };
        let by_id = HashMap::<_, _>::from_iter(items.iter().map(|listed| (listed.item().id, listed)));
        let listed = |suggestion: Suggestion| ListedSuggestion {
            item: by_id.get(&suggestion.item_id).copied().cloned(),
            suggestion,
        };
        Ok(suggestions.into_iter().map(listed).collect())
    }

    /// Returns the suggestions that the actor can decide on, for one item or for all.
    pub async fn waiting_suggestions(
        &self,
        actor: &WorkspaceActor,
        item: Option<i64>,
    ) -> Result<Vec<ListedSuggestion>> {
        let mut waiting = self.store.tenant_as(actor, Role::Editor)?.waiting_suggestions().await?;
        waiting.retain(|suggestion| item.is_none_or(|id| id == suggestion.item_id));
        Ok(self
            .with_items(actor, waiting)
            .await?
            .into_iter()
            .filter(|listed| listed.item.is_some())
            .collect())
    }

    pub async fn own_suggestions(&self, actor: &WorkspaceActor) -> Result<Vec<ListedSuggestion>> {
        let own = self
            .store
            .tenant_as(actor, Role::Member)?
            .suggestions_by(&actor.actor.label, MAX_LISTED)
            .await?;
        self.with_items(actor, own).await
    }

    /// Opens a suggestion for its author or for an editor.
    pub async fn open_suggestion(&self, actor: &WorkspaceActor, id: i64) -> Result<OpenSuggestion> {
        let mut tenant = self.store.tenant_as(actor, Role::Member)?;
        let found = tenant
            .suggestion(id)
            .await?
            .filter(|(found, _)| actor.role >= Role::Editor || found.author == actor.actor.label);
        let (suggestion, texts) = found.ok_or_else(no_such_suggestion)?;
        let kind = tenant
            .item(suggestion.item_id)
            .await?
            .ok_or_else(no_such_suggestion)?
            .kind;
        let newest = self.open_item(actor, kind, suggestion.item_id, None).await?;
        let version = tenant
            .version(suggestion.item_id, suggestion.version_id)
            .await?
            .ok_or_else(no_such_suggestion)?;
        let base = tenant.with_content(&version).await?;
        // The item may have come from a collection whose texts the actor is not to see.
        let (base, texts) = if actor.grant.reaches(&base.about.collections) {
            (base.wording(), texts)
        } else {
            Default::default()
        };
        Ok(OpenSuggestion {
            suggestion,
            base,
            texts,
            newest,
        })
    }

    /// Puts the suggestion into the item. If that has a draft, it is added to the draft, and nothing is published. `newest`
    /// is the version that the actor was shown.
    pub async fn apply_suggestion(
        &self,
        actor: &WorkspaceActor,
        (id, newest): (i64, i64),
        comment: &str,
    ) -> Result<Saved> {
        actor.require(Role::Editor)?;
        let (open, comment) = (self.open_suggestion(actor, id).await?, check_comment(comment)?);
        if open.suggestion.state != SuggestionState::Waiting {
            return Err(is_decided().into());
        }
        let request = SaveRequest {
            replaces: Some((open.suggestion.item_id, Some(newest))),
            definition: open.applied()?,
            intent: if open.newest.item.draft_id.is_some() {
                Intent::Unfinished
            } else {
                Intent::Publish
            },
            note: Some("From a member's suggestion".to_owned()),
        };
        let mut saved = self.save(actor, request).await?;
        if decide(
            self.store.edit_as(actor, Role::Editor).await?,
            &open,
            SuggestionState::Accepted,
            comment,
        )
        .await
        .is_err()
        {
            saved
                .warnings
                .push("The change was made, but the suggestion could not be marked as accepted.".to_owned());
        }
        Ok(saved)
    }

    /// Ends a suggestion without changing the item. Only its author withdraws it, and only an editor decides it.
    pub async fn close_suggestion(
        &self,
        actor: &WorkspaceActor,
        id: i64,
        state: SuggestionState,
        comment: &str,
    ) -> Result<()> {
        let (open, comment) = (self.open_suggestion(actor, id).await?, check_comment(comment)?);
        let is_withdrawal = state == SuggestionState::Withdrawn;
        require(
            !is_withdrawal || open.suggestion.author == actor.actor.label,
            "",
            "only its author can withdraw a suggestion",
        )?;
        let edit = self
            .store
            .edit_as(actor, if is_withdrawal { Role::Member } else { Role::Editor })
            .await?;
        require(
            state != SuggestionState::Declined || !comment.is_empty(),
            "comment",
            "tell them why",
        )?;
        decide(edit, &open, state, comment).await
    }
}
