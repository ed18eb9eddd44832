//! The sources that are known to be down, so that no list waits for one of them again.

use std::{collections::HashSet, sync::Arc, time::Duration};

use parking_lot::Mutex;

use crate::source::{QueryRunner, SourceTarget};

const QUICK_ANSWER: Duration = Duration::from_millis(500);
const TRY_EVERY: Duration = Duration::from_secs(1);
/// Polling stops after this many tries, so that an unused source is left alone. The next list then queries the source
/// itself.
const MAX_TRIES: usize = 60;

#[derive(Default)]
pub struct Outages(Mutex<HashSet<SourceTarget>>);

impl Outages {
    pub fn is_down(&self, target: &SourceTarget) -> bool {
        self.0.lock().contains(target)
    }

    /// Marks the source as down and polls it until it answers. This waits briefly for the polling, so a source whose
    /// query was merely slow is no longer marked on return.
    pub async fn note(self: &Arc<Self>, target: SourceTarget, runner: Arc<QueryRunner>) {
        if !self.0.lock().insert(target.clone()) {
            return;
        }
        let outages = self.clone();
        let polling = tokio::spawn(async move {
            for _ in 0..MAX_TRIES {
                if runner.answers(&target).await {
                    break;
                }
                tokio::time::sleep(TRY_EVERY).await;
            }
            outages.0.lock().remove(&target);
        });
        let _ = tokio::time::timeout(QUICK_ANSWER, polling).await;
    }
}
