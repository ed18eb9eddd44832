//! The files and folders of one skill, found by their paths.

use std::collections::{BTreeMap, btree_map::Entry};

use unicode_normalization::UnicodeNormalization;

use super::path::{self, MANIFEST};
use crate::model::{
    text::case,
    validation::{ValidationError, quote},
};

/// Paths are compared as macOS and Windows do, so no two differ only in letter case or in how an accent is encoded.
#[derive(Debug)]
pub struct Tree(BTreeMap<String, Node>);

#[derive(Debug)]
pub struct Node {
    pub path: String,
    pub kind: NodeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    Manifest,
    /// The file at this index of the skill's `files`.
    File(usize),
    Folder,
}

fn key(path: &str) -> String {
    case::fold(&String::from_iter(path.nfc()))
}

/// Resolves `.` and `..`, and drops doubled and final slashes. Returns `None` if the path leaves the skill.
fn resolved(path: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in path.split(['/', '\\']) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()?),
            name => names.push(name),
        }
    }
    Some(names.join("/"))
}

impl Tree {
    /// Checks the paths of a skill's files, each by itself and against the others.
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a str>) -> Result<Self, ValidationError> {
        let mut tree = Self(BTreeMap::new());
        tree.add("", NodeKind::Folder)?;
        tree.add(MANIFEST, NodeKind::Manifest)?;
        for (index, path) in paths.into_iter().enumerate() {
            path::check(path)
                .and_then(|()| path::folders(path).try_for_each(|folder| tree.add(folder, NodeKind::Folder)))
                .and_then(|()| tree.add(path, NodeKind::File(index)))
                .map_err(|problem| problem.within(&format!("files[{index}].path")))?;
        }
        Ok(tree)
    }

    fn add(&mut self, path: &str, kind: NodeKind) -> Result<(), ValidationError> {
        let other = match self.0.entry(key(path)) {
            Entry::Occupied(other) => other.into_mut(),
            Entry::Vacant(place) => {
                place.insert(Node {
                    path: path.to_owned(),
                    kind,
                });
                return Ok(());
            }
        };
        let message = match (other.kind, kind) {
            _ if other.path != path => format!(
                "{} and {} differ only in letter case or in how an accent is stored, so many computers take them for \
                 one; rename one",
                quote(&other.path),
                quote(path)
            ),
            (NodeKind::Folder, NodeKind::Folder) => return Ok(()),
            (NodeKind::Manifest, _) => {
                format!("{MANIFEST} holds the instructions, so no other file can have that name")
            }
            (NodeKind::Folder, _) | (_, NodeKind::Folder) => format!("{} is both a file and a folder", quote(path)),
            _ => format!("two files are named {}", quote(path)),
        };
        Err(ValidationError::new("", message))
    }

    /// Looks up a path from the skill's own folder, in any letter case.
    pub fn get(&self, path: &str) -> Option<&Node> {
        self.0.get(&key(&resolved(path)?))
    }

    /// Looks up a path as instructions write it. They may put a variable for the skill's folder before it, or give only
    /// its end, which will do if it fits one file or folder.
    pub fn find(&self, written: &str) -> Option<&Node> {
        let below_variable = written
            .split_once('/')
            .filter(|(first, _)| first.starts_with(['$', '{', '<']));
        let path = below_variable.map_or(written, |(_, rest)| rest);
        self.get(path).or_else(|| {
            let end = format!("/{}", key(&resolved(path.trim_start_matches("../"))?));
            let mut fitting = self
                .0
                .iter()
                .filter(|(key, _)| key.ends_with(&end) || **key == end[1..]);
            let (_, first) = fitting.next()?;
            fitting.next().is_none().then_some(first)
        })
    }

    /// Yields what is directly inside a folder, in the order of the names.
    pub fn children<'a>(&'a self, folder: &'a Node) -> impl Iterator<Item = &'a Node> {
        let is_child = |node: &&Node| path::folders(&node.path).next_back().unwrap_or_default() == folder.path;
        self.0.values().filter(|node| !node.path.is_empty()).filter(is_child)
    }

    /// Estimates the memory that the tree takes.
    pub fn size(&self) -> usize {
        self.0.keys().map(|key| 128 + 2 * key.len()).sum()
    }
}
