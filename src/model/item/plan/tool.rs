//! Validates a tool and builds its plan, including the schema of its output.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::{
    elicitation::{self, QuestionPlan},
    headers::{self, MirroredHeader},
    query::{self, QueryPlan},
};
use crate::model::{
    item::definition::{Query, Returns, Tool},
    json::{parameters::Parameters, portable::Aliases, schema::Schema},
    sql::{engine::Engine, signature::Signature},
    text::{placeholder::Text, uri_template::UriTemplate},
    validation::{ValidationError, require},
    workspace::settings,
};

/// A key for the tool's text can be added to an output schema whose root has only these keywords.
const PLAIN_KEYWORDS: [&str; 9] = [
    "$schema",
    "$defs",
    "definitions",
    "type",
    "title",
    "description",
    "properties",
    "required",
    "additionalProperties",
];

#[derive(Debug)]
pub struct ToolPlan {
    pub parameters: Parameters,
    pub aliases: Aliases,
    pub headers: Vec<MirroredHeader>,
    pub questions: Vec<QuestionPlan>,
    pub query: QueryPlan,
    pub writes: bool,
    pub cache_ms: u64,
    pub text: Option<Text>,
    /// The placeholder's name, if `text` is one placeholder and nothing else.
    sole_placeholder: Option<String>,
    pub link: Option<UriTemplate>,
    /// The author's `outputSchema`. An inferred one holds by construction and needs no check.
    pub given_output: Option<Schema>,
}

/// Where a tool's `text` goes in its structured result. It must be there because Claude Code, VS Code and Codex show
/// the model only the structured result.
pub enum TextPlace {
    /// The text is added to the result object under this key.
    Beside(String),
    /// The result is wrapped in an object, with the text under `text` and the result under `value`.
    Wrapped,
}

impl ToolPlan {
    pub fn of(tool: &Tool, query: &Query, engine: Engine) -> Result<Self, ValidationError> {
        let (field, parameters) = match &tool.input_schema {
            Some(schema) => {
                require(
                    tool.parameters.is_empty(),
                    "inputSchema",
                    "give parameters or inputSchema, not both",
                )?;
                ("inputSchema", Parameters::from_schema("inputSchema", schema.clone())?)
            }
            None => ("parameters", Parameters::from_list("parameters", &tool.parameters)?),
        };
        let headers = headers::find(&parameters.schema.json).map_err(|error| error.within(field))?;
        let mut known: HashSet<&str> = parameters.names().collect();
        let questions = elicitation::plan(&tool.ask, &mut known)?;
        let query = QueryPlan::of(query, Returns::Rows, engine, &known)?;

        if query.returns == Returns::Content {
            let given = [
                ("text", tool.text.is_some()),
                ("outputSchema", tool.output_schema.is_some()),
            ];
            given.into_iter().try_for_each(|(field, is_given)| {
                require(!is_given, field, "this has no effect with returns: content")
            })?;
        }
        if let Some(cache_ms) = tool.cache_ms {
            require(!tool.writes, "cacheMs", "the result of a write cannot be reused")?;
            settings::check_ttl("cacheMs", cache_ms)?;
        }
        let claims_read_only = tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) == Some(true);
        require(
            !(tool.writes && claims_read_only),
            "annotations.readOnlyHint",
            "this tool writes",
        )?;
        let output = |schema: &Value| {
            require(
                schema.is_object(),
                "outputSchema",
                "write a schema, as in {type: object}",
            )?;
            Schema::compile(schema.clone()).map_err(|error| error.within("outputSchema"))
        };
        Ok(Self {
            aliases: Aliases::of(parameters.names()),
            headers,
            questions,
            query,
            writes: tool.writes,
            cache_ms: tool.cache_ms.unwrap_or(0),
            text: tool.text.as_deref().map(Text::parse),
            sole_placeholder: tool
                .text
                .as_ref()
                .and_then(|text| Some(text.trim().strip_prefix("{{")?.strip_suffix("}}")?.trim().to_owned())),
            link: tool
                .link
                .as_deref()
                .map(str::parse)
                .transpose()
                .map_err(|error: ValidationError| error.within("link"))?,
            given_output: tool.output_schema.as_ref().map(output).transpose()?,
            parameters,
        })
    }

    pub(super) fn check_columns(&self, columns: &[String]) -> Result<(), ValidationError> {
        self.query.check_columns(columns)?;
        if self.query.returns == Returns::Content {
            query::require_column("returns", "type", columns)?;
        }
        let answers = self.questions.iter().flat_map(|question| question.fields.names());
        let mut known: HashSet<&str> = self.parameters.names().chain(answers).collect();
        known.extend(columns.iter().map(String::as_str));
        if columns.is_empty() {
            known.insert("affected");
        }
        self.text
            .iter()
            .try_for_each(|text| query::check_placeholders("text", text, &known))?;
        match self
            .link
            .iter()
            .flat_map(UriTemplate::variables)
            .find(|(name, _)| !known.contains(name))
        {
            Some((name, _)) => Err(ValidationError::new(
                "link",
                format!("{{{name}}} is neither a column nor a parameter"),
            )),
            None => Ok(()),
        }
    }

    /// Whether `structuredContent` may be other than an object, which revisions before 2026 cannot carry.
    pub fn gives_bare_value(&self, columns: &[String]) -> bool {
        self.query.returns == Returns::Value && !columns.is_empty()
    }

    /// Returns where the tool's text goes in its structured result, or `None` if there is no text to add.
    pub fn text_place(&self, columns: &[String]) -> Option<TextPlace> {
        // A text that only repeats a column adds nothing.
        let shown = if self.gives_bare_value(columns) {
            &columns[..1]
        } else {
            columns
        };
        if self.text.is_none() || self.sole_placeholder.as_ref().is_some_and(|name| shown.contains(name)) {
            return None;
        }
        let given = self.given_output.as_ref().map(|schema| &schema.json);
        // Adding a key could break any other keyword in the author's schema, so such a result is wrapped instead.
        let is_plain = |keyword: &String| PLAIN_KEYWORDS.contains(&keyword.as_str());
        if self.gives_bare_value(columns)
            || given
                .and_then(Value::as_object)
                .is_some_and(|schema| !schema.keys().all(is_plain))
        {
            return Some(TextPlace::Wrapped);
        }
        let mut key = "text".to_owned();
        while (self.query.returns == Returns::Row && columns.contains(&key))
            || given.is_some_and(|schema| schema["properties"].get(&key).is_some())
        {
            key.insert(0, '_');
        }
        Some(TextPlace::Beside(key))
    }

    pub fn output_schema(&self, signature: &Signature) -> Option<Value> {
        let columns = &signature.columns;
        if let Some(given) = &self.given_output {
            return Some(given.json.clone());
        }
        let column = |name: &String| {
            self.query
                .column_types
                .get(name)
                .map_or(signature.type_of(name), |declared| declared.value_type())
                .schema()
        };
        let row = || closed_object(columns.iter().map(|name| (name.clone(), column(name))));
        let field = |name: &str, schema: Value| (name.to_owned(), schema);
        match (self.query.returns, columns.first()) {
            (Returns::Content, _) => None,
            (_, None) => Some(closed_object([field("affected", json!({"type": "integer"}))])),
            (Returns::Value, Some(first)) => Some(column(first)),
            (Returns::Row, _) => Some(row()),
            (Returns::Rows, _) => Some(closed_object([
                field("rows", json!({"type": "array", "items": row()})),
                field("count", json!({"type": "integer"})),
                field("truncated", json!({"type": "boolean"})),
            ])),
        }
    }
}

fn closed_object(properties: impl IntoIterator<Item = (String, Value)>) -> Value {
    let properties: Map<String, Value> = properties.into_iter().collect();
    let required: Vec<&String> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
