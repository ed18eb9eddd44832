//! Skills for apps without the extension: how a model learns of them, and what the paths in their instructions lead to.

use std::ops::Bound;

use crate::{
    catalog::{Item, ServedSkill},
    handler::context::RequestContext,
    model::{
        effort,
        item::kind::Kind,
        skill::{
            self,
            path::MANIFEST,
            tree::{Node, NodeKind},
        },
        text::{lookup, rewrite::patterns, uri},
        validation::{quote, shortened},
    },
    protocol::RpcError,
};

/// Claude Code cuts a tool's description at 2 KB, of which `fetch` needs the rest for itself.
const MAX_OVERVIEW_BYTES: usize = 1650;
/// A description that would be cut shorter than this is left out, since it would say nothing.
const LEAST_DESCRIPTION_BYTES: usize = 40;
const MAX_FILE_LIST_BYTES: usize = 4000;

pub(super) const USAGE: &str =
    "This is a skill. If it fits the task, call fetch with this id and follow the instructions.";

patterns! {
    // Many descriptions start with these words, which would use up their room.
    USUAL_OPENING = r"(?i)^use (this skill |this )?(when(ever)?|any time) (the user (wants|asks|needs) (to|for) )?";
}

/// Lists the paths below a folder, one to a line. If they are too many, it lists only what is directly inside.
pub(super) fn listing(skill: &ServedSkill<'_>, folder: &Node) -> String {
    let start = if folder.path.is_empty() {
        String::new()
    } else {
        format!("{}/", folder.path)
    };
    let all = Vec::from_iter(
        skill
            .files
            .iter()
            .map(|file| file.path)
            .filter(|path| path.starts_with(&start)),
    )
    .join("\n");
    if all.len() <= MAX_FILE_LIST_BYTES {
        return all;
    }
    let line = |node: &Node| format!("{}{}", node.path, if node.kind == NodeKind::Folder { "/" } else { "" });
    Vec::from_iter(skill.plan.tree.children(folder).map(line)).join("\n")
}

impl RequestContext<'_> {
    fn skills(&self) -> impl Iterator<Item = &Item> {
        self.catalog
            .items(Kind::Skill, Bound::Unbounded, &self.caller.grant)
            .map(|(_, item)| item)
    }

    /// Returns the text with which the description of `fetch` names the skills, or `None` if there are none.
    pub(super) fn skill_overview(&self) -> Option<String> {
        let mut skills = self
            .skills()
            .filter(|item| item.as_skill().is_some_and(|(_, plan)| !plan.is_for_people_only()))
            .peekable();
        skills.peek()?;
        let lead = "\nWhen a task fits one of these skills, first fetch skill://NAME/SKILL.md and follow it:";
        let more = "\nThere are more, which search finds.";
        let (mut named, mut left) = (Vec::new(), MAX_OVERVIEW_BYTES - lead.len() - more.len());
        while let Some(item) = skills.next_if(|item| item.name().len() + 3 <= left) {
            left -= item.name().len() + 3;
            let description = Vec::from_iter(item.definition.description().split_whitespace()).join(" ");
            named.push((item.name(), USUAL_OPENING.replace(&description, "").into_owned()));
        }
        // The descriptions share the room equally, and what a short one leaves goes to the longer ones.
        let mut by_length = Vec::from_iter(named.iter_mut().map(|(_, description)| description));
        by_length.sort_by_key(|description| description.len());
        for (waiting, description) in (1..=by_length.len()).rev().zip(by_length) {
            let room = (left / waiting).saturating_sub(": …".len());
            *description = match room >= description.len().min(LEAST_DESCRIPTION_BYTES) {
                true => format!(": {}", shortened(description, room)),
                false => String::new(),
            };
            left = left.saturating_sub(description.len());
        }
        let lines = String::from_iter(
            named
                .iter()
                .map(|(name, description)| format!("\n- {name}{description}")),
        );
        Some([lead, &lines, if skills.peek().is_some() { more } else { "" }].concat())
    }

    /// Finds the file or folder of a skill that an id stands for. Without a scheme, the id is a path that may start with
    /// the skill's name. Returns `None` if the id has nothing to do with a skill.
    pub(super) fn find_in_skills(&self, id: &str) -> Result<Option<(&Item, &Node)>, RpcError> {
        let in_skill = |name: &str, path: &str| {
            let item = self.item(Kind::Skill, name)?;
            Some((
                item,
                item.as_skill()?
                    .1
                    .tree
                    .find(if path.is_empty() { MANIFEST } else { path }),
            ))
        };
        if id.len() > uri::MAX_BYTES {
            return Ok(None);
        }
        // Skills that are kept side by side name each other's files as ../NAME/PATH.
        let in_sibling = |path: &str| {
            let (name, path) = path.strip_prefix("../")?.split_once('/')?;
            in_skill(name, path).and_then(|(item, node)| Some((item, node?)))
        };
        if let Some((name, path)) = skill::uri::parse(id) {
            if let Some(found) = in_sibling(&path) {
                return Ok(Some(found));
            }
            return match in_skill(name, &path) {
                Some((item, Some(node))) => Ok(Some((item, node))),
                Some((item, None)) if self.catalog.resolve(id, &self.caller.grant).is_none() => {
                    Err(self.no_such_file(item, &path)?)
                }
                None if self.skills().next().is_some() && self.catalog.resolve(id, &self.caller.grant).is_none() => {
                    let names = lookup::listed(self.skills().map(Item::name));
                    Err(RpcError::InvalidParams(format!(
                        "There is no skill named {}. The skills are: {names}",
                        quote(name)
                    )))
                }
                _ => Ok(None),
            };
        }
        if id.trim().is_empty() || uri::absolute(id).is_some() {
            return Ok(None);
        }
        let (name, path) = id.split_once('/').unwrap_or((id, ""));
        if let Some((item, Some(node))) = in_skill(name, path) {
            return Ok(Some((item, node)));
        }
        if let Some(found) = in_sibling(id) {
            return Ok(Some(found));
        }
        self.find_in_any_skill(id)
    }

    /// The model does not say which skill it follows, so a bare path will do only if a single skill has it.
    fn find_in_any_skill(&self, path: &str) -> Result<Option<(&Item, &Node)>, RpcError> {
        let steps = self.skills().count().saturating_mul(skill::MAX_FILES + 10 * path.len());
        let found = effort::without_stalling(steps, || {
            Vec::from_iter(
                self.skills()
                    .filter_map(|item| Some((item, item.as_skill()?.1.tree.find(path)?))),
            )
        });
        if found.len() < 2 {
            return Ok(found.first().copied());
        }
        let ids = Vec::from_iter(found.iter().map(|(item, node)| skill::uri::of(item.name(), &node.path)));
        let ids = lookup::listed(ids.iter().map(String::as_str));
        Err(RpcError::InvalidParams(format!(
            "Several skills have {}. Fetch one of: {ids}",
            quote(path)
        )))
    }

    fn no_such_file(&self, item: &Item, path: &str) -> Result<RpcError, RpcError> {
        let skill = self.serve_skill(item)?;
        let files = skill
            .plan
            .tree
            .get("")
            .map(|root| listing(&skill, root))
            .unwrap_or_default();
        Ok(RpcError::InvalidParams(format!(
            "The skill {} has no file {}. It has:\n{files}",
            item.name(),
            quote(path)
        )))
    }
}
