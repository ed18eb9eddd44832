//! Rewrites a tool's input schema into a form that the main clients accept. They reject much that JSON Schema allows,
//! and one such tool can make every request of a conversation fail. Arguments are still checked against the author's
//! own schema.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{parameters::Arguments, schema};
use crate::model::text::names;

/// Anthropic's and OpenAI's APIs reject these keywords at the root of a schema.
const NOT_AT_ROOT: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "enum", "const", "$ref"];
/// The keywords whose schemas describe the same value as the one that holds them.
const IN_PLACE_KEYWORDS: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const SUBSCHEMA_KEYWORDS: [&str; 7] = [
    "items",
    "prefixItems",
    "contains",
    "additionalItems",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
];
const SCHEMA_MAP_KEYWORDS: [&str; 6] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
];
const MAX_DEPTH: usize = 4;

/// The published name of each parameter whose own name Anthropic's API rejects.
#[derive(Debug, Default)]
pub struct Aliases(IndexMap<String, String>);

fn is_portable(name: &str) -> bool {
    names::is_name(&name.replace('.', "_"))
}

fn in_ascii(name: &str) -> String {
    let spelled = [
        ("ä", "ae"),
        ("ö", "oe"),
        ("ü", "ue"),
        ("ß", "ss"),
        ("æ", "ae"),
        ("œ", "oe"),
        ("ø", "o"),
        ("ł", "l"),
        ("ı", "i"),
    ];
    let name = spelled
        .into_iter()
        .fold(name.to_owned(), |name, (letter, ascii)| name.replace(letter, ascii));
    let plain = String::from_iter(name.nfkd().filter(|c| !is_combining_mark(*c)));
    let mut ascii = Vec::from_iter(plain.split(|c| !names::is_name_char(c)).filter(|word| !word.is_empty())).join("_");
    ascii.truncate(names::MAX_NAME_CHARS - 8);
    if ascii.contains(|c: char| c.is_ascii_alphabetic()) {
        ascii
    } else {
        "parameter".to_owned()
    }
}

impl Aliases {
    pub fn of<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let (portable, unportable): (Vec<_>, Vec<_>) = names.partition(|name| is_portable(name));
        let mut taken: std::collections::HashSet<String> = portable.into_iter().map(str::to_owned).collect();
        let alias = |(index, name): (usize, &str)| {
            let mut alias = in_ascii(name);
            while !taken.insert(alias.clone()) {
                alias = format!("{alias}_{}", index + 1);
            }
            (name.to_owned(), alias)
        };
        Self(unportable.into_iter().enumerate().map(alias).collect())
    }

    /// Renames arguments from their published names to the author's. A client may also send the author's names.
    pub fn resolve(&self, arguments: &mut Arguments) {
        for (name, alias) in &self.0 {
            if let Some(value) = arguments.shift_remove(alias) {
                arguments.insert(name.clone(), value);
            }
        }
    }

    /// Appends to a validation error the published name of each parameter that it mentions.
    pub fn explain(&self, error: String) -> String {
        let named = self.0.iter().filter(|(name, _)| error.contains(name.as_str()));
        let notes = String::from_iter(named.map(|(name, alias)| format!("; send {name} as {alias}")));
        error + &notes
    }

    fn apply(&self, schema: &mut Value) {
        let published = |name: &str| self.0.get(name).map_or(name, String::as_str).to_owned();
        let rename_all = |names: &mut Value| {
            for name in names.as_array_mut().into_iter().flatten() {
                *name = name.as_str().map_or(Value::Null, |name| published(name).into());
            }
        };
        for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
            match (keyword.as_str(), value) {
                ("required", names) => rename_all(names),
                (
                    keyword @ ("properties" | "dependentRequired" | "dependentSchemas" | "dependencies"),
                    Value::Object(named),
                ) => {
                    for (name, mut inner) in std::mem::take(named) {
                        match (keyword, inner.as_object_mut()) {
                            ("properties", Some(keywords)) if self.0.contains_key(&name) => {
                                keywords.entry("title").or_insert_with(|| name.clone().into());
                            }
                            ("properties", _) => {}
                            (_, None) => rename_all(&mut inner),
                            (_, Some(_)) => self.apply(&mut inner),
                        }
                        named.insert(published(&name), inner);
                    }
                }
                (keyword, value) if IN_PLACE_KEYWORDS.contains(&keyword) => {
                    each_schema(value, &mut |part| self.apply(part))
                }
                _ => {}
            }
        }
    }
}

fn each_schema(value: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    match value {
        Value::Array(schemas) => schemas.iter_mut().for_each(visit),
        schema => visit(schema),
    }
}

/// Visits the schema and all its subschemas, but not values under `default` or `enum` that only look like schemas.
fn walk(schema: &mut Value, visit: &mut dyn FnMut(&mut Map<String, Value>)) {
    let Value::Object(keywords) = schema else { return };
    visit(keywords);
    for (keyword, value) in keywords {
        if SCHEMA_MAP_KEYWORDS.contains(&keyword.as_str()) {
            value
                .as_object_mut()
                .into_iter()
                .flat_map(Map::values_mut)
                .for_each(|inner| walk(inner, visit));
        } else if SUBSCHEMA_KEYWORDS.contains(&keyword.as_str()) || IN_PLACE_KEYWORDS.contains(&keyword.as_str()) {
            each_schema(value, &mut |inner| walk(inner, visit));
        }
    }
}

/// Rewrites an array schema for clients: VS Code needs `items` on every array, and Anthropic's API needs it to be a
/// single schema.
fn fix_array_items(keywords: &mut Map<String, Value>) {
    let is_list = keywords
        .get("type")
        .is_some_and(|kind| kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&"array".into())));
    if let Some(first) = keywords
        .get_mut("items")
        .filter(|items| items.is_array())
        .map(Value::take)
    {
        keywords.insert("prefixItems".to_owned(), first);
        keywords["items"] = keywords.shift_remove("additionalItems").unwrap_or_default();
    }
    match keywords.get("items") {
        Some(Value::Bool(false)) => drop(keywords.insert("items".to_owned(), json!({"not": {}}))),
        Some(Value::Object(_)) => {}
        _ if is_list => drop(keywords.insert("items".to_owned(), json!({}))),
        _ => {}
    }
}

/// The properties and required names gathered from a root schema and its branches.
#[derive(Default)]
struct Parts {
    /// For each property, the distinct schemas that the branches give it.
    properties: IndexMap<String, Vec<Value>>,
    required: Vec<Value>,
}

impl Parts {
    fn gather(&mut self, root: &Value, part: &Value, always_holds: bool, depth: usize) {
        for (name, property) in part["properties"].as_object().into_iter().flatten() {
            let known = self.properties.entry(name.clone()).or_default();
            if !known.contains(property) {
                known.push(property.clone());
            }
        }
        for name in part["required"].as_array().into_iter().flatten() {
            if always_holds && !self.required.contains(name) {
                self.required.push(name.clone());
            }
        }
        let listed = |keyword: &str| part[keyword].as_array().into_iter().flatten();
        let target = part.get("$ref").map(|_| schema::dereferenced(root, part));
        let unconditional = listed("allOf").chain(target).map(|inner| (inner, always_holds));
        for (inner, always_holds) in
            unconditional.chain(listed("anyOf").chain(listed("oneOf")).map(|inner| (inner, false)))
        {
            if depth < MAX_DEPTH {
                self.gather(root, inner, always_holds, depth + 1);
            }
        }
    }
}

/// Removes the keywords that clients reject at the root. Their branches' properties move up to the root, and the
/// removed rules are quoted in the description.
fn flatten_root(root: &mut Value, aliases: &Aliases) {
    let mut parts = Parts::default();
    parts.gather(root, root, true, 0);
    let Value::Object(keywords) = root else { return };
    let mut rules: Value = NOT_AT_ROOT
        .into_iter()
        .filter_map(|keyword| keywords.shift_remove_entry(keyword))
        .collect();
    let properties = keywords.entry("properties").or_insert(json!({}));
    for (name, mut schemas) in parts.properties {
        if properties.get(&name).is_none() {
            properties[name] = if schemas.len() == 1 {
                schemas.remove(0)
            } else {
                json!({"anyOf": schemas})
            };
        }
    }
    if !parts.required.is_empty() {
        keywords.insert("required".to_owned(), parts.required.into());
    }
    if rules == json!({}) {
        return;
    }
    let mut is_referred_to = false;
    walk(root, &mut |keywords| {
        if let Some(Value::String(target)) = keywords.get_mut("$ref")
            && NOT_AT_ROOT
                .iter()
                .any(|keyword| target.starts_with(&format!("#/{keyword}")))
        {
            target.insert_str(1, "/$defs/root-rules");
            is_referred_to = true;
        }
    });
    if is_referred_to {
        root["$defs"]["root-rules"] = rules.clone();
    }
    aliases.apply(&mut rules);
    let own = root["description"]
        .as_str()
        .map(|text| format!("{text} "))
        .unwrap_or_default();
    root["description"] = format!("{own}The arguments must also fit this JSON Schema: {rules}").into();
}

/// Returns the schema to publish in place of the author's own.
pub fn input_schema(own: &Value, aliases: &Aliases) -> Value {
    let mut schema = own.clone();
    flatten_root(&mut schema, aliases);
    aliases.apply(&mut schema);
    walk(&mut schema, &mut |keywords| {
        fix_array_items(keywords);
        if let Some(Value::String(target)) = keywords.get_mut("$ref")
            && let Some(rest) = target.strip_prefix("#/properties/")
            && let (name, inner) = rest.split_at(rest.find('/').unwrap_or(rest.len()))
            && let Some(alias) = aliases
                .0
                .get(percent_encoding::percent_decode_str(name).decode_utf8_lossy().as_ref())
        {
            *target = format!("#/properties/{alias}{inner}");
        }
    });
    schema
}
