//! The `backup` and `restore` commands.

use std::path::Path;

use super::{
    context::{Context, Done, say},
    unfinished::Unfinished,
};
use crate::store::{Backup, BackupError, Credentials, Secret};

/// A backup younger than this keeps its credentials by default. It is probably a move to another store, and little can
/// have been revoked since.
const FRESH_MINUTES: i64 = 60;

pub async fn write(path: &Path, context: &Context) -> Done {
    let written = async {
        if path.metadata().is_ok_and(|old| old.len() > 0) && !Backup::is_one(path) {
            return Err(std::io::Error::other("it is there already, and is no backup").into());
        }
        // The new backup replaces an old one only when it is complete.
        let whole_path = std::path::absolute(path)?;
        let scratch = Unfinished::new_in(whole_path.parent().unwrap_or(path))?;
        let workspaces = context.node.services.store.back_up(scratch.file()).await?;
        scratch.file().sync_all()?;
        scratch.persist(&whole_path)?;
        Ok::<_, BackupError>(workspaces)
    };
    let (workspaces, path) = (written.await, path.display());
    let workspaces = workspaces.map_err(|error| format!("{path}: {error}"))?;
    say(format_args!(
        "Wrote {path}. Workspaces: {workspaces}. A restore needs the secret key too, so keep that apart."
    ));
    Ok(())
}

pub async fn restore(
    path: &Path,
    data_dir: &Path,
    database_url: Option<&Secret>,
    key: Option<Secret>,
    credentials: Option<Credentials>,
) -> Done {
    let backup = Backup::verify(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let (made_at, is_fresh) = (
        backup.made_at().readable(),
        !backup.made_at().plus_minutes(FRESH_MINUTES).has_passed(),
    );
    let credentials = credentials.or(is_fresh.then_some(Credentials::Keep)).ok_or_else(|| {
        format!(
            "this backup is of {made_at}, and any token, app, session or link that was revoked since would work again. \
             Add --credentials revoke to end them all, or --credentials keep to let them all work"
        )
    })?;
    let workspaces = backup.restore(data_dir, database_url, key, credentials).await?;
    say(format_args!(
        "Restored the backup of {made_at}. Workspaces: {workspaces}."
    ));
    if credentials == Credentials::Revoke {
        say(
            "Its tokens, apps, sessions and links are revoked. Members and passwords are as they were then, so repeat any later removal.",
        );
    }
    Ok(())
}
