//! Reads the rows that a catalog is compiled from.
//!
//! sqlx copies each value from SQLite by itself and hands each row to another thread, which takes several times as long
//! as the query. So SQLite packs many small rows into one value.

use sqlx::FromRow;

use super::versions::parse_outline;
use crate::{
    model::item::{definition::Definition, kind::Kind, plan::StatementMetadata},
    store::{
        error::{Result, StoreError},
        sql::Sql,
        tenant::Tenant,
    },
};

/// Larger bodies are loaded when they are read.
pub(super) const MAX_INLINE_BODY_BYTES: i64 = 16 * 1024;
const ROWS_IN_A_PACK: usize = 500;

const COLUMNS: &str = "SELECT items.id, kind, position, published_at, versions.id AS version_id, number, outline, facts, \
    body_hash, body_size, bytes AS inline_body FROM items ";
const JOINS: &str = "LEFT JOIN versions ON trashed_at IS NULL AND versions.id = \
    CASE WHEN revision = $4 AND review LIKE '{\"state\":\"waiting\"%' THEN draft_id ELSE published_id END \
    LEFT JOIN bodies ON bodies.workspace_id = $1 AND hash = body_hash AND body_size <= $3 \
    WHERE items.workspace_id = $1 AND revision > $2 ";
/// A larger row is read by itself, which keeps a pack small.
const IS_SMALL: &str =
    "coalesce(octet_length(outline) + octet_length(facts), 0) + coalesce(octet_length(bytes), 0) <= 4096 ";

/// An item that changed. It has no version when clients no longer get it.
#[derive(Debug, FromRow)]
pub struct PublishedRow {
    pub id: i64,
    #[sqlx(try_from = "String")]
    pub kind: Kind,
    pub position: i64,
    pub published_at: Option<i64>,
    pub version_id: Option<i64>,
    pub number: Option<i64>,
    outline: Option<String>,
    #[sqlx(rename = "facts")]
    metadata: Option<String>,
    pub body_hash: Option<String>,
    pub body_size: Option<i64>,
    pub inline_body: Option<Vec<u8>>,
}

impl PublishedRow {
    pub fn parse(&self) -> Result<(Definition, StatementMetadata)> {
        let definition = parse_outline(self.kind, self.outline.as_deref().unwrap_or_default())?;
        Ok((
            definition,
            serde_json::from_str(self.metadata.as_deref().unwrap_or_default())?,
        ))
    }

    pub fn set_outline(&mut self, outline: &Definition) -> Result<()> {
        self.outline = Some(serde_json::to_string(outline)?);
        Ok(())
    }

    pub fn outline_size(&self) -> usize {
        self.outline.as_ref().map_or(0, String::len)
    }
}

/// Selects the items that changed after a revision.
#[derive(Clone, Copy)]
pub(super) struct Changed {
    pub after: i64,
    /// Drafts that were submitted for review in this revision count as published.
    pub approving: Option<i64>,
}

impl Changed {
    fn bound(self, query: Sql<'_>) -> Sql<'_> {
        query
            .bind(self.after)
            .bind(MAX_INLINE_BODY_BYTES)
            .bind(self.approving.unwrap_or(-1))
    }
}

/// Reads a JSON list of rows. Each is a list of the columns, with the body in hexadecimal.
fn unpack(pack: &str) -> Result<Vec<PublishedRow>> {
    type Packed<'a> = (
        i64,
        Kind,
        i64,
        Option<i64>,
        Option<i64>,
        Option<i64>,
        Option<String>,
        Option<String>,
        Option<String>,
        Option<i64>,
        Option<&'a str>,
    );
    let row = |(
        id,
        kind,
        position,
        published_at,
        version_id,
        number,
        outline,
        metadata,
        body_hash,
        body_size,
        body,
    ): Packed<'_>| {
        let inline_body = body
            .map(hex::decode)
            .transpose()
            .map_err(|error| StoreError::Unreadable(error.to_string()))?;
        Ok(PublishedRow {
            id,
            kind,
            position,
            published_at,
            version_id,
            number,
            outline,
            metadata,
            body_hash,
            body_size,
            inline_body,
        })
    };
    serde_json::from_str::<Vec<Packed<'_>>>(pack)?
        .into_iter()
        .map(row)
        .collect()
}

impl Tenant {
    pub(super) async fn changed_items(&mut self, changed: Changed) -> Result<Vec<PublishedRow>> {
        let singly = changed.bound(self.sql(COLUMNS).push(JOINS));
        if self.db.is_postgres() {
            return singly.all(&mut self.db).await;
        }
        let count = self.sql("SELECT count(*) FROM items WHERE workspace_id = $1 AND revision > $2");
        let count = usize::try_from(count.bind(changed.after).integer(&mut self.db).await?).unwrap_or(0);
        if count < ROWS_IN_A_PACK {
            return singly.all(&mut self.db).await;
        }
        let mut rows = self.small_items(changed, count).await?;
        if rows.len() < count {
            rows.extend(singly.push("AND NOT ").push(IS_SMALL).all(&mut self.db).await?);
        }
        Ok(rows)
    }

    async fn small_items(&mut self, changed: Changed, at_most: usize) -> Result<Vec<PublishedRow>> {
        let (mut rows, mut last) = (Vec::with_capacity(at_most), ("", 0, 0));
        loop {
            let packing = self.sql(
                "SELECT json_group_array(json_array(id, kind, position, published_at, version_id, number, outline, facts, \
                 body_hash, body_size, iif(inline_body IS NULL, NULL, hex(inline_body)))) FROM (",
            );
            // Any other index would have each pack sort all the rows again.
            let query = packing
                .push(COLUMNS)
                .push("INDEXED BY items_by_position ")
                .push(JOINS)
                .push("AND ")
                .push(IS_SMALL)
                .push("AND (kind, position, items.id) > ($5, $6, $7) ORDER BY kind, position, items.id LIMIT $8)");
            let query = changed
                .bound(query)
                .bind(last.0)
                .bind(last.1)
                .bind(last.2)
                .bind(ROWS_IN_A_PACK as i64);
            let pack = unpack(&query.one::<(String,)>(&mut self.db).await?.0)?;
            let next = pack.iter().map(|row| (row.kind.as_str(), row.position, row.id)).max();
            rows.extend(pack);
            match next {
                Some(next) => last = next,
                None => return Ok(rows),
            }
        }
    }
}
