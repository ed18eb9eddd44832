//! The elicitations whose calls wait on this node for an answer.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;

use crate::auth::Account;

#[derive(Default)]
pub(super) struct Questions {
    /// The calls that wait for an answer, by elicitation id. An id is encrypted for one session.
    pub(super) waiting: HashMap<String, oneshot::Sender<Value>>,
    pub(super) by_account: HashMap<Account, usize>,
}

/// An elicitation that waits for its answer. Dropping it ends the wait.
pub struct OpenQuestion<'a> {
    pub id: String,
    pub answer: oneshot::Receiver<Value>,
    pub(super) questions: &'a Mutex<Questions>,
    pub(super) account: Account,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        let mut questions = self.questions.lock();
        questions.waiting.remove(&self.id);
        if let Some(open @ 2..) = questions.by_account.remove(&self.account) {
            questions.by_account.insert(self.account, open - 1);
        }
    }
}
