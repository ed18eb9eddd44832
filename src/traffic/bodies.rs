//! Reading a request's body within its sender's share.

use std::{io, time::Duration};

use axum::{
    body::{Body, BodyDataStream, Bytes},
    http::{HeaderMap, header},
};
use futures_util::StreamExt;
use tokio::{
    fs::File,
    io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufWriter},
    time::timeout,
};

use super::{MIB, Traffic, of_party};
use crate::model::{
    fair::{Busy, Party, Permit},
    reason::Reason,
};

/// Bodies up to this size are not counted, since a connection's own buffers are as large.
const UNCOUNTED: usize = 16 * 1024;
const MAX_IN_MEMORY: usize = MIB;
/// A body on disk counts as at least this much. Each has an open file, so a party must not have very many.
const MIN_ON_DISK: usize = 4 * MIB;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const TIME_TO_DISCARD: Duration = Duration::from_secs(2);

/// Why a request's body could not be received.
#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the body is too large")]
    TooLarge,
    #[error("the body took too long to arrive")]
    TooSlow,
    #[error("the body did not arrive whole")]
    Cut,
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error("the body cannot be kept; the server's log says why")]
    Disk,
}

impl BodyError {
    pub fn reason(&self) -> Reason {
        match self {
            Self::TooLarge => Reason::BodyTooLarge,
            Self::TooSlow => Reason::BodyTooSlow,
            Self::Cut => Reason::MalformedRequest,
            Self::Busy(_) => Reason::Busy,
            Self::Disk => Reason::Unavailable,
        }
    }
}

impl From<io::Error> for BodyError {
    fn from(error: io::Error) -> Self {
        tracing::error!(%error, "cannot keep a large request's body in the data directory or the temporary one");
        Self::Disk
    }
}

pub fn declared_length(headers: &HeaderMap) -> Option<usize> {
    headers.get(header::CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

/// Reads and drops the rest of a body for a short time. Closing on a client that is still sending would reset the
/// connection before the client reads the error.
pub fn discard(headers: &HeaderMap, mut chunks: BodyDataStream) {
    if !headers.contains_key(header::EXPECT) {
        tokio::spawn(timeout(TIME_TO_DISCARD, async move {
            while let Some(Ok(_)) = chunks.next().await {}
        }));
    }
}

struct Arriving<'a> {
    chunks: &'a mut BodyDataStream,
    length: usize,
    limit: usize,
    deadline: tokio::time::Instant,
}

impl Arriving<'_> {
    async fn next(&mut self) -> Result<Option<Bytes>, BodyError> {
        let deadline = self.deadline.min(tokio::time::Instant::now() + IDLE_TIMEOUT);
        let chunk = tokio::time::timeout_at(deadline, self.chunks.next())
            .await
            .map_err(|_| BodyError::TooSlow)?;
        let chunk = chunk.transpose().map_err(|_| BodyError::Cut)?;
        self.length += chunk.as_ref().map_or(0, Bytes::len);
        if self.length > self.limit {
            Err(BodyError::TooLarge)
        } else {
            Ok(chunk)
        }
    }
}

impl Traffic {
    /// Reads a request's body within a size and a time limit. The returned permit is for the work on the body, and must
    /// be kept until that work has ended.
    pub async fn receive(
        &self,
        party: Party,
        (headers, body): (&HeaderMap, Body),
        limit: usize,
        time: Duration,
    ) -> Result<(Bytes, Option<Permit>), BodyError> {
        let (mut chunks, deadline) = (body.into_data_stream(), tokio::time::Instant::now() + time);
        let arriving = Arriving {
            chunks: &mut chunks,
            length: 0,
            limit,
            deadline,
        };
        let received = self.read(party, declared_length(headers), arriving).await;
        if matches!(
            received,
            Err(BodyError::TooLarge | BodyError::Busy(_) | BodyError::Disk)
        ) {
            discard(headers, chunks);
        }
        received
    }

    async fn read(
        &self,
        party: Party,
        declared: Option<usize>,
        mut arriving: Arriving<'_>,
    ) -> Result<(Bytes, Option<Permit>), BodyError> {
        let (max_bytes, permit) = match declared {
            Some(length) if length > arriving.limit => return Err(BodyError::TooLarge),
            Some(length) if length > MAX_IN_MEMORY => {
                return Box::pin(self.spool(party, length, Vec::new(), arriving)).await;
            }
            Some(length) if length > UNCOUNTED => {
                (length, Some(Box::pin(self.permit_to_work_on(party, length)).await?))
            }
            _ => (UNCOUNTED, None),
        };
        let mut bytes = Vec::new();
        while bytes.len() <= max_bytes {
            let Some(chunk) = arriving.next().await? else {
                return Ok((bytes.into(), permit));
            };
            bytes.extend_from_slice(&chunk);
        }
        Box::pin(self.spool(party, 0, bytes, arriving)).await
    }

    /// Writes a large body to a temporary file, and loads it once it is complete and there is memory to work on it.
    async fn spool(
        &self,
        party: Party,
        declared: usize,
        start: Vec<u8>,
        mut arriving: Arriving<'_>,
    ) -> Result<(Bytes, Option<Permit>), BodyError> {
        let mut space = of_party(&self.on_disk, party).try_take(party, declared.max(MIN_ON_DISK))?;
        // A node with a Postgres store need not have a data directory. The file has no name, so nothing stays behind.
        let file = tempfile::tempfile_in(&self.directory).or_else(|_| tempfile::tempfile())?;
        let mut file = BufWriter::with_capacity(256 * 1024, File::from_std(file));
        file.write_all(&start).await?;
        while let Some(chunk) = arriving.next().await? {
            space.resize(space.amount().max(arriving.length))?;
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        let mut file = file.into_inner();
        let permit = self.permit_to_work_on(party, arriving.length).await?;
        let mut bytes = Vec::with_capacity(arriving.length);
        file.rewind().await?;
        file.read_to_end(&mut bytes).await?;
        Ok((bytes.into(), Some(permit)))
    }
}
