//! Sessions of the 2025 revisions. They live in the store, so they work on any node and outlive a restart.

use std::{sync::Arc, time::Duration};

use moka::sync::Cache;

use super::listener::check_uris;
use crate::{
    auth::{Admission, Caller},
    feed::{CacheSubject, Feed, Stamped},
    model::{
        WorkspaceId,
        auth::rights::Identity,
        fair::{Party, Shares, Sizes},
        limits::Limits,
        timestamp::Timestamp,
        workspace::change::SessionEvent,
    },
    protocol::{Revision, RpcError},
    store::{Store, digest, random_text},
};

const MAX_CACHED_SESSIONS: u64 = 100_000;
const PENDING_WRITE_LIMITS: Sizes = Sizes::places(10_000, 1000, 2000);

#[derive(Clone, Debug)]
pub struct Session {
    /// The hash of the id that the client holds.
    pub key: String,
    pub revision: Revision,
    pub accepts_forms: bool,
    /// The name that the client gave itself.
    pub app: Option<Arc<str>>,
    expires_at: Timestamp,
}

pub struct Sessions {
    store: Store,
    feed: Feed,
    limits: Arc<Limits>,
    known: Cache<(WorkspaceId, Identity, String), Stamped<Session>>,
    /// Limits how many sessions may wait to be written to the store.
    unwritten: Shares,
}

fn unknown() -> RpcError {
    RpcError::Refused(404, "Unknown or expired session; initialize again".to_owned())
}

impl Sessions {
    pub fn new(store: Store, feed: Feed, limits: Arc<Limits>) -> Self {
        Self {
            store,
            feed,
            limits,
            known: Cache::new(MAX_CACHED_SESSIONS),
            unwritten: Shares::new(PENDING_WRITE_LIMITS),
        }
    }

    pub fn idle_time(&self) -> Duration {
        Duration::from_secs(self.limits.session_idle_seconds.into())
    }

    /// Returns the time that lies `share` of the idle timeout from now.
    fn expiry_after(&self, share: f64) -> Timestamp {
        Timestamp(Timestamp::now().0 + self.idle_time().mul_f64(share).as_millis() as i64)
    }

    /// Opens a session, and returns the id to give to the client.
    pub async fn open(
        &self,
        caller: &Caller,
        revision: Revision,
        accepts_forms: bool,
        app: Option<Arc<str>>,
    ) -> Result<String, RpcError> {
        let (id, workspace, identity) = (random_text(), caller.workspace, caller.identity);
        let session = Session {
            key: digest(&id),
            revision,
            app,
            accepts_forms,
            expires_at: self.expiry_after(1.0),
        };
        let (mut tenant, stored) = (self.store.tenant(workspace), session.clone());
        let write = async move {
            tenant
                .add_session(
                    &stored.key,
                    &identity.to_string(),
                    (
                        revision.as_str(),
                        accepts_forms,
                        stored.app.as_deref().unwrap_or_default(),
                    ),
                    stored.expires_at,
                )
                .await
        };
        // A handshake must not wait for another workspace's edit. So the write may finish in the background, and this
        // node serves the session from its cache until then.
        let (Some(patience), Ok(permit)) = (
            self.store.patience_for_writer(),
            self.unwritten.try_take(Party::Workspace(workspace), 1),
        ) else {
            write.await?;
            return Ok(id);
        };
        let known = Stamped {
            value: session.clone(),
            read_at: self.feed.now(),
        };
        self.known.insert((workspace, identity, session.key), known);
        let writing = tokio::spawn(async move {
            if let (Err(error), _) = (write.await, permit) {
                tracing::warn!(%error, "cannot keep a session");
            }
        });
        if !patience.is_zero() {
            let _ = tokio::time::timeout(patience, writing).await;
        }
        Ok(id)
    }

    pub async fn find(&self, admission: &Admission, id: &str) -> Result<Session, RpcError> {
        self.renew(admission, digest(id)).await
    }

    /// Looks the session up and extends its expiry. The new expiry is written only now and then, not for each request.
    pub async fn renew(&self, admission: &Admission, key: String) -> Result<Session, RpcError> {
        let caller = &admission.caller;
        let cache_key = (caller.workspace, caller.identity, key.clone());
        let (changed_at, due) = (
            self.feed.changed_at(caller.workspace, CacheSubject::Sessions),
            self.expiry_after(0.9),
        );
        match self.known.get(&cache_key).filter(|known| known.read_at >= changed_at) {
            Some(known) if admission.degraded || known.value.expires_at > due => return Ok(known.value),
            None if admission.degraded => return Err(RpcError::Unavailable),
            _ => {}
        }
        let read_at = self.feed.now();
        let mut tenant = self.store.tenant(caller.workspace);
        let found = tenant.session(&key, &caller.identity.to_string()).await?;
        let found = found.and_then(|(revision, expires_at, accepts_forms, app)| {
            Some(Session {
                key,
                app: (!app.is_empty()).then(|| app.into()),
                revision: Revision::parse(&revision)?,
                accepts_forms,
                expires_at,
            })
        });
        let mut session = found.ok_or_else(unknown)?;
        if session.expires_at <= due {
            session.expires_at = self.expiry_after(1.0);
            tenant.extend_session(&session.key, session.expires_at).await?;
        }
        self.known.insert(
            cache_key,
            Stamped {
                value: session.clone(),
                read_at,
            },
        );
        Ok(session)
    }

    pub async fn subscriptions(&self, caller: &Caller, session: &Session) -> Result<Vec<String>, RpcError> {
        Ok(self.store.tenant(caller.workspace).subscriptions(&session.key).await?)
    }

    /// Stores the event and sends it through the feed, to whichever node holds the session's stream or request.
    pub async fn record(&self, caller: &Caller, session: &Session, event: SessionEvent) -> Result<(), RpcError> {
        // Every node reads the feed, so no caller may put anything large in it.
        if let SessionEvent::Unsubscribed(uri) = &event {
            check_uris(&self.limits, &[uri.as_str()].into())?;
        }
        let mut edit = self.store.edit(caller.workspace, &caller.label).await?;
        if let SessionEvent::Subscribed(uri) = &event {
            edit.session(&session.key, &caller.identity.to_string())
                .await?
                .ok_or_else(unknown)?;
            let watched = edit.subscriptions(&session.key).await?;
            check_uris(&self.limits, &watched.iter().chain([uri]).map(String::as_str).collect())?;
        }
        edit.record_session_event(&session.key, event).await?;
        Ok(edit.commit().await?)
    }
}
