//! Puts the files that were dropped on a skill's editor into the skill.

use indexmap::IndexSet;

use crate::{
    model::{
        item::{
            definition::{Skill, SkillFile},
            plan::SkillPlan,
        },
        skill::{
            lint,
            path::{self, MANIFEST, file_name},
            tree::Tree,
        },
        text::lookup,
        validation::{ValidationError, quote, require},
    },
    web::form::data::UploadedFile,
};

/// Chooses the path of a file that came without a folder: that of the one file of its name, or else the one that the
/// instructions give for it.
fn place(name: &str, skill: &Skill, missing: &[String]) -> Result<String, ValidationError> {
    let is_named = |path: &&str| file_name(path).eq_ignore_ascii_case(name);
    let namesakes = Vec::from_iter(skill.files.iter().map(|file| file.path.as_str()).filter(is_named));
    let wanted = missing
        .iter()
        .map(|path| path.trim_start_matches("./"))
        .filter(is_named)
        .find(|path| path::check(path).is_ok());
    let ambiguous = format!(
        "several files are named {}; choose Edit beside the right one, and replace it there",
        quote(name)
    );
    require(namesakes.len() < 2, "files", ambiguous)?;
    Ok(namesakes.first().copied().or(wanted).unwrap_or(name).to_owned())
}

/// Adds the files, or replaces those of the same path. Returns a sentence on what the person might not expect.
pub fn add(skill: &mut Skill, uploads: &[UploadedFile]) -> Result<Option<String>, ValidationError> {
    if uploads.is_empty() {
        return Ok(None);
    }
    let missing = lint::missing_files(
        skill.instructions(),
        &Tree::new(skill.files.iter().map(|file| file.path.as_str()))?,
    );
    let (mut replaced, mut left_out) = (Vec::new(), IndexSet::new());
    for upload in uploads {
        let row = upload
            .field
            .strip_prefix("replace.")
            .and_then(|index| skill.files.get(index.parse::<usize>().ok()?));
        let path = match (row, upload.name.split_once('/')) {
            (Some(file), _) => file.path.clone(),
            (None, folder) => {
                let is_whole_skill = folder
                    .map_or(upload.name.as_str(), |(_, rest)| rest)
                    .eq_ignore_ascii_case(MANIFEST);
                require(
                    !is_whole_skill,
                    "files",
                    "that has a SKILL.md, so it is a whole skill; drop it on the list of skills",
                )?;
                // A file that was chosen by itself is meant, even if it is hidden.
                if let Some(part) = folder.and_then(|_| path::left_out_part(&upload.name)) {
                    left_out.insert(part);
                    continue;
                }
                if folder.is_some() {
                    upload.name.clone()
                } else {
                    place(&upload.name, skill, &missing)?
                }
            }
        };
        match skill.files.iter_mut().find(|file| file.path == path) {
            Some(file) => {
                file.set_content(upload.bytes.to_vec());
                replaced.push(path);
            }
            None => skill.files.push(SkillFile::new(path, upload.bytes.to_vec())),
        }
        SkillPlan::check_count(skill.files.len())?;
    }
    let sentences = [
        (!replaced.is_empty()).then(|| format!("Replaced: {}.", lookup::listed(replaced.iter().map(String::as_str)))),
        (!left_out.is_empty()).then(|| format!("Left out, as hidden or a tool's own: {}.", lookup::listed(left_out))),
    ];
    Ok(sentences
        .into_iter()
        .flatten()
        .reduce(|one, other| format!("{one} {other}")))
}
