//! Converts a Toolbox source into a connection URL.

use std::path::Path;

use serde_json::Value;

use super::fields::{Fields, fitting_name};
use crate::{
    formats::importers::{
        file::InputFile,
        found::{ImportedSource, left_out},
    },
    model::{
        json::coerce, reason::Reason, sql::engine::Engine, text::uri::encode_component, validation::ValidationError,
    },
};

pub(super) fn read(name: &str, fields: &mut Fields<'_>, file: &InputFile) -> Result<ImportedSource, ValidationError> {
    let kind = fields.kind();
    let engine = Engine::from_name(&kind)
        .ok_or_else(|| Reason::UnreadableFile.error(format!("Lectern reads sqlite, postgres and mysql, not {kind}")))?;
    let mut remarks = Vec::new();
    let url = if engine.server().is_none() {
        file_url(fields, file)
    } else {
        server_url(engine, fields, &mut remarks)
    };
    remarks.extend(fields.remarks());
    Ok(ImportedSource {
        name: fitting_name(name),
        engine,
        url: fields.unfilled().map_or(url, Err),
        remarks,
    })
}

/// Builds the URL of a SQLite file. Toolbox resolves a relative path from the working directory. People mostly run it
/// in the folder of its configuration, so that folder is tried next.
fn file_url(fields: &mut Fields<'_>, file: &InputFile) -> Result<String, ValidationError> {
    let given = fields
        .text("database")
        .ok_or_else(|| Reason::InvalidField.error("it names no database"))?;
    let path = given
        .strip_prefix("file:")
        .map_or(given.as_str(), |uri| uri.split('?').next().unwrap_or(uri));
    if path == ":memory:" {
        return Err(Reason::InvalidField.error("a database in memory cannot be shared"));
    }
    match file.location.as_deref().and_then(Path::parent) {
        None if Path::new(path).is_relative() => {
            Err(Reason::InvalidField.error("a relative path is followed on the command line only"))
        }
        Some(folder) if !Path::new(path).exists() && folder.join(path).exists() => {
            Ok(format!("sqlite:{}", folder.join(path).display()))
        }
        _ => Ok(format!("sqlite:{path}")),
    }
}

fn server_url(engine: Engine, fields: &mut Fields<'_>, remarks: &mut Vec<String>) -> Result<String, ValidationError> {
    let [host, port, user, password, database] =
        ["host", "port", "user", "password", "database"].map(|key| fields.text(key).unwrap_or_default());
    let (mut options, mut unused) = (Vec::new(), Vec::new());
    for (key, value) in fields
        .take("queryParams")
        .as_ref()
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
    {
        let value = coerce::display(value);
        match (key.as_str(), value.as_str()) {
            (
                "sslmode" | "sslrootcert" | "sslnegotiation" | "options" | "channel_binding" | "target_session_attrs",
                _,
            ) => options.push((key.clone(), value)),
            ("timezone" | "TimeZone" | "time_zone", _) => options.push(("timezone".to_owned(), value)),
            ("tls", mode) => {
                let known = [
                    ("true", "verify-full"),
                    ("skip-verify", "require"),
                    ("preferred", "prefer"),
                    ("false", "disable"),
                ];
                let mode = known
                    .into_iter()
                    .find(|(theirs, _)| *theirs == mode)
                    .map_or("verify-full", |(_, ours)| ours);
                options.push(("sslmode".to_owned(), mode.to_owned()));
            }
            // The search path must be kept, because it decides which table a name refers to.
            ("search_path", _) => options.push((
                "options".to_owned(),
                format!("-c search_path={}", value.replace(' ', "")),
            )),
            _ => unused.push(format!("queryParams.{key}")),
        }
    }
    remarks.extend(left_out(unused.iter().map(String::as_str)));
    let host = match host {
        socket if socket.starts_with('/') => {
            options.push(("host".to_owned(), socket));
            "localhost".to_owned()
        }
        ipv6 if ipv6.contains(':') && !ipv6.starts_with('[') => format!("[{ipv6}]"),
        name => name,
    };
    if format!("{host}{port}").contains(['/', '?', '#', '@']) {
        return Err(Reason::InvalidField.error("its host or its port is not one"));
    }
    let [user, password, database] = [user, password, database].map(|part| String::from_iter(encode_component(&part)));
    let [password, port] = [password, port].map(|part| if part.is_empty() { part } else { format!(":{part}") });
    let query = serde_urlencoded::to_string(options).map_err(|error| Reason::InvalidField.error(error.to_string()))?;
    Ok(format!(
        "{}://{user}{password}@{host}{port}/{database}?{query}",
        engine.as_str()
    ))
}
