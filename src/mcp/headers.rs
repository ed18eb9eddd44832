//! The HTTP headers that mirror a request's body. A proxy may route by them, so they must agree with it.

use axum::http::HeaderMap;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{
    model::{
        item::plan::MirroredHeader,
        json::{coerce, parameters::Arguments},
        validation::quote,
    },
    protocol::{Method, Request, RpcError},
};

pub const VERSION: &str = "MCP-Protocol-Version";
pub const SESSION: &str = "Mcp-Session-Id";

/// Returns the header's value, if it was sent. A repeated header is an error.
pub fn single<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, RpcError> {
    let mut values = headers.get_all(name).iter();
    let Some(value) = values.next() else { return Ok(None) };
    if values.next().is_some() {
        return Err(RpcError::HeaderMismatch(format!("{name} was sent twice")));
    }
    value
        .to_str()
        .map(Some)
        .map_err(|_| RpcError::HeaderMismatch(format!("{name} holds characters that need the base64 form")))
}

/// Returns the header's value, decoded if it has the `=?base64?...?=` form.
fn decoded(headers: &HeaderMap, name: &str) -> Result<Option<String>, RpcError> {
    let Some(value) = single(headers, name)? else {
        return Ok(None);
    };
    let Some(encoded) = value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) else {
        return Ok(Some(value.to_owned()));
    };
    let text = BASE64_STANDARD
        .decode(encoded)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(Some)
        .ok_or_else(|| RpcError::HeaderMismatch(format!("{name} is not valid base64 of UTF-8")))
}

pub fn compare(name: &str, header: Option<&str>, body: &str) -> Result<(), RpcError> {
    match header {
        Some(header) if header == body => Ok(()),
        Some(header) => Err(RpcError::HeaderMismatch(format!(
            "{name} is {} but the body says {}",
            quote(header),
            quote(body)
        ))),
        None => Err(RpcError::HeaderMismatch(format!("the {name} header is missing"))),
    }
}

/// Checks that `Mcp-Method` and `Mcp-Name` agree with the body.
pub fn check_standard(headers: &HeaderMap, request: &Request) -> Result<(), RpcError> {
    compare("Mcp-Method", single(headers, "Mcp-Method")?, &request.method)?;
    let key = match Method::parse(&request.method) {
        Some(Method::Call | Method::Get) => "name",
        Some(Method::Read) => "uri",
        _ => return Ok(()),
    };
    // A body that lacks the name or URI is rejected later, with an error that says so.
    match request.params.get(key).and_then(Value::as_str) {
        Some(named) => compare("Mcp-Name", decoded(headers, "Mcp-Name")?.as_deref(), named),
        None => Ok(()),
    }
}

/// Checks that each `Mcp-Param-*` header agrees with the tool argument that it mirrors.
pub fn check_parameters(
    headers: &HeaderMap,
    mirrored: &[MirroredHeader],
    arguments: &Arguments,
) -> Result<(), RpcError> {
    mirrored.iter().try_for_each(|mirror| {
        let name = format!("Mcp-Param-{}", mirror.name);
        let header = decoded(headers, &name)?;
        let value = mirror.path.split_first().and_then(|(first, rest)| {
            rest.iter()
                .try_fold(arguments.get(first)?, |value, key| value.get(key))
                .filter(|value| !value.is_null())
        });
        match (header, value) {
            (None, None) => Ok(()),
            (Some(_), None) => Err(RpcError::HeaderMismatch(format!(
                "{name} was sent but the arguments have no such value"
            ))),
            // Compare numbers by value, so that 42.0 matches 42.
            (Some(header), Some(value @ Value::Number(_))) => {
                let number =
                    serde_json::from_str::<serde_json::Number>(&header).map(|number| coerce::display(&number.into()));
                compare(&name, Some(&number.unwrap_or(header)), &coerce::display(value))
            }
            (header, Some(value)) => compare(&name, header.as_deref(), &coerce::display(value)),
        }
    })
}
