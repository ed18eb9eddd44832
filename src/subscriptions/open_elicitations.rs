//! The elicitations whose calls wait on this node for an answer.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

use crate::auth::RateLimitKey;

#[derive(Default)]
pub(super) struct OpenElicitations {
    /// The calls that wait for an answer, by elicitation id. An id is encrypted for one session.
    pub(super) waiting: HashMap<String, oneshot::Sender<Value>>,
    pub(super) by_account: HashMap<RateLimitKey, usize>,
}

/// An elicitation that waits for its answer. Dropping it ends the wait.
pub struct OpenElicitation<'a> {
    pub id: String,
    pub answer: oneshot::Receiver<Value>,
    pub(super) questions: &'a Mutex<OpenElicitations>,
    pub(super) account: RateLimitKey,
}

impl Drop for OpenElicitation<'_> {
    fn drop(&mut self) {
        let mut questions = self.questions.lock();
        questions.waiting.remove(&self.id);
        if let Some(open @ 2..) = questions.by_account.remove(&self.account) {
            questions.by_account.insert(self.account, open - 1);
        }
    }
}
