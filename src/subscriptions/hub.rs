//! The hub, which holds a node's open streams and routes each change to those that it concerns.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    calls::Calls,
    listener::{Interest, Listener, StreamEvent, Update, check_uris},
    open_elicitations::OpenElicitations,
    readings::Watched,
    sessions::Session,
};
use crate::catalog::Catalog;
use crate::{
    auth::{Admission, Authenticator, Caller},
    feed::{Feed, FeedEvent, Tick},
    handler::McpHandler,
    model::{
        WorkspaceId,
        fair::{Party, Permit, Shares, Sizes},
        limits::Limits,
        timestamp::Timestamp,
        workspace::change::{Change, SessionEvent},
    },
    protocol::{Filter, RpcError},
};

/// How long an acknowledgement, and the notification of an edit, wait for a slow source's baseline readings.
pub(super) const ACKNOWLEDGEMENT_WAIT: Duration = Duration::from_secs(2);

pub(super) const NOTIFICATION_WAIT: Duration = Duration::from_millis(500);

/// A follower may wait for its first readings, which must not hold up the others for long.
const FOLLOWERS_AT_ONCE: usize = 256;

/// Holds a node's listeners, open elicitations and cancellable requests, and passes the feed's events to them.
pub struct Hub {
    feed: Feed,
    pub(super) handler: Arc<McpHandler>,
    authenticator: Arc<Authenticator>,
    pub(super) limits: Arc<Limits>,
    pub shutdown: CancellationToken,
    pub(super) questions: Mutex<OpenElicitations>,
    listeners: Mutex<Registry>,
    pub(super) watched: Watched,
    streams: Shares,
    has_run: AtomicBool,
    pub calls: Calls,
}

#[derive(Default)]
pub(super) struct Registry {
    by_workspace: HashMap<WorkspaceId, HashMap<u64, Arc<Listener>>>,
    open_by_account: HashMap<crate::auth::RateLimitKey, usize>,
}

/// An open stream of notifications. Dropping it removes its listener.
pub struct Subscription {
    hub: Arc<Hub>,
    listener: Arc<Listener>,
    _permit: Permit,
}

impl Hub {
    pub fn new(
        feed: Feed,
        handler: Arc<McpHandler>,
        authenticator: Arc<Authenticator>,
        limits: Arc<Limits>,
        max_connections: usize,
        shutdown: CancellationToken,
    ) -> Self {
        let (questions, listeners, watched, calls, has_run) = Default::default();
        // Streams leave part of a workspace's connections, and of the node's, to requests that end.
        let eighth = max_connections.div_ceil(8);
        let streams = Shares::new(Sizes {
            modest: eighth / 8,
            ..Sizes::places(5 * eighth, 3 * eighth, eighth)
        });
        Self {
            feed,
            handler,
            authenticator,
            limits,
            shutdown,
            questions,
            listeners,
            watched,
            calls,
            streams,
            has_run,
        }
    }

    /// Opens a subscription, which is notified of every edit that commits after this returns. Send the acknowledgement
    /// only after `Subscription::settle`.
    pub fn listen(
        self: &Arc<Self>,
        admission: Admission,
        filter: &Filter,
        session: Option<&Session>,
    ) -> Result<Subscription, RpcError> {
        check_uris(
            &self.limits,
            &filter.resource_subscriptions.iter().map(String::as_str).collect(),
        )?;
        self.handler.note_caller(&admission);
        admission.permits.keep_for_body(None);
        let full = |_| {
            RpcError::Refused(
                429,
                "The workspace has all the open streams that this server has room for".to_owned(),
            )
        };
        let _permit = self
            .streams
            .try_take(Party::Workspace(admission.caller.workspace), 1)
            .map_err(full)?;
        let mut registry = self.listeners.lock();
        let open = registry.open_by_account.get(&admission.account).copied().unwrap_or(0);
        if open >= self.limits.max_streams {
            let limit = self.limits.max_streams;
            return Err(RpcError::Refused(
                429,
                format!("A credential may have {limit} open streams (--max-streams)"),
            ));
        }
        let in_workspace = registry
            .by_workspace
            .get(&admission.caller.workspace)
            .map_or(0, HashMap::len);
        if let Some(limit) = admission
            .terms
            .quotas
            .streams
            .filter(|limit| in_workspace >= *limit as usize)
        {
            return Err(RpcError::Refused(
                429,
                format!("The workspace's quota is {limit} open streams"),
            ));
        }
        registry.open_by_account.insert(admission.account, open + 1);
        let workspace_listeners = registry.by_workspace.entry(admission.caller.workspace).or_default();
        let session = session.map(|session| session.key.clone());
        if session.is_some() {
            // Each notification must go to only one of a session's streams. Close the older one, which is most likely
            // dead.
            workspace_listeners
                .values()
                .filter(|other| other.session == session)
                .for_each(|older| older.close());
        }
        let listener = Arc::new(Listener::new(admission, filter, session, self.feed.now()));
        workspace_listeners.insert(listener.id, listener.clone());
        Ok(Subscription {
            hub: self.clone(),
            listener,
            _permit,
        })
    }

    pub fn open_streams(&self) -> usize {
        self.listeners.lock().open_by_account.values().sum()
    }

    /// Passes the feed's events on, until the feed ends.
    pub async fn run(self: Arc<Self>, events: &mut mpsc::UnboundedReceiver<FeedEvent>) {
        let for_each_listener = |act: fn(&Listener)| {
            self.listeners
                .lock()
                .by_workspace
                .values()
                .flat_map(HashMap::values)
                .for_each(|listener| act(listener));
        };
        // A second run follows a panic, which lost an event. Close every stream, so that the clients reconnect.
        if self.has_run.swap(true, Ordering::SeqCst) {
            for_each_listener(Listener::close);
        }
        while let Some(event) = events.recv().await {
            match event {
                FeedEvent::Changed { at, workspace, change } => self.dispatch(at, workspace, *change),
                FeedEvent::Reset => for_each_listener(Listener::assume_all_changed),
                FeedEvent::Lost => for_each_listener(Listener::close),
            }
        }
    }

    /// Takes the baseline reading for a subscription of the 2025 revisions, whose stream may be on any node or not be
    /// open yet.
    pub async fn expect_watching(self: &Arc<Self>, caller: Arc<Caller>, uri: String) {
        self.take_first_readings(
            vec![Interest {
                caller,
                uris: vec![uri],
                listings: false,
            }],
            ACKNOWLEDGEMENT_WAIT,
        )
        .await;
    }

    pub(super) fn listeners_of(&self, workspace: WorkspaceId) -> Vec<Arc<Listener>> {
        self.listeners
            .lock()
            .by_workspace
            .get(&workspace)
            .into_iter()
            .flat_map(HashMap::values)
            .cloned()
            .collect()
    }

    fn dispatch(self: &Arc<Self>, at: Tick, workspace: WorkspaceId, change: Change) {
        match &change.session {
            Some((session, SessionEvent::Cancelled(request))) => drop(self.calls.cancel(workspace, session, request)),
            Some((_, SessionEvent::Answered(id, sealed))) => self.deliver_sealed(id, sealed),
            _ => {}
        }
        if !change.sources.is_empty() {
            self.watched.wake(workspace);
        }
        if change.has_followers && !self.listeners.lock().by_workspace.is_empty() {
            tokio::spawn(self.clone().tell_followers(at, workspace, change.clone()));
        }
        let listeners = self.listeners_of(workspace);
        // Apply these in feed order, so that a revocation or a subscription takes hold before the edits that follow it.
        listeners
            .iter()
            .for_each(|listener| listener.apply_access_change(&change));
        // One draft can change any list and any read, and few apps get drafts, so those are told of everything.
        let hears_all = |listener: &&Arc<Listener>| {
            change.everything || ((change.drafts || change.catalog) && listener.admission.caller.drafts_as.is_some())
        };
        let told_of_all = listeners
            .iter()
            .filter(hears_all)
            .filter(|listener| listener.since < at);
        told_of_all.for_each(|listener| listener.assume_all_changed());

        if listeners.is_empty() || (change.lists.is_empty() && !change.library_tools && change.subscriber().is_none()) {
            return;
        }
        let hub = self.clone();
        tokio::spawn(async move {
            // Without the catalog, a notification is sent whenever it might apply.
            let catalog = hub.handler.catalogs.get(workspace).await.ok();
            let change = match &catalog {
                Some(catalog) => catalog.with_rivals(change),
                None => change,
            };
            hub.tell(at, &listeners, &change, catalog.as_deref()).await;
        });
    }

    async fn tell(self: &Arc<Self>, at: Tick, listeners: &[Arc<Listener>], change: &Change, catalog: Option<&Catalog>) {
        // A watched URI may now lead to other rows. Read those before notifying, so that a later change in them shows.
        let readables_changed = change.lists.keys().any(|kind| kind.is_readable());
        let subscriber = change.subscriber();
        let concerned = listeners.iter().filter(|listener| {
            readables_changed || subscriber.is_some_and(|session| listener.session.as_ref() == Some(session))
        });
        if catalog.is_some() {
            let interests = concerned.map(|listener| listener.interest()).collect();
            self.take_first_readings(interests, NOTIFICATION_WAIT).await;
        }
        let update = Update::new(change, catalog);
        listeners
            .iter()
            .filter(|listener| listener.since < at)
            .for_each(|listener| listener.notify(&update));
    }

    /// Passes a library's change on to those of its followers that have listeners on this node.
    async fn tell_followers(self: Arc<Self>, at: Tick, library: WorkspaceId, change: Change) {
        let followers = match self.handler.store.follower_ids(library).await {
            Ok(followers) => followers,
            Err(_) => self.listeners.lock().by_workspace.keys().copied().collect(),
        };
        let (hub, change) = (&self, &change);
        let tell_one = |follower| async move {
            let listeners = hub.listeners_of(follower);
            if listeners.is_empty() {
                return;
            }
            match hub.handler.catalogs.get(follower).await {
                Ok(catalog) if !change.everything => {
                    let followed = catalog.as_followed(library, change);
                    hub.tell(at, &listeners, &followed, Some(&catalog)).await;
                }
                _ => listeners.iter().for_each(|listener| listener.assume_all_changed()),
            }
            tokio::task::coop::consume_budget().await;
        };
        stream::iter(followers)
            .for_each_concurrent(FOLLOWERS_AT_ONCE, tell_one)
            .await;
    }
}

impl Subscription {
    /// Takes the baseline readings. After this, a change in the subscribed rows causes a notification too.
    pub async fn settle(&self) {
        // No notification comes for what this node knew already, so the client must not find another node behind on that.
        Box::pin(self.hub.feed.until_known_to_all(self.listener.since)).await;
        // The future is boxed, so that an idle stream does not carry the state of a query.
        Box::pin(
            self.hub
                .take_first_readings(vec![self.listener.interest()], ACKNOWLEDGEMENT_WAIT),
        )
        .await;
    }

    /// Ends the session's older streams on other nodes, through the feed. This stream works even if that write fails.
    pub async fn replace_older_streams(&self) {
        let Listener {
            id, admission, session, ..
        } = &*self.listener;
        let Some(session) = session.clone() else { return };
        if admission.degraded {
            return;
        }
        let (store, workspace) = (self.hub.handler.store.clone(), admission.caller.workspace);
        let change = Change {
            session: Some((session, SessionEvent::Opened(*id))),
            ..Change::default()
        };
        let announcing = tokio::spawn(async move {
            if let Err(error) = store.announce(workspace, change).await {
                tracing::warn!(%error, "cannot tell other nodes of a session's new stream");
            }
        });
        let _ = tokio::time::timeout(NOTIFICATION_WAIT, announcing).await;
    }

    /// Waits for the next event. This is cancel safe: no notification leaves the queue until it is returned.
    pub async fn next(&self) -> StreamEvent {
        let time_left = self.listener.admission.terms.expires_at.map(Timestamp::time_left);
        if time_left == Some(Duration::ZERO) {
            return StreamEvent::Closed;
        }
        tokio::select! {
            biased;
            () = tokio::time::sleep(time_left.unwrap_or_default()), if time_left.is_some() => StreamEvent::Closed,
            event = self.listener.next(&self.hub.authenticator) => event,
            () = self.hub.shutdown.cancelled() => StreamEvent::ShuttingDown,
        }
    }

    pub fn watch(&self, uris: Vec<String>) -> Result<(), RpcError> {
        let watched = self.listener.watched();
        check_uris(
            &self.hub.limits,
            &watched.iter().chain(&uris).map(String::as_str).collect(),
        )?;
        uris.into_iter().for_each(|uri| self.listener.watch(uri));
        Ok(())
    }

    pub fn unwatch(&self, uri: &str) {
        self.listener.unwatch(uri);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let Admission { caller, account, .. } = &self.listener.admission;
        let mut registry = self.hub.listeners.lock();
        if let Some(workspace_listeners) = registry.by_workspace.get_mut(&caller.workspace) {
            workspace_listeners.remove(&self.listener.id);
            if workspace_listeners.is_empty() {
                registry.by_workspace.remove(&caller.workspace);
            }
        }
        if let Some(open @ 2..) = registry.open_by_account.remove(account) {
            registry.open_by_account.insert(*account, open - 1);
        }
    }
}
