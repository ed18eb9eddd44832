//! The `export` command, which writes a workspace's published items as a bundle, or its skills as folders.

use std::{io::Write, path::PathBuf};

use clap::Args;

use super::{
    context::{Context, Done, say, warn},
    skill_folders,
};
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
}

impl Export {
    pub async fn run(self, context: &Context) -> Done {
        let within = context.enter(&self.workspace).await?;
        if let Some(folder) = &self.skills {
            return skill_folders::export(context, &within, folder, self.bundle.as_deref()).await;
        }
        let file = self.file.unwrap_or_default();
        let path = file.to_string_lossy();
        let exported = context
            .node
            .services
            .imports
            .export(
                &within,
                self.bundle.as_deref(),
                Syntax::of_file(&path),
                ExportPart::Whole,
            )
            .await?;
        warn(&exported.warnings);
        if path == "-" {
            return Ok(std::io::stdout().write_all(exported.text.as_bytes())?);
        }
        std::fs::write(&file, exported.text).map_err(|error| format!("{path}: {error}"))?;
        say(format_args!("Wrote {} items to {path}.", exported.items));
        Ok(())
    }
}
