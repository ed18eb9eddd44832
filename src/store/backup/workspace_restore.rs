//! Adds a backed-up workspace to a running installation, under new ids and that installation's key.
//!
//! The file may have come from a tenant, so no row of it is trusted to say which workspace or account it belongs to.

use std::collections::HashMap;

use serde_json::Value;
use tempfile::TempDir;

use super::{
    TABLES,
    error::BackupError,
    file::{Line, Reader},
    last_id,
    restore::{Backup, Credentials, set_last_id},
    row::Row,
    secrets::{self, Sealing},
    workspace_backup::WORKSPACE_TABLES,
};

use crate::{
    model::{
        WorkspaceId,
        auth::{company::Company, network},
        evaluation::provider::ModelSettings,
        sql::upload::Upload,
        text::names,
        workspace::follow::FollowTerms,
    },
    store::{Action, Keys, Secret, Store, WorkspaceTx, open, random_text, sql::sql},
};

/// An id in a file is believed up to this size.
const MAX_ID: i64 = 1 << 40;

pub struct MoveOptions<'a> {
    pub name: &'a str,
    /// The backup's own key. With `None`, its secrets are left out.
    pub key: Option<&'a Secret>,
    pub credentials: Credentials,
    /// Sources keep what only the operator may give them: a file, a socket, or a host that is not on the list.
    pub trusts_sources: bool,
}

/// What the operator still has to do for a restored workspace.
#[derive(Default)]
pub struct MoveReport {
    pub libraries: Vec<(String, FollowTerms)>,
    /// The sources that lead nowhere until they are given an address.
    pub sources_without_address: Vec<String>,
    /// The sources that the operator had added, and that now need their host to be allowed.
    pub guarded_sources: Vec<String>,
    /// The members who have no password, and no provider of the workspace's to sign in with.
    pub locked_out: Vec<String>,
    /// Tokens that this installation has already, for another workspace.
    pub repeated_tokens: Vec<String>,
    pub reads_caller_id: bool,
    /// The addresses of its issuer and its sign-in provider, which the server will fetch keys from.
    pub providers: Vec<String>,
    /// The operator had given the model's address, which now needs its host to be allowed.
    pub has_guarded_model: bool,
}

struct Move<'a> {
    options: &'a MoveOptions<'a>,
    edit: WorkspaceTx,
    keys: Option<Keys>,
    old_workspace: WorkspaceId,
    /// The new id of each row that others refer to, by its table and its old id.
    ids: HashMap<(&'static str, i64), i64>,
    /// Each new item with the old ids of its draft and its published version, which come later in the file.
    item_versions: Vec<(i64, Option<i64>, Option<i64>)>,
    report: MoveReport,
    /// The columns of each table that has come so far.
    columns: HashMap<&'static str, Vec<String>>,
}

/// Returns the table whose ids a column holds.
fn target_of(column: &str) -> &'static str {
    match column {
        "user_id" => "users",
        "version_id" => "versions",
        _ => "items",
    }
}

/// Takes from a source's location what only the operator may give it. Returns whether it had any such thing.
fn distrust(engine: &str, location: &mut Vec<u8>) -> bool {
    let address = serde_json::from_slice::<Value>(location)
        .ok()
        .filter(|address| engine != "sqlite" && address.is_object());
    let Some(mut address) = address.filter(|address| address["socket"].is_null()) else {
        location.clear();
        return false;
    };
    let was_trusted = address["trusted"] == true;
    address["trusted"] = false.into();
    *location = address.to_string().into_bytes();
    was_trusted
}

impl Move<'_> {
    fn new_id(&self, table: &'static str, old: Option<i64>) -> Option<i64> {
        self.ids.get(&(table, old?)).copied()
    }

    /// Points a column at the new id of its row. Returns `false` if the file has no such row.
    fn repoint(&self, row: &mut Row, column: &str) -> bool {
        let new = self.new_id(target_of(column), row.integer(column));
        row.set_integer(column, new);
        new.is_some()
    }

    fn move_secret(&mut self, table: &str, row: &mut Row) {
        let (store, name, engine) = (
            self.edit.store.clone(),
            row.text("name").to_owned(),
            row.text("engine").to_owned(),
        );
        let from = self.keys.as_ref().map(|keys| Sealing {
            keys,
            workspace: self.old_workspace,
        });
        let (mut has_address, mut is_guarded) = (false, false);
        secrets::reseal(
            table,
            row,
            from,
            Sealing {
                keys: &store.keys,
                workspace: self.edit.id,
            },
            |mut plain| {
                is_guarded = table == "sources" && !self.options.trusts_sources && distrust(&engine, &mut plain);
                has_address = !plain.is_empty();
                plain
            },
        );
        if is_guarded {
            self.report.guarded_sources.push(name);
        } else if table == "sources" && !has_address && row.text("upload").is_empty() {
            self.report.sources_without_address.push(name);
        }
    }

    /// Makes a row fit its new place. Returns `false` if it is to be left out.
    fn translate(&mut self, table: &str, row: &mut Row) -> bool {
        self.move_secret(table, row);
        match table {
            "users" => {
                row.set_integer("home_id", Some(self.edit.id.0));
                row.set_flag("operator", false);
                row.set_text("password_hash", Some(String::new()));
                return true;
            }
            "moved_passwords" => {
                let context = secrets::password_context(row.integer("user_id").unwrap_or(0));
                let hash = self
                    .keys
                    .as_ref()
                    .and_then(|keys| String::from_utf8(keys.open(&context, row.text("hash"))?).ok());
                row.set_text("hash", hash);
                return !row.text("hash").is_empty() && self.repoint(row, "user_id");
            }
            _ => row.set_integer("workspace_id", Some(self.edit.id.0)),
        }
        match table {
            "tokens" | "invitations" => self.options.credentials == Credentials::Keep,
            "memberships" => self.repoint(row, "user_id"),
            "versions" => {
                self.report.reads_caller_id |= row.text("outline").contains("caller_id");
                self.repoint(row, "item_id")
            }
            "item_callers" => self.repoint(row, "item_id"),
            "detailed_uses" | "suggestions" => self.repoint(row, "item_id") && self.repoint(row, "version_id"),
            "daily_uses" => {
                // A library's item is not in the file, and its uses still count in each day's total.
                let old = row.integer("item_id").unwrap_or(0);
                row.set_integer(
                    "item_id",
                    self.new_id("items", Some(old)).or(Some(-old.saturating_abs())),
                );
                true
            }
            "comparisons" => {
                let Ok(mut subject @ Value::Object(_)) = serde_json::from_str(row.text("subject")) else {
                    return false;
                };
                for side in ["published", "draft"] {
                    if let Some(version) = subject[side].as_object_mut() {
                        version.insert(
                            "id".to_owned(),
                            self.new_id("versions", version.get("id").and_then(Value::as_i64))
                                .unwrap_or(0)
                                .into(),
                        );
                    }
                }
                row.set_text("subject", Some(subject.to_string()));
                self.repoint(row, "item_id")
            }
            "last_uses" => {
                let Some((kind, old)) = row.text("subject").split_once('-') else {
                    return true;
                };
                let table = [("item", "items"), ("token", "tokens"), ("user", "users")]
                    .into_iter()
                    .find(|(own, _)| *own == kind);
                let subject =
                    table.and_then(|(_, table)| Some(format!("{kind}-{}", self.new_id(table, old.parse().ok())?)));
                row.set_text("subject", subject);
                !row.text("subject").is_empty()
            }
            "library_choices" => {
                row.set_integer("item_id", None);
                row.set_integer("copied_version_id", None);
                self.repoint(row, "copy_id");
                true
            }
            _ => true,
        }
    }

    /// Postgres refuses an unknown column by itself. SQLite would take `WORKSPACE_ID` or `rowid` for a column that
    /// `translate` sets, and prefer the file's value.
    async fn check_columns(&mut self, table: &'static str, row: &Row) -> Result<(), BackupError> {
        if self.edit.db.is_postgres() {
            return Ok(());
        }
        if !self.columns.contains_key(table) {
            let names = sql("SELECT name FROM pragma_table_info($1)")
                .bind(table)
                .texts(&mut self.edit.db)
                .await?;
            self.columns.insert(table, names);
        }
        row.has_only(&self.columns[table])
            .then_some(())
            .ok_or(BackupError::Damaged)
    }

    /// Checks the values that lead to a file or a host. Returns `None` if no Lectern could have written the row.
    fn check_addresses(&mut self, table: &str, row: &mut Row) -> Option<()> {
        match table {
            "sources" => {
                let upload = Some(row.text("upload")).filter(|json| !json.is_empty());
                let upload: Option<Upload> = upload.map(serde_json::from_str).transpose().ok()?;
                upload
                    .is_none_or(|upload| upload.file.chars().all(names::is_name_char))
                    .then_some(())?;
            }
            "models" if !self.options.trusts_sources => {
                let mut settings: ModelSettings = serde_json::from_str(row.text("settings")).ok()?;
                self.report.has_guarded_model = std::mem::take(&mut settings.trusted) && !settings.is_hosted_provider();
                row.set_text("settings", serde_json::to_string(&settings).ok());
            }
            "company_providers" => {
                let company: Company = serde_json::from_str(row.text("settings")).ok()?;
                network::is_protected(&company.issuer).then_some(())?;
                self.report.providers.push(company.issuer);
            }
            _ => {}
        }
        Some(())
    }

    async fn take_settings(&mut self, row: &Row) -> Result<(), BackupError> {
        self.old_workspace = WorkspaceId(row.integer("id").ok_or(BackupError::Damaged)?);
        let mut workspace = self.edit.workspace().await?;
        row.text("title").clone_into(&mut workspace.title);
        workspace.anonymous = row.flag("anonymous");
        workspace.settings = serde_json::from_str(row.text("settings")).map_err(|_| BackupError::Damaged)?;
        workspace.hosting = serde_json::from_str(row.text("hosting")).map_err(|_| BackupError::Damaged)?;
        workspace.hosting.check().map_err(|_| BackupError::Damaged)?;
        for issuer in workspace.hosting.issuer.iter() {
            self.report
                .providers
                .extend([issuer.url.clone()].into_iter().chain(issuer.keys_url.clone()));
        }
        Ok(self.edit.update_workspace(&workspace).await?)
    }

    async fn add(&mut self, table: &'static str, mut row: Row) -> Result<(), BackupError> {
        if table == "workspaces" {
            return self.take_settings(&row).await;
        }
        self.check_columns(table, &row).await?;
        self.check_addresses(table, &mut row).ok_or(BackupError::Damaged)?;
        if table == "workspace_names" || !self.translate(table, &mut row) {
            return Ok(());
        }
        let versions = (row.integer("draft_id"), row.integer("published_id"));
        if table == "items" {
            row.set_integer("draft_id", None);
            row.set_integer("published_id", None);
            row.set_integer("revision", Some(self.edit.revision));
        }
        // The same token or invitation cannot lead to two workspaces.
        let conflict = if ["tokens", "invitations"].contains(&table) {
            " ON CONFLICT DO NOTHING"
        } else {
            ""
        };
        if !TABLES.contains(&(table, true)) {
            return Ok(row
                .insert_into(table)
                .push(conflict)
                .execute(&mut self.edit.db)
                .await
                .map(drop)?);
        }
        let old = row.integer("id").ok_or(BackupError::Damaged)?;
        row.set_integer("id", None);
        let insert = row.insert_into(table).push(conflict).push(" RETURNING id");
        match insert.optional::<(i64,)>(&mut self.edit.db).await? {
            Some((new,)) if ["users", "tokens", "items", "versions"].contains(&table) => {
                self.ids.insert((table, old), new);
                self.item_versions
                    .extend((table == "items").then_some((new, versions.0, versions.1)));
            }
            Some(_) => {}
            None => self.report.repeated_tokens.push(row.text("name").to_owned()),
        }
        Ok(())
    }

    async fn finish(mut self, old_name: &str) -> Result<MoveReport, BackupError> {
        for (item, draft, published) in std::mem::take(&mut self.item_versions) {
            let update = sql("UPDATE items SET draft_id = $2, published_id = $3 WHERE id = $1").bind(item);
            let update = update
                .bind(self.new_id("versions", draft))
                .bind(self.new_id("versions", published));
            update.execute(&mut self.edit.db).await?;
        }
        let locked_out = self.edit.sql(
            "SELECT email FROM users WHERE home_id = $1 AND sso_subject IS NULL \
             AND id NOT IN (SELECT user_id FROM moved_passwords) ORDER BY email",
        );
        self.report.locked_out = locked_out.texts(&mut self.edit.db).await?;
        let subject = format!("workspace {} from a backup of {old_name}", self.options.name);
        self.edit.audit(Action::Restored, &subject).await?;
        self.edit.audit_for_installation(Action::Restored, &subject).await?;
        self.edit.make_checks_due(true).await?;
        (self.edit.change.catalog, self.edit.change.access) = (true, true);
        self.edit.commit().await?;
        Ok(self.report)
    }
}

impl Backup {
    /// Calls `visit` for each row of the tables that hold a workspace.
    async fn each_row(
        &self,
        mut visit: impl AsyncFnMut(&'static str, Row) -> Result<(), BackupError>,
    ) -> Result<(), BackupError> {
        let (mut reader, mut table) = (Reader::open(&self.path)?.0, None);
        let known = || {
            WORKSPACE_TABLES
                .into_iter()
                .map(|(name, _)| name)
                .chain(["moved_passwords"])
        };
        while let Some(line) = reader.next()? {
            match (line, table) {
                (Line::Table { name, .. }, _) => table = known().find(|known| *known == name),
                (Line::Row(row), Some(table)) => visit(table, row).await?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Adds the backup's workspace to the store, in one transaction.
    pub async fn restore_workspace(self, store: &Store, options: &MoveOptions<'_>) -> Result<MoveReport, BackupError> {
        let moved = self.header.workspace.clone().ok_or(BackupError::Damaged)?;
        let keys = options.key.map(Keys::new);
        if keys.as_ref().is_some_and(|keys| keys.check() != self.header.key_check) {
            return Err(BackupError::WrongBackupKey);
        }
        let scratch = (self.header.schema < open::schema()).then(TempDir::new).transpose()?;
        let current = match &scratch {
            Some(scratch) => self.migrated(scratch.path(), &random_text().into()).await?,
            None => self,
        };
        let mut highest = HashMap::from([("users", 0), ("tokens", 0)]);
        let note_id = async |table, row: Row| {
            highest
                .entry(table)
                .and_modify(|id| *id = row.integer("id").unwrap_or(0).clamp(*id, MAX_ID));
            Ok(())
        };
        current.each_row(note_id).await?;

        let taken = || BackupError::NameTaken(options.name.to_owned());
        names::is_workspace_name(options.name).then_some(()).ok_or_else(taken)?;
        let mut edit = store
            .new_workspace(options.name, "command line")
            .await?
            .ok_or_else(taken)?;
        // The tenant's own databases may hold old values of `:caller_id`, which must not come to mean someone else.
        for (table, id) in highest {
            if last_id(&mut edit.db, table).await?.unwrap_or(0) < id {
                set_last_id(&mut edit.db, table, id).await?;
            }
        }
        let report = MoveReport {
            libraries: moved.libraries,
            ..MoveReport::default()
        };
        let mut moving = Move {
            options,
            edit,
            keys,
            old_workspace: WorkspaceId(0),
            ids: HashMap::new(),
            item_versions: Vec::new(),
            report,
            columns: HashMap::new(),
        };
        current
            .each_row(async |table, row| moving.add(table, row).await)
            .await?;
        moving.finish(&moved.name).await
    }
}
