//! Versions of items. A version's content never changes, and none is removed while its workspace exists.

use sqlx::FromRow;

use super::records::ItemRecord;
use crate::{
    model::{
        item::{
            definition::{Blob, ContentKind, Definition, Skill, SkillFile, StoredFile},
            kind::Kind,
            plan::StatementMetadata,
        },
        timestamp::Timestamp,
    },
    store::{
        error::{Result, StoreError},
        keys::digest,
        tenant::{Tenant, WorkspaceTx},
    },
};

const SELECT: &str = "SELECT versions.id, number, kind, outline, facts, folder, body_hash, body_size, original_hash, \
                      address, author, note, verdicts, created_at \
                      FROM versions JOIN items ON items.id = item_id WHERE versions.workspace_id = $1 ";

#[derive(Clone, Debug, FromRow)]
pub struct Version {
    pub id: i64,
    pub number: i64,
    #[sqlx(try_from = "String")]
    kind: Kind,
    outline: String,
    #[sqlx(rename = "facts")]
    metadata: String,
    /// The item's current folder, which is not part of the version.
    folder: Option<String>,
    pub body_hash: Option<String>,
    body_size: Option<i64>,
    original_hash: Option<String>,
    pub address: Option<String>,
    pub author: String,
    pub note: Option<String>,
    pub verdicts: String,
    #[sqlx(try_from = "i64")]
    pub created_at: Timestamp,
}

impl Version {
    /// Returns the definition without a stored resource's content. `Tenant::whole` includes that too.
    pub fn outline(&self) -> Result<Definition> {
        let mut outline = parse_outline(self.kind, &self.outline)?;
        outline.about.folder.clone_from(&self.folder);
        Ok(outline)
    }

    pub fn metadata(&self) -> Result<StatementMetadata> {
        Ok(serde_json::from_str(&self.metadata)?)
    }

    /// Returns a digest that is equal for versions with the same content, or `None` if this one cannot be read.
    pub fn content_digest(&self) -> Option<String> {
        let json = json_without_folder(&mut self.outline().ok()?).ok()?;
        Some(content_digest(
            &json,
            self.body_hash.as_deref(),
            self.original_hash.as_deref(),
        ))
    }

    /// Returns whether this version has the same content as `new`.
    pub fn says(&self, new: &NewVersion) -> bool {
        self.content_digest().as_ref() == Some(&new.content_digest)
    }

    /// Returns whether the source reported the same metadata for the statements of both versions.
    pub fn has_metadata_of(&self, new: &NewVersion) -> bool {
        self.metadata == new.metadata_json
    }

    /// Makes a new version that shares this one's stored content, without loading that content.
    pub fn remade(
        &self,
        outline: Definition,
        metadata: &StatementMetadata,
        address: Option<String>,
    ) -> Result<NewVersion> {
        let stored = |hash: &String| Body {
            hash: hash.clone(),
            size: self.body_size.unwrap_or(0),
            bytes: None,
        };
        let [body, original] = [&self.body_hash, &self.original_hash].map(|hash| hash.as_ref().map(stored));
        NewVersion::of_parts(outline, metadata, address, body, original)
    }
}

/// Serialises an outline without its folder. A folder belongs to the item, so no version holds one.
fn json_without_folder(outline: &mut Definition) -> Result<String> {
    let folder = outline.about.folder.take();
    let json = serde_json::to_string(outline);
    outline.about.folder = folder;
    Ok(json?)
}

fn content_digest(outline: &str, body: Option<&str>, original: Option<&str>) -> String {
    digest([outline, body.unwrap_or_default(), original.unwrap_or_default()].join("\n"))
}

pub(super) fn parse_outline(kind: Kind, json: &str) -> Result<Definition> {
    Definition::from_own_value(kind, serde_json::from_str(json)?)
        .map_err(|problem| StoreError::Unreadable(problem.to_string()))
}

/// Puts a stored resource's content back into its outline.
fn fill(outline: &mut Definition, bytes: Vec<u8>) {
    let Some(document) = outline.document_mut() else { return };
    match &mut document.text {
        Some(text) => *text = String::from_utf8_lossy(&bytes).into_owned(),
        None => document.blob = Some(Blob(bytes)),
    }
}

struct Body {
    hash: String,
    size: i64,
    /// This is `None` when the store has the bytes already.
    bytes: Option<Vec<u8>>,
}

impl Body {
    fn new(bytes: Vec<u8>) -> Self {
        Self {
            hash: digest(&bytes),
            size: bytes.len() as i64,
            bytes: Some(bytes),
        }
    }
}

/// Takes the content out of a skill's files, and leaves its hash in its place. The files are sorted, so that the order
/// in which they came makes no new version.
fn take_files(skill: &mut Skill) -> Vec<Body> {
    skill.files.sort_by(|one, other| one.path.cmp(&other.path));
    let take = |file: &mut SkillFile| {
        let bytes = file.take_content()?;
        let (size, content, body) = (bytes.len(), ContentKind::of(&bytes), Body::new(bytes));
        file.stored = Some(StoredFile {
            hash: body.hash.clone(),
            size,
            content,
        });
        Some(body)
    };
    skill.files.iter_mut().filter_map(take).collect()
}

/// A definition made ready to write, so that the hashing happens before any lock is taken.
pub struct NewVersion {
    pub outline: Definition,
    pub content_digest: String,
    /// Unlike `content_digest`, this also covers the statements' metadata.
    digest: String,
    pub address: Option<String>,
    outline_json: String,
    metadata_json: String,
    body: Option<Body>,
    original: Option<Body>,
    /// The content of those of a skill's files that came with the definition.
    files: Vec<Body>,
}

impl NewVersion {
    pub fn new(mut outline: Definition, metadata: &StatementMetadata, address: Option<String>) -> Result<Self> {
        let (mut body, mut original) = (None, None);
        if let Some(document) = outline.document_mut() {
            let text = document.text.as_mut().map(|text| std::mem::take(text).into_bytes());
            body = text
                .or_else(|| document.blob.as_mut().map(|blob| std::mem::take(&mut blob.0)))
                .map(Body::new);
            original = document
                .original
                .as_mut()
                .map(|original| Body::new(std::mem::take(&mut original.blob.0)));
        }
        let files = outline.skill_mut().map(take_files).unwrap_or_default();
        Ok(Self {
            files,
            ..Self::of_parts(outline, metadata, address, body, original)?
        })
    }

    pub fn metadata(&self) -> Result<StatementMetadata> {
        Ok(serde_json::from_str(&self.metadata_json)?)
    }

    /// Returns the size in bytes of a skill's new files, or of a stored resource's content without its original.
    pub fn content_size(&self) -> usize {
        self.body
            .iter()
            .chain(&self.files)
            .filter_map(|body| usize::try_from(body.size).ok())
            .sum()
    }

    /// Returns the definition with a stored resource's content but not its original, or with a skill's new text files.
    pub fn with_content(&self) -> Definition {
        let mut definition = self.outline.clone();
        self.body
            .iter()
            .filter_map(|body| body.bytes.clone())
            .for_each(|bytes| fill(&mut definition, bytes));
        for file in definition.skill_mut().into_iter().flat_map(|skill| &mut skill.files) {
            let stored = file.stored.as_ref().filter(|stored| stored.is_text());
            let body = stored.and_then(|stored| self.files.iter().find(|body| body.hash == stored.hash));
            file.text = body.and_then(|body| String::from_utf8(body.bytes.clone()?).ok());
        }
        definition
    }

    fn of_parts(
        mut outline: Definition,
        metadata: &StatementMetadata,
        address: Option<String>,
        body: Option<Body>,
        original: Option<Body>,
    ) -> Result<Self> {
        let (outline_json, metadata_json) = (json_without_folder(&mut outline)?, serde_json::to_string(metadata)?);
        let [body_hash, original_hash] = [&body, &original].map(|part| part.as_ref().map_or("", |part| &part.hash));
        let content_digest = content_digest(&outline_json, Some(body_hash), Some(original_hash));
        let digest = digest([&outline_json, &metadata_json, body_hash, original_hash].join("\n"));
        Ok(Self {
            outline,
            content_digest,
            digest,
            address,
            outline_json,
            metadata_json,
            body,
            original,
            files: Vec::new(),
        })
    }
}

impl Tenant {
    pub async fn version(&mut self, item: i64, id: i64) -> Result<Option<Version>> {
        self.sql(SELECT)
            .push("AND item_id = $2 AND versions.id = $3")
            .bind(item)
            .bind(id)
            .optional(&mut self.db)
            .await
    }

    /// Returns a page of an item's versions, newest first.
    pub async fn versions(&mut self, item: i64, before: Option<i64>, limit: i64) -> Result<Vec<Version>> {
        let query = self
            .sql(SELECT)
            .push("AND item_id = $2 AND versions.id < $3 ORDER BY versions.id DESC LIMIT $4");
        query
            .bind(item)
            .bind(before.unwrap_or(i64::MAX))
            .bind(limit)
            .all(&mut self.db)
            .await
    }

    /// Returns the drafts and published versions of the items that `items_since` gives.
    pub async fn versions_since(&mut self, kind: Kind, revision: i64) -> Result<Vec<Version>> {
        let query = self.sql(SELECT).push(
            "AND items.workspace_id = $1 AND kind = $2 AND revision > $3 \
             AND versions.id IN (draft_id, published_id)",
        );
        query.bind(kind.as_str()).bind(revision).all(&mut self.db).await
    }

    /// Returns everyone who has saved a version since the item was published, or one with the same content as the
    /// draft. A change of collections gives the published text a newer version and keeps its time of publication, so
    /// versions are compared by time as well as by id.
    pub async fn authors_of_draft(&mut self, item: &ItemRecord) -> Result<Vec<String>> {
        let query = self.sql(
            "SELECT DISTINCT author FROM versions WHERE workspace_id = $1 AND item_id = $2 \
             AND (id > $3 OR created_at > $5 OR digest = (SELECT digest FROM versions WHERE id = $4))",
        );
        let query = query
            .bind(item.id)
            .bind(item.published_id.unwrap_or(0))
            .bind(item.draft_id);
        query.bind(item.published_at.unwrap_or(0)).texts(&mut self.db).await
    }

    pub async fn body(&mut self, hash: &str) -> Result<Vec<u8>> {
        let query = self
            .sql("SELECT bytes FROM bodies WHERE workspace_id = $1 AND hash = $2")
            .bind(hash);
        Ok(query.one::<(Vec<u8>,)>(&mut self.db).await?.0)
    }

    /// Returns the definition with a stored resource's content, but without its original.
    pub async fn with_content(&mut self, version: &Version) -> Result<Definition> {
        let mut definition = version.outline()?;
        if let Some(hash) = &version.body_hash {
            fill(&mut definition, self.body(hash).await?);
        }
        Ok(definition)
    }

    /// Returns whether any version in the workspace has content with this hash.
    pub async fn has_body(&mut self, hash: &str) -> Result<bool> {
        let query = self.sql("SELECT count(*) FROM bodies WHERE workspace_id = $1 AND hash = $2");
        Ok(query.bind(hash).integer(&mut self.db).await? > 0)
    }

    /// Loads the content of a skill's files into its definition. Other reads leave it in the store, as few need it.
    pub async fn load_files(&mut self, definition: &mut Definition) -> Result<()> {
        for file in definition.skill_mut().into_iter().flat_map(|skill| &mut skill.files) {
            if let Some(stored) = file.stored.take() {
                file.set_content(self.body(&stored.hash).await?);
            }
        }
        Ok(())
    }

    /// Returns the definition with a stored resource's content and its original.
    pub async fn whole(&mut self, version: &Version) -> Result<Definition> {
        let mut definition = self.with_content(version).await?;
        let original = definition
            .document_mut()
            .and_then(|document| document.original.as_mut());
        if let (Some(hash), Some(original)) = (&version.original_hash, original) {
            original.blob = Blob(self.body(hash).await?);
        }
        Ok(definition)
    }
}

impl WorkspaceTx {
    /// Appends a reviewer's verdict to a version. `decision` is a word such as "Approved".
    pub async fn add_verdict(&mut self, version: i64, decision: &str, comment: &str) -> Result<()> {
        // Put the comment on one line, so that it cannot pass for another verdict.
        let comment = Vec::from_iter(comment.split_whitespace()).join(" ");
        let verdict = format!(
            "{decision} by {}{}{comment}\n",
            self.actor,
            if comment.is_empty() { "." } else { ": " }
        );
        let update = self.sql("UPDATE versions SET verdicts = verdicts || $3 WHERE workspace_id = $1 AND id = $2");
        update.bind(version).bind(verdict).execute(&mut self.db).await.map(drop)
    }

    pub async fn add_version(&mut self, item: i64, version: &NewVersion, note: Option<&str>) -> Result<i64> {
        self.growth.bytes = true;
        for body in version.body.iter().chain(&version.original).chain(&version.files) {
            let Some(bytes) = &body.bytes else { continue };
            let insert =
                self.sql("INSERT INTO bodies (workspace_id, hash, bytes) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
            insert
                .bind(body.hash.as_str())
                .bind(bytes.as_slice())
                .execute(&mut self.db)
                .await?;
        }
        let (about, query) = (&version.outline.about, &version.outline.query);
        self.sql(
            "INSERT INTO versions (workspace_id, item_id, outline, facts, body_hash, body_size, original_hash, digest, \
                  address, source, collections, author, note, created_at, number) \
                  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, \
             COALESCE((SELECT max(number) FROM versions WHERE item_id = $2), 0) + 1) RETURNING id",
        )
        .bind(item)
        .bind(version.outline_json.as_str())
        .bind(version.metadata_json.as_str())
        .bind(version.body.as_ref().map(|body| body.hash.as_str()))
        .bind(version.body.as_ref().map(|body| body.size))
        .bind(version.original.as_ref().map(|original| original.hash.as_str()))
        .bind(version.digest.as_str())
        .bind(version.address.as_deref())
        .bind(query.source.as_deref())
        .bind(format!("\n{}\n", about.collections.join("\n")))
        .bind(self.actor.clone())
        .bind(note)
        .bind(Timestamp::now())
        .integer(&mut self.db)
        .await
    }
}
