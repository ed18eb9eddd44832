//! The `token` commands, which create, revoke and list tokens.

use clap::{Args, Subcommand};

use super::context::{Context, Done, GrantArgs, say};
use crate::{
    model::{
        auth::rights::{Grant, Identity, Role},
        timestamp::Timestamp,
    },
    store::{NewToken, Used},
};

#[derive(Subcommand)]
pub enum Command {
    /// Make a token and print it; it cannot be shown again
    Create {
        #[command(flatten)]
        owner: Owner,
        /// What the token is for, such as the app that will use it
        #[arg(long, value_name = "N")]
        name: String,
        #[command(flatten)]
        grant: GrantArgs,
        /// Let the token also manage the workspace through the API
        #[arg(long, conflicts_with = "operator")]
        manage: bool,
        /// What it manages as: editor, developer or owner [default: owner]
        #[arg(long, requires = "manage")]
        role: Option<Role>,
        /// End the token after this time, such as 90d, 12h or 30m [default: never]
        #[arg(long, value_name = "TIME", value_parser = seconds)]
        expires_in: Option<u32>,
    },
    /// End a token at once, on every node, its open streams included
    #[command(visible_alias = "delete")]
    Revoke {
        #[command(flatten)]
        owner: Owner,
        /// The name that it was made with
        #[arg(long, value_name = "N")]
        name: String,
    },
    /// Print each token's name, kind, collections, and times of creation, expiry and last use
    List {
        #[command(flatten)]
        owner: Owner,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Owner {
    /// The workspace that the token belongs to
    #[arg(long, value_name = "W")]
    workspace: Option<String>,
    /// The token belongs to the installation
    #[arg(long)]
    operator: bool,
}

fn seconds(text: &str) -> Result<u32, &'static str> {
    let units = [('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];
    let found = units
        .into_iter()
        .find_map(|(unit, length)| text.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(length));
    found
        .filter(|seconds| *seconds > 0)
        .ok_or("write a number and d, h, m or s, such as 90d")
}

impl Command {
    pub async fn run(self, context: &Context) -> Done {
        let (services, operator) = (&context.node.services, &context.operator);
        let (Self::Create { owner, .. } | Self::Revoke { owner, .. } | Self::List { owner }) = &self;
        let within = match &owner.workspace {
            Some(name) => Some(context.enter(name).await?),
            None => None,
        };
        match self {
            Self::Create {
                name,
                grant,
                manage,
                role,
                expires_in,
                ..
            } => {
                let expires_at = expires_in.map(|seconds| Timestamp::now().plus_seconds(seconds.into()));
                let role = (manage || within.is_none()).then(|| role.unwrap_or(Role::Owner));
                let new = NewToken {
                    name: &name,
                    grant: grant.into(),
                    role,
                    expires_at,
                };
                let token = match within {
                    Some(within) => services.identity.create_token(&within, &new).await?,
                    None if new.grant == Grant::default() => {
                        services.identity.create_operator_token(operator, &new).await?
                    }
                    None => return Err("--collection and --attr need --workspace".into()),
                };
                say(token.expose());
            }
            Self::Revoke { name, .. } => {
                match within {
                    Some(within) => services.identity.revoke_token(&within, &name).await?,
                    None => services.identity.revoke_operator_token(operator, &name).await?,
                }
                say(format_args!("Revoked the token {name}."));
            }
            Self::List { .. } => {
                let (last_seen, tokens) = match within {
                    Some(within) => {
                        let tokens = services.identity.list_tokens(&within).await?;
                        (services.identity.last_seen(&within, &tokens).await?, tokens)
                    }
                    None => (
                        Default::default(),
                        services.identity.list_operator_tokens(operator).await?,
                    ),
                };
                for token in tokens {
                    let used = last_seen.get(&Used::Caller(Identity::Token(token.id))).copied();
                    let times = [Some(token.created_at), token.expires_at(), used];
                    let times = times
                        .map(|moment| moment.map_or_else(|| "never".to_owned(), Timestamp::iso))
                        .join("\t");
                    let kind = token
                        .role()
                        .map_or_else(|| "mcp".to_owned(), |role| format!("manage as {role}"));
                    let collections = Vec::from_iter(token.grant.collections).join(",");
                    say(format_args!("{}\t{kind}\t{collections}\t{times}", token.name));
                }
            }
        }
        Ok(())
    }
}
