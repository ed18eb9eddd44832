//! The `workspace` commands for hosting settings: quotas, suspension, a trusted issuer and mail domains.

use clap::{Args, Subcommand};

use super::context::{Context, Done, say, warn};
use crate::model::{
    auth::{attributes, issuer::Issuer, rights::Role},
    validation::ValidationError,
    workspace::hosting::{Hosting, Quotas},
};

#[derive(Subcommand)]
pub enum Command {
    /// Print a workspace's quotas, after changing those that are given
    Quota {
        /// The workspace
        name: String,
        /// requests (a second), queries (at once), streams, items or bytes, such as items=500 bytes=1GiB streams=none
        #[arg(value_name = "QUOTA=VALUE", value_parser = attributes::parse_pair)]
        quotas: Vec<(String, String)>,
    },
    /// Keep a workspace's members and apps out, and keep all that is in it
    Suspend {
        /// The workspace
        name: String,
    },
    /// End a suspension
    Resume {
        /// The workspace
        name: String,
    },
    /// Accept the JWTs of an outside issuer, in place of any that was trusted before
    Trust {
        /// The workspace
        name: String,
        #[command(flatten)]
        issuer: Box<IssuerArgs>,
    },
    /// Stop accepting an outside issuer's JWTs
    Distrust {
        /// The workspace
        name: String,
    },
    /// Set the mail domains whose people join by single sign-on; give none to end that
    Domains {
        /// The workspace
        name: String,
        /// Such as example.com
        domains: Vec<String>,
        /// What they join as
        #[arg(long, default_value = "member")]
        role: Role,
    },
}

#[derive(Args)]
pub struct IssuerArgs {
    /// The issuer, exactly as it stands in the iss claim
    #[arg(long, value_name = "URL")]
    issuer: String,
    /// Where its JWKS is [default: as its metadata says]
    #[arg(long, value_name = "URL")]
    keys: Option<String>,
    /// What the aud claim must hold [default: the workspace's MCP endpoint]
    #[arg(long)]
    audience: Option<String>,
    /// Give statements a claim as :caller_KEY; may be repeated
    #[arg(long = "claim", value_name = "KEY=CLAIM", value_parser = attributes::parse_pair)]
    claims: Vec<(String, String)>,
    /// Let its users reach only this collection; may be repeated
    #[arg(long = "collection", value_name = "C")]
    collections: Vec<String>,
    /// Let its users reach only the collections that this claim names, and those of --collection
    #[arg(long, value_name = "CLAIM")]
    collections_claim: Option<String>,
    /// Where no collections limit its users, let them use this tool that writes; may be repeated
    #[arg(long = "write-tool", value_name = "NAME")]
    write_tools: Vec<String>,
    /// A scope that apps should ask the issuer for; may be repeated
    #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ' ')]
    scopes: Vec<String>,
}

impl From<IssuerArgs> for Issuer {
    fn from(arguments: IssuerArgs) -> Self {
        Self {
            url: arguments.issuer,
            keys_url: arguments.keys,
            audience: arguments.audience,
            attributes: arguments.claims.into_iter().collect(),
            collections: arguments.collections.into_iter().collect(),
            collections_claim: arguments.collections_claim,
            write_tools: arguments.write_tools.into_iter().collect(),
            scopes: arguments.scopes,
        }
    }
}

impl Command {
    fn workspace(&self) -> &str {
        let (Self::Quota { name, .. }
        | Self::Suspend { name }
        | Self::Resume { name }
        | Self::Trust { name, .. }
        | Self::Distrust { name }
        | Self::Domains { name, .. }) = self;
        name
    }

    /// Applies the command to the settings, and returns the message to print.
    fn apply(self, hosting: &mut Hosting) -> Result<String, ValidationError> {
        Ok(match self {
            Self::Quota { quotas, .. } => {
                quotas
                    .iter()
                    .try_for_each(|(name, text)| hosting.quotas.set(name, text))?;
                let line = |(name, text): (_, Option<String>)| format!("{name}\t{}", text.as_deref().unwrap_or("none"));
                Vec::from_iter(Quotas::NAMES.into_iter().zip(hosting.quotas.texts()).map(line)).join("\n")
            }
            Self::Suspend { name } => {
                hosting.suspended = true;
                format!("Suspended {name}.")
            }
            Self::Resume { name } => {
                hosting.suspended = false;
                format!("Resumed {name}.")
            }
            Self::Trust { name, issuer } => format!(
                "{name} trusts {}. Apps now sign in there, and those of members do once their token expires.",
                hosting.issuer.insert((*issuer).into()).url
            ),
            Self::Distrust { name } => {
                hosting.issuer = None;
                format!("{name} trusts no outside issuer.")
            }
            Self::Domains { name, domains, role } => {
                hosting.set_mail_domains(domains.iter().map(String::as_str));
                hosting.joining_role = role;
                match Vec::from_iter(hosting.mail_domains.iter().cloned()).join(", ").as_str() {
                    "" => format!("Nobody joins {name} by mail domain."),
                    listed => format!("People of {listed} join {name} with the {role} role."),
                }
            }
        })
    }

    pub async fn run(self, context: &Context) -> Done {
        let (services, within) = (&context.node.services, context.enter(self.workspace()).await?);
        let (is_trusting, mut message) = (matches!(self, Self::Trust { .. }), String::new());
        services
            .workspaces
            .change_hosting(&within, |hosting| self.apply(hosting).map(|text| message = text))
            .await?;
        say(message);
        if is_trusting {
            warn(services.workspaces.issuer_warning(&within).await?.as_slice());
        }
        Ok(())
    }
}
