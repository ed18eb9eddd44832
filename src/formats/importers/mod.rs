//! Converts other programs' prompts, skills and tools into items. Nothing in their files is ever run.

pub(super) mod commands;
pub mod detect;
pub mod file;
mod found;
pub mod intake;
pub(super) mod langfuse;
mod origin;
pub(super) mod prompt_sheet;
mod skill_folder;
mod skills;
pub(super) mod toolbox;

pub use self::{
    found::{ImportedItem, ImportedSource},
    origin::ItemOrigin,
};
