//! Groups a page's glyphs into phrases: stretches of text on one line without a wide gap.

use pdf_inspector::{TextItem, extractor::ItemType};
use unicode_bidi::{BidiClass, BidiInfo, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::glyph::Glyph;
use crate::formats::document::run::{self, Position, RunStyle};

/// A gap of this fraction of the font size is a space.
const SPACE: f64 = 0.13;
/// A gap of this fraction of the font size ends a phrase.
const WIDE_GAP: f64 = 0.9;
/// Neighbouring glyphs of a phrase may overlap by this fraction of the font size.
const OVERLAP: f64 = 0.4;
/// TeX draws an accent as a character of its own over the letter.
const ACCENTS: [(&str, char); 7] = [
    ("´", '\u{301}'),
    ("`", '\u{300}'),
    ("¨", '\u{308}'),
    ("ˆ", '\u{302}'),
    ("˜", '\u{303}'),
    ("ˇ", '\u{30c}'),
    ("¸", '\u{327}'),
];

/// A phrase's glyphs from left to right. `order` is the position of its earliest piece in the drawing order.
struct Phrase {
    order: usize,
    glyphs: Vec<Glyph>,
}

pub fn is_right_to_left(c: char) -> bool {
    matches!(bidi_class(c), BidiClass::R | BidiClass::AL)
}

/// Builds a text item for each phrase. `extracted` is `pdf_inspector`'s reading of the page, which tells what is bold
/// or struck through.
pub fn items(glyphs: Vec<Glyph>, page: u32, extracted: &[TextItem]) -> Vec<TextItem> {
    let styled = Vec::from_iter(extracted.iter().filter(|item| item.is_bold || item.is_strikeout));
    let glyphs = with_marks_attached(glyphs);
    // A glyph that one font lacks may be drawn later from another, so any gap ends a piece.
    let is_unbroken = |one: &Glyph, next: &Glyph| {
        continues(one, next)
            && next.left - one.right < one.size * SPACE
            && (one.baseline - next.baseline).abs() < one.size / 20.0
    };
    let mut pieces = Vec::from_iter(glyphs.chunk_by(is_unbroken).enumerate());
    pieces.sort_by(|(_, one), (_, other)| {
        one[0]
            .angle
            .cmp(&other[0].angle)
            .then(one[0].left.total_cmp(&other[0].left))
    });
    let (mut phrases, mut open) = (Vec::<Phrase>::new(), Vec::<usize>::new());
    for (order, piece) in pieces {
        let first = &piece[0];
        let last_of = |index: &usize| phrases[*index].glyphs.last();
        open.retain(|index| {
            last_of(index).is_some_and(|last| last.angle == first.angle && first.left - last.right < last.size * 2.0)
        });
        // Bold type is sometimes made by drawing the same text twice.
        if open.iter().any(|index| {
            phrases[*index]
                .glyphs
                .iter()
                .rev()
                .take(piece.len())
                .zip(piece.iter().rev())
                .all(|(one, other)| is_duplicate(one, other))
        }) {
            continue;
        }
        match open
            .iter()
            .rev()
            .find(|index| last_of(index).is_some_and(|last| continues(last, first)))
        {
            Some(index) => {
                phrases[*index].glyphs.extend_from_slice(piece);
                phrases[*index].order = phrases[*index].order.min(order);
            }
            None => {
                open.push(phrases.len());
                phrases.push(Phrase {
                    order,
                    glyphs: piece.to_vec(),
                });
            }
        }
    }
    phrases.sort_by_key(|phrase| phrase.order);
    phrases
        .iter()
        .filter_map(|phrase| item(&phrase.glyphs, page, &styled))
        .collect()
}

fn is_duplicate(one: &Glyph, other: &Glyph) -> bool {
    one.text == other.text && (one.left - other.left).abs() + (one.baseline - other.baseline).abs() < one.size / 10.0
}

fn continues(last: &Glyph, next: &Glyph) -> bool {
    let (small, large) = (last.size.min(next.size), last.size.max(next.size));
    let (gap, shift) = (
        (next.left - last.right) / large,
        (next.baseline - last.baseline).abs() / large,
    );
    let may_be_script = small > large * 0.4 && shift < if small < large * 0.9 { 0.6 } else { 0.45 } && gap < 0.5;
    last.angle == next.angle
        && (-OVERLAP..WIDE_GAP).contains(&gap)
        && next.right > last.left
        && (shift < 0.2 || may_be_script)
}

/// Attaches each accent or vowel mark to the letter that it is drawn over, which comes just before or after it.
fn with_marks_attached(glyphs: Vec<Glyph>) -> Vec<Glyph> {
    let (mut letters, mut glyphs) = (
        Vec::<Glyph>::new(),
        glyphs.into_iter().filter(|glyph| !glyph.text.is_empty()).peekable(),
    );
    let mut waiting = String::new();
    while let Some(mut glyph) = glyphs.next() {
        let middle = (glyph.left + glyph.right) / 2.0;
        let distance = |letter: &Glyph| {
            (letter.left - middle).max(middle - letter.right) + (letter.baseline - glyph.baseline).abs() / 100.0
        };
        let (before, after) = (
            letters.last().map_or(f64::MAX, distance),
            glyphs.peek().map_or(f64::MAX, distance),
        );
        let accent = ACCENTS
            .iter()
            .find(|(accent, _)| *accent == glyph.text && before.min(after) < 0.0)
            .map(|(_, mark)| mark.to_string());
        let is_mark = glyph.text.chars().all(is_combining_mark) && glyph.right - glyph.left < glyph.size / 10.0;
        match (
            accent.or_else(|| is_mark.then(|| glyph.text.clone())),
            letters.last_mut(),
        ) {
            (Some(mark), Some(letter)) if before <= after || !is_right_to_left_or_accent(&glyph, letter) => {
                letter.text += &mark
            }
            (Some(mark), _) => waiting += &mark,
            (None, Some(letter)) if is_duplicate(letter, &glyph) && glyph.right - glyph.left > glyph.size / 5.0 => {}
            (None, _) => {
                glyph.text += &std::mem::take(&mut waiting);
                letters.push(glyph);
            }
        }
    }
    letters
}

/// Returns whether a mark may belong to the next letter. In left-to-right scripts a combining mark always follows its
/// letter, though it is drawn from where the next one starts.
fn is_right_to_left_or_accent(mark: &Glyph, before: &Glyph) -> bool {
    !mark.text.starts_with(is_combining_mark)
        || before
            .text
            .starts_with(|c: char| is_right_to_left(c) || !c.is_alphabetic())
}

fn item(glyphs: &[Glyph], page: u32, styled: &[&TextItem]) -> Option<TextItem> {
    let inked = Vec::from_iter(glyphs.iter().filter(|glyph| !glyph.text.trim().is_empty()));
    let (first, last) = (inked.first()?, inked.last()?);
    let size = inked.iter().map(|glyph| glyph.size).fold(0.0, f64::max);
    let mut baselines = Vec::from_iter(
        inked
            .iter()
            .filter(|glyph| glyph.size > size * 0.9)
            .map(|glyph| glyph.baseline),
    );
    baselines.sort_by(f64::total_cmp);
    let baseline = *baselines.get(baselines.len().checked_sub(1)? / 2)?;

    let on_line = Vec::from_iter(
        styled
            .iter()
            .filter(|item| (f64::from(item.y) - baseline).abs() < size / 4.0),
    );
    let style_of = |glyph: &Glyph| {
        on_line
            .iter()
            .find(|item| (item.x..item.x + item.width).contains(&(((glyph.left + glyph.right) / 2.0) as f32)))
    };
    let (mut cells, mut end) = (Vec::<(String, bool)>::new(), first.left);
    for glyph in glyphs {
        let (rise, is_struck) = (
            (glyph.baseline - baseline) / size,
            style_of(glyph).is_some_and(|item| item.is_strikeout),
        );
        let position = match rise {
            0.25.. => Position::Raised,
            0.12.. if glyph.size < size * 0.9 => Position::Raised,
            ..-0.07 if glyph.size < size * 0.9 => Position::Lowered,
            _ => Position::Level,
        };
        cells.extend((glyph.left - end > size * SPACE).then(|| (" ".to_owned(), is_struck)));
        cells.push((
            RunStyle {
                position,
                ..RunStyle::default()
            }
            .show(&glyph.text),
            is_struck,
        ));
        end = end.max(glyph.right);
    }
    let cells = in_reading_order(cells);
    let stretches = cells.chunk_by(|one, next| one.1 == next.1).map(|stretch| {
        let text = String::from_iter(stretch.iter().map(|(text, _)| text.as_str()));
        if stretch[0].1 && !text.trim().is_empty() {
            text.replacen(text.trim(), &format!("<s>{}</s>", text.trim()), 1)
        } else {
            text
        }
    });
    let text = run::finish(&String::from_iter(stretches));
    let (sine, cosine) = f64::from(first.angle).to_radians().sin_cos();
    Some(TextItem {
        text: Vec::from_iter(text.split_whitespace()).join(" ").nfc().collect(),
        x: (first.left * cosine - baseline * sine) as f32,
        y: (first.left * sine + baseline * cosine) as f32,
        width: if first.angle == 0 {
            last.right - first.left
        } else {
            size
        } as f32,
        height: size as f32,
        rotation: first.angle as f32,
        advance_known: true,
        font: String::new(),
        font_tag: String::new(),
        legacy_symbol_rewrite: false,
        font_size: size as f32,
        page,
        is_bold: inked
            .iter()
            .all(|glyph| style_of(glyph).is_some_and(|item| item.is_bold)),
        is_italic: false,
        font_weight: None,
        bold_source: None,
        fixed_pitch: None,
        fill_color: None,
        stroke_color: None,
        render_mode: None,
        is_underline: false,
        is_strikeout: false,
        layout_strikeout: false,
        item_type: ItemType::Text,
        mcid: None,
        baseline_shift: 0.0,
    })
}

/// Reorders text from visual to reading order. Arabic and Hebrew are read from the right, but numbers and Latin words
/// among them from the left.
fn in_reading_order(mut cells: Vec<(String, bool)>) -> Vec<(String, bool)> {
    let letters = || {
        cells
            .iter()
            .flat_map(|(text, _)| text.chars())
            .filter(|c| c.is_alphabetic())
    };
    let right_to_left = letters().filter(|c| is_right_to_left(*c)).count();
    if right_to_left == 0 {
        return cells;
    }
    let starts_on_right = right_to_left * 2 >= letters().count();
    if starts_on_right {
        cells.reverse();
    }
    // Treat Arabic letters as Hebrew, since the bidi algorithm would split a date or a price after an Arabic letter.
    let kind = |(text, _): &(String, bool)| {
        text.chars()
            .next()
            .map_or(' ', |c| if is_right_to_left(c) { 'א' } else { c })
    };
    let outline = String::from_iter(cells.iter().map(kind));
    let base = if starts_on_right { Level::rtl() } else { Level::ltr() };
    let mut levels = ParagraphBidiInfo::new(&outline, Some(base)).reordered_levels_per_char(0..outline.len());
    if starts_on_right {
        cells.reverse();
        levels.reverse();
    }
    let mut ordered = Vec::from_iter(
        BidiInfo::reorder_visual(&levels)
            .into_iter()
            .map(|index| cells[index].clone()),
    );
    // A file may give a bracket as it is drawn, which is the mirror image of the one that was written.
    for [open, close] in [["(", ")"], ["[", "]"]] {
        let mut brackets = ordered
            .iter_mut()
            .map(|(text, _)| text)
            .filter(|text| *text == open || *text == close)
            .peekable();
        if brackets.peek().is_some_and(|first| *first == close) {
            brackets.for_each(|text| *text = if text == open { close } else { open }.to_owned());
        }
    }
    ordered
}
