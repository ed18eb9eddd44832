//! Where an imported item came from. Only the same origin updates it again.

use unicode_normalization::UnicodeNormalization;

use super::text::patterns;
use crate::{bundle::File, model::coerce};

const FILE: &str = "file:";

patterns! {
    // A browser numbers a file that it downloads again.
    COPY_NUMBER = r" ?\(\d+\)(\.[^./]*)?$";
}

/// Its text is stored with the item.
#[derive(Clone, Debug, Default)]
pub struct Origin(pub String);

fn file_name(file: &File) -> String {
    COPY_NUMBER.replace(&file.name().to_lowercase(), "$1").into_owned()
}

impl Origin {
    /// A file is known by its path from the folder that was chosen, that folder's name included. What lies above it
    /// differs from one computer to the next. `name` tells apart what one file name can hold.
    pub(super) fn of_file(file: &File, name: &str) -> Self {
        let path = file.location.as_ref().map_or(file.path.as_str().into(), |whole| whole.to_string_lossy());
        let depth = 1 + file.below.iter().flat_map(|below| below.split('/')).filter(|step| !step.is_empty()).count();
        let mut steps = Vec::from_iter(path.rsplit(['/', '\\']).skip(1).take(depth).map(str::to_lowercase));
        steps.reverse();
        steps.push(format!("{}#{name}", file_name(file)));
        Self(format!("{FILE}{}", steps.join("/")).replace('\0', ""))
    }

    /// A sheet is the same one in any folder and in any file format.
    pub(super) fn of_row(file: &File, title: &str) -> Self {
        let name = file_name(file);
        Self::of_entry(
            &format!("sheet {}", name.rsplit_once('.').map_or(&*name, |(stem, _)| stem)),
            &coerce::folded(&String::from_iter(title.nfc())),
        )
    }

    /// For a format whose entries have names of their own, whatever file they are in.
    pub(super) fn of_entry(format: &str, name: &str) -> Self {
        Self(format!("{format}:{name}").replace('\0', ""))
    }

    /// How the same file is known when a folder further down is chosen, the longest first. A bare name is not among
    /// them, since any folder may have a file of that name.
    pub fn shorter(&self) -> impl Iterator<Item = String> {
        let path = self.0.strip_prefix(FILE).unwrap_or_default();
        let ends = path.match_indices('/').map(|(index, _)| &path[index + 1..]);
        ends.filter(|end| end.contains('/')).map(|end| format!("{FILE}{end}"))
    }
}
