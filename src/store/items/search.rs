//! Full-text search over published documents, by each engine's own means.

use std::time::{Duration, Instant};

use crate::{
    model::{WorkspaceId, auth::rights::Grant, item::definition::Definition},
    store::{
        Store,
        error::Result,
        sql::{Sql, sql},
        tenant::Tenant,
    },
};

/// One transaction of indexing lasts about this long.
const STEP: Duration = Duration::from_millis(50);
const MAX_WORDS: usize = 32;
const MAX_WORD_BYTES: usize = 100;
/// Text is indexed in parts of this size, so that the words of one part always fit a Postgres `tsvector`.
const PART_BYTES: usize = 128 * 1024;

impl Store {
    /// Indexes what long edits have left out, in transactions so short that other workspaces' edits fit between them.
    pub async fn finish_indexing(&self, id: WorkspaceId) -> Result<()> {
        let mut done = (0, 0);
        loop {
            let permit = Some(self.limiter.wait(id, true).await?);
            let mut tenant = Tenant {
                id,
                db: self.pool.begin_write().await?,
                store: self.clone(),
                permit,
            };
            let next = tenant.sql(
                "SELECT items.revision, items.id, CASE WHEN trashed_at IS NULL THEN published_id END FROM items \
                 JOIN workspaces ON workspaces.id = $1 WHERE workspace_id = $1 AND items.revision >= unindexed_since \
                 AND (items.revision, items.id) > ($2, $3) AND kind = 'resource' ORDER BY 1, 2 LIMIT 200",
            );
            let items: Vec<(i64, i64, Option<i64>)> = next.bind(done.0).bind(done.1).all(&mut tenant.db).await?;
            if items.is_empty() {
                let clear = tenant.sql("UPDATE workspaces SET unindexed_since = NULL WHERE id = $1");
                clear.execute(&mut tenant.db).await?;
                return tenant.db.commit().await;
            }
            let started = Instant::now();
            for (revision, item, published) in items.into_iter().take_while(|_| started.elapsed() < STEP) {
                let live = match tenant.version(item, published.unwrap_or(0)).await? {
                    Some(version) if version.outline().is_ok() => Some(tenant.with_content(&version).await?),
                    _ => None,
                };
                tenant.index_words(item, live.as_ref()).await?;
                done = (revision, item);
            }
            tenant.db.commit().await?;
            drop(tenant.permit);
            // Pause, because other processes poll for the write lock and would otherwise hardly ever find it free.
            tokio::time::sleep(STEP / 2).await;
        }
    }

    /// Finishes the indexing that was left undone when a process ended right after a long edit.
    pub async fn finish_interrupted_indexing(&self) -> Result<()> {
        let marked = sql("SELECT id FROM workspaces WHERE unindexed_since IS NOT NULL");
        for (id,) in marked.all::<(i64,)>(&mut self.db()).await? {
            self.finish_indexing(id.into()).await?;
        }
        Ok(())
    }
}

impl Tenant {
    /// Replaces an item's entry in the index. `live` is what clients now get of it, with its content, if anything.
    pub async fn index_words(&mut self, item: i64, live: Option<&Definition>) -> Result<()> {
        let postgres = self.db.is_postgres();
        let delete = if postgres {
            "DELETE FROM search_index WHERE item_id = $1"
        } else {
            "DELETE FROM search_index WHERE rowid = $1"
        };
        sql(delete).bind(item).execute(&mut self.db).await?;
        let Some((about, document)) = live.and_then(|definition| Some((&definition.about, definition.document()?)))
        else {
            return Ok(());
        };
        if document.listed == Some(false) {
            return Ok(());
        }
        let heading = [Some(&about.name), about.title.as_ref(), about.description.as_ref()];
        let heading = heading
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(" ");
        let body = document.text.as_deref().unwrap_or_default();
        if !postgres {
            let insert =
                self.sql("INSERT INTO search_index (rowid, workspace, heading, body) VALUES ($2, 'w' || $1, $3, $4)");
            insert.bind(item).bind(heading).bind(body).execute(&mut self.db).await?;
            return Ok(());
        }
        let heading = only_words(&heading[..heading.floor_char_boundary(PART_BYTES / 8)]);
        for part in parts(&only_words(body)) {
            self.sql("INSERT INTO search_index VALUES ($1, $2, setweight(to_tsvector('english', $3), 'A') || to_tsvector('english', $4))")
                .bind(item)
                .bind(heading.as_str())
                .bind(part)
                .execute(&mut self.db)
                .await?;
        }
        Ok(())
    }

    /// Returns the names of the documents that hold any of the words, best first. Nothing in `text` is an operator.
    pub async fn search(&mut self, text: &str, grant: &Grant, limit: i64) -> Result<Vec<String>> {
        let plain = only_words(text);
        let words = plain
            .split_whitespace()
            .filter(|word| word.len() <= MAX_WORD_BYTES)
            .take(MAX_WORDS);
        let words: Vec<String> = words.map(|word| format!("\"{word}\"")).collect();
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let query = if self.db.is_postgres() {
            let found = self.sql("SELECT name FROM search_index JOIN items ON items.id = search_index.item_id \
                                  JOIN versions ON versions.id = published_id, websearch_to_tsquery('english', $2) AS wanted \
                                  WHERE search_index.workspace_id = $1 AND words @@ wanted");
            within_grant(found.bind(words.join(" or ")), grant)
                .push(" GROUP BY items.id ORDER BY max(ts_rank(words, wanted, 1)) DESC")
        } else {
            let found = self.sql(
                "SELECT name FROM search_index JOIN items ON items.id = search_index.rowid \
                                  JOIN versions ON versions.id = published_id \
                                  WHERE items.workspace_id = $1 AND search_index MATCH $2",
            );
            let wanted = format!(
                "workspace: w{} AND {{heading body}}: ({})",
                self.id.0,
                words.join(" OR ")
            );
            within_grant(found.bind(wanted), grant).push(" ORDER BY bm25(search_index, 0, 8, 1)")
        };
        query.push_with(", position LIMIT $?", limit).texts(&mut self.db).await
    }
}

/// Adds the condition that the joined version is in a collection of the grant.
fn within_grant<'a>(query: Sql<'a>, grant: &Grant) -> Sql<'a> {
    if grant.is_whole_workspace() {
        return query;
    }
    // `replace` is the only test for a substring that is exact and spelt alike on both engines.
    let test = " OR replace(collections, $?, '') <> collections";
    let names = grant.collections.iter();
    names
        .fold(query.push(" AND (FALSE"), |query, name| {
            query.push_with(test, format!("\n{name}\n"))
        })
        .push(")")
}

/// Replaces punctuation with spaces. Otherwise Postgres would keep `a/b` or `x@y.z` as one word, and skip what is
/// between angle brackets.
fn only_words(text: &str) -> String {
    text.replace(
        |c: char| c == '_' || !crate::model::text::names::is_identifier_part(c),
        " ",
    )
}

/// Splits text into one or more parts of at most `PART_BYTES`, each cut at a space where there is one.
fn parts(text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut rest = text;
    while rest.len() > PART_BYTES {
        let end = rest.floor_char_boundary(PART_BYTES);
        let part;
        (part, rest) = rest.split_at(rest[..end].rfind(' ').map_or(end, |space| space + 1));
        parts.push(part);
    }
    parts.push(rest);
    parts
}
