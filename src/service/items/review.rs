//! Approving a submitted draft, or sending it back.

use super::{
    ItemService,
    review_rules::{check_approver, check_reviewer},
    save::{SaveRequest, Saved},
    versions::{self, ItemPlace},
    write::{self, Intent},
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::lifecycle::Event,
        validation::{ValidationError, require},
    },
    service::error::{Result, ServiceError},
    store::{Action, ItemRecord},
};

const MAX_COMMENT_CHARS: usize = 4000;

pub(super) fn check_comment(comment: &str) -> std::result::Result<&str, ValidationError> {
    let fits = comment.chars().count() <= MAX_COMMENT_CHARS && !comment.contains('\0');
    require(
        fits,
        "comment",
        format!("use at most {MAX_COMMENT_CHARS} characters, and no NUL"),
    )?;
    Ok(comment.trim())
}

impl ItemService {
    /// Returns why the actor cannot approve the item's draft, or `None` if they can.
    pub async fn bar_to_approving(&self, actor: &WorkspaceActor, item: &ItemRecord) -> Result<Option<String>> {
        match check_approver(&mut self.store.tenant_as(actor, Role::Editor)?, actor, Some(item)).await {
            Err(ServiceError::Forbidden(_, why)) => Ok(Some(why)),
            other => other.map(|()| None),
        }
    }

    /// Approves and publishes a submitted draft. `draft` is the id of the version that the reviewer read.
    pub async fn approve(&self, actor: &WorkspaceActor, id: i64, draft: i64, comment: &str) -> Result<Saved> {
        let note = Some(check_comment(comment)?.to_owned());
        actor.require_person_or_owner()?;
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        let version = tenant.version(id, draft).await?.ok_or_else(versions::no_such_item)?;
        let definition = tenant.whole(&version).await?;
        self.save(
            actor,
            SaveRequest {
                replaces: Some((id, Some(draft))),
                definition,
                intent: Intent::Approve,
                note,
            },
        )
        .await
    }

    pub async fn send_back(&self, actor: &WorkspaceActor, id: i64, draft: i64, comment: &str) -> Result<()> {
        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        let (mut item, versions) = versions::load_for_change(&mut edit, actor, id, ItemPlace::List).await?;
        versions.check_newest(draft)?;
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
