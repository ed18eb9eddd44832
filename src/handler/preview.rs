//! Previews a draft, through the same code that answers clients.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::{context::RequestContext, query::QueryError};
use crate::{
    catalog::Item,
    model::{
        item::{
            kind::Kind,
            plan::{Content, ItemAddress, Plan, PromptPlan, QuestionPlan},
            reference::OwnNames,
        },
        json::parameters::Arguments,
        text::uri,
    },
    protocol::{Invocation, Link, Outcome, RpcError, ToolResult},
};

const LISTED_ROWS: usize = 5;
const TABLE_ROWS: usize = 20;

/// The sample values that were typed to preview an item, by name. No value is empty.
pub type Samples = BTreeMap<String, String>;

/// The result of previewing an item.
pub struct PreviewResult {
    /// The questions that the person would be asked first.
    pub questions: Vec<String>,
    pub outcome: Result<Outcome, RpcError>,
    /// The first rows of a template's listing.
    pub listing: Option<Result<Vec<Link>, QueryError>>,
}

fn pick<'a>(samples: &Samples, names: impl Iterator<Item = &'a str>) -> Arguments {
    names
        .filter_map(|name| Some((name.to_owned(), Value::from(samples.get(name)?.as_str()))))
        .collect()
}

impl RequestContext<'_> {
    /// Previews the item with the samples. Any write to the source is rolled back.
    pub async fn preview(&self, item: &Item, samples: &Samples) -> PreviewResult {
        let (arguments, questions) = match &item.plan {
            Plan::Prompt(plan) => (self.prompt_samples(plan, samples).await, &plan.questions),
            Plan::Skill(plan) => (self.prompt_samples(&plan.prompt, samples).await, &plan.prompt.questions),
            Plan::Tool(plan) => (pick(samples, plan.parameters.names()), &plan.questions),
            Plan::Readable(_) => return self.preview_read(item, samples).await,
            Plan::Table(_) => {
                let outcome = Ok(Outcome::Tool(self.first_rows_of_table(item, TABLE_ROWS).await));
                return PreviewResult {
                    questions: Vec::new(),
                    outcome,
                    listing: None,
                };
            }
        };
        self.preview_rounds(item, arguments, questions, samples).await
    }

    /// Calls a tool for a model in the admin UI. A question that asks only for agreement is agreed to.
    pub async fn try_tool(&self, name: &str, arguments: Arguments) -> ToolResult {
        let outcome = match self
            .item(Kind::Tool, name)
            .and_then(|item| Some((item, item.as_tool()?)))
        {
            Some((item, plan)) => {
                self.preview_rounds(item, arguments, &plan.questions, &Samples::new())
                    .await
                    .outcome
            }
            None => {
                self.call(&Invocation {
                    name: name.to_owned(),
                    arguments,
                    ..Invocation::default()
                })
                .await
            }
        };
        match outcome {
            Ok(Outcome::Tool(result)) => result,
            Ok(_) => ToolResult::error("This asks the person a question first, which only an app can show."),
            Err(error) => ToolResult::error(error.to_string()),
        }
    }

    /// Acts as the client, answering each elicitation from the samples.
    async fn preview_rounds(
        &self,
        item: &Item,
        arguments: Arguments,
        planned: &[QuestionPlan],
        samples: &Samples,
    ) -> PreviewResult {
        let mut request = Invocation {
            name: item.name().to_owned(),
            arguments,
            responses: Arguments::new(),
            state: None,
        };
        let mut questions = Vec::new();
        let outcome = loop {
            let outcome = match item.definition.kind() {
                Kind::Prompt | Kind::Skill => self.get_from(Some(item), &request).await,
                Kind::Tool | Kind::Resource | Kind::Template | Kind::Table => self.call_on(Some(item), &request).await,
            };
            let (Ok(Outcome::InputRequired(elicitation)), Some(question)) = (&outcome, planned.get(questions.len()))
            else {
                break outcome;
            };
            questions.push(elicitation.message.clone());
            let answers = pick(samples, question.fields.names());
            if let Err(why) = question.fields.accept(answers.clone()) {
                break Err(RpcError::InvalidParams(format!("The question needs an answer: {why}")));
            }
            request
                .responses
                .insert(elicitation.key.clone(), json!({"action": "accept", "content": answers}));
            request.state = Some(elicitation.state.clone());
        };
        PreviewResult {
            questions,
            outcome,
            listing: None,
        }
    }

    /// Chooses a prompt's arguments. A required one without a sample gets a made-up value, so that there is always
    /// something to see.
    async fn prompt_samples(&self, plan: &PromptPlan, samples: &Samples) -> Arguments {
        let mut chosen = samples.clone();
        let required = HashSet::<&str>::from_iter(
            plan.arguments
                .iter()
                .filter(|argument| argument.required)
                .map(|argument| argument.name.as_str()),
        );
        for (_, content) in plan
            .messages
            .iter()
            .filter(|(_, content)| !matches!(content, Content::Text(_)))
        {
            if content
                .text()
                .uses()
                .any(|(name, _)| required.contains(name) && !chosen.contains_key(name))
            {
                let keys = self.keys_of_first_row(content).await.into_iter().flatten();
                for (name, value) in keys.filter(|(name, _)| required.contains(name.as_str())) {
                    chosen.entry(name).or_insert(value);
                }
            }
        }
        for argument in plan.arguments.iter().filter(|argument| argument.required) {
            let label = || format!("[{}]", argument.title.as_ref().unwrap_or(&argument.name));
            chosen
                .entry(argument.name.clone())
                .or_insert_with(|| argument.choices.first().cloned().unwrap_or_else(label));
        }
        pick(&chosen, plan.arguments.iter().map(|argument| argument.name.as_str()))
    }

    /// Returns values for the placeholders of an embedded URI that make it point to its template's first listed row.
    async fn keys_of_first_row(&self, content: &Content) -> Option<Samples> {
        let sample = content.text().render_uri(&OwnNames, uri::MAX_BYTES).ok()?;
        let resolved = self.catalog.resolve(&sample, &self.caller.grant)?;
        let first = self
            .listed_rows(resolved.item, None, 1, self.listing_time(resolved.item))
            .await
            .ok()?
            .rows
            .pop()?;
        let mut keys = resolved.plan.template()?.matches(&first.uri)?;
        Some(
            resolved
                .variables
                .into_iter()
                .filter_map(|(variable, placeholder)| Some((placeholder, keys.remove(&variable)?)))
                .collect(),
        )
    }

    async fn preview_read(&self, item: &Item, samples: &Samples) -> PreviewResult {
        let has_listing = item.as_readable().is_some_and(|plan| plan.listing.is_some());
        let listing = if has_listing {
            Some(self.first_rows(item, LISTED_ROWS).await)
        } else {
            None
        };
        let first_listed = listing.iter().flatten().flatten().next().map(|row| row.uri.clone());
        let read = async {
            let plan = item.as_readable().ok_or(RpcError::Unavailable)?;
            let (uri, variables) = match &plan.address {
                ItemAddress::Fixed(uri) => (uri.clone(), Samples::new()),
                ItemAddress::Template(template, _) => {
                    let uri = template.expand(|name| samples.get(name).cloned()).or(first_listed);
                    let matched = uri.and_then(|uri| Some((template.matches(&uri)?, uri)));
                    let lacking = || RpcError::InvalidParams("Give each variable a value to try it with".to_owned());
                    matched.map(|(variables, uri)| (uri, variables)).ok_or_else(lacking)?
                }
            };
            let (contents, ttl_ms) = self
                .contents_of(&uri, crate::catalog::Resolved { item, plan, variables })
                .await?;
            Ok(Outcome::Read {
                contents,
                hint: self.hint(ttl_ms),
            })
        };
        PreviewResult {
            questions: Vec::new(),
            outcome: read.await,
            listing,
        }
    }

    pub async fn first_rows(&self, template: &Item, max_rows: usize) -> Result<Vec<Link>, QueryError> {
        self.listed_rows(template, None, max_rows, self.listing_time(template))
            .await
            .map(|listed| listed.rows)
    }
}
