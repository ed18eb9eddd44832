//! The URIs of a skill's files and folders: `skill://NAME/PATH`.

use percent_encoding::percent_decode_str;

use super::path::MANIFEST;
use crate::model::text::uri::encode_component;

const START: &str = "skill://";

/// Returns the URI of a file or a folder. The empty path stands for the skill's own folder.
pub fn of(name: &str, path: &str) -> String {
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    segments.fold(format!("{START}{name}"), |uri, segment| {
        format!("{uri}/{}", encode_component(segment))
    })
}

/// Returns the URI by which a skill itself is known.
pub fn of_manifest(name: &str) -> String {
    of(name, MANIFEST)
}

/// Splits a URI into a skill's name and a decoded path. Returns `None` for any other scheme.
pub fn parse(uri: &str) -> Option<(&str, String)> {
    let (_, rest) = uri
        .split_at_checked(START.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(START))?;
    let (name, path) = rest.split_once('/').unwrap_or((rest, ""));
    Some((name, percent_decode_str(path).decode_utf8().ok()?.into_owned()))
}
