//! Imports the configuration of Google's MCP Toolbox, in its nested layout or its flat one.

mod fields;
mod prompt;
mod source;
mod tool;
mod variables;

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use self::{
    fields::{Fields, fitting_name},
    variables::Variables,
};
use super::{
    file::InputFile,
    found::{ImportedItem, line},
    intake::{ImportBatch, Skipped},
    origin::ItemOrigin,
};
use crate::{
    formats::syntax,
    model::{
        item::{definition::Body, kind::Kind},
        json::coerce,
        reason::Reason,
        validation::{ValidationError, quote},
    },
};

/// The kinds of entry. The nested layout names them in the plural, and so does `kind` in early flat files.
const KINDS: [&str; 10] = [
    "source",
    "tool",
    "prompt",
    "toolset",
    "group",
    "resource",
    "resourceTemplate",
    "authService",
    "authSource",
    "embeddingModel",
];

pub(in crate::formats) struct Configuration<'a> {
    file: &'a InputFile,
    variables: Variables,
    documents: Vec<Value>,
}

struct Entry {
    kind: String,
    name: String,
    body: Value,
}

fn kind_of(word: &str) -> &str {
    word.strip_suffix('s').unwrap_or(word)
}

impl<'a> Configuration<'a> {
    /// Parses a Toolbox configuration, or returns `None` for a file of another format.
    pub fn parse(file: &'a InputFile, text: &str) -> Option<Self> {
        // Rule out bundles by a quick scan, so that a large one is not parsed twice.
        if text
            .lines()
            .any(|line| line.starts_with("format:") || line.starts_with("  \"format\":"))
        {
            return None;
        }
        let (masked, variables) = Variables::mask(text, file.location.is_some());
        let documents = syntax::documents(file.name(), &masked).ok()?;
        let is_toolbox = |document: &Value| match document["kind"].as_str() {
            Some(kind) => KINDS.contains(&kind_of(kind)),
            None => KINDS.iter().any(|kind| document[format!("{kind}s")].is_object()) && document["format"].is_null(),
        };
        documents.iter().any(is_toolbox).then_some(Self {
            file,
            variables,
            documents,
        })
    }

    fn entries(&mut self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for document in std::mem::take(&mut self.documents) {
            let Value::Object(mut fields) = document else {
                entries.push(Entry {
                    kind: "document".to_owned(),
                    name: self.file.path.clone(),
                    body: document,
                });
                continue;
            };
            if let Some(kind) = fields.shift_remove("kind") {
                let name = fields
                    .shift_remove("name")
                    .map(|name| coerce::display(&name))
                    .unwrap_or_default();
                entries.push(Entry {
                    kind: kind_of(&coerce::display(&kind)).to_owned(),
                    name,
                    body: fields.into(),
                });
                continue;
            }
            for (key, named) in fields {
                match named {
                    Value::Object(named) => entries.extend(named.into_iter().map(|(name, body)| Entry {
                        kind: kind_of(&key).to_owned(),
                        name,
                        body,
                    })),
                    Value::Null => {}
                    body => entries.push(Entry {
                        kind: "key".to_owned(),
                        name: key,
                        body,
                    }),
                }
            }
        }
        entries
    }
}

/// Imports all configurations together, since a tool may be in a different file from its source or its toolset.
pub(in crate::formats) fn read(
    intake: &mut ImportBatch,
    configurations: Vec<Configuration<'_>>,
) -> Result<(), ValidationError> {
    let (mut found, mut sets) = (Vec::new(), HashMap::<_, Vec<String>>::new());
    let mut has_sets = false;
    for mut configuration in configurations {
        for Entry { kind, name, body } in configuration.entries() {
            let (file, mut fields) = (configuration.file, Fields::new(&configuration.variables, body));
            let name = fields.fill(&name);
            let read = match kind.as_str() {
                "source" => source::read(&name, &mut fields, file).map(|source| intake.sources.push(source)),
                "tool" => tool::read(&name, &mut fields).map(|tool| found.push((name.clone(), tool))),
                "prompt" => prompt::read(&name, &mut fields).map(|prompt| found.push((name.clone(), prompt))),
                "resource" => resource(&name, &mut fields).map(|resource| found.push((name.clone(), resource))),
                "toolset" | "group" => {
                    has_sets = true;
                    for kind in [Kind::Tool, Kind::Prompt, Kind::Resource] {
                        for member in fields.list(kind.plural()) {
                            sets.entry((kind, coerce::display(&member)))
                                .or_default()
                                .extend(line(&name));
                        }
                    }
                    intake
                        .notes
                        .extend(fields.remarks().map(|remark| format!("{kind} {name}: {remark}")));
                    Ok(())
                }
                "authService" | "authSource" => Err(Reason::UnreadableFile
                    .error("callers sign in to Lectern itself, or through an issuer that it trusts")),
                _ => Err(Reason::UnreadableFile.error("Lectern has nothing of this kind")),
            };
            match (read, fields.unfilled()) {
                (Ok(()), Some(why)) if file.location.is_some() => {
                    return Err(why.reason.error(format!("{}: {kind} {name}: {why}", file.path)));
                }
                (Err(why), _) => intake.skipped.push(match kind.parse() {
                    Ok(kind) => Skipped::item(kind, &name, why.to_string()),
                    Err(_) => Skipped::new(format!("{kind} {}", quote(&name)), why.to_string()),
                }),
                _ => {}
            }
        }
    }
    for (name, mut item) in found {
        let mut seen = HashSet::new();
        let collections = sets.get(&(item.definition.kind(), name.clone())).into_iter().flatten();
        item.definition.about.collections = collections.filter(|name| seen.insert(*name)).cloned().collect();
        if item.definition.name() != name {
            item.remarks
                .push(format!("it was named {name}, which some clients reject"));
        }
        // If there are toolsets, even an empty list replaces a tool's collections. Otherwise a tool that has left its
        // last toolset would stay in that collection.
        item.stated.collections =
            has_sets && matches!(item.definition.body, Body::Tool(_)) || !item.definition.about.collections.is_empty();
        intake.found.push(ImportedItem {
            origin: ItemOrigin::of_entry("toolbox", &name),
            ..item
        });
    }
    Ok(())
}

fn resource(name: &str, fields: &mut Fields<'_>) -> Result<ImportedItem, ValidationError> {
    if fields.kind() != "text" {
        return Err(Reason::UnreadableFile.error("only a resource of the type text is read; import the file itself"));
    }
    let mut resource = json!({"name": fitting_name(name), "uri": format!("text://{name}")});
    for key in ["uri", "title", "description", "mimeType", "annotations", "text"] {
        fields.take(key).into_iter().for_each(|value| resource[key] = value);
    }
    fields.finish(Kind::Resource, resource, Vec::new())
}
