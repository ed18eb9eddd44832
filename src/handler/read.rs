//! Answers `resources/read`, and builds links to resources.

use serde_json::Value;

use super::{
    context::{Asking, Purpose},
    fill::Filling,
    query::QueryError,
    table::Table,
};
use crate::{
    catalog::{Item, Resolved},
    model::{
        effort,
        item::{
            definition::Returns,
            plan::{Address, QueryPlan, Reading},
        },
        json::parameters::Arguments,
        limits::size,
        sql::cell::Cell,
        validation::quote,
    },
    protocol::{Contents, Fault, Link, Outcome, Payload},
    source::{Mode, Rows, SourceError},
};

/// One read of one URI.
struct Read<'a> {
    asking: &'a Asking<'a>,
    uri: &'a str,
    item: &'a Item,
    arguments: Arguments,
}

impl Asking<'_> {
    pub async fn read(&self, uri: &str) -> Result<Outcome, Fault> {
        let (contents, ttl_ms) = self.contents(uri).await?;
        Ok(Outcome::Read {
            contents,
            hint: self.hint(ttl_ms),
        })
    }

    /// Returns the URI's contents for this caller, and for how many milliseconds they may be cached.
    pub(super) async fn contents(&self, uri: &str) -> Result<(Contents, u64), Fault> {
        let resolved = self.catalog.resolve(uri, &self.caller.grant);
        self.contents_of(uri, resolved.ok_or_else(|| Fault::NotFound(uri.to_owned()))?)
            .await
    }

    pub(super) async fn contents_of(&self, uri: &str, resolved: Resolved<'_>) -> Result<(Contents, u64), Fault> {
        let Resolved { item, plan, variables } = resolved;
        let using = self.start_use(item);
        let arguments = match &plan.address {
            Address::Fixed(_) => Arguments::new(),
            Address::Template(_, parameters) => {
                // `?max=` is how a client expands a variable that the person left empty.
                let given = variables.into_iter().filter(|(_, text)| !text.is_empty());
                parameters
                    .accept(given.map(|(name, text)| (name, Value::from(text))).collect())
                    .map_err(|_| Fault::NotFound(uri.to_owned()))?
            }
        };
        let payload = Read {
            asking: self,
            uri,
            item,
            arguments,
        }
        .payload(&plan.reading)
        .await?;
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
    async fn payload(&self, reading: &Reading) -> Result<Payload, Fault> {
        let asking = self.asking;
        Ok(match reading {
            Reading::Stored { binary } => {
                let bytes = asking.content_of(self.item).await?;
                let as_text = || Payload::Text(String::from_utf8_lossy(&bytes).into_owned());
                effort::without_stalling(bytes.len() / 4, || {
                    if *binary { Payload::of_bytes(&bytes) } else { as_text() }
                })
            }
            Reading::Text(text, None) => Payload::Text(
                asking
                    .fill(
                        text,
                        &mut Filling::of(&self.arguments),
                        asking.limits().max_answer_bytes,
                    )
                    .await?,
            ),
            Reading::Text(text, Some(query)) => {
                let table = self.table(query).await?;
                let lines = asking.fill_rows(text, &table, &self.arguments).await?;
                let cut = query.returns == Returns::Rows && table.truncated;
                Payload::Text(if cut {
                    format!("{lines}\n[More rows were left out.]")
                } else {
                    lines
                })
            }
            Reading::Json(query) => {
                let table = self.table(query).await?;
                Payload::Text(if query.returns == Returns::Rows {
                    table.rows_json()
                } else {
                    table.row_json()
                })
            }
            Reading::Blob(column, query) => {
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
            .budget(self.asking.limits(), self.asking.limits().max_query_bytes)
            .bytes
    }

    async fn rows(&self, query: &QueryPlan) -> Result<Rows, Fault> {
        let limits = self.asking.limits();
        let budget = query.budget(limits, limits.max_query_bytes);
        let rows = match self
            .asking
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

    async fn table(&self, query: &QueryPlan) -> Result<Table, Fault> {
        let table =
            Table::new(self.rows(query).await?, query, self.max_bytes(query)).map_err(|why| self.failed(&why))?;
        self.require_row(query, table.rows.is_empty(), table.truncated)?;
        Ok(table)
    }

    /// Fails if a query that must return a single row gave none. A list of rows may be empty.
    fn require_row(&self, query: &QueryPlan, empty: bool, truncated: bool) -> Result<(), Fault> {
        match (query.returns, empty, truncated) {
            (Returns::Rows, ..) | (_, false, _) => Ok(()),
            (_, true, false) => Err(self.not_found()),
            (_, true, true) => Err(self.failed(&format!(
                "the row is larger than the limit of {}",
                size(self.max_bytes(query))
            ))),
        }
    }

    fn not_found(&self) -> Fault {
        Fault::NotFound(self.uri.to_owned())
    }

    fn failed(&self, why: &str) -> Fault {
        if self.asking.purpose != Purpose::Watch {
            tracing::warn!(
                workspace = self.asking.catalog.workspace.name,
                item = self.item.name(),
                why,
                "a read failed"
            );
        }
        Fault::Internal(format!("{} cannot be read: {why}", quote(self.uri)))
    }
}
