//! Approving a submitted draft, or sending it back.

use super::{
    save::{self, Saved, Submission},
    write::{self, Intent},
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::{lifecycle::Event, review::Review},
        validation::require,
    },
    service::{Manager, Refusal, Result},
    store::{Action, ItemRecord, Tenant},
};

const MAX_COMMENT_CHARS: usize = 4000;

impl WorkspaceActor {
    /// Returns whether what this actor publishes must wait for another person's approval.
    pub fn needs_review(&self) -> bool {
        self.workspace.settings.review && self.role < Role::Owner
    }

    /// Fails if the actor's work needs review. This guards changes to what apps get that have no draft to review.
    pub(super) fn require_no_review(&self, action: &str) -> Result<()> {
        if self.needs_review() {
            return Err(Refusal::Forbidden(format!(
                "this workspace asks for review, so only an owner can {action}"
            )));
        }
        Ok(())
    }

    /// Fails for a token whose work needs review. This guards actions that any editor may take in the browser, but a
    /// program only as an owner.
    pub fn require_person_or_owner(&self) -> Result<()> {
        if self.needs_review() && self.actor.token.is_some() {
            return Err(Refusal::Forbidden(
                "this workspace asks for review, so this needs an owner's token".to_owned(),
            ));
        }
        Ok(())
    }

    pub fn may_review(&self, review: &Review) -> bool {
        self.role >= Role::Editor && check_reviewer(self, review).is_ok()
    }
}

/// Fails if the actor's work needs review and published or submitted items read the source. A source that only
/// unsubmitted drafts read is still the editor's to change.
pub async fn check_source_change(tenant: &mut Tenant, actor: &WorkspaceActor, name: &str) -> Result<()> {
    if actor.needs_review() && tenant.is_source_served(name).await? {
        return actor.require_no_review("replace a source that published or submitted items read");
    }
    Ok(())
}

fn check_reviewer(actor: &WorkspaceActor, review: &Review) -> Result<()> {
    match review {
        Review::Waiting { by } if *by == actor.actor.label && actor.needs_review() => Err(Refusal::Forbidden(
            "you submitted this, so another person must review it".to_owned(),
        )),
        Review::Waiting { .. } => Ok(()),
        _ => Ok(require(false, "", "this is no longer waiting for review")?),
    }
}

/// Checks that the actor may approve the draft. Nobody below an owner approves what may be their own words.
pub(super) async fn check_approver(
    tenant: &mut Tenant,
    actor: &WorkspaceActor,
    item: Option<&ItemRecord>,
) -> Result<()> {
    check_reviewer(actor, item.map_or(&Review::Unasked, |item| &item.review))?;
    if !actor.needs_review() {
        return Ok(());
    }
    let Some(item) = item else { return Ok(()) };
    let authors = tenant.authors_of_draft(item).await?;
    if authors.contains(&actor.actor.label) {
        return Err(Refusal::Forbidden(
            "you wrote part of this, so another person must approve it".to_owned(),
        ));
    }
    // Lectern cannot know who holds a token.
    if authors
        .iter()
        .map(String::as_str)
        .chain([item.review.by()])
        .any(|name| name.starts_with("token "))
    {
        return Err(Refusal::Forbidden(
            "this came through a token, so an owner must approve it".to_owned(),
        ));
    }
    Ok(())
}

fn check_comment(comment: &str) -> Result<&str> {
    let fits = comment.chars().count() <= MAX_COMMENT_CHARS && !comment.contains('\0');
    require(
        fits,
        "comment",
        format!("use at most {MAX_COMMENT_CHARS} characters, and no NUL"),
    )?;
    Ok(comment.trim())
}

impl Manager {
    /// Returns why the actor cannot approve the item's draft, or `None` if they can.
    pub async fn bar_to_approving(&self, actor: &WorkspaceActor, item: &ItemRecord) -> Result<Option<String>> {
        match check_approver(&mut self.tenant(actor, Role::Editor)?, actor, Some(item)).await {
            Err(Refusal::Forbidden(why)) => Ok(Some(why)),
            other => other.map(|()| None),
        }
    }

    /// Approves and publishes a submitted draft. `draft` is the id of the version that the reviewer read.
    pub async fn approve(&self, actor: &WorkspaceActor, id: i64, draft: i64, comment: &str) -> Result<Saved> {
        let note = Some(check_comment(comment)?.to_owned());
        actor.require_person_or_owner()?;
        let mut tenant = self.tenant(actor, Role::Editor)?;
        let version = tenant.version(id, draft).await?.ok_or_else(save::no_such_item)?;
        let definition = tenant.whole(&version).await?;
        self.save(
            actor,
            Submission {
                replaces: Some((id, Some(draft))),
                definition,
                intent: Intent::Approve,
                note,
            },
        )
        .await
    }

    pub async fn send_back(&self, actor: &WorkspaceActor, id: i64, draft: i64, comment: &str) -> Result<()> {
        let mut edit = self.edit(actor, Role::Editor).await?;
        let (mut item, standing) = save::touch(&mut edit, actor, id, false).await?;
        standing.check_newest(draft)?;
        check_reviewer(actor, &item.review)?;
        let comment = check_comment(comment)?;
        require(!comment.is_empty(), "comment", "say what should change")?;
        let (state, _) = write::step(item.state(), Event::SendBack)?;
        write::enter(&mut item, state, Some(draft), &actor.actor.label, comment);
        edit.add_verdict(draft, "Sent back", comment).await?;
        edit.update_item(&item).await?;
        edit.audit(Action::Returned, &item.subject()).await?;
        Ok(edit.commit().await?)
    }
}
