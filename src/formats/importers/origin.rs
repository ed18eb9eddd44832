//! Identifies where an imported item came from. A later import updates the item only from the same origin.

use unicode_normalization::UnicodeNormalization;

use super::file::InputFile;
use crate::model::{json::coerce, text::rewrite::patterns};

const FILE: &str = "file:";
const SHEET: &str = "sheet ";

patterns! {
    // A browser appends a number such as " (1)" to a file that it downloads again.
    COPY_NUMBER = r" ?\(\d{1,2}\)$";
}

/// The key of the file or entry that an item was imported from. It is stored with the item.
#[derive(Clone, Debug, Default)]
pub struct ItemOrigin(pub String);

/// Returns the lower-case names of the file's parent folders, as far as they are known, the innermost first.
fn folders(file: &InputFile) -> Vec<String> {
    let path = file
        .location
        .as_ref()
        .map_or(file.path.as_str().into(), |whole| whole.to_string_lossy());
    path.rsplit(['/', '\\']).skip(1).map(str::to_lowercase).collect()
}

impl ItemOrigin {
    /// Identifies a file by its path from the chosen folder, including that folder's name. The path above it differs
    /// between computers. `name` tells apart items whose files have the same name.
    pub fn of_file(file: &InputFile, name: &str) -> Self {
        let mut steps = folders(file);
        let depth = 1 + file
            .below
            .iter()
            .flat_map(|below| below.split('/'))
            .filter(|step| !step.is_empty())
            .count();
        // Every project has a `.claude` or a `.github`, so the project's own folder counts too.
        let project = steps
            .iter()
            .take(depth + 2)
            .position(|step| [".claude", ".github"].contains(&step.as_str()));
        steps.truncate(project.map_or(depth, |index| depth.max(index + 2)));
        steps.reverse();
        steps.push(format!("{}#{name}", file.name().to_lowercase()));
        Self(format!("{FILE}{}", steps.join("/")).replace('\0', ""))
    }

    /// Identifies a skill from an archive as its unpacked folder would be, since an archive's name changes with each
    /// edition.
    pub(super) fn of_packed_skill(name: &str) -> Self {
        Self(format!("{FILE}{name}/skill.md#{name}"))
    }

    /// Returns whether the other origin is this one, or the same file as seen from a deeper or a higher folder.
    pub fn fits(&self, other: &Self) -> bool {
        self.0 == other.0 || self.shorter().any(|own| own == other.0) || other.shorter().any(|theirs| theirs == self.0)
    }

    /// Identifies a spreadsheet row by its title. The file's extension is ignored, so the file format may change.
    pub(super) fn of_row(file: &InputFile, title: &str) -> Self {
        let name = file.name().to_lowercase();
        let stem = COPY_NUMBER.replace(name.rsplit_once('.').map_or(&*name, |(stem, _)| stem), "");
        let folder = folders(file).into_iter().next().unwrap_or_default();
        Self::of_entry(
            &format!("{SHEET}{folder}/{stem}"),
            &coerce::folded(&String::from_iter(title.nfc())),
        )
    }

    /// Identifies an entry by its name alone, for formats where it does not matter which file the entry is in.
    pub(super) fn of_entry(format: &str, name: &str) -> Self {
        Self(format!("{format}:{name}").replace('\0', ""))
    }

    /// Returns the origins that the same file would have had if a deeper folder had been chosen, the longest first. A
    /// bare file name is not among them, since any folder may have a file of that name. A spreadsheet's bare name is,
    /// since the row's title must match as well.
    pub fn shorter(&self) -> impl Iterator<Item = String> {
        let path = self.0.strip_prefix(FILE).unwrap_or_default();
        let ends = path.match_indices('/').map(|(index, _)| &path[index + 1..]);
        let sheet = self
            .0
            .strip_prefix(SHEET)
            .and_then(|rest| rest.split_once('/'))
            .filter(|(folder, _)| !folder.is_empty());
        let files = ends.filter(|end| end.contains('/')).map(|end| format!("{FILE}{end}"));
        files.chain(sheet.map(|(_, rest)| format!("{SHEET}/{rest}")))
    }
}
