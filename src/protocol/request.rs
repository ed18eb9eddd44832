//! Parses incoming JSON-RPC messages and the parameters of MCP requests.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{error::RpcError, request_id::RequestId};
use crate::model::{
    json::bounded::{self, JsonError},
    validation,
};

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";
const MAX_APP_BYTES: usize = 60;
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

/// Whether the text has the form of W3C Trace Context.
pub fn is_traceparent(text: &str) -> bool {
    let is_hex = |part: &str| part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    text.split('-')
        .map(|part| is_hex(part).then_some(part.len()))
        .eq([2, 32, 16, 2].map(Some))
}

/// A JSON-RPC message from the client.
#[derive(Debug)]
pub enum Message {
    Request(Request),
    Cancelled(RequestId),
    /// The client's response to a request from Lectern, whose ids are strings. An error response has a null value.
    Answer(String, Value),
    /// Any other notification or response.
    Other,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub id: RequestId,
    pub method: String,
    pub params: Map<String, Value>,
}

/// Parses the JSON of a message, or of a batch of messages.
pub fn read_json(text: &[u8]) -> Result<Value, RpcError> {
    bounded::read(text, bounded::MAX_REQUEST_VALUES).map_err(|unread| match unread {
        JsonError::TooMany(_) => RpcError::Refused(413, format!("The request holds {unread}")),
        JsonError::Invalid(error) => RpcError::Parse(error.to_string()),
    })
}

impl Message {
    /// Parses one message. An error comes with the request's id, if it had a readable one.
    pub fn from_value(value: Value) -> Result<Self, (Option<RequestId>, RpcError)> {
        let invalid =
            |id: &Option<RequestId>, message: &str| (id.clone(), RpcError::InvalidRequest(message.to_owned()));
        let Value::Object(mut fields) = value else {
            return Err(invalid(&None, "send one JSON-RPC message"));
        };
        let id = fields.get("id").and_then(RequestId::from_value);
        if fields.get("jsonrpc").is_none_or(|version| version != "2.0") {
            return Err(invalid(&id, "jsonrpc must be \"2.0\""));
        }
        let method = match fields.swap_remove("method") {
            Some(Value::String(method)) => method,
            None if fields.contains_key("result") || fields.contains_key("error") => {
                let Some(Value::String(id)) = fields.swap_remove("id") else {
                    return Ok(Self::Other);
                };
                return Ok(Self::Answer(id, fields.swap_remove("result").unwrap_or_default()));
            }
            _ => return Err(invalid(&id, "method must be a string")),
        };
        let params = match fields.swap_remove("params") {
            Some(Value::Object(params)) => params,
            None | Some(Value::Null) => Map::new(),
            Some(_) => return Err(invalid(&id, "params must be an object")),
        };
        match id {
            Some(id) => Ok(Self::Request(Request { id, method, params })),
            None if fields.contains_key("id") => Err(invalid(&None, "id must be a short string or an integer")),
            None if method == "notifications/cancelled" => Ok(params
                .get("requestId")
                .and_then(RequestId::from_value)
                .map_or(Self::Other, Self::Cancelled)),
            None => Ok(Self::Other),
        }
    }
}

impl Request {
    fn meta(&self, key: &str) -> Option<&Value> {
        self.params.get("_meta")?.get(key)
    }

    /// Whether the request names its own protocol version, rather than relying on a handshake.
    pub fn has_metadata(&self) -> bool {
        self.meta(VERSION_KEY).is_some()
    }

    /// Returns the protocol version that the metadata names. It fails if a required metadata field is missing.
    pub fn declared_version(&self) -> Result<&str, RpcError> {
        let missing = |key: &str, kind: &str| RpcError::Malformed(format!("params._meta needs {key}, as {kind}"));
        let version = self
            .meta(VERSION_KEY)
            .and_then(Value::as_str)
            .ok_or_else(|| missing(VERSION_KEY, "a string"))?;
        self.meta(CAPABILITIES_KEY)
            .filter(|value| value.is_object())
            .ok_or_else(|| missing(CAPABILITIES_KEY, "an object"))?;
        Ok(version)
    }

    /// Whether the client can show elicitation forms, going by the metadata or by the parameters of `initialize`. An
    /// empty `elicitation` capability means that it can.
    pub fn accepts_forms(&self) -> bool {
        let in_handshake = || {
            if self.method == "initialize" {
                self.params.get("capabilities")
            } else {
                None
            }
        };
        let modes = self
            .meta(CAPABILITIES_KEY)
            .or_else(in_handshake)
            .and_then(|capabilities| capabilities.get("elicitation")?.as_object());
        modes.is_some_and(|modes| modes.is_empty() || modes.contains_key("form"))
    }

    /// Returns the name that the client gives itself, in the metadata or in the parameters of `initialize`.
    pub fn app(&self) -> Option<Arc<str>> {
        let client = self
            .meta(CLIENT_KEY)
            .or_else(|| self.params.get("clientInfo").filter(|_| self.method == "initialize"))?;
        let name = client["title"].as_str().or(client["name"].as_str())?.trim();
        let name = &name[..name.floor_char_boundary(MAX_APP_BYTES)];
        (!name.is_empty() && !name.contains(char::is_control)).then(|| name.into())
    }

    pub fn traceparent(&self) -> Option<&str> {
        self.meta("traceparent")?.as_str().filter(|text| is_traceparent(text))
    }

    pub fn tracestate(&self) -> Option<&str> {
        self.meta("tracestate")?.as_str()
    }

    /// Returns the name of the tool or the prompt that is asked for, if it could be one.
    pub fn item_name(&self) -> Option<&str> {
        self.params
            .get("name")?
            .as_str()
            .filter(|name| crate::model::text::names::is_name(name))
    }

    pub fn progress_token(&self) -> Option<RequestId> {
        self.meta("progressToken").and_then(RequestId::from_value)
    }

    /// Takes one parameter. An absent one reads as null, so `T` may be an `Option`.
    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<T, RpcError> {
        let value = self.params.swap_remove(key).unwrap_or_default();
        let absent = value.is_null();
        validation::read(value).map_err(|problem| {
            RpcError::InvalidParams(if absent {
                format!("{key} is required")
            } else {
                problem.within(key).to_string()
            })
        })
    }

    /// Does what `take` does for an optional object, without building it a second time.
    fn take_object(&mut self, key: &str) -> Result<Map<String, Value>, RpcError> {
        match self.params.get_mut(key) {
            None => Ok(Map::new()),
            Some(Value::Object(fields)) => Ok(std::mem::take(fields)),
            Some(_) => Ok(self.take::<Option<_>>(key)?.unwrap_or_default()),
        }
    }

    pub fn take_invocation(&mut self) -> Result<Invocation, RpcError> {
        Ok(Invocation {
            name: self.take("name")?,
            arguments: self.take_object("arguments")?,
            responses: self.take_object("inputResponses")?,
            state: self.take("requestState")?,
        })
    }

    pub fn take_completion(&mut self) -> Result<Completion, RpcError> {
        #[derive(Deserialize)]
        struct Typed {
            name: String,
            value: String,
        }
        #[derive(Default, Deserialize)]
        struct Context {
            #[serde(default)]
            arguments: BTreeMap<String, String>,
        }
        let target = self.take("ref")?;
        let Typed { name, value } = self.take("argument")?;
        let context = self.take::<Option<Context>>("context")?.unwrap_or_default().arguments;
        Ok(Completion {
            target,
            argument: name,
            typed: value,
            context,
        })
    }
}

/// The parameters of `prompts/get` and `tools/call`.
#[derive(Debug, Default)]
pub struct Invocation {
    pub name: String,
    pub arguments: Map<String, Value>,
    pub responses: Map<String, Value>,
    pub state: Option<String>,
}

/// The parameters of `completion/complete`.
#[derive(Debug)]
pub struct Completion {
    pub target: CompletionTarget,
    pub argument: String,
    pub typed: String,
    pub context: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "type")]
pub enum CompletionTarget {
    #[serde(rename = "ref/prompt")]
    Prompt { name: String },
    #[serde(rename = "ref/resource")]
    Template { uri: String },
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::protocol::{Outcome, Revision, ToolResult};

    fn any_json() -> impl Strategy<Value = Value> {
        prop_oneof![
            prop::sample::select(vec![
                json!(null),
                json!(true),
                json!(1.5),
                json!([]),
                json!({}),
                json!(u64::MAX)
            ]),
            any::<i64>().prop_map(Value::from),
            "(?s).{0,8}".prop_map(Value::from),
        ]
    }

    proptest! {
        #[test]
        fn an_envelope_is_a_request_only_when_well_formed_and_its_id_comes_back(
            version in prop_oneof![Just(json!("2.0")), any_json()],
            id in any_json(),
            method in any_json(),
            params in any_json(),
            revision in prop::sample::select(Revision::ALL.to_vec()),
        ) {
            let has_id = id.is_string() || id.is_i64() || id.is_u64();
            let is_sound = version == "2.0" && has_id && method.is_string() && (params.is_object() || params.is_null());
            let response = match Message::from_value(json!({"jsonrpc": version, "id": id, "method": method, "params": params})) {
                Ok(Message::Request(request)) => Outcome::Tool(ToolResult::error(request.method)).response(&request.id, revision),
                Ok(other) => return Err(TestCaseError::fail(format!("a message with an id was taken for {other:?}"))),
                Err((id, error)) => error.response(id.as_ref(), revision),
            };
            prop_assert!(!response.contains('\n'));
            let response: Value = serde_json::from_str(&response).unwrap();
            prop_assert_eq!(response.get("id"), has_id.then_some(&id));
            prop_assert_eq!(response.pointer("/result/content/0/text"), is_sound.then_some(&method));
            prop_assert_eq!(response.get("error").is_some(), !is_sound);
        }
    }
}
