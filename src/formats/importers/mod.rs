//! Converts other programs' prompts and tools into items. Nothing in their files is ever run.

pub(super) mod commands;
pub mod detect;
pub(super) mod langfuse;
mod origin;
pub(super) mod prompt_sheet;
mod text;
pub(super) mod toolbox;

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use self::detect::{File, Intake};
pub use self::{origin::Origin, prompt_sheet::PromptRows};
use super::document::content::Document;
use crate::model::{
    item::{
        definition::{About, Body, Definition, Query, Readable, Stated},
        kind::Kind,
    },
    sql::engine::Engine,
    text::{names, uri},
};

/// An item that was read from a file which is not a bundle.
#[derive(Clone)]
pub struct Found {
    pub definition: Definition,
    pub origin: Origin,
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
pub struct FoundSource {
    pub name: String,
    pub engine: Engine,
    /// The connection URL, or why there is none. The error does not matter if the workspace has a source of this name.
    pub url: Result<String, String>,
    pub remarks: Vec<String>,
}

impl Found {
    fn new(definition: Definition, remarks: Vec<String>) -> Self {
        Self {
            definition,
            origin: Origin::default(),
            note: "Imported".to_owned(),
            earlier: Vec::new(),
            later: Vec::new(),
            stated: Stated::default(),
            remarks,
        }
    }

    fn of_value(kind: Kind, value: Value, remarks: Vec<String>) -> Result<Self, String> {
        Ok(Self::new(
            Definition::from_value(kind, value).map_err(|problem| problem.to_string())?,
            remarks,
        ))
    }

    pub(super) fn of_document(file: &File, document: Document) -> Self {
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
            origin: Origin::of_file(file, ""),
            ..found
        }
    }
}

/// Makes an item name from a title. A valid name is kept unchanged, since people know it from the other program.
fn name_from(title: &str, kind: Kind) -> String {
    if names::is_name(title) {
        title.to_owned()
    } else {
        names::from_title_or(title, kind.as_str())
    }
}

/// Converts a name into an identifier that is valid in a placeholder and in a SQL statement.
fn identifier(name: &str) -> String {
    match names::identifier_from(name).trim_start_matches('_').to_owned() {
        tidy if tidy.starts_with(char::is_alphabetic) => tidy,
        tidy => format!("arg{tidy}"),
    }
}

/// Collapses text to one line that is short enough for a title, a folder or a note. Returns `None` if it is blank.
fn line(text: &str) -> Option<String> {
    let words = Vec::from_iter(
        text.split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty()),
    );
    Some(String::from_iter(words.join(" ").chars().take(names::LONGEST_LINE))).filter(|line| !line.is_empty())
}

fn folder_of(file: &File) -> Option<String> {
    line(file.below.as_deref()?)
}

/// Returns a remark that lists the keys which the import ignores, or `None` if there are none.
fn left_out<'a>(keys: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let keys = Vec::from_iter(keys).join(", ");
    (!keys.is_empty()).then(|| format!("Lectern ignores what it has no use for: {keys}"))
}

impl Found {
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

/// Renames imported items whose names collide, as when two folders each have a README. The folder is put before the
/// name, so that names stay the same when a third file is added. Names that still collide are numbered.
pub(super) fn tell_names_apart(intake: &mut Intake) {
    let key = |item: &Definition| (item.kind(), item.name().to_owned());
    let mut taken: HashSet<_> = intake
        .bundles
        .iter()
        .flat_map(|bundle| &bundle.items)
        .map(key)
        .collect();
    let mut seen = taken.clone();
    let shared: HashSet<_> = intake
        .found
        .iter()
        .map(|found| key(&found.definition))
        .filter(|key| !seen.insert(key.clone()))
        .collect();
    for found in intake
        .found
        .iter_mut()
        .filter(|found| shared.contains(&key(&found.definition)))
    {
        if let (Some(folder), (kind, name)) = (&found.definition.about.folder, key(&found.definition)) {
            found.rename(&name_from(&format!("{folder} {name}"), kind));
        }
    }
    let repeated = Vec::from_iter(
        intake
            .found
            .iter_mut()
            .filter(|found| !taken.insert(key(&found.definition))),
    );
    let mut numbers = HashMap::new();
    for found in repeated {
        let (kind, wanted) = key(&found.definition);
        let number = numbers.entry((kind, wanted.clone())).or_insert(2);
        while !taken.insert((kind, names::numbered(&wanted, *number))) {
            *number += 1;
        }
        found.rename(&names::numbered(&wanted, *number));
    }
}
