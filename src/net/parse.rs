//! Reading a database's URL as libpq, JDBC, SQLAlchemy, Prisma and the Node.js drivers write it.
//!
//! No message here quotes any part of a URL, since a mistyped one can have its password anywhere.

use percent_encoding::percent_decode_str;

use super::address::{Address, SessionKind, Tls};
use crate::model::{reason::Reason, sql::engine::Engine, validation::ValidationError};

const EXAMPLE: &str =
    "write an address such as postgres://user:password@host/database or mysql://user:password@host/database";
pub const ONLY_OPERATOR: &str = "only the installation's operator can name a file or a socket on the server";
const MAX_HOSTS: usize = 8;
/// These URL settings are accepted and ignored. They tune another driver or tag the address, and change nothing about
/// the data or who is trusted.
const IGNORED_SETTINGS: &str = "allowpublickeyretrieval applicationname autoreconnect characterencoding charset \
    clientencoding connecttimeout keepalives keepalivescount keepalivesidle keepalivesinterval logintimeout parsetime \
    pgbouncer pooltimeout preparedstatementcachesize preparethreshold rewritebatchedinserts rewritebatchedstatements \
    sockettimeout sslsni statementcachecapacity statementcachesize supa tcpkeepalive uselibpqcompat useunicode workaround";

/// Says whether the operator gave a URL, and which CA certificate came with it.
#[derive(Clone, Copy, Default)]
pub struct UrlContext<'a> {
    pub operator: bool,
    /// The authority that signed the server's certificate, as PEM.
    pub authority: Option<&'a str>,
}

/// The contents of a database URL.
pub struct ParsedUrl {
    pub engine: Engine,
    /// The user and the host in this address may be empty.
    pub address: Address,
    /// Whether the URL sets the TLS mode. If it does not, `Address::choose_tls` chooses one.
    pub states_tls: bool,
    pub states_port: bool,
    /// The paths of the client's certificate and of its key.
    pub client_certificate: Option<(String, String)>,
}

/// Returns the index of the `@` that ends the credentials. An `@` in the URL's query is part of a value. A `?` in a
/// pasted password starts no query, since no `name=` follows it.
fn end_of_credentials(url: &str) -> Option<usize> {
    let in_query = ["?user=", "&user=", "?password=", "&password="]
        .iter()
        .filter_map(|key| url.find(key))
        .min();
    let starts_query = |at: &usize| {
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c));
        let has_host = url[..*at]
            .rsplit("://")
            .next()
            .is_some_and(|before| before.contains(['@', '/']));
        has_host && url[at + 1..].split_once('=').is_some_and(|(name, _)| is_name(name))
    };
    let query = url.match_indices('?').map(|(at, _)| at).find(starts_query);
    url[..in_query.into_iter().chain(query).min().unwrap_or(url.len())].rfind('@')
}

/// Splits a URL into the text before the password, the password, and the rest. People paste passwords without escaping
/// `@`, `/` and `#`.
pub fn split_password(url: &str) -> Option<(&str, &str, &str)> {
    let before_host = || {
        let (start, at) = (url.find("://").map_or(0, |scheme| scheme + 3), end_of_credentials(url)?);
        Some((start + url.get(start..at)?.find(':')? + 1, at))
    };
    let in_query = || {
        let start = url.find("?password=").or(url.find("&password="))? + "&password=".len();
        Some((start, url[start..].find('&').map_or(url.len(), |length| start + length)))
    };
    let (start, end) = before_host().or_else(in_query)?;
    Some((&url[..start], &url[start..end], &url[end..]))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

pub fn parse(url: &str, origin: UrlContext<'_>) -> Result<ParsedUrl, ValidationError> {
    let (scheme, rest) = url
        .trim()
        .split_once("://")
        .ok_or_else(|| Reason::InvalidField.error(EXAMPLE))?;
    let scheme = scheme.to_ascii_lowercase();
    // SQLAlchemy names its driver after a plus.
    let base_scheme = scheme.trim_start_matches("jdbc:").split('+').next();
    let (engine, rules) = base_scheme
        .and_then(Engine::from_scheme)
        .ok_or_else(|| Reason::InvalidField.error(EXAMPLE))?;
    let (credentials, location) = end_of_credentials(rest).map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
    let (user, password) = credentials
        .split_once(':')
        .map_or((credentials, None), |(user, word)| (user, Some(word)));
    let (location, query) = location.split_once('?').unwrap_or((location, ""));
    let (hosts, database) = location.split_once('/').unwrap_or((location, ""));
    let address = Address {
        user: decoded(user),
        password: password.map(decoded),
        database: decoded(database),
        authority: origin.authority.map(str::to_owned),
        trusted: origin.operator,
        ..Address::default()
    };
    let mut reader = UrlSettings {
        address,
        hosts: decoded(hosts),
        is_mariadb_jdbc: scheme == "jdbc:mariadb",
        ..UrlSettings::default()
    };
    for (index, pair) in query.split('&').filter(|pair| !pair.is_empty()).enumerate() {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let (key, value) = (
            decoded(key),
            if key == "options" {
                decoded(&value.replace('+', " "))
            } else {
                decoded(value)
            },
        );
        if !reader.take(&key, value)? {
            return Err(Reason::InvalidField.error(format!(
                "Lectern does not know setting number {} after the ?; it takes sslmode, sslrootcert, options, schema, \
                 timezone and the others that its page on sources lists",
                index + 1
            )));
        }
    }
    reader.finish(engine, rules.default_port)
}

/// Collects a URL's settings, some of which can only be interpreted once all have been read.
#[derive(Default)]
struct UrlSettings {
    address: Address,
    hosts: String,
    port: Option<u16>,
    is_mariadb_jdbc: bool,
    /// The mode from `sslmode`, which takes precedence over a switch such as `ssl=true`.
    mode: Option<Tls>,
    switched: Option<Tls>,
    /// Some setting has turned certificate verification off.
    skips_check: bool,
    /// The weakest TLS mode that satisfies every setting that demands one.
    min_tls: Option<Tls>,
    certificate: Option<String>,
    key: Option<String>,
    /// Connector/J's time zone setting, which applies to the session only if `forces_zone` is set too.
    driver_zone: Option<String>,
    forces_zone: bool,
}

impl UrlSettings {
    /// Applies one setting of the URL's query, and returns whether the setting is known.
    fn take(&mut self, key: &str, value: String) -> Result<bool, ValidationError> {
        let address = &mut self.address;
        let is_on = !["false", "0", "no", "off"].contains(&value.to_ascii_lowercase().as_str());
        let mut need = |tls| self.min_tls = self.min_tls.max(Some(tls));
        match key.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "user" => address.user = value,
            "password" => address.password = Some(value),
            "dbname" => address.database = value,
            "host" | "socket" | "unixsocket" | "socketpath" => self.hosts = value,
            "hostaddr" => {
                address.host_ip = Some(
                    value
                        .parse()
                        .map_err(|_| Reason::InvalidField.error("hostaddr must be an IP address"))?,
                )
            }
            "port" => self.port = Some(port(&value)?),
            "sslmode" => self.mode = Some(tls_mode(&value)?),
            "ssl" | "tls" => self.switched = Some(tls_switch(&value)?),
            "usessl" if !is_on => self.switched = Some(Tls::Disable),
            "usessl" if self.is_mariadb_jdbc => self.switched = Some(Tls::VerifyFull),
            "usessl" | "requiressl" if is_on => need(Tls::Require),
            "sslaccept" if value == "accept_invalid_certs" => self.skips_check = true,
            "sslaccept" => need(Tls::VerifyFull),
            "verifyservercertificate" | "sslverifycert" if is_on => need(Tls::VerifyCa),
            "verifyservercertificate" | "sslverifycert" => self.skips_check = true,
            "sslverifyidentity" | "sslcheckhostname" if is_on => need(Tls::VerifyFull),
            "trustservercertificate" => self.skips_check = is_on,
            "sslfactory" if value.ends_with(".NonValidatingFactory") => self.skips_check = true,
            "sslfactory" if value.ends_with(".DefaultJavaSSLFactory") => {}
            // Full certificate verification stops the same man-in-the-middle attack as channel binding does.
            "channelbinding" if value == "require" => need(Tls::VerifyFull),
            "requiressl" | "sslverifyidentity" | "sslcheckhostname" | "channelbinding" => {}
            "gssencmode" if value != "require" => {}
            "sslnegotiation" if value == "postgres" => {}
            "sslnegotiation" if value == "direct" => {
                address.direct_tls = true;
                need(Tls::Require);
            }
            "sslrootcert" if value == "system" => {
                address.system_roots = true;
                need(Tls::VerifyFull);
            }
            "sslrootcert" | "sslca" | "sslcert" | "sslkey" if !address.trusted => {
                return Err(Reason::InvalidField.error(ONLY_OPERATOR));
            }
            "sslrootcert" | "sslca" => address.authority = Some(read_certificates(&value)?),
            "sslcert" => self.certificate = Some(value),
            "sslkey" => self.key = Some(value),
            "options" => add_options(address, &value),
            // Prisma's `schema` is one name in its exact spelling, and JDBC's `currentSchema` is a list in SQL syntax.
            "schema" => address.search_path = Some(Engine::Postgres.dialect().quote(&value)),
            "currentschema" | "searchpath" => address.search_path = Some(value),
            "timezone" => address.time_zone = Some(zone(&value)?),
            "servertimezone" | "connectiontimezone" => self.driver_zone = Some(value),
            "forceconnectiontimezonetosession" => self.forces_zone = is_on,
            "targetsessionattrs" | "targetservertype" => address.session_kind = session_kind(&value)?,
            "connectionlimit" => {
                let limit = value.parse().ok().filter(|limit| *limit > 0);
                address.most_connections =
                    Some(limit.ok_or_else(|| Reason::InvalidField.error("connection_limit must be a number from 1"))?);
            }
            other => match key.strip_prefix("options[").and_then(|rest| rest.strip_suffix(']')) {
                Some(name) => add_options(
                    address,
                    &format!("-c {name}={}", value.replace('\\', "\\\\").replace(' ', "\\ ")),
                ),
                None => return Ok(IGNORED_SETTINGS.split_whitespace().any(|known| known == other)),
            },
        }
        Ok(true)
    }

    fn finish(mut self, engine: Engine, default_port: u16) -> Result<ParsedUrl, ValidationError> {
        let (mut address, mut hosts) = (self.address, Vec::new());
        if self.hosts.starts_with('/') {
            if !address.trusted {
                return Err(Reason::InvalidField.error(ONLY_OPERATOR));
            }
            address.socket = Some(std::mem::take(&mut self.hosts));
        }
        for entry in self.hosts.split(',').take(MAX_HOSTS) {
            let (host, own_port) = match entry.rsplit_once(':') {
                Some((host, number)) if !entry.ends_with(']') => (host, Some(port(number)?)),
                _ => (entry, None),
            };
            hosts.push((host.trim_matches(['[', ']']).to_owned(), own_port.or(self.port)));
        }
        let states_port = hosts.iter().any(|(_, port)| port.is_some());
        let mut hosts = hosts
            .into_iter()
            .map(|(host, port)| (host, port.unwrap_or(default_port)));
        (address.host, address.port) = hosts.next().unwrap_or_default();
        address.fallbacks = hosts.collect();

        let client_certificate = self.certificate.clone().zip(self.key);
        // Without `sslkey`, `sslcert` names the CA certificate, as it does in Prisma.
        if client_certificate.is_none()
            && let Some(path) = self.certificate
        {
            address.authority = Some(read_certificates(&path)?);
        }
        if address.authority.is_some() && address.authorities().is_empty() {
            return Err(Reason::InvalidField
                .error("the certificate must be PEM, which starts with -----BEGIN CERTIFICATE-----"));
        }
        let switched = if self.skips_check {
            Some(self.switched.unwrap_or(Tls::Require).min(Tls::Require))
        } else {
            self.switched
        };
        let stated = self.mode.or(switched);
        let implied_by_ca = (address.authority.is_some() && stated != Some(Tls::Disable)).then_some(Tls::VerifyCa);
        address.tls = stated.max(self.min_tls).max(implied_by_ca).unwrap_or_default();
        if let Some(name) = self
            .driver_zone
            .filter(|name| self.forces_zone && name != "SERVER" && name != "LOCAL")
        {
            address.time_zone = Some(zone(&name)?);
        }
        let states_tls = stated.is_some() || self.min_tls >= Some(Tls::VerifyCa);
        Ok(ParsedUrl {
            engine,
            address,
            states_tls,
            states_port,
            client_certificate,
        })
    }
}

fn port(text: &str) -> Result<u16, ValidationError> {
    text.parse()
        .map_err(|_| Reason::InvalidField.error(format!("the port is not a number; {EXAMPLE}")))
}

fn add_options(address: &mut Address, more: &str) {
    address.options = Some(
        address
            .options
            .as_ref()
            .map_or_else(|| more.to_owned(), |options| format!("{options} {more}")),
    );
}

/// Reads a certificate file. Its content is stored rather than its path, so that every node has it.
pub fn read_certificates(path: &str) -> Result<String, ValidationError> {
    std::fs::read_to_string(path)
        .map_err(|error| Reason::InvalidField.error(format!("cannot read the certificate file: {error}")))
}

fn zone(text: &str) -> Result<String, ValidationError> {
    let name = text.trim_matches('\'');
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "/_+-:".contains(c));
    if is_plain {
        Ok(name.to_owned())
    } else {
        Err(Reason::InvalidField.error("timezone is a name such as Europe/Berlin"))
    }
}

/// Parses a TLS mode as Postgres, MySQL or one of their drivers spells it.
fn tls_mode(word: &str) -> Result<Tls, ValidationError> {
    Ok(match word.to_ascii_lowercase().replace('_', "-").as_str() {
        "disable" | "disabled" => Tls::Disable,
        "allow" | "prefer" | "preferred" => Tls::Prefer,
        "require" | "required" | "no-verify" | "skip-verify" | "trust" => Tls::Require,
        "verify-ca" => Tls::VerifyCa,
        "verify-full" | "verify-identity" => Tls::VerifyFull,
        _ => {
            return Err(
                Reason::InvalidField.error("sslmode is one of disable, prefer, require, verify-ca and verify-full")
            );
        }
    })
}

/// Parses the value of `ssl=` or `tls=`. In JDBC and in Node.js, turning TLS on also turns verification on.
fn tls_switch(value: &str) -> Result<Tls, ValidationError> {
    match value.to_ascii_lowercase().as_str() {
        "" | "true" | "1" => Ok(Tls::VerifyFull),
        "false" | "0" => Ok(Tls::Disable),
        word => match serde_json::from_str::<serde_json::Map<_, _>>(value) {
            Ok(options) if options.get("rejectUnauthorized") == Some(&false.into()) => Ok(Tls::Require),
            Ok(_) => Ok(Tls::VerifyFull),
            Err(_) => tls_mode(word),
        },
    }
}

fn session_kind(word: &str) -> Result<SessionKind, ValidationError> {
    Ok(match word.to_ascii_lowercase().replace('-', "").as_str() {
        "any" => SessionKind::Any,
        "readwrite" => SessionKind::ReadWrite,
        "readonly" => SessionKind::ReadOnly,
        "primary" | "master" => SessionKind::Primary,
        "standby" | "secondary" | "slave" => SessionKind::Standby,
        "preferprimary" => SessionKind::PreferPrimary,
        "preferstandby" | "prefersecondary" | "preferslave" => SessionKind::PreferStandby,
        _ => {
            return Err(Reason::InvalidField.error(
                "target_session_attrs is one of any, read-write, read-only, primary, standby and prefer-standby",
            ));
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_read_as_it_was_pasted() {
        for written in ["p@ss/w?rd#1:", "p%40ss%2Fw%3Frd%231%3A"] {
            let urls = [
                format!("PostgreSQL://me:{written}@[::1]:6543/my%20db?sslmode=require"),
                format!("postgres://me:{written}@[::1]:6543/my%20db?application_name=app@node:1"),
                format!("jdbc:postgresql://[::1]:6543/my%20db?user=me&password={written}&sslmode=require"),
            ];
            for url in urls {
                let address = parse(&url, UrlContext::default()).unwrap().address;
                assert_eq!(
                    (address.user.as_str(), address.password.as_deref()),
                    ("me", Some("p@ss/w?rd#1:"))
                );
                assert_eq!(
                    (address.host.as_str(), address.port, address.database.as_str()),
                    ("::1", 6543, "my db")
                );
                assert_eq!(split_password(&url).unwrap().1, written);
            }
        }
    }

    #[test]
    fn a_refusal_never_quotes_the_address() {
        let urls = [
            "postgres://me:secret/db",
            "postgres://me@host:secret/db",
            "postgres://me@host/db?secret",
            "postgres://me@host/db?sslmode=secret",
            "postgres://me@host/db?sslrootcert=/secret",
            "postgres://me@/db?host=/secret",
            "postgres://me@%2Fsecret/db",
            "mysql://me@host/db?socket=/secret",
            "secret://host",
            "host=db password=secret",
        ];
        for url in urls {
            assert!(
                !parse(url, UrlContext::default())
                    .err()
                    .unwrap()
                    .message
                    .contains("secret"),
                "{url}"
            );
        }
    }
}
