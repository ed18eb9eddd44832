//! Opens Postgres connections, and cancels what runs on them.

use std::time::Duration;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use futures_util::FutureExt;
use postgres_protocol::{
    authentication::{
        md5_hash,
        sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256},
    },
    message::{backend::Message, frontend},
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    prepared::Prepared,
    wire::{Connection, Received, ServerError, State},
};
use crate::{
    model::limits::Limits,
    net::{Address, Peer, SessionKind, dial_postgres},
    source::{
        error::{BAD_PASSWORD, Result, SourceError},
        pool::Link,
        security::LinkSecurity,
    },
};

/// A cancel request that arrives before its query has started does nothing, so it is sent again after this long.
const CANCEL_WAIT: Duration = Duration::from_millis(300);

/// Returns a row if any of this user's roles has rights on a table of a Lectern store. A store is recognised by two of
/// its tables.
const REACHES_A_STORE: &str = "
    SELECT 1 FROM pg_class a
    JOIN pg_class b ON b.relnamespace = a.relnamespace AND b.relname = 'workspace_names'
    JOIN pg_class t ON t.relnamespace = a.relnamespace AND t.relkind = 'r' AND t.relname IN (
        'attempts', 'audit', 'bodies', 'change_counter', 'changes', 'client_documents', 'consent_secrets', 'consents',
        'comparisons', 'detailed_uses', 'item_callers', 'model_calls', 'models', 'suggestions',
        'billed_callers', 'billed_storage', 'billed_uses', 'call_batches', 'company_providers', 'dropped_calls',
        'follows', 'leases', 'library_choices', 'moved_passwords',
        'daily_uses', 'domain_joins', 'files', 'form_receipts', 'installation',
        'invitations', 'items', 'known_browsers', 'last_uses',
        'mcp_sessions', 'mcp_subscriptions', 'memberships', 'reset_links', 'setup_links', 'sources',
        'spent_confirmations', 'tokens', 'users', 'versions', 'web_sessions', 'workspace_names', 'workspaces')
    JOIN pg_roles r ON pg_has_role(session_user, r.oid, 'MEMBER')
    WHERE a.relname = 'change_counter' AND (has_any_column_privilege(r.oid, t.oid, 'SELECT, INSERT, UPDATE')
        OR has_table_privilege(r.oid, t.oid, 'DELETE, TRUNCATE'))";

/// Finds extensions and languages that can keep connections or variables in a session, which `DISCARD ALL` does not
/// clear.
const KEEPS_UNDISCARDABLE_STATE: &str = "
    SELECT 1 FROM pg_catalog.pg_extension WHERE extname IN ('dblink', 'pg_variables', 'orafce')
    UNION ALL SELECT 1 FROM pg_catalog.pg_language WHERE lanname NOT IN ('internal', 'c', 'sql', 'plpgsql')";

impl Connection {
    async fn sign_in(&mut self, address: &Address) -> Result<()> {
        let mut settings = vec![
            ("user", &*address.user),
            ("client_encoding", "UTF8"),
            ("application_name", "lectern"),
        ];
        if !address.database.is_empty() {
            settings.push(("database", &*address.database));
        }
        settings.extend(address.options.as_deref().map(|options| ("options", options)));
        self.send(|bytes| frontend::startup_message(settings, bytes)).await?;

        let unreachable = |why: &str| SourceError::Unreachable(why.to_owned());
        let password = || {
            address
                .password
                .as_deref()
                .map(str::as_bytes)
                .ok_or_else(|| unreachable("it needs a password"))
        };
        // A SCRAM exchange stays here until the server has proved that it knows the password too.
        let mut scram: Option<ScramSha256> = None;
        loop {
            let Received::Message(message) = self.receive(0).await? else {
                continue;
            };
            match (message, &mut scram) {
                (Message::AuthenticationCleartextPassword, None) => {
                    let password = password()?;
                    self.send(|bytes| frontend::password_message(password, bytes)).await?;
                }
                (Message::AuthenticationMd5Password(body), None) => {
                    let hash = md5_hash(address.user.as_bytes(), password()?, body.salt());
                    self.send(|bytes| frontend::password_message(hash.as_bytes(), bytes))
                        .await?;
                }
                (Message::AuthenticationSasl(body), None)
                    if body.mechanisms().any(|name| Ok(name == SCRAM_SHA_256))? =>
                {
                    let first = scram
                        .insert(ScramSha256::new(password()?, ChannelBinding::unsupported()))
                        .message();
                    self.send(|bytes| frontend::sasl_initial_response(SCRAM_SHA_256, first, bytes))
                        .await?;
                }
                (Message::AuthenticationSaslContinue(body), Some(exchange)) => {
                    exchange.update(body.data())?;
                    self.send(|bytes| frontend::sasl_response(exchange.message(), bytes))
                        .await?;
                }
                (Message::AuthenticationSaslFinal(body), Some(exchange)) => {
                    exchange.finish(body.data()).map_err(|_| unreachable(BAD_PASSWORD))?;
                    scram = None;
                }
                (Message::BackendKeyData(body), None) => self.key = (body.process_id(), body.secret_key()),
                (Message::AuthenticationOk | Message::ParameterStatus(_), None) | (Message::NoticeResponse(_), _) => {}
                (Message::ReadyForQuery(_), None) => return Ok(()),
                (Message::ErrorResponse(body), _) => {
                    let mut failure = ServerError::of(&body);
                    failure.is_fatal = true;
                    return Err(failure.into_error(Duration::ZERO));
                }
                _ => return Err(unreachable("it asks for another way of signing in than a password")),
            }
        }
    }

    async fn cancel(&mut self, address: &Address) -> Result<()> {
        let (mut stream, _) = dial_postgres(address, &self.peer).await?;
        let mut request = BytesMut::new();
        frontend::cancel_request(self.key.0, self.key.1, &mut request);
        stream.write_all(&request).await?;
        stream.flush().await?;
        // Wait for the server to close the stream, which it does once it has acted. A pooler forgets the request if we
        // close first.
        let _ = stream.read_u8().await;
        Ok(())
    }

    async fn read_until_it_fails(&mut self) {
        while let Ok(received) = self.receive(0).await {
            if matches!(
                received,
                Received::Message(Message::ErrorResponse(_) | Message::ReadyForQuery(_))
            ) {
                return;
            }
        }
    }
}

impl Link for Connection {
    async fn open(address: &Address, peer: &Peer, _: &Limits) -> Result<Self> {
        let (stream, encrypted) = dial_postgres(address, peer).await?;
        let mut connection = Self::new(stream, peer.clone(), LinkSecurity::of(address, peer, encrypted));
        let settings = [("search_path", &address.search_path), ("TimeZone", &address.time_zone)];
        connection.settings = settings
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.clone()?)))
            .collect();
        connection.sign_in(address).await?;
        if !connection.texts(REACHES_A_STORE, &[]).await?.is_empty() {
            let why = "its user can reach Lectern's own tables; use one that has no rights on them";
            return Err(SourceError::Unreachable(why.to_owned()));
        }
        // Detect a pooler: it makes up the cancel key, so the key's process id differs from the real one.
        let process = connection
            .texts("SELECT pg_catalog.pg_backend_pid()", &[])
            .await?
            .concat();
        connection.prepared = (process == [connection.key.0.to_string()]).then(Prepared::default);
        Ok(connection)
    }

    async fn is_of_kind(&mut self, kind: SessionKind) -> Result<bool> {
        let condition = match kind {
            SessionKind::Any => return Ok(true),
            SessionKind::ReadWrite => "pg_catalog.current_setting('transaction_read_only') = 'off'",
            SessionKind::ReadOnly => "pg_catalog.current_setting('transaction_read_only') = 'on'",
            SessionKind::Primary | SessionKind::PreferPrimary => "NOT pg_catalog.pg_is_in_recovery()",
            SessionKind::Standby | SessionKind::PreferStandby => "pg_catalog.pg_is_in_recovery()",
        };
        Ok(!self
            .texts(&format!("SELECT 1 WHERE {condition}"), &[])
            .await?
            .is_empty())
    }

    /// An idle connection receives nothing unless the server has ended it, so it is alive if there is nothing to read.
    async fn is_alive(&mut self) -> bool {
        tokio::task::coop::unconstrained(self.receive(0))
            .now_or_never()
            .is_none()
    }

    fn is_clean(&self) -> bool {
        self.state == State::Idle
    }

    /// This always fails behind a pooler, where there is no telling which server connection a reset would reach.
    async fn hand_over(&mut self) -> bool {
        let Some(prepared) = &mut self.prepared else {
            return false;
        };
        *prepared = Prepared::default();
        if !self
            .texts(KEEPS_UNDISCARDABLE_STATE, &[])
            .await
            .is_ok_and(|found| found.is_empty())
        {
            return false;
        }
        let seed = format!("SELECT pg_catalog.setseed({})", rand::random::<f64>());
        for statement in ["DISCARD ALL", &seed] {
            if !self
                .simple(statement)
                .await
                .is_ok_and(|answer| answer.failure.is_none())
            {
                return false;
            }
        }
        true
    }

    async fn abandon(mut self, address: &Address) {
        while self.state == State::Busy && self.cancel(address).await.is_ok() {
            if tokio::time::timeout(CANCEL_WAIT, self.read_until_it_fails())
                .await
                .is_ok()
            {
                return;
            }
        }
    }
}
