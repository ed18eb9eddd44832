//! Finds what would make a model or an app use a skill badly, although it can be served.

use indexmap::IndexSet;
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, Parser, Tag};

use super::tree::{NodeKind, Tree};
use crate::model::{
    text::{lookup, rewrite::patterns, tokens},
    validation::shortened,
};

/// The Agent Skills specification allows a description this long.
pub const SPECIFIED_DESCRIPTION_CHARS: usize = 1024;
/// The specification advises instructions shorter than this.
const ADVISED_TOKENS: usize = 5000;
const LEAST_DESCRIPTION_TOKENS: usize = 12;
/// The specification names these folders, so a path in one is meant as a file of the skill even if it has none.
const USUAL_FOLDERS: [&str; 3] = ["scripts", "references", "assets"];
/// Each path may be compared with every file, so only this many are looked for.
const MAX_PATHS: usize = 1000;

patterns! {
    // A word takes in what makes a path another's: an address, a variable or a pattern.
    WORD = r"[\w./:~$*<>{}-]+";
    ENDING = r"\.[A-Za-z]\w{0,7}$";
}

/// Yields the targets of the links and images that have no scheme.
fn link_targets(text: &str) -> impl Iterator<Item = String> {
    Parser::new(text).filter_map(|event| {
        let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else {
            return None;
        };
        let target = dest_url.split(['#', '?']).next().unwrap_or_default();
        let is_relative =
            target.contains(['.', '/']) && !target.starts_with('/') && !target.contains([':', '@', '{', '<']);
        is_relative.then(|| percent_decode_str(target).decode_utf8_lossy().into_owned())
    })
}

/// Yields the words that look like the name of a file.
fn path_words(text: &str) -> impl Iterator<Item = &str> {
    let words = WORD
        .find_iter(text)
        .map(|word| word.as_str().trim_start_matches('*').trim_end_matches(['.', ':', '*']));
    words.filter(|word| ENDING.is_match(word))
}

/// Returns the indexes of the files that the instructions name, in the order in which they first do.
pub fn named_files(text: &str, tree: &Tree) -> IndexSet<usize> {
    let paths = IndexSet::<String>::from_iter(link_targets(text).chain(path_words(text).map(str::to_owned)));
    let index = |path: &String| match tree.find(path)?.kind {
        NodeKind::File(index) => Some(index),
        NodeKind::Manifest | NodeKind::Folder => None,
    };
    paths.iter().take(MAX_PATHS).filter_map(index).collect()
}

/// Returns the paths that the instructions give for files which the skill does not have.
pub fn missing_files(text: &str, tree: &Tree) -> Vec<String> {
    let is_own = |word: &&str| {
        let folder = word
            .trim_start_matches("./")
            .split_once('/')
            .map_or("", |(folder, _)| folder);
        let is_folder = || !folder.is_empty() && tree.get(folder).is_some_and(|node| node.kind == NodeKind::Folder);
        !word.contains(['*', '<', '{', '$']) && (USUAL_FOLDERS.contains(&folder) || is_folder())
    };
    let paths =
        IndexSet::<String>::from_iter(link_targets(text).chain(path_words(text).filter(is_own).map(str::to_owned)));
    paths
        .into_iter()
        .take(MAX_PATHS)
        .filter(|path| tree.find(path).is_none())
        .collect()
}

/// Returns a sentence for each thing that will not work: a missing file, or a description that strict apps refuse.
pub fn faults(description: &str, text: &str, tree: &Tree) -> Vec<String> {
    let missing = missing_files(text, tree);
    let (names, length) = (
        shortened(&lookup::listed(missing.iter().map(String::as_str)), 600),
        description.chars().count(),
    );
    let faults = [
        (!missing.is_empty()).then(|| format!("The instructions name files that the skill does not have: {names}.")),
        (length > SPECIFIED_DESCRIPTION_CHARS).then(|| {
            format!(
                "The description has {length} characters. Strict apps refuse a skill with more than \
                 {SPECIFIED_DESCRIPTION_CHARS}, so shorten it."
            )
        }),
    ];
    faults.into_iter().flatten().collect()
}

pub fn is_weak(description: &str) -> bool {
    tokens::estimate(description.trim()) < LEAST_DESCRIPTION_TOKENS
}

/// Returns a sentence for each thing that could be better.
pub fn advice(description: &str, text: &str) -> Vec<String> {
    let advice = [
        is_weak(description).then(|| {
            "The assistant chooses a skill by its description alone. Say what it does and when to use it, in the words \
             that people ask with."
                .to_owned()
        }),
        (tokens::estimate(text) > ADVISED_TOKENS).then(|| {
            format!(
                "Instructions of more than {ADVISED_TOKENS} tokens crowd a conversation. Move details into files, which \
                 are read only when needed."
            )
        }),
    ];
    advice.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_that_are_meant_as_the_skills_own_can_be_missing() {
        let tree = Tree::new(["forms.md", "guides/a b.md", "scripts/run.py"]).unwrap();
        let text = "Read FORMS.md, [this](guides/a%20b.md#top), [that](gone.md) and **guides/lost.md**. Run \
                    `python ${DIR}/scripts/run.py out/x.csv`, then scripts/next.sh. Not https://example.com/scripts/x.js, \
                    [a site](https://example.com), [above](#top), guides/<topic>.md, scripts/*.py or and/or.";
        assert_eq!(
            missing_files(text, &tree),
            ["gone.md", "guides/lost.md", "scripts/next.sh"]
        );
        assert_eq!(Vec::from_iter(named_files(text, &tree)), [1, 0, 2]);
    }
}
