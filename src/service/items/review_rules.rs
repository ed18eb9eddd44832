//! Who needs a review, and who may give one.

use crate::{
    auth::WorkspaceActor,
    model::{auth::rights::Role, item::review::Review, reason::Reason},
    service::error::{Result, ServiceError},
    store::{ItemRecord, Tenant},
};

impl WorkspaceActor {
    /// Returns whether what this actor publishes must wait for another person's approval.
    pub fn needs_review(&self) -> bool {
        self.workspace.settings.review && self.role < Role::Owner
    }

    /// Fails if the actor's work needs review. This guards changes to what apps get that have no draft to review.
    pub(super) fn require_no_review(&self, action: &str) -> Result<()> {
        if self.needs_review() {
            return Err(ServiceError::Forbidden(
                Reason::NeedsReview,
                format!("this workspace asks for review, so only an owner can {action}"),
            ));
        }
        Ok(())
    }

    /// Fails for a token whose work needs review. This guards actions that any editor may take in the browser, but a
    /// program only as an owner.
    pub fn require_person_or_owner(&self) -> Result<()> {
        if self.needs_review() && self.actor.token.is_some() {
            return Err(ServiceError::Forbidden(
                Reason::NeedsReview,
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

pub(super) fn check_reviewer(actor: &WorkspaceActor, review: &Review) -> Result<()> {
    match review {
        Review::Waiting { by } if *by == actor.actor.label && actor.needs_review() => Err(ServiceError::Forbidden(
            Reason::NeedsReview,
            "you submitted this, so another person must review it".to_owned(),
        )),
        Review::Waiting { .. } => Ok(()),
        _ => Ok(Reason::WrongState.unless(false, "", "this is no longer waiting for review")?),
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
        return Err(ServiceError::Forbidden(
            Reason::NeedsReview,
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
        return Err(ServiceError::Forbidden(
            Reason::NeedsReview,
            "this came through a token, so an owner must approve it".to_owned(),
        ));
    }
    Ok(())
}
