//! The `workspace` commands that have a workspace follow a library, or stop.

use clap::Subcommand;

use super::context::{Context, Done, say, warn};
use crate::model::{auth::attributes, workspace::follow::FollowTerms};

#[derive(Subcommand)]
pub enum Command {
    /// Give a workspace the published items of another, on these terms in place of any that it had
    Follow {
        /// The workspace that follows
        name: String,
        /// The workspace whose items it gets
        #[arg(long, value_name = "L")]
        library: String,
        /// Follow only the library's items in this collection; may be repeated
        #[arg(long = "collection", value_name = "C")]
        collections: Vec<String>,
        /// A value that the library's items read as :caller_KEY for all this workspace's callers; may be repeated
        #[arg(long = "attr", value_name = "KEY=VALUE", value_parser = attributes::parse_pair)]
        attributes: Vec<(String, String)>,
    },
    /// Take a library's items away from a workspace; its own copies stay
    Unfollow {
        /// The workspace that follows
        name: String,
        /// The library
        #[arg(long, value_name = "L")]
        library: String,
    },
    /// Print each library that a workspace follows, or each follower of a library, with its collections and attributes
    Follows {
        /// The workspace
        name: String,
    },
}

/// Returns the command that has a workspace follow a library on these terms, quoted for a POSIX shell.
pub fn follow_command(workspace: &str, library: &str, terms: &FollowTerms) -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', "'\\''").replace(char::is_control, " "));
    let collections = terms
        .collections
        .iter()
        .map(|name| format!(" --collection {}", quoted(name)));
    let attributes = terms
        .attributes
        .iter()
        .map(|(key, value)| format!(" --attr {}", quoted(&format!("{key}={value}"))));
    [format!(
        "lectern workspace follow {workspace} --library {}",
        quoted(library)
    )]
    .into_iter()
    .chain(collections)
    .chain(attributes)
    .collect()
}

impl Command {
    pub async fn run(self, context: &Context) -> Done {
        let (Self::Follow { name, .. } | Self::Unfollow { name, .. } | Self::Follows { name }) = &self;
        let (workspaces, within) = (&context.node.services.workspaces, context.enter(name).await?);
        match self {
            Self::Follow {
                name,
                library,
                collections,
                attributes,
            } => {
                let terms = FollowTerms {
                    collections: collections.into_iter().collect(),
                    attributes: attributes.into_iter().collect(),
                };
                let warnings = workspaces.follow(&within, &library, &terms, None).await?;
                say(format_args!("{name} follows {library}."));
                warn(&warnings);
            }
            Self::Unfollow { name, library } => {
                workspaces.unfollow(&within, &library, None).await?;
                say(format_args!("{name} no longer follows {library}."));
            }
            Self::Follows { name } => {
                let libraries = workspaces
                    .libraries(&within)
                    .await?
                    .into_iter()
                    .map(|one| (name.clone(), one.name, one.terms));
                let followers = workspaces
                    .followers(&within)
                    .await?
                    .into_iter()
                    .map(|one| (one.name, name.clone(), one.terms));
                for (follower, library, terms) in libraries.chain(followers) {
                    let attributes =
                        Vec::from_iter(terms.attributes.iter().map(|(key, value)| format!("{key}={value}")));
                    say(format_args!(
                        "{follower}\t{library}\t{}\t{}",
                        Vec::from_iter(terms.collections).join(","),
                        attributes.join(" ")
                    ));
                }
            }
        }
        Ok(())
    }
}
