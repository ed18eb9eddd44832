//! The options of an import.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default)]
pub struct ImportOptions<'a> {
    /// Does everything but commit.
    pub dry_run: bool,
    /// Saves drafts and changes nothing that clients see.
    pub draft: bool,
    /// Moves to the trash what came with a bundle of this name and is no longer in it.
    pub prune: bool,
    pub same_name: SameName,
    /// The fingerprint from a preview's report. The import fails if it now matches other items or versions.
    pub previewed: Option<&'a str>,
    /// Fails the import if a file may belong to an existing item, so that the person can be asked first.
    pub only_new: bool,
    /// Puts the old and the new definition of the first changed items in the report.
    pub compares: bool,
}

/// What becomes of a file that gives the name of an item that is there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SameName {
    /// It updates an item that came from the same file, and is otherwise added under a numbered name
    #[default]
    ByFile,
    /// It replaces the item, wherever that came from
    Replace,
    /// It is added under a numbered name, unless it says the same
    KeepBoth,
}
