//! Counting a response against its party's share of memory until the client has taken its last byte.

use std::{io, sync::Arc, time::Duration};

use axum::{
    body::{Body, Bytes, HttpBody},
    response::Response,
};
use futures_util::StreamExt;
use parking_lot::Mutex;

use crate::model::fair::{Busy, Party, Permit, Shares};

/// Responses up to this size are not counted: the OS buffers this much at once, whether or not the client reads.
const UNCOUNTED_BYTES: usize = 64 * 1024;
/// A response counts as no more than this, so that a large export leaves its workspace room for others.
const MAX_COUNTED: usize = 64 << 20;
const WAIT: Duration = Duration::from_secs(10);

/// The permits that one request holds for the node's connections and memory.
#[derive(Clone)]
pub struct RequestPermits(Arc<Inner>);

struct Inner {
    leaving: Shares,
    party: Party,
    state: Mutex<RoomState>,
    _request: Permit,
}

#[derive(Default)]
struct RoomState {
    body: Option<Permit>,
    answer: Option<Permit>,
    has_acted: bool,
}

impl std::fmt::Debug for RequestPermits {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.party.fmt(formatter)
    }
}

impl RequestPermits {
    pub(super) fn new(leaving: Shares, party: Party, _request: Permit) -> Self {
        Self(Arc::new(Inner {
            leaving,
            party,
            state: Mutex::default(),
            _request,
        }))
    }

    /// Keeps the permit of the request's body for as long as anything works on the request. `None` releases it.
    pub fn keep_for_body(&self, permit: Option<Permit>) {
        self.0.state.lock().body = permit;
    }

    /// Waits until the response may grow by `bytes`, so that no response is built that cannot be sent.
    pub async fn reserve(&self, bytes: usize) -> Result<(), Busy> {
        if bytes <= UNCOUNTED_BYTES {
            return Ok(());
        }
        if let Some(permit) = &mut self.0.state.lock().answer {
            return permit.resize(permit.amount().saturating_add(bytes).min(MAX_COUNTED));
        }
        let permit = Box::pin(self.0.leaving.take_within(self.0.party, bytes.min(MAX_COUNTED), WAIT)).await?;
        self.0.state.lock().answer = Some(permit);
        Ok(())
    }

    /// Counts the part of a response that is built already, without waiting. Call it before the request waits for the
    /// rest.
    pub fn cover(&self, bytes: usize) -> Result<(), Busy> {
        if bytes <= UNCOUNTED_BYTES {
            return Ok(());
        }
        let mut state = self.0.state.lock();
        let permit = state
            .answer
            .take()
            .map_or_else(|| self.0.leaving.try_take(self.0.party, 0), Ok)?;
        let permit = state.answer.insert(permit);
        permit.resize(permit.amount().max(bytes.min(MAX_COUNTED)))
    }

    /// Records that the request may change something from here on, so that its response is never refused for lack of
    /// room.
    pub fn note_action(&self) {
        self.0.state.lock().has_acted = true;
    }

    fn count(&self, bytes: Bytes) -> Result<Bytes, Busy> {
        if bytes.len() <= UNCOUNTED_BYTES {
            return Ok(bytes);
        }
        let mut state = self.0.state.lock();
        let mut permit = state
            .answer
            .take()
            .map_or_else(|| self.0.leaving.try_take(self.0.party, 0), Ok)?;
        permit
            .resize(bytes.len().min(MAX_COUNTED))
            .or_else(|busy| if state.has_acted { Ok(()) } else { Err(busy) })?;
        Ok(counted(bytes, permit))
    }

    /// Makes the response's body count against the party's share until it is sent. A stream that finds no room for a
    /// large message is cut off.
    pub async fn send(self, response: Response) -> Result<Response, Busy> {
        let length = response.body().size_hint().exact();
        if length.is_some_and(|length| length <= UNCOUNTED_BYTES as u64) {
            return Ok(response);
        }
        let (parts, body) = response.into_parts();
        let body = if length.is_some() {
            self.count(
                Box::pin(axum::body::to_bytes(body, usize::MAX))
                    .await
                    .unwrap_or_default(),
            )?
            .into()
        } else {
            let count =
                move |chunk: Result<Bytes, _>| self.count(chunk.map_err(io::Error::other)?).map_err(io::Error::other);
            Body::from_stream(body.into_data_stream().map(count))
        };
        Ok(Response::from_parts(parts, body))
    }
}

/// Wraps the bytes so that `guard`, such as a permit, is kept until the last part of them is dropped.
pub fn counted(bytes: impl AsRef<[u8]> + Send + 'static, guard: impl Send + 'static) -> Bytes {
    struct Counted<T, G> {
        bytes: T,
        _guard: G,
    }
    impl<T: AsRef<[u8]>, G> AsRef<[u8]> for Counted<T, G> {
        fn as_ref(&self) -> &[u8] {
            self.bytes.as_ref()
        }
    }
    Bytes::from_owner(Counted { bytes, _guard: guard })
}
