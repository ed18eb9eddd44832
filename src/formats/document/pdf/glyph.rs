//! One glyph on a PDF page, and the text that a PDF file states for it.

use hayro_interpret::{hayro_syntax::object::Dict, kurbo::Rect};

#[derive(Clone)]
pub struct Glyph {
    pub text: String,
    /// The rotation of the glyph's line, in degrees. The other measures are along and across that line, in points.
    pub angle: i32,
    pub left: f64,
    pub right: f64,
    pub baseline: f64,
    pub size: f64,
    /// The area of the page that a lower-case letter would fill at this position.
    pub body: Rect,
}

/// Decodes a string in a PDF dictionary. It is Unicode if it starts with a byte-order mark.
pub fn stated_text(table: &Dict<'_>, key: &[u8]) -> Option<String> {
    let text = table.get::<hayro_interpret::hayro_syntax::object::String<'_>>(key)?;
    Some(encoding_rs::WINDOWS_1252.decode(text.as_bytes()).0.into_owned())
}
