//! The Agent Skills format: a folder with SKILL.md, whose front matter names and describes it.

pub mod front_matter;
pub mod lint;
pub mod name;
pub mod path;
pub mod tree;
pub mod uri;

/// MCP's skills extension promises that every app takes a skill of this many files and bytes, SKILL.md included.
pub const MAX_FILES: usize = 512;
pub const MAX_BYTES: usize = 16 << 20;
