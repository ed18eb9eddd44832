//! Validates a prompt and builds its plan: arguments, messages and elicitations.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{
    elicitation::{self, QuestionPlan},
    query,
};
use crate::model::{
    item::definition::{Argument, Example, Message, Prompt, Speaker},
    json::parameters,
    sql::{engine::Engine, statement::Statement},
    text::{names, placeholder::Text, uri},
    validation::{ValidationError, quote, require},
};

#[derive(Debug)]
pub struct PromptPlan {
    /// The declared arguments, followed by those that only appear as placeholders.
    pub arguments: Vec<ArgumentPlan>,
    pub messages: Vec<(Speaker, Content)>,
    pub questions: Vec<QuestionPlan>,
}

#[derive(Debug, Default)]
pub struct ArgumentPlan {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub required: bool,
    pub default: Option<String>,
    pub choices: Vec<String>,
    pub suggest: Option<Statement>,
}

/// The content of a prompt's message. Every variant but `Text` holds a URI.
#[derive(Debug)]
pub enum Content {
    Text(Text),
    Resource(Text),
    Link(Text),
    Media(Text),
}

impl Content {
    pub fn text(&self) -> &Text {
        let (Self::Text(text) | Self::Resource(text) | Self::Link(text) | Self::Media(text)) = self;
        text
    }
}

impl PromptPlan {
    pub fn of(prompt: &Prompt, engine: Engine) -> Result<Self, ValidationError> {
        let messages = messages(prompt)?;
        let question_texts: Vec<Text> = prompt
            .ask
            .iter()
            .map(|question| Text::parse(&question.message))
            .collect();
        let answer_fields: HashSet<&str> = prompt
            .ask
            .iter()
            .flat_map(|q| &q.fields)
            .map(|field| field.name.as_str())
            .collect();

        let mut tested_by_name = IndexMap::<&str, bool>::new();
        for (name, tested) in messages
            .iter()
            .map(|(_, content)| content.text())
            .chain(&question_texts)
            .flat_map(Text::uses)
        {
            *tested_by_name.entry(name).or_default() |= tested;
        }
        let declared: HashSet<&str> = prompt.arguments.iter().map(|argument| argument.name.as_str()).collect();
        tested_by_name.retain(|name, _| !declared.contains(name) && !answer_fields.contains(name));
        let mut known: HashSet<&str> = declared.iter().chain(tested_by_name.keys()).copied().collect();

        let for_suggestions = known.iter().copied().chain(["value"]).collect();
        let mut seen = HashSet::new();
        let mut arguments = Vec::new();
        for (index, argument) in prompt.arguments.iter().enumerate() {
            let planned = require(
                seen.insert(&argument.name),
                "name",
                format!("{} appears twice", argument.name),
            )
            .and_then(|()| ArgumentPlan::of(argument, engine, &for_suggestions));
            arguments.push(planned.map_err(|problem| problem.within(&format!("arguments[{index}]")))?);
        }
        for (name, tested) in &tested_by_name {
            parameters::check_not_caller(if prompt.text.is_some() { "text" } else { "messages" }, name)?;
            arguments.push(ArgumentPlan {
                name: (*name).to_owned(),
                required: !tested,
                ..ArgumentPlan::default()
            });
        }
        let questions = elicitation::plan(&prompt.ask, &mut known)?;
        Example::check_all(&prompt.examples)?;
        Ok(Self {
            arguments,
            messages,
            questions,
        })
    }
}

impl ArgumentPlan {
    fn of(argument: &Argument, engine: Engine, known: &HashSet<&str>) -> Result<Self, ValidationError> {
        names::check_identifier("name", &argument.name)?;
        parameters::check_not_caller("name", &argument.name)?;
        let choices: Vec<String> = argument.choices.iter().map(|choice| choice.0.clone()).collect();
        let default = argument.default.as_ref().map(|default| default.0.clone());
        if let Some(default) = default
            .as_ref()
            .filter(|default| !default.is_empty() && !choices.is_empty())
        {
            require(
                choices.contains(default),
                "default",
                format!("{} is not among the choices", quote(default)),
            )?;
        }
        Ok(Self {
            name: argument.name.clone(),
            title: argument.title.clone(),
            description: argument.description.clone(),
            required: default.is_none() && argument.required != Some(false),
            default,
            choices,
            suggest: argument
                .suggest
                .as_deref()
                .map(|sql| query::statement("suggest", sql, engine, known))
                .transpose()?,
        })
    }
}

fn messages(prompt: &Prompt) -> Result<Vec<(Speaker, Content)>, ValidationError> {
    match (&prompt.text, prompt.messages.as_slice()) {
        (Some(text), []) => Ok(vec![(Speaker::User, text_content(text)?)]),
        (None, []) => Err(ValidationError::new("text", "write the message, as text or messages")),
        (Some(_), _) => Err(ValidationError::new("text", "give text or messages, not both")),
        (None, list) => {
            let plan = |(index, message): (usize, &Message)| match content(message) {
                Ok(content) => Ok((message.role, content)),
                Err(problem) => Err(problem.within(&format!("messages[{index}]"))),
            };
            list.iter().enumerate().map(plan).collect()
        }
    }
}

fn content(message: &Message) -> Result<Content, ValidationError> {
    match (&message.text, &message.resource, &message.link, &message.media) {
        (Some(text), None, None, None) => text_content(text),
        (None, Some(uri), None, None) => address("resource", uri).map(Content::Resource),
        (None, None, Some(uri), None) => address("link", uri).map(Content::Link),
        (None, None, None, Some(uri)) => address("media", uri).map(Content::Media),
        _ => Err(ValidationError::new(
            "",
            "give exactly one of text, resource, link and media",
        )),
    }
}

fn text_content(text: &str) -> Result<Content, ValidationError> {
    require(!text.trim().is_empty(), "text", "write the message")?;
    Ok(Content::Text(Text::parse(text)))
}

fn address(field: &str, written: &str) -> Result<Text, ValidationError> {
    let text = Text::parse(written);
    require(
        text.snippets().next().is_none(),
        field,
        "an address cannot include a snippet",
    )?;
    if text.uses().next().is_none() {
        uri::check(field, written)?;
    }
    Ok(text)
}
