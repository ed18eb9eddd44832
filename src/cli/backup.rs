//! The `backup` and `restore` commands.

use std::path::{Path, PathBuf};

use clap::Args;

use super::{
    context::{Context, Done, say, warn},
    libraries::follow_command,
    unfinished::Unfinished,
};
use crate::store::{Backup, BackupError, Credentials, MoveOptions, MoveReport, Secret, Store, random_text};

/// A backup younger than this keeps its credentials by default. It is probably a move to another store, and little can
/// have been revoked since.
const FRESH_MINUTES: i64 = 60;

#[derive(Args)]
pub struct BackUp {
    /// The file to write
    file: PathBuf,
    /// Write only this workspace, which any installation can restore; its secrets get a key of their own
    #[arg(long, value_name = "W")]
    workspace: Option<String>,
}

#[derive(Args)]
pub struct Restore {
    /// What `lectern backup` wrote
    file: PathBuf,
    /// What becomes of its tokens, connected apps, sessions and links; needed if it is older than an hour
    #[arg(long, value_name = "CHOICE")]
    credentials: Option<Credentials>,
    /// For one workspace's backup: its name here [default: the name that it had]
    #[arg(long, value_name = "W")]
    workspace: Option<String>,
    /// For one workspace's backup: do without LECTERN_BACKUP_KEY, and so without passwords, addresses and keys
    #[arg(long)]
    without_secrets: bool,
    /// For one workspace's backup: let its sources and its model lead to any file or host, as those that the operator adds may
    #[arg(long)]
    trust_sources: bool,
}

fn backup_key() -> Option<Secret> {
    std::env::var("LECTERN_BACKUP_KEY")
        .ok()
        .filter(|key| !key.is_empty())
        .map(Secret::from)
}

impl BackUp {
    pub async fn run(self, context: &Context) -> Done {
        let (path, store) = (self.file.as_path(), &context.node.services.store);
        let workspace = match &self.workspace {
            Some(name) => Some(context.enter(name).await?.workspace),
            None => None,
        };
        let written = async {
            if path.metadata().is_ok_and(|old| old.len() > 0) && !Backup::is_one(path) {
                return Err(std::io::Error::other("it is there already, and is no backup").into());
            }
            // The new backup replaces an old one only when it is complete.
            let whole_path = std::path::absolute(path)?;
            let scratch = Unfinished::new_in(whole_path.parent().unwrap_or(path))?;
            let summary = match (workspace, backup_key()) {
                (None, _) => {
                    let workspaces = store.back_up(scratch.file()).await?;
                    format!("Workspaces: {workspaces}. A restore needs the secret key too, so keep that apart.")
                }
                (Some(workspace), given) => {
                    let key = given.clone().unwrap_or_else(|| random_text().into());
                    store.back_up_workspace(workspace.id, scratch.file(), &key).await?;
                    let shown = if given.is_some() {
                        String::new()
                    } else {
                        format!("\nLECTERN_BACKUP_KEY={}", key.expose())
                    };
                    let about =
                        "Its key opens its databases' addresses and its people's password hashes, so keep that apart.";
                    format!("It holds {}. {about}{shown}", workspace.name)
                }
            };
            scratch.file().sync_all()?;
            scratch.persist(&whole_path)?;
            Ok::<_, BackupError>(summary)
        };
        let summary = written.await.map_err(|error| format!("{}: {error}", path.display()))?;
        say(format_args!("Wrote {}. {summary}", path.display()));
        Ok(())
    }
}

/// Says what did not come with a restored workspace, and what to do about each.
fn things_to_do(name: &str, report: &MoveReport) -> Vec<String> {
    let lists = [
        (
            &report.providers,
            "It trusts sign-ins from these addresses, and this server will fetch keys from them",
        ),
        (
            &report.sources_without_address,
            "These sources have no address, so give each one under Data",
        ),
        (
            &report.guarded_sources,
            "These sources work once --source-host allows their hosts, or you give their addresses again",
        ),
        (
            &report.locked_out,
            "These members have no password here, so make each a reset link under Settings",
        ),
        (
            &report.repeated_tokens,
            "These tokens still lead to the original workspace here, and were left out",
        ),
    ];
    let listed = lists.into_iter().filter(|(names, _)| !names.is_empty());
    let libraries = report.libraries.iter().map(|(library, terms)| {
        format!(
            "It followed a library. If the same values mean the same tenant here, run: {}",
            follow_command(name, library, terms)
        )
    });
    let ids = "Its items read :caller_id, and its members and tokens have new ids. Update the rows that hold old ones.";
    let all = listed
        .map(|(names, advice)| format!("{advice}: {}.", names.join(", ")))
        .chain(libraries);
    let model = "Its model works once --source-host allows its host, or you give its address again.";
    all.chain(report.has_guarded_model.then(|| model.to_owned()))
        .chain(report.reads_caller_id.then(|| ids.to_owned()))
        .map(|line| line.replace(char::is_control, " "))
        .collect()
}

impl Restore {
    pub async fn run(&self, data_dir: &Path, database_url: Option<&Secret>, key: Option<Secret>) -> Done {
        let backup = Backup::verify(&self.file).map_err(|error| format!("{}: {error}", self.file.display()))?;
        let (made_at, is_fresh) = (
            backup.made_at().readable(),
            !backup.made_at().plus_minutes(FRESH_MINUTES).has_passed(),
        );
        let credentials = self.credentials.or(is_fresh.then_some(Credentials::Keep)).ok_or_else(|| {
            format!(
                "this backup is of {made_at}, and any token, app, session or link that was revoked since would work again. \
                 Add --credentials revoke to end them all, or --credentials keep to let them all work"
            )
        })?;
        match backup
            .workspace()
            .map(|own| self.workspace.clone().unwrap_or_else(|| own.to_owned()))
        {
            Some(name) => {
                let own_key = if self.without_secrets {
                    None
                } else {
                    Some(backup_key().ok_or(BackupError::WrongBackupKey)?)
                };
                let options = MoveOptions {
                    name: &name,
                    key: own_key.as_ref(),
                    credentials,
                    trusts_sources: self.trust_sources,
                };
                let store = Store::open(data_dir, database_url, key).await?;
                let restored = backup.restore_workspace(&store, &options).await;
                store.close().await;
                let report = restored?;
                say(format_args!(
                    "Restored {name} from the backup of {made_at}. Its apps sign in again, at /w/{name}/mcp."
                ));
                say(
                    "Its quotas, suspension, issuer, mail domains and sign-in provider came with it, so check them under Settings.",
                );
                warn(&things_to_do(&name, &report));
            }
            None if self.workspace.is_some() || self.without_secrets || self.trust_sources => {
                return Err("this backup holds a whole installation, and those flags are for one workspace's".into());
            }
            None => {
                let workspaces = backup.restore(data_dir, database_url, key, credentials).await?;
                say(format_args!(
                    "Restored the backup of {made_at}. Workspaces: {workspaces}."
                ));
            }
        }
        if credentials == Credentials::Revoke {
            say(
                "Its tokens, apps, sessions and links are revoked. Members and passwords are as they were then, so repeat any later removal.",
            );
        }
        Ok(())
    }
}
