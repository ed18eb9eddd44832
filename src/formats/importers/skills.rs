//! Finds the skills among the files of an import: folders with a SKILL.md, archives of such folders, and a SKILL.md that
//! was chosen by itself.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::{
    file::{FileFormat, InputFile},
    intake::ImportBatch,
    origin::ItemOrigin,
    skill_folder::SkillFolder,
};
use crate::{
    formats::skill_archive::{self, Room},
    model::{item::kind::Kind, reason::Reason, skill::path, validation::ValidationError},
};

/// A fault that refuses the whole import, with the path of its file.
pub(super) type FileError = (String, ValidationError);

/// Takes the files of each skill out of the others. A skill inside another is a part of that one.
fn separate(files: Vec<InputFile>) -> (Vec<SkillFolder>, Vec<InputFile>) {
    let path_of = |file: &InputFile| format!("/{}", file.path.replace('\\', "/"));
    let manifests = files
        .iter()
        .filter(|file| file.below.is_some() && SkillFolder::is_manifest(file));
    let roots =
        HashSet::<String>::from_iter(manifests.filter_map(|file| Some(path_of(file).rsplit_once('/')?.0.to_owned())));
    let (mut members, mut alone, mut others) = (IndexMap::<String, Vec<_>>::new(), Vec::new(), Vec::new());
    for file in files {
        let path = path_of(&file);
        match path::folders(&path).find(|folder| file.below.is_some() && roots.contains(*folder)) {
            Some(root) => members
                .entry(root.to_owned())
                .or_default()
                .push((path[root.len() + 1..].to_owned(), file)),
            None if SkillFolder::is_manifest(&file) => alone.push(vec![(file.name().to_owned(), file)]),
            None => others.push(file),
        }
    }
    (
        members
            .into_values()
            .chain(alone)
            .filter_map(SkillFolder::new)
            .collect(),
        others,
    )
}

impl ImportBatch {
    /// Returns how many bytes the archives among these files unpack to, so that the memory can be reserved first.
    pub fn unpacked_size(files: &[InputFile]) -> usize {
        let archives = files.iter().filter(|file| matches!(file.format(), FileFormat::Archive));
        archives
            .map(|file| skill_archive::declared_size(&file.bytes))
            .fold(0, usize::saturating_add)
    }

    /// Reads the skills among the files, and returns the other files. Without `in_folders`, it reads only archives.
    pub(super) fn take_skills(
        &mut self,
        files: Vec<InputFile>,
        (in_folders, encoding): (bool, Option<&str>),
        max_bytes: usize,
    ) -> Result<Vec<InputFile>, FileError> {
        let order = IndexSet::<String>::from_iter(files.iter().map(|file| file.path.clone()));
        let (folders, files) = if in_folders {
            separate(files)
        } else {
            (Vec::new(), files)
        };
        let (archives, mut others): (Vec<_>, Vec<_>) = files
            .into_iter()
            .partition(|file| matches!(file.format(), FileFormat::Archive));
        for folder in folders {
            match folder.read(encoding, &mut self.skipped) {
                Ok(skill) => self.found.push(skill),
                Err(_) if folder.is_command() => others.push(folder.manifest),
                Err(problem) => self.refuse(&folder.manifest, problem)?,
            }
        }
        // A SKILL.md that is to be a prompt goes back to its place among the files.
        others.sort_by_key(|file| order.get_index_of(&file.path));
        let mut room = Room::new(max_bytes);
        for archive in archives {
            if let Err(problem) = self.take_archive(&archive, encoding, &mut room) {
                self.refuse(&archive, problem)?;
            }
        }
        Ok(others)
    }

    /// A file that was chosen by itself refuses the import, and one in a folder is skipped.
    fn refuse(&mut self, file: &InputFile, problem: ValidationError) -> Result<(), FileError> {
        if file.below.is_none() {
            return Err((file.path.clone(), problem));
        }
        self.skip(&file.path, problem.message);
        Ok(())
    }

    fn take_archive(
        &mut self,
        archive: &InputFile,
        encoding: Option<&str>,
        room: &mut Room,
    ) -> Result<(), ValidationError> {
        let (folders, others) = separate(skill_archive::read(archive, room)?);
        let no_skill = "it holds no SKILL.md; to import other files, unpack it and choose the folder";
        Reason::UnreadableFile.unless(!folders.is_empty(), "", no_skill)?;
        let skills = self.found.iter().filter(|found| found.definition.kind() == Kind::Skill);
        let known = HashSet::<String>::from_iter(skills.map(|found| found.definition.name().to_owned()));
        for folder in &folders {
            match folder.read(encoding, &mut self.skipped) {
                // A skill is often kept beside a packed copy of itself.
                Ok(skill) if archive.below.is_some() && known.contains(skill.definition.name()) => {
                    self.skip(
                        &folder.manifest.path,
                        "this import has a skill of the same name already",
                    );
                }
                Ok(mut skill) => {
                    skill.origin = ItemOrigin::of_packed_skill(skill.definition.name());
                    self.found.push(skill);
                }
                Err(problem) if folders.len() == 1 => return Err(problem),
                Err(problem) => self.skip(&folder.manifest.path, problem.message),
            }
        }
        if let Some(first) = others.first() {
            let reason = format!(
                "it is in no skill's folder. Such files in the archive: {}",
                others.len()
            );
            self.skip(&first.path, reason);
        }
        Ok(())
    }
}
