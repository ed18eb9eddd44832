//! An item or a source that was read from another format, and helpers that tidy its names.

use serde_json::Value;

use super::{file::InputFile, origin::ItemOrigin};
use crate::{
    formats::document::content::Document,
    model::{
        item::{
            definition::{About, Body, Definition, Query, Readable, Stated},
            kind::Kind,
        },
        sql::engine::Engine,
        text::{names, uri},
        validation::ValidationError,
    },
};

/// An item that was read from a file which is not a bundle.
#[derive(Clone)]
pub struct ImportedItem {
    pub definition: Definition,
    pub origin: ItemOrigin,
    /// The note that the item's history shows for this version.
    pub note: String,
    /// The versions before the imported one, the oldest first, each with its note.
    pub earlier: Vec<(Definition, String)>,
    /// The versions after the imported one, in the same form.
    pub later: Vec<(Definition, String)>,
    /// The fields that the file sets, even by leaving them empty. An existing item keeps its other fields.
    pub stated: Stated,
    /// Messages that tell the user how the item differs from the original.
    pub remarks: Vec<String>,
}

/// A source that an imported configuration declares.
pub struct ImportedSource {
    pub name: String,
    pub engine: Engine,
    /// The connection URL, or why there is none. The error does not matter if the workspace has a source of this name.
    pub url: Result<String, ValidationError>,
    pub remarks: Vec<String>,
}

impl ImportedItem {
    pub fn new(definition: Definition, remarks: Vec<String>) -> Self {
        Self {
            definition,
            origin: ItemOrigin::default(),
            note: "Imported".to_owned(),
            earlier: Vec::new(),
            later: Vec::new(),
            stated: Stated::default(),
            remarks,
        }
    }

    pub(super) fn of_value(kind: Kind, value: Value, remarks: Vec<String>) -> Result<Self, ValidationError> {
        Ok(Self::new(Definition::from_value(kind, value)?, remarks))
    }

    pub(super) fn of_document(file: &InputFile, document: Document) -> Self {
        let Document {
            title,
            mime_type,
            text,
            blob,
            original,
            warning,
        } = document;
        let name = names::from_title_or(&title, "document");
        let (uri, mime_type) = (Some(uri::of_document(&name)), Some(mime_type));
        let body = Body::Resource(Readable {
            uri,
            mime_type,
            text,
            blob,
            original,
            ..Readable::default()
        });
        let about = About {
            name,
            title: line(&title),
            folder: folder_of(file),
            ..About::default()
        };
        let found = Self::new(
            Definition {
                about,
                query: Query::default(),
                body,
            },
            Vec::from_iter(warning),
        );
        Self {
            origin: ItemOrigin::of_file(file, ""),
            ..found
        }
    }
}

/// Makes an item name from a title. A valid name is kept unchanged, since people know it from the other program.
pub(super) fn name_from(title: &str, kind: Kind) -> String {
    if names::is_name(title) {
        title.to_owned()
    } else {
        names::from_title_or(title, kind.as_str())
    }
}

/// Collapses text to one line that is short enough for a title, a folder or a note. Returns `None` if it is blank.
pub(super) fn line(text: &str) -> Option<String> {
    let words = Vec::from_iter(
        text.split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty()),
    );
    Some(String::from_iter(words.join(" ").chars().take(names::MAX_LINE_CHARS))).filter(|line| !line.is_empty())
}

pub(super) fn folder_of(file: &InputFile) -> Option<String> {
    line(file.below.as_deref()?)
}

/// Returns a remark that lists the keys which the import ignores, or `None` if there are none.
pub(super) fn left_out<'a>(keys: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let keys = Vec::from_iter(keys).join(", ");
    (!keys.is_empty()).then(|| format!("Lectern ignores what it has no use for: {keys}"))
}

impl ImportedItem {
    pub fn rename(&mut self, name: &str) {
        let usual_uri = Some(uri::of_document(self.definition.name()));
        if let Some(document) = self
            .definition
            .document_mut()
            .filter(|document| document.uri == usual_uri)
        {
            document.uri = Some(uri::of_document(name));
        }
        let versions = self
            .earlier
            .iter_mut()
            .chain(&mut self.later)
            .map(|(version, _)| version);
        versions
            .chain([&mut self.definition])
            .for_each(|version| name.clone_into(&mut version.about.name));
    }
}
