//! Validates a skill and builds its plan: the head of its SKILL.md, its tree of files, and the prompt that stands for it.

use serde_json::{Map, Value, json};

use super::prompt::PromptPlan;
use crate::model::{
    item::definition::{Definition, Skill, SkillFile},
    json::{bounded::Extent, coerce},
    limits::{rough_size, size},
    reason::Reason,
    skill::{self, lint, tree::Tree},
    sql::engine::Engine,
    text::{dollars::rewrite_dollars, names, rewrite::PromptText},
    validation::{ValidationError, quote, read, require},
};

/// Published skills go past the specification's limit, and Claude Code reads this much. Longer ones than the
/// specification allows get a warning.
const MAX_DESCRIPTION_CHARS: usize = 1536;
const MAX_COMPATIBILITY_CHARS: usize = 500;

#[derive(Debug)]
pub struct SkillPlan {
    /// SKILL.md is this, followed by the instructions.
    head: String,
    pub front_matter: Map<String, Value>,
    pub tree: Tree,
    /// The instructions, for apps that know nothing of skills.
    pub prompt: PromptPlan,
}

impl SkillPlan {
    pub fn of(definition: &Definition, skill: &Skill) -> Result<Self, ValidationError> {
        skill::name::check(definition.name())?;
        Self::check_count(skill.files.len())?;
        let tree = Tree::new(skill.files.iter().map(|file| file.path.as_str()))?;
        for (index, file) in skill.files.iter().enumerate() {
            check_content(file).map_err(|problem| problem.within(&format!("files[{index}]")))?;
        }
        let (description, text) = (definition.description(), skill.instructions());
        let (mut head, front_matter) = skill.head().with(definition.name(), description)?;
        if !head.ends_with('\n') && !text.is_empty() {
            head.push('\n');
        }
        Self::check_size(head.len() + text.len() + skill.files.iter().map(SkillFile::size).sum::<usize>())?;
        let compatibility = front_matter
            .get("compatibility")
            .and_then(Value::as_str)
            .unwrap_or_default();
        Reason::LimitExceeded.unless(
            compatibility.chars().count() <= MAX_COMPATIBILITY_CHARS,
            "frontMatter",
            format!("compatibility may have {MAX_COMPATIBILITY_CHARS} characters"),
        )?;
        // This comes last, because a draft may be saved without a description.
        check_description(description)?;
        let prompt = prompt_of(if text.trim().is_empty() { description } else { text }, &front_matter)
            .map_err(|problem| ValidationError::new("frontMatter", problem.to_string()))?;
        Ok(Self {
            head,
            front_matter,
            tree,
            prompt,
        })
    }

    /// Checks the number of files beside SKILL.md.
    pub fn check_count(files: usize) -> Result<(), ValidationError> {
        let message = format!(
            "a skill may have {} files with its SKILL.md, and this has {}",
            skill::MAX_FILES,
            files + 1
        );
        Reason::LimitExceeded.unless(files < skill::MAX_FILES, "files", message)
    }

    pub fn check_size(bytes: usize) -> Result<(), ValidationError> {
        let (limit, own) = (size(skill::MAX_BYTES), rough_size(bytes));
        let message = format!("a skill's files may have {limit} together, and these have more: {own}");
        Reason::LimitExceeded.unless(bytes <= skill::MAX_BYTES, "files", message)
    }

    /// Returns the text of SKILL.md.
    pub fn manifest(&self, skill: &Skill) -> String {
        [&self.head, skill.instructions()].concat()
    }

    /// Returns whether the author keeps the skill for people to pick, so that a model should not choose it.
    pub fn is_for_people_only(&self) -> bool {
        self.front_matter.get("disable-model-invocation") == Some(&Value::Bool(true))
    }

    /// Estimates the memory that the plan takes beyond its texts.
    pub fn size(&self) -> usize {
        self.tree.size() + 100 * Extent::of(&self.front_matter.clone().into()).values
    }
}

fn check_content(file: &SkillFile) -> Result<(), ValidationError> {
    let given = [
        file.text.is_some(),
        file.blob.is_some(),
        file.document.is_some(),
        file.stored.is_some(),
    ];
    let message = format!("give {} one of text, blob and document", quote(&file.path));
    require(given.into_iter().filter(|is_given| *is_given).count() == 1, "", message)?;
    // A document changes apart from the skill, so no reviewer would be told that a script has changed.
    let is_run = file.is_script() || file.path.to_lowercase().starts_with("scripts/");
    require(
        file.document.is_none() || !is_run,
        "path",
        "a document cannot be included as a script, or below scripts/",
    )?;
    file.document
        .iter()
        .try_for_each(|name| names::check_name("document", name))
}

fn check_description(description: &str) -> Result<(), ValidationError> {
    let length = description.trim().chars().count();
    require(
        length > 0,
        "description",
        "say when the assistant should use this skill",
    )?;
    let message = format!(
        "the description has {length} characters; shorten it to {}",
        lint::SPECIFIED_DESCRIPTION_CHARS
    );
    Reason::LimitExceeded.unless(
        description.chars().count() <= MAX_DESCRIPTION_CHARS,
        "description",
        message,
    )
}

/// Plans the instructions as a prompt. `$1` is an argument only in a skill that says it takes some, since in others it
/// is a price or a cell of a sheet.
fn prompt_of(text: &str, front_matter: &Map<String, Value>) -> Result<PromptPlan, ValidationError> {
    let text = text.trim().replace("\r\n", "\n");
    let (declared, hint) = (
        front_matter.get("arguments"),
        front_matter.get("argument-hint").and_then(hint_text),
    );
    let (text, arguments) = if declared.is_some() || hint.is_some() || text.contains("$ARGUMENTS") {
        rewrite_dollars(&text, declared.cloned(), hint.as_deref())
    } else {
        let mut literal = PromptText::default();
        literal.literal(&text);
        (literal.finish(), Default::default())
    };
    let prompt = json!({"text": text, "arguments": Vec::from_iter(arguments.into_values())});
    PromptPlan::of(&read(prompt)?, Engine::Sqlite)
}

/// YAML reads the usual hint `[topic]` as a list.
fn hint_text(hint: &Value) -> Option<String> {
    match hint {
        Value::Array(words) => Some(format!(
            "[{}]",
            Vec::from_iter(words.iter().map(coerce::display)).join(", ")
        )),
        other => Some(coerce::display(other)).filter(|text| !text.trim().is_empty()),
    }
}
