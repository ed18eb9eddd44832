//! Answers the methods of the skills extension, and reads the files of skills.

use serde_json::json;

use super::context::RequestContext;
use crate::model::workspace::call::CallAction;
use crate::{
    catalog::{Item, ServedFile, ServedSkill},
    model::{
        effort,
        item::{defect::Defect, kind::Kind},
        skill::{
            lint, path,
            tree::{Node, NodeKind},
        },
        validation::quote,
        workspace::settings::{CacheHint, Cacheable},
    },
    protocol::{Block, Contents, ListEntry, Outcome, Page, Payload, RpcError},
};

/// The prompt of a skill links to at most this many files, since each link costs the model tokens.
const MAX_LINKS: usize = 100;

impl RequestContext<'_> {
    pub(super) fn serve_skill<'a>(&'a self, item: &'a Item) -> Result<ServedSkill<'a>, RpcError> {
        self.catalog.serve_skill(item, &self.caller.grant).map_err(|defect| {
            let why = match defect {
                // The document may be in a collection that the caller does not reach, so it is not named.
                Defect::Missing(_) => "it includes a document that cannot be read",
                _ => "it is larger than apps take",
            };
            RpcError::InvalidParams(format!("The skill {} is not served, because {why}", item.name()))
        })
    }

    /// An entry and its files may be kept equally long, so that an app seldom holds one of each version.
    fn skill_hint(&self) -> CacheHint {
        self.hint(self.list_hint(Cacheable::Skills).ttl_ms)
    }

    pub fn get_skill(&self, uri: &str) -> Result<Outcome, RpcError> {
        let found = self
            .catalog
            .in_skill(uri, &self.caller.grant)
            .filter(|(_, node)| node.kind == NodeKind::Manifest);
        let (item, _) =
            found.ok_or_else(|| RpcError::InvalidParams(format!("No skill has its SKILL.md at {}", quote(uri))))?;
        Ok(Outcome::Skill {
            entry: self.serve_skill(item)?.entry(),
            hint: self.skill_hint(),
        })
    }

    pub fn read_directory(&self, uri: &str, cursor: Option<&str>) -> Result<Outcome, RpcError> {
        let found = self
            .catalog
            .in_skill(uri, &self.caller.grant)
            .filter(|(_, node)| node.kind == NodeKind::Folder);
        let (item, folder) =
            found.ok_or_else(|| RpcError::InvalidParams(format!("{} is no folder of a skill", quote(uri))))?;
        let skill = self.serve_skill(item)?;
        let list = skill.uri(&folder.path);
        let after: Option<String> = cursor.map(|cursor| self.open_cursor(&list, cursor)).transpose()?;
        let mut children = Vec::from_iter(skill.plan.tree.children(folder));
        children.retain(|child| Some(&child.path) > after.as_ref());
        children.sort_unstable_by_key(|child| &child.path);
        let (page, rest) = children.split_at(children.len().min(self.limits().resource_page_size.into()));
        let entry = |node: &&Node| {
            if node.kind == NodeKind::Manifest {
                return item.entry(self.revision).clone();
            }
            let file = skill.file(node);
            let json = json!({
                "uri": skill.uri(&node.path),
                "name": path::file_name(&node.path),
                "mimeType": file.map_or("inode/directory", ServedFile::media_type),
                "size": file.map(|file| file.size),
            });
            ListEntry::new(json).render(self.revision).into()
        };
        Ok(Outcome::Page(Page {
            kind: Kind::Resource,
            entries: page.iter().map(entry).collect(),
            next_cursor: page
                .last()
                .filter(|_| !rest.is_empty())
                .and_then(|last| self.seal_cursor(&list, &last.path)),
            hint: self.skill_hint(),
        }))
    }

    /// Reads a skill's file. Returns its contents, and for how many milliseconds they may be cached.
    pub(super) async fn skill_contents(
        &self,
        uri: &str,
        item: &Item,
        node: &Node,
    ) -> Result<(Contents, u64), RpcError> {
        let using = self.start_use(item, CallAction::Read).at(uri);
        let skill = self.serve_skill(item)?;
        let is_folder = || {
            RpcError::InvalidParams(format!(
                "{} is a folder, which resources/directory/read lists",
                quote(uri)
            ))
        };
        let file = skill.file(node).ok_or_else(is_folder)?;
        if let Some(permits) = self.permits {
            permits.reserve(file.size).await?;
        }
        let bytes = self.handler.catalogs.skill_file(file).await?;
        let contents = Contents {
            uri: uri.to_owned(),
            mime_type: file.media_type().to_owned(),
            payload: effort::without_stalling(bytes.len() / 4, || Payload::of_stored(&bytes, !file.is_text)),
        };
        Ok(using.succeeded((contents, self.skill_hint().ttl_ms)))
    }

    /// Returns what follows a skill's instructions in its prompt: where its files are, and a link to each. Those that
    /// the instructions name come first.
    pub(super) fn skill_links(&self, item: &Item) -> Result<Vec<Block>, RpcError> {
        let Some((definition, plan)) = item.as_skill().filter(|(skill, _)| !skill.files.is_empty()) else {
            return Ok(Vec::new());
        };
        let (skill, text, count) = (
            self.serve_skill(item)?,
            definition.instructions(),
            definition.files.len(),
        );
        let mut order = effort::without_stalling(text.len() * (10 + count / 4), || lint::named_files(text, &plan.tree));
        order.extend(0..count);
        let links = order
            .iter()
            .take(MAX_LINKS)
            .filter_map(|index| skill.files.get(index + 1));
        let more = if count > MAX_LINKS {
            format!(" These are the first {MAX_LINKS} of {count}.")
        } else {
            String::new()
        };
        let lead = format!(
            "The files of this skill are at {}/PATH. Read one when the instructions call for it.{more}",
            skill.uri("")
        );
        Ok([Block::text(lead)]
            .into_iter()
            .chain(links.map(|file| Block::ResourceLink(skill.link(file))))
            .collect())
    }
}
