//! JSON Schemas that authors write, compiled within bounds.

use std::collections::{HashMap, HashSet};

use jsonschema::{PatternOptions, Validator, error::ValidationErrorKind};
use serde_json::Value;

use super::bounded::{Extent, children};
use crate::model::{effort, limits::size, reason::Reason, validation::ValidationError};

/// The most nodes in a schema. They are counted with every reference followed, because references can make a small
/// schema cost exponential time.
const MAX_NODES: usize = 20_000;
const MAX_TEXT_BYTES: usize = 1 << 20;
/// The memory for a schema's compiled patterns, shared evenly among the distinct ones.
const PATTERN_BYTES: usize = 4 << 20;
/// The estimated steps that a pattern takes for each byte of text: one for each of its live states.
const PATTERN_STEPS: usize = 100;
/// Validation is refused when schema nodes times value nodes exceed this.
const MAX_STEPS: usize = 200_000_000;
/// Several errors are reported only if there can be at most this many, because the validator builds all of them before
/// it returns any.
const MAX_ERRORS: usize = 200_000;
const REPORTED_ERRORS: usize = 5;
const MAX_ERROR_CHARS: usize = 300;

#[derive(Debug)]
pub struct Schema {
    pub json: Value,
    validator: Validator,
    cost: Cost,
}

#[derive(Debug, Default)]
struct Cost {
    nodes: usize,
    text_bytes: usize,
    patterns: usize,
    /// The number of recursive references. With two, each level of a value can be checked twice as often as the last.
    recursions: usize,
    /// Whether the schema has an `anyOf` or a `oneOf`, whose single error holds all the errors of its branches.
    has_choices: bool,
}

impl Schema {
    /// Compiles a schema without fetching any remote reference. The error names the offending keyword.
    pub fn compile(json: Value) -> Result<Self, ValidationError> {
        let mut measure = Measure {
            root: &json,
            targets: HashMap::new(),
            path: Vec::new(),
            patterns: HashSet::new(),
            cost: Cost::default(),
        };
        measure.collect_anchors(&json);
        measure.walk(&json)?;
        let cost = Cost {
            patterns: measure.patterns.len(),
            ..measure.cost
        };
        // This regex engine never backtracks, so its time is linear in the text.
        let patterns = PatternOptions::regex().size_limit(PATTERN_BYTES / cost.patterns.max(1));
        let built = jsonschema::options()
            .offline()
            .with_pattern_options(patterns)
            .build(&json);
        let explain = |error: jsonschema::ValidationError<'_>| match error.kind() {
            ValidationErrorKind::Format { format } if format == "regex" => format!(
                "{}; a pattern can have no look-around or back-reference, and each of a schema's patterns may compile to an even share of {}",
                describe(&error),
                size(PATTERN_BYTES)
            ),
            _ => describe(&error),
        };
        let validator = built.map_err(|error| Reason::InvalidField.error(explain(error)))?;
        Ok(Self { json, validator, cost })
    }

    /// Validates a value. The error says what does not fit, in words that a model can act on.
    pub fn check(&self, value: &Value) -> Result<(), ValidationError> {
        let (
            extent,
            Cost {
                nodes,
                patterns,
                recursions,
                has_choices,
                ..
            },
        ) = (Extent::of(value), &self.cost);
        let steps = nodes.saturating_mul(extent.values);
        if steps > MAX_STEPS {
            return Err(Reason::LimitExceeded.error(format!(
                "a schema of {nodes} parts can check at most {} values",
                MAX_STEPS / nodes
            )));
        }
        effort::without_stalling(
            steps.saturating_add((patterns * PATTERN_STEPS).saturating_mul(extent.text_bytes)),
            || {
                if self.validator.is_valid(value) {
                    return Ok(());
                }
                if steps.saturating_mul(recursions.max(&1).saturating_pow(extent.depth)) <= MAX_ERRORS {
                    let errors = self.validator.iter_errors(value).take(REPORTED_ERRORS);
                    return Err(
                        Reason::InvalidField.error(Vec::from_iter(errors.map(|error| describe(&error))).join("; "))
                    );
                }
                if *has_choices {
                    return Err(Reason::InvalidField
                        .error("it does not fit the schema, and is too large or too deep to say where"));
                }
                self.validator
                    .validate(value)
                    .map_err(|error| Reason::InvalidField.error(describe(&error)))
            },
        )
    }
}

/// Returns the target of the schema's local `$ref`, or the schema itself if it has none that resolves.
pub fn dereferenced<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    let pointer = schema
        .get("$ref")
        .and_then(Value::as_str)
        .and_then(|target| target.strip_prefix('#'));
    pointer.and_then(|pointer| root.pointer(pointer)).unwrap_or(schema)
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    let shown = error.instance().to_string();
    let text = if shown.len() > 80 {
        error.masked_with("the value").to_string()
    } else {
        error.to_string()
    };
    let text: String = text.chars().take(MAX_ERROR_CHARS).collect();
    match error.instance_path().as_str().trim_start_matches('/') {
        "" => text,
        path => format!("{path}: {text}"),
    }
}

/// Walks a schema, following its references, to work out its cost.
struct Measure<'a> {
    root: &'a Value,
    /// Subschemas by `#anchor` or `$id`.
    targets: HashMap<String, &'a Value>,
    /// The references being followed. One that recurs is bounded by the depth of the value being checked.
    path: Vec<&'a str>,
    patterns: HashSet<&'a str>,
    cost: Cost,
}

impl<'a> Measure<'a> {
    fn collect_anchors(&mut self, value: &'a Value) {
        for (keyword, prefix) in [("$anchor", "#"), ("$dynamicAnchor", "#"), ("$id", "")] {
            if let Some(name) = value.get(keyword).and_then(Value::as_str) {
                self.targets.insert(format!("{prefix}{name}"), value);
            }
        }
        children(value).for_each(|child| self.collect_anchors(child));
    }

    fn walk(&mut self, value: &'a Value) -> Result<(), ValidationError> {
        const MAX_REF_CHAIN: usize = 16;
        self.cost.nodes += 1;
        let keyed = value
            .get("patternProperties")
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|fields| fields.keys());
        self.patterns.extend(
            keyed
                .map(String::as_str)
                .chain(value.get("pattern").and_then(Value::as_str)),
        );
        self.cost.has_choices |= value.get("anyOf").or(value.get("oneOf")).is_some();
        let keys = value
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys().map(String::as_str));
        self.cost.text_bytes += keys.chain(value.as_str()).map(str::len).sum::<usize>();
        if self.cost.nodes > MAX_NODES || self.cost.text_bytes > MAX_TEXT_BYTES || self.path.len() > MAX_REF_CHAIN {
            return Err(Reason::LimitExceeded.error(format!(
                "the schema is too complex: the limits are {MAX_NODES} parts and {} with each $ref followed, \
                 and {MAX_REF_CHAIN} references in a chain",
                size(MAX_TEXT_BYTES)
            )));
        }
        for reference in ["$ref", "$dynamicRef"]
            .iter()
            .filter_map(|keyword| value.get(keyword)?.as_str())
        {
            let target = self
                .target(reference)
                .ok_or_else(|| Reason::InvalidField.error(format!("$ref {reference:?} is not inside this schema")))?;
            if self.path.contains(&reference) {
                self.cost.recursions += 1;
            } else {
                self.path.push(reference);
                self.walk(target)?;
                self.path.pop();
            }
        }
        children(value).try_for_each(|child| self.walk(child))
    }

    fn target(&self, reference: &str) -> Option<&'a Value> {
        self.targets.get(reference).copied().or_else(|| {
            let (base, pointer) = reference.split_once('#')?;
            let document = if base.is_empty() {
                self.root
            } else {
                self.targets.get(base)?
            };
            document.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8().ok()?)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, json};

    use super::*;

    #[test]
    fn follows_local_references_only() {
        let tree = json!({"type": "object", "properties": {"n": {"$ref": "#/$defs/n"}, "child": {"$ref": "#"}},
            "$defs": {"n": {"type": "integer"}}});
        let schema = Schema::compile(tree).unwrap();
        assert!(
            schema
                .check(&json!({"child": {"n": "x"}}))
                .unwrap_err()
                .message
                .starts_with("child/n: ")
        );
        for remote in ["https://example.invalid/s.json", "file:///schema.json"] {
            assert!(
                Schema::compile(json!({"$ref": remote}))
                    .unwrap_err()
                    .message
                    .contains("not inside")
            );
        }
    }

    #[test]
    fn refuses_a_schema_that_doubles_at_each_reference() {
        let level = |n: usize| json!({"$ref": format!("#/$defs/d{n}")});
        let mut defs: Map<String, Value> = (0..15)
            .map(|n| (format!("d{n}"), json!({"allOf": [level(n + 1), level(n + 1)]})))
            .collect();
        defs.insert("d15".to_owned(), json!({}));
        assert!(
            Schema::compile(json!({"$ref": "#/$defs/d0", "$defs": defs}))
                .unwrap_err()
                .message
                .contains("too complex")
        );
    }
}
