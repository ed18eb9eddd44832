//! A published skill as one caller gets it, with the documents that it includes in their place among its files.

use std::sync::Arc;

use super::item::{Item, StoredContent};
use crate::model::WorkspaceId;
use crate::{
    model::{
        item::{defect::Defect, definition::Skill, plan::SkillPlan},
        skill::{
            self,
            path::{self, MANIFEST},
            tree::{Node, NodeKind},
        },
    },
    protocol::{Link, ListEntry},
    store::digest_in_hex,
};

pub struct ServedSkill<'a> {
    pub item: &'a Item,
    pub plan: &'a SkillPlan,
    /// SKILL.md, and then the files in the order of the definition.
    pub files: Vec<ServedFile<'a>>,
}

pub struct ServedFile<'a> {
    pub path: &'a str,
    pub size: usize,
    pub is_text: bool,
    pub executable: bool,
    pub(super) owner: Option<WorkspaceId>,
    pub(super) hash: &'a str,
    pub(super) inline: Option<&'a Arc<[u8]>>,
    /// An included document has a media type of its own.
    media_type: Option<&'a str>,
}

impl<'a> ServedFile<'a> {
    fn of_content(path: &'a str, owner: Option<WorkspaceId>, content: &'a StoredContent, media_type: &'a str) -> Self {
        Self {
            path,
            size: content.size,
            is_text: true,
            executable: false,
            owner,
            hash: &content.hash,
            inline: content.inline.as_ref(),
            media_type: Some(media_type),
        }
    }

    pub fn media_type(&self) -> &str {
        self.media_type
            .unwrap_or_else(|| path::media_type(self.path, self.is_text))
    }
}

impl<'a> ServedSkill<'a> {
    /// A skill is served whole or not at all: a model that went on without an included policy would answer wrongly.
    /// `document` finds a document that the caller may read.
    pub(super) fn new(item: &'a Item, document: impl Fn(&str) -> Option<&'a Item>) -> Result<Self, Defect> {
        let unreadable = || Defect::Unreadable("it is not a whole skill".to_owned());
        let ((skill, plan), manifest): ((&Skill, _), _) =
            item.as_skill().zip(item.body.as_ref()).ok_or_else(unreadable)?;
        let mut files = vec![ServedFile::of_content(MANIFEST, item.owner, manifest, "text/markdown")];
        for file in &skill.files {
            let included = |name: &String| {
                let document = document(name)?;
                Some(ServedFile {
                    is_text: document.definition.is_text_document(),
                    executable: file.executable,
                    ..ServedFile::of_content(
                        &file.path,
                        document.owner,
                        document.body.as_ref()?,
                        &document.as_readable()?.mime_type,
                    )
                })
            };
            files.push(match (&file.document, &file.stored) {
                (Some(name), _) => included(name).ok_or_else(|| Defect::Missing(name.clone()))?,
                (None, Some(stored)) => ServedFile {
                    path: &file.path,
                    size: stored.size,
                    is_text: stored.is_text(),
                    executable: file.executable,
                    owner: item.owner,
                    hash: &stored.hash,
                    inline: None,
                    media_type: None,
                },
                (None, None) => return Err(unreadable()),
            });
        }
        if files.iter().map(|file| file.size).sum::<usize>() > skill::MAX_BYTES {
            return Err(Defect::TooLarge);
        }
        Ok(Self { item, plan, files })
    }

    /// Returns the file at a node of the skill's tree, or `None` for a folder.
    pub fn file(&self, node: &Node) -> Option<&ServedFile<'a>> {
        match node.kind {
            NodeKind::Manifest => self.files.first(),
            NodeKind::File(index) => self.files.get(index + 1),
            NodeKind::Folder => None,
        }
    }

    pub fn uri(&self, path: &str) -> String {
        skill::uri::of(self.item.name(), path)
    }

    /// Returns a link to one of the files, named by the path that the instructions know it by.
    pub fn link(&self, file: &ServedFile<'_>) -> Link {
        Link {
            uri: self.uri(file.path),
            name: file.path.to_owned(),
            mime_type: Some(file.media_type().to_owned()),
            ..Link::default()
        }
    }

    /// Returns the entry for `skills/list` and `skills/get`. It is kept unless it depends on other items.
    pub fn entry(&self) -> Arc<str> {
        let render = || {
            let files = self
                .files
                .iter()
                .map(|file| (file.path, digest_in_hex(file.hash), file.size));
            Arc::from(ListEntry::of_skill(self.item.name(), self.plan, files))
        };
        let stands_alone = self
            .item
            .as_skill()
            .is_some_and(|(skill, _)| skill.documents().next().is_none());
        match self.item.skill_entries.as_ref().filter(|_| stands_alone) {
            Some(entries) => entries.whole.get_or_init(render).clone(),
            None => render(),
        }
    }
}
