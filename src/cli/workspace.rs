//! The `workspace` commands, which create, list and delete workspaces.

use clap::Subcommand;

use super::{company, libraries};
use super::{
    context::{Context, Done, say},
    hosting,
};
use crate::service::NewWorkspace;

#[derive(Subcommand)]
pub enum Command {
    /// Make an empty workspace
    Create {
        /// Its name in addresses: a-z, 0-9, _ and -
        name: String,
        /// Its name for people
        #[arg(long)]
        title: Option<String>,
        /// Let MCP clients in without a token
        #[arg(long)]
        anonymous: bool,
    },
    /// Print each workspace's name, title and kind of access
    List,
    /// Remove a workspace with everything in it; its name is never used again
    Delete {
        /// The workspace
        name: String,
    },
    #[command(flatten)]
    Hosting(hosting::Command),
    #[command(flatten)]
    Libraries(libraries::Command),
    /// Give a workspace an OpenID provider of its own, in place of any that it had
    SignIn(Box<company::SignIn>),
}

impl Command {
    pub async fn run(self, context: &Context) -> Done {
        let services = &context.node.services;
        match self {
            Self::Create { name, title, anonymous } => {
                let new = NewWorkspace {
                    name: name.clone(),
                    title,
                    anonymous,
                    library_tools: false,
                };
                services.workspaces.create_workspace(&context.operator, new).await?;
                say(format_args!(
                    "Created the workspace {name}. Its MCP endpoint is /w/{name}/mcp."
                ));
            }
            Self::List => {
                for workspace in services.workspaces.list_workspaces(&context.operator).await? {
                    let access = if workspace.anonymous { "anonymous" } else { "tokens" };
                    let state = if workspace.hosting.suspended { "\tsuspended" } else { "" };
                    say(format_args!("{}\t{}\t{access}{state}", workspace.name, workspace.title));
                }
            }
            Self::Hosting(command) => command.run(context).await?,
            Self::Libraries(command) => command.run(context).await?,
            Self::SignIn(command) => command.run(context).await?,
            Self::Delete { name } => {
                services
                    .workspaces
                    .delete_workspace(&context.enter(&name).await?)
                    .await?;
                say(format_args!("Deleted the workspace {name}."));
            }
        }
        Ok(())
    }
}
