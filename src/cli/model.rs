//! The `model` commands, which set, show and remove the language model that a workspace's editors try things with.

use std::io::Read;

use clap::Subcommand;

use super::context::{Context, Done, say};
use crate::{model::evaluation::provider::DEFAULT_DAILY_CALLS, service::NewModel, store::Secret};

#[derive(Subcommand)]
pub enum Command {
    /// Add a model that speaks OpenAI's chat completions, in place of any that the workspace had
    Set {
        /// The model's name, as its provider spells it
        name: String,
        /// Its base address, such as https://api.openai.com/v1
        address: String,
        /// The workspace
        #[arg(long, value_name = "W")]
        workspace: String,
        /// Read its key from standard input [default: the key it had, if the address stays the same]
        #[arg(long)]
        key_stdin: bool,
        /// The most calls that the workspace makes in a day [default: as it was, or 500]
        #[arg(long, value_name = "N")]
        daily_calls: Option<u32>,
    },
    /// Print the model's name and address, and today's calls
    Show {
        /// The workspace
        #[arg(long, value_name = "W")]
        workspace: String,
    },
    /// Remove the model and its key
    Remove {
        /// The workspace
        #[arg(long, value_name = "W")]
        workspace: String,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Done {
        let (Self::Set { workspace, .. } | Self::Show { workspace } | Self::Remove { workspace }) = &self;
        let (services, within) = (&context.node.services, context.enter(workspace).await?);
        let before = services.evaluation.model(&within).await?;
        match self {
            Self::Set {
                name,
                address,
                key_stdin,
                daily_calls,
                ..
            } => {
                let key = key_stdin
                    .then(|| std::io::read_to_string(std::io::stdin().take(64 * 1024)))
                    .transpose()?;
                let usual = DEFAULT_DAILY_CALLS.min(services.limits.max_model_calls);
                let daily_calls = daily_calls.unwrap_or(before.map_or(usual, |before| before.settings.daily_calls));
                let key = key.map(|key| Secret::from(key.trim().to_owned()));
                services
                    .evaluation
                    .set_model(
                        &within,
                        NewModel {
                            address: &address,
                            name: &name,
                            key,
                            daily_calls,
                            etag: None,
                        },
                    )
                    .await?;
                say(format_args!("Set the model {name}."));
            }
            Self::Show { .. } => {
                let model = before.ok_or("this workspace has no model")?;
                let settings = &model.settings;
                say(format_args!(
                    "{}\t{}\t{} of {} calls today",
                    settings.name, settings.address, model.calls_today, settings.daily_calls
                ));
            }
            Self::Remove { .. } => {
                services.evaluation.remove_model(&within, None).await?;
                say("The workspace has no model now.");
            }
        }
        Ok(())
    }
}
