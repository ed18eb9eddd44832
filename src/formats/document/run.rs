//! Renders a run of text as its formatting displays it: hidden, raised, lowered or in a symbol font.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::symbols::Font;

/// Unicode keeps these characters for a program's own use. They enclose raised and lowered text until `finish`.
const RAISED: [char; 2] = ['\u{fdd0}', '\u{fdd1}'];
const LOWERED: [char; 2] = ['\u{fdd2}', '\u{fdd3}'];
const LEVEL: &str = "0123456789+-−=()";
const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾";
const SUBSCRIPTS: &str = "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎";

static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([\x{fdd0}\x{fdd2}])(\s*)([^\x{fdd0}-\x{fdd3}]*?)(\s*)[\x{fdd1}\x{fdd3}]").expect("a valid pattern")
});

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Position {
    #[default]
    Level,
    Raised,
    Lowered,
}

/// The formatting that changes what a run says.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunStyle {
    pub is_hidden: bool,
    pub position: Position,
    /// How far the run is raised by a manual offset, in half points.
    pub lift: i32,
    pub font: Font,
}

impl RunStyle {
    /// Returns the text as it is displayed. Raised or lowered text is enclosed in markers for `finish` to replace.
    pub fn show(self, written: &str) -> String {
        let drawn = written
            .chars()
            .filter(|c| !(RAISED[0]..=LOWERED[1]).contains(c))
            .map(|c| self.font.draws(c));
        let drawn = String::from_iter(drawn).replace('\u{2011}', "-");
        // Whole lines are also shifted for layout, so only a short shifted number counts as a superscript or subscript.
        let is_number = drawn.len() <= 3 && drawn.bytes().all(|byte| byte.is_ascii_digit());
        let [open, close] = match self.position {
            _ if self.is_hidden || drawn.is_empty() => return String::new(),
            Position::Raised => RAISED,
            Position::Lowered => LOWERED,
            Position::Level if is_number && self.lift >= 4 => RAISED,
            Position::Level if is_number && self.lift <= -4 => LOWERED,
            Position::Level => return drawn,
        };
        format!("{open}{drawn}{close}")
    }
}

pub fn tick_box(is_ticked: bool) -> &'static str {
    if is_ticked { "☒" } else { "☐" }
}

/// Writes raised and lowered text with Unicode's own characters where it has them all, and else with HTML tags.
pub fn finish(markdown: &str) -> String {
    let joined = [RAISED, LOWERED]
        .iter()
        .fold(markdown.to_owned(), |text, [open, close]| {
            text.replace(&format!("{close}{open}"), "")
        });
    let written = SCRIPT.replace_all(&joined, |found: &Captures<'_>| {
        let (tag, forms) = if found[1].starts_with(RAISED[0]) {
            ("sup", SUPERSCRIPTS)
        } else {
            ("sub", SUBSCRIPTS)
        };
        let form = |c: char| {
            LEVEL
                .chars()
                .zip(forms.chars())
                .find(|(level, _)| *level == c)
                .map(|(_, form)| form)
        };
        let script = match &found[3] {
            // These read the same on the line, and a search for "1st" then finds them.
            same @ ("st" | "nd" | "rd" | "th" | "®" | "™" | "©" | "°") => same.to_owned(),
            text => text
                .chars()
                .map(form)
                .collect::<Option<_>>()
                .unwrap_or_else(|| format!("<{tag}>{text}</{tag}>")),
        };
        format!("{}{script}{}", &found[2], &found[4])
    });
    written.replace(RAISED, "").replace(LOWERED, "")
}

/// The lines of a document's page headers, or of its footers. Each appears once, however many sections repeat it.
#[derive(Default)]
pub struct MarginLines(indexmap::IndexSet<String>);

impl MarginLines {
    /// A page number means nothing without pages, so a line that has one and no word is passed over.
    pub fn add(&mut self, line: &str, has_page_number: bool) {
        if line.chars().any(|c| {
            if has_page_number {
                c.is_alphabetic()
            } else {
                !c.is_whitespace()
            }
        }) {
            self.0.insert(line.trim().to_owned());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}
