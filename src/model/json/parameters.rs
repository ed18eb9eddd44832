//! The input of a tool, a template or an elicitation: its schema, and the values that a request gives it.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{
    bounded,
    coerce::{self, JsonType},
    schema::{self, Schema},
};
use crate::model::{
    auth::attributes::CALLER_PREFIX,
    item::definition::Parameter,
    reason::Reason,
    text::names,
    validation::{ValidationError, require},
};

pub type Arguments = Map<String, Value>;

/// The JSON Schema keywords that a parameter may use, besides those that start with `$` or `x-`. Rejecting all others
/// catches typos such as `descripton`.
const KEYWORDS: &str = "additionalProperties allOf anyOf const contains contentEncoding contentMediaType contentSchema \
    default dependentRequired dependentSchemas deprecated description else enum enumNames examples exclusiveMaximum \
    exclusiveMinimum format if items maxContains maxItems maxLength maxProperties maximum minContains minItems \
    minLength minProperties minimum multipleOf not oneOf pattern patternProperties prefixItems properties \
    propertyNames readOnly then title unevaluatedItems unevaluatedProperties uniqueItems writeOnly";

#[derive(Debug)]
pub struct Parameters {
    pub schema: Schema,
    /// Each property that a statement may name, with its own schema.
    properties: IndexMap<String, Value>,
}

impl Parameters {
    /// Generates a schema that allows only these parameters. `field` is the list's path in the definition, for errors.
    pub fn from_list(field: &str, list: &[Parameter]) -> Result<Self, ValidationError> {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (index, parameter) in list.iter().enumerate() {
            let at_index = |problem: ValidationError| problem.within(&format!("{field}[{index}]"));
            let property = property_of(parameter).map_err(at_index)?;
            let repeated = properties.insert(parameter.name.clone(), property).is_some();
            require(!repeated, "name", format!("{} appears twice", parameter.name)).map_err(at_index)?;
            if parameter.required != Some(false) && !parameter.keywords.contains_key("default") {
                required.push(parameter.name.as_str());
            }
        }
        let mut json = json!({"type": "object", "properties": properties});
        if !required.is_empty() {
            json["required"] = json!(required);
        }
        json["additionalProperties"] = json!(false);
        Self::from_schema(field, json)
    }

    pub fn from_schema(field: &str, json: Value) -> Result<Self, ValidationError> {
        require(
            json.get("type") == Some(&json!("object")),
            field,
            "the root must say type: object",
        )?;
        let schema = Schema::compile(json).map_err(|error| error.within(field))?;
        let mut properties = IndexMap::new();
        collect_properties(&schema.json, &schema.json, 0, &mut properties);
        properties.keys().try_for_each(|name| check_not_caller(field, name))?;
        Ok(Self { schema, properties })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.properties.keys().map(String::as_str)
    }

    pub fn property(&self, name: &str) -> Option<&Value> {
        self.properties.get(name)
    }

    /// Converts and validates a request's arguments, and fills in defaults. Values of type `number` become floats.
    pub fn accept(&self, given: Arguments) -> Result<Arguments, ValidationError> {
        let root = &self.schema.json;
        let required = |name: &str| {
            root["required"]
                .as_array()
                .is_some_and(|names| names.iter().any(|n| n == name))
        };
        let mut converter = Converter::new(root);
        let present = given
            .into_iter()
            .filter(|(name, value)| !value.is_null() || required(name));
        let converted = present.map(|(name, value)| match self.properties.get(&name) {
            Some(property) => (name, converter.convert(property, value, 0)),
            None => (name, value),
        });
        let candidate = Value::Object(converted.collect());
        if converter.unpacked > bounded::MAX_REQUEST_VALUES {
            return Err(Reason::LimitExceeded.error(format!(
                "their text holds {}",
                bounded::JsonError::TooMany(bounded::MAX_REQUEST_VALUES)
            )));
        }
        self.schema.check(&candidate)?;

        let Value::Object(mut given) = candidate else {
            return Ok(Arguments::new());
        };
        let mut accepted = Arguments::new();
        for (name, property) in &self.properties {
            let default = || {
                property
                    .get("default")
                    .map(|value| Converter::new(root).convert(property, value.clone(), 0))
            };
            let Some(value) = given.swap_remove(name).or_else(default) else {
                continue;
            };
            let value = match declared_type(property) {
                Some(JsonType::Number) => value.as_f64().map_or(value, Value::from),
                Some(JsonType::Integer) if value.is_number() && !value.is_i64() => {
                    return Err(
                        Reason::InvalidField.error(format!("{name}: {value} is too large for a database integer"))
                    );
                }
                _ => value,
            };
            accepted.insert(name.clone(), value);
        }
        Ok(accepted)
    }
}

/// Rejects a name that starts with `caller_`, which is reserved for values from the credential.
pub fn check_not_caller(field: &str, name: &str) -> Result<(), ValidationError> {
    require(
        !name.starts_with(CALLER_PREFIX),
        field,
        format!("{name} is reserved: caller_ values come from the credential"),
    )
}

fn property_of(parameter: &Parameter) -> Result<Value, ValidationError> {
    names::check_identifier("name", &parameter.name)?;
    check_not_caller("name", &parameter.name)?;
    let kind = parameter.kind.unwrap_or_default();
    let mut property = json!({"type": kind});
    for (keyword, value) in &parameter.keywords {
        let known = keyword.starts_with('$') || keyword.starts_with("x-") || KEYWORDS.split(' ').any(|k| k == keyword);
        require(known, keyword, "unknown key; this is not a JSON Schema keyword")?;
        property[keyword] = value.clone();
    }
    if let Some(choices) = &parameter.choices {
        require(!choices.is_empty(), "choices", "give at least one choice")?;
        let (holder, kind) = match kind {
            JsonType::Array => {
                let items = &mut property["items"];
                require(
                    items.is_null() || items.is_object(),
                    "items",
                    "write a schema, as in {type: string}",
                )?;
                let kind = declared_type(items).unwrap_or_default();
                items["type"] = json!(kind);
                (items, kind)
            }
            kind => (&mut property, kind),
        };
        let converted: Result<Value, Value> = choices
            .iter()
            .map(|choice| coerce::towards(choice.clone(), kind))
            .collect();
        holder["enum"] =
            converted.map_err(|choice| ValidationError::new("choices", format!("{choice} does not fit the type")))?;
    }
    // The default is not checked if the property does not compile alone: a `$ref` resolves only in the whole schema.
    if let Some(default) = property.get("default").filter(|default| !default.is_null()).cloned() {
        let default = Converter::new(&property).convert(&property, default, 0);
        if let Ok(schema) = Schema::compile(property.clone()) {
            schema.check(&default).map_err(|error| error.within("default"))?;
        }
        property["default"] = default;
    }
    Ok(property)
}

/// Collects the properties that a schema declares directly, in its branches or through a `$ref`.
fn collect_properties(root: &Value, schema: &Value, depth: usize, found: &mut IndexMap<String, Value>) {
    const MAX_DEPTH: usize = 4;
    for (name, property) in schema
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
    {
        found.entry(name.clone()).or_insert_with(|| {
            let mut merged = schema::dereferenced(root, property).clone();
            if let (Some(merged), Some(own)) = (merged.as_object_mut(), property.as_object()) {
                merged.extend(
                    own.iter()
                        .filter(|(key, _)| *key != "$ref")
                        .map(|(k, v)| (k.clone(), v.clone())),
                );
            }
            merged
        });
    }
    if depth < MAX_DEPTH {
        let lists = ["allOf", "anyOf", "oneOf"]
            .into_iter()
            .filter_map(|key| schema.get(key)?.as_array())
            .flatten();
        let branches = ["then", "else"].into_iter().filter_map(|key| schema.get(key));
        let target = schema.get("$ref").map(|_| schema::dereferenced(root, schema));
        lists
            .chain(branches)
            .chain(target)
            .for_each(|part| collect_properties(root, part, depth + 1, found));
    }
}

/// Returns the type that a schema allows, if there is exactly one apart from null.
pub fn declared_type(schema: &Value) -> Option<JsonType> {
    let name = match schema.get("type")? {
        Value::Array(names) => {
            let mut others = names.iter().filter(|name| *name != "null");
            let (Some(only), None) = (others.next(), others.next()) else {
                return None;
            };
            only
        }
        name => name,
    };
    serde::Deserialize::deserialize(name).ok()
}

/// Converts values towards the types of one schema.
struct Converter<'a> {
    root: &'a Value,
    /// The number of values found so far in JSON that was sent inside strings.
    unpacked: usize,
}

impl<'a> Converter<'a> {
    /// JSON inside a string can hold further such strings, so the parser's own limit does not bound the depth.
    const MAX_DEPTH: usize = 128;

    fn new(root: &'a Value) -> Self {
        Self { root, unpacked: 0 }
    }

    fn convert(&mut self, schema: &Value, value: Value, depth: usize) -> Value {
        let schema = schema::dereferenced(self.root, schema);
        let Some(wanted) = declared_type(schema) else {
            return value;
        };
        if let (Value::String(text), JsonType::Array | JsonType::Object) = (&value, wanted) {
            self.unpacked += bounded::values_in(text.as_bytes());
        }
        if self.unpacked > bounded::MAX_REQUEST_VALUES || depth > Self::MAX_DEPTH {
            return value;
        }
        match coerce::towards(value, wanted) {
            Ok(Value::Array(items)) if schema.get("prefixItems").is_none() => items
                .into_iter()
                .map(|item| self.convert(&schema["items"], item, depth + 1))
                .collect(),
            Ok(Value::Object(fields)) => {
                let converted = fields
                    .into_iter()
                    .map(|(key, value)| (self.convert(&schema["properties"][&key], value, depth + 1), key));
                converted.map(|(value, key)| (key, value)).collect()
            }
            Ok(value) | Err(value) => value,
        }
    }
}
