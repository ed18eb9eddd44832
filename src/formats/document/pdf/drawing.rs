//! Records each glyph that a PDF page draws, by interpreting the page as a viewer does.

use std::collections::HashMap;

use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, RenderContent, SoftMask, TransformExt,
    font::{self, GlyphRun},
    hayro_cmap::BfString,
    hayro_syntax::{object::Dict, page::Page},
    interpret_page,
    kurbo::{Affine, BezPath, Point, Rect, Shape},
};
use unicode_normalization::UnicodeNormalization;

use super::{
    fields,
    glyph::{Glyph, stated_text},
    visibility::Visibility,
};
use crate::formats::document::symbols::Font;

/// Glyphs are measured in thousandths of their size.
const UNITS: f64 = 1000.0;
/// A picture that covers this share of its page may well hold text.
const LARGE_PICTURE: f64 = 0.2;

/// Everything that one page draws.
#[derive(Default)]
pub struct Drawing {
    pub glyphs: Vec<Glyph>,
    /// The bounds of each shape, which are used to detect ruled tables.
    pub shapes: Vec<Rect>,
    pub has_pictures: bool,
    pub has_large_picture: bool,
    pub has_hidden_text: bool,
    pub has_fields: bool,
    /// Whether some symbols were guessed, because the file does not say which font they come from.
    pub has_guesses: bool,
}

#[derive(Default)]
struct Recorder {
    drawing: Drawing,
    page: Rect,
    visibility: Visibility,
    /// The invisible glyphs. Text recognition (OCR) lays such glyphs over a scan.
    unseen: Vec<Glyph>,
    /// For each open marked-content sequence, the index of its first glyph and its `ActualText`.
    marks: Vec<(usize, Option<String>)>,
    fonts: HashMap<u128, String>,
}

pub fn draw<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Drawing {
    let ((width, height), transform) = (page.render_dimensions(), page.initial_transform(false).to_kurbo());
    let mut recorder = Recorder {
        page: Rect::new(0.0, 0.0, width.into(), height.into()),
        ..Recorder::default()
    };
    let mut record = |render_content| {
        let settings = InterpreterSettings {
            render_content,
            ..InterpreterSettings::default()
        };
        interpret_page(
            page,
            &mut Context::new(transform, recorder.page, cache, page.xref(), settings),
            &mut recorder,
        );
        std::mem::take(&mut recorder.drawing.glyphs)
    };
    let (mut glyphs, mut added) = (record(RenderContent::PAGE), record(RenderContent::ANNOTATIONS));
    let has_fields = fields::complete(page, transform, &mut added);
    glyphs.append(&mut added);
    let Recorder {
        mut drawing,
        mut unseen,
        ..
    } = recorder;
    // Some scanners cut a page into many strips, so it is enough that a page has nothing but pictures.
    if drawing.has_large_picture || (drawing.has_pictures && glyphs.is_empty()) {
        glyphs.append(&mut unseen);
    }
    drawing.has_hidden_text |= unseen.iter().any(|glyph| !glyph.text.trim().is_empty());
    Drawing {
        glyphs,
        has_fields,
        ..drawing
    }
}

/// Maps a character of the OpenSymbol font to its likelier meaning. LibreOffice draws both Symbol and Wingdings with
/// that font, and keeps their codes.
fn in_open_symbol(written: char) -> Option<char> {
    let code = if ('\u{f020}'..='\u{f0ff}').contains(&written) {
        char::from(written as u8)
    } else {
        written
    };
    match code {
        '¨' | 'û'..='þ' => Some(Font::named("wingdings").draws(written)),
        'A'..='Z' | 'a'..='z' | '£' | '¥' | '³' | '´' | '¸' | '¹' | '»' => {
            Some(Font::named("symbol").draws(written))
        }
        _ => None,
    }
}

fn text_of(glyph: &font::Glyph<'_>, font_name: &str, has_guesses: &mut bool) -> String {
    let written = match (glyph.as_unicode(), glyph) {
        (Some(BfString::Char(c)), _) if !c.is_control() => c.to_string(),
        (Some(BfString::String(text)), _) => text.replace(char::is_control, " "),
        (_, font::Glyph::Outline(shape)) if shape.outline().is_empty() => " ".to_owned(),
        _ => "\u{fffd}".to_owned(),
    };
    let draws = |c: char| match c {
        _ if font_name.contains("opensymbol")
            && let Some(symbol) = in_open_symbol(c) =>
        {
            *has_guesses = true;
            symbol.to_string()
        }
        _ if font_name.contains("wingdings") => Font::named(if font_name.contains('2') {
            "wingdings 2"
        } else {
            "wingdings"
        })
        .draws(c)
        .to_string(),
        '\u{f020}'..='\u{f0ff}' => Font::named(if font_name.contains("symbol") { "symbol" } else { "" })
            .draws(c)
            .to_string(),
        // Ligatures and the joined forms of Arabic letters stand for plain letters.
        '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => c.nfkc().collect(),
        _ => c.to_string(),
    };
    written.chars().map(draws).collect()
}

impl<'a> Device<'a> for Recorder {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        for glyph in run.glyphs() {
            let transform = props.transform * glyph.transform();
            let (advance, font_name) = match &**glyph {
                font::Glyph::Outline(outline) => {
                    let name = || {
                        outline
                            .font_data()
                            .and_then(|font| font.postscript_name)
                            .unwrap_or_default()
                            .to_lowercase()
                    };
                    (
                        outline.advance_width(),
                        self.fonts
                            .entry(outline.identifier().font_key())
                            .or_insert_with(name)
                            .as_str(),
                    )
                }
                font::Glyph::Type3(drawn) => (drawn.advance_width(), ""),
            };
            let (origin, up) = (
                transform * Point::ZERO,
                transform * Point::new(0.0, UNITS) - transform * Point::ZERO,
            );
            let along = transform * Point::new(UNITS, 0.0) - origin;
            // A mirrored glyph runs backwards along an upright line.
            let angle = (if along.cross(up) < 0.0 && up.y > 0.0 {
                -along
            } else {
                along
            })
            .atan2()
            .to_degrees();
            // A scan is often a little askew.
            let angle = (angle / 15.0).round() * 15.0;
            let level = Affine::rotate(-angle.to_radians()) * transform;
            let (start, end) = (
                level * Point::ZERO,
                level * Point::new(advance.map_or(UNITS / 2.0, f64::from), 0.0),
            );
            let size = (level * Point::new(0.0, UNITS) - start).y.abs();
            if self.page.inflate(size, size).contains(origin) && size.is_normal() {
                let width = advance.map_or(UNITS / 2.0, f64::from);
                let body =
                    transform.transform_rect_bbox(Rect::new(width * 0.2, UNITS * 0.05, width * 0.8, UNITS * 0.45));
                let text = text_of(glyph, font_name, &mut self.drawing.has_guesses);
                let list = if self.visibility.shows(body, &props, mode) {
                    &mut self.drawing.glyphs
                } else {
                    &mut self.unseen
                };
                list.push(Glyph {
                    text,
                    body,
                    angle: (angle as i32).rem_euclid(360),
                    left: start.x.min(end.x),
                    right: start.x.max(end.x),
                    baseline: start.y,
                    size,
                });
            }
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties.and_then(|properties| stated_text(properties, b"ActualText"));
        self.marks.push((self.drawing.glyphs.len(), text));
    }

    /// Replaces the marked glyphs with their `ActualText`. Indic scripts draw letters in a different order than they
    /// are written, so the file states each syllable.
    fn end_marked_content(&mut self) {
        let Some((start, Some(text))) = self.marks.pop() else {
            return;
        };
        let start = start.min(self.drawing.glyphs.len());
        let joined = self.drawing.glyphs.drain(start..).reduce(|all, next| Glyph {
            left: all.left.min(next.left),
            right: all.right.max(next.right),
            ..all
        });
        self.drawing
            .glyphs
            .extend(joined.map(|joined| Glyph { text, ..joined }));
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.visibility
            .note_picture(props.transform, image.width(), image.height());
        self.drawing.has_pictures = true;
        self.drawing.has_large_picture |=
            props.transform.determinant().abs() * f64::from(image.width()) * f64::from(image.height())
                > self.page.area() * LARGE_PICTURE;
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        self.drawing
            .shapes
            .push(props.transform.transform_rect_bbox(path.bounding_box()));
        if let Some(covered) = self.visibility.note_shape(path, &props, mode) {
            // Covered glyphs are emptied and not removed, since `marks` holds indexes into the list.
            for glyph in self
                .drawing
                .glyphs
                .iter_mut()
                .filter(|glyph| covered.contains_rect(glyph.body))
            {
                self.drawing.has_hidden_text |= !std::mem::take(&mut glyph.text).trim().is_empty();
            }
        }
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.visibility.push_clip(&clip.path);
    }

    fn pop_clip(&mut self) {
        self.visibility.pop_clip();
    }

    fn push_transparency_group(
        &mut self,
        opacity: f32,
        mask: Option<SoftMask<'a>>,
        blend: BlendMode,
        _: bool,
        _: bool,
    ) {
        self.visibility
            .push_group(opacity < 1.0 || mask.is_some() || blend != BlendMode::Normal);
    }

    fn pop_transparency_group(&mut self) {
        self.visibility.pop_group();
    }
}
