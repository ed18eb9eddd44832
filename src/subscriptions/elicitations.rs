//! Tracks the open elicitations of the 2025 revisions, and routes each answer to the node whose call waits for it.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::oneshot;

use super::{hub::Hub, open_elicitations::OpenElicitation};
use crate::{
    auth::Admission,
    model::{
        WorkspaceId,
        limits::size,
        timestamp::Timestamp,
        workspace::change::{Change, SessionEvent},
    },
    protocol::RpcError,
};

/// The size limit of an answer. Answers can travel through the feed, which every node reads, so they must be small.
const MAX_ANSWER_BYTES: usize = 64 * 1024;
pub const TIME_TO_ANSWER: Duration = Duration::from_secs(15 * 60);

fn context(workspace: WorkspaceId, session: &str) -> String {
    format!("question {} {session}", workspace.0)
}

impl Hub {
    pub fn open_question(&self, admission: &Admission, session: &str) -> Result<OpenElicitation<'_>, RpcError> {
        let id = self.handler.store.keys().seal(
            &context(admission.caller.workspace, session),
            &rand::random::<[u8; 12]>(),
        );
        let (mut questions, limit) = (self.questions.lock(), self.limits.max_streams);
        let open = questions.by_account.entry(admission.account).or_default();
        if *open >= limit {
            return Err(RpcError::Refused(
                429,
                format!("A credential may have {limit} open questions (--max-streams)"),
            ));
        }
        *open += 1;
        let (sender, answer) = oneshot::channel();
        questions.waiting.insert(id.clone(), sender);
        Ok(OpenElicitation {
            id,
            answer,
            questions: &self.questions,
            account: admission.account,
        })
    }

    /// Delivers the answer to the call that waits for it, on any node. An answer to another session's elicitation is
    /// dropped.
    pub async fn pass_answer(
        &self,
        workspace: WorkspaceId,
        session: &str,
        id: String,
        answer: Value,
    ) -> Result<(), RpcError> {
        let (store, text) = (&self.handler.store, answer.to_string());
        if store.keys().open(&context(workspace, session), &id).is_none() {
            return Ok(());
        }
        if text.len() > MAX_ANSWER_BYTES {
            return Err(RpcError::Refused(
                413,
                format!("An answer may have {}", size(MAX_ANSWER_BYTES)),
            ));
        }
        let remembered_until = Timestamp::now().plus_days(1);
        if !self.deliver(&id, answer)
            && store
                .tenant(workspace)
                .spend_confirmation(&id, remembered_until)
                .await?
        {
            let event = SessionEvent::Answered(id.clone(), store.keys().seal(&id, text.as_bytes()));
            store
                .announce(
                    workspace,
                    Change {
                        session: Some((session.to_owned(), event)),
                        ..Change::default()
                    },
                )
                .await?;
        }
        Ok(())
    }

    /// Delivers an encrypted answer that came through the feed, if its call waits on this node.
    pub(super) fn deliver_sealed(&self, id: &str, sealed: &str) {
        let opened = self.handler.store.keys().open(id, sealed);
        self.deliver(
            id,
            opened
                .and_then(|json| serde_json::from_slice(&json).ok())
                .unwrap_or_default(),
        );
    }

    /// Hands the answer to the waiting call, and returns whether the elicitation was open on this node.
    fn deliver(&self, id: &str, answer: Value) -> bool {
        let waiting = self.questions.lock().waiting.remove(id);
        waiting.map(|sender| sender.send(answer)).is_some()
    }
}
