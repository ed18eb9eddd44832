//! Completion of prompt arguments and template variables.

use indexmap::IndexSet;
use serde_json::Value;

use super::{context::RequestContext, query::QueryError};
use crate::{
    catalog::Item,
    model::{
        item::plan::{ItemAddress, PromptPlan, suggest_field},
        json::{coerce, parameters::Arguments},
        limits::Budget,
        validation::quote,
    },
    protocol::{Completion, CompletionTarget, Outcome, RpcError},
    source::{Mode, SourceError},
};

const MAX_VALUES: usize = 100;

impl RequestContext<'_> {
    pub async fn complete(&self, request: &Completion) -> Result<Outcome, RpcError> {
        let unknown = |what: &str, name: &str| RpcError::InvalidParams(format!("Unknown {what} {}", quote(name)));
        let grant = &self.caller.grant;
        let found = match &request.target {
            CompletionTarget::Prompt { name } => {
                let item = self.catalog.prompt(name, grant);
                let (item, plan) = item
                    .zip(item.and_then(Item::as_prompt))
                    .ok_or_else(|| unknown("prompt", name))?;
                self.argument_values(item, plan, request).await
            }
            CompletionTarget::Template { uri } => {
                let item = self
                    .catalog
                    .templates(grant)
                    .find(|item| item.definition.address() == Some(uri));
                let item = item
                    .or_else(|| self.catalog.resource_at(uri, grant))
                    .ok_or_else(|| unknown("template", uri))?;
                self.variable_values(item, request).await
            }
        };
        let values = match found {
            Ok(values) => values,
            Err(QueryError::CallerLacks(_) | QueryError::Source(SourceError::Unfit(_))) => Vec::new(),
            Err(error) => return Err(RpcError::Internal(format!("No suggestions can be made: {error}"))),
        };
        let distinct: IndexSet<String> = values.into_iter().collect();
        Ok(Outcome::Completion {
            has_more: distinct.len() > MAX_VALUES,
            values: distinct.into_iter().take(MAX_VALUES).collect(),
        })
    }

    async fn argument_values(
        &self,
        item: &Item,
        plan: &PromptPlan,
        request: &Completion,
    ) -> Result<Vec<String>, QueryError> {
        let Some((index, argument)) = plan
            .arguments
            .iter()
            .enumerate()
            .find(|(_, argument)| argument.name == request.argument)
        else {
            return Ok(Vec::new());
        };
        let Some(statement) = &argument.suggest else {
            return Ok(starting_with(argument.choices.iter().cloned(), &request.typed));
        };
        let earlier = plan.arguments.iter().filter_map(|other| {
            let given = request.context.get(&other.name).filter(|text| !text.is_empty());
            Some((
                other.name.clone(),
                Value::from(given.or(other.default.as_ref())?.as_str()),
            ))
        });
        let arguments: Arguments = earlier
            .chain([("value".to_owned(), Value::from(request.typed.as_str()))])
            .collect();
        // Fetch more rows than are sent, since a statement without DISTINCT can repeat values.
        let budget = Budget {
            rows: 10 * MAX_VALUES,
            bytes: self.limits().query_bytes,
            time: self.limits().time(None),
        };
        let rows = self
            .query(item, (&suggest_field(index), statement), &arguments, budget, Mode::Read)
            .await?;
        let rows = if rows.is_cut { Vec::new() } else { rows.rows };
        Ok(rows.iter().filter_map(|row| row.first()?.to_text()).collect())
    }

    async fn variable_values(&self, item: &Item, request: &Completion) -> Result<Vec<String>, QueryError> {
        let Some(plan) = item.as_readable() else {
            return Ok(Vec::new());
        };
        let ItemAddress::Template(_, parameters) = &plan.address else {
            return Ok(Vec::new());
        };
        let Some(property) = parameters.property(&request.argument) else {
            return Ok(Vec::new());
        };
        if let Some(choices) = property["enum"].as_array() {
            return Ok(starting_with(choices.iter().map(coerce::display), &request.typed));
        }
        let selected =
            |name: &String| item.metadata.columns_of("list").contains(name) && parameters.property(name).is_some();
        let Some(listing) = plan.listing.as_ref() else {
            return Ok(Vec::new());
        };
        if !selected(&request.argument) {
            return Ok(Vec::new());
        }
        let others = request
            .context
            .iter()
            .filter(|(name, text)| **name != request.argument && !text.is_empty() && selected(name));
        let mode = Mode::Values {
            column: request.argument.clone(),
            prefix: request.typed.clone(),
            equal: others.map(|(name, text)| (name.clone(), text.clone())).collect(),
        };
        let budget = Budget {
            rows: MAX_VALUES + 1,
            bytes: self.limits().query_bytes,
            time: self.listing_time(item),
        };
        let rows = self
            .query(item, ("list", &listing.statement), &Arguments::new(), budget, mode)
            .await?
            .rows;
        Ok(rows.iter().filter_map(|row| row.first()?.to_text()).collect())
    }
}

fn starting_with(values: impl Iterator<Item = String>, typed: &str) -> Vec<String> {
    let prefix = coerce::folded(typed);
    values
        .filter(|value| coerce::folded(value).starts_with(&prefix))
        .collect()
}
