//! File formats: bundles, other programs' prompts and tools, documents and spreadsheets.

mod archive;
mod binary;
mod convert;
mod csv_out;
mod document;
mod encoding;
mod foreign;
mod intake;
mod native;
pub mod sheet;
mod syntax;

pub use self::{
    convert::Conversion,
    csv_out::csv_lines,
    document::Document,
    encoding::encoding_name,
    foreign::{Found, FoundSource, Origin, PromptRows},
    intake::{File, Intake, IntakeError, MOST_FILES, Markdown, ReadOptions, Skipped},
    native::{Bundle, BundleError},
    syntax::Syntax,
};

const DAMAGED: &str = "the file is damaged, or is not what its name says; open it, save it anew and choose it again";
