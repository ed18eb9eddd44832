//! Decides whether a glyph is visible. It may be clipped, transparent, white on the bare page, or painted over.

use hayro_interpret::{
    BlendMode, DrawMode, DrawProps, Paint,
    kurbo::{Affine, BezPath, Point, Rect, Shape},
};

#[derive(Default)]
pub struct Visibility {
    /// For each open clip, its bounds intersected with the outer clips, and whether all of those are exact rectangles.
    clips: Vec<(Rect, bool)>,
    /// For each open group, whether it lets what lies below show through.
    groups: Vec<bool>,
    /// The areas that a picture or a shape other than a white one has painted.
    painted: Vec<Rect>,
}

fn colour(props: &DrawProps<'_>) -> Option<[u8; 4]> {
    if let Paint::Color(colour) = &props.paint {
        Some(colour.to_rgba().to_rgba8())
    } else {
        None
    }
}

fn is_white(props: &DrawProps<'_>) -> bool {
    props.blend_mode == BlendMode::Normal && matches!(colour(props), Some([250..=255, 250..=255, 250..=255, _]))
}

fn fills_its_bounds(path: &BezPath) -> bool {
    let mut closed = path.clone();
    closed.close_path();
    path.elements().len() <= 6 && closed.area().abs() > path.bounding_box().area() * 0.99
}

impl Visibility {
    pub fn push_clip(&mut self, path: &BezPath) {
        let (bounds, is_exact) = (path.bounding_box(), !path.is_empty() && fills_its_bounds(path));
        self.clips.push(self.clips.last().map_or((bounds, is_exact), |outer| {
            (outer.0.intersect(bounds), outer.1 && is_exact)
        }));
    }

    pub fn pop_clip(&mut self) {
        self.clips.pop();
    }

    pub fn push_group(&mut self, is_see_through: bool) {
        self.groups.push(is_see_through);
    }

    pub fn pop_group(&mut self) {
        self.groups.pop();
    }

    pub fn note_picture(&mut self, transform: Affine, width: u32, height: u32) {
        self.painted
            .push(transform.transform_rect_bbox(Rect::new(0.0, 0.0, width.into(), height.into())));
    }

    /// Records a shape, and returns the area that it hides, as a black bar over a name does.
    pub fn note_shape(&mut self, path: &BezPath, props: &DrawProps<'_>, mode: &DrawMode) -> Option<Rect> {
        let path = props.transform * path;
        let (bounds, (clip, is_exact)) = (
            path.bounding_box(),
            self.clips.last().copied().unwrap_or((path.bounding_box(), true)),
        );
        let thickness = if let DrawMode::Stroke(stroke) = mode {
            f64::from(stroke.line_width) * props.transform.determinant().abs().sqrt()
        } else {
            0.0
        };
        if !is_white(props) {
            self.painted.push(bounds.inflate(thickness, thickness));
        }
        let is_opaque = matches!(colour(props), Some([.., 255]))
            && props.blend_mode == BlendMode::Normal
            && props.soft_mask.is_none()
            && !self.groups.contains(&true);
        let is_filled = matches!(mode, DrawMode::Fill(_) | DrawMode::FillAndStroke(..));
        (is_filled && is_opaque && is_exact && !path.is_empty() && fills_its_bounds(&path))
            .then(|| bounds.intersect(clip))
    }

    /// Returns whether a glyph is visible. `body` is the part of the glyph that most letters fill.
    pub fn shows(&self, body: Rect, props: &DrawProps<'_>, mode: &DrawMode) -> bool {
        let is_on_paint = |point: Point| self.painted.iter().rev().any(|area| area.contains(point));
        let is_inkless = matches!(colour(props), Some([.., 0]))
            || (matches!(mode, DrawMode::Fill(_)) && is_white(props) && !is_on_paint(body.center()));
        !matches!(mode, DrawMode::Invisible)
            && !is_inkless
            && self.clips.last().is_none_or(|(clip, _)| clip.overlaps(body))
    }
}
