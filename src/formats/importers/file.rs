//! One input file of an import, and the format that its name and content point to.

use std::path::PathBuf;

use crate::{
    formats::{bundle::Bundle, document::content::Document},
    model::skill::path::MANIFEST,
};

pub const MAX_FILES: usize = 10_000;

/// One input file of an import.
#[derive(Clone, Default)]
pub struct InputFile {
    /// The path as the user gave it. Messages name the file by this.
    pub path: String,
    pub bytes: bytes::Bytes,
    /// The subfolders between the chosen folder and the file, which may be empty. It is `None` if the user chose the
    /// file itself and not a folder.
    pub below: Option<String>,
    /// The file's path on this machine. Only the command line sets it, and environment variables are read only then.
    pub location: Option<PathBuf>,
    /// Whether the file is executable, if its folder or archive tells.
    pub executable: Option<bool>,
    /// It is a symbolic link or a special file, and has not been read.
    pub is_link: bool,
}

/// Where a file that is sent to a server stood on the sender's disk.
#[derive(Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct FilePlace {
    /// It takes the place of the part's file name.
    pub path: String,
    /// The subfolders between the chosen folder and the file. It is absent if the file was chosen by itself.
    pub below: Option<String>,
    pub executable: Option<bool>,
    /// It is a symbolic link, and was not read.
    pub is_link: bool,
}

pub(super) enum FileFormat {
    /// The file is YAML or JSON: a bundle, a Toolbox configuration or a Langfuse export.
    Structured,
    Markdown,
    Sheet,
    /// The file is a ZIP archive of skills.
    Archive,
    Document,
    /// The file is skipped, for this reason.
    Unread(&'static str),
}

impl InputFile {
    pub fn name(&self) -> &str {
        self.path.rsplit(['/', '\\']).next().unwrap_or_default()
    }

    /// Returns the name of the folder that the file is in, which is empty if that is not known.
    pub(super) fn parent_name(&self) -> String {
        let path = self
            .location
            .as_ref()
            .map_or(self.path.as_str().into(), |whole| whole.to_string_lossy());
        path.rsplit(['/', '\\']).nth(1).unwrap_or_default().to_owned()
    }

    /// Returns whether a file of this name can make its folder a skill.
    pub fn may_be_manifest(name: &str) -> bool {
        name.eq_ignore_ascii_case(MANIFEST)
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
        !matches!(self.format(), FileFormat::Unread(_))
    }

    pub(super) fn format(&self) -> FileFormat {
        let name = self.name().to_lowercase();
        let is_hidden = |below: &str| below.split('/').chain([self.name()]).any(Self::is_tooling);
        match name.rsplit_once('.').map(|(_, ending)| ending) {
            _ if self.is_link => FileFormat::Unread("it is a link or a special file; name it to import it"),
            _ if self.below.as_deref().is_some_and(is_hidden) => FileFormat::Unread("it is hidden, or a tool's own"),
            _ if self.below.is_some() && self.is_personal() => {
                FileFormat::Unread("it is one person's own, by its name; choose it by itself to import it")
            }
            Some("yaml" | "yml" | "json") => FileFormat::Structured,
            None if self.below.is_none() => FileFormat::Structured,
            // Notepad appends `.txt` without asking, so such a file may be a bundle.
            Some("txt") if Bundle::is_start_of_one(&self.bytes) => FileFormat::Structured,
            Some("md" | "markdown") => FileFormat::Markdown,
            Some("zip" | "skill") => FileFormat::Archive,
            Some("csv" | "tsv" | "xlsx" | "xlsm" | "xls" | "ods") => FileFormat::Sheet,
            _ if Document::is_one(&name) => FileFormat::Document,
            _ => FileFormat::Unread("it is not a kind of file that an import reads"),
        }
    }
}
