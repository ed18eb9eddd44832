//! Builds the JSON entry that describes an item in an MCP list.

use serde_json::{Value, json};

use super::{
    content::Link,
    revision::{Revision, wrapped_schema},
};
use crate::model::{
    item::{
        definition::{About, Annotations, Body, Definition, ToolAnnotations},
        plan::{Plan, PromptPlan, ReadPlan, SkillPlan, StatementMetadata, TextPlace, ToolPlan},
    },
    json::portable,
    skill,
    sql::signature::Signature,
    text::uri,
    timestamp::Timestamp,
};

/// The parts of an item that its list entry is built from.
pub struct Described<'a> {
    pub definition: &'a Definition,
    pub plan: &'a Plan,
    pub metadata: &'a StatementMetadata,
    pub size: Option<usize>,
    pub published_at: Timestamp,
}

/// A list entry, held in the latest revision's shape until it is rendered.
pub struct ListEntry {
    json: Value,
    /// Whether the tool's output may be other than an object, so that older revisions must wrap its schema.
    bare_output: bool,
}

impl ListEntry {
    /// Makes an entry from its JSON, leaving out the null fields.
    pub fn new(json: Value) -> Self {
        Self {
            json: without_nulls(json),
            bare_output: false,
        }
    }

    pub fn of_row(link: &Link, annotations: Option<&Annotations>) -> Self {
        let mut json = json!(link);
        json["annotations"] = json!(annotations);
        Self::new(json)
    }

    /// Describes a skill for `skills/list`. Each file comes with its path, its SHA-256 in hexadecimal and its size.
    pub fn of_skill<'a>(name: &str, plan: &SkillPlan, files: impl Iterator<Item = (&'a str, String, usize)>) -> String {
        let resources = files.map(|(path, digest, size)| {
            json!({"uri": skill::uri::of(name, path), "digest": format!("sha256:{digest}"), "size": size})
        });
        let (uri, resources) = (skill::uri::of_manifest(name), Vec::from_iter(resources));
        json!({"uri": uri, "frontmatter": plan.front_matter, "resources": resources}).to_string()
    }

    /// Describes the prompt that stands for a skill.
    pub fn of_skill_as_prompt(definition: &Definition, plan: &SkillPlan) -> Self {
        let mut json = describe(&definition.about);
        describe_prompt(&mut json, &plan.prompt);
        Self::new(with_icons(json, &definition.about))
    }

    /// Describes an item for its own list, or a skill's SKILL.md for the list of resources.
    pub fn of_item(item: &Described<'_>) -> Self {
        let about = &item.definition.about;
        let mut json = describe(about);
        let mut bare_output = false;
        match (item.plan, &item.definition.body) {
            (Plan::Prompt(prompt), _) => describe_prompt(&mut json, prompt),
            (Plan::Skill(plan), _) => {
                json["description"] = json!(plan.front_matter.get("description"));
                json["uri"] = skill::uri::of_manifest(&about.name).into();
                (json["size"], json["mimeType"]) = (json!(item.size), json!("text/markdown"));
                json["annotations"] = json!({"lastModified": item.published_at.iso()});
            }
            (Plan::Readable(_) | Plan::Table(_), _) => {
                if let Some(plan) = item.plan.readable() {
                    describe_readable(&mut json, item, plan);
                }
            }
            (Plan::Tool(plan), Body::Tool(tool)) => {
                let columns = item.metadata.columns_of("sql");
                bare_output = plan.gives_bare_value(columns) && plan.text_place(columns).is_none();
                describe_tool(
                    &mut json,
                    plan,
                    item.metadata.of("sql"),
                    tool.annotations.clone().unwrap_or_default(),
                );
            }
            (Plan::Tool(_), _) => {}
        }
        Self {
            bare_output,
            ..Self::new(with_icons(json, about))
        }
    }

    pub fn render(mut self, revision: Revision) -> String {
        revision.shape_entry(&mut self.json, self.bare_output);
        self.json.to_string()
    }
}

fn describe(about: &About) -> Value {
    json!({"name": about.name, "title": about.title, "description": about.description})
}

fn with_icons(mut json: Value, about: &About) -> Value {
    if !about.icons.is_empty() {
        json["icons"] = json!(about.icons);
    }
    json
}

fn describe_prompt(json: &mut Value, prompt: &PromptPlan) {
    let arguments = prompt.arguments.iter().map(|a| {
        without_nulls(json!({"name": a.name, "title": a.title, "description": a.description, "required": a.required}))
    });
    if !prompt.arguments.is_empty() {
        json["arguments"] = arguments.collect();
    }
}

fn describe_readable(json: &mut Value, item: &Described<'_>, plan: &ReadPlan) {
    let mut annotations = item.definition.annotations().cloned();
    if plan.template().is_some() {
        json["uriTemplate"] = json!(item.definition.address());
    } else {
        json["uri"] = json!(item.definition.address().map(uri::escaped));
        json["size"] = json!(item.size);
        annotations
            .get_or_insert_default()
            .last_modified
            .get_or_insert_with(|| item.published_at.iso());
    }
    json["mimeType"] = json!(plan.mime_type);
    json["annotations"] = json!(annotations);
}

fn describe_tool(json: &mut Value, plan: &ToolPlan, signature: &Signature, mut annotations: ToolAnnotations) {
    annotations.read_only_hint.get_or_insert(!plan.writes);
    if plan.writes {
        // These are the protocol's defaults too, but not every client applies them. A trigger can make any write
        // destructive.
        annotations.destructive_hint.get_or_insert(true);
        annotations.idempotent_hint.get_or_insert(false);
    }
    json["inputSchema"] = portable::input_schema(&plan.parameters.schema.json, &plan.aliases);
    let with_text = |schema: Value| {
        let (mut schema, key) = match plan.text_place(&signature.columns) {
            None => return schema,
            Some(TextPlace::Beside(key)) => (schema, key),
            Some(TextPlace::Wrapped) => (wrapped_schema(schema), "text".to_owned()),
        };
        schema["properties"][key] =
            json!({"type": "string", "description": "The result in the words of the tool's author."});
        schema
    };
    json["outputSchema"] = json!(plan.output_schema(signature).map(with_text));
    json["annotations"] = json!(annotations);
}

fn without_nulls(mut json: Value) -> Value {
    if let Some(fields) = json.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    json
}
