//! The path of a file within a skill: which paths are allowed, and what one says about its file.

use crate::model::validation::{ValidationError, quote};

pub const MANIFEST: &str = "SKILL.md";

const MAX_PATH_BYTES: usize = 400;
/// File systems take no longer name.
const MAX_NAME_BYTES: usize = 255;
const MAX_DEPTH: usize = 16;

const SCRIPT_ENDINGS: [&str; 36] = [
    "applescript",
    "awk",
    "bash",
    "bat",
    "cjs",
    "cmd",
    "command",
    "dll",
    "dylib",
    "exe",
    "fish",
    "go",
    "ipynb",
    "jar",
    "jl",
    "js",
    "jsx",
    "lua",
    "mjs",
    "php",
    "pl",
    "ps1",
    "psm1",
    "py",
    "pyc",
    "pyw",
    "r",
    "rb",
    "sh",
    "so",
    "swift",
    "ts",
    "tsx",
    "vbs",
    "wasm",
    "zsh",
];

/// Hidden files often hold secrets. These are known not to.
const HARMLESS_HIDDEN: [&str; 25] = [
    ".babelrc",
    ".bashrc",
    ".clang-format",
    ".dockerignore",
    ".editorconfig",
    ".env.example",
    ".env.sample",
    ".env.template",
    ".eslintrc",
    ".eslintrc.json",
    ".flake8",
    ".gitattributes",
    ".gitignore",
    ".gitkeep",
    ".keep",
    ".node-version",
    ".nvmrc",
    ".pre-commit-config.yaml",
    ".prettierignore",
    ".prettierrc",
    ".prettierrc.json",
    ".python-version",
    ".rels",
    ".tool-versions",
    ".zshrc",
];

/// Checks that a path stays inside the skill's folder wherever that is written, Windows included.
pub fn check(path: &str) -> Result<(), ValidationError> {
    // A mark that reverses the direction of text can make a script's name look like a document's.
    let is_unfit = |c: char| {
        c.is_control() || matches!(c, '\\' | ':' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffd}')
    };
    let any = |test: fn(&str) -> bool| path.split('/').any(test);
    let fault = if path.is_empty() {
        return Err(ValidationError::new(
            "",
            "give the file a name, such as references/notes.md",
        ));
    } else if path.starts_with('/') || any(|name| name == "..") {
        "leaves the skill's folder".to_owned()
    } else if path.contains(is_unfit) {
        "has a backslash, a colon or a character that cannot be shown; rename it".to_owned()
    } else if any(|name| name.is_empty() || name.ends_with(['.', ' '])) {
        "has a part that is empty, or ends in a dot or a space; rename it".to_owned()
    } else if any(|name| name.eq_ignore_ascii_case(".git")) {
        "belongs to git, which would act on it; leave it out".to_owned()
    } else if path.len() > MAX_PATH_BYTES || any(|name| name.len() > MAX_NAME_BYTES) {
        format!("is too long; a path may have {MAX_PATH_BYTES} bytes, and a name in it {MAX_NAME_BYTES}")
    } else if path.matches('/').count() > MAX_DEPTH {
        format!("is more than {MAX_DEPTH} folders deep")
    } else {
        return Ok(());
    };
    Err(ValidationError::new("", format!("the path {} {fault}", quote(path))))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Yields the folders that lead to a path, the outermost first.
pub fn folders(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// Returns the start of a path up to its first part that is hidden, personal or left behind by a tool. Such a file is
/// not taken along with a folder.
pub fn left_out_part(path: &str) -> Option<&str> {
    folders(path).chain([path]).find(|start| {
        let name = file_name(start).to_lowercase();
        (name.starts_with('.') && !HARMLESS_HIDDEN.contains(&name.as_str()))
            || ["node_modules", "__pycache__", "__macosx", "thumbs.db", "desktop.ini"].contains(&name.as_str())
            || name.contains(".local.")
    })
}

pub fn has_script_ending(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, ending)| SCRIPT_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

/// Guesses a file's media type from its name. A guess that does not fit the content is dropped, as `.ts` for a video.
pub fn media_type(path: &str, is_text: bool) -> &'static str {
    let is_textual = |guess: &str| {
        guess.starts_with("text/")
            || ["json", "xml", "javascript", "x-sh", "yaml"]
                .iter()
                .any(|end| guess.ends_with(end))
    };
    let guess = mime_guess::from_path(path)
        .first_raw()
        .filter(|guess| is_textual(guess) == is_text);
    guess.unwrap_or(if is_text {
        "text/plain"
    } else {
        "application/octet-stream"
    })
}
