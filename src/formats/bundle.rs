//! Lectern's own format: a workspace's items as YAML or JSON.

use std::collections::HashSet;

use schemars::SchemaGenerator;
use serde_json::{Map, Value, json};

use super::syntax::{self, Syntax};
use crate::model::{
    item::{definition::Definition, kind::Kind},
    json::bounded,
    limits::Limits,
    text::names,
    validation::{self, ValidationError, quote, require},
    workspace::settings::SettingsPatch,
};

const FORMAT: u64 = 1;

/// A set of item definitions, with optional workspace settings, as one file holds them.
#[derive(Debug, Default)]
pub struct Bundle {
    pub name: Option<String>,
    pub workspace: Option<SettingsPatch>,
    pub items: Vec<Definition>,
}

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("{0}")]
    Syntax(ValidationError),
    #[error("{0}")]
    Layout(ValidationError),
    #[error("{0}: {1}")]
    Item(String, ValidationError),
}

impl From<ValidationError> for BundleError {
    fn from(problem: ValidationError) -> Self {
        Self::Layout(problem)
    }
}

impl Bundle {
    /// Reads JSON when the file's name says so, and YAML otherwise.
    pub fn parse(file_name: &str, bytes: &[u8]) -> Result<Self, BundleError> {
        let documents = syntax::text(bytes).and_then(|text| syntax::documents(file_name, &text));
        Self::from_documents(documents.map_err(BundleError::Syntax)?)
    }

    /// Guesses whether a text that failed to parse was meant as a bundle, by looking for `format: 1` anywhere in it.
    pub(super) fn may_be_in(text: &str) -> bool {
        text.split("format")
            .skip(1)
            .any(|rest| rest.trim_start_matches(['"', '\'', ':', ' ']).starts_with('1'))
    }

    /// Returns whether the bytes start with `format: 1`, ignoring comment lines, spaces and other punctuation.
    pub fn is_start_of_one(bytes: &[u8]) -> bool {
        let lines = bytes
            .split(|byte| *byte == b'\n')
            .filter(|line| !line.starts_with(b"#"));
        let start = lines
            .flatten()
            .filter(|byte| byte.is_ascii_alphanumeric() || **byte == b':');
        Vec::from_iter(start.copied()).starts_with(format!("format:{FORMAT}").as_bytes())
    }

    pub(super) fn from_documents(mut documents: Vec<Value>) -> Result<Self, BundleError> {
        require(
            documents.len() < 2,
            "",
            "a bundle is one YAML document, and this has several; remove the ---",
        )?;
        Self::from_value(documents.pop().unwrap_or_default())
    }

    /// Serialises the bundle. The same items always give the same bytes.
    pub fn write(&self, syntax: Syntax) -> Result<String, ValidationError> {
        let mut fields = Map::from_iter([("format".to_owned(), FORMAT.into())]);
        fields.extend(self.name.iter().map(|name| ("bundle".to_owned(), json!(name))));
        fields.extend(
            self.workspace
                .iter()
                .map(|settings| ("workspace".to_owned(), json!(settings))),
        );
        for kind in Kind::ALL {
            let items = Vec::from_iter(
                self.items
                    .iter()
                    .filter(|item| item.kind() == kind)
                    .map(Definition::to_value),
            );
            if !items.is_empty() {
                fields.insert(kind.plural().to_owned(), items.into());
            }
        }
        syntax.write(&fields.into())
    }

    /// Splits the items, in order, into as few bundles as possible that each fit the limits of one import. A document
    /// that is too large together with its original file loses that file. If there are several parts they have no name,
    /// since pruning by one part would remove the items of the others.
    pub fn split(self, syntax: Syntax, limits: &Limits) -> Result<Vec<Self>, ValidationError> {
        let measure = |bundle: &Self| {
            let values = bundle
                .items
                .iter()
                .map(|item| bounded::Extent::of(&item.to_value()).values)
                .sum::<usize>();
            Ok::<_, ValidationError>([bundle.write(syntax)?.len(), bundle.items.len(), values])
        };
        let maximums = [limits.max_upload_bytes, limits.max_import_items, syntax::MAX_VALUES];
        let mut parts = vec![Self {
            workspace: self.workspace,
            ..Self::default()
        }];
        let mut used = measure(&parts[0])?;
        for item in self.items {
            let mut alone = Self {
                items: vec![item],
                ..Self::default()
            };
            let mut needed = measure(&alone)?;
            if needed[0] > maximums[0] {
                alone
                    .items
                    .iter_mut()
                    .filter_map(Definition::document_mut)
                    .for_each(|document| document.original = None);
                needed = measure(&alone)?;
            }
            let together: [usize; 3] = std::array::from_fn(|index| used[index] + needed[index]);
            match parts.last_mut() {
                Some(part) if together.iter().zip(maximums).all(|(sum, max)| *sum <= max) => {
                    part.items.append(&mut alone.items);
                    used = together;
                }
                _ => {
                    parts.push(alone);
                    used = needed;
                }
            }
        }
        if let [only] = parts.as_mut_slice() {
            only.name = self.name;
        }
        Ok(parts)
    }

    /// Returns a bundle's JSON Schema, for text editors. It describes the shape, not all that an import checks.
    pub fn schema() -> Value {
        let mut generator = SchemaGenerator::default();
        let mut properties = json!({
            "$schema": {"type": "string"},
            "format": {"const": FORMAT},
            "bundle": {"type": "string", "description": "A name that the items remember, for --prune."},
            "workspace": generator.subschema_for::<SettingsPatch>(),
        });
        for kind in Kind::ALL {
            let mut item = Definition::schema(kind, &mut generator);
            item["required"] = json!(["name"]);
            properties[kind.plural()] = json!({"type": ["array", "null"], "items": item});
        }
        json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "A Lectern bundle",
            "type": "object",
            "required": ["format"],
            "properties": properties,
            "additionalProperties": false,
            "$defs": generator.take_definitions(true),
        })
    }

    fn from_value(value: Value) -> Result<Self, BundleError> {
        let Value::Object(mut fields) = value else {
            return Err(ValidationError::new("", "a bundle is a mapping that starts with format: 1").into());
        };
        match fields.shift_remove("format") {
            Some(format) if format == FORMAT => {}
            Some(other) => {
                return Err(ValidationError::new("format", format!("this version reads format 1, not {other}")).into());
            }
            None => {
                return Err(ValidationError::new("format", "this is missing; a bundle starts with format: 1").into());
            }
        }
        let mut bundle = Self::default();
        for (key, value) in fields {
            let within = |problem: ValidationError| problem.within(&key);
            match (key.as_str(), Kind::from_plural(&key)) {
                ("$schema", _) => {}
                ("bundle", _) => bundle.name = validation::read(value).map_err(within)?,
                ("workspace", _) => bundle.workspace = validation::read(value).map_err(within)?,
                (_, Some(kind)) => {
                    let listed: Option<Vec<Value>> = validation::read(value).map_err(within)?;
                    bundle.read_items(kind, listed.unwrap_or_default())?;
                }
                _ => {
                    let known = format!("format, bundle, workspace, {}", Kind::ALL.map(Kind::plural).join(", "));
                    return Err(ValidationError::new(key, format!("unknown key; a bundle has {known}")).into());
                }
            }
        }
        bundle
            .name
            .iter()
            .try_for_each(|name| names::check_line("bundle", name))?;
        Ok(bundle)
    }

    fn read_items(&mut self, kind: Kind, listed: Vec<Value>) -> Result<(), BundleError> {
        let mut seen = HashSet::new();
        for (index, value) in listed.into_iter().enumerate() {
            let name = value.get("name").and_then(Value::as_str).map(quote);
            let subject = format!("{kind} {}", name.unwrap_or_else(|| format!("number {}", index + 1)));
            let read = Definition::from_value(kind, value).and_then(|definition| {
                require(!definition.name().is_empty(), "name", "this is missing")?;
                require(
                    seen.insert(definition.name().to_owned()),
                    "name",
                    "the file has two of this name",
                )?;
                Ok(definition)
            });
            self.items
                .push(read.map_err(|problem| BundleError::Item(subject, problem))?);
        }
        Ok(())
    }
}
