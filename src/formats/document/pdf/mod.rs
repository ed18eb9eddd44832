//! Converts a PDF file to Markdown without losing any of its text.
//!
//! `pdf_inspector` finds headings, lists and tables, but drops what it takes for headers, footers and page numbers, and
//! misplaces some superscripts, symbols and Arabic. So its Markdown of each page is compared with the glyphs that the
//! page draws, and where they differ the page is laid out again from the glyphs.

mod drawing;
mod fields;
mod glyph;
mod phrases;
mod visibility;

use std::{collections::BTreeMap, sync::LazyLock};

use hayro_interpret::{InterpreterCache, hayro_syntax::Pdf};
use pdf_inspector::{
    MarkdownOptions, OCR_REASON_SUSPECTED_GARBLED_TEXT, OCR_REASON_VECTOR_TEXT, PdfError, PdfOptions, PdfRect,
    TextItem,
    extractor::{ItemType, TextLine, group_into_lines_preserving_all_text},
};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use self::drawing::Drawing;
use super::omissions::Omissions;
use crate::{
    formats::error::{damaged, needs_password},
    model::validation::ValidationError,
};

/// Lines that are more than this many times their size apart are in different paragraphs.
const PARAGRAPH_GAP: f32 = 1.7;
const FEW_SYMBOLS: usize = 5;
/// A number with this invisible character after it is not taken for a page number.
const GUARD: char = '\u{2064}';

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

static PAGE_MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^<!-- Page (\d+) -->$"));
/// Matches an HTML tag, a complete number, or one character that carries meaning and is not Markdown syntax.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"</?(?:sup|sub|s|br)>|[0-9]+(?:[.,][0-9]+)*|[\p{L}\p{N}\p{Sc}%±×÷≤≥=°−☐☑☒✓✗]"));

fn options(include_page_numbers: bool) -> MarkdownOptions {
    MarkdownOptions {
        remove_page_numbers: false,
        strip_headers_footers: false,
        format_urls: false,
        detect_underline: false,
        include_page_numbers,
        ..MarkdownOptions::default()
    }
}

pub fn to_markdown(bytes: &[u8], omissions: &mut Omissions) -> Result<String, ValidationError> {
    let explain = |error| {
        if matches!(error, PdfError::Encrypted) {
            needs_password()
        } else {
            damaged()
        }
    };
    let settings = PdfOptions {
        markdown: options(true),
        ..PdfOptions::default()
    };
    let whole = pdf_inspector::process_pdf_mem_with_options(bytes, settings).map_err(explain)?;
    let proposed = split_pages(whole.markdown.as_deref().unwrap_or_default());
    let reasons = BTreeMap::from_iter(whole.ocr_reasons_by_page.iter().map(|page| (page.page, &page.reasons)));
    let mut extracted = BTreeMap::<u32, Vec<TextItem>>::new();
    for item in pdf_inspector::extract_text_with_positions_mem(bytes)
        .map_err(explain)?
        .into_iter()
        .filter(is_text)
    {
        extracted.entry(item.page).or_default().push(item);
    }
    let (document, cache) = (Pdf::new(bytes.to_vec()).ok(), InterpreterCache::new());

    let mut pages = Vec::new();
    for number in 1..=whole.page_count {
        let extracted = extracted.remove(&number).unwrap_or_default();
        let page = document
            .as_ref()
            .and_then(|document| document.pages().get(number as usize - 1));
        let mut drawing = page.map(|page| drawing::draw(page, &cache)).unwrap_or_default();
        let items = best_items(&mut drawing, extracted, number);
        omissions.hidden_text |= drawing.has_hidden_text;
        let has_ocr_reason = |reason: &str| {
            reasons
                .get(&number)
                .is_some_and(|reasons| reasons.iter().any(|found| found == reason))
        };
        if items.is_empty() {
            if drawing.has_pictures || has_ocr_reason(OCR_REASON_VECTOR_TEXT) {
                omissions.scanned_pages.push(number);
            }
            continue;
        }
        if drawing.has_large_picture {
            omissions.pages_with_large_pictures.push(number);
        }
        if drawing.has_guesses || has_ocr_reason(OCR_REASON_SUSPECTED_GARBLED_TEXT) {
            omissions.garbled_pages.push(number);
        }
        pages.push(page_text(items, proposed.get(&number).copied(), &drawing) + "\n");
    }
    // Apps are better served by the file itself than by a text that is wrong throughout.
    let is_unreadable = whole.markdown.is_none() && omissions.garbled_pages.len() == pages.len();
    Ok(if is_unreadable { String::new() } else { pages.join("\n") })
}

fn is_text(item: &TextItem) -> bool {
    matches!(item.item_type, ItemType::Text) && !item.text.trim().is_empty()
}

fn split_pages(markdown: &str) -> BTreeMap<u32, &str> {
    let numbers = PAGE_MARK
        .captures_iter(markdown)
        .map(|mark| mark[1].parse().unwrap_or(0));
    numbers.zip(PAGE_MARK.split(markdown).skip(1)).collect()
}

/// Returns the page's text from its glyphs, unless `pdf_inspector`, which knows more odd fonts, can read more of it.
fn best_items(drawing: &mut Drawing, extracted: Vec<TextItem>, page: u32) -> Vec<TextItem> {
    let drawn = phrases::items(std::mem::take(&mut drawing.glyphs), page, &extracted);
    let unknown = |items: &[TextItem]| {
        items
            .iter()
            .map(|item| item.text.matches('\u{fffd}').count())
            .sum::<usize>()
    };
    let letters = |items: &[TextItem]| {
        items
            .iter()
            .map(|item| item.text.matches(char::is_alphanumeric).count())
            .sum::<usize>()
    };
    // The extracted text loses the page's superscripts, so a few unknown symbols are not enough to prefer it.
    let is_many =
        letters(&extracted) > letters(&drawn) + FEW_SYMBOLS || unknown(&drawn) * FEW_SYMBOLS > letters(&drawn);
    let reads_more = is_many && unknown(&drawn) > unknown(&extracted) && !extracted.is_empty();
    if reads_more || (drawn.is_empty() && !drawing.has_hidden_text) {
        extracted
    } else {
        drawn
    }
}

/// Returns the first of three renderings that has exactly the page's text: the proposed Markdown, a new layout of the
/// items, or plain lines. Each keeps less of the page's structure than the one before.
fn page_text(items: Vec<TextItem>, proposed: Option<&str>, drawing: &Drawing) -> String {
    if drawing.has_fields {
        return row_by_row(items);
    }
    let lines = group_into_lines_preserving_all_text(items.clone());
    // Distrust the proposal for right-to-left text, since comparing tokens cannot show that letters are reversed.
    let has_right_to_left = items.iter().any(|item| item.text.contains(phrases::is_right_to_left));
    let checked = if has_right_to_left {
        None
    } else {
        proposed.and_then(|markdown| verified_markdown(markdown, &lines))
    };
    checked
        .or_else(|| verified_markdown(&laid_out(items, drawing), &lines))
        .unwrap_or_else(|| plain(&lines))
}

/// Renders a form line by line. Its boxes and values belong to the labels beside them, and are not a separate column.
fn row_by_row(mut items: Vec<TextItem>) -> String {
    items.sort_by(|one, other| other.y.total_cmp(&one.y));
    let row = |row: &mut [TextItem]| {
        row.sort_by(|one, other| one.x.total_cmp(&other.x));
        Vec::from_iter(row.iter().map(|item| item.text.as_str())).join(" ")
    };
    let is_level = |above: &TextItem, below: &TextItem| above.y - below.y < above.font_size.min(below.font_size) / 2.0;
    Vec::from_iter(items.chunk_by_mut(is_level).map(row)).join("\n\n")
}

fn laid_out(mut items: Vec<TextItem>, drawing: &Drawing) -> String {
    for item in &mut items {
        item.page = 1;
        item.text.extend(
            item.text
                .trim()
                .bytes()
                .all(|byte| byte.is_ascii_digit())
                .then_some(GUARD),
        );
    }
    let rects = drawing.shapes.iter().map(|shape| PdfRect {
        x: shape.x0 as f32,
        y: shape.y0 as f32,
        width: shape.width() as f32,
        height: shape.height() as f32,
        page: 1,
    });
    pdf_inspector::to_markdown_from_items_with_rects(items, options(false), &Vec::from_iter(rects)).replace(GUARD, "")
}

fn tokens(text: &str) -> Vec<String> {
    let text = String::from_iter(text.nfc());
    let mut tokens = Vec::from_iter(
        TOKEN
            .find_iter(&text)
            .map(|token| token.as_str().to_owned())
            .filter(|token| token != "<br>"),
    );
    tokens.sort_unstable();
    tokens
}

/// Returns the Markdown if it has exactly the tokens of `lines`. A first or last line that was dropped as a page number
/// is put back.
fn verified_markdown(markdown: &str, lines: &[TextLine]) -> Option<String> {
    let wanted =
        tokens(&Vec::from_iter(lines.iter().flat_map(|line| &line.items).map(|item| item.text.as_str())).join(" "));
    let number = |line: Option<&TextLine>| {
        line.map(TextLine::text)
            .filter(|text| !text.contains(char::is_alphabetic))
    };
    let by_height = |one: &&TextLine, other: &&TextLine| one.y.total_cmp(&other.y);
    let (first, last) = (
        number(lines.iter().max_by(by_height)),
        number(lines.iter().min_by(by_height)),
    );
    let ends = [(&None, &None), (&None, &last), (&first, &None), (&first, &last)];
    let mut candidates = ends.into_iter().map(|(first, last)| {
        Vec::from_iter(
            [first.as_deref(), Some(markdown.trim()), last.as_deref()]
                .into_iter()
                .flatten(),
        )
        .join("\n\n")
    });
    candidates.find(|candidate| tokens(candidate) == wanted)
}

fn plain(lines: &[TextLine]) -> String {
    let mut text = String::new();
    for (index, line) in lines.iter().enumerate() {
        if let Some(above) = index.checked_sub(1).map(|above| &lines[above]) {
            let size = line.items.iter().map(|item| item.font_size).fold(0.0, f32::max);
            text += if (above.y - line.y).abs() > size * PARAGRAPH_GAP {
                "\n\n"
            } else {
                "\n"
            };
        }
        text += &Vec::from_iter(line.items.iter().map(|item| item.text.trim())).join(" ");
    }
    text
}
