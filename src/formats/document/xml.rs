//! Helpers to read an XML part and copy it with changes. Names are compared without their namespaces, which differ
//! between the editions of each format.

use quick_xml::escape::escape;
use roxmltree::{Document, Node};

use crate::{formats::error::damaged, model::validation::ValidationError};

pub fn parse(source: &str) -> Result<Document<'_>, ValidationError> {
    Document::parse(source).map_err(|_| damaged())
}

pub fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

pub fn child<'a, 'i>(node: Node<'a, 'i>, wanted: &str) -> Option<Node<'a, 'i>> {
    node.children().find(|child| name(*child) == wanted)
}

pub fn path<'a, 'i>(node: Node<'a, 'i>, names: &[&str]) -> Option<Node<'a, 'i>> {
    names.iter().try_fold(node, |node, wanted| child(node, wanted))
}

pub fn descendants<'a, 'i>(node: Node<'a, 'i>, wanted: &'static str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.descendants().filter(move |found| name(*found) == wanted)
}

pub fn attribute<'a>(node: Node<'a, '_>, wanted: &str) -> Option<&'a str> {
    node.attributes()
        .find(|attribute| attribute.name() == wanted)
        .map(|attribute| attribute.value())
}

/// Writes a new element. It declares its own namespace, so it can be inserted anywhere.
pub fn element(namespace: &str, name: &str, inner_xml: &str) -> String {
    format!("<{name} xmlns=\"{namespace}\">{inner_xml}</{name}>")
}

/// Escapes text for XML, and drops control characters other than white space.
pub fn text(plain: &str) -> String {
    escape(String::from_iter(
        plain.chars().filter(|c| !c.is_control() || c.is_whitespace()),
    ))
    .into_owned()
}

/// Writes the element with its original tag and attributes around new content.
pub fn with_content(node: Node<'_, '_>, inner_xml: &str) -> String {
    let source = &node.document().input_text()[node.range()];
    // An attribute's value can hold a ">", so the start tag ends at the first one after them all.
    let attributes_end = node
        .attributes()
        .map(|attribute| attribute.range().end - node.range().start)
        .max();
    let from = attributes_end.unwrap_or(0);
    let start_tag = &source[..source[from..].find('>').map_or(source.len(), |end| from + end)];
    let tag = start_tag[1..]
        .split(|c: char| c.is_whitespace() || c == '/')
        .next()
        .unwrap_or_default();
    format!("{}>{inner_xml}</{tag}>", start_tag.trim_end_matches('/'))
}

/// Writes the element's content, with each child element replaced by what `rewrite` returns for it.
pub fn content<'a, 'i>(node: Node<'a, 'i>, mut rewrite: impl FnMut(Node<'a, 'i>) -> String) -> String {
    let copy = |child: Node<'a, 'i>| match child.text() {
        Some(plain) if child.is_text() => text(plain),
        _ if child.is_element() => rewrite(child),
        _ => String::new(),
    };
    node.children().map(copy).collect()
}
