//! Rewrites another program's placeholders in Lectern's syntax.

use regex::{Captures, Regex};

use super::names;

macro_rules! patterns {
    ($($name:ident = $pattern:literal;)*) => {
        $(static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));)*
    };
}
pub(crate) use patterns;

/// Builds a prompt's text, with escapes so that what was literal in the original stays literal.
#[derive(Default)]
pub struct PromptText {
    written: String,
    literal: String,
}

impl PromptText {
    pub fn literal(&mut self, text: &str) {
        self.literal.push_str(text);
    }

    /// Appends a tag, with `inside` between its double braces.
    pub fn tag(&mut self, inside: &str) {
        self.flush(true);
        self.written.extend(["{{", inside, "}}"]);
    }

    fn flush(&mut self, before_tag: bool) {
        let mut parts = self.literal.split("{{").peekable();
        while let Some(part) = parts.next() {
            self.written.push_str(part);
            let before_braces = parts.peek().is_some();
            if before_braces || before_tag {
                self.written.push_str(&part[part.trim_end_matches('\\').len()..]);
            }
            self.written.push_str(if before_braces { "\\{{" } else { "" });
        }
        self.literal.clear();
    }

    pub fn finish(mut self) -> String {
        self.flush(false);
        self.written
    }
}

/// Calls `each` to rewrite every match of the pattern, and copies the text between matches as literal text.
pub fn rewrite(text: &str, pattern: &Regex, mut each: impl FnMut(&Captures<'_>, &mut PromptText)) -> PromptText {
    let (mut written, mut end) = (PromptText::default(), 0);
    for found in pattern.captures_iter(text) {
        written.literal(&text[end..found.get_match().start()]);
        each(&found, &mut written);
        end = found.get_match().end();
    }
    written.literal(&text[end..]);
    written
}

/// Converts a name into an identifier that is valid in a placeholder and in a SQL statement.
pub fn identifier(name: &str) -> String {
    match names::identifier_from(name).trim_start_matches('_').to_owned() {
        tidy if tidy.starts_with(char::is_alphabetic) => tidy,
        tidy => format!("arg{tidy}"),
    }
}
