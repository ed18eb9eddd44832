//! The `export` command, which writes a workspace's published items as a bundle.

use std::{io::Write, path::PathBuf};

use clap::Args;

use super::context::{Context, Done, say, warn};
use crate::{formats::Syntax, service::ExportPart};

#[derive(Args)]
pub struct Export {
    /// The workspace
    #[arg(long, value_name = "W")]
    workspace: String,
    /// YAML, or JSON if the name ends in .json; - is standard output
    file: PathBuf,
    /// Write only the items that came with this bundle, and no settings
    #[arg(long, value_name = "NAME")]
    bundle: Option<String>,
}

impl Export {
    pub async fn run(self, context: &Context) -> Done {
        let (within, path) = (context.enter(&self.workspace).await?, self.file.to_string_lossy());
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
        std::fs::write(&self.file, exported.text).map_err(|error| format!("{path}: {error}"))?;
        say(format_args!("Wrote {} items to {path}.", exported.items));
        Ok(())
    }
}
