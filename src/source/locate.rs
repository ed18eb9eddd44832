//! Turns the URL of a new source into the location that is stored.

use super::{error::SourceError, sqlite};
use crate::{
    model::{reason::Reason, sql::engine::Engine, validation::ValidationError},
    net::{self, ONLY_OPERATOR, ParsedUrl, SessionKind, UrlContext},
};

/// Checks a source's URL, and returns its engine and the location to store. `allowed` is the operator's list of hosts.
/// No setting comes from the environment or the home directory.
pub async fn locate(
    url: &str,
    origin: UrlContext<'_>,
    allowed: &[String],
) -> Result<(Engine, String), ValidationError> {
    if let Some((_, path)) = url
        .trim_start_matches("jdbc:")
        .split_once(':')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("sqlite"))
    {
        // Only the operator's path is looked up on disk. A tenant could otherwise learn which files exist.
        return match origin.operator {
            true => Ok((Engine::Sqlite, sqlite::locate(path)?)),
            false => Err(Reason::InvalidField.error(format!("{ONLY_OPERATOR}; upload the file instead"))),
        };
    }
    if !url.contains([':', '=']) {
        return Err(Reason::InvalidField
            .error("write an address such as postgres://user:password@host/database, mysql://… or sqlite:PATH"));
    }
    let ParsedUrl {
        engine,
        mut address,
        states_tls,
        client_certificate,
        ..
    } = net::parse::parse(url, origin)?;
    let (needs_database_name, takes_libpq_settings) = engine.server().map_or((false, false), |rules| {
        (rules.needs_database_name, rules.takes_libpq_settings)
    });
    let missing_name = format!("a {} address ends with the database's name", engine.label());
    let has_postgres_settings = address.options.is_some()
        || address.search_path.is_some()
        || address.direct_tls
        || address.session_kind != SessionKind::Any;
    let checks = [
        (
            address.user.is_empty(),
            "the user is missing; write it as in postgres://user:password@host/database",
        ),
        (
            address.host.is_empty() && address.socket.is_none(),
            "the host is missing; write it after the @",
        ),
        (
            client_certificate.is_some(),
            "a source signs in with a password, and not with a certificate",
        ),
        (needs_database_name && address.database.is_empty(), &missing_name),
        (
            !takes_libpq_settings && has_postgres_settings,
            "options, schema, sslnegotiation and target_session_attrs are for Postgres alone",
        ),
    ];
    if let Some((_, message)) = checks.into_iter().find(|(fails, _)| *fails) {
        return Err(Reason::InvalidField.error(message));
    }
    if !states_tls {
        address
            .choose_tls(allowed)
            .await
            .map_err(|why| Reason::SourceUnreachable.error(SourceError::from(why).to_string()))?;
    }
    Ok((
        engine,
        serde_json::to_string(&address).map_err(|error| Reason::InvalidField.error(error.to_string()))?,
    ))
}
