//! File formats: bundles, other programs' prompts and tools, documents and spreadsheets.

mod archive;
mod binary;
mod bundle;
mod document;
mod encoding;
mod error;
mod importers;
mod skill_archive;
pub mod spreadsheet;
mod syntax;

pub use self::{
    bundle::{Bundle, BundleError},
    document::{content::Document, convert::Conversion},
    encoding::encoding_name,
    importers::{
        ImportedItem, ImportedSource, ItemOrigin, PromptRows,
        detect::{ImportError, Markdown, ReadOptions},
        file::{InputFile, MAX_FILES},
        intake::{ImportBatch, Skipped},
    },
    skill_archive::{FolderFile, is_archive_without_skill, zip_skill},
    spreadsheet::csv_out::csv_lines,
    syntax::Syntax,
};
