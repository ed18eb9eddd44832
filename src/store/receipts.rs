//! The responses to forms that changed something, kept so that a form that is sent twice acts once. Each response is
//! encrypted for its form's key, which only the browser can make again.

use std::cell::Cell;

use super::{Store, error::Result, keys::digest, sql::sql};
use crate::model::timestamp::Timestamp;

const TTL_MINUTES: i64 = 30;

tokio::task_local! {
    static HAS_EDITED: Cell<bool>;
}

/// Runs `work`, and returns its result and whether it committed an edit.
pub async fn noting_edits<T>(work: impl Future<Output = T>) -> (T, bool) {
    HAS_EDITED
        .scope(Cell::new(false), async { (work.await, HAS_EDITED.with(Cell::get)) })
        .await
}

pub(super) fn note_edit() {
    // The flag is absent unless the edit comes from a form, and most do not.
    let _ = HAS_EDITED.try_with(|has_edited| has_edited.set(true));
}

/// The outcome of trying to claim a form.
pub enum Receipt {
    /// The form is new. The calling code may act on it, and must then call `settle_form`.
    Claimed,
    /// Another request has claimed the form and has not finished.
    Pending,
    /// The form was acted on before, and this was the response.
    Answered(Vec<u8>),
}

impl Store {
    pub async fn claim_form(&self, key: &str) -> Result<Receipt> {
        let (hash, now) = (digest(key), Timestamp::now());
        let find = sql("SELECT answer FROM form_receipts WHERE hash = $1 AND expires_at > $2")
            .bind(hash.as_str())
            .bind(now);
        if let Some((sealed,)) = find.optional::<(Option<String>,)>(&mut self.db()).await? {
            return Ok(sealed
                .and_then(|sealed| self.keys.open(key, &sealed))
                .map_or(Receipt::Pending, Receipt::Answered));
        }
        let claim = sql("INSERT INTO form_receipts VALUES ($1, NULL, $3) ON CONFLICT (hash) \
                         DO UPDATE SET answer = NULL, expires_at = $3 WHERE form_receipts.expires_at <= $2");
        let claimed = claim
            .bind(hash.as_str())
            .bind(now)
            .bind(now.plus_minutes(TTL_MINUTES))
            .execute(&mut self.db())
            .await?;
        Ok(if claimed > 0 {
            Receipt::Claimed
        } else {
            Receipt::Pending
        })
    }

    /// Stores the response to a claimed form. Without a response, releases the claim so that the form may be sent
    /// again.
    pub async fn settle_form(&self, key: &str, answer: Option<&[u8]>) -> Result<()> {
        let (hash, sealed) = (digest(key), answer.map(|answer| self.keys.seal(key, answer)));
        let statement = match sealed {
            Some(sealed) => sql("UPDATE form_receipts SET answer = $2 WHERE hash = $1")
                .bind(hash)
                .bind(sealed),
            None => sql("DELETE FROM form_receipts WHERE hash = $1").bind(hash),
        };
        statement.execute(&mut self.db()).await.map(drop)
    }
}
