//! The use cases that change things, and the reads that pages need. Each authorises its actor itself, so that no
//! interface can forget to.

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
use self::{
    identity::IdentityService, imports::ImportService, items::ItemService, sources::SourceService,
    workspaces::WorkspaceService,
};
use crate::{catalog::Directories, handler::Answerer, model::limits::Limits, store::Store, traffic::Traffic};

/// Every service, with the parts of a node that an interface needs to admit a request.
pub struct Services {
    pub items: Arc<ItemService>,
    pub sources: Arc<SourceService>,
    pub imports: Arc<ImportService>,
    pub identity: Arc<IdentityService>,
    pub workspaces: Arc<WorkspaceService>,
    pub store: Store,
    pub traffic: Arc<Traffic>,
    pub limits: Arc<Limits>,
}

impl Services {
    /// Builds the services in the order in which they depend on each other.
    pub fn new(answerer: Arc<Answerer>, directories: Arc<Directories>, traffic: Arc<Traffic>) -> Self {
        let (store, limits) = (answerer.store.clone(), answerer.limits.clone());
        let items = Arc::new(ItemService {
            store: store.clone(),
            catalogs: answerer.catalogs.clone(),
            directories: directories.clone(),
            answerer: answerer.clone(),
            runner: answerer.sources.clone(),
            limits: limits.clone(),
        });
        let identity = Arc::new(IdentityService {
            store: store.clone(),
            answerer: answerer.clone(),
            limits: limits.clone(),
        });
        let sources = Arc::new(SourceService {
            store: store.clone(),
            catalogs: answerer.catalogs.clone(),
            answerer: answerer.clone(),
            runner: answerer.sources.clone(),
            traffic: traffic.clone(),
            limits: limits.clone(),
            items: items.clone(),
        });
        let workspaces = Arc::new(WorkspaceService {
            store: store.clone(),
            limits: limits.clone(),
            items: items.clone(),
            identity: identity.clone(),
        });
        let imports = Arc::new(ImportService {
            store: store.clone(),
            catalogs: answerer.catalogs.clone(),
            directories: directories.clone(),
            traffic: traffic.clone(),
            limits: limits.clone(),
            items: items.clone(),
            sources: sources.clone(),
            workspaces: workspaces.clone(),
        });
        Self {
            items,
            sources,
            imports,
            identity,
            workspaces,
            store,
            traffic,
            limits,
        }
    }
}
