//! The use cases that change things, and the reads that pages need. Each authorises its actor itself, so that no
//! interface can forget to.

mod admission;
mod authorize;
mod concerns;
mod error;
mod etag;
mod identity;
mod imports;
mod items;
mod sources;
mod staging;
mod workspaces;

use std::sync::Arc;

pub use self::{
    authorize::require_as_seen,
    concerns::Concerns,
    error::{Refusal, Result},
    etag::fingerprint,
    identity::{
        accounts::NewUser,
        consents::{ConnectedApp, Exchange},
        invitations::{INVITATION_DAYS, Invited, OpenInvitation},
        passwords::RESET_HOURS,
        sign_in::Origin,
        tokens::OwnersTokens,
    },
    imports::{
        export::Part,
        options::{ImportOptions, SameName},
        report::ImportReport,
    },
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
        collections::Collection,
        first_run::FirstRun,
        settings::{Editable, NewWorkspace, WorkspacePatch},
    },
};
use crate::{
    auth::{Actor, WorkspaceActor},
    catalog::{Catalogs, Directories},
    handler::Answerer,
    model::limits::Limits,
    source::Sources,
    store::Store,
    traffic::Traffic,
};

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
}
