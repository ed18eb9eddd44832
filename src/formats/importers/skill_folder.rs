//! Reads one folder as a skill. Its files are kept byte for byte, unless apps could not read SKILL.md as it is.

use std::borrow::Cow;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::{
    commands::is_written_as_command, file::InputFile, found::ImportedItem, intake::Skipped, origin::ItemOrigin,
};
use crate::{
    formats::encoding,
    model::{
        item::{
            definition::{About, Body, Definition, Query, Skill, SkillFile},
            plan::SkillPlan,
        },
        json::coerce,
        reason::Reason,
        skill::{
            front_matter::{self, Head},
            path::{self, MANIFEST},
        },
        validation::{ValidationError, quote},
    },
};

/// The instructions are searched for only this many of the files that are left out.
const MAX_NAMED: usize = 50;

pub(super) struct SkillFolder {
    pub manifest: InputFile,
    /// The other files, each with its path from the folder.
    files: Vec<(String, InputFile)>,
}

/// SKILL.md, taken apart.
struct Manifest {
    head: String,
    fields: Map<String, Value>,
    instructions: String,
    /// How it had to be changed.
    remarks: Vec<String>,
}

impl Manifest {
    fn read(bytes: &[u8], encoding: Option<&str>) -> Result<Self, ValidationError> {
        let mut remarks = Vec::new();
        let mut text = match std::str::from_utf8(bytes) {
            Ok(text) if encoding.is_none() => Cow::from(text),
            _ => {
                let decoded = encoding::decode(bytes, encoding)?;
                remarks.extend(decoded.guess.map(encoding::guess_note));
                decoded.text
            }
        };
        if front_matter::split(&text).is_none() {
            let start = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            text = if start.contains('\n') {
                start.to_owned()
            } else {
                start.replace('\r', "\n")
            }
            .into();
            remarks.push("its front matter was moved to the first line, where apps look for it".to_owned());
        }
        let no_head = "SKILL.md must start with a name and a description between two lines of ---";
        let (head, instructions) = front_matter::split(&text).ok_or_else(|| Reason::UnreadableFile.error(no_head))?;
        let (head, fields) = match front_matter::parse(head.yaml) {
            Ok(fields) => (head.text(), fields),
            Err(problem) => {
                let quoted = head.with_quotes();
                let fields = front_matter::parse(Head::of(&quoted).yaml).map_err(|_| problem)?;
                remarks.push("its front matter was not valid YAML, so values in it were put in quotes".to_owned());
                (quoted, fields)
            }
        };
        Ok(Self {
            head,
            fields,
            instructions: instructions.to_owned(),
            remarks,
        })
    }

    fn text(&self, key: &str) -> Option<String> {
        let text = coerce::display(self.fields.get(key)?);
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }
}

impl SkillFolder {
    /// A `skill.md` in other letters may be a page about skills, so it counts only if it is written as one.
    pub fn is_manifest(file: &InputFile) -> bool {
        let is_described = || {
            Manifest::read(&file.bytes, None).is_ok_and(|own| own.text("name").and(own.text("description")).is_some())
        };
        InputFile::may_be_manifest(file.name()) && file.is_readable() && (file.name() == MANIFEST || is_described())
    }

    /// Takes a folder's files with their paths from it. Returns `None` if none of them is its SKILL.md.
    pub fn new(mut files: Vec<(String, InputFile)>) -> Option<Self> {
        let index = files
            .iter()
            .position(|(path, file)| !path.contains('/') && Self::is_manifest(file))?;
        Some(Self {
            manifest: files.remove(index).1,
            files,
        })
    }

    /// Claude Code asks less of a SKILL.md than the specification does. One of its own that has no other files loses
    /// nothing as a prompt.
    pub fn is_command(&self) -> bool {
        let file = &self.manifest;
        let place = file
            .location
            .as_ref()
            .map_or(file.path.as_str().into(), |whole| whole.to_string_lossy());
        let is_written_as_one =
            || Manifest::read(&file.bytes, None).is_ok_and(|own| is_written_as_command(&own.fields, &own.instructions));
        self.files.is_empty() && (place.split(['/', '\\']).any(|folder| folder == ".claude") || is_written_as_one())
    }

    /// Reads and checks the skill. What it leaves out is added to `skipped`.
    pub fn read(&self, encoding: Option<&str>, skipped: &mut Vec<Skipped>) -> Result<ImportedItem, ValidationError> {
        let (left_out, files): (Vec<_>, Vec<_>) = self
            .files
            .iter()
            .partition(|(path, _)| path::left_out_part(path).is_some());
        if let Some((path, _)) = files.iter().find(|(_, file)| file.is_link) {
            let message = format!(
                "{} is a link or a special file, which a skill cannot hold; put a copy in its place",
                quote(path)
            );
            return Err(ValidationError::new("", message));
        }
        SkillPlan::check_count(files.len())?;
        SkillPlan::check_size(
            self.manifest.bytes.len() + files.iter().map(|(_, file)| file.bytes.len()).sum::<usize>(),
        )?;
        let mut manifest = Manifest::read(&self.manifest.bytes, encoding)?;
        let name = manifest.text("name").unwrap_or_else(|| {
            manifest
                .remarks
                .push("its front matter had no name, so it got that of its folder".to_owned());
            self.manifest.parent_name()
        });
        let no_description = "its front matter needs a description, which says when to use the skill";
        let description = manifest
            .text("description")
            .ok_or_else(|| Reason::UnreadableFile.error(no_description))?;
        let file = |(path, file): &(String, InputFile)| SkillFile {
            executable: file.executable == Some(true),
            ..SkillFile::new(path.clone(), file.bytes.to_vec())
        };
        let parts = IndexSet::<&str>::from_iter(left_out.iter().filter_map(|(path, _)| path::left_out_part(path)));
        if let Some(part) = parts
            .iter()
            .take(MAX_NAMED)
            .find(|part| manifest.instructions.contains(**part))
        {
            manifest.remarks.push(format!(
                "its instructions name {}, which was left out; if it holds no secret, add it in the editor",
                quote(part)
            ));
        }
        let skill = Skill {
            front_matter: Head::of(&manifest.head).shortest(&name, &description)?,
            text: Some(manifest.instructions).filter(|text| !text.is_empty()),
            files: files.into_iter().map(file).collect(),
        };
        let origin = ItemOrigin::of_file(&self.manifest, &name);
        let about = About {
            name,
            description: Some(description),
            ..About::default()
        };
        let definition = Definition {
            about,
            query: Query::default(),
            body: Body::Skill(skill),
        };
        definition
            .skill()
            .map(|skill| SkillPlan::of(&definition, skill))
            .transpose()?;

        let root = &self.manifest.path[..self.manifest.path.len() - MANIFEST.len()];
        let reason = "it is hidden, one person's own or a tool's, so it is no part of the skill";
        skipped.extend(
            parts
                .into_iter()
                .map(|part| Skipped::new(format!("{root}{part}"), reason)),
        );
        let mut found = ImportedItem::new(definition, manifest.remarks);
        (found.origin, found.stated.modes) = (origin, self.manifest.executable.is_some());
        found.stated.files = self.manifest.below.is_some();
        Ok(found)
    }
}
