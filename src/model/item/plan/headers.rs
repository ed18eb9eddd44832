//! `x-mcp-header`: parameters that clients repeat in HTTP headers. Clients drop a tool whose annotations are invalid.

use serde_json::Value;

use crate::model::{
    json::{coerce::JsonType, parameters::declared_type},
    reason::Reason,
    validation::{ValidationError, quote},
};

const KEYWORD: &str = "x-mcp-header";

/// A tool parameter whose value clients repeat in an HTTP header.
#[derive(Debug)]
pub struct MirroredHeader {
    /// The part of the header's name after `Mcp-Param-`.
    pub name: String,
    /// The keys that lead from the arguments to the value.
    pub path: Vec<String>,
}

pub(super) fn find(schema: &Value) -> Result<Vec<MirroredHeader>, ValidationError> {
    let mut found = Vec::new();
    visit(schema, Some(Vec::new()), &mut found)?;
    Ok(found)
}

/// Collects the annotated properties under `schema`. `path` is `None` once the way from the root has passed through any
/// keyword but `properties`.
fn visit(schema: &Value, path: Option<Vec<String>>, found: &mut Vec<MirroredHeader>) -> Result<(), ValidationError> {
    let Value::Object(keywords) = schema else {
        return schema
            .as_array()
            .into_iter()
            .flatten()
            .try_for_each(|part| visit(part, None, found));
    };
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            (KEYWORD, _) => {
                let header = header(schema, value, path.clone())?;
                if found.iter().any(|other| other.name.eq_ignore_ascii_case(&header.name)) {
                    return Err(Reason::InvalidField.error(format!("{KEYWORD} {} appears twice", quote(&header.name))));
                }
                found.push(header);
            }
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    visit(
                        property,
                        path.as_ref()
                            .map(|path| [path.as_slice(), std::slice::from_ref(name)].concat()),
                        found,
                    )?;
                }
            }
            ("default" | "const" | "enum" | "examples", _) => {}
            _ => visit(value, None, found)?,
        }
    }
    Ok(())
}

fn header(schema: &Value, name: &Value, path: Option<Vec<String>>) -> Result<MirroredHeader, ValidationError> {
    let is_token = |name: &&str| {
        !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c))
    };
    let name = name
        .as_str()
        .filter(is_token)
        .ok_or_else(|| Reason::InvalidField.error(format!("{KEYWORD} must be an HTTP header name, such as Region")))?;
    let path = path.filter(|path| !path.is_empty());
    let path = path.ok_or_else(|| {
        Reason::InvalidField.error(format!(
            "{KEYWORD} {} must be on a property that only `properties` lead to",
            quote(name)
        ))
    })?;
    // Clients do not accept a list of types as a primitive type, even if it only adds null.
    match declared_type(schema) {
        Some(JsonType::String | JsonType::Integer | JsonType::Boolean) if schema["type"].is_string() => {
            Ok(MirroredHeader {
                name: name.to_owned(),
                path,
            })
        }
        _ => Err(Reason::InvalidField.error(format!(
            "{KEYWORD} {} must be on a string, an integer or a boolean",
            quote(name)
        ))),
    }
}
