//! Requests in flight that a later notification may cancel.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::model::WorkspaceId;

/// Identifies a request by its workspace, the scope of its id (such as a session), and the id as JSON.
type Key = (WorkspaceId, String, String);

#[derive(Default)]
pub struct Calls(Mutex<HashMap<Key, CancellationToken>>);

/// A guard that unregisters a request when it is dropped.
struct Registered<'a>(&'a Calls, Key);

impl Drop for Registered<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}

impl Calls {
    /// Runs the work, or drops it and gives `None` if it is cancelled first.
    pub async fn run<T>(
        &self,
        workspace: WorkspaceId,
        scope: &str,
        request: &str,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let key = (workspace, scope.to_owned(), request.to_owned());
        let token = CancellationToken::new();
        self.0.lock().insert(key.clone(), token.clone());
        let _registered = Registered(self, key);
        token.run_until_cancelled(work).await
    }

    /// Cancels the request, and returns whether it was running on this node.
    pub fn cancel(&self, workspace: WorkspaceId, scope: &str, request: &str) -> bool {
        let token = self
            .0
            .lock()
            .get(&(workspace, scope.to_owned(), request.to_owned()))
            .cloned();
        token.inspect(CancellationToken::cancel).is_some()
    }
}
