//! What an item embeds, includes and links to.

use std::collections::BTreeSet;

use super::definition::{Body, Definition};
use crate::model::{
    skill,
    text::{
        placeholder::{Text, Values},
        uri,
        uri_template::UriTemplate,
    },
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub target: ReferenceTarget,
    /// The part of the URI before its first placeholder, if the target depends on an argument.
    pub fixed_start: Option<String>,
    pub purpose: ReferencePurpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReferencePurpose {
    Content,
    /// The target must be an image or a sound.
    Media,
    /// The item still works without the target, but its link is dead.
    Link,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReferenceTarget {
    Snippet(String),
    /// A URI in which each placeholder is filled with its own name as a sample value.
    Uri(String),
    /// The document that a skill includes as one of its files.
    Document(String),
    /// The table item that a link leads to.
    Table(String),
}

/// The snippet name, URI or URI template by which other items can refer to an item.
#[derive(Clone, Debug, Default)]
pub struct Handles {
    snippet: Option<String>,
    uri: Option<String>,
    template: Option<UriTemplate>,
    table: Option<String>,
    document: Option<String>,
    skill: Option<String>,
}

/// Renders each placeholder as its own name.
pub struct OwnNames;

impl Values for OwnNames {
    fn value<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        Some(name)
    }

    fn snippet(&self, _: &str) -> Option<&str> {
        None
    }
}

impl Definition {
    pub fn references(&self) -> BTreeSet<Reference> {
        let mut found = BTreeSet::new();
        let (texts, questions): (Vec<&String>, &[_]) = match &self.body {
            Body::Prompt(prompt) => {
                for message in &prompt.messages {
                    let uri_fields = [
                        (&message.resource, ReferencePurpose::Content),
                        (&message.media, ReferencePurpose::Media),
                        (&message.link, ReferencePurpose::Link),
                    ];
                    for (written, purpose) in uri_fields
                        .into_iter()
                        .filter_map(|(uri, purpose)| Some((uri.as_ref()?, purpose)))
                    {
                        let sample = Text::parse(written).render_uri(&OwnNames, uri::MAX_BYTES);
                        let fixed_start = written.split_once("{{").map(|(start, _)| start.to_owned());
                        found.extend(sample.map(|uri| Reference {
                            target: ReferenceTarget::Uri(uri),
                            fixed_start,
                            purpose,
                        }));
                    }
                }
                (
                    prompt
                        .text
                        .iter()
                        .chain(prompt.messages.iter().flat_map(|m| &m.text))
                        .collect(),
                    &prompt.ask,
                )
            }
            Body::Tool(tool) => {
                let link = tool.link.as_ref().and_then(|link| link.parse::<UriTemplate>().ok());
                let sample = link.and_then(|link| link.expand(|name| Some(name.to_owned())));
                let fixed_start = tool
                    .link
                    .as_ref()
                    .and_then(|link| link.split_once('{'))
                    .map(|(start, _)| start.to_owned());
                found.extend(sample.map(|uri| Reference {
                    target: ReferenceTarget::Uri(uri),
                    fixed_start,
                    purpose: ReferencePurpose::Link,
                }));
                (tool.text.iter().collect(), &tool.ask)
            }
            Body::Table(table) => {
                found.extend(table.links().iter().map(|link| Reference {
                    target: ReferenceTarget::Table(link.to.clone()),
                    fixed_start: None,
                    purpose: ReferencePurpose::Link,
                }));
                (Vec::new(), &[])
            }
            Body::Skill(skill) => {
                found.extend(skill.documents().map(|name| Reference {
                    target: ReferenceTarget::Document(name.to_owned()),
                    fixed_start: None,
                    purpose: ReferencePurpose::Content,
                }));
                (Vec::new(), &[])
            }
            // A document's text is served as it is.
            Body::Resource(_) if self.document().is_some() => (Vec::new(), &[]),
            Body::Resource(readable) | Body::Template(readable) => (readable.text.iter().collect(), &[]),
        };
        for text in texts
            .into_iter()
            .chain(questions.iter().map(|question| &question.message))
        {
            let snippet = |name: &str| Reference {
                target: ReferenceTarget::Snippet(name.to_owned()),
                fixed_start: None,
                purpose: ReferencePurpose::Content,
            };
            found.extend(Text::parse(text).snippets().map(snippet));
        }
        found
    }

    pub fn handles(&self) -> Handles {
        let is_fixed = self.readable().is_some_and(|readable| readable.uri.is_some());
        Handles {
            snippet: self.is_text_document().then(|| self.name().to_owned()),
            uri: self.address().filter(|_| is_fixed).map(uri::normalize),
            template: self
                .address()
                .filter(|_| !is_fixed)
                .and_then(|template| template.parse().ok()),
            table: self.table().map(|_| self.name().to_owned()),
            document: self.document().map(|_| self.name().to_owned()),
            skill: self.skill().map(|_| self.name().to_owned()),
        }
    }
}

impl Handles {
    /// Whether a reference to `target` leads to this item.
    pub fn answer_to(&self, target: &ReferenceTarget) -> bool {
        match target {
            ReferenceTarget::Snippet(name) => self.snippet.as_ref() == Some(name),
            ReferenceTarget::Table(name) => self.table.as_ref() == Some(name),
            ReferenceTarget::Document(name) => self.document.as_ref() == Some(name),
            ReferenceTarget::Uri(wanted) => {
                skill::uri::parse(wanted).is_some_and(|(name, _)| self.skill.as_deref() == Some(name))
                    || self.uri.as_ref().is_some_and(|uri| *uri == uri::normalize(wanted))
                    || self
                        .template
                        .as_ref()
                        .is_some_and(|template| template.matches(wanted).is_some())
            }
        }
    }
}

impl Reference {
    /// Returns the target as it is named in messages to the user.
    pub fn written(&self) -> String {
        self.fixed_start
            .as_ref()
            .map_or_else(|| self.target.as_str().to_owned(), |start| format!("{start}…"))
    }
}

impl ReferenceTarget {
    pub fn as_str(&self) -> &str {
        let (Self::Snippet(text) | Self::Uri(text) | Self::Table(text) | Self::Document(text)) = self;
        text
    }
}

/// Returns the tag that includes the named document as a snippet.
pub fn snippet_tag(name: &str) -> String {
    format!("{{{{> {name}}}}}")
}
