//! The handler of MCP requests, and the context in which it answers one of them.

use std::{
    path::Path,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use super::call_recorder::CallRecorder;
use super::{outages::Outages, suspects::SuspectSources, usage::UsageRecorder};
use crate::{
    auth::{Admission, Caller},
    catalog::{Catalog, Catalogs, DraftReader, Item, ResultCache, SearchIndexes},
    feed::Feed,
    model::{
        auth::rights::{Identity, Role},
        item::kind::Kind,
        limits::Limits,
        workspace::settings::{CacheHint, CacheScope, Cacheable},
    },
    protocol::{Outcome, Revision, RpcError},
    source::{QueryRunner, UploadCache},
    store::{self, Store, StoreError, Used},
    traffic::RequestPermits,
};

const DRAFTS_NOTE: &str = "This connection is for trying drafts. What is marked [Draft] is not published, and tools that \
     change data keep no change.";

/// The services and caches that a node uses to answer MCP requests.
pub struct McpHandler {
    pub store: Store,
    pub catalogs: Arc<Catalogs>,
    pub runner: Arc<QueryRunner>,
    pub results: ResultCache,
    pub search_indexes: Arc<SearchIndexes>,
    /// Where people reach Lectern, without a final slash. Citations lead there.
    pub public_url: OnceLock<String>,
    pub limits: Arc<Limits>,
    pub uses: UsageRecorder,
    pub calls: CallRecorder,
    pub suspects: SuspectSources,
    pub outages: Arc<Outages>,
}

/// The context of one request. It holds one catalog throughout, so it never sees part of an edit.
pub struct RequestContext<'a> {
    pub(super) handler: &'a McpHandler,
    pub(super) catalog: Arc<Catalog>,
    pub(super) caller: &'a Caller,
    /// The id of the OAuth consent, if an app makes the request on behalf of a member.
    pub(super) consent: Option<i64>,
    /// The name that the app gives itself, for the counts of use.
    pub(super) app: Option<Arc<str>>,
    /// The request's memory permits. This is `None` unless the answer goes to a client.
    pub(super) permits: Option<&'a RequestPermits>,
    /// The store is unreachable, so the request is answered from memory.
    pub(super) degraded: bool,
    pub(super) revision: Revision,
    pub(super) accepts_forms: bool,
    pub(super) purpose: RequestPurpose,
    /// The shortest remaining lifetime, in milliseconds, of the cached results that went into the answer.
    pub(super) least_ms_left: AtomicU64,
    /// How many rows the request has read or changed so far, for the record of calls.
    pub(super) rows: AtomicU64,
}

/// Why a request is made. Only a client's request counts as a use, commits writes, or gets cached results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RequestPurpose {
    Client,
    /// A person is trying something in the admin UI.
    Preview,
    /// A model works for an editor, in a chat of the admin UI or in an app that gets drafts.
    Trial,
    /// Lectern looks for a change, or for a defect.
    Watch,
}

impl McpHandler {
    pub fn new(store: Store, feed: Feed, data_dir: &Path, limits: Arc<Limits>) -> Self {
        let runner = Arc::new(QueryRunner::new(
            limits.clone(),
            UploadCache::new(data_dir, store.clone()),
        ));
        let catalogs = Arc::new(Catalogs::new(store.clone(), feed.clone(), &limits));
        Self {
            search_indexes: Arc::new(SearchIndexes::new(catalogs.clone(), runner.clone(), limits.clone())),
            public_url: OnceLock::new(),
            catalogs,
            results: ResultCache::new(feed, runner.clone(), &limits),
            uses: UsageRecorder::default(),
            calls: CallRecorder::default(),
            suspects: SuspectSources::default(),
            outages: Arc::default(),
            store,
            runner,
            limits,
        }
    }

    pub async fn begin<'a>(
        &'a self,
        admission: &'a Admission,
        revision: Revision,
        accepts_forms: bool,
    ) -> Result<RequestContext<'a>, RpcError> {
        let Admission {
            caller,
            degraded,
            terms,
            permits,
            ..
        } = admission;
        let catalog = match (degraded, caller.drafts_as) {
            (false, None) => self.catalogs.get(caller.workspace).await?,
            (false, Some(role)) => Box::pin(self.catalog_with_drafts(caller, role)).await?,
            (true, None) => self
                .catalogs
                .last_known(caller.workspace)
                .ok_or(RpcError::Unavailable)?,
            (true, Some(_)) => return Err(RpcError::Unavailable),
        };
        self.note_caller(admission);
        let purpose = if caller.drafts_as.is_some() {
            RequestPurpose::Trial
        } else {
            RequestPurpose::Client
        };
        let context = self.context(catalog, caller, purpose);
        Ok(RequestContext {
            permits: Some(permits),
            consent: terms.consent,
            degraded: *degraded,
            revision,
            accepts_forms,
            ..context
        })
    }

    async fn catalog_with_drafts(&self, caller: &Caller, role: Role) -> store::Result<Arc<Catalog>> {
        let asks_for_review = self.catalogs.get(caller.workspace).await?.workspace.settings.review;
        let publishes_sql = role >= if asks_for_review { Role::Owner } else { Role::Developer };
        self.catalogs
            .with_drafts(
                caller.workspace,
                DraftReader {
                    grant: caller.grant.clone(),
                    publishes_sql,
                },
            )
            .await
    }

    /// Records that the workspace, and the caller or its app, were used just now.
    pub fn note_caller(&self, Admission { caller, terms, .. }: &Admission) {
        let used_by = match (caller.identity, terms.consent) {
            (_, Some(consent)) => Used::Consent(consent),
            // Callers from an outside issuer are not recorded singly: their number is unbounded, and no page lists
            // them.
            (Identity::Outside(_), _) => Used::Workspace,
            (identity, None) => Used::Caller(identity),
        };
        self.uses.note(caller.workspace, &[Used::Workspace, used_by]);
    }

    pub async fn begin_preview<'a>(&'a self, caller: &'a Caller) -> store::Result<RequestContext<'a>> {
        Ok(self.context(
            self.catalogs.latest(caller.workspace).await?,
            caller,
            RequestPurpose::Preview,
        ))
    }

    pub async fn begin_trial<'a>(&'a self, caller: &'a Caller) -> store::Result<RequestContext<'a>> {
        Ok(self.context(
            self.catalogs.latest(caller.workspace).await?,
            caller,
            RequestPurpose::Trial,
        ))
    }

    pub async fn begin_watch<'a>(&'a self, caller: &'a Caller) -> store::Result<RequestContext<'a>> {
        Ok(self.context(
            self.catalogs.get(caller.workspace).await?,
            caller,
            RequestPurpose::Watch,
        ))
    }

    /// Begins a check for defects against the given catalog, which may be one that an uncommitted edit would leave.
    pub fn begin_check<'a>(&'a self, catalog: Arc<Catalog>, caller: &'a Caller) -> RequestContext<'a> {
        self.context(catalog, caller, RequestPurpose::Watch)
    }

    fn context<'a>(&'a self, catalog: Arc<Catalog>, caller: &'a Caller, purpose: RequestPurpose) -> RequestContext<'a> {
        let (revision, least_ms_left) = (Revision::LATEST, u64::MAX.into());
        RequestContext {
            handler: self,
            catalog,
            caller,
            consent: None,
            app: None,
            permits: None,
            degraded: false,
            revision,
            accepts_forms: true,
            purpose,
            least_ms_left,
            rows: AtomicU64::new(0),
        }
    }
}

impl RequestContext<'_> {
    pub fn for_app(self, app: Option<Arc<str>>) -> Self {
        Self { app, ..self }
    }

    /// Returns the result of `server/discover` or `initialize`.
    pub fn server(&self) -> Outcome {
        let mut instructions = self.catalog.workspace.settings.instructions.clone();
        if self.caller.drafts_as.is_some() {
            instructions = Some(
                [DRAFTS_NOTE, instructions.as_deref().unwrap_or_default()]
                    .join("\n\n")
                    .trim_end()
                    .to_owned(),
            );
        }
        Outcome::Server {
            instructions,
            hint: self.list_hint(Cacheable::Discover),
        }
    }

    pub fn item(&self, kind: Kind, name: &str) -> Option<&Item> {
        self.catalog.named(kind, name, &self.caller.grant)
    }

    /// Schedules a check of all the items that use this item's source, unless this is a check or an unsaved draft, whose
    /// id is 0.
    pub(super) fn schedule_source_check(&self, item: &Item) {
        if self.purpose != RequestPurpose::Watch && item.id != 0 {
            self.handler.suspects.note(
                item.owner.unwrap_or(self.caller.workspace),
                item.definition.query.source.as_deref().unwrap_or_default(),
            );
        }
    }

    /// Loads a stored resource's content, after waiting for the memory to send it.
    pub(super) async fn content_of(&self, item: &Item) -> Result<Arc<[u8]>, RpcError> {
        if let Some(permits) = self.permits {
            permits.reserve(item.content_size()).await?;
        }
        Ok(self.handler.catalogs.body(item).await?)
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.handler.limits
    }

    pub(super) fn hint(&self, ttl_ms: u64) -> CacheHint {
        let ttl_ms = ttl_ms.min(self.least_ms_left.load(Ordering::Relaxed));
        CacheHint {
            ttl_ms: if self.degraded || self.caller.drafts_as.is_some() {
                0
            } else {
                ttl_ms
            },
            scope: CacheScope::Private,
        }
    }

    /// Returns a list's cache hint. The owner's `public` scope applies only while every caller gets the same answer.
    pub(super) fn list_hint(&self, method: Cacheable) -> CacheHint {
        let configured = self
            .catalog
            .workspace
            .settings
            .cache
            .get(&method)
            .copied()
            .unwrap_or_default();
        let varies = self.catalog.has_collections()
            || self.caller.drafts_as.is_some()
            || !self.caller.grant.is_whole_workspace()
            || (method == Cacheable::Tools && self.catalog.withholds_tools())
            || (method == Cacheable::Resources && self.catalog.has_listings());
        let hint = self.hint(configured.ttl_ms);
        if varies {
            hint
        } else {
            CacheHint {
                scope: configured.scope,
                ..hint
            }
        }
    }
}

/// The cause goes to the log, not to the client.
impl From<StoreError> for RpcError {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "cannot answer");
        Self::Unavailable
    }
}
