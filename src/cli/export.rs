//! The `export` command, which writes a workspace's published items as a bundle, or its skills as folders.

use std::{io::Write, path::PathBuf};

use clap::Args;
use reqwest::Method;

use super::remote::{RemoteArgs, query_of};
use super::{
    context::{Context, Done, say, warn},
    skill_folders,
};
use crate::model::limits::Limits;
use crate::{formats::Syntax, service::ExportPart};

#[derive(Args)]
pub struct Export {
    /// The workspace
    #[arg(long, value_name = "W")]
    workspace: String,
    /// YAML, or JSON if the name ends in .json; - is standard output
    #[arg(required_unless_present = "skills", conflicts_with = "skills")]
    file: Option<PathBuf>,
    /// Write each published skill as a folder in this one, in place of a bundle
    #[arg(long, value_name = "FOLDER")]
    skills: Option<PathBuf>,
    /// Write only the items that came with this bundle, and no settings
    #[arg(long, value_name = "NAME")]
    bundle: Option<String>,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Export {
    /// Exports through a server. Returns `None` if none is named.
    pub async fn run_remotely(&self, limits: &Limits) -> Result<Option<()>, Box<dyn std::error::Error>> {
        let Some(remote) = self.remote.connect(&self.workspace)? else {
            return Ok(None);
        };
        if let Some(folder) = &self.skills {
            return skill_folders::export_remotely(&remote, folder, self.bundle.as_deref(), limits)
                .await
                .map(Some);
        }
        let format = if self.syntax() == Syntax::Json { "json" } else { "yaml" };
        let query = query_of([("format", Some(format.to_owned())), ("bundle", self.bundle.clone())]);
        self.write(
            &remote
                .send(Method::GET, &format!("/bundle?{query}"), |request| request)
                .await?,
            "the bundle",
        )
        .map(Some)
    }

    fn syntax(&self) -> Syntax {
        Syntax::of_file(&self.file.clone().unwrap_or_default().to_string_lossy())
    }

    fn write(&self, bundle: &[u8], what: &str) -> Done {
        let file = self.file.clone().unwrap_or_default();
        if file.as_os_str() == "-" {
            return Ok(std::io::stdout().write_all(bundle)?);
        }
        std::fs::write(&file, bundle).map_err(|error| format!("{}: {error}", file.display()))?;
        say(format_args!("Wrote {what} to {}.", file.display()));
        Ok(())
    }

    pub async fn run(self, context: &Context) -> Done {
        let within = context.enter(&self.workspace).await?;
        if let Some(folder) = &self.skills {
            return skill_folders::export(context, &within, folder, self.bundle.as_deref()).await;
        }

        let exported = context
            .node
            .services
            .imports
            .export(&within, self.bundle.as_deref(), self.syntax(), ExportPart::Whole)
            .await?;
        warn(&exported.warnings);
        self.write(exported.text.as_bytes(), &format!("{} items", exported.items))
    }
}
