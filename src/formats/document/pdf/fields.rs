//! Adds the values of a PDF form's fields as text. A tick is only a drawing, and a value may not be drawn at all.

use hayro_interpret::{
    hayro_syntax::{
        object::{self, Array, Dict, Name},
        page::Page,
    },
    kurbo::{Affine, Rect},
};

use super::glyph::{Glyph, stated_text};
use crate::formats::document::run::tick_box;

const NOT_SHOWN: u32 = 2 | 32;
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;
/// A field inherits missing keys from its parents. They are followed at most this deep, which also ends a cycle.
const MAX_DEPTH: usize = 8;
const DEFAULT_FONT_SIZE: f64 = 10.0;

/// Adds field values to `drawn`, the glyphs of the page's annotations. Returns whether any field shows something.
pub fn complete(page: &Page<'_>, transform: Affine, drawn: &mut Vec<Glyph>) -> bool {
    let Some(annotations) = page.raw().get::<Array<'_>>(b"Annots") else {
        return false;
    };
    let mut shows_any = false;
    for widget in annotations.filter_iter::<Dict<'_>>() {
        let Some(place) = widget.get::<object::Rect>(b"Rect") else {
            continue;
        };
        let place = transform.transform_rect_bbox(Rect::new(place.x0, place.y0, place.x1, place.y1));
        let ancestors =
            || std::iter::successors(Some(widget.clone()), |field| field.get::<Dict<'_>>(b"Parent")).take(MAX_DEPTH);
        let kind = ancestors().find_map(|field| field.get::<Name<'_>>(b"FT"));
        let flags = ancestors().find_map(|field| field.get::<u32>(b"Ff"));
        if widget.get::<u32>(b"F").unwrap_or(0) & NOT_SHOWN != 0 || flags.unwrap_or(0) & (PASSWORD | PUSH_BUTTON) != 0 {
            continue;
        }
        let is_inside = |glyph: &Glyph| place.contains(glyph.body.center());
        let text = match kind.as_deref() {
            Some(b"Btn") => {
                drawn.retain(|glyph| !is_inside(glyph));
                let state = widget
                    .get::<Name<'_>>(b"AS")
                    .or_else(|| ancestors().find_map(|field| field.get::<Name<'_>>(b"V")));
                Some(tick_box(state.is_some_and(|state| &*state != b"Off")).to_owned())
            }
            Some(b"Tx" | b"Ch") if !drawn.iter().any(is_inside) => {
                ancestors().find_map(|field| stated_text(&field, b"V"))
            }
            _ => None,
        };
        shows_any |=
            kind.as_deref().is_some_and(|kind| kind != b"Sig") && (text.is_some() || drawn.iter().any(is_inside));
        drawn.extend(text.map(|text| {
            let right = place
                .x1
                .min(place.x0 + DEFAULT_FONT_SIZE * text.chars().count() as f64 / 2.0);
            let baseline = place.center().y - DEFAULT_FONT_SIZE / 3.0;
            Glyph {
                text: text.replace(char::is_control, " "),
                angle: 0,
                left: place.x0,
                right,
                baseline,
                size: DEFAULT_FONT_SIZE,
                body: place,
            }
        }));
    }
    shows_any
}
