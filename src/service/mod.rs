//! The use cases that change things, and the reads that pages need. Each authorises its actor itself, so that no
//! interface can forget to.

mod admission;
mod concerns;
mod identity;
mod imports;
mod items;
mod sources;
mod staging;
mod workspaces;

use std::sync::Arc;

pub use self::{
    concerns::{Concern, Concerns},
    identity::{
        accounts::NewUser,
        consents::{ConnectedApp, Exchange},
        invitations::{INVITATION_DAYS, Invited, OpenInvitation},
        members::Collection,
        passwords::RESET_HOURS,
        sign_in::Origin,
        tokens::OwnersTokens,
    },
    imports::{export::Part, import::ImportOptions, origins::SameName, report::ImportReport},
    items::{
        advice::{Advice, Hint, UNUSED_DAYS},
        attachments::{Attachable, MOST_OFFERS, Offer},
        bulk::{Revision, Tally},
        by_name::{ItemChange, Precondition},
        defects::Broken,
        list::{ItemPage, ListFilter, Seen, State},
        open::{OpenItem, PAGE_SIZE},
        order::Move,
        preview::{Look, Trial},
        references::Users,
        save::{Restoring, Saved, Submission},
        write::Intent,
    },
    sources::{
        databases::{Health, NewSource, SourceView},
        expose::OpenTable,
        uploads::{Examined, FileUpload, LostColumn, Tabulation},
    },
    workspaces::{
        activity::{ItemUsage, UsageReport},
        first_run::FirstRun,
        settings::{Editable, NewWorkspace, WorkspacePatch},
    },
};
pub use crate::model::item::lifecycle::Effect;
use crate::{
    auth::{Actor, WorkspaceActor},
    catalog::{Catalogs, Directories},
    handler::Answerer,
    model::{auth::rights::Role, fair::Busy, limits::Limits, timestamp::Timestamp, validation::Problem},
    source::Sources,
    store::{Edit, Store, StoreError, Tenant},
    traffic::Traffic,
};

/// Why a use case failed.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Forbidden(String),
    /// The thing does not exist, or this actor may not see it.
    #[error("there is no {0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(Problem),
    /// An error about one of several items, with that item's name.
    #[error("{0}: {1}")]
    InItem(String, Box<Refusal>),
    /// A version conflict: someone else has saved the item since the actor opened it.
    #[error("{author} saved another version in the meantime")]
    Overtaken { author: String, version: i64 },
    /// What the actor read has changed since, so its fingerprint no longer matches.
    #[error("it has changed since it was read; read it again")]
    Stale,
    /// Nothing was changed, because the actor has yet to accept these concerns.
    #[error("this needs to be confirmed")]
    Unconfirmed(Concerns),
    #[error("there have been too many attempts; try again in {} minutes", .0.time_left().as_secs() / 60 + 1)]
    Throttled(Timestamp),
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error(transparent)]
    Store(StoreError),
}

impl Refusal {
    /// Labels the error with the item that it is about. Store errors and requests for confirmation are about no one
    /// item, and stay as they are. A store error must stay recognisable so that its cause is not shown.
    fn in_item(self, subject: &str) -> Self {
        if matches!(self, Self::Store(_) | Self::Unconfirmed(_)) {
            self
        } else {
            Self::InItem(subject.to_owned(), Box::new(self))
        }
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::Invalid(problem)
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::OverQuota(message) => Problem::new("", message).into(),
            other => Self::Store(other),
        }
    }
}

pub type Result<T> = std::result::Result<T, Refusal>;

/// The entry point to every use case. Its methods are spread over this module's files by subject.
pub struct Manager {
    pub store: Store,
    pub catalogs: Arc<Catalogs>,
    pub directories: Directories,
    pub answerer: Arc<Answerer>,
    pub sources: Arc<Sources>,
    pub traffic: Arc<Traffic>,
    pub limits: Arc<Limits>,
}

impl Manager {
    /// Resolves the actor's rights in the named workspace. One that they may not enter is reported as not found.
    pub async fn enter(&self, actor: &Actor, workspace: &str) -> Result<WorkspaceActor> {
        let entered = actor.enter(&self.store, workspace).await?;
        entered.ok_or_else(|| Refusal::NotFound(format!("workspace {}", crate::model::validation::quote(workspace))))
    }

    /// Returns access to the workspace's rows. It takes the minimum role, so that no use case can omit the check.
    fn tenant(&self, actor: &WorkspaceActor, min_role: Role) -> Result<Tenant> {
        actor.require(min_role)?;
        Ok(self.store.tenant(actor.workspace.id))
    }

    /// Checks the actor's role, begins a transaction that holds the workspace's lock, and checks their rights again.
    async fn edit(&self, actor: &WorkspaceActor, min_role: Role) -> Result<Edit> {
        actor.require(min_role)?;
        let mut edit = self.store.edit(actor.workspace.id, &actor.actor.label).await?;
        require_unchanged(actor, &mut edit).await?;
        Ok(edit)
    }
}

/// Checks the actor's rights again under the lock, since a request may have waited behind the very edit that took them
/// away.
async fn require_unchanged(actor: &WorkspaceActor, edit: &mut Edit) -> Result<()> {
    if actor.is_unchanged(edit).await? {
        return Ok(());
    }
    Err(Refusal::Forbidden(
        "your rights have just changed; go back and try again".to_owned(),
    ))
}

impl WorkspaceActor {
    /// Fails if the actor lacks this role, or the workspace is suspended and they are not the operator. Use cases call
    /// this. A page may too, to fail before it draws a form that could not be saved.
    pub fn require(&self, min_role: Role) -> Result<()> {
        if self.workspace.hosting.suspended && !self.actor.operator {
            return Err(suspended());
        }
        if self.role >= min_role {
            return Ok(());
        }
        Err(Refusal::Forbidden(format!(
            "this needs the {min_role} role, and yours is {}",
            self.role
        )))
    }
}

/// Returns a short hash of a value, to tell later whether it has changed.
pub fn fingerprint(value: &impl serde::Serialize) -> String {
    crate::store::digest(serde_json::json!(value).to_string())
        .chars()
        .take(22)
        .collect()
}

/// Fails unless the current fingerprint equals `seen`, the one that the actor started from. `None` skips the check.
pub fn require_as_seen(now: &str, seen: Option<&str>) -> Result<()> {
    if seen.is_none_or(|seen| seen == now) {
        Ok(())
    } else {
        Err(Refusal::Stale)
    }
}

fn suspended() -> Refusal {
    Refusal::Forbidden("this workspace is suspended; ask the operator of this server".to_owned())
}

fn require_operator(actor: &Actor, action: &str) -> Result<()> {
    if actor.operator {
        Ok(())
    } else {
        Err(Refusal::Forbidden(format!(
            "only the installation's operator can {action}"
        )))
    }
}

fn require_whole_workspace(actor: &WorkspaceActor) -> Result<()> {
    if actor.grant.is_whole_workspace() {
        return Ok(());
    }
    Err(Refusal::Forbidden(
        "this concerns the whole workspace, and you reach only some collections".to_owned(),
    ))
}
