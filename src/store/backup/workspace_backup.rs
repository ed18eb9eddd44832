//! Backs up one workspace. The file is that of an installation with only this workspace and a key of its own, so
//! migrations bring it up to date as they do any other.

use std::fs::File;

use super::{
    error::BackupError,
    file::{FORMAT, Header, Line, MovedWorkspace, Writer},
    row::Row,
    secrets::{self, Sealing},
};
use crate::{
    model::{VERSION, WorkspaceId, timestamp::Timestamp},
    store::{Keys, Secret, Store, limits::MIN_KEY_CHARS, open},
};

const OWN: &str = "workspace_id = $1";
const OWN_IN_ORDER: &str = "workspace_id = $1 ORDER BY id";

/// The tables that hold a workspace, each after those that it refers to, with the condition that picks its rows.
pub(super) const WORKSPACE_TABLES: [(&str, &str); 24] = [
    ("workspace_names", "name IN (SELECT name FROM workspaces WHERE id = $1)"),
    ("workspaces", "id = $1"),
    (
        "users",
        "id IN (SELECT user_id FROM memberships WHERE workspace_id = $1) ORDER BY id",
    ),
    ("memberships", OWN),
    ("domain_joins", OWN),
    ("invitations", OWN),
    ("tokens", OWN_IN_ORDER),
    ("sources", OWN_IN_ORDER),
    (
        "files",
        "workspace_id = $1 AND id IN (SELECT file_id FROM sources WHERE workspace_id = $1)",
    ),
    ("items", OWN_IN_ORDER),
    ("bodies", OWN),
    ("versions", OWN_IN_ORDER),
    ("audit", OWN_IN_ORDER),
    ("daily_uses", OWN),
    ("detailed_uses", OWN),
    ("item_callers", OWN),
    ("suggestions", OWN_IN_ORDER),
    ("models", OWN),
    ("comparisons", OWN),
    ("last_uses", OWN),
    ("library_choices", OWN_IN_ORDER),
    ("call_batches", OWN_IN_ORDER),
    ("dropped_calls", OWN),
    ("company_providers", OWN),
];

/// A password that also opens anything outside the workspace stays behind.
const OWN_PASSWORDS: &str = "SELECT id, COALESCE(hash, password_hash) FROM users u LEFT JOIN moved_passwords ON user_id = id \
    WHERE id IN (SELECT user_id FROM memberships WHERE workspace_id = $1) AND COALESCE(hash, password_hash) <> '' \
    AND NOT EXISTS (SELECT 1 FROM users twin LEFT JOIN moved_passwords moved ON moved.user_id = twin.id \
        WHERE twin.email = u.email \
        AND COALESCE(moved.hash, twin.password_hash) = COALESCE(moved_passwords.hash, u.password_hash) \
        AND (twin.operator OR EXISTS (SELECT 1 FROM memberships WHERE user_id = twin.id AND workspace_id <> $1)))";

/// Makes an account one of this workspace alone, with nothing in it that concerns the installation.
fn confine(user: &mut Row, workspace: WorkspaceId) {
    if user.integer("home_id").is_none() {
        user.set_text("sso_issuer", None);
        user.set_text("sso_subject", None);
    }
    user.set_integer("home_id", Some(workspace.0));
    user.set_flag("operator", false);
    user.set_text("password_hash", Some(String::new()));
    user.set_text("sso_refresh_token", None);
    user.set_text("last_workspace", None);
}

impl Store {
    /// Writes one workspace from one snapshot, with its secrets encrypted by `key`.
    pub async fn back_up_workspace(
        &self,
        workspace: WorkspaceId,
        file: &File,
        key: &Secret,
    ) -> Result<(), BackupError> {
        if key.expose().chars().count() < MIN_KEY_CHARS {
            return Err(BackupError::ShortBackupKey);
        }
        let (mut tenant, mut writer, keys) = (self.frozen(workspace).await?, Writer::new(file), Keys::new(key));
        let libraries = tenant
            .follows()
            .await?
            .into_iter()
            .map(|follow| (follow.name, follow.terms))
            .collect();
        writer.write(&Header {
            lectern_backup: FORMAT,
            version: VERSION.to_owned(),
            schema: open::schema(),
            key_check: keys.check(),
            made_at: Timestamp::now().0,
            workspace: Some(MovedWorkspace {
                name: tenant.workspace().await?.name,
                libraries,
            }),
        })?;
        let names = tenant.sql(
            "SELECT id, name FROM items WHERE id IN (SELECT item_id FROM library_choices WHERE workspace_id = $1)",
        );
        let names = std::collections::HashMap::<i64, String>::from_iter(names.all(&mut tenant.db).await?);
        let (from, to) = (
            Sealing {
                keys: &self.keys,
                workspace,
            },
            Sealing { keys: &keys, workspace },
        );

        for (table, condition) in WORKSPACE_TABLES {
            writer.write(&Line::Table {
                name: table.to_owned(),
                last_id: None,
            })?;
            let write = |mut row: Row| {
                secrets::reseal(table, &mut row, Some(from), to, |plain| plain);
                if table == "users" {
                    confine(&mut row, workspace);
                }
                if table == "library_choices" {
                    // Elsewhere a library's item has another id, so it is found again by the name that it has now.
                    let name = row.integer("item_id").and_then(|id| names.get(&id).cloned());
                    name.into_iter().for_each(|name| row.set_text("name", Some(name)));
                    row.set_integer("item_id", None);
                    row.set_integer("copied_version_id", None);
                }
                writer.write(&Line::Row(row)).map_err(BackupError::from)
            };
            tenant
                .sql("SELECT * FROM ")
                .push_name(table)
                .push(" WHERE ")
                .push(condition)
                .each(&mut tenant.db, write)
                .await?;
        }

        writer.write(&Line::Table {
            name: "moved_passwords".to_owned(),
            last_id: None,
        })?;
        for (user, hash) in tenant.sql(OWN_PASSWORDS).all::<(i64, String)>(&mut tenant.db).await? {
            let mut row = Row::default();
            row.set_integer("user_id", Some(user));
            row.set_text(
                "hash",
                Some(keys.seal(&secrets::password_context(user), hash.as_bytes())),
            );
            writer.write(&Line::Row(row))?;
        }
        Ok(writer.finish()?)
    }
}

#[cfg(test)]
mod tests {
    use super::{super::TABLES, WORKSPACE_TABLES};

    #[test]
    fn every_table_moves_with_its_workspace_or_is_known_to_stay() {
        let of_the_installation =
            "attempts client_documents setup_links billed_uses billed_callers billed_storage follows";
        let of_sign_ins =
            "reset_links known_browsers consents consent_secrets web_sessions mcp_sessions mcp_subscriptions";
        let others = "spent_confirmations model_calls moved_passwords";
        let stays = [of_the_installation, of_sign_ins, others]
            .into_iter()
            .flat_map(str::split_whitespace);
        let mut known = Vec::from_iter(stays.chain(WORKSPACE_TABLES.map(|(name, _)| name)));
        let mut all = TABLES.map(|(name, _)| name);
        known.sort_unstable();
        all.sort_unstable();
        assert_eq!(known, all);
    }
}
