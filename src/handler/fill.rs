//! Fills the placeholders of a text with values and included snippets.

use std::collections::HashMap;

use super::{context::RequestContext, json_table::JsonTable};
use crate::catalog::Item;
use crate::model::workspace::call::CallAction;
use crate::{
    model::{
        json::{coerce, parameters::Arguments},
        limits::size,
        text::placeholder::{Text, TooLong, Values},
    },
    protocol::RpcError,
};

/// The values and the loaded snippets that placeholders are replaced with, by name.
#[derive(Default)]
pub struct TemplateValues {
    values: HashMap<String, String>,
    snippets: HashMap<String, String>,
}

impl Values for TemplateValues {
    fn value<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.values.get(name).map(String::as_str)
    }

    fn snippet(&self, name: &str) -> Option<&str> {
        self.snippets.get(name).map(String::as_str)
    }
}

impl TemplateValues {
    pub fn of(arguments: &Arguments) -> Self {
        let mut filling = Self::default();
        filling.set(arguments);
        filling
    }

    pub fn set(&mut self, fields: &Arguments) {
        self.values.extend(
            fields
                .iter()
                .map(|(name, value)| (name.clone(), coerce::display(value))),
        );
    }
}

impl RequestContext<'_> {
    pub(super) fn too_long(&self) -> RpcError {
        let limit = size(self.limits().max_answer_bytes);
        RpcError::InvalidParams(format!(
            "The answer would be larger than the limit of {limit} (--max-answer-bytes)"
        ))
    }

    /// Renders the text, first loading the snippets that it shows. It fails if the result would take more bytes than
    /// the answer has left.
    pub(super) async fn fill(
        &self,
        item: &Item,
        text: &Text,
        filling: &mut TemplateValues,
        bytes_left: usize,
    ) -> Result<String, RpcError> {
        let mut snippet_names: Vec<String> = text.shown_snippets(filling).map(str::to_owned).collect();
        snippet_names.sort_unstable();
        snippet_names.dedup();
        snippet_names.retain(|name| !filling.snippets.contains_key(name));
        let mut loaded = 0;
        for name in snippet_names {
            let snippet = Box::pin(self.snippet(item, &name)).await?;
            loaded += snippet.len();
            if loaded > bytes_left {
                return Err(self.too_long());
            }
            filling.snippets.insert(name, snippet);
        }
        text.render(filling, bytes_left).map_err(|TooLong| self.too_long())
    }

    /// Renders the text once for each row, one to a line. A column hides an argument of the same name.
    pub(super) async fn fill_rows(
        &self,
        item: &Item,
        text: &Text,
        table: &JsonTable,
        arguments: &Arguments,
    ) -> Result<String, RpcError> {
        let mut filling = TemplateValues::of(arguments);
        let mut lines = Vec::new();
        let mut bytes_left = self.limits().max_answer_bytes;
        for row in &table.rows {
            filling.set(&table.fields(row));
            let line = self.fill(item, text, &mut filling, bytes_left).await?;
            // Charge at least a byte for each part, since a placeholder that renders as nothing still costs time.
            bytes_left = bytes_left
                .checked_sub(line.len().max(text.part_count()))
                .ok_or_else(|| self.too_long())?;
            tokio::task::coop::consume_budget().await;
            lines.push(line);
        }
        Ok(lines.join("\n"))
    }

    async fn snippet(&self, including: &Item, name: &str) -> Result<String, RpcError> {
        let item = self
            .catalog
            .included_by(including, name, &self.caller.grant)
            .filter(|item| item.definition.is_text_document());
        let item = item.ok_or_else(|| RpcError::InvalidParams(format!("The included text {name} cannot be read")))?;
        let using = self
            .start_use(item, CallAction::Read)
            .at(item.definition.address().unwrap_or_default());
        let body = self.content_of(item).await?;
        Ok(using.succeeded(String::from_utf8_lossy(&body).into_owned()))
    }
}
