//! What one version of an item says. The store, bundles and forms all use this one type.

mod example;
mod parts;
mod skill;
mod table;
mod word;

use std::collections::BTreeMap;

use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Map, Value, json};

pub use self::{
    example::{Example, MAX_EXAMPLES},
    parts::*,
    skill::{ContentKind, Skill, SkillFile, StoredFile},
    table::{ShownColumn, TableItem, TableLink},
    word::Word,
};
use super::kind::Kind;
use crate::model::{
    auth::rights::Role,
    validation::{ValidationError, read},
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Definition {
    #[serde(flatten)]
    pub about: About,
    #[serde(flatten)]
    pub query: Query,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Body {
    Prompt(Prompt),
    Resource(Readable),
    Template(Readable),
    Tool(Tool),
    Table(TableItem),
    Skill(Skill),
}

/// Which fields an imported file of another format sets itself. The others are inherited from the existing item.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stated {
    pub title: bool,
    pub description: bool,
    pub folder: bool,
    pub collections: bool,
    /// Which of a skill's files are executable. A browser does not tell.
    pub modes: bool,
    /// Which files a skill has. A SKILL.md that is chosen by itself does not tell.
    pub files: bool,
}

const ABOUT_KEYS: &[&str] = &[
    "name",
    "title",
    "description",
    "icons",
    "collections",
    "folder",
    "locked",
    "recordArguments",
];
const QUERY_KEYS: &[&str] = &[
    "source",
    "sql",
    "returns",
    "columns",
    "maxRows",
    "maxBytes",
    "timeoutMs",
];

/// Returns the keys that a kind has besides those of every item: first its query's keys, then its own.
fn keys(kind: Kind) -> (&'static [&'static str], &'static [&'static str]) {
    match kind {
        Kind::Prompt => (&["source"], &["arguments", "text", "messages", "ask", "examples"]),
        Kind::Resource => (
            QUERY_KEYS,
            &[
                "uri",
                "mimeType",
                "annotations",
                "listed",
                "text",
                "blob",
                "original",
                "blobColumn",
                "ttlMs",
            ],
        ),
        Kind::Template => (
            QUERY_KEYS,
            &[
                "uriTemplate",
                "mimeType",
                "annotations",
                "parameters",
                "text",
                "blobColumn",
                "list",
                "listOrder",
                "ttlMs",
            ],
        ),
        Kind::Tool => (
            QUERY_KEYS,
            &[
                "parameters",
                "inputSchema",
                "outputSchema",
                "annotations",
                "text",
                "link",
                "writes",
                "cacheMs",
                "ask",
            ],
        ),
        Kind::Table => (
            &["source", "maxRows", "maxBytes", "timeoutMs"],
            &[
                "table",
                "key",
                "label",
                "columns",
                "links",
                "only",
                "shared",
                "listed",
                "listOrder",
                "uriTemplate",
                "annotations",
                "ttlMs",
            ],
        ),
        Kind::Skill => (&[], &["frontMatter", "text", "files"]),
    }
}

impl Definition {
    /// Deserialises a definition, checking only its keys and types. Building its plan validates the rest.
    pub fn from_value(kind: Kind, value: Value) -> Result<Self, ValidationError> {
        let definition = Self::from_own_value(kind, value)?;
        match definition
            .skill()
            .and_then(|skill| skill.files.iter().position(|file| file.stored.is_some()))
        {
            Some(index) => Err(ValidationError::new(format!("files[{index}].stored"), "unknown key")),
            None => Ok(definition),
        }
    }

    /// Does what `from_value` does for a value that Lectern itself has written, which may refer to stored content.
    pub fn from_own_value(kind: Kind, value: Value) -> Result<Self, ValidationError> {
        let Value::Object(fields) = value else {
            return Err(ValidationError::new("", "an item is a mapping of keys to values"));
        };
        let (query_keys, own_keys) = keys(kind);
        let groups = [ABOUT_KEYS, query_keys, own_keys];
        let mut parts = [Map::new(), Map::new(), Map::new()];
        for (key, value) in fields {
            let Some(index) = groups.iter().position(|group| group.contains(&key.as_str())) else {
                return Err(ValidationError::new(
                    key,
                    format!("unknown key; a {kind} has {}", groups.concat().join(", ")),
                ));
            };
            // In YAML a key with nothing after it is null.
            if !value.is_null() {
                parts[index].insert(key, value);
            }
        }
        let [about, query, own] = parts.map(Value::Object);
        let (about, query) = (read(about)?, read(query)?);
        let body = match kind {
            Kind::Prompt => Body::Prompt(read(own)?),
            Kind::Resource => Body::Resource(read(own)?),
            Kind::Template => Body::Template(read(own)?),
            Kind::Tool => Body::Tool(read(own)?),
            Kind::Table => Body::Table(read(own)?),
            Kind::Skill => Body::Skill(read(own)?),
        };
        Ok(Self { about, query, body })
    }

    /// Serialises the definition with its keys in the documented order, and the long fields last.
    pub fn to_value(&self) -> Value {
        let mut value = json!(self);
        if let Some(fields) = value.as_object_mut() {
            for key in [
                "sql", "list", "text", "messages", "blob", "original", "files", "examples",
            ] {
                if let Some(long) = fields.shift_remove(key) {
                    fields.insert(key.to_owned(), long);
                }
            }
        }
        value
    }

    /// Returns the JSON Schema of the values that `from_value` accepts for this kind.
    pub fn schema(kind: Kind, generator: &mut SchemaGenerator) -> Value {
        let own = match kind {
            Kind::Prompt => Prompt::json_schema(generator),
            Kind::Resource | Kind::Template => Readable::json_schema(generator),
            Kind::Tool => Tool::json_schema(generator),
            Kind::Table => TableItem::json_schema(generator),
            Kind::Skill => Skill::json_schema(generator),
        };
        let (query_keys, own_keys) = keys(kind);
        let groups = [
            (ABOUT_KEYS, About::json_schema(generator)),
            (query_keys, Query::json_schema(generator)),
            (own_keys, own),
        ];
        let properties = groups.iter().flat_map(|(keys, schema)| {
            keys.iter()
                .map(|key| ((*key).to_owned(), schema.as_value()["properties"][key].clone()))
        });
        json!({"type": "object", "properties": Map::from_iter(properties), "additionalProperties": false})
    }

    /// Copies from `before` the fields that a file of another format cannot express, so that importing the file again
    /// loses none of them.
    pub fn inherit(&mut self, before: &Self, stated: Stated) {
        let (about, old) = (&mut self.about, before.about.clone());
        if !stated.title {
            about.title = old.title.or(about.title.take());
        }
        if !stated.folder {
            about.folder = old.folder.or(about.folder.take());
        }
        if !stated.description {
            about.description = about.description.take().or(old.description);
        }
        (about.icons, about.locked, about.record_arguments) = (old.icons, old.locked, old.record_arguments);
        if !stated.collections {
            about.collections = old.collections;
        }
        if let (Some(document), Some(old)) = (self.document_mut(), before.document().cloned()) {
            (document.uri, document.listed, document.ttl_ms) = (old.uri, old.listed, old.ttl_ms);
            document.annotations = document.annotations.take().or(old.annotations);
        }
        if let Body::Prompt(prompt) = &mut self.body {
            prompt.examples = before.examples().to_vec();
        }
        if let Some((skill, old)) = self.skill_mut().zip(before.skill()).filter(|_| !stated.files) {
            skill.files.clone_from(&old.files);
        }
        if let Some((skill, old)) = self.skill_mut().zip(before.skill()).filter(|_| !stated.modes) {
            for file in &mut skill.files {
                file.executable = old.file(&file.path).is_some_and(|old| old.executable);
            }
        }
    }

    pub fn kind(&self) -> Kind {
        match self.body {
            Body::Prompt(_) => Kind::Prompt,
            Body::Resource(_) => Kind::Resource,
            Body::Template(_) => Kind::Template,
            Body::Tool(_) => Kind::Tool,
            Body::Table(_) => Kind::Table,
            Body::Skill(_) => Kind::Skill,
        }
    }

    pub fn name(&self) -> &str {
        &self.about.name
    }

    /// Returns the name shown to people: the title, or else the item's name.
    pub fn label(&self) -> &str {
        self.about.title.as_deref().unwrap_or(self.name())
    }

    pub fn readable(&self) -> Option<&Readable> {
        match &self.body {
            Body::Resource(readable) | Body::Template(readable) => Some(readable),
            Body::Prompt(_) | Body::Tool(_) | Body::Table(_) | Body::Skill(_) => None,
        }
    }

    pub fn table(&self) -> Option<&TableItem> {
        if let Body::Table(table) = &self.body {
            Some(table)
        } else {
            None
        }
    }

    pub fn skill(&self) -> Option<&Skill> {
        if let Body::Skill(skill) = &self.body {
            Some(skill)
        } else {
            None
        }
    }

    pub fn skill_mut(&mut self) -> Option<&mut Skill> {
        if let Body::Skill(skill) = &mut self.body {
            Some(skill)
        } else {
            None
        }
    }

    pub fn examples(&self) -> &[Example] {
        if let Body::Prompt(prompt) = &self.body {
            &prompt.examples
        } else {
            &[]
        }
    }

    /// Returns the description, which is empty if there is none.
    pub fn description(&self) -> &str {
        self.about.description.as_deref().unwrap_or_default()
    }

    /// Counts the bytes that are stored apart from the outline: a document's content, or a skill's files.
    pub fn content_size(&self) -> usize {
        let files = self
            .skill()
            .into_iter()
            .flat_map(|skill| &skill.files)
            .filter_map(SkillFile::content);
        self.document()
            .map(Readable::content)
            .into_iter()
            .chain(files)
            .map(<[u8]>::len)
            .sum()
    }

    /// Returns the annotations of a resource, or of the rows of a template or a table.
    pub fn annotations(&self) -> Option<&Annotations> {
        match &self.body {
            Body::Resource(readable) | Body::Template(readable) => readable.annotations.as_ref(),
            Body::Table(table) => table.annotations.as_ref(),
            Body::Prompt(_) | Body::Tool(_) | Body::Skill(_) => None,
        }
    }

    /// Whether this is a table that could give apps something that `before` did not.
    pub fn widens(&self, before: Option<&Self>) -> bool {
        let Some(table) = self.table() else { return false };
        let Some((before, old)) = before.zip(before.and_then(Self::table)) else {
            return true;
        };
        let joins_none = self
            .about
            .collections
            .iter()
            .all(|name| before.about.collections.contains(name));
        let unlocks = before.about.locked && !self.about.locked;
        !(table.is_within(old) && joins_none && !unlocks && self.query == before.query && self.name() == before.name())
    }

    /// Returns the resource if it is a document, meaning that its content is stored rather than queried.
    pub fn document(&self) -> Option<&Readable> {
        match &self.body {
            Body::Resource(readable) if self.query.sql.is_none() => Some(readable),
            _ => None,
        }
    }

    pub fn writes(&self) -> bool {
        match &self.body {
            Body::Tool(tool) => tool.writes,
            Body::Prompt(_) | Body::Resource(_) | Body::Template(_) | Body::Table(_) | Body::Skill(_) => false,
        }
    }

    pub fn is_text_document(&self) -> bool {
        self.document().is_some_and(|document| document.text.is_some())
    }

    pub fn document_mut(&mut self) -> Option<&mut Readable> {
        match &mut self.body {
            Body::Resource(readable) if self.query.sql.is_none() => Some(readable),
            _ => None,
        }
    }

    /// Returns the `uri` or `uriTemplate` as the author wrote it.
    pub fn address(&self) -> Option<&str> {
        match &self.body {
            Body::Resource(resource) => resource.uri.as_deref(),
            Body::Template(Readable { uri_template, .. }) | Body::Table(TableItem { uri_template, .. }) => {
                uri_template.as_deref()
            }
            Body::Prompt(_) | Body::Tool(_) | Body::Skill(_) => None,
        }
    }

    /// Sets the `uri` or `uriTemplate`. An item that has neither is left unchanged.
    pub fn set_address(&mut self, address: Option<&str>) {
        match &mut self.body {
            Body::Resource(resource) => resource.uri = address.map(str::to_owned),
            Body::Template(Readable { uri_template, .. }) | Body::Table(TableItem { uri_template, .. }) => {
                *uri_template = address.map(str::to_owned)
            }
            Body::Prompt(_) | Body::Tool(_) | Body::Skill(_) => {}
        }
    }

    /// Whether a follower may copy this from a library. Any other item would show the library's SQL or need its source.
    pub fn is_adaptable(&self) -> bool {
        self.least_role() == Role::Editor && self.table().is_none()
    }

    /// Leaves only what a follower's apps get of a library's item. The rest may tell of its source or of other tenants.
    pub fn strip_for_follower(&mut self) {
        (self.query, self.about.locked, self.about.folder) = (Query::default(), false, None);
        if let Body::Prompt(prompt) = &mut self.body {
            prompt.examples.clear();
            prompt.arguments.iter_mut().for_each(|argument| argument.suggest = None);
        }
        if let Some(document) = self.document_mut() {
            document.original = None;
        }
    }

    /// Returns the lowest role that may change this item. A query's parameters, limits and collections decide what data
    /// leaves a source just as its SQL does, so the whole item needs a developer. What a table needs
    /// depends on its source, so `service::items::table_rights` checks that.
    pub fn least_role(&self) -> Role {
        match self.body {
            Body::Prompt(_) | Body::Table(_) | Body::Skill(_) => Role::Editor,
            Body::Resource(_) if self.document().is_some() => Role::Editor,
            Body::Resource(_) | Body::Template(_) | Body::Tool(_) => Role::Developer,
        }
    }

    /// Returns the lowest role that may replace `before` with this definition.
    pub fn role_to_replace(&self, before: Option<&Self>) -> Role {
        let same_sql = self.prompt_sql() == before.map(Self::prompt_sql).unwrap_or_default();
        let least = self.least_role().max(before.map_or(Role::Editor, Self::least_role));
        if same_sql { least } else { Role::Developer }
    }

    /// Returns the source and a prompt's `suggest` statements. An editor may work on a prompt that has these, but may
    /// not change them.
    fn prompt_sql(&self) -> (Option<&str>, BTreeMap<&str, &str>) {
        let Body::Prompt(prompt) = &self.body else {
            return Default::default();
        };
        let suggestions = prompt
            .arguments
            .iter()
            .filter_map(|a| Some((a.name.as_str(), a.suggest.as_deref()?)));
        (self.query.source.as_deref(), suggestions.collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn prompt(value: Value) -> Definition {
        Definition::from_value(Kind::Prompt, value).unwrap()
    }

    #[test]
    fn a_problem_names_the_field() {
        let wrong = json!({"name": "p", "arguments": [{"name": "a"}, {"name": "b", "required": "yes"}]});
        assert_eq!(
            Definition::from_value(Kind::Prompt, wrong).unwrap_err().field,
            "arguments[1].required"
        );
        assert_eq!(
            Definition::from_value(Kind::Prompt, json!({"name": "p", "sql": "x"}))
                .unwrap_err()
                .field,
            "sql"
        );
    }

    #[test]
    fn only_sql_needs_a_developer() {
        let plain = prompt(json!({"name": "p", "text": "a"}));
        let suggesting = prompt(json!({"name": "p", "text": "a", "arguments": [{"name": "x", "suggest": "SELECT 1"}]}));
        let reworded = prompt(json!({"name": "p", "text": "b", "arguments": [{"name": "x", "suggest": "SELECT 1"}]}));
        assert_eq!(plain.role_to_replace(None), Role::Editor);
        assert_eq!(reworded.role_to_replace(Some(&suggesting)), Role::Editor);
        assert_eq!(suggesting.role_to_replace(None), Role::Developer);
        assert_eq!(plain.role_to_replace(Some(&suggesting)), Role::Developer);
    }
}
