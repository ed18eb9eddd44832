//! Builds a batch of statements that is sent in one round trip. After one fails, the server skips the rest.

use bytes::{BufMut, BytesMut};
use postgres_protocol::{IsNull, message::frontend};

use super::prepared::{Prepared, StatementName};
use super::render::Parameter;
use crate::source::error::{Result, SourceError};

const UNNAMED: &str = "";

pub struct Batch {
    pub bytes: BytesMut,
    steps: usize,
    /// The index of the statement whose rows are returned.
    pub(super) wanted: Option<usize>,
    /// Some statement was prepared by an earlier batch.
    pub(super) reuses: bool,
}

/// Returns the error for a message that the protocol cannot encode.
pub(super) fn unsendable<E>(_: E) -> SourceError {
    SourceError::Rejected("the statement has too many values, or a NUL character".to_owned())
}

impl Default for Batch {
    fn default() -> Self {
        Self {
            bytes: BytesMut::with_capacity(1024),
            steps: 0,
            wanted: None,
            reuses: false,
        }
    }
}

impl Batch {
    pub fn run(&mut self, sql: &str, parameters: &[Parameter]) -> Result<()> {
        self.parse(UNNAMED, sql, parameters)?;
        self.bind(UNNAMED, parameters)?;
        self.execute()
    }

    /// Adds one of Lectern's own statements, and prepares it only once per connection. `prepared` is `None` behind a
    /// pooler.
    pub fn run_own(
        &mut self,
        prepared: Option<&mut Prepared>,
        name: &str,
        sql: impl FnOnce() -> String,
        parameters: &[Parameter],
    ) -> Result<()> {
        let Some(prepared) = prepared else {
            return self.run(&sql(), parameters);
        };
        self.prepare(name, prepared.own(name).then(sql).as_deref(), parameters)?;
        self.bind(name, parameters)?;
        self.execute()
    }

    /// Adds the statement whose rows the batch returns.
    pub fn fetch(&mut self, kept: Option<StatementName>, sql: &str, parameters: &[Parameter]) -> Result<()> {
        self.wanted = Some(self.steps);
        match &kept {
            Some(StatementName { name, is_new }) => self.prepare(name, is_new.then_some(sql), parameters)?,
            None => self.parse(UNNAMED, sql, parameters)?,
        }
        self.bind(kept.as_ref().map_or(UNNAMED, |kept| &kept.name), parameters)?;
        frontend::describe(b'P', UNNAMED, &mut self.bytes).map_err(unsendable)?;
        self.execute()
    }

    /// Replaces the statement of this name. With `None`, the one that the server has is used again.
    fn prepare(&mut self, name: &str, sql: Option<&str>, parameters: &[Parameter]) -> Result<()> {
        self.reuses |= sql.is_none();
        let Some(sql) = sql else { return Ok(()) };
        frontend::close(b'S', name, &mut self.bytes).map_err(unsendable)?;
        self.parse(name, sql, parameters)
    }

    /// Builds a batch that applies `settings` and asks for the statement's parameters and columns, without running it.
    pub fn describing(sql: &str, types: &[u32], settings: &[(&str, String)]) -> Result<Self> {
        let mut batch = Self::default();
        for (name, value) in settings {
            batch.run(
                "SELECT pg_catalog.set_config($1, $2, true)",
                &[(*name).to_owned(), value.clone()].map(Parameter::untyped),
            )?;
        }
        frontend::parse(UNNAMED, sql, types.iter().copied(), &mut batch.bytes).map_err(unsendable)?;
        frontend::describe(b'S', UNNAMED, &mut batch.bytes).map_err(unsendable)?;
        Ok(batch)
    }

    fn parse(&mut self, name: &str, sql: &str, parameters: &[Parameter]) -> Result<()> {
        frontend::parse(
            name,
            sql,
            parameters.iter().map(|parameter| parameter.oid),
            &mut self.bytes,
        )
        .map_err(unsendable)
    }

    /// Binds the parameters. No format codes are sent, so both parameters and results travel as text.
    fn bind(&mut self, name: &str, parameters: &[Parameter]) -> Result<()> {
        let write = |parameter: &Parameter, bytes: &mut BytesMut| {
            bytes.put_slice(parameter.text.as_deref().unwrap_or_default().as_bytes());
            Ok(if parameter.text.is_some() {
                IsNull::No
            } else {
                IsNull::Yes
            })
        };
        frontend::bind(UNNAMED, name, [], parameters, write, [], &mut self.bytes).map_err(unsendable)
    }

    fn execute(&mut self) -> Result<()> {
        self.steps += 1;
        frontend::execute(UNNAMED, 0, &mut self.bytes).map_err(unsendable)
    }
}
