//! Says which items are searched as text, and what their text is.

use std::{borrow::Cow, ops::Range};

use crate::{
    catalog::item::Item,
    model::{item::definition::Body, search::cutting},
};

impl Item {
    /// An unlisted document is only a part of other items, or is meant for those who know its address.
    pub(super) fn is_searched_as_text(&self) -> bool {
        match &self.definition.body {
            Body::Prompt(_) | Body::Skill(_) => true,
            Body::Resource(_) => self.definition.document().is_some() && self.is_listed(),
            Body::Template(_) | Body::Tool(_) | Body::Table(_) => false,
        }
    }

    /// Estimates how many bytes there are to index.
    pub(super) fn searched_size(&self) -> usize {
        let content = if self.definition.is_text_document() {
            self.content_size()
        } else {
            0
        };
        self.outline_size + content
    }

    /// Returns a prompt's messages as they are written, a skill's instructions, or else the content.
    pub fn searched_text<'a>(&self, content: &'a [u8]) -> Cow<'a, str> {
        if let Some(skill) = self.definition.skill() {
            return skill.instructions().to_owned().into();
        }
        let Body::Prompt(prompt) = &self.definition.body else {
            return String::from_utf8_lossy(content);
        };
        let texts = prompt
            .text
            .iter()
            .chain(prompt.messages.iter().flat_map(|message| &message.text));
        Vec::from_iter(texts.map(String::as_str)).join("\n\n").into()
    }

    /// Returns these bytes of the searched text, and the header of the table that they are in the middle of, if any.
    pub fn searched_passage(&self, content: &[u8], range: Range<usize>) -> (String, String) {
        let prompt = self.searched_text(&[]);
        let text = if content.is_empty() { prompt.as_bytes() } else { content };
        let header = cutting::table_header(text, range.start).unwrap_or_default();
        (
            String::from_utf8_lossy(text.get(range).unwrap_or_default()).into_owned(),
            header.to_owned(),
        )
    }
}
