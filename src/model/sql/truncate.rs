//! Truncation of the long values of a row that is too large to return whole.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::cell::Cell;

/// The marker that ends each truncated value.
pub const MARK: &str = "…[cut]";
/// A value of up to this many bytes is never truncated, however many columns share the budget.
const MIN_KEPT_BYTES: usize = 64;

/// Returns how many bytes each value may keep so that values of these lengths fit in `room`. Short values stay whole
/// and leave more for the others.
pub fn share(lengths: impl Iterator<Item = usize>, mut room: usize) -> usize {
    let mut lengths = Vec::from_iter(lengths);
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let even_share = room / (lengths.len() - index);
        if *length > even_share {
            return even_share.max(MIN_KEPT_BYTES);
        }
        room -= length;
    }
    usize::MAX
}

/// Truncates text to fit `max_bytes`, including the marker that is appended.
pub fn text(start: &[u8], max_bytes: usize) -> Cell {
    let start = start.strip_suffix(MARK.as_bytes()).unwrap_or(start);
    let kept = String::from_utf8_lossy(&start[..start.len().min(max_bytes.saturating_sub(MARK.len()))]);
    Cell::Text([kept.trim_end_matches('\u{fffd}'), MARK].concat().into())
}

/// Truncates binary data. The result is base64 text, since only text can carry the marker.
pub fn bytes(start: &[u8], max_bytes: usize) -> Cell {
    text(
        BASE64_STANDARD
            .encode(&start[..start.len().min(max_bytes) / 3 * 3])
            .as_bytes(),
        max_bytes,
    )
}

pub fn is_marked(cell: &Cell) -> bool {
    matches!(cell, Cell::Text(text) if text.ends_with(MARK.as_bytes()))
}

/// Truncates a row's long values to fit in `room` bytes, and returns whether any was truncated. A list loses its last
/// members and ends with the marker.
pub fn row(cells: &mut [Cell], room: usize) -> bool {
    let (max_bytes, mut has_cut) = (share(cells.iter().map(Cell::least_size), room), false);
    for cell in cells.iter_mut().filter(|cell| cell.least_size() > max_bytes) {
        has_cut = true;
        match cell {
            Cell::Text(start) | Cell::Json(start) => *cell = text(start, max_bytes),
            Cell::Bytes(start) => *cell = bytes(start, max_bytes),
            Cell::List(members) => {
                let mut size = 0;
                members.retain(|member| {
                    size += member.least_size().max(1);
                    size + MARK.len() <= max_bytes && !is_marked(member)
                });
                members.push(Cell::Text(MARK.into()));
            }
            Cell::Null | Cell::Integer(_) | Cell::Float(_) | Cell::Flag(_) => {}
        }
    }
    has_cut
}
