//! Backing up the whole store to one file and restoring it, on either engine.

mod error;
mod file;
mod restore;
mod row;
mod secrets;
mod workspace_backup;
mod workspace_restore;

use std::fs::File;

use self::file::{FORMAT, Header, Line, Writer};
pub use self::{
    error::BackupError,
    restore::{Backup, Credentials},
    workspace_restore::{MoveOptions, MoveReport},
};
use super::{
    Store, open,
    sql::{Db, sql},
};
use crate::model::{VERSION, timestamp::Timestamp};

/// The tables to back up, each after those that it refers to. The flag says that the table generates ids.
const TABLES: [(&str, bool); 41] = [
    ("workspace_names", false),
    ("workspaces", true),
    ("users", true),
    ("memberships", false),
    ("domain_joins", false),
    ("invitations", false),
    ("reset_links", false),
    ("attempts", false),
    ("known_browsers", false),
    ("client_documents", false),
    ("consents", true),
    ("consent_secrets", false),
    ("tokens", true),
    ("sources", true),
    ("files", false),
    ("items", true),
    ("bodies", false),
    ("versions", true),
    ("audit", true),
    ("daily_uses", false),
    ("detailed_uses", false),
    ("item_callers", false),
    ("suggestions", true),
    ("models", false),
    ("model_calls", false),
    ("comparisons", false),
    ("last_uses", false),
    ("follows", true),
    ("library_choices", true),
    ("call_batches", true),
    ("dropped_calls", false),
    ("billed_uses", false),
    ("billed_callers", false),
    ("billed_storage", false),
    ("company_providers", false),
    ("moved_passwords", false),
    ("web_sessions", false),
    ("setup_links", false),
    ("mcp_sessions", false),
    ("mcp_subscriptions", false),
    ("spent_confirmations", false),
];

async fn last_id(db: &mut Db, table: &str) -> super::error::Result<Option<i64>> {
    let query = match db.is_postgres() {
        true => "SELECT pg_sequence_last_value(CAST(pg_get_serial_sequence($1, 'id') AS regclass))",
        false => "SELECT max(seq) FROM sqlite_sequence WHERE name = $1",
    };
    Ok(sql(query).bind(table).one::<(Option<i64>,)>(db).await?.0)
}

async fn count(db: &mut Db, table: &str) -> super::error::Result<i64> {
    sql("SELECT count(*) FROM ").push_name(table).integer(db).await
}

impl Store {
    /// Writes a backup from one snapshot, without blocking anyone. Returns the number of workspaces.
    pub async fn back_up(&self, file: &File) -> Result<i64, BackupError> {
        let (mut db, mut writer) = (self.pool.begin_snapshot().await?, Writer::new(file));
        let workspaces = count(&mut db, "workspaces").await?;
        writer.write(&Header {
            lectern_backup: FORMAT,
            version: VERSION.to_owned(),
            schema: open::schema(),
            key_check: self.keys.check(),
            made_at: Timestamp::now().0,
            workspace: None,
        })?;
        for (name, has_ids) in TABLES {
            let last_id = if has_ids { last_id(&mut db, name).await? } else { None };
            writer.write(&Line::Table {
                name: name.to_owned(),
                last_id,
            })?;
            let write = |row| writer.write(&Line::Row(row)).map_err(BackupError::from);
            sql("SELECT * FROM ").push_name(name).each(&mut db, write).await?;
        }
        writer.finish()?;
        Ok(workspaces)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_table_is_backed_up_or_made_anew() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/migrations/sqlite")).unwrap();
        let migration = String::from_iter(files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()));
        let made = migration
            .split("CREATE TABLE ")
            .skip(1)
            .map(|rest| rest.split_once(" (").unwrap());
        let made = made.map(|(name, rest)| (name, rest.split(");").next().unwrap().contains("AUTOINCREMENT")));
        let anew = ["installation", "change_counter", "changes", "form_receipts", "leases"].map(|name| (name, false));
        assert_eq!(BTreeSet::from_iter(made), TABLES.into_iter().chain(anew).collect());
    }
}
