//! The MCP protocol revisions. Everything that differs between them is decided here.

use serde_json::{Value, json};

use super::{content::Block, method::Method};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revision {
    Nov2024,
    Mar2025,
    Jun2025,
    Nov2025,
    Jul2026,
}

impl Revision {
    pub const ALL: [Self; 5] = [
        Self::Nov2024,
        Self::Mar2025,
        Self::Jun2025,
        Self::Nov2025,
        Self::Jul2026,
    ];
    pub const LATEST: Self = Self::Jul2026;

    pub fn as_str(self) -> &'static str {
        ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"][self as usize]
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|revision| revision.as_str() == text)
    }

    /// Returns the versions to advertise, newest first. 2024-11-05 is left out: it predates Streamable HTTP, so it is
    /// only ever agreed in a handshake.
    pub fn advertised() -> Vec<&'static str> {
        Self::ALL[1..].iter().rev().map(|revision| revision.as_str()).collect()
    }

    /// Negotiates a handshake's revision: the requested one if possible, or else the newest that has handshakes.
    pub fn agreed(requested: &str) -> Self {
        Self::parse(requested)
            .filter(|revision| !revision.is_stateless())
            .unwrap_or(Self::Nov2025)
    }

    /// Whether the revision has no handshake. Its requests carry their own metadata, and its results carry `resultType`
    /// and cache hints and may ask for input.
    pub fn is_stateless(self) -> bool {
        self >= Self::Jul2026
    }

    /// Returns a one-line `curl` command for a POSIX shell that lists an endpoint's prompts.
    pub fn curl_example(self, endpoint: &str, token: Option<&str>) -> String {
        let version = self.as_str();
        let meta = json!({"io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {}});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "prompts/list", "params": {"_meta": meta}});
        let endpoint = endpoint.replace('\'', "%27");
        let authorization = token
            .map(|token| format!(" -H 'Authorization: Bearer {token}'"))
            .unwrap_or_default();
        format!(
            "curl -s '{endpoint}'{authorization} -H 'Content-Type: application/json' \
             -H 'Accept: application/json, text/event-stream' -H 'MCP-Protocol-Version: {version}' \
             -H 'Mcp-Method: prompts/list' -d '{body}'"
        )
    }

    pub fn has_forms(self) -> bool {
        self >= Self::Jun2025
    }

    pub(super) fn has_form_modes(self) -> bool {
        self >= Self::Nov2025
    }

    pub fn has_batches(self) -> bool {
        self <= Self::Mar2025
    }

    pub fn has_method(self, method: Method) -> bool {
        match method {
            Method::Discover | Method::Listen => self.is_stateless(),
            Method::Initialize | Method::Ping | Method::SetLevel | Method::Subscribe | Method::Unsubscribe => {
                !self.is_stateless()
            }
            Method::List(_)
            | Method::Read
            | Method::ReadDirectory
            | Method::Get
            | Method::GetSkill
            | Method::Call
            | Method::Complete => true,
        }
    }

    pub(super) fn not_found_code(self) -> i32 {
        if self.is_stateless() { -32602 } else { -32002 }
    }

    pub(super) fn has_structured_content(self) -> bool {
        self >= Self::Jun2025
    }

    /// Whether structured content that is not an object must travel as `{"value": ...}`.
    pub(super) fn wraps_bare_values(self) -> bool {
        !self.is_stateless()
    }

    pub(super) fn capabilities(self) -> Value {
        let mut capabilities = json!({
            "prompts": {"listChanged": true},
            "resources": {"listChanged": true, "subscribe": true},
            "tools": {"listChanged": true},
            "extensions": {"io.modelcontextprotocol/skills": {"directoryRead": true}},
        });
        if self >= Self::Mar2025 {
            capabilities["completions"] = json!({});
        }
        if !self.is_stateless() {
            capabilities["logging"] = json!({});
        }
        capabilities
    }

    /// Replaces a block with text if this revision lacks its type.
    pub(super) fn shape_block(self, block: Block) -> Block {
        match block {
            Block::ResourceLink(link) if self < Self::Jun2025 => {
                Block::text(format!("{}: {}", link.title.unwrap_or(link.name), link.uri))
            }
            Block::Audio { mime_type, .. } if self < Self::Mar2025 => Block::text(format!(
                "[{mime_type} content, which this client's protocol revision cannot carry]"
            )),
            block => block,
        }
    }

    /// Converts a list entry from the latest revision's shape to this revision's.
    pub(super) fn shape_entry(self, entry: &mut Value, bare_output: bool) {
        if self.is_stateless() {
            return;
        }
        if let Some(schema) = entry.get_mut("outputSchema") {
            if bare_output {
                *schema = wrapped_schema(schema.take());
            }
            schema["type"] = json!("object");
        }
        for schema in ["/inputSchema/properties", "/outputSchema/properties"] {
            // These revisions type each property's schema as an object.
            for property in entry
                .pointer_mut(schema)
                .and_then(Value::as_object_mut)
                .into_iter()
                .flat_map(|p| p.values_mut())
            {
                if let Value::Bool(allowed) = *property {
                    *property = if allowed { json!({}) } else { json!({"not": {}}) };
                }
            }
        }
        if self < Self::Nov2025 {
            remove(entry, &["icons"]);
        }
        if self < Self::Jun2025 {
            remove(entry, &["title", "outputSchema"]);
            entry
                .get_mut("annotations")
                .into_iter()
                .for_each(|annotations| remove(annotations, &["lastModified"]));
            let arguments = entry.get_mut("arguments").and_then(Value::as_array_mut);
            arguments
                .into_iter()
                .flatten()
                .for_each(|argument| remove(argument, &["title"]));
        }
        if self < Self::Mar2025 && entry.get("inputSchema").is_some() {
            remove(entry, &["annotations"]);
        }
    }
}

fn remove(object: &mut Value, keys: &[&str]) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Rewrites local `$ref`s for a schema that moves to `/properties/value`, except those that point to definitions.
fn move_references(schema: &mut Value) {
    if let Some(Value::String(target)) = schema.get_mut("$ref")
        && (target == "#" || target.starts_with("#/"))
        && !["#/$defs/", "#/definitions/"]
            .iter()
            .any(|prefix| target.starts_with(prefix))
    {
        target.insert_str(1, "/properties/value");
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(move_references),
        Value::Array(items) => items.iter_mut().for_each(move_references),
        _ => {}
    }
}

/// Returns the schema of `{"value": ...}`, given the schema of the value.
pub(super) fn wrapped_schema(mut schema: Value) -> Value {
    let mut wrapper = json!({"type": "object", "required": ["value"], "additionalProperties": false});
    // A schema with an id is a root of its own wherever it stands.
    if schema.get("$id").is_some() {
        wrapper["properties"] = json!({"value": schema});
        return wrapper;
    }
    move_references(&mut schema);
    // These keywords move up to the new root, so references to definitions need no rewriting.
    for key in ["$schema", "$defs", "definitions"] {
        if let Some(value) = schema.as_object_mut().and_then(|fields| fields.shift_remove(key)) {
            wrapper[key] = value;
        }
    }
    wrapper["properties"] = json!({"value": schema});
    wrapper
}
