//! The use cases that change things, and the reads that pages need. Each authorises its actor itself, so that no
//! interface can forget to.

mod authorize;
mod concerns;
mod error;
mod etag;
mod evaluation;
mod identity;
mod imports;
mod items;
mod sources;
mod staging;
#[cfg(test)]
mod tests;
mod workspaces;

use std::sync::Arc;

use self::{
    evaluation::EvaluationService, identity::IdentityService, imports::ImportService, items::ItemService,
    sources::SourceService, staging::Staging, workspaces::WorkspaceService,
};
use crate::auth::Companies;
use crate::{catalog::ListIndexes, handler::McpHandler, model::limits::Limits, store::Store, traffic::Traffic};

pub use self::{
    authorize::require_etag,
    concerns::Concerns,
    error::{Result, ServiceError},
    etag::fingerprint,
    evaluation::{
        chat::{ChatEntry, ChatTurn, ChatWatcher, Conversation, MAX_TOOLS},
        comparisons::ComparisonView,
        models::{ModelView, NewModel},
    },
    identity::{
        accounts::NewUser,
        assertions::AssertionRequest,
        company::{NewCompany, company_tag},
        consents::{ConnectedApp, TokenRequest},
        drafts::DRAFT_TOKEN_DAYS,
        invitations::{INVITATION_DAYS, Invited, OpenInvitation},
        passwords::RESET_HOURS,
        sign_in::SignInOrigin,
        tokens::OwnersTokens,
    },
    imports::{
        export::ExportPart,
        options::{ImportOptions, SameName},
        report::ImportReport,
    },
    items::{
        advice::{Advice, Hint, UNUSED_DAYS},
        attachments::{Attachable, Attachment, MAX_ATTACHMENTS},
        bulk::{BulkAction, BulkOutcome},
        by_name::{ItemChange, Precondition},
        defects::BrokenItem,
        library::{ItemUptake, LibraryItem, Standing},
        list::{ItemPage, ListFilter, ListedItem, StateFilter},
        open::{OpenItem, PAGE_SIZE},
        order::Move,
        preview::{DraftPreview, ViewAsRequest},
        references::Referrers,
        save::{RestoreOptions, SaveRequest, Saved},
        suggestions::{ListedSuggestion, OpenSuggestion},
        write::Intent,
    },
    sources::{
        databases::{NewSource, SourceHealth, SourceView},
        expose::{Checklist, ChecklistEntry, ExposeRequest, Exposure},
        table_choices::TableChoices,
        uploads::{BuildDatabase, FileUpload, LostColumn, UploadPreview},
    },
    workspaces::{
        activity::{ItemUsage, UsageReport},
        billing::{BillingReport, BillingRow, billing_query},
        collections::Collection,
        first_run::FirstRun,
        item_use::{FAILING_DAYS, IDLE_DAYS, ItemUseReport, UseHighlights},
        libraries::follow_tag,
        settings::{EditableSettings, NewWorkspace, WorkspacePatch},
    },
};
/// Every service, with the parts of a node that an interface needs to admit a request.
pub struct Services {
    pub items: Arc<ItemService>,
    pub sources: Arc<SourceService>,
    pub imports: Arc<ImportService>,
    pub identity: Arc<IdentityService>,
    pub workspaces: Arc<WorkspaceService>,
    pub evaluation: Arc<EvaluationService>,

    pub store: Store,
    pub traffic: Arc<Traffic>,
    pub limits: Arc<Limits>,
}

impl Services {
    /// Builds the services in the order in which they depend on each other.
    pub fn new(handler: Arc<McpHandler>, list_indexes: Arc<ListIndexes>, traffic: Arc<Traffic>) -> Self {
        let (store, limits) = (handler.store.clone(), handler.limits.clone());
        let staging = Arc::new(Staging {
            store: store.clone(),
            traffic: traffic.clone(),
        });
        let items = Arc::new(ItemService {
            store: store.clone(),
            catalogs: handler.catalogs.clone(),
            list_indexes: list_indexes.clone(),
            handler: handler.clone(),
            runner: handler.runner.clone(),
            limits: limits.clone(),
        });
        let identity = Arc::new(IdentityService {
            store: store.clone(),
            companies: Companies::default(),
            handler: handler.clone(),
            limits: limits.clone(),
        });
        let sources = Arc::new(SourceService {
            store: store.clone(),
            catalogs: handler.catalogs.clone(),
            handler: handler.clone(),
            runner: handler.runner.clone(),
            staging: staging.clone(),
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
            catalogs: handler.catalogs.clone(),
            list_indexes: list_indexes.clone(),
            traffic: traffic.clone(),
            limits: limits.clone(),
            items: items.clone(),
            sources: sources.clone(),
            workspaces: workspaces.clone(),
            staging,
        });
        Self {
            evaluation: Arc::new(EvaluationService::new(handler, items.clone())),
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
