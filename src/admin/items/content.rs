//! Turns the content that an MCP client receives into previews that a person can read.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde_json::Value;

use crate::{
    model::{effort, json::coerce, limits::rough_size, validation::shortened},
    protocol::{Block, Contents, Outcome, Payload, RequestId, Revision},
};

const SHOWN_BYTES: usize = 100 * 1024;
const SHOWN_MEDIA_BYTES: usize = 4 * 1024 * 1024;
/// Sanitising takes quadratic time in the depth of the markup, so what lies deeper keeps only its text.
const MAX_NESTING: i32 = 24;
const SHOWN_ROWS: usize = 50;
const SHOWN_CELL_BYTES: usize = 300;

/// One block of previewed content, ready for a template to render.
pub enum ContentView {
    Text(String),
    /// The text before a cited passage, the passage, and the text after it.
    Marked([String; 3]),
    /// Sanitised HTML. This is the only text that a page does not escape.
    Html(String),
    /// An image as a `data:` URL. Even SVG runs no script when it is shown as an image.
    Image(String),
    Audio(String),
    Grid(TableView),
    /// A single row, as pairs of column name and value.
    Fields(Vec<(String, String)>),
    /// A note that is shown in place of content, such as "No rows."
    Remark(String),
}

pub struct TableView {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The number of further rows that are not shown.
    pub left_out: usize,
}

fn cell(value: &Value) -> String {
    shortened(&coerce::display(value), SHOWN_CELL_BYTES)
}

/// Renders Markdown as sanitised HTML. Raw HTML in it is shown as text, and no image is fetched. The words
/// within the bytes `cited` are marked.
pub fn markdown(text: &str, cited: Range<usize>) -> String {
    effort::without_stalling(50 * text.len(), || sanitised_html(text, &cited))
}

fn sanitised_html(text: &str, cited: &Range<usize>) -> String {
    // Demote headings by two levels, so that they rank below the page's own.
    let demoted = |level: HeadingLevel| HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6);
    let inert = |event| match event {
        Event::Html(markup) | Event::InlineHtml(markup) => Event::Text(markup),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        Event::Start(Tag::Image { .. }) => Event::Text("[Image: ".into()),
        Event::End(TagEnd::Image) => Event::Text("]".into()),
        Event::Start(Tag::Heading { level, .. }) => Event::Start(Tag::Heading {
            level: demoted(level),
            id: None,
            classes: Vec::new(),
            attrs: Vec::new(),
        }),
        Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(demoted(level))),
        other => other,
    };
    let parser = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let mut depth = 0;
    let is_shallow = |(event, _): &(Event<'_>, Range<usize>)| match event {
        Event::Start(_) => {
            depth += 1;
            depth <= MAX_NESTING
        }
        Event::End(_) => {
            depth -= 1;
            depth < MAX_NESTING
        }
        _ => true,
    };
    let events = parser
        .into_offset_iter()
        .filter(is_shallow)
        .flat_map(|(event, range)| marked(inert(event), range, cited));
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    let clean = ammonia::Builder::default()
        .url_relative(ammonia::UrlRelative::Deny)
        .clean(&html)
        .to_string();
    // The browser scrolls to what has the focus, which needs no script and survives a sign-in on the way.
    clean.replacen("<mark>", r#"<mark tabindex="-1" autofocus>"#, 1)
}

/// Puts the part of an event's words that is within `cited` in a `mark` element.
fn marked<'a>(event: Event<'a>, range: Range<usize>, cited: &Range<usize>) -> Vec<Event<'a>> {
    let (start, end) = (cited.start.max(range.start), cited.end.min(range.end));
    let around = |event| {
        [
            Event::InlineHtml("<mark>".into()),
            event,
            Event::InlineHtml("</mark>".into()),
        ]
    };
    match &event {
        // A long paragraph has several passages. Its words have the same offsets as their source unless they had escapes.
        Event::Text(words) if start < end && words.len() == range.len() => {
            let parts = [
                0..start - range.start,
                start - range.start..end - range.start,
                end - range.start..words.len(),
            ];
            let [before, within, after] =
                parts.map(|part| Event::Text(words.get(part).unwrap_or_default().to_owned().into()));
            [before].into_iter().chain(around(within)).chain([after]).collect()
        }
        Event::Text(_) | Event::Code(_) if start < end => around(event).into(),
        _ => vec![event],
    }
}

impl ContentView {
    pub fn text(text: &str) -> Self {
        Self::Text(shortened(text, SHOWN_BYTES))
    }

    pub fn of_markdown(text: &str) -> Self {
        Self::Html(markdown(&shortened(text, SHOWN_BYTES), 0..0))
    }

    /// Shows a result with rows as a table, any other JSON object as its fields, and anything else as text.
    pub fn of_json(json: &str) -> Self {
        let Ok(Value::Object(fields)) = serde_json::from_str(json) else {
            return Self::text(json);
        };
        let rows = if fields.contains_key("truncated") {
            fields.get("rows").and_then(Value::as_array)
        } else {
            None
        };
        let Some(rows) = rows else {
            return Self::Fields(fields.iter().map(|(name, value)| (name.clone(), cell(value))).collect());
        };
        let Some(first) = rows.first().and_then(Value::as_object) else {
            return Self::Remark("No rows.".to_owned());
        };
        let cells = |row: &Value| first.keys().map(|column| cell(&row[column])).collect();
        Self::Grid(TableView {
            columns: first.keys().cloned().collect(),
            rows: rows.iter().take(SHOWN_ROWS).map(cells).collect(),
            left_out: rows.len().saturating_sub(SHOWN_ROWS),
        })
    }

    /// Shows a row with each of its values in full, and anything else as text.
    pub fn of_row(json: &str) -> Self {
        match serde_json::from_str(json) {
            Ok(Value::Object(fields)) if !fields.contains_key("truncated") => Self::Fields(
                fields
                    .iter()
                    .map(|(name, value)| (name.clone(), coerce::display(value)))
                    .collect(),
            ),
            _ => Self::of_json(json),
        }
    }

    fn of_bytes(base64: &str, media_type: &str) -> Self {
        let address = || format!("data:{media_type};base64,{base64}");
        let is_small = base64.len() <= SHOWN_MEDIA_BYTES;
        match media_type.split('/').next() {
            Some("image") if is_small => Self::Image(address()),
            Some("audio") if is_small => Self::Audio(address()),
            _ => Self::Remark(format!(
                "A file of {}.",
                rough_size(base64.trim_end_matches('=').len() * 3 / 4)
            )),
        }
    }

    pub fn of_contents(contents: &Contents) -> Self {
        match (&contents.payload, contents.mime_type.as_str()) {
            (Payload::Blob(data), media_type) => Self::of_bytes(data, media_type),
            (Payload::Text(text), "text/markdown") => Self::of_markdown(text),
            (Payload::Text(text), "application/json") => Self::of_json(text),
            (Payload::Text(text), _) => Self::text(text),
        }
    }

    pub fn of_block(block: &Block) -> Self {
        match block {
            Block::Text { text } => Self::text(text),
            Block::Image { data, mime_type } | Block::Audio { data, mime_type } => Self::of_bytes(data, mime_type),
            Block::Resource { resource } => Self::of_contents(resource),
            Block::ResourceLink(link) => {
                Self::Remark(format!("A link to {}", link.title.as_ref().unwrap_or(&link.name)))
            }
        }
    }
}

pub fn text_of(block: &Block) -> &str {
    match block {
        Block::Text { text }
        | Block::Resource {
            resource: Contents {
                payload: Payload::Text(text),
                ..
            },
        } => text,
        _ => "",
    }
}

/// Returns the JSON-RPC result that a client would receive, pretty-printed and shortened.
pub fn on_the_wire(outcome: Outcome) -> String {
    let response = outcome.response(&RequestId::default(), Revision::LATEST);
    let response: Value = serde_json::from_str(&response).unwrap_or_default();
    shortened(&format!("{:#}", response["result"]), SHOWN_BYTES / 4)
}
