//! The encrypted columns of a workspace's rows, and how they pass from one key and workspace to another.

use super::row::Row;
use crate::{
    model::WorkspaceId,
    store::{
        Keys, evaluation::models::key_context, identity::companies::secret_context, sources::records::source_context,
    },
};

/// The key that a row's secret is encrypted with, and the workspace that it is bound to.
#[derive(Clone, Copy)]
pub(super) struct Sealing<'a> {
    pub keys: &'a Keys,
    pub workspace: WorkspaceId,
}

/// Returns the row's encrypted column and its context, if its table has one.
fn sealed_column(table: &str, row: &Row, workspace: WorkspaceId) -> Option<(&'static str, String)> {
    Some(match table {
        "sources" => ("location", source_context(workspace, row.text("name"))),
        "models" => (
            "sealed_key",
            key_context(workspace, &serde_json::from_str(row.text("settings")).ok()?),
        ),
        "company_providers" => ("sealed_secret", secret_context(workspace, row.text("issuer"))),
        _ => return None,
    })
}

/// Encrypts the row's secret anew, after passing it through `change`. Without the old key, the secret is left out.
pub(super) fn reseal(
    table: &str,
    row: &mut Row,
    from: Option<Sealing<'_>>,
    to: Sealing<'_>,
    change: impl FnOnce(Vec<u8>) -> Vec<u8>,
) {
    let Some((column, context)) = sealed_column(table, row, to.workspace) else {
        return;
    };
    let plain = from.and_then(|from| {
        from.keys
            .open(&sealed_column(table, row, from.workspace)?.1, row.text(column))
    });
    // A source needs a location, and an empty one leads nowhere.
    let plain = plain.map(change).or((table == "sources").then(Vec::new));
    row.set_text(column, plain.map(|plain| to.keys.seal(&context, &plain)));
}

/// In a backup, a password's hash is encrypted too.
pub(super) fn password_context(user: i64) -> String {
    format!("moved password {user}")
}
