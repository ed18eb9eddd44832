//! Finds the headings of a Markdown text, line by line.
//!
//! The Markdown parser builds a tree of the whole text first, which can take a hundred times its size. So it is given
//! only the lines that may be headings.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use super::cutting;

/// Further headings count as plain text, and so does a longer one.
const MAX_HEADINGS: usize = 10_000;
const MAX_HEADING_BYTES: usize = 300;

pub(super) struct Heading {
    pub words: String,
    pub level: usize,
    pub range: Range<usize>,
}

fn parse(text: &str, range: Range<usize>) -> Option<Heading> {
    let mut events = Parser::new(Some(&text[range.clone()]).filter(|lines| lines.len() <= MAX_HEADING_BYTES)?);
    let Event::Start(Tag::Heading { level, .. }) = events.next()? else {
        return None;
    };
    let mut words = String::new();
    for event in events {
        match event {
            Event::Text(part) | Event::Code(part) => words.push_str(&part),
            Event::SoftBreak | Event::HardBreak => words.push(' '),
            _ => {}
        }
    }
    let words = words.trim().to_owned();
    (!words.is_empty()).then_some(Heading {
        words,
        level: level as usize,
        range,
    })
}

/// Returns the run of backticks or tildes with which a line opens a block of code.
fn fence_of(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| ['`', '~'].contains(mark))?;
    let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !rest.contains('`')).then_some(fence)
}

/// Returns where the text starts, after any byte-order mark and front matter.
fn start_of_body(text: &str) -> usize {
    let body = text.trim_start_matches('\u{feff}');
    let mut lines = cutting::lines(body);
    let mut rest = body.len();
    if let Some(first) = lines.next().filter(|first| first.trim_end() == "---") {
        let mut taken = first.len();
        for line in lines.take_while(|line| !line.trim().is_empty()) {
            taken += line.len();
            if line.trim_end() == "---" {
                rest -= taken;
                break;
            }
        }
    }
    text.len() - rest
}

/// Returns each heading that is not inside code, a list or a quotation.
pub(super) fn headings(text: &str) -> Vec<Heading> {
    let (mut found, mut start, mut fence) = (Vec::new(), start_of_body(text), None::<&str>);
    let mut paragraph_start = start;
    for whole in cutting::lines(&text[start..]) {
        let (line, end) = (whole.trim(), start + whole.len());
        let is_underline = ['=', '-']
            .into_iter()
            .any(|mark| line.chars().all(|other| other == mark));
        let ends_paragraph = match fence {
            Some(open) => {
                fence = fence.filter(|_| !(line.starts_with(open) && fence_of(line) == Some(line)));
                true
            }
            None if line.is_empty() => true,
            None if line.starts_with('#') => parse(text, start..end).map(|heading| found.push(heading)).is_some(),
            None if is_underline => {
                found.extend(parse(text, paragraph_start..end));
                true
            }
            None => {
                fence = fence_of(line);
                fence.is_some()
            }
        };
        if ends_paragraph {
            paragraph_start = end;
        }
        if found.len() == MAX_HEADINGS {
            break;
        }
        start = end;
    }
    found
}
