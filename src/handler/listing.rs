//! Fetches the rows of a template's listing, as resource links.

use std::time::Duration;

use super::{context::RequestContext, query::QueryError, read::row_name};
use crate::{
    catalog::Item,
    model::{
        json::parameters::Arguments,
        limits::Budget,
        sql::{cell::Cell, keyset::SortKey},
        text::uri,
    },
    protocol::Link,
    source::{Mode, SourceError},
};

/// One page of a template's listing.
#[derive(Default)]
pub struct ListingPage {
    pub rows: Vec<Link>,
    /// The sort key of the last row fetched, after which the next page starts.
    pub last: Option<Vec<Cell>>,
    pub has_more: bool,
}

impl RequestContext<'_> {
    /// Fetches a page of the rows after `last`. A row whose key makes no URI, such as a NULL key, is skipped.
    pub(super) async fn listed_rows(
        &self,
        item: &Item,
        last: Option<Vec<Cell>>,
        max_rows: usize,
        time: Duration,
    ) -> Result<ListingPage, QueryError> {
        let parts = item
            .as_readable()
            .and_then(|plan| Some((plan, plan.template()?, plan.listing.as_ref()?)));
        let Some((plan, template, listing)) = parts else {
            return Ok(ListingPage::default());
        };
        // The statement need not select an optional variable, so sort only by the columns that it does select.
        let selected = item.metadata.columns_of("list");
        let order: Vec<SortKey> = listing
            .order
            .iter()
            .filter(|key| selected.contains(&key.column))
            .cloned()
            .collect();
        let budget = Budget {
            rows: max_rows,
            bytes: self.limits().max_query_bytes,
            time,
        };
        let mode = Mode::Page {
            order: order.clone(),
            last,
        };
        let fetched = self
            .query(item, ("list", &listing.statement), &Arguments::new(), budget, mode)
            .await?;
        if fetched.truncated && fetched.rows.is_empty() && max_rows > 0 {
            return Err(
                SourceError::Rejected("a listed row is larger than the limit (--max-query-bytes)".to_owned()).into(),
            );
        }

        let cell = |row: &[Cell], column: &str| fetched.index_of(column).and_then(|index| row.get(index)).cloned();
        let to_row = |row: &Vec<Cell>| {
            let text = |column: &str| cell(row, column)?.to_text();
            let uri = template.expand(text).filter(|uri| uri.len() <= uri::MAX_BYTES)?;
            let values = template.variables().filter_map(|(name, _)| text(name));
            Some(Link {
                uri,
                name: text("name").unwrap_or_else(|| row_name(item, values)),
                title: text("title"),
                description: text("description"),
                mime_type: Some(plan.mime_type.clone()),
            })
        };
        let key = |row: &Vec<Cell>| {
            order
                .iter()
                .map(|key| cell(row, &key.column).unwrap_or(Cell::Null))
                .collect()
        };
        Ok(ListingPage {
            rows: fetched.rows.iter().filter_map(to_row).collect(),
            last: fetched.rows.last().map(key),
            has_more: fetched.truncated,
        })
    }

    pub(super) fn listing_time(&self, item: &Item) -> Duration {
        self.limits().time(item.definition.query.timeout_ms)
    }
}
