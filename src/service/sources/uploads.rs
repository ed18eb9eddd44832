//! Spreadsheets and SQLite files as sources. Each becomes a SQLite database that is kept in the store.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};

use super::{SourceService, databases::require_data_rights};
use crate::{
    auth::WorkspaceActor,
    catalog::target_of,
    formats::{InputFile, spreadsheet},
    isolate::{Task, isolated},
    model::{
        auth::rights::Role,
        fair::Party,
        item::defect::Finding,
        reason::Reason,
        sql::{
            cell::Cell,
            engine::Engine,
            table::Table,
            upload::{ReadChoices, Remembered, SheetColumn, Upload, UploadReport},
        },
        text::names,
        timestamp::Timestamp,
        validation::{ValidationError, require},
    },
    service::{
        concerns::{Concern, Concerns},
        error::{Result, ServiceError},
        items::review_rules::check_source_change,
    },
    source::{self, Builder},
    store::{Action, FILE_HOURS, SourceRecord, Tenant},
};

const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";
/// A workbook is compressed, so its rows may take this many times the limit on an upload.
const MAX_EXPANSION: usize = 5;
const READ_BYTES: usize = 64 * 1024;

/// The task, run in a child process, that writes the tables of the file at `original` to a SQLite database at `path`.
#[derive(Serialize, Deserialize)]
pub struct BuildDatabase {
    name: String,
    choices: ReadChoices,
    original: PathBuf,
    path: PathBuf,
    max_bytes: usize,
}

impl Task for BuildDatabase {
    const NAME: &str = "tabulation";
    type Output = UploadReport;

    fn work(self, _: &[u8]) -> std::result::Result<UploadReport, ValidationError> {
        let missing =
            |error: io::Error| Reason::Unavailable.error(format!("the file cannot be read: {}", error.kind()));
        let mut file = BufReader::with_capacity(READ_BYTES, File::open(&self.original).map_err(missing)?);
        if file.fill_buf().map_err(missing)?.starts_with(SQLITE_HEADER) {
            return source::copy_sqlite(&self.path, &self.original).map(|()| UploadReport::default());
        }
        let mut builder = Builder::new(&self.path, self.max_bytes)?;
        let report = spreadsheet::read(&self.name, &mut file, &self.choices, &mut builder)?;
        builder.finish().map(|()| report)
    }
}

impl spreadsheet::Sink for Builder {
    fn table(&mut self, name: &str, columns: &[SheetColumn]) -> std::result::Result<(), ValidationError> {
        Builder::table(self, name, columns)
    }

    fn row(&mut self, _: usize, cells: &[Cell]) -> std::result::Result<(), ValidationError> {
        Builder::row(self, cells)
    }
}

pub struct FileUpload<'a> {
    pub source: &'a str,
    pub file_name: &'a str,
    pub choices: ReadChoices,
}

/// An upload that has been parsed and checked, but not yet saved.
pub struct UploadPreview {
    pub report: UploadReport,
    pub tables: Vec<Table>,
    /// The earlier upload that this one would replace.
    pub replaces: Option<Upload>,
    /// What replacing would break or change.
    pub concerns: Concerns,
    pub lost_columns: Vec<LostColumn>,
    /// The choices that were applied, including those remembered from the earlier upload.
    pub choices: ReadChoices,
    findings: Vec<Finding>,
    database: TempPath,
}

/// A column of the previous upload that no heading of the new file matches automatically.
pub struct LostColumn {
    pub key: String,
    /// The headings in the new file that it may have been renamed to.
    pub candidates: Vec<String>,
}

fn lost_columns(before: &[Table], report: &UploadReport, choices: &ReadChoices) -> Vec<LostColumn> {
    let mut lost = Vec::new();
    for (new, old) in report
        .tables
        .iter()
        .filter_map(|new| Some((new, before.iter().find(|old| old.name == new.name)?)))
    {
        let prefix = new
            .columns
            .first()
            .and_then(|first| first.key.strip_suffix(&first.name))
            .unwrap_or_default();
        let is_candidate =
            |column: &&SheetColumn| old.column(&column.name).is_none() || choices.renamed.contains_key(&column.key);
        let candidates = Vec::from_iter(
            new.columns
                .iter()
                .filter(is_candidate)
                .map(|column| column.heading.clone()),
        );
        let keys = old.columns.iter().map(|column| format!("{prefix}{}", column.name));
        let is_lost =
            |key: &String| choices.renamed.contains_key(key) || new.columns.iter().all(|column| column.key != *key);
        let keys = keys.filter(|key| is_lost(key) && !candidates.is_empty());
        lost.extend(keys.map(|key| LostColumn {
            key,
            candidates: candidates.clone(),
        }));
    }
    lost
}

/// Returns whether each table has a heading that the previous upload had, which suggests that its heading row has not
/// moved.
fn has_known_headings(report: &UploadReport, choices: &ReadChoices) -> bool {
    let is_known =
        |column: &SheetColumn| !column.heading.is_empty() && choices.earlier.headings.contains_key(&column.key);
    report.tables.iter().all(|table| table.columns.iter().any(is_known))
}

/// Returns the source that an upload of this name replaces. Fails if that source is not an upload.
async fn source_to_replace(tenant: &mut Tenant, name: &str) -> Result<Option<SourceRecord>> {
    let old = tenant.source(name).await?;
    let is_free = old.as_ref().is_none_or(|old| old.upload.is_some());
    Reason::NameTaken.unless(
        is_free,
        "name",
        format!("{name} is a source that was not uploaded; choose another name"),
    )?;
    Ok(old)
}

fn unwritable(error: io::Error) -> ServiceError {
    tracing::error!(%error, "cannot use the data directory for an upload");
    Reason::Unavailable
        .at(
            "file",
            "the server cannot write to its data directory; its log says why",
        )
        .into()
}

/// Warns of columns that changed to or from text. A key that was a number and is now text, say, is no longer found by
/// the items that expect a number.
fn changed_types(before: &[Table], after: &[Table]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (old, new) in before
        .iter()
        .filter_map(|old| Some((old, after.iter().find(|new| new.name == old.name)?)))
    {
        for (old, now) in old.columns.iter().filter_map(|old| Some((old, new.column(&old.name)?))) {
            if old.is_text() != now.is_text() {
                let change = if now.is_text() {
                    "is now text, which it was not"
                } else {
                    "was text, and no longer is"
                };
                warnings.push(format!("The column {} of {} {change}.", now.name, new.name));
            }
        }
    }
    warnings
}

impl SourceService {
    fn check_uploader(&self, actor: &WorkspaceActor) -> Result<Tenant> {
        require_data_rights(actor)?;
        self.store.tenant_as(actor, Role::Editor)
    }

    fn check_size(&self, bytes: usize) -> Result<()> {
        Reason::UnreadableFile.unless(bytes > 0, "file", "the file is empty")?;
        Ok(self.limits.check_upload(bytes).map_err(|error| error.within("file"))?)
    }

    /// Copies an upload to the data directory, from where it is read several times and never held whole.
    async fn spool(&self, content: Box<dyn Read + Send>) -> Result<NamedTempFile> {
        let mut copy = self.runner.upload_cache.locked_scratch().map_err(unwritable)?;
        let content = content.take((self.limits.max_upload_bytes as u64).saturating_add(1));
        let write = move || -> Result<_> {
            let (mut content, mut size) = (BufReader::with_capacity(READ_BYTES, content), 0);
            let unreadable = |error| Reason::UnreadableFile.at("file", format!("the file cannot be read: {error}"));
            while let part @ [_, ..] = content.fill_buf().map_err(unreadable)? {
                copy.write_all(part).map_err(unwritable)?;
                let length = part.len();
                content.consume(length);
                size += length;
            }
            Ok((copy, size))
        };
        let (copy, size) = tokio::task::spawn_blocking(write)
            .await
            .map_err(|error| unwritable(error.into()))??;
        self.check_size(size)?;
        Ok(copy)
    }

    /// Stages an upload until its preview is confirmed, and returns the ticket for it.
    pub async fn stage_upload(&self, actor: &WorkspaceActor, bytes: Bytes) -> Result<String> {
        self.check_uploader(actor)?;
        self.check_size(bytes.len())?;
        self.staging
            .stage(
                actor,
                &[InputFile {
                    bytes,
                    ..InputFile::default()
                }],
            )
            .await
    }

    pub async fn staged_upload(&self, actor: &WorkspaceActor, ticket: &str) -> Result<Bytes> {
        require_data_rights(actor)?;
        let file = self
            .staging
            .load(actor, ticket)
            .await?
            .and_then(|mut files| files.pop());
        let expired = format!("a file waits for {FILE_HOURS} hours to be saved; choose it again");
        Ok(file.ok_or_else(|| ValidationError::new("file", expired))?.bytes)
    }

    /// Returns the choices that carry over from the last upload of this name.
    pub async fn earlier_choices(&self, actor: &WorkspaceActor, name: &str) -> Result<ReadChoices> {
        let upload = self
            .list_sources(actor)
            .await?
            .into_iter()
            .find(|source| source.name == name)
            .and_then(|source| source.upload);
        let (types, earlier) = upload
            .map(|upload| (upload.types, upload.remembered))
            .unwrap_or_default();
        Ok(ReadChoices {
            types,
            earlier,
            ..ReadChoices::default()
        })
    }

    async fn tabulate(
        &self,
        party: Party,
        name: &str,
        original: &Path,
        choices: &ReadChoices,
    ) -> Result<(UploadReport, TempPath)> {
        let database = self.runner.upload_cache.scratch().map_err(unwritable)?;
        let task = BuildDatabase {
            name: name.to_owned(),
            choices: choices.clone(),
            original: original.to_owned(),
            path: database.to_path_buf(),
            max_bytes: self.limits.max_upload_bytes.saturating_mul(MAX_EXPANSION),
        };
        let report = isolated(task, &[], party, &self.limits).await;
        Ok((report.map_err(|error| error.within("file"))?, database))
    }

    /// Parses an upload. The previous upload's heading rows and its date and decimal formats apply only while the file
    /// still has one of its headings.
    async fn parse_upload(
        &self,
        party: Party,
        upload: &FileUpload<'_>,
        original: &Path,
    ) -> Result<(ReadChoices, UploadReport, TempPath)> {
        let choices = upload.choices.clone();
        if choices.header_rows.is_empty() && !choices.earlier.header_rows.is_empty() {
            let as_before = ReadChoices {
                header_rows: choices.earlier.header_rows.clone(),
                ..choices.clone()
            };
            if let Ok((report, database)) = self.tabulate(party, upload.source, original, &as_before).await
                && has_known_headings(&report, &as_before)
            {
                return Ok((as_before, report, database));
            }
        }
        let (report, database) = self.tabulate(party, upload.source, original, &choices).await?;
        let remembers_formats = choices.earlier.dates.is_some() || choices.earlier.decimal.is_some();
        if remembers_formats && !has_known_headings(&report, &choices) {
            let choices = ReadChoices {
                earlier: Remembered::default(),
                ..choices
            };
            let (report, database) = self.tabulate(party, upload.source, original, &choices).await?;
            return Ok((choices, report, database));
        }
        Ok((choices, report, database))
    }

    /// Parses an upload and works out what saving it would break, without saving anything.
    pub async fn examine(
        &self,
        actor: &WorkspaceActor,
        upload: &FileUpload<'_>,
        content: Box<dyn Read + Send>,
    ) -> Result<UploadPreview> {
        let mut tenant = self.check_uploader(actor)?;
        let original = self.spool(content).await?;
        names::check_name("name", upload.source)?;
        let old = source_to_replace(&mut tenant, upload.source).await?;
        match check_source_change(&mut tenant, actor, upload.source).await {
            // Report this on the name field, so that the form stays and the person can choose another name.
            Err(ServiceError::Forbidden(_, why)) if actor.actor.token.is_none() => require(false, "name", why)?,
            other => other?,
        }
        let (choices, report, database) = self.parse_upload(actor.party(), upload, original.path()).await?;
        let location = database.to_string_lossy().into_owned().into();
        let trial = SourceRecord {
            name: upload.source.to_owned(),
            engine: Engine::Sqlite,
            location,
            writable: false,
            upload: None,
        };
        let tables = self.runner.tables(&target_of(actor.workspace.id, &trial)).await;
        let tables = tables.map_err(|error| Reason::UnreadableFile.at("file", error.to_string()))?;
        Reason::UnreadableFile.unless(!tables.is_empty(), "file", "the file has no table in it")?;
        let (mut concerns, mut findings, mut lost) = Default::default();
        if let Some(old) = &old {
            (concerns, findings) = self.impact_of_source(actor, &trial).await?;
            let before = self
                .runner
                .tables(&target_of(actor.workspace.id, old))
                .await
                .unwrap_or_default();
            if report.ambiguities.is_empty() {
                concerns
                    .0
                    .extend(changed_types(&before, &tables).into_iter().map(Concern::general));
            }
            lost = lost_columns(&before, &report, &choices);
        }
        let replaces = old.and_then(|old| old.upload);
        Ok(UploadPreview {
            report,
            tables,
            replaces,
            concerns,
            lost_columns: lost,
            choices,
            findings,
            database,
        })
    }

    /// Saves an examined upload as a source. Fails if the source of that name has changed since it was examined.
    pub async fn keep_upload(
        &self,
        actor: &WorkspaceActor,
        upload: &FileUpload<'_>,
        examined: &UploadPreview,
    ) -> Result<()> {
        let mut tenant = self.check_uploader(actor)?;
        if examined.replaces.is_some() {
            actor.require_person_or_owner()?;
        }
        examined
            .report
            .ambiguities
            .iter()
            .try_for_each(|(_, ambiguity)| Reason::AmbiguousFile.unless(false, "file", ambiguity))?;
        examined.concerns.require_accepted(actor)?;
        let (file, size) = tenant.add_file_at(&examined.database).await?;
        let stored = Upload {
            file,
            size,
            original_name: upload.file_name.chars().filter(|c| !c.is_control()).take(200).collect(),
            uploaded_at: Timestamp::now().0,
            types: upload.choices.types.clone(),
            remembered: examined.choices.remembered(&examined.report),
        };
        let name = upload.source.to_owned();
        let mut edit = self.store.edit_as(actor, Role::Editor).await?;
        let now = source_to_replace(&mut edit, &name).await?.and_then(|old| old.upload);
        let is_as_examined = now.map(|now| now.file) == examined.replaces.as_ref().map(|old| old.file.clone());
        Reason::ChangedMeanwhile.unless(
            is_as_examined,
            "name",
            format!("someone has just added, replaced or removed {name}; try again"),
        )?;
        check_source_change(&mut edit, actor, &name).await?;
        let action = if examined.replaces.is_some() {
            Action::Changed
        } else {
            Action::Created
        };
        edit.audit(action, &format!("source {name}")).await?;
        let location = String::new().into();
        let record = SourceRecord {
            name,
            engine: Engine::Sqlite,
            location,
            writable: false,
            upload: Some(stored),
        };
        self.put_source(&mut edit, &record, &examined.findings).await?;
        Ok(edit.commit().await?)
    }
}
