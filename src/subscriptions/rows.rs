//! Notifies subscribers of changes in a source's rows. Nothing is installed in a source, so the subscribed rows are
//! polled and their digests compared.

use std::{
    collections::{HashMap, HashSet},
    num::NonZeroU32,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, StreamExt, stream};
use governor::{Quota, RateLimiter};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore},
    task::JoinSet,
};

use super::{
    hub::Hub,
    listener::{Interest, Listener},
    readings::{Reading, SourceWatch},
};
use crate::{auth::Caller, handler::Probe, model::workspace::change::Change, protocol::Notification, store};

/// At most this many reads of a source run at once, which leaves some of its connections to the requests.
const MAX_CONCURRENT_READS: usize = 3;
/// Notifications go out after this many reads, so that the first change need not wait for the last read.
const BATCH_SIZE: usize = 50;
/// The wait after a read is at least this many times what the read took.
const REST_FACTOR: u32 = 4;
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(20).unwrap();

/// One read to make: a probe, and the caller to run it as.
struct ProbeCheck {
    watch: Arc<SourceWatch>,
    caller: Arc<Caller>,
    probe: Probe,
}

impl ProbeCheck {
    fn with_reading<T>(&self, act: impl FnOnce(&mut Reading) -> T) -> T {
        act(self.watch.readings.lock().entry(self.probe.key.clone()).or_default())
    }
}

impl Hub {
    /// Takes the baseline readings, which later ones are compared with. Call it before sending the acknowledgement or
    /// notification that makes a client read, so that no change after that read is missed.
    pub async fn take_first_readings(self: &Arc<Self>, interests: Vec<Interest>, wait: Duration) {
        let (mut checks, mut keys) = (Vec::new(), HashSet::new());
        for interest in interests {
            for probe in self.probes(&interest).await.unwrap_or_default() {
                if keys.insert(probe.key.clone()) {
                    checks.push(self.register(interest.caller.clone(), probe));
                }
            }
        }
        checks.retain(|check| check.with_reading(|reading| reading.fingerprint.is_none() && !reading.must_notify));
        let reading = stream::iter(&checks).for_each_concurrent(MAX_CONCURRENT_READS, |check| async {
            let fingerprint = self.read(check).await;
            check.with_reading(|reading| reading.fingerprint = reading.fingerprint.take().or(fingerprint));
        });
        let _ = tokio::time::timeout(wait, reading).await;
        // Invalidate cached results: one may be older than these readings, and no later comparison would show that.
        let is_fresh = self.invalidate_cached_results(checks.iter().collect()).await.is_ok();
        checks.iter().for_each(|check| {
            check.with_reading(|reading| reading.must_notify |= reading.fingerprint.is_none() || !is_fresh)
        });
    }

    /// Invalidates the cached results of the checked items. This goes through the feed, so that it holds for the next
    /// read on any node.
    async fn invalidate_cached_results(&self, mut cached: Vec<&ProbeCheck>) -> store::Result<()> {
        cached.retain(|check| check.probe.is_cached);
        let Some(first) = cached.first() else { return Ok(()) };
        let change = Change {
            rows_of: cached.iter().map(|check| check.probe.item).collect(),
            ..Change::default()
        };
        self.handler.store.announce(first.watch.workspace, change).await
    }

    async fn probes(&self, interest: &Interest) -> store::Result<Vec<Probe>> {
        if interest.uris.is_empty() && !interest.listings {
            return Ok(Vec::new());
        }
        Ok(self
            .handler
            .begin_watch(&interest.caller)
            .await?
            .probes(&interest.uris, interest.listings))
    }

    /// Registers a probe as wanted, and starts the task that polls its source if none is running.
    fn register(self: &Arc<Self>, caller: Arc<Caller>, probe: Probe) -> ProbeCheck {
        let mut workspaces = self.watched.0.lock();
        let watch = workspaces
            .entry(caller.workspace)
            .or_default()
            .entry(probe.source.clone())
            .or_insert_with(|| {
                let rate = NonZeroU32::from(self.limits.watch_reads);
                let watch = Arc::new(SourceWatch {
                    workspace: caller.workspace,
                    source: probe.source.clone(),
                    readings: Mutex::default(),
                    budget: RateLimiter::direct(
                        Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS)),
                    ),
                    permits: Semaphore::new(MAX_CONCURRENT_READS),
                    wake: Notify::new(),
                });
                tokio::spawn(self.clone().poll_source(watch.clone()));
                watch
            });
        let check = ProbeCheck {
            watch: watch.clone(),
            caller,
            probe,
        };
        check.with_reading(|reading| reading.wanted_at = Some(Instant::now()));
        check
    }

    async fn read(&self, check: &ProbeCheck) -> Option<String> {
        check.watch.budget.until_ready().await;
        let _permit = check.watch.permits.acquire().await;
        let started = Instant::now();
        let fingerprint = self
            .handler
            .begin_watch(&check.caller)
            .await
            .ok()?
            .fingerprint(&check.probe)
            .await;
        check.with_reading(|reading| reading.rest_until = Some(Instant::now() + started.elapsed() * REST_FACTOR));
        fingerprint
    }

    /// Returns the probes that the current listeners have in this source, each with its listener.
    async fn wanted(&self, watch: &SourceWatch) -> store::Result<Vec<(Arc<Listener>, Probe)>> {
        let mut wanted = Vec::new();
        for listener in self.listeners_of(watch.workspace) {
            let probes = self.probes(&listener.interest()).await?.into_iter();
            wanted.extend(
                probes
                    .filter(|probe| probe.source == watch.source)
                    .map(|probe| (listener.clone(), probe)),
            );
            tokio::task::coop::consume_budget().await;
        }
        Ok(wanted)
    }

    /// Polls one source until no listener needs it. Each item's checks run in a task of their own, so a locked table
    /// holds up only its own notifications.
    async fn poll_source(self: Arc<Self>, watch: Arc<SourceWatch>) {
        let pause = Duration::from_millis(self.limits.watch_ms.into());
        // The map holds the items being checked, and for each whether a write has come since its check began.
        let (mut running, mut busy) = (JoinSet::new(), HashMap::<i64, bool>::new());
        let mut next_round = Instant::now() + pause;
        loop {
            let is_woken = tokio::select! {
            () = watch.wake.notified() => true,
            () = tokio::time::sleep_until(next_round.into()) => false,
            Some(Ok(item)) = running.join_next() => if busy.remove(&item) == Some(true) { true } else { continue },
            };
            let round = Instant::now();
            next_round = round + pause;
            let Ok(due) = self.due(&watch, round, is_woken).await else {
                continue;
            };
            if !self.watched.prune(&watch, round) {
                return;
            }
            for (item, checks) in due {
                if let Some(is_outdated) = busy.get_mut(&item) {
                    *is_outdated |= is_woken;
                    continue;
                }
                busy.insert(item, false);
                // Catch a panic, or the item would count as busy for ever and never be checked again.
                let checking = AssertUnwindSafe(self.clone().check_item(watch.clone(), checks));
                running.spawn(checking.catch_unwind().map(move |_| item));
            }
        }
    }

    /// Returns the checks to make now, by item.
    async fn due(
        &self,
        watch: &Arc<SourceWatch>,
        round: Instant,
        is_woken: bool,
    ) -> store::Result<HashMap<i64, Vec<ProbeCheck>>> {
        let (mut due, mut keys) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for (listener, probe) in self
            .wanted(watch)
            .await?
            .into_iter()
            .filter(|(_, probe)| keys.insert(probe.key.clone()))
        {
            let check = ProbeCheck {
                watch: watch.clone(),
                caller: listener.admission.caller.clone(),
                probe,
            };
            check.with_reading(|reading| reading.wanted_at = Some(round));
            if is_woken || check.with_reading(|reading| reading.rest_until <= Some(round)) {
                due.entry(check.probe.item).or_default().push(check);
            }
        }
        Ok(due)
    }

    async fn check_item(self: Arc<Self>, watch: Arc<SourceWatch>, checks: Vec<ProbeCheck>) {
        for batch in checks.chunks(BATCH_SIZE) {
            if let Err(error) = self.compare(&watch, batch).await {
                tracing::warn!(%error, "cannot tell of changed rows; trying again");
            }
        }
    }

    /// Reads each probe again, and notifies the listeners of those whose digest has changed.
    async fn compare(&self, watch: &SourceWatch, checks: &[ProbeCheck]) -> store::Result<()> {
        let mut differing = Vec::new();
        for check in checks {
            let Some(now) = self.read(check).await else {
                // A client that lists meanwhile gets none of these rows, and must be notified when they are back.
                check
                    .with_reading(|reading| reading.must_notify |= check.probe.notification == Notification::Resources);
                continue;
            };
            if check.with_reading(|reading| {
                *reading.fingerprint.get_or_insert_with(|| now.clone()) != now || reading.must_notify
            }) {
                differing.push((check, now));
            }
        }
        if differing.is_empty() {
            return Ok(());
        }
        self.invalidate_cached_results(Vec::from_iter(differing.iter().map(|(check, _)| *check)))
            .await?;
        // Listeners are gathered anew, since one may have come and read the old rows during this round.
        for (listener, probe) in self.wanted(watch).await? {
            if differing.iter().any(|(check, _)| check.probe.key == probe.key) {
                listener.tell(probe.notification);
            }
        }
        for (check, now) in differing {
            check.with_reading(|reading| (reading.fingerprint, reading.must_notify) = (Some(now), false));
        }
        Ok(())
    }
}
