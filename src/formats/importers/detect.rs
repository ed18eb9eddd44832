//! Detects the format of each file of an import, and passes the file to the reader of that format.

use std::path::PathBuf;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Found, FoundSource, commands, langfuse, prompt_sheet, toolbox};
use crate::{
    formats::{
        bundle::{Bundle, BundleError},
        document::content::Document,
        encoding, importers, syntax,
    },
    model::{fair::Party, item::kind::Kind, limits::Limits, validation::quote},
};

pub const MOST_FILES: usize = 10_000;

/// One input file of an import.
#[derive(Clone, Default)]
pub struct File {
    /// The path as the user gave it. Messages name the file by this.
    pub path: String,
    pub bytes: bytes::Bytes,
    /// The subfolders between the chosen folder and the file, which may be empty. It is `None` if the user chose the
    /// file itself and not a folder.
    pub below: Option<String>,
    /// The file's path on this machine. Only the command line sets it, and environment variables are read only then.
    pub location: Option<PathBuf>,
}

/// What a Markdown file is taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Markdown {
    Prompts,
    Documents,
}

/// The user's choices for files that could be read in more than one way.
#[derive(Default)]
pub struct ReadOptions {
    pub markdown: Option<Markdown>,
    /// The encoding of text files and sheets.
    pub encoding: Option<String>,
    /// Every file becomes a document, whatever else it could be.
    pub as_documents: bool,
    /// The party whose share of child processes is used to convert a file.
    pub party: Party,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Skipped {
    pub subject: String,
    pub reason: String,
    /// What it would have been, if an item.
    #[serde(skip)]
    pub item: Option<(Kind, String)>,
}

impl Skipped {
    pub fn new(subject: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            reason: reason.into(),
            item: None,
        }
    }

    pub fn item(kind: Kind, name: &str, reason: String) -> Self {
        Self {
            subject: format!("{kind} {}", quote(name)),
            reason,
            item: Some((kind, name.to_owned())),
        }
    }
}

/// Everything that was read from the files of one import. An error in a bundle fails the whole import, while an entry
/// of another format that has an error is only skipped.
#[derive(Default)]
pub struct Intake {
    pub bundles: Vec<Bundle>,
    pub found: Vec<Found>,
    pub sources: Vec<FoundSource>,
    pub skipped: Vec<Skipped>,
    pub notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum IntakeError {
    #[error("{0}: {1}")]
    InFile(String, BundleError),
    #[error("{0}")]
    Other(String),
}

enum Format {
    /// The file is YAML or JSON: a bundle, a Toolbox configuration or a Langfuse export.
    Structured,
    Markdown,
    Sheet,
    Document,
    /// The file is skipped, for this reason.
    Unread(&'static str),
}

impl File {
    pub fn name(&self) -> &str {
        self.path.rsplit(['/', '\\']).next().unwrap_or_default()
    }

    /// Returns whether a file or folder name is hidden or a tool's own. Such a folder has no prompts, and may be huge.
    pub fn is_tooling(name: &str) -> bool {
        name == "node_modules" || (name.starts_with('.') && ![".claude", ".github"].contains(&name))
    }

    /// By custom a file such as `CLAUDE.local.md` holds one person's notes and secrets, and is kept out of git.
    fn is_personal(&self) -> bool {
        let name = self.name().to_lowercase();
        let is_in_personal_folder = self.below.as_deref().is_some_and(|below| {
            [".claude/agent-memory-local", ".claude/worktrees"]
                .iter()
                .any(|folder| below.contains(folder))
        });
        name.contains(".local.") || name == "agents.override.md" || is_in_personal_folder
    }

    /// Returns whether an import will read the file's content.
    pub fn is_readable(&self) -> bool {
        !matches!(self.format(), Format::Unread(_))
    }

    fn format(&self) -> Format {
        let name = self.name().to_lowercase();
        let is_hidden = |below: &str| below.split('/').chain([self.name()]).any(Self::is_tooling);
        match name.rsplit_once('.').map(|(_, ending)| ending) {
            _ if self.below.as_deref().is_some_and(is_hidden) => Format::Unread("it is hidden, or a tool's own"),
            _ if self.below.is_some() && self.is_personal() => {
                Format::Unread("it is one person's own, by its name; choose it by itself to import it")
            }
            Some("yaml" | "yml" | "json") => Format::Structured,
            None if self.below.is_none() => Format::Structured,
            // Notepad appends `.txt` without asking, so such a file may be a bundle.
            Some("txt") if Bundle::is_start_of_one(&self.bytes) => Format::Structured,
            Some("md" | "markdown") => Format::Markdown,
            Some("csv" | "tsv" | "xlsx" | "xlsm" | "xls" | "ods") => Format::Sheet,
            _ if Document::is_one(&name) => Format::Document,
            _ => Format::Unread("it is not a kind of file that an import reads"),
        }
    }
}

impl From<Bundle> for Intake {
    fn from(bundle: Bundle) -> Self {
        Self {
            bundles: vec![bundle],
            ..Self::default()
        }
    }
}

impl Intake {
    pub async fn read(files: Vec<File>, options: &ReadOptions, limits: &Limits) -> Result<Self, IntakeError> {
        let (structured, others): (Vec<_>, _) = files
            .into_iter()
            .partition(|file| !options.as_documents && matches!(file.format(), Format::Structured));
        let max_prompt_bytes = limits.max_prompt_bytes;
        let parsed = tokio::task::spawn_blocking(move || Self::read_structured(&structured, max_prompt_bytes)).await;
        let mut intake = parsed.map_err(|error| IntakeError::Other(error.to_string()))??;
        for file in others {
            if let Err(reason) = intake.take(&file, options, limits).await {
                intake.skip(&file.path, reason);
            }
        }
        importers::tell_names_apart(&mut intake);
        Ok(intake)
    }

    pub fn skip(&mut self, subject: impl Into<String>, reason: impl Into<String>) {
        self.skipped.push(Skipped::new(subject, reason));
    }

    async fn take(&mut self, file: &File, options: &ReadOptions, limits: &Limits) -> Result<(), String> {
        let (markdown, encoding) = (options.markdown, options.encoding.as_deref());
        let prompt = match file.format() {
            _ if options.as_documents && (file.below.is_none() || file.is_readable()) => None,
            Format::Unread(why) => return Err(why.to_owned()),
            Format::Sheet => return prompt_sheet::read(self, file, encoding, options.party, limits).await,
            // A file over the limit cannot be a prompt. It is read as a document, which reports the limit.
            Format::Markdown
                if markdown != Some(Markdown::Documents) && file.bytes.len() <= limits.max_resource_bytes =>
            {
                let decoded = encoding::decode(&file.bytes, encoding)?;
                commands::read(file, &decoded.text, markdown.is_some())?.map(|mut prompt| {
                    prompt.remarks.extend(decoded.guess.map(encoding::guess_note));
                    prompt
                })
            }
            _ => None,
        };
        self.found.push(match prompt {
            Some(prompt) => prompt,
            None => Found::of_document(
                file,
                Document::read(file.name(), &file.bytes, encoding, options.party, limits).await?,
            ),
        });
        Ok(())
    }

    fn read_structured(files: &[File], max_prompt_bytes: usize) -> Result<Self, IntakeError> {
        let (mut intake, mut configurations, mut exports) = (Self::default(), Vec::new(), Vec::new());
        for file in files {
            let syntax_error = |why: String| IntakeError::InFile(file.path.clone(), BundleError::Syntax(why));
            let text = syntax::text(&file.bytes).map_err(syntax_error)?;
            if let Some(configuration) = toolbox::Configuration::parse(file, &text) {
                configurations.push(configuration);
                continue;
            }
            let mut documents = match syntax::documents(file.name(), &text) {
                // Skip only what cannot be a bundle: with --prune, skipping one would send its items to the trash.
                Err(why) if file.below.is_some() && !Bundle::may_be_in(&text) => {
                    intake.skip(&file.path, why);
                    continue;
                }
                parsed => parsed.map_err(syntax_error)?,
            };
            match documents.first() {
                Some(first) if langfuse::is_export(first) => {
                    exports.extend(documents.drain(..).map(|document| (file, document)))
                }
                first if file.below.is_some() && first.is_none_or(|first| first.get("format").is_none()) => {
                    intake.skip(
                        &file.path,
                        "it is no bundle (which has format: 1), Toolbox configuration or Langfuse export",
                    );
                }
                _ => intake.bundles.push(
                    Bundle::from_documents(documents).map_err(|why| IntakeError::InFile(file.path.clone(), why))?,
                ),
            }
        }
        langfuse::read(&mut intake, &exports, max_prompt_bytes);
        toolbox::read(&mut intake, configurations).map_err(IntakeError::Other)?;
        Ok(intake)
    }
}
