//! Sends statements to Postgres and reads the responses, within a limit on what is held in memory.

use std::{collections::HashMap, io, time::Duration};

use bytes::{Buf, BytesMut};
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::{
    backend::{DataRowBody, ErrorResponseBody, Header, Message},
    frontend,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    batch::{Batch, unsendable},
    prepared::Prepared,
    values::TextFormat,
};
use crate::{
    net::{Peer, Stream},
    source::{
        error::{BAD_PASSWORD, NO_DATABASE, Result, SourceError, forbidden},
        security::LinkSecurity,
    },
};

const READ_BYTES: usize = 16 * 1024;
/// The size limit for any message other than a row. It is large because an error can repeat a value that was sent.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// Past this many unwanted bytes, a new connection is cheaper than reading on.
const MAX_SKIPPED_BYTES: usize = 1 << 20;

const HBA_DENY: &str = "its pg_hba.conf has no line that lets this user into this database from this machine, with or \
                        without TLS as the address has it";

pub struct Connection {
    pub(super) stream: Box<dyn Stream>,
    pub(super) peer: Peer,
    pub security: LinkSecurity,
    /// The settings from the source's address. They go with each transaction, since a pooler would not keep them.
    pub(super) settings: Vec<(&'static str, String)>,
    /// The process id and secret key that identify this connection in a cancel request.
    pub key: (i32, i32),
    pub(super) known_forms: HashMap<u32, TextFormat>,
    /// The statements prepared so far. It is `None` behind a pooler, where the next transaction may get another server
    /// connection.
    pub(super) prepared: Option<Prepared>,
    pub(super) state: State,
    incoming: BytesMut,
    /// How many bytes of an oversized row remain to be skipped.
    skipping: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Idle,
    /// The connection is in a transaction, or otherwise unfit for the next call.
    Used,
    /// The server has not finished answering.
    Busy,
}

/// The limits on how much of a response is kept in memory.
#[derive(Clone, Copy)]
pub struct RowLimits {
    pub rows: usize,
    pub bytes: usize,
    /// Whether the statement must finish, however much it sends.
    pub to_the_end: bool,
    /// Whether to keep the start of each value when the first row is too large.
    pub cuts: bool,
}

impl RowLimits {
    pub const SMALL: Self = Self {
        rows: 100,
        bytes: 65_536,
        to_the_end: true,
        cuts: false,
    };
}

/// The server's response to one batch or simple query.
#[derive(Default)]
pub struct Response {
    pub parameters: Vec<u32>,
    pub columns: Vec<(String, u32)>,
    pub rows: Vec<DataRowBody>,
    /// If the first row was too large, this replaces `rows`. It has the start of each value, and whether that is all of
    /// it.
    pub cut_row: Vec<Option<(Vec<u8>, bool)>>,
    /// The size in bytes of the rows that were skipped for lack of room.
    pub dropped: usize,
    pub affected: u64,
    pub failure: Option<ServerError>,
}

/// An error that the server reported.
#[derive(Default)]
pub struct ServerError {
    pub code: String,
    pub message: String,
    /// The index of the statement that failed.
    pub step: usize,
    /// The error came while the server was binding the parameters, before the statement ran.
    in_binding: bool,
    pub is_fatal: bool,
}

pub enum Received {
    Message(Message),
    /// A row of this many bytes, which is being skipped.
    Oversized(usize),
}

/// Yields a row's values, with `None` for NULL.
pub fn fields(row: &DataRowBody) -> impl Iterator<Item = Option<&[u8]>> {
    row.ranges()
        .iterator()
        .map_while(|range| range.ok())
        .map(|range| row.buffer().get(range?))
}

impl ServerError {
    /// Parses an error response. Its detail field is left out, since that can show rows that the caller may not see.
    pub fn of(body: &ErrorResponseBody) -> Self {
        let mut failure = Self::default();
        for field in body.fields().iterator().map_while(|field| field.ok()) {
            let text = String::from_utf8_lossy(field.value_bytes());
            match field.type_() {
                b'C' => failure.code = text.into_owned(),
                b'M' => failure.message.insert_str(0, &text),
                b'H' => failure.message.push_str(&format!(". {text}")),
                b'S' | b'V' => failure.is_fatal |= text == "FATAL" || text == "PANIC",
                _ => {}
            }
        }
        failure.message.truncate(failure.message.floor_char_boundary(1000));
        failure
    }

    /// Whether a statement that was prepared earlier may be the cause. A function can deallocate one, and one that no
    /// longer fits a changed table fails before it runs. Class 57 is a timeout or a cancellation.
    pub fn may_be_of_old_statement(&self) -> bool {
        self.code == "26000" || (self.in_binding && !self.code.starts_with("57"))
    }

    pub fn into_error(self, time: Duration) -> SourceError {
        match self.code.as_str() {
            "57014" if self.message.contains("timeout") => SourceError::TimedOut(time),
            "25006" => forbidden(false),
            "28000" if self.message.contains("pg_hba.conf") => HBA_DENY.into(),
            "28P01" | "28000" => SourceError::Unreachable(BAD_PASSWORD.to_owned()),
            "3D000" => SourceError::Unreachable(NO_DATABASE.to_owned()),
            _ if self.is_fatal => SourceError::Unreachable(self.message),
            // Class 22 is a data exception, and class 23 here is a domain's constraint.
            code if self.in_binding && (code.starts_with("22") || code.starts_with("23")) => {
                SourceError::Unfit(self.message)
            }
            _ => SourceError::Rejected(self.message),
        }
    }
}

impl Connection {
    pub fn new(stream: Box<dyn Stream>, peer: Peer, security: LinkSecurity) -> Self {
        let (settings, key, known_forms, prepared, incoming, skipping) = Default::default();
        Self {
            stream,
            peer,
            security,
            settings,
            key,
            known_forms,
            prepared,
            state: State::Busy,
            incoming,
            skipping,
        }
    }

    /// Marks the connection as unfit for reuse.
    pub(super) fn spoil(&mut self) {
        self.state = State::Used;
    }

    pub async fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let mut bytes = BytesMut::new();
        write(&mut bytes).map_err(unsendable)?;
        self.state = State::Busy;
        self.stream.write_all(&bytes).await?;
        Ok(self.stream.flush().await?)
    }

    /// Reads the next message, and skips a row larger than `largest_row`. The future is safe to drop while it waits.
    pub(super) async fn receive(&mut self, largest_row: usize) -> io::Result<Received> {
        loop {
            let skipped = self.skipping.min(self.incoming.len());
            self.incoming.advance(skipped);
            self.skipping -= skipped;
            if let Some(header) = Header::parse(&self.incoming)? {
                let length = header.len().unsigned_abs() as usize + 1;
                match header.tag() {
                    b'D' if length > largest_row => {
                        self.skipping = length;
                        return Ok(Received::Oversized(length));
                    }
                    tag if tag != b'D' && length > MAX_MESSAGE_BYTES => return Err(io::ErrorKind::InvalidData.into()),
                    _ => {}
                }
                if let Some(message) = Message::parse(&mut self.incoming)? {
                    return Ok(Received::Message(message));
                }
            }
            self.incoming.reserve(READ_BYTES);
            if self.stream.read_buf(&mut self.incoming).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    /// Consumes the next `count` bytes of a row that is being skipped, and returns at most the first `max_kept` of
    /// them.
    async fn take_skipped(&mut self, mut count: usize, max_kept: usize) -> io::Result<Vec<u8>> {
        let mut kept = Vec::new();
        self.skipping.checked_sub(count).ok_or(io::ErrorKind::InvalidData)?;
        loop {
            let arrived = self.incoming.split_to(count.min(self.incoming.len()));
            kept.extend_from_slice(&arrived[..arrived.len().min(max_kept - kept.len())]);
            (self.skipping, count) = (self.skipping - arrived.len(), count - arrived.len());
            if count == 0 {
                return Ok(kept);
            }
            self.incoming.reserve(READ_BYTES);
            if self.stream.read_buf(&mut self.incoming).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    /// Reads the start of each value of an oversized row, in little memory. Each value may take half of the remaining
    /// room.
    async fn starts_of_values(&mut self, room: usize) -> io::Result<Vec<Option<(Vec<u8>, bool)>>> {
        const ALWAYS_KEPT: usize = 1024;
        let (mut values, mut room) = (Vec::new(), room.saturating_mul(2));
        // The row's tag and length stand before the number of its values.
        for _ in 0..(&self.take_skipped(7, 7).await?[5..]).get_u16() {
            let Ok(length) = usize::try_from((&self.take_skipped(4, 4).await?[..]).get_i32()) else {
                values.push(None);
                continue;
            };
            let start = self.take_skipped(length, (room / 2).max(ALWAYS_KEPT)).await?;
            room = room.saturating_sub(start.len());
            let is_whole = start.len() == length;
            values.push(Some((start, is_whole)));
        }
        Ok(values)
    }

    pub(super) async fn exchange(&mut self, batch: Batch, room: RowLimits) -> Result<Response> {
        let Batch {
            bytes: statements,
            wanted,
            ..
        } = batch;
        self.send(|bytes| {
            *bytes = statements;
            frontend::sync(bytes);
            Ok(())
        })
        .await?;
        let answer = self.answer(wanted, room).await?;
        if answer.failure.is_some() {
            self.forget_statements();
        }
        Ok(answer)
    }

    pub(super) fn forget_statements(&mut self) {
        self.prepared.iter_mut().for_each(Prepared::forget_statements);
    }

    /// Runs statements that have no parameters in one message, so that a pooler gives them all to one server
    /// connection.
    pub(super) async fn simple(&mut self, sql: &str) -> Result<Response> {
        self.send(|bytes| frontend::query(sql, bytes)).await?;
        self.answer(None, RowLimits::SMALL).await
    }

    async fn answer(&mut self, wanted: Option<usize>, room: RowLimits) -> Result<Response> {
        let (mut answer, mut step, mut bound, mut kept_bytes) = (Response::default(), 0, 0, 0);
        loop {
            let is_wanted = wanted == Some(step);
            let has_room = is_wanted && answer.dropped == 0 && answer.rows.len() < room.rows;
            let message = match self
                .receive(if has_room {
                    room.bytes.saturating_sub(kept_bytes)
                } else {
                    0
                })
                .await?
            {
                Received::Message(message) => message,
                Received::Oversized(length) => {
                    if has_room && room.cuts && answer.rows.is_empty() {
                        answer.cut_row = self.starts_of_values(room.bytes).await?;
                    }
                    answer.dropped += if is_wanted { length } else { 0 };
                    if answer.dropped > MAX_SKIPPED_BYTES && !room.to_the_end && self.knows_all(&answer.columns) {
                        return Ok(answer);
                    }
                    continue;
                }
            };
            match message {
                Message::BindComplete => bound += 1,
                Message::ParameterDescription(body) => answer.parameters = body.parameters().collect()?,
                Message::RowDescription(body) => {
                    answer.columns = body
                        .fields()
                        .map(|field| Ok((field.name().to_owned(), field.type_oid())))
                        .collect()?;
                }
                Message::DataRow(row) => {
                    kept_bytes += row.buffer().len();
                    answer.rows.push(row);
                }
                Message::CommandComplete(body) => {
                    if is_wanted {
                        answer.affected = body
                            .tag()?
                            .rsplit(' ')
                            .next()
                            .and_then(|count| count.parse().ok())
                            .unwrap_or(0);
                    }
                    step += 1;
                }
                Message::ErrorResponse(body) => {
                    let failure = ServerError {
                        step,
                        in_binding: is_wanted && bound == step,
                        ..ServerError::of(&body)
                    };
                    if failure.is_fatal {
                        return Err(failure.into_error(Duration::ZERO));
                    }
                    answer.failure = Some(failure);
                }
                Message::ReadyForQuery(body) => {
                    self.state = if body.status() == b'I' {
                        State::Idle
                    } else {
                        State::Used
                    };
                    if kept_bytes + answer.dropped > 4 * READ_BYTES {
                        // Lets go of the buffer that grew for these rows.
                        self.incoming = BytesMut::from(&self.incoming[..]);
                    }
                    return Ok(answer);
                }
                _ => {}
            }
        }
    }
}
