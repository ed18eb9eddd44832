//! Converts a definition to the JSON document that the editor's form edits, and back.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    json::{entries, remove},
    layouts, parameters, skill, table, table_layout,
};
use crate::{
    model::{
        auth::rights::Role,
        item::{definition::Definition, kind::Kind},
        json::coerce,
        sql::{engine::Engine, statement::Statement},
        text::{placeholder::Text, uri_template::UriTemplate},
        validation::{ValidationError, require},
    },
    web::form::{
        entered::FormValues,
        layout::{self, FormLayout},
    },
};

/// The keys under which a prompt's message can have its content.
const BODY_KEYS: [&str; 4] = ["text", "resource", "link", "media"];

/// The editor that an item gets. A resource gets one of three: `Document`, `File` or `Report`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Editor {
    Prompt,
    Document,
    File,
    Report,
    Template,
    Table,
    Tool,
    Skill,
}

impl Editor {
    pub fn for_new(kind: Kind, as_report: bool) -> Self {
        match kind {
            Kind::Prompt => Self::Prompt,
            Kind::Resource if as_report => Self::Report,
            Kind::Resource => Self::Document,
            Kind::Template => Self::Template,
            Kind::Table => Self::Table,
            Kind::Tool => Self::Tool,
            Kind::Skill => Self::Skill,
        }
    }

    pub fn of(definition: &Definition) -> Self {
        match definition.document() {
            Some(document) if document.blob.is_some() => Self::File,
            document => Self::for_new(definition.kind(), document.is_none()),
        }
    }

    pub fn layout(self) -> &'static FormLayout {
        match self {
            Self::Prompt => &layouts::PROMPT,
            Self::Document => &layouts::DOCUMENT,
            Self::File => &layouts::FILE,
            Self::Report => &layouts::REPORT,
            Self::Template => &layouts::TEMPLATE,
            Self::Table => &table_layout::TABLE,
            Self::Tool => &layouts::TOOL,
            Self::Skill => &layouts::SKILL,
        }
    }

    pub fn has_sql(self) -> bool {
        match self {
            Self::Report | Self::Template | Self::Tool => true,
            Self::Prompt | Self::Document | Self::File | Self::Table | Self::Skill => false,
        }
    }

    /// Returns whether a preview asks a source, and so does not follow the typing.
    pub fn reads_a_source(self) -> bool {
        self.has_sql() || self == Self::Table
    }

    pub fn least_role(self) -> Role {
        if self.has_sql() { Role::Developer } else { Role::Editor }
    }

    /// Returns whether the item has one URI, which is derived from its name unless one is typed.
    pub fn has_fixed_uri(self) -> bool {
        match self {
            Self::Document | Self::File | Self::Report => true,
            Self::Prompt | Self::Template | Self::Table | Self::Tool | Self::Skill => false,
        }
    }

    /// Returns the keys of which the form's JSON needs one, before there is anything to preview.
    pub fn content_keys(self) -> &'static [&'static str] {
        match self {
            Self::Prompt => &["messages"],
            Self::Document | Self::File => &["text", "blob"],
            Self::Report | Self::Template | Self::Tool => &["sql", "text"],
            Self::Table => &["table"],
            Self::Skill => &["text", "description"],
        }
    }

    pub fn takes_files(self) -> bool {
        matches!(self, Self::Document | Self::File)
    }

    pub fn blank_json(self) -> Value {
        match self {
            Self::Prompt => json!({"messages": [{}]}),
            Self::Document | Self::File => json!({"mimeType": "text/markdown"}),
            Self::Report => json!({"returns": "rows"}),
            Self::Template | Self::Table | Self::Tool | Self::Skill => json!({}),
        }
    }

    pub fn json_of(self, definition: &Definition) -> Value {
        let mut json = json!(definition);

        if let Some(text) = remove(&mut json, "text") {
            json[if self == Self::Prompt { "messages" } else { "text" }] = if self == Self::Prompt {
                json!([{"text": text}])
            } else {
                text
            };
        }
        for message in entries(&mut json, "messages") {
            if let Some((holds, content)) = BODY_KEYS.into_iter().find_map(|key| Some((key, remove(message, key)?))) {
                (message["holds"], message["content"]) = (holds.into(), content);
            }
        }
        parameters::lift_answers(&mut json);
        skill::to_form(&mut json, definition);
        for group in self
            .layout()
            .groups()
            .filter(|group| ["parameters", "answers"].contains(&group.key))
        {
            entries(&mut json, group.key).for_each(|parameter| parameters::to_row(parameter, group));
        }
        match definition.table() {
            Some(item) => table::to_rows(&mut json, item),
            None => layout::map_to_rows(&mut json, "columns"),
        }
        // The default is the drop-down list's first option, which stands for an absent key.
        if json["returns"] == if self == Self::Tool { "rows" } else { "row" } {
            remove(&mut json, "returns");
        }
        json
    }

    pub fn definition_of(self, kind: Kind, mut json: Value) -> Result<Definition, ValidationError> {
        if self == Self::Skill {
            return skill::from_form(json);
        }
        for message in entries(&mut json, "messages") {
            let holds = remove(message, "holds")
                .and_then(|holds| BODY_KEYS.into_iter().find(|known| holds == *known))
                .unwrap_or("text");
            let content = coerce::display(&remove(message, "content").unwrap_or_default());
            message[holds] = if holds == "text" {
                content.into()
            } else {
                content.trim().into()
            };
        }
        if let Some([only]) = json["messages"].as_array().map(Vec::as_slice)
            && only["role"] != "assistant"
            && let Some(text) = only.get("text").cloned()
        {
            remove(&mut json, "messages");
            json["text"] = text;
        }
        for (index, parameter) in entries(&mut json, "parameters").enumerate() {
            parameters::from_row(parameter).map_err(|problem| problem.within(&format!("parameters[{index}]")))?;
        }
        parameters::lower_answers(&mut json)?;
        // Variables are strings by default, so drop rows that say only that. Drop them only from the end, so that an
        // error's index still points to the right row.
        let is_default_row =
            |row: &mut Value| self == Self::Template && *row == json!({"name": row["name"], "type": "string"});
        while json
            .get_mut("parameters")
            .and_then(Value::as_array_mut)
            .and_then(|rows| rows.pop_if(is_default_row))
            .is_some()
        {}
        match self {
            Self::Table => table::from_rows(&mut json)?,
            _ => layout::rows_to_map(&mut json, "columns")?,
        }
        match self {
            Self::Document => require(
                json.get("text").or(json.get("blob")).is_some(),
                "text",
                "write the text, or choose a file",
            )?,
            Self::Report => require(json.get("sql").is_some(), "sql", "write a statement")?,
            _ => {}
        }
        Definition::from_value(kind, json)
    }

    /// Gives a row to each placeholder in the messages, each variable in the address, or each parameter in the SQL.
    pub fn sync(self, engine: Engine, entered: &mut FormValues) {
        let answers = Vec::from_iter(entered.rows("answers").iter().map(|row| row.text("name").trim()));
        let mut names = IndexMap::<String, bool>::new();
        let mut note = |name: &str, required: bool| {
            if !answers.contains(&name) {
                *names.entry(name.to_owned()).or_insert(true) &= required;
            }
        };
        let group = match self {
            Self::Prompt => {
                for message in entered.rows("messages") {
                    Text::parse(message.text("content"))
                        .uses()
                        .for_each(|(name, tested)| note(name, !tested));
                }
                &layouts::ARGUMENTS
            }
            Self::Template => {
                // A half-typed template does not parse. Keep the existing rows until it does.
                let Ok(template) = entered.text("uriTemplate").trim().parse::<UriTemplate>() else {
                    return;
                };
                template.variables().for_each(|(name, _)| note(name, true));
                &layouts::VARIABLES
            }
            Self::Tool => {
                let Ok(statement) = Statement::parse(entered.text("sql"), engine) else {
                    return;
                };
                if entered.text("inputSchema").trim().is_empty() {
                    statement.arguments().for_each(|name| note(name, true));
                }
                &layouts::PARAMETERS
            }
            Self::Document | Self::File | Self::Report | Self::Table | Self::Skill => return,
        };
        entered.sync(group, &Vec::from_iter(names));
    }

    /// Rewrites a validation error's field path from the definition's field to the control that edits it.
    pub fn place(self, mut problem: ValidationError) -> ValidationError {
        if self == Self::Prompt && problem.field == "text" {
            problem.field = "messages[0].content".to_owned();
        } else if let Some((message, key)) = problem.field.split_once("].")
            && message.starts_with("messages[")
            && BODY_KEYS.contains(&key)
        {
            problem.field = format!("{message}].content");
        } else if problem.field.starts_with("ask[") && problem.field.contains("].fields") {
            problem.field = "answers".to_owned();
        } else if self == Self::Table && problem.field == "key" {
            problem.field = "columns".to_owned();
        } else if let Some(link) = problem.field.strip_suffix("].columns") {
            problem.field = format!("{link}].column");
        }
        problem
    }
}
