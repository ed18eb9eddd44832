//! Answers `resources/read`, and builds links to resources.

use serde_json::Value;

use super::{
    context::{RequestContext, RequestPurpose},
    fill::TemplateValues,
    json_table::JsonTable,
    query::QueryError,
};
use crate::model::workspace::call::CallAction;
use crate::{
    catalog::{Item, Resolved},
    model::{
        effort,
        item::{
            definition::Returns,
            plan::{ContentPlan, ItemAddress, QueryPlan},
        },
        json::parameters::Arguments,
        limits::size,
        sql::cell::Cell,
        validation::quote,
        workspace::usage::UseFault,
    },
    protocol::{Contents, Link, Outcome, Payload, RpcError},
    source::{Mode, Rows, SourceError},
};

/// One read of one URI.
struct Read<'a> {
    context: &'a RequestContext<'a>,
    uri: &'a str,
    item: &'a Item,
    including: &'a Item,
    arguments: Arguments,
}

impl RequestContext<'_> {
    pub async fn read(&self, uri: &str) -> Result<Outcome, RpcError> {
        let (contents, ttl_ms) = self.contents(uri).await?;
        Ok(Outcome::Read {
            contents,
            hint: self.hint(ttl_ms),
        })
    }

    /// Returns the URI's contents for this caller, and for how many milliseconds they may be cached.
    pub(super) async fn contents(&self, uri: &str) -> Result<(Contents, u64), RpcError> {
        // A skill's file wins over a resource at the same URI, or its digest would not be true.
        if let Some((item, node)) = self.catalog.in_skill(uri, &self.caller.grant) {
            return Box::pin(self.skill_contents(uri, item, node)).await;
        }
        let resolved = self.catalog.resolve(uri, &self.caller.grant);
        self.contents_of(uri, resolved.ok_or_else(|| self.no_such_resource(uri))?)
            .await
    }

    pub(super) fn no_such_resource(&self, uri: &str) -> RpcError {
        self.record_miss(CallAction::Read, "", Some(uri));
        RpcError::NotFound(uri.to_owned())
    }

    pub(super) async fn contents_of(&self, uri: &str, resolved: Resolved<'_>) -> Result<(Contents, u64), RpcError> {
        self.contents_for(resolved.item, uri, resolved).await
    }

    /// `including` decides where the texts that the contents include are looked for.
    pub(super) async fn contents_for(
        &self,
        including: &Item,
        uri: &str,
        resolved: Resolved<'_>,
    ) -> Result<(Contents, u64), RpcError> {
        let Resolved { item, plan, variables } = resolved;
        let mut using = self.start_use(item, CallAction::Read).at(uri);
        using.may_fail_by(UseFault::Arguments);
        let arguments = match &plan.address {
            ItemAddress::Fixed(_) => Arguments::new(),
            ItemAddress::Template(_, parameters) => {
                // `?max=` is how a client expands a variable that the person left empty.
                let given = variables.into_iter().filter(|(_, text)| !text.is_empty());
                parameters
                    .accept(given.map(|(name, text)| (name, Value::from(text))).collect())
                    .map_err(|_| RpcError::NotFound(uri.to_owned()))?
            }
        };
        using.may_fail_by(UseFault::Content);
        let payload = Read {
            context: self,
            uri,
            item,
            including,
            arguments,
        }
        .payload(&plan.reading)
        .await;
        if matches!(payload, Err(RpcError::NotFound(_))) {
            using.may_fail_by(UseFault::NoRow);
        }
        let payload = payload?;
        Ok(using.succeeded((
            Contents {
                uri: uri.to_owned(),
                mime_type: plan.mime_type.clone(),
                payload,
            },
            plan.ttl_ms,
        )))
    }

    /// Builds a link to the URI. It reveals no more about its target than the caller's own lists would.
    pub fn link(&self, uri: String) -> Link {
        let Some(Resolved { item, plan, variables }) = self.catalog.resolve(&uri, &self.caller.grant) else {
            return Link {
                name: uri.clone(),
                uri,
                ..Link::default()
            };
        };
        let mime_type = Some(plan.mime_type.clone());
        let about = &item.definition.about;
        match plan.template() {
            Some(template) => {
                let values = template
                    .variables()
                    .filter_map(|(name, _)| variables.get(name).cloned());
                Link {
                    name: row_name(item, values),
                    uri,
                    mime_type,
                    ..Link::default()
                }
            }
            None => Link {
                uri,
                name: about.name.clone(),
                title: about.title.clone(),
                description: about.description.clone(),
                mime_type,
            },
        }
    }
}

/// Names a row that has no name of its own: the template's name, followed by the values of its key.
pub(super) fn row_name(template: &Item, values: impl Iterator<Item = String>) -> String {
    values.fold(template.name().to_owned(), |name, value| format!("{name}-{value}"))
}

impl Read<'_> {
    async fn payload(&self, reading: &ContentPlan) -> Result<Payload, RpcError> {
        let context = self.context;
        Ok(match reading {
            ContentPlan::Stored { binary } => {
                let bytes = context.content_of(self.item).await?;
                effort::without_stalling(bytes.len() / 4, || Payload::of_stored(&bytes, *binary))
            }
            ContentPlan::Text(text, None) => Payload::Text(
                context
                    .fill(
                        self.including,
                        text,
                        &mut TemplateValues::of(&self.arguments),
                        context.limits().max_answer_bytes,
                    )
                    .await?,
            ),
            ContentPlan::Text(text, Some(query)) => {
                let table = self.table(query).await?;
                let lines = context.fill_rows(self.including, text, &table, &self.arguments).await?;
                let cut = query.returns == Returns::Rows && table.truncated;
                Payload::Text(if cut {
                    format!("{lines}\n[More rows were left out.]")
                } else {
                    lines
                })
            }
            ContentPlan::Json(query) => {
                let table = self.table(query).await?;
                Payload::Text(if query.returns == Returns::Rows {
                    table.rows_json()
                } else {
                    table.row_json()
                })
            }
            ContentPlan::Blob(column, query) => {
                let rows = self.rows(query).await?;
                self.require_row(query, rows.is_cut, rows.truncated)?;
                let index = rows
                    .index_of(column)
                    .ok_or_else(|| self.failed(&format!("the column {column} is gone")))?;
                match rows.rows.first().and_then(|row| row.get(index)) {
                    Some(Cell::Bytes(bytes) | Cell::Text(bytes)) => Payload::of_bytes(bytes),
                    cell => Payload::of_bytes(cell.and_then(Cell::to_text).ok_or_else(|| self.not_found())?.as_bytes()),
                }
            }
        })
    }

    fn max_bytes(&self, query: &QueryPlan) -> usize {
        query
            .budget(self.context.limits(), self.context.limits().max_query_bytes)
            .bytes
    }

    async fn rows(&self, query: &QueryPlan) -> Result<Rows, RpcError> {
        let limits = self.context.limits();
        let budget = query.budget(limits, limits.max_query_bytes);
        let rows = match self
            .context
            .query(
                self.item,
                ("sql", &query.statement),
                &self.arguments,
                budget,
                Mode::Read,
            )
            .await
        {
            Ok(rows) => rows,
            Err(QueryError::CallerLacks(_) | QueryError::Source(SourceError::Unfit(_))) => {
                return Err(self.not_found());
            }
            Err(error) => return Err(self.failed(&error.to_string())),
        };
        self.require_row(query, rows.rows.is_empty(), rows.truncated)?;
        Ok(rows)
    }

    async fn table(&self, query: &QueryPlan) -> Result<JsonTable, RpcError> {
        let table = JsonTable::new(self.rows(query).await?, &query.column_types, self.max_bytes(query))
            .map_err(|error| self.failed(&error.to_string()))?;
        self.require_row(query, table.rows.is_empty(), table.truncated)?;
        Ok(table)
    }

    /// Fails if a query that must return a single row gave none. A list of rows may be empty.
    fn require_row(&self, query: &QueryPlan, empty: bool, truncated: bool) -> Result<(), RpcError> {
        match (query.returns, empty, truncated) {
            (Returns::Rows, ..) | (_, false, _) => Ok(()),
            (_, true, false) => Err(self.not_found()),
            (_, true, true) => Err(self.failed(&format!(
                "the row is larger than the limit of {}",
                size(self.max_bytes(query))
            ))),
        }
    }

    fn not_found(&self) -> RpcError {
        RpcError::NotFound(self.uri.to_owned())
    }

    fn failed(&self, why: &str) -> RpcError {
        if self.context.purpose != RequestPurpose::Watch {
            tracing::warn!(
                workspace = self.context.catalog.workspace.name,
                item = self.item.name(),
                why,
                "a read failed"
            );
        }
        RpcError::Internal(format!("{} cannot be read: {why}", quote(self.uri)))
    }
}
