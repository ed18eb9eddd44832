//! The sources that are known to be down, so that no list waits for one of them again.

use std::{collections::HashSet, sync::Arc, time::Duration};

use parking_lot::Mutex;

use crate::source::{Sources, Target};

const QUICK_ANSWER: Duration = Duration::from_millis(500);
const TRY_EVERY: Duration = Duration::from_secs(1);
/// After so many tries the next list asks the source itself, so that one which nobody uses is left alone.
const MOST_TRIES: usize = 60;

#[derive(Default)]
pub struct Outages(Mutex<HashSet<Target>>);

impl Outages {
    pub fn is_down(&self, target: &Target) -> bool {
        self.0.lock().contains(target)
    }

    /// The source counts as down until it answers. After a query that was merely slow, it has when this returns.
    pub async fn note(self: &Arc<Self>, target: Target, sources: Arc<Sources>) {
        if !self.0.lock().insert(target.clone()) {
            return;
        }
        let outages = self.clone();
        let trying = tokio::spawn(async move {
            for _ in 0..MOST_TRIES {
                if sources.answers(&target).await {
                    break;
                }
                tokio::time::sleep(TRY_EVERY).await;
            }
            outages.0.lock().remove(&target);
        });
        let _ = tokio::time::timeout(QUICK_ANSWER, trying).await;
    }
}
