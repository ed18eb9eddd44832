//! Detects the format of each file of an import, and passes the file to the reader of that format.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    commands,
    file::{FileFormat, InputFile},
    found::ImportedItem,
    intake::ImportBatch,
    langfuse, prompt_sheet, toolbox,
};
use crate::{
    formats::{
        bundle::{Bundle, BundleError},
        document::content::Document,
        encoding, importers, syntax,
    },
    model::{fair::Party, limits::Limits, reason::Reason, validation::ValidationError},
};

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

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("{0}: {1}")]
    InFile(String, BundleError),
    #[error("{0}")]
    Other(ValidationError),
}

impl ImportBatch {
    pub async fn read(files: Vec<InputFile>, options: &ReadOptions, limits: &Limits) -> Result<Self, ImportError> {
        let (as_documents, encoding) = (options.as_documents, options.encoding.clone());
        let (finds_folders, max_bytes, max_prompt_bytes) = (
            options.markdown.is_none(),
            limits.max_upload_bytes,
            limits.max_prompt_bytes,
        );
        let parse = move || {
            let mut intake = Self::default();
            if as_documents {
                return Ok((intake, files));
            }
            let files = intake.take_skills(files, (finds_folders, encoding.as_deref()), max_bytes);
            let files = files.map_err(|(path, problem)| {
                ImportError::Other(problem.reason.error(format!("{path}: {}", problem.message)))
            })?;
            let (structured, others): (Vec<_>, _) = files
                .into_iter()
                .partition(|file| matches!(file.format(), FileFormat::Structured));
            Ok((Self::read_structured(intake, &structured, max_prompt_bytes)?, others))
        };
        let parsed = tokio::task::spawn_blocking(parse).await;
        let (mut intake, others) =
            parsed.map_err(|error| ImportError::Other(Reason::UnreadableFile.error(error.to_string())))??;
        for file in others {
            if let Err(error) = intake.take(&file, options, limits).await {
                intake.skip(&file.path, error.to_string());
            }
        }
        importers::intake::tell_names_apart(&mut intake);
        Ok(intake)
    }

    async fn take(&mut self, file: &InputFile, options: &ReadOptions, limits: &Limits) -> Result<(), ValidationError> {
        let (markdown, encoding) = (options.markdown, options.encoding.as_deref());
        let prompt = match file.format() {
            FileFormat::Archive if file.below.is_some() => {
                return Err(Reason::UnreadableFile.error("it is an archive; to import skills from it, use Import"));
            }
            _ if options.as_documents && (file.below.is_none() || file.is_readable()) => None,
            FileFormat::Unread(why) => return Err(Reason::UnreadableFile.error(why)),
            FileFormat::Sheet => return prompt_sheet::read(self, file, encoding, options.party, limits).await,
            // A file over the limit cannot be a prompt. It is read as a document, which reports the limit.
            FileFormat::Markdown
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
            None => ImportedItem::of_document(
                file,
                Document::read(file.name(), &file.bytes, encoding, options.party, limits).await?,
            ),
        });
        Ok(())
    }

    fn read_structured(mut intake: Self, files: &[InputFile], max_prompt_bytes: usize) -> Result<Self, ImportError> {
        let (mut configurations, mut exports) = (Vec::new(), Vec::new());
        for file in files {
            let syntax_error = |why| ImportError::InFile(file.path.clone(), BundleError::Syntax(why));
            let text = syntax::text(&file.bytes).map_err(syntax_error)?;
            if let Some(configuration) = toolbox::Configuration::parse(file, &text) {
                configurations.push(configuration);
                continue;
            }
            let mut documents = match syntax::documents(file.name(), &text) {
                // Skip only what cannot be a bundle: with --prune, skipping one would send its items to the trash.
                Err(why) if file.below.is_some() && !Bundle::may_be_in(&text) => {
                    intake.skip(&file.path, why.to_string());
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
                    Bundle::from_documents(documents).map_err(|why| ImportError::InFile(file.path.clone(), why))?,
                ),
            }
        }
        langfuse::read(&mut intake, &exports, max_prompt_bytes);
        toolbox::read(&mut intake, configurations).map_err(ImportError::Other)?;
        Ok(intake)
    }
}
