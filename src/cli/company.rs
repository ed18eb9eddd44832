//! The `workspace sign-in` command, which gives a workspace an OpenID provider of its own.

use std::io::Read;

use clap::Args;

use super::context::{Context, Done, say, warn};
use crate::{
    model::auth::{
        attributes,
        company::{Company, GroupRule},
    },
    service::NewCompany,
    store::Secret,
};

#[derive(Args)]
pub struct SignIn {
    /// The workspace
    name: String,
    /// The provider, exactly as it names itself
    #[arg(long, value_name = "URL", required_unless_present = "remove", requires = "client_id")]
    issuer: Option<String>,
    /// Lectern's id at the provider
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Read the client secret from standard input [default: the one it had, if the issuer and the id stay the same]
    #[arg(long)]
    secret_stdin: bool,
    /// What follows "Sign in with" on the button
    #[arg(long, value_name = "NAME", default_value = "your company")]
    label: String,
    /// What a group gets, such as "Support: editor; in sales; region=EU", where * is everyone; may be repeated
    #[arg(long = "group", value_name = "RULE", value_parser = GroupRule::parse)]
    groups: Vec<GroupRule>,
    /// The claim that lists a person's groups
    #[arg(long, value_name = "CLAIM", default_value = "groups")]
    groups_claim: String,
    /// Give statements a claim as :caller_KEY; may be repeated
    #[arg(long = "claim", value_name = "KEY=CLAIM", value_parser = attributes::parse_pair)]
    claims: Vec<(String, String)>,
    /// A scope to ask for besides openid and email; may be repeated
    #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ' ')]
    scopes: Vec<String>,
    /// Let no password and no other provider open the workspace
    #[arg(long)]
    required: bool,
    /// Remove the provider, which signs out everyone who came through it
    #[arg(long, conflicts_with = "issuer")]
    remove: bool,
}

impl SignIn {
    pub async fn run(self, context: &Context) -> Done {
        let (identity, within, name) = (
            &context.node.services.identity,
            context.enter(&self.name).await?,
            &self.name,
        );
        if self.remove {
            identity.remove_company(&within, None).await?;
            say(format_args!("{name} has no provider of its own."));
            return Ok(());
        }
        let secret = self
            .secret_stdin
            .then(|| std::io::read_to_string(std::io::stdin().take(64 * 1024)))
            .transpose()?;
        let settings = Company {
            name: self.label,
            issuer: self.issuer.unwrap_or_default(),
            client_id: self.client_id.unwrap_or_default(),
            scopes: self.scopes,
            groups_claim: self.groups_claim,
            groups: self.groups,
            attributes: self.claims.into_iter().collect(),
            required: self.required,
        };
        let new = NewCompany {
            settings,
            secret: secret.map(|text| Secret::from(text.trim().to_owned())),
        };
        let warnings = identity.set_company(&within, new, None).await?;
        say(format_args!(
            "People sign in at /w/{name}. Register the redirect URI /login/company/{name}/callback, below Lectern's public URL."
        ));
        warn(&warnings);
        Ok(())
    }
}
