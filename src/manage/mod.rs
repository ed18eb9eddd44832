//! The use cases that change things, and the reads that pages need. Each authorises its actor itself, so that no door
//! can forget to.

mod accounts;
mod activity;
mod admission;
mod adopt;
mod advice;
mod attachments;
mod browse;
mod check;
mod concerns;
mod consents;
mod defects;
mod doubts;
mod downloads;
mod export;
mod expose;
mod first_run;
mod held;
mod hosting;
mod impact;
mod import;
mod import_report;
mod invitations;
mod items;
mod listing;
mod members;
mod named;
mod order;
mod origins;
mod passwords;
mod preview;
mod put;
mod references;
mod review;
mod revise;
mod sign_in;
mod sign_on;
mod source_checks;
mod sources;
mod tokens;
mod trash;
mod uploads;
mod workspaces;

use std::sync::Arc;

pub use self::{
    accounts::NewUser,
    activity::{ItemUsage, UsageReport},
    advice::{Advice, Hint, UNUSED_DAYS},
    attachments::{Attachable, MOST_OFFERS, Offer},
    browse::{OpenItem, PAGE_SIZE},
    concerns::{Concern, Concerns},
    consents::{ConnectedApp, Exchange},
    defects::Broken,
    export::Part,
    expose::OpenTable,
    first_run::FirstRun,
    import::ImportOptions,
    import_report::ImportReport,
    invitations::{INVITATION_DAYS, Invited, OpenInvitation},
    items::{Restoring, Saved, Submission},
    listing::{ItemPage, ListFilter, Seen, State},
    members::Collection,
    named::{ItemChange, Precondition},
    order::Move,
    origins::SameName,
    passwords::RESET_HOURS,
    preview::{Look, Trial},
    put::Intent,
    references::Users,
    revise::{Revision, Tally},
    sign_in::Origin,
    sources::{Health, NewSource, SourceView},
    tokens::OwnersTokens,
    uploads::{Examined, FileUpload, LostColumn, Tabulation},
    workspaces::{Editable, NewWorkspace, WorkspacePatch},
};
pub use crate::model::life::Effect;
use crate::{
    access::{Actor, WorkspaceActor},
    answer::Answerer,
    catalog::{Catalogs, Directories},
    model::{fair::Busy, limits::Limits, problem::Problem, rights::Role, timestamp::Timestamp},
    source::Sources,
    store::{Edit, Store, StoreError, Tenant},
    traffic::Traffic,
};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Forbidden(String),
    /// Also what is there but not for this actor to see.
    #[error("there is no {0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(Problem),
    /// One of several items, named.
    #[error("{0}: {1}")]
    InItem(String, Box<Refusal>),
    #[error("{author} saved another version in the meantime")]
    Overtaken { author: String, version: i64 },
    #[error("it has changed since it was read; read it again")]
    Stale,
    /// Nothing was changed, since the actor has yet to accept these.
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
    /// A failure of the store is about no one item, and must stay recognisable so that its cause is not shown.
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
    pub async fn enter(&self, actor: &Actor, workspace: &str) -> Result<WorkspaceActor> {
        let entered = actor.enter(&self.store, workspace).await?;
        entered.ok_or_else(|| Refusal::NotFound(format!("workspace {}", crate::model::problem::quote(workspace))))
    }

    /// An actor's way to a workspace's rows, so the role is always named.
    fn tenant(&self, actor: &WorkspaceActor, least: Role) -> Result<Tenant> {
        actor.require(least)?;
        Ok(self.store.tenant(actor.workspace.id))
    }

    async fn edit(&self, actor: &WorkspaceActor, least: Role) -> Result<Edit> {
        actor.require(least)?;
        let mut edit = self.store.edit(actor.workspace.id, &actor.actor.label).await?;
        require_unchanged(actor, &mut edit).await?;
        Ok(edit)
    }
}

/// A request may have waited for the lock behind the very edit that took its rights away.
async fn require_unchanged(actor: &WorkspaceActor, edit: &mut Edit) -> Result<()> {
    let changed = || Refusal::Forbidden("your rights have just changed; go back and try again".to_owned());
    actor.is_unchanged(edit).await?.then_some(()).ok_or_else(changed)
}

impl WorkspaceActor {
    /// Use cases call this. A page may too, to refuse before it draws a form that could not be saved.
    pub fn require(&self, least: Role) -> Result<()> {
        if self.workspace.hosting.suspended && !self.actor.operator {
            return Err(suspended());
        }
        if self.role >= least {
            return Ok(());
        }
        Err(Refusal::Forbidden(format!("this needs the {least} role, and yours is {}", self.role)))
    }
}

/// Stands for a value, to tell later whether it has changed.
pub fn fingerprint(value: &impl serde::Serialize) -> String {
    crate::store::digest(serde_json::json!(value).to_string()).chars().take(22).collect()
}

/// `seen` is the fingerprint that the actor started from, if they say.
pub fn require_as_seen(now: &str, seen: Option<&str>) -> Result<()> {
    if seen.is_none_or(|seen| seen == now) { Ok(()) } else { Err(Refusal::Stale) }
}

fn suspended() -> Refusal {
    Refusal::Forbidden("this workspace is suspended; ask the operator of this server".to_owned())
}

fn require_operator(actor: &Actor, deed: &str) -> Result<()> {
    if actor.operator {
        Ok(())
    } else {
        Err(Refusal::Forbidden(format!("only the installation's operator can {deed}")))
    }
}

fn require_whole_workspace(actor: &WorkspaceActor) -> Result<()> {
    if actor.grant.is_whole_workspace() {
        return Ok(());
    }
    Err(Refusal::Forbidden("this concerns the whole workspace, and you reach only some collections".to_owned()))
}
