//! Rewrites a `.docx` file so that its plain runs say all that Word shows, and nothing else.

use std::collections::HashMap;

use roxmltree::Node;

use super::{
    omissions::Omissions,
    run::{MarginLines, Position, RunStyle, tick_box},
    symbols::{self, Font},
    xml::{self, attribute, child, descendants, name, path},
};
use crate::{
    formats::{archive::Archive, error::damaged},
    model::validation::ValidationError,
};

const WORD: &str = "http://schemas.openxmlformats.org/wordprocessingml/2006/main";
/// Style inheritance is followed at most this deep, which also ends a cycle.
const MAX_STYLE_DEPTH: usize = 32;

pub fn flatten(bytes: &[u8], omissions: &mut Omissions) -> Result<Vec<u8>, ValidationError> {
    let mut archive = Archive::open(bytes)?;
    let main = archive.main_part("word/document.xml")?;
    let related = archive.relationships(&main)?;
    let part_of = |kind: &str| {
        let stated = related.iter().find(|relationship| relationship.kind == kind);
        stated.map_or_else(|| format!("word/{kind}.xml"), |relationship| relationship.part.clone())
    };
    let styles = archive.text(&part_of("styles"))?;
    let styles = styles.as_deref().map(xml::parse).transpose()?;
    let styles = Styles::of(styles.as_ref().map(|styles| styles.root_element()));
    let settings = archive.text(&part_of("settings"))?.unwrap_or_default();
    let has_even_pages =
        xml::parse(&settings).is_ok_and(|settings| is_on(child(settings.root_element(), "evenAndOddHeaders")));

    let source = archive.text(&main)?.ok_or_else(damaged)?;
    let document = xml::parse(&source)?;
    let body = child(document.root_element(), "body").ok_or_else(damaged)?;
    let (mut headers, mut footers) = (MarginLines::default(), MarginLines::default());
    let mut unread = Vec::from_iter(&related);
    for section in descendants(body, "sectPr") {
        for reference in section.children() {
            let lines = match (name(reference), attribute(reference, "type")) {
                (_, Some("first")) if !is_on(child(section, "titlePg")) => continue,
                (_, Some("even")) if !has_even_pages => continue,
                ("headerReference", _) => &mut headers,
                ("footerReference", _) => &mut footers,
                _ => continue,
            };
            let place = unread
                .iter()
                .position(|related| Some(related.id.as_str()) == attribute(reference, "id"));
            let Some(place) = place else { continue };
            let Some(margin) = archive.text(&unread.swap_remove(place).part)? else {
                continue;
            };
            // Discard the omissions of headers and footers: a logo there is not worth a warning.
            let plain = Rewriter::new(&styles, &mut Omissions::default()).node(xml::parse(&margin)?.root_element());
            collect_lines(xml::parse(&plain)?.root_element(), lines);
        }
    }
    let paragraphs = |lines: &MarginLines| {
        String::from_iter(
            lines
                .iter()
                .map(|line| xml::element(WORD, "p", &xml::element(WORD, "r", &text(line)))),
        )
    };
    let content = Rewriter::new(&styles, omissions).content(body);
    let body = xml::with_content(body, &[paragraphs(&headers), content, paragraphs(&footers)].concat());
    let mut parts = HashMap::from([(main, xml::with_content(document.root_element(), &body))]);
    for part in ["footnotes", "endnotes"].map(part_of) {
        if let Some(notes) = archive.text(&part)? {
            parts.insert(
                part,
                Rewriter::new(&styles, omissions).node(xml::parse(&notes)?.root_element()),
            );
        }
    }
    archive.with_parts(parts)
}

/// Adds each paragraph of a header or footer to `lines`, including those in tables and text boxes.
fn collect_lines(margin: Node<'_, '_>, lines: &mut MarginLines) {
    for paragraph in descendants(margin, "p") {
        let own = paragraph
            .descendants()
            .filter(|node| node.ancestors().find(|node| name(*node) == "p") == Some(paragraph));
        let (mut line, mut has_page_number) = (String::new(), false);
        for node in own {
            match name(node) {
                "t" => line += node.text().unwrap_or_default(),
                "tab" | "ptab" | "br" | "cr" => line.push(' '),
                "instrText" | "fldSimple" => {
                    has_page_number |= attribute(node, "instr")
                        .or(node.text())
                        .is_some_and(|code| code.contains("PAGE"));
                }
                _ => {}
            }
        }
        lines.add(&line, has_page_number);
    }
}

fn value<'a>(node: Option<Node<'a, '_>>) -> Option<&'a str> {
    attribute(node?, "val")
}

fn is_on(switch: Option<Node<'_, '_>>) -> bool {
    switch.is_some() && !matches!(value(switch), Some("0" | "false" | "off"))
}

fn text(plain: &str) -> String {
    if plain.is_empty() {
        String::new()
    } else {
        xml::element(WORD, "t", &xml::text(plain))
    }
}

#[derive(Default)]
struct Styles<'a, 'i> {
    by_id: HashMap<&'a str, Node<'a, 'i>>,
    usual_paragraph: Option<&'a str>,
    defaults: Option<Node<'a, 'i>>,
}

impl<'a, 'i> Styles<'a, 'i> {
    fn of(root: Option<Node<'a, 'i>>) -> Self {
        let Some(root) = root else { return Self::default() };
        let is_default_style = |style: &Node<'_, '_>| {
            attribute(*style, "type") == Some("paragraph") && matches!(attribute(*style, "default"), Some("1" | "true"))
        };
        Self {
            by_id: root
                .children()
                .filter_map(|style| Some((attribute(style, "styleId")?, style)))
                .collect(),
            usual_paragraph: root
                .children()
                .find(is_default_style)
                .and_then(|style| attribute(style, "styleId")),
            defaults: path(root, &["docDefaults", "rPrDefault", "rPr"]),
        }
    }

    /// Returns the run properties of a style and of those that it is based on, the nearest first.
    fn chain(&self, id: Option<&str>) -> Vec<Node<'a, 'i>> {
        let find = |id: Option<&str>| self.by_id.get(id?).copied();
        let styles = std::iter::successors(find(id), |style| find(value(child(*style, "basedOn"))));
        styles
            .take(MAX_STYLE_DEPTH)
            .filter_map(|style| child(style, "rPr"))
            .collect()
    }

    /// Works out the effective formatting from all styles. `own` is the `rPr` of a run, or of the paragraph's mark.
    fn resolve(&self, paragraph: Option<Node<'_, '_>>, own: Option<Node<'_, '_>>) -> RunStyle {
        let paragraph_style = value(paragraph.and_then(|paragraph| path(paragraph, &["pPr", "pStyle"])));
        let of_paragraph = self.chain(paragraph_style.or(self.usual_paragraph));
        let of_run = self.chain(value(own.and_then(|own| child(own, "rStyle"))));
        let table = paragraph.and_then(|paragraph| paragraph.ancestors().find(|node| name(*node) == "tbl"));
        let of_table = self.chain(value(table.and_then(|table| path(table, &["tblPr", "tblStyle"]))));
        let stated = |property: &str, key: &str| {
            let inherited = of_run.iter().chain(&of_paragraph).chain(&self.defaults);
            let direct = own.and_then(|own| attribute(child(own, property)?, key));
            direct.or_else(|| {
                inherited
                    .into_iter()
                    .find_map(|layer| attribute(child(*layer, property)?, key))
            })
        };
        let hides = |chain: &[Node<'_, '_>]| is_on(chain.iter().find_map(|layer| child(*layer, "vanish")));
        RunStyle {
            // In styles `vanish` is a toggle, so a hidden character style shows inside a hidden paragraph style.
            is_hidden: match own.and_then(|own| child(own, "vanish")) {
                None => hides(&of_run) ^ hides(&of_paragraph) ^ hides(&of_table),
                direct => is_on(direct),
            },
            position: match stated("vertAlign", "val") {
                Some("superscript") => Position::Raised,
                Some("subscript") => Position::Lowered,
                _ => Position::Level,
            },
            lift: stated("position", "val")
                .and_then(|lift| lift.parse().ok())
                .unwrap_or(0),
            font: stated("rFonts", "ascii")
                .or(stated("rFonts", "hAnsi"))
                .map(Font::named)
                .unwrap_or_default(),
        }
    }
}

#[derive(Default)]
struct Field {
    instruction: String,
    /// Whether the field's text has been written already, so that its saved result must be dropped.
    is_written: bool,
}

struct Rewriter<'r> {
    styles: &'r Styles<'r, 'r>,
    omissions: &'r mut Omissions,
    open_fields: Vec<Field>,
}

impl<'r> Rewriter<'r> {
    fn new(styles: &'r Styles<'r, 'r>, omissions: &'r mut Omissions) -> Self {
        Self {
            styles,
            omissions,
            open_fields: Vec::new(),
        }
    }

    fn node(&mut self, node: Node<'_, '_>) -> String {
        match name(node) {
            "del" | "moveFrom" => self.omissions.tracked_changes = true,
            "tr" if path(node, &["trPr", "del"]).is_some() => self.omissions.tracked_changes = true,
            "tr" if is_on(path(node, &["trPr", "hidden"])) => self.omissions.hidden_text = true,
            "shape" | "rect" if attribute(node, "style").is_some_and(|style| style.contains("visibility:hidden")) => {
                self.omissions.hidden_text |= descendants(node, "t").next().is_some();
            }
            "altChunk" => self.omissions.embedded_files = true,
            "r" if node
                .tag_name()
                .namespace()
                .is_some_and(|namespace| namespace.contains("wordprocessingml")) =>
            {
                return self.run(node);
            }
            // An equation's run is read as it is, unless it is hidden.
            "r" if node.children().any(|properties| is_on(child(properties, "vanish"))) => {
                self.omissions.hidden_text = true;
            }
            "sdt" => return self.control(node),
            other => {
                self.omissions.tracked_changes |= matches!(other, "ins" | "moveTo");
                self.omissions.pictures |= matches!(other, "blip" | "imagedata");
                self.omissions.embedded_files |= other == "OLEObject";
                let symbol = attribute(node, "instr").and_then(|code| symbols::of_field(code, Font::Text));
                return match symbol {
                    Some(symbol) => xml::element(WORD, "r", &text(&symbol)),
                    None => xml::with_content(node, &self.content(node)),
                };
            }
        }
        String::new()
    }

    /// Rewrites the children of `parent`. A paragraph whose mark is deleted or hidden runs on into the next one, and
    /// takes no number in a list.
    fn content(&mut self, parent: Node<'_, '_>) -> String {
        let mut carried = String::new();
        xml::content(parent, |node| {
            if name(node) != "p" {
                return self.node(node);
            }
            let (properties, mark) = (child(node, "pPr"), path(node, &["pPr", "rPr"]));
            let runs = xml::content(node, |run| {
                if Some(run) == properties {
                    String::new()
                } else {
                    self.node(run)
                }
            });
            let is_deleted = mark.is_some_and(|mark| child(mark, "del").or(child(mark, "moveFrom")).is_some());
            self.omissions.tracked_changes |= is_deleted;
            carried += &runs;
            if is_deleted || self.styles.resolve(Some(node), mark).is_hidden {
                let has_text = carried.contains("</t>") || carried.contains(":t>");
                // A style separator is a hidden mark that keeps a heading apart from the text on its line.
                let is_separator = mark.is_some_and(|mark| child(mark, "specVanish").is_some());
                let has_next = node.next_sibling_element().is_some_and(|next| name(next) == "p");
                if has_next && !(is_separator && has_text) {
                    return String::new();
                }
                if !has_text {
                    return xml::element(WORD, "p", &std::mem::take(&mut carried));
                }
            }
            let properties = properties.map_or("", |properties| &node.document().input_text()[properties.range()]);
            xml::with_content(node, &(properties.to_owned() + &std::mem::take(&mut carried)))
        })
    }

    fn run(&mut self, run: Node<'_, '_>) -> String {
        let style = self
            .styles
            .resolve(run.ancestors().find(|node| name(*node) == "p"), child(run, "rPr"));
        let in_text_font = RunStyle {
            font: Font::Text,
            ..style
        };
        let content = xml::content(run, |node| match name(node) {
            "rPr" => node.document().input_text()[node.range()].to_owned(),
            "fldChar" => self.field_mark(node, style),
            "instrText" => {
                if let Some(field) = self.open_fields.last_mut() {
                    field.instruction += node.text().unwrap_or_default();
                }
                self.node(node)
            }
            "commentReference" => {
                self.omissions.comments = true;
                String::new()
            }
            _ if style.is_hidden || descendants(node, "docPr").any(|shape| attribute(shape, "hidden") == Some("1")) => {
                self.omissions.hidden_text = true;
                String::new()
            }
            _ if self.open_fields.iter().any(|field| field.is_written) => String::new(),
            "t" => text(&style.show(node.text().unwrap_or_default())),
            "noBreakHyphen" => text(&in_text_font.show("-")),
            "sym" => {
                let code = attribute(node, "char").and_then(|code| u32::from_str_radix(code, 16).ok());
                let font = attribute(node, "font").map_or(style.font, Font::named);
                text(&RunStyle { font, ..style }.show(&code.and_then(char::from_u32).unwrap_or('\u{fffd}').to_string()))
            }
            "ruby" => {
                let [base, reading] = ["rubyBase", "rt"].map(|part| {
                    let texts = child(node, part).into_iter().flat_map(|part| descendants(part, "t"));
                    String::from_iter(texts.filter_map(|text| text.text()))
                });
                text(&format!("{base}({reading})"))
            }
            // WordArt, which is also how a watermark such as DRAFT is drawn, has its text in an attribute.
            _ => match descendants(node, "textpath").find_map(|shape| attribute(shape, "string")) {
                Some(art) if descendants(node, "txbxContent").next().is_none() => text(&format!(" {art} ")),
                _ => self.node(node),
            },
        });
        xml::with_content(run, &content)
    }

    /// Rewrites the mark at a field's start, middle or end. It adds text for a tick box, a drop-down or a symbol, since
    /// they have none of their own.
    fn field_mark(&mut self, mark: Node<'_, '_>, style: RunStyle) -> String {
        let show = |shown: &str| {
            text(
                &RunStyle {
                    font: Font::Text,
                    ..style
                }
                .show(shown),
            )
        };
        let copy = xml::with_content(mark, "");
        match attribute(mark, "fldCharType") {
            Some("begin") => {
                let shown = child(mark, "ffData").and_then(form_field);
                self.open_fields.push(Field {
                    is_written: shown.is_some(),
                    ..Field::default()
                });
                show(shown.unwrap_or_default()) + &copy
            }
            Some("separate") => {
                if let Some(field) = self.open_fields.last_mut() {
                    field.is_written |= symbols::of_field(&field.instruction, style.font).is_some();
                }
                copy
            }
            Some("end") => {
                let shown = self
                    .open_fields
                    .pop()
                    .and_then(|field| symbols::of_field(&field.instruction, style.font));
                copy + &show(&shown.unwrap_or_default())
            }
            _ => copy,
        }
    }

    /// Replaces a content control with its content, or with its state if programs other than Word left the content out.
    fn control(&mut self, control: Node<'_, '_>) -> String {
        let content = child(control, "sdtContent");
        let has_text =
            content.is_some_and(|content| content.descendants().any(|node| matches!(name(node), "t" | "sym")));
        let is_in_line = control.ancestors().any(|node| name(node) == "p");
        match child(control, "sdtPr").and_then(control_state) {
            Some(state) if is_in_line && !has_text => xml::element(WORD, "r", &text(state)),
            _ => content.map(|content| self.content(content)).unwrap_or_default(),
        }
    }
}

fn form_field<'a>(data: Node<'a, '_>) -> Option<&'a str> {
    if let Some(tick) = child(data, "checkBox") {
        return Some(tick_box(is_on(child(tick, "checked").or(child(tick, "default")))));
    }
    let list = child(data, "ddList")?;
    let chosen = value(child(list, "result").or(child(list, "default"))).and_then(|index| index.parse().ok());
    value(descendants(list, "listEntry").nth(chosen.unwrap_or(0)))
}

fn control_state<'a>(properties: Node<'a, '_>) -> Option<&'a str> {
    if let Some(tick) = child(properties, "checkbox") {
        return Some(tick_box(is_on(child(tick, "checked"))));
    }
    let list = child(properties, "dropDownList").or(child(properties, "comboBox"))?;
    let chosen = attribute(list, "lastValue")?;
    let entry = list.children().find(|entry| attribute(*entry, "value") == Some(chosen));
    Some(
        entry
            .and_then(|entry| attribute(entry, "displayText"))
            .unwrap_or(chosen),
    )
}
