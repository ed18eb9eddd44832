//! Plans: definitions, checked and parsed into what serving a request needs. Building a plan is the validation.

mod bounds;
mod elicitation;
mod headers;
mod metadata;
mod prompt;
mod query;
mod readable;
mod skill;
mod table;
mod tool;

use std::collections::BTreeSet;

use self::metadata::StatementUse;
pub use self::{
    bounds::check_limits,
    elicitation::QuestionPlan,
    headers::MirroredHeader,
    metadata::StatementMetadata,
    prompt::{ArgumentPlan, Content, PromptPlan},
    query::QueryPlan,
    readable::{ContentPlan, ItemAddress, ReadPlan, is_media_type},
    skill::SkillPlan,
    table::TablePlan,
    tool::{TextPlace, ToolPlan},
};
use super::definition::{About, Body, Definition};
use crate::model::{
    auth::rights,
    sql::engine::Engine,
    table::shape::TableShape,
    text::{names, uri},
    validation::{ValidationError, require},
};

#[derive(Debug)]
pub enum Plan {
    Prompt(PromptPlan),
    Readable(Box<ReadPlan>),
    Tool(Box<ToolPlan>),
    Table(Box<TablePlan>),
    Skill(Box<SkillPlan>),
}

pub fn suggest_field(argument: usize) -> String {
    format!("arguments[{argument}].suggest")
}

impl Plan {
    /// A table needs its `shape`, and no other kind has one.
    pub fn of(definition: &Definition, engine: Engine, shape: Option<&TableShape>) -> Result<Self, ValidationError> {
        check_about(&definition.about)?;
        let query = &definition.query;
        Ok(match &definition.body {
            Body::Prompt(prompt) => Self::Prompt(PromptPlan::of(prompt, engine)?),
            Body::Resource(resource) => Self::Readable(Box::new(ReadPlan::of_resource(resource, query, engine)?)),
            Body::Template(template) => Self::Readable(Box::new(ReadPlan::of_template(template, query, engine)?)),
            Body::Tool(tool) => Self::Tool(Box::new(ToolPlan::of(tool, query, engine)?)),
            Body::Table(table) => Self::Table(Box::new(TablePlan::of(definition, table, engine, shape)?)),
            Body::Skill(skill) => Self::Skill(Box::new(SkillPlan::of(definition, skill)?)),
        })
    }

    /// Returns how the item is read by URI, if it can be.
    pub fn readable(&self) -> Option<&ReadPlan> {
        match self {
            Self::Readable(plan) => Some(plan),
            Self::Table(table) => table.rows.as_ref(),
            Self::Prompt(_) | Self::Tool(_) | Self::Skill(_) => None,
        }
    }

    /// Returns the `KEY` of each `caller_KEY` that decides what the item gives.
    pub fn caller_keys(&self) -> BTreeSet<&str> {
        if let Self::Table(plan) = self {
            return plan
                .table
                .shape
                .filters
                .iter()
                .map(|filter| filter.caller_key.as_str())
                .collect();
        }
        self.statements()
            .into_iter()
            .flat_map(|usage| usage.statement.caller_keys())
            .collect()
    }

    pub fn statements(&self) -> Vec<StatementUse<'_>> {
        let read = |field: String, statement| StatementUse {
            field,
            statement,
            writes: false,
        };
        match self {
            Self::Prompt(prompt) => {
                let numbered = prompt.arguments.iter().enumerate();
                numbered
                    .filter_map(|(n, a)| Some(read(suggest_field(n), a.suggest.as_ref()?)))
                    .collect()
            }
            Self::Readable(_) | Self::Table(_) => {
                let plan = self.readable();
                let used = if let Self::Table(table) = self {
                    Some(&table.used)
                } else {
                    None
                };
                let statements = [
                    ("table", used),
                    ("sql", plan.and_then(ReadPlan::query).map(|query| &query.statement)),
                    (
                        "list",
                        plan.and_then(|plan| plan.listing.as_ref()).map(|list| &list.statement),
                    ),
                ];
                statements
                    .into_iter()
                    .filter_map(|(field, statement)| Some(read(field.to_owned(), statement?)))
                    .collect()
            }
            Self::Tool(tool) => {
                vec![StatementUse {
                    field: "sql".to_owned(),
                    statement: &tool.query.statement,
                    writes: tool.writes,
                }]
            }
            Self::Skill(_) => Vec::new(),
        }
    }

    /// Returns the schema of the parameter, URI variable or elicitation field that statements know by this name.
    pub fn property(&self, name: &str) -> Option<&serde_json::Value> {
        match self {
            Self::Prompt(_) | Self::Skill(_) => None,
            Self::Readable(_) | Self::Table(_) => match &self.readable()?.address {
                ItemAddress::Fixed(_) => None,
                ItemAddress::Template(_, variables) => variables.property(name),
            },
            Self::Tool(tool) => {
                let mut all = [&tool.parameters]
                    .into_iter()
                    .chain(tool.questions.iter().map(|question| &question.fields));
                all.find_map(|parameters| parameters.property(name))
            }
        }
    }

    /// Runs the checks that need the statements' result columns.
    pub fn check_metadata(&self, metadata: &StatementMetadata) -> Result<(), ValidationError> {
        for usage in self.statements() {
            query::check_result(&usage, metadata.columns_of(&usage.field))?;
        }
        match self {
            Self::Prompt(_) | Self::Table(_) | Self::Skill(_) => Ok(()),
            Self::Readable(plan) => plan.check_metadata(metadata),
            Self::Tool(tool) => tool.check_columns(metadata.columns_of("sql")),
        }
    }

    /// Returns a resource's normalised URI, a skill's URI or a template's shape, which must be unique in a workspace.
    pub fn address_key(&self) -> Option<String> {
        if let Self::Skill(plan) = self {
            return Some(crate::model::skill::uri::of_manifest(
                plan.front_matter.get("name")?.as_str()?,
            ));
        }
        Some(match &self.readable()?.address {
            ItemAddress::Fixed(uri) => uri.clone(),
            ItemAddress::Template(template, _) => template.shape(),
        })
    }
}

pub fn check_about(about: &About) -> Result<(), ValidationError> {
    names::check_name("name", &about.name)?;
    for (field, line) in [("title", &about.title), ("folder", &about.folder)] {
        line.iter().try_for_each(|line| names::check_line(field, line))?;
    }
    rights::check_collections(&about.collections)?;
    about.icons.iter().enumerate().try_for_each(|(index, icon)| {
        let source = uri::normalize(&icon.src);
        let safe = ["https://", "http://", "data:image/"]
            .iter()
            .any(|start| source.starts_with(start));
        require(
            safe,
            format!("icons[{index}].src"),
            "use an https:// address or a data:image/ URI",
        )
    })
}
