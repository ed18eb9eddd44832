//! The `source` commands, which add, change, expose, list and delete a workspace's sources.

use clap::{Args, Subcommand};

use super::{
    context::{Context, Done, say, warn},
    expose::Expose,
    upload::Upload,
};
use crate::service::NewSource;

#[derive(Subcommand)]
pub enum Command {
    /// Add a database that items can read
    Add(Database),
    /// Give a source a new address or password, keeping its items
    Set {
        #[command(flatten)]
        database: Database,
        /// Stop tools from changing its rows [default: as it was]
        #[arg(long, conflicts_with = "writable")]
        read_only: bool,
    },
    /// Make a source of a spreadsheet or a SQLite file; the same name again replaces it
    Upload(Upload),
    /// Publish a table item for each table and view, so that a model can ask about the rows
    Expose(Expose),
    /// Print each source's name, engine and kind of access
    List {
        /// The workspace
        #[arg(long, value_name = "W")]
        workspace: String,
    },
    /// Remove a source that no item uses; a database that was not uploaded stays
    Delete {
        /// The source
        name: String,
        /// The workspace
        #[arg(long, value_name = "W")]
        workspace: String,
    },
}

#[derive(Args)]
pub struct Database {
    /// What items call it
    name: String,
    /// sqlite:PATH, postgres://... or mysql://...; or - to read it from standard input, out of the shell's history
    url: String,
    /// The workspace
    #[arg(long, value_name = "W")]
    workspace: String,
    /// Let tools that say `writes: true` change its rows
    #[arg(long)]
    writable: bool,
}

impl Database {
    /// Adds or replaces the source. If `writable` is `None`, that setting stays as it is.
    async fn save(self, context: &Context, replaces: bool, writable: Option<bool>) -> Done {
        let within = context.enter(&self.workspace).await?;
        let url = if self.url == "-" {
            std::io::read_to_string(std::io::stdin())?
        } else {
            self.url
        };
        let new = NewSource {
            name: &self.name,
            url: url.into(),
            authority: None,
            writable,
            replaces,
            etag: None,
        };
        warn(&context.node.services.sources.save_source(&within, &new).await?.warnings);
        say(format_args!(
            "{} the source {}.",
            if replaces { "Changed" } else { "Added" },
            self.name
        ));
        Ok(())
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Done {
        let services = &context.node.services;
        match self {
            Self::Add(database) => {
                let writable = database.writable;
                database.save(context, false, Some(writable)).await?
            }
            Self::Set { database, read_only } => {
                let writable = if database.writable || read_only {
                    Some(database.writable)
                } else {
                    None
                };
                database.save(context, true, writable).await?;
            }
            Self::Upload(upload) => upload.run(context).await?,
            Self::Expose(expose) => expose.run(context).await?,
            Self::List { workspace } => {
                for source in services.sources.list_sources(&context.enter(&workspace).await?).await? {
                    let engine = source.kind();
                    say(format_args!(
                        "{}\t{engine}\t{}",
                        source.name,
                        if source.writable { "writable" } else { "read-only" }
                    ));
                }
            }
            Self::Delete { name, workspace } => {
                services
                    .sources
                    .delete_source(&context.enter(&workspace).await?, &name, None)
                    .await?;
                say(format_args!("Deleted the source {name}."));
            }
        }
        Ok(())
    }
}
