//! File formats: bundles, other programs' prompts and tools, documents and spreadsheets.

mod archive;
mod binary;
mod bundle;
mod document;
mod encoding;
mod error;
mod example_sheet;
mod importers;
mod skill_archive;
pub mod spreadsheet;
mod syntax;
mod text_rows;

pub use self::{
    bundle::{Bundle, BundleError},
    document::{content::Document, convert::Conversion},
    encoding::encoding_name,
    example_sheet::read_examples,
    importers::{
        ImportedItem, ImportedSource, ItemOrigin,
        detect::{ImportError, Markdown, ReadOptions},
        file::{FilePlace, InputFile, MAX_FILES},
        intake::{ImportBatch, Skipped},
    },
    skill_archive::{FolderFile, is_archive_without_skill, unzip_skill, zip_skill},
    spreadsheet::csv_out::csv_lines,
    syntax::Syntax,
    text_rows::TextRows,
};
