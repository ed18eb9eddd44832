//! Compares two versions of a skill file by file, and marks what an app may run.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::{
    admin::items::diff::{self, FieldDiff},
    model::{
        item::definition::{ContentKind, Definition, SkillFile},
        limits::rough_size,
        skill::front_matter,
        text::rewrite::patterns,
    },
    service::ServiceError,
    store::digest,
    web::CurrentWorkspace,
};

/// One comparison shows at most this much of its files' text. Scripts get their share first.
const MAX_SHOWN_BYTES: usize = 1 << 20;

patterns! {
    // Claude Code runs these parts of the instructions.
    RUNS_COMMANDS = r"(?:^|\s)(?:!`|```!)";
}

/// Returns whether a skill's instructions or front matter can make an app run commands without asking.
pub fn runs_commands(text: &str) -> bool {
    let grants_more = |keys: Map<String, Value>| keys.contains_key("hooks") || keys.contains_key("allowed-tools");
    RUNS_COMMANDS.is_match(text) || front_matter::parse(text).is_ok_and(grants_more)
}

/// A file that differs between two versions.
pub struct FileChange {
    label: String,
    remark: String,
    is_script: bool,
    /// The old text and the new, if they are to be compared.
    texts: Option<[String; 2]>,
}

fn hash(file: &SkillFile) -> Option<String> {
    file.stored
        .as_ref()
        .map(|stored| stored.hash.clone())
        .or_else(|| file.content().map(digest))
}

fn is_text(file: &SkillFile) -> bool {
    let content = file
        .stored
        .as_ref()
        .map(|stored| stored.content)
        .or_else(|| file.content().map(ContentKind::of));
    content.is_some_and(|content| content != ContentKind::Binary)
}

fn describe(file: &SkillFile) -> String {
    let what = file
        .document
        .as_ref()
        .map_or_else(|| rough_size(file.size()), |name| format!("the document {name}"));
    if file.executable {
        format!("{what}, a program that can be started")
    } else {
        what
    }
}

async fn text_of(ctx: &CurrentWorkspace, file: Option<&SkillFile>) -> Result<String, ServiceError> {
    let bytes = match file.map(|file| (file.content(), &file.stored)) {
        Some((Some(bytes), _)) => bytes.to_vec(),
        Some((None, Some(stored))) => ctx.services().items.stored_file(&ctx.actor, stored).await?,
        Some((None, None)) | None => Vec::new(),
    };
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Finds the files that differ, scripts first, and loads the texts that will be shown.
pub async fn changes(
    ctx: &CurrentWorkspace,
    old: Option<&Definition>,
    new: &Definition,
) -> Result<Vec<FileChange>, ServiceError> {
    let mut by_path = BTreeMap::<&str, [Option<&SkillFile>; 2]>::new();
    for (side, skill) in [old.and_then(Definition::skill), new.skill()].into_iter().enumerate() {
        for file in skill.into_iter().flat_map(|skill| &skill.files) {
            by_path.entry(&file.path).or_default()[side] = Some(file);
        }
    }
    let identity = |file: Option<&SkillFile>| file.map(|file| (hash(file), file.document.clone(), file.executable));
    let is_script = |sides: &[Option<&SkillFile>; 2]| sides[1].is_some_and(SkillFile::is_script);
    let mut differing = Vec::from_iter(
        by_path
            .into_iter()
            .filter(|(_, [old, new])| identity(*old) != identity(*new)),
    );
    differing.sort_by_key(|(_, sides)| !is_script(sides));
    let (mut changes, mut left) = (Vec::new(), MAX_SHOWN_BYTES);
    for (path, sides @ [old, new]) in differing {
        let mut remark = match (old, new) {
            (Some(old), Some(new)) if describe(old) != describe(new) => {
                format!("Changed from {} to {}.", describe(old), describe(new))
            }
            (Some(_), Some(_)) => "Changed.".to_owned(),
            (Some(old), None) => format!("Removed: {}.", describe(old)),
            (None, _) => format!("Added: {}.", new.map(describe).unwrap_or_default()),
        };
        let [old_text, new_text] = sides.map(|side| side.filter(|file| is_text(file)));
        let bytes: usize = [old_text, new_text].into_iter().flatten().map(SkillFile::size).sum();
        let has_text = bytes > 0 && old.and_then(hash) != new.and_then(hash);
        let mut texts = None;
        if has_text && bytes <= left {
            left -= bytes;
            texts = Some([text_of(ctx, old_text).await?, text_of(ctx, new_text).await?]);
        } else if has_text {
            remark += " There is no room to show its text here. Download it from the skill's page.";
        }
        changes.push(FileChange {
            label: path.to_owned(),
            remark,
            is_script: is_script(&sides),
            texts,
        });
    }
    Ok(changes)
}

impl FileChange {
    pub fn diff(self) -> FieldDiff {
        let Self {
            label,
            remark,
            is_script,
            texts,
        } = self;
        FieldDiff {
            label,
            spans: texts.map(|[old, new]| diff::spans(&old, &new)).unwrap_or_default(),
            remark,
            is_script,
        }
    }
}
