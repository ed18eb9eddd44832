//! What every command shares: the running node, common arguments, and printing.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use clap::Args;

use crate::{
    auth::{Actor, WorkspaceActor},
    model::{
        auth::{attributes, rights::Grant},
        limits::Limits,
    },
    server::Node,
};

pub(super) type Done = Result<(), Box<dyn std::error::Error>>;

#[derive(Args, Clone)]
pub(super) struct GrantArgs {
    /// Reach only the items in this collection; may be repeated
    #[arg(long = "collection", value_name = "C")]
    pub(super) collections: Vec<String>,
    /// A value that statements read as :caller_KEY; may be repeated
    #[arg(long = "attr", value_name = "KEY=VALUE", value_parser = attributes::parse_pair)]
    pub(super) attributes: Vec<(String, String)>,
}

impl From<GrantArgs> for Grant {
    fn from(arguments: GrantArgs) -> Self {
        Self::new(
            arguments.collections.into_iter().collect(),
            arguments.attributes.into_iter().collect(),
        )
    }
}

/// What every command runs with.
pub(super) struct Context {
    pub(super) node: Arc<Node>,
    pub(super) operator: Actor,
    pub(super) data_dir: PathBuf,
}

impl Context {
    pub(super) async fn enter(&self, workspace: &str) -> crate::service::Result<WorkspaceActor> {
        self.node.services.workspaces.enter(&self.operator, workspace).await
    }
}

/// Prints a line to standard output. Unlike `println!`, this does not panic when the reader has gone.
pub(super) fn say(line: impl std::fmt::Display) {
    let _ = writeln!(io::stdout(), "{line}");
}

pub(super) fn warn(warnings: &[String]) {
    for warning in warnings {
        let _ = writeln!(io::stderr(), "warning: {warning}");
    }
}

fn check_size(bytes: u64, limits: &Limits) -> io::Result<()> {
    let checked = limits.check_upload(bytes.try_into().unwrap_or(usize::MAX));
    checked.map_err(|error| io::Error::other(Limits::with_flag(error.reason, error)))
}

/// Opens a file that is not known to be too large. It reads the start, since a folder can be opened like a file.
pub(super) fn open_file(path: &Path, limits: &Limits) -> io::Result<BufReader<File>> {
    let mut file = BufReader::new(File::open(path)?);
    file.fill_buf()?;
    check_size(file.get_ref().metadata()?.len(), limits)?;
    Ok(file)
}

pub(super) fn read_file(path: &Path, limits: &Limits) -> io::Result<Vec<u8>> {
    let file = open_file(path, limits)?;
    let mut bytes = Vec::with_capacity(file.get_ref().metadata()?.len() as usize);
    file.take((limits.max_upload_bytes as u64).saturating_add(1))
        .read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64, limits)?;
    Ok(bytes)
}
