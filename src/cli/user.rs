//! The `user` commands, which manage accounts and their memberships.

use std::io::Read;

use clap::{Args, Subcommand};

use super::context::{Context, Done, GrantArgs, say};
use crate::{
    model::auth::rights::{Grant, Role},
    service::{self, NewUser, OwnersTokens, ServiceError},
    store::{Secret, User},
};

#[derive(Subcommand)]
pub enum Command {
    /// Make an account
    Create {
        /// The address that the person signs in with
        email: String,
        #[command(flatten)]
        password: PasswordArg,
        /// Let the account manage the whole installation
        #[arg(long)]
        operator: bool,
        /// Make the account a member of this workspace
        #[arg(long, value_name = "W", requires = "role")]
        workspace: Option<String>,
        /// member, editor, developer or owner
        #[arg(long, requires = "workspace")]
        role: Option<Role>,
        #[command(flatten)]
        grant: GrantArgs,
    },
    /// Add an account to a workspace, or change what it may do there
    Role {
        /// The address that the person signs in with
        email: String,
        /// The workspace
        #[arg(long, value_name = "W")]
        workspace: String,
        /// member, editor, developer or owner
        #[arg(long)]
        role: Role,
        #[command(flatten)]
        grant: GrantArgs,
        /// Drop the member's collections and attributes, which otherwise stay unless others are given
        #[arg(long)]
        reset: bool,
        #[command(flatten)]
        tokens: TokensArg,
    },
    /// Take a member out of a workspace
    Remove {
        /// The address that the person signs in with
        email: String,
        /// The workspace
        #[arg(long, value_name = "W")]
        workspace: String,
        #[command(flatten)]
        tokens: TokensArg,
    },
    /// Set a new password, sign the account out everywhere and cut off its apps
    Password {
        #[command(flatten)]
        account: AccountArg,
        #[command(flatten)]
        password: PasswordArg,
    },
    /// Print every account, or the members of one workspace with their roles
    List {
        /// The workspace, for its members only
        #[arg(long, value_name = "W")]
        workspace: Option<String>,
    },
    /// Remove an account
    Delete {
        #[command(flatten)]
        account: AccountArg,
        #[command(flatten)]
        tokens: TokensArg,
    },
}

#[derive(Args)]
pub struct TokensArg {
    /// If the person stops being an owner, leave the tokens that they made working
    #[arg(long)]
    keep_tokens: bool,
}

#[derive(Args)]
pub struct AccountArg {
    /// The address that the person signs in with
    email: String,
    /// Mean the account that is a member of this workspace, such as one that its invitation made
    #[arg(long, value_name = "W")]
    workspace: Option<String>,
}

impl AccountArg {
    async fn find(&self, context: &Context) -> service::Result<User> {
        let within = match &self.workspace {
            Some(name) => Some(context.enter(name).await?),
            None => None,
        };
        context
            .node
            .services
            .identity
            .find_user(&context.operator, &self.email, within.as_ref())
            .await
    }
}

#[derive(Args)]
pub struct PasswordArg {
    /// Read the password from standard input, without its final newline
    #[arg(long, required = true)]
    password_stdin: bool,
}

impl PasswordArg {
    fn read(&self) -> std::io::Result<Secret> {
        let text = std::io::read_to_string(std::io::stdin().take(64 * 1024))?;
        let line = text
            .strip_suffix('\n')
            .map_or(text.as_str(), |line| line.strip_suffix('\r').unwrap_or(line));
        Ok(line.to_owned().into())
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Done {
        let (services, operator) = (&context.node.services, &context.operator);
        let mut owners_tokens = OwnersTokens::default();
        match self {
            Self::Create {
                email,
                password,
                operator: is_operator,
                workspace,
                role,
                grant,
            } => {
                let within = match workspace {
                    Some(name) => Some(context.enter(&name).await?),
                    None if grant.collections.is_empty() && grant.attributes.is_empty() => None,
                    None => return Err("--collection and --attr need --workspace".into()),
                };
                let new = NewUser {
                    email: email.clone(),
                    password: password.read()?,
                    operator: is_operator,
                };
                services
                    .identity
                    .create_user(
                        operator,
                        new,
                        within
                            .as_ref()
                            .zip(role)
                            .map(|(within, role)| (within, role, grant.into())),
                    )
                    .await?;
                say(format_args!("Created the account {email}."));
            }
            Self::Role {
                email,
                workspace,
                role,
                grant,
                reset,
                tokens,
            } => {
                owners_tokens.keep = tokens.keep_tokens;
                let (within, mut grant) = (context.enter(&workspace).await?, Grant::from(grant));
                match services.identity.member_at(&within, &email).await {
                    Ok(member) if !reset => grant = grant.or(member.grant),
                    Ok(_) | Err(ServiceError::NotFound(_)) => {}
                    Err(other) => return Err(other.into()),
                }
                services
                    .identity
                    .set_member(&within, &email, role, &grant, &mut owners_tokens)
                    .await?;
                say(format_args!("{email} now has the {role} role in {workspace}."));
            }
            Self::Remove {
                email,
                workspace,
                tokens,
            } => {
                owners_tokens.keep = tokens.keep_tokens;
                let within = context.enter(&workspace).await?;
                services
                    .identity
                    .remove_member(
                        &within,
                        services.identity.member_at(&within, &email).await?.user_id,
                        &mut owners_tokens,
                    )
                    .await?;
                say(format_args!("Removed {email} from {workspace}."));
            }
            Self::Password { account, password } => {
                services
                    .identity
                    .set_password(operator, &account.find(context).await?, password.read()?)
                    .await?;
                say(format_args!("Changed the password of {}.", account.email));
            }
            Self::List { workspace: Some(name) } => {
                for member in services.identity.list_members(&context.enter(&name).await?).await? {
                    say(format_args!("{}\t{}", member.email, member.role));
                }
            }
            Self::List { workspace: None } => {
                for user in services.identity.list_users(operator, "", i64::MAX).await? {
                    match user.home {
                        Some(home) => say(format_args!("{}\tinvited\t{home}", user.email)),
                        None => say(format_args!(
                            "{}\t{}",
                            user.email,
                            if user.operator { "operator" } else { "user" }
                        )),
                    }
                }
            }
            Self::Delete { account, tokens } => {
                owners_tokens.keep = tokens.keep_tokens;
                services
                    .identity
                    .delete_user(operator, &account.find(context).await?, &mut owners_tokens)
                    .await?;
                say(format_args!("Deleted the account {}.", account.email));
            }
        }
        owners_tokens.sentences().into_iter().for_each(say);
        Ok(())
    }
}
