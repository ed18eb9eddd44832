//! Rewrites an `.odt` file so that its plain text says all that a word processor shows, and nothing else.

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use super::{
    omissions::Omissions,
    run::{MarginLines, Position, RunStyle, tick_box},
    symbols::Font,
    xml::{self, attribute, child, descendants, name, path},
};
use crate::{
    formats::{
        archive::Archive,
        error::{damaged, needs_password},
    },
    model::validation::ValidationError,
};

const TEXT: &str = "urn:oasis:names:tc:opendocument:xmlns:text:1.0";
/// Style inheritance is followed at most this deep, which also ends a cycle.
const MAX_STYLE_DEPTH: usize = 32;

pub fn flatten(bytes: &[u8], omissions: &mut Omissions) -> Result<Vec<u8>, ValidationError> {
    let mut archive = Archive::open(bytes)?;
    if archive
        .text("META-INF/manifest.xml")?
        .is_some_and(|manifest| manifest.contains("encryption-data"))
    {
        return Err(needs_password());
    }
    let (source, shared) = (
        archive.text("content.xml")?.ok_or_else(damaged)?,
        archive.text("styles.xml")?,
    );
    let (document, shared) = (xml::parse(&source)?, shared.as_deref().map(xml::parse).transpose()?);
    let (root, shared) = (
        document.root_element(),
        shared.as_ref().map(|shared| shared.root_element()),
    );
    let (mut headers, mut footers) = (MarginLines::default(), MarginLines::default());
    if let Some(shared) = shared {
        let mut unreported = Omissions::default();
        let mut rewriter = Rewriter::new(&[shared], &mut unreported);
        for margin in pages_in_use(root, shared).flat_map(|page| page.children()) {
            let lines = if name(margin).starts_with("header") {
                &mut headers
            } else {
                &mut footers
            };
            if attribute(margin, "display") != Some("false") {
                let plain = xml::with_content(shared, &rewriter.content(margin, RunStyle::default()));
                collect_lines(xml::parse(&plain)?.root_element(), lines);
            }
        }
    }
    let paragraphs =
        |lines: &MarginLines| String::from_iter(lines.iter().map(|line| xml::element(TEXT, "p", &xml::text(line))));
    let (body, text) = child(root, "body")
        .zip(path(root, &["body", "text"]))
        .ok_or_else(damaged)?;
    let content =
        Rewriter::new(&Vec::from_iter(shared.into_iter().chain([root])), omissions).content(text, RunStyle::default());
    let text = xml::with_content(text, &[paragraphs(&headers), content, paragraphs(&footers)].concat());
    let copy = |node: Node<'_, '_>| {
        if node == body {
            xml::with_content(body, &text)
        } else {
            source[node.range()].to_owned()
        }
    };
    archive.with_parts(HashMap::from([(
        "content.xml".to_owned(),
        xml::with_content(root, &xml::content(root, copy)),
    )]))
}

/// Returns the page styles in use: the first, those that a paragraph or a table switches to, and their successors.
fn pages_in_use<'a, 'i>(content: Node<'_, '_>, shared: Node<'a, 'i>) -> impl Iterator<Item = Node<'a, 'i>> {
    let page_styles_of = |root: Node<'_, '_>| {
        Vec::from_iter(
            descendants(root, "style").filter_map(|style| attribute(style, "master-page-name").map(str::to_owned)),
        )
    };
    let mut used: HashSet<String> = [page_styles_of(content), page_styles_of(shared)]
        .into_iter()
        .flatten()
        .collect();
    used.extend(
        descendants(shared, "master-page")
            .take(1)
            .filter_map(|page| attribute(page, "name"))
            .map(str::to_owned),
    );
    let is_among =
        |page: &Node<'_, '_>, used: &HashSet<String>| attribute(*page, "name").is_some_and(|name| used.contains(name));
    let following = descendants(shared, "master-page").filter(|page| is_among(page, &used));
    let following = Vec::from_iter(
        following
            .filter_map(|page| attribute(page, "next-style-name"))
            .map(str::to_owned),
    );
    used.extend(following);
    descendants(shared, "master-page").filter(move |page| is_among(page, &used))
}

fn collect_lines(margin: Node<'_, '_>, lines: &mut MarginLines) {
    let is_paragraph = |node: &Node<'_, '_>| matches!(name(*node), "p" | "h");
    for paragraph in margin.descendants().filter(is_paragraph) {
        let own = paragraph
            .descendants()
            .filter(|node| node.ancestors().find(is_paragraph) == Some(paragraph));
        let line = String::from_iter(own.filter_map(|node| match name(node) {
            "s" | "tab" | "line-break" => Some(" "),
            _ if node.is_text() => node.text(),
            _ => None,
        }));
        lines.add(&line, descendants(paragraph, "page-number").next().is_some());
    }
}

struct Rewriter<'r> {
    /// The styles, keyed by family and name.
    styles: HashMap<(&'r str, &'r str), Node<'r, 'r>>,
    fonts: HashMap<&'r str, Font>,
    form_controls: HashMap<&'r str, Node<'r, 'r>>,
    omissions: &'r mut Omissions,
    /// Newer files keep deleted text in its place, between two marks.
    is_in_deletion: bool,
    deletions: HashSet<&'r str>,
}

impl<'r> Rewriter<'r> {
    /// Indexes the styles, fonts and controls of `parts`. A later part's styles override an earlier one's.
    fn new(parts: &[Node<'r, 'r>], omissions: &'r mut Omissions) -> Self {
        let all = |wanted| parts.iter().flat_map(move |part| descendants(*part, wanted));
        let key = |style| Some(((attribute(style, "family")?, attribute(style, "name")?), style));
        let font = |face| Some((attribute(face, "name")?, Font::named(attribute(face, "font-family")?)));
        let controls = all("forms").flat_map(|forms| forms.descendants());
        let deletions = all("changed-region").filter(|region| child(*region, "deletion").is_some());
        Self {
            styles: all("style").filter_map(key).collect(),
            fonts: all("font-face").filter_map(font).collect(),
            form_controls: controls
                .filter_map(|control| Some((attribute(control, "id")?, control)))
                .collect(),
            deletions: deletions.filter_map(|region| attribute(region, "id")).collect(),
            omissions,
            is_in_deletion: false,
        }
    }

    fn style_of(&self, node: Node<'_, '_>, family: &str, outer: RunStyle) -> RunStyle {
        let find = |name: Option<&str>| self.styles.get(&(family, name?)).copied();
        let text_property = |key: &str| {
            std::iter::successors(find(attribute(node, "style-name")), |style| {
                find(attribute(*style, "parent-style-name"))
            })
            .take(MAX_STYLE_DEPTH)
            .find_map(|style| attribute(child(style, "text-properties")?, key))
        };
        let position = text_property("text-position").map(|position| match position.split([' ', '%']).next() {
            Some("super") => Position::Raised,
            Some("sub") => Position::Lowered,
            percent => match percent.and_then(|percent| percent.parse::<f32>().ok()) {
                Some(10.0..) => Position::Raised,
                Some(..=-5.0) => Position::Lowered,
                _ => Position::Level,
            },
        });
        let font = text_property("font-name").map(|name| self.fonts.get(name).copied().unwrap_or(Font::named(name)));
        RunStyle {
            is_hidden: text_property("display").map_or(outer.is_hidden, |display| display == "none"),
            position: position.unwrap_or(outer.position),
            font: font
                .or(text_property("font-family").map(Font::named))
                .unwrap_or(outer.font),
            lift: 0,
        }
    }

    fn content(&mut self, parent: Node<'_, '_>, style: RunStyle) -> String {
        let rewrite = |node: Node<'_, '_>| match node.text() {
            Some(text) if node.is_text() => self.text(text, style),
            _ if node.is_element() => self.element(node, style),
            _ => String::new(),
        };
        parent.children().map(rewrite).collect()
    }

    fn text(&mut self, written: &str, style: RunStyle) -> String {
        self.omissions.hidden_text |= style.is_hidden && !written.trim().is_empty();
        if self.is_in_deletion {
            String::new()
        } else {
            xml::text(&style.show(written))
        }
    }

    fn element(&mut self, node: Node<'_, '_>, outer: RunStyle) -> String {
        let is_hidden = |node: Node<'_, '_>| attribute(node, "is-hidden") == Some("true");
        match name(node) {
            "annotation" => self.omissions.comments = true,
            "tracked-changes" => self.omissions.tracked_changes |= node.first_element_child().is_some(),
            mark @ ("change-start" | "change-end") => {
                if attribute(node, "change-id").is_some_and(|id| self.deletions.contains(id)) {
                    self.is_in_deletion = mark == "change-start";
                }
            }
            "section" if attribute(node, "display") == Some("none") || is_hidden(node) || is_always_hidden(node) => {
                self.omissions.hidden_text = true
            }
            "hidden-text" if is_hidden(node) => self.omissions.hidden_text = true,
            "p" | "h" if descendants(node, "hidden-paragraph").any(is_hidden) => self.omissions.hidden_text = true,
            "control" => {
                let control = attribute(node, "control").and_then(|id| self.form_controls.get(id));
                return self.text(
                    &control.map(|control| form_control(*control)).unwrap_or_default(),
                    outer,
                );
            }
            "fieldmark" => return self.text(word_form_field(node).unwrap_or_default(), outer),
            "note-citation" => return xml::with_content(node, &xml::text(node.text().unwrap_or_default())),
            other => {
                self.omissions.pictures |= other == "image";
                self.omissions.embedded_files |= other == "object-ole";
                let style = match other {
                    "p" | "h" => self.style_of(
                        node,
                        "paragraph",
                        RunStyle {
                            is_hidden: outer.is_hidden,
                            ..RunStyle::default()
                        },
                    ),
                    "span" => self.style_of(node, "text", outer),
                    _ => outer,
                };
                let starts_deleted = self.is_in_deletion;
                let content = self.content(node, style);
                // A paragraph or a list item with nothing left in it would still take a number.
                let is_emptied = match other {
                    "p" | "h" => (style.is_hidden || starts_deleted || self.is_in_deletion) && !has_text(&content),
                    "list-item" => {
                        content.trim().is_empty()
                            || (!has_text(&content) && node.descendants().any(|node| node.is_text()))
                    }
                    _ => false,
                };
                let ends_deleted = self.is_in_deletion || style.is_hidden || other == "list-item";
                if !(is_emptied && ends_deleted) {
                    return xml::with_content(node, &content);
                }
            }
        }
        String::new()
    }
}

fn is_always_hidden(section: Node<'_, '_>) -> bool {
    attribute(section, "display") == Some("condition")
        && attribute(section, "condition").is_some_and(|condition| ["ooow:1", "ooow:TRUE"].contains(&condition))
}

fn has_text(inner_xml: &str) -> bool {
    inner_xml
        .split('>')
        .any(|after_tag| !after_tag.split('<').next().unwrap_or_default().trim().is_empty())
}

fn form_control(control: Node<'_, '_>) -> String {
    let is_ticked = attribute(control, "current-state") == Some("checked")
        || attribute(control, "current-selected") == Some("true");
    match name(control) {
        "checkbox" | "radio" => format!(
            "{} {}",
            tick_box(is_ticked),
            attribute(control, "label").unwrap_or_default()
        ),
        "listbox" => {
            let chosen = control
                .children()
                .filter(|option| attribute(*option, "current-selected") == Some("true"));
            Vec::from_iter(chosen.filter_map(|option| attribute(option, "label"))).join(", ")
        }
        "password" | "hidden" => String::new(),
        _ => attribute(control, "current-value")
            .or(attribute(control, "label"))
            .unwrap_or_default()
            .to_owned(),
    }
}

/// Returns the text shown by a tick box or a drop-down that came from a Word file.
fn word_form_field<'a>(field: Node<'a, '_>) -> Option<&'a str> {
    let values = |key: &'static str| {
        field
            .children()
            .filter(move |entry| attribute(*entry, "name") == Some(key))
            .filter_map(|entry| attribute(entry, "value"))
    };
    if attribute(field, "type")?.ends_with("FORMCHECKBOX") {
        return Some(tick_box(values("Checkbox_Checked").any(|state| state == "true")));
    }
    values("Dropdown_ListEntry").nth(
        values("Dropdown_Selected")
            .find_map(|index| index.parse().ok())
            .unwrap_or(0),
    )
}
