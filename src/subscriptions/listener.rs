//! The state of one open stream: what it subscribes to, and which notifications it has yet to get.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    auth::{Admission, Authenticator, Caller},
    catalog::Catalog,
    feed::Tick,
    model::{
        auth::rights::Grant,
        effort,
        item::kind::Kind,
        limits::Limits,
        skill::{self, tree::NodeKind},
        text::{
            uri,
            uri_template::{RequestedUri, UriTemplate},
        },
        workspace::change::{Change, SessionEvent},
    },
    protocol::{Filter, Notification, RpcError},
};

/// The next event on a subscription's stream.
pub enum StreamEvent {
    Notification(Notification),
    ShuttingDown,
    /// The credential or the session has ended, or the node has lost its store. The client should reconnect.
    Closed,
}

pub(super) struct Listener {
    /// The id is random, so that it differs from those on other nodes.
    pub id: u64,
    pub admission: Admission,
    pub session: Option<String>,
    /// Changes up to this tick came before the listener, which is not notified of them.
    pub since: Tick,
    lists: BTreeSet<Notification>,
    state: Mutex<State>,
    wake: Notify,
}

#[derive(Default)]
struct State {
    /// Maps each subscribed URI, as the client spelt it, to its normalised form.
    uris: BTreeMap<String, String>,
    /// The unsent notifications. They form a set, so a listener that never reads costs no more than its filter.
    pending: BTreeSet<Notification>,
    /// Counts the requests to check the credential again. No notification is sent until `rechecks_done` catches up.
    rechecks_requested: u64,
    rechecks_done: u64,
    closed: bool,
    /// Whether this stream's opening has come through the feed. Any further opening in its session is then newer.
    is_announced: bool,
}

/// A change, prepared once for all its listeners.
pub(super) struct Update<'a> {
    change: &'a Change,
    catalog: Option<&'a Catalog>,
    uris: HashMap<String, Vec<&'a String>>,
    templates: Vec<(UriTemplate, &'a BTreeSet<String>)>,
}

impl<'a> Update<'a> {
    pub fn new(change: &'a Change, catalog: Option<&'a Catalog>) -> Self {
        let mut uris = HashMap::<_, Vec<_>>::new();
        for (written, collections) in &change.uris {
            uris.entry(uri::normalize(written)).or_default().extend(collections);
        }
        let templates = change
            .uri_templates
            .iter()
            .filter_map(|(text, collections)| Some((text.parse().ok()?, collections)));
        Self {
            change,
            catalog,
            uris,
            templates: templates.collect(),
        }
    }

    fn steps_per_byte(&self) -> usize {
        self.templates
            .len()
            .saturating_mul(self.catalog.map_or(1, Catalog::steps_to_resolve_a_byte))
    }

    /// Whether a change of this kind's items shows in that list. Only the library tools name skills.
    fn shows_in(&self, kind: Kind, list: &Notification) -> bool {
        (kind, list) != (Kind::Skill, &Notification::Tools)
            || self
                .catalog
                .is_none_or(|catalog| catalog.workspace.settings.library_tools)
    }

    /// Whether the change affects a URI within a skill: the skill has changed, or a document that it includes. SKILL.md
    /// stands for the whole skill, whose entry has the digests of those documents.
    fn touches_skill(&self, spelling: &str, grant: &Grant) -> bool {
        let Some((name, _)) = skill::uri::parse(spelling) else {
            return false;
        };
        if self
            .change
            .skills
            .get(name)
            .is_some_and(|collections| grant.reaches(collections))
        {
            return true;
        }
        if !self
            .change
            .lists
            .get(&Kind::Resource)
            .is_some_and(|collections| grant.reaches(collections))
        {
            return false;
        }
        let Some(catalog) = self.catalog else { return true };
        let Some((skill, node)) = catalog
            .in_skill(spelling, grant)
            .and_then(|(item, node)| Some((item.definition.skill()?, node)))
        else {
            return false;
        };
        // A document that is gone may be the one that this change took away.
        let has_changed = |name: &str| {
            catalog
                .document(name, grant)
                .and_then(|item| item.definition.address())
                .is_none_or(|address| self.uris.contains_key(&uri::normalize(address)))
        };
        match node.kind {
            NodeKind::File(index) => skill.files[index].document.as_deref().is_some_and(has_changed),
            NodeKind::Manifest | NodeKind::Folder => skill.documents().any(has_changed),
        }
    }

    /// Whether the change affects a subscribed URI, for a caller with this grant.
    fn touches(&self, spelling: &str, normal: &str, grant: &Grant) -> bool {
        // A changed template does not affect a URI that is served by an item of higher precedence.
        let outranked = |changed: &UriTemplate| {
            let winner = self.catalog.and_then(|catalog| catalog.resolve(spelling, grant));
            winner.is_some_and(|winner| {
                winner
                    .plan
                    .template()
                    .is_none_or(|t| t.literal_length() > changed.literal_length())
            })
        };
        let requested_uri = LazyCell::new(|| RequestedUri::new(spelling));
        self.touches_skill(spelling, grant)
            || self
                .uris
                .get(normal)
                .is_some_and(|collections| grant.reaches(collections.iter().copied()))
            || self.templates.iter().any(|(template, collections)| {
                grant.reaches(*collections)
                    && template.matches_requested(&requested_uri).is_some()
                    && !outranked(template)
            })
    }
}

impl Listener {
    pub fn new(admission: Admission, filter: &Filter, session: Option<String>, since: Tick) -> Self {
        // Start with a credential check pending: it may have been revoked between the admission and now.
        let state = Mutex::new(State {
            rechecks_requested: 1,
            ..State::default()
        });
        let listener = Self {
            id: rand::random(),
            admission,
            session,
            since,
            lists: filter.lists(),
            state,
            wake: Notify::new(),
        };
        filter
            .resource_subscriptions
            .iter()
            .for_each(|uri| listener.watch(uri.clone()));
        listener
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.wake.notify_one();
    }

    pub fn watched(&self) -> Vec<String> {
        self.state.lock().uris.keys().cloned().collect()
    }

    pub fn interest(&self) -> Interest {
        Interest {
            caller: self.admission.caller.clone(),
            uris: self.watched(),
            listings: self.lists.contains(&Notification::Resources),
        }
    }

    pub fn tell(&self, notification: Notification) {
        self.update(|state| state.pending.extend([notification]));
    }

    pub fn watch(&self, spelling: String) {
        let normal = uri::normalize(&spelling);
        self.state.lock().uris.insert(spelling, normal);
    }

    pub fn unwatch(&self, spelling: &str) {
        let mut state = self.state.lock();
        state.uris.remove(spelling);
        state.pending.remove(&Notification::Updated(spelling.to_owned()));
    }

    pub fn close(&self) {
        self.update(|state| state.closed = true);
    }

    pub fn assume_all_changed(&self) {
        self.update(|state| {
            state.rechecks_requested += 1;
            state.pending.extend(
                self.lists
                    .iter()
                    .cloned()
                    .chain(state.uris.keys().cloned().map(Notification::Updated)),
            );
        });
    }

    /// Applies the parts of a change that concern this listener's credential and session.
    pub fn apply_access_change(&self, change: &Change) {
        if change.access
            && (change.callers.is_empty() || change.callers.contains(&self.admission.caller.identity.to_string()))
        {
            self.update(|state| state.rechecks_requested += 1);
        }
        match change
            .session
            .as_ref()
            .filter(|(session, _)| Some(session) == self.session.as_ref())
        {
            Some((_, SessionEvent::Subscribed(uri))) => self.watch(uri.clone()),
            Some((_, SessionEvent::Unsubscribed(uri))) => self.unwatch(uri),
            Some((_, SessionEvent::Ended)) => self.close(),
            Some((_, SessionEvent::Opened(id))) if *id == self.id => self.state.lock().is_announced = true,
            Some((_, SessionEvent::Opened(_))) => self.update(|state| state.closed |= state.is_announced),
            Some((_, SessionEvent::Cancelled(_) | SessionEvent::Answered(..))) | None => {}
        }
    }

    /// Queues the notifications that a change causes for this listener.
    pub fn notify(&self, update: &Update<'_>) {
        let grant = &self.admission.caller.grant;
        let visible = update
            .change
            .lists
            .iter()
            .filter(|(_, collections)| grant.reaches(*collections));
        let library_change = update.change.library_tools.then_some(Notification::Tools);
        let lists = visible
            .flat_map(|(kind, _)| {
                Notification::for_lists(*kind)
                    .iter()
                    .filter(|list| update.shows_in(*kind, list))
            })
            .cloned()
            .chain(library_change);
        // Match on a copy, outside the lock: matching can take long, and every change needs the lock.
        let mut uris = if update.uris.is_empty() && update.templates.is_empty() && update.change.skills.is_empty() {
            BTreeMap::new()
        } else {
            self.state.lock().uris.clone()
        };
        let steps = uris
            .keys()
            .map(String::len)
            .sum::<usize>()
            .saturating_mul(update.steps_per_byte());
        effort::without_stalling(steps, || {
            uris.retain(|spelling, normal| update.touches(spelling, normal, grant))
        });
        self.update(|state| {
            state.pending.extend(
                uris.into_keys()
                    .filter(|uri| state.uris.contains_key(uri))
                    .map(Notification::Updated),
            );
            state
                .pending
                .extend(lists.filter(|notification| self.lists.contains(notification)));
        });
    }

    /// Waits for the next notification, first checking the credential again if it may have changed.
    pub async fn next(&self, authenticator: &Authenticator) -> StreamEvent {
        loop {
            let recheck = {
                let mut state = self.state.lock();
                if state.closed {
                    return StreamEvent::Closed;
                }
                let needs_recheck = state.rechecks_requested != state.rechecks_done;
                if !needs_recheck && let Some(notification) = state.pending.pop_first() {
                    return StreamEvent::Notification(notification);
                }
                needs_recheck.then_some(state.rechecks_requested)
            };
            match recheck {
                // The future is boxed, so that an idle stream does not carry the state of a store query.
                Some(requested) if Box::pin(authenticator.still_holds(&self.admission)).await => {
                    self.state.lock().rechecks_done = requested
                }
                Some(_) => return StreamEvent::Closed,
                None => self.wake.notified().await,
            }
        }
    }
}

/// Checks all the URIs that one stream would watch.
pub(super) fn check_uris(limits: &Limits, uris: &BTreeSet<&str>) -> Result<(), RpcError> {
    let limit = limits.max_watched_uris;
    if uris.len() > limit {
        return Err(RpcError::InvalidParams(format!(
            "A stream may watch {limit} URIs (--max-watched-uris)"
        )));
    }
    if uris.iter().any(|uri| uri.len() > uri::MAX_BYTES || uri.contains('\0')) {
        return Err(RpcError::InvalidParams(format!(
            "A watched URI has at most {} bytes, and no NUL",
            uri::MAX_BYTES
        )));
    }
    Ok(())
}

/// The URIs that one caller subscribes to, and whether it also follows templates' listings.
pub struct Interest {
    pub caller: Arc<Caller>,
    pub uris: Vec<String>,
    pub listings: bool,
}
