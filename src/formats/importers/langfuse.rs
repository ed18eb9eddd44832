//! Imports prompts from Langfuse's export files and API responses.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    file::InputFile,
    found::{ImportedItem, left_out, line, name_from},
    intake::{ImportBatch, Skipped},
    origin::ItemOrigin,
};
use crate::model::{
    item::{definition::Definition, kind::Kind},
    limits::size,
    reason::Reason,
    text::rewrite::{identifier, patterns, rewrite},
    validation::{self, ValidationError},
};

/// References between prompts may nest this deep, which is also Langfuse's limit.
const MAX_REFERENCE_DEPTH: usize = 5;

patterns! {
    // This matches the names that Langfuse's libraries fill in, which are more than its web UI accepts.
    VARIABLE = r"\{\{\s*([\p{L}_][\w.-]*)\s*\}\}";
    REFERENCE = r"@@@langfusePrompt:name=([^|@]*)\|(version|label)=([^|@]*)@@@";
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    name: String,
    #[serde(default)]
    version: u64,
    prompt: Value,
    #[serde(default)]
    config: Value,
    labels: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    commit_message: Option<String>,
}

impl Version {
    fn has_label(&self, label: &str) -> bool {
        self.labels.iter().flatten().any(|own| own == label)
    }

    fn note(&self) -> String {
        let message = self
            .commit_message
            .as_ref()
            .map(|message| format!(": {message}"))
            .unwrap_or_default();
        line(&format!("Langfuse version {}{message}", self.version)).unwrap_or_default()
    }
}

struct Export {
    prompts: IndexMap<String, Vec<Version>>,
    max_prompt_bytes: usize,
}

fn entries(document: &Value) -> &[Value] {
    let list = document.get("data").unwrap_or(document);
    list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice)
}

pub(in crate::formats) fn is_export(document: &Value) -> bool {
    let has = |entry: &Value, key| entry.get(key).is_some();
    entries(document)
        .iter()
        .any(|entry| has(entry, "name") && (has(entry, "prompt") || has(entry, "versions")))
}

/// Imports the prompts of all exports together, since the versions of one prompt may be spread over several files.
pub(in crate::formats) fn read(intake: &mut ImportBatch, exports: &[(&InputFile, Value)], max_prompt_bytes: usize) {
    let mut export = Export {
        prompts: IndexMap::new(),
        max_prompt_bytes,
    };
    let all = exports
        .iter()
        .flat_map(|(file, document)| entries(document).iter().enumerate().map(move |entry| (file, entry)));
    for (file, (index, entry)) in all {
        let subject = format!("entry {} of {}", index + 1, file.path);
        match validation::read::<Version>(entry.clone()) {
            Ok(version) => export.prompts.entry(version.name.clone()).or_default().push(version),
            Err(_) if entry.get("versions").is_some() => {
                intake.skip(
                    subject,
                    "the API's list has no texts; use Export on Langfuse's page of prompts",
                );
            }
            Err(problem) => intake.skip(subject, problem.to_string()),
        }
    }
    for versions in export.prompts.values_mut() {
        versions.sort_by_key(|version| version.version);
        versions.dedup_by(|one, other| {
            (one.version, &one.prompt, &one.labels) == (other.version, &other.prompt, &other.labels)
        });
    }
    for (name, versions) in &export.prompts {
        match export.prompt(versions) {
            Ok(found) => intake.found.push(found),
            Err(error) => intake
                .skipped
                .push(Skipped::item(Kind::Prompt, name, error.to_string())),
        }
    }
}

impl Export {
    /// Builds a prompt with its history. The version labelled `production` is the one to publish, or else the newest.
    fn prompt(&self, versions: &[Version]) -> Result<ImportedItem, ValidationError> {
        let in_production = versions.iter().rposition(|version| version.has_label("production"));
        let (earlier, rest) = versions.split_at(in_production.unwrap_or(versions.len().saturating_sub(1)));
        let (chosen, later) = rest
            .split_first()
            .ok_or_else(|| Reason::InvalidField.error("it has no version"))?;
        let mut remarks = Vec::new();
        let definition = self.definition(chosen, &mut remarks)?;
        let has_config = chosen.config.as_object().is_some_and(|config| !config.is_empty());
        let has_tags = chosen.tags.as_ref().is_some_and(|tags| !tags.is_empty());
        let mut labels = versions.iter().flat_map(|version| version.labels.iter().flatten());
        let has_labels = labels.any(|label| label != "production" && label != "latest");
        let unused = [("config", has_config), ("tags", has_tags), ("labels", has_labels)];
        remarks.extend(left_out(unused.into_iter().filter(|(_, has)| *has).map(|(key, _)| key)));
        remarks.extend(later.last().map(|newest| {
            format!(
                "version {} is the one in production, and {} is newer",
                chosen.version, newest.version
            )
        }));
        let [earlier, later] = [earlier, later].map(|others| {
            let read = others
                .iter()
                .filter_map(|version| match self.definition(version, &mut Vec::new()) {
                    Ok(definition) => Some((definition, version.note())),
                    Err(why) => {
                        remarks.push(format!("version {} is left out of the history: {why}", version.version));
                        None
                    }
                });
            read.collect()
        });
        Ok(ImportedItem {
            origin: ItemOrigin::of_entry("langfuse", &chosen.name),
            note: chosen.note(),
            earlier,
            later,
            ..ImportedItem::new(definition, remarks)
        })
    }

    fn definition(&self, version: &Version, remarks: &mut Vec<String>) -> Result<Definition, ValidationError> {
        let (folder, title) = version.name.rsplit_once('/').unwrap_or(("", &version.name));
        let name = name_from(&version.name, Kind::Prompt);
        let mut prompt =
            json!({"name": name, "title": line(title).filter(|title| *title != name), "folder": line(folder)});
        let mut seen_remarks = std::collections::HashSet::new();
        let mut remark = |text: String| remarks.extend(seen_remarks.insert(text.clone()).then_some(text));
        let mut bytes_left = self.max_prompt_bytes;
        let mut converted = |text: &str, remark: &mut dyn FnMut(String)| {
            if REFERENCE.is_match(text) {
                remark("the prompts that it refers to are copied into it".to_owned());
            }
            let text = self.resolve_references(text, 0, &mut bytes_left)?;
            let tagged = rewrite(&text, &VARIABLE, |found, text| {
                let name = identifier(&found[1]);
                if name != found[1] {
                    remark(format!("its variable {} is now {name}", &found[1]));
                }
                text.tag(&name);
            });
            Ok::<_, ValidationError>(tagged.finish())
        };
        match &version.prompt {
            Value::String(text) => prompt["text"] = converted(text, &mut remark)?.into(),
            Value::Array(turns) => {
                let mut messages = Vec::new();
                for turn in turns {
                    messages.push(
                        match (turn["name"].as_str(), turn["role"].as_str(), turn["content"].as_str()) {
                            (Some(name), ..) if turn["type"] == "placeholder" => {
                                remark(format!("the placeholder {name} takes one text, not a list of messages"));
                                json!({"text": format!("{{{{{}}}}}", identifier(name))})
                            }
                            (_, Some(role), Some(content)) => {
                                let role = role.to_lowercase();
                                let is_assistant = ["assistant", "model"].contains(&role.as_str());
                                if !is_assistant && role != "user" {
                                    remark(format!(
                                        "its {role} turn is now a user turn, since MCP has no such role"
                                    ));
                                }
                                let role = if is_assistant { "assistant" } else { "user" };
                                json!({"role": role, "text": converted(content, &mut remark)?})
                            }
                            _ => {
                                return Err(Reason::InvalidField.error("one of its messages is not a role with a text"));
                            }
                        },
                    );
                }
                prompt["messages"] = messages.into();
            }
            _ => return Err(Reason::InvalidField.error("its prompt is neither a text nor a list of messages")),
        }
        Definition::from_value(Kind::Prompt, prompt)
    }

    /// Replaces references to other prompts with their text. Every text that is read counts against `bytes_left`,
    /// so references that multiply soon hit the limit.
    fn resolve_references(&self, text: &str, depth: usize, bytes_left: &mut usize) -> Result<String, ValidationError> {
        let too_long = || {
            Reason::LimitExceeded.error(format!(
                "its text is longer than the limit of {}",
                size(self.max_prompt_bytes)
            ))
        };
        *bytes_left = bytes_left.checked_sub(text.len()).ok_or_else(too_long)?;
        let (mut whole, mut end) = (String::new(), 0);
        for found in REFERENCE.captures_iter(text) {
            let (_, [name, by, wanted]) = found.extract();
            let fits = |version: &&Version| match by {
                "label" => version.has_label(wanted),
                _ => wanted.parse() == Ok(version.version),
            };
            let target = self
                .prompts
                .get(name)
                .and_then(|versions| versions.iter().find(fits)?.prompt.as_str());
            let target = target.ok_or_else(|| {
                Reason::InvalidField.error(format!(
                    "it refers to {name} at {by} {wanted}, which the file lacks; export all versions"
                ))
            })?;
            if depth == MAX_REFERENCE_DEPTH {
                return Err(Reason::LimitExceeded.error("its references go round in a circle, or too deep"));
            }
            whole.push_str(&text[end..found.get_match().start()]);
            whole.push_str(&self.resolve_references(target, depth + 1, bytes_left)?);
            end = found.get_match().end();
        }
        Ok(whole + &text[end..])
    }
}
