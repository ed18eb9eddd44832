//! Placeholders in text. Any text parses: what is not a well-formed tag is literal.

use std::collections::HashMap;

use super::names;

/// A parsed text. The parts are flat, so neither parsing nor rendering recurses on nested sections.
#[derive(Clone, Debug)]
pub struct Text {
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
enum Part {
    Literal(String),
    Value(String),
    Snippet(String),
    /// The start of a conditional section. If it is hidden, rendering continues at the part with index `end`.
    Section {
        name: String,
        when_given: bool,
        end: usize,
    },
}

/// Supplies the values and snippets with which a text is rendered.
pub trait Values {
    fn value<'a>(&'a self, name: &'a str) -> Option<&'a str>;
    fn snippet(&self, name: &str) -> Option<&str>;
}

/// The output exceeded its size limit, as it can when a short text repeats a long value many times.
#[derive(Debug, PartialEq, Eq)]
pub struct TooLong;

struct Tag<'a> {
    sigil: Option<char>,
    name: &'a str,
    length: usize,
}

impl<'a> Tag<'a> {
    /// Parses the tag at the start of `text`, if there is one.
    fn read(text: &'a str) -> Option<Self> {
        let blank = [' ', '\t'];
        let inside = text.strip_prefix("{{")?.trim_start_matches(blank);
        let sigil = inside.chars().next().filter(|c| "#^/>".contains(*c));
        let inside = inside[sigil.map_or(0, char::len_utf8)..].trim_start_matches(blank);
        let is_part = if sigil == Some('>') {
            names::is_name_char
        } else {
            names::is_identifier_part
        };
        let (name, after) = inside.split_at(inside.find(|c| !is_part(c))?);
        let well_named = if sigil == Some('>') {
            !name.is_empty()
        } else {
            name.starts_with(char::is_alphabetic)
        };
        let rest = after.trim_start_matches(blank).strip_prefix("}}")?;
        well_named.then_some(Self {
            sigil,
            name,
            length: text.len() - rest.len(),
        })
    }
}

#[derive(Default)]
struct Parser<'a> {
    parts: Vec<Part>,
    literal: String,
    /// The sections not yet closed, with their indexes in `parts`. Each stays literal text until its end tag is found.
    open: Vec<(usize, Tag<'a>)>,
    open_by_name: HashMap<&'a str, usize>,
}

impl<'a> Parser<'a> {
    fn flush(&mut self) {
        if !self.literal.is_empty() {
            self.parts.push(Part::Literal(std::mem::take(&mut self.literal)));
        }
    }

    fn take(&mut self, tag: Tag<'a>, spelling: &str) {
        self.flush();
        match tag.sigil {
            None => self.parts.push(Part::Value(tag.name.to_owned())),
            Some('>') => self.parts.push(Part::Snippet(tag.name.to_owned())),
            Some('/') if self.open_by_name.get(tag.name).is_some_and(|count| *count > 0) => self.close(tag.name),
            Some('/') => self.literal.push_str(spelling),
            Some(_) => {
                *self.open_by_name.entry(tag.name).or_default() += 1;
                self.open.push((self.parts.len(), tag));
                self.parts.push(Part::Literal(spelling.to_owned()));
            }
        }
    }

    fn close(&mut self, name: &str) {
        while let Some((index, tag)) = self.open.pop() {
            self.open_by_name.entry(tag.name).and_modify(|count| *count -= 1);
            if tag.name == name {
                let (when_given, end) = (tag.sigil == Some('#'), self.parts.len());
                self.parts[index] = Part::Section {
                    name: name.to_owned(),
                    when_given,
                    end,
                };
                return;
            }
        }
    }
}

impl Text {
    pub fn parse(mut rest: &str) -> Self {
        let mut parser = Parser::default();
        while let Some(start) = rest.find("{{") {
            let (before, braces) = rest.split_at(start);
            let plain = before.trim_end_matches('\\');
            let backslashes = before.len() - plain.len();
            let halved = &before[..plain.len() + backslashes / 2];
            if backslashes % 2 == 1 {
                parser.literal.extend([halved, "{{"]);
                rest = &braces[2..];
            } else if let Some(tag) = Tag::read(braces) {
                let spelling;
                (spelling, rest) = braces.split_at(tag.length);
                parser.literal.push_str(halved);
                parser.take(tag, spelling);
            } else {
                parser.literal.extend([before, "{"]);
                rest = &braces[1..];
            }
        }
        parser.literal.push_str(rest);
        parser.flush();
        Self { parts: parser.parts }
    }

    /// Yields each use of a name, in order, and whether that use is a section's condition.
    pub fn uses(&self) -> impl Iterator<Item = (&str, bool)> {
        self.parts.iter().filter_map(|part| match part {
            Part::Value(name) => Some((name.as_str(), false)),
            Part::Section { name, .. } => Some((name.as_str(), true)),
            Part::Literal(_) | Part::Snippet(_) => None,
        })
    }

    pub fn part_count(&self) -> usize {
        self.parts.len()
    }

    pub fn snippets(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| {
            if let Part::Snippet(name) = part {
                Some(name.as_str())
            } else {
                None
            }
        })
    }

    /// Yields the snippets that rendering with these values would include, skipping hidden sections.
    pub fn shown_snippets<'a>(&'a self, values: &'a impl Values) -> impl Iterator<Item = &'a str> {
        self.shown(values).filter_map(|part| {
            if let Part::Snippet(name) = part {
                Some(name.as_str())
            } else {
                None
            }
        })
    }

    pub fn render(&self, values: &impl Values, limit: usize) -> Result<String, TooLong> {
        self.render_with(values, limit, String::push_str)
    }

    /// Renders the text as a URI. Values are percent-encoded, unless the whole URI is one placeholder.
    pub fn render_uri(&self, values: &impl Values, limit: usize) -> Result<String, TooLong> {
        match self.parts.as_slice() {
            [Part::Value(_)] => self.render(values, limit),
            _ => self.render_with(values, limit, |uri, value| {
                uri.extend(super::uri::encode_component(value))
            }),
        }
    }

    fn render_with(&self, values: &impl Values, limit: usize, push: fn(&mut String, &str)) -> Result<String, TooLong> {
        let mut output = String::new();
        for part in self.shown(values) {
            match part {
                Part::Literal(text) => output.push_str(text),
                Part::Value(name) => push(&mut output, values.value(name).unwrap_or_default()),
                Part::Snippet(name) => output.push_str(values.snippet(name).unwrap_or_default()),
                Part::Section { .. } => {}
            }
            if output.len() > limit {
                return Err(TooLong);
            }
        }
        Ok(output)
    }

    fn shown<'a>(&'a self, values: &'a impl Values) -> impl Iterator<Item = &'a Part> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let part = self.parts.get(next)?;
            next = match part {
                Part::Section { name, when_given, end }
                    if values.value(name).is_some_and(|value| !value.is_empty()) != *when_given =>
                {
                    *end
                }
                _ => next + 1,
            };
            Some(part)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    struct Sample;

    impl Values for Sample {
        fn value<'a>(&'a self, name: &'a str) -> Option<&'a str> {
            [
                ("a", "A"),
                ("名前", "N"),
                ("empty", ""),
                ("again", "{{a}}"),
                ("path", "x/y z"),
            ]
            .iter()
            .find_map(|(key, value)| (*key == name).then_some(*value))
        }

        fn snippet(&self, name: &str) -> Option<&str> {
            (name == "house-voice").then_some("S {{a}}")
        }
    }

    #[test]
    fn renders_the_documented_forms() {
        let cases = [
            ("{{a}} {{ a }} {{名前}} {{again}}", "A A N {{a}}"),
            ("{{#a}}yes{{/a}}{{^a}}no{{/a}}", "yes"),
            ("{{#empty}}yes{{/empty}}{{^empty}}no{{/empty}}", "no"),
            ("{{#a}}1{{#gone}}2{{/gone}}3{{/a}}4", "134"),
            ("{{> house-voice}}", "S {{a}}"),
            (
                r"\{{a}} \\{{a}} \\\{{a}} \\{{ 1 }} a\b",
                r"{{a}} \A \{{a}} \\{{ 1 }} a\b",
            ),
            (
                r#"{"k":{"j":1}} {{ "c": 2 }} {{two words}} {{}} {{1a}} {{"#,
                r#"{"k":{"j":1}} {{ "c": 2 }} {{two words}} {{}} {{1a}} {{"#,
            ),
            ("{{{a}}}", "{A}"),
            ("{{#a}}open {{a}} {{/b}}", "{{#a}}open A {{/b}}"),
            ("{{#a}}{{#b}}x{{/a}}{{/b}}", "{{#b}}x{{/b}}"),
        ];
        for (text, expected) in cases {
            assert_eq!(Text::parse(text).render(&Sample, 1000).unwrap(), expected);
        }
    }

    #[test]
    fn values_in_a_uri_are_encoded_unless_they_are_the_uri() {
        assert_eq!(
            Text::parse("kb://{{path}}").render_uri(&Sample, 100).unwrap(),
            "kb://x%2Fy%20z"
        );
        assert_eq!(Text::parse("{{path}}").render_uri(&Sample, 100).unwrap(), "x/y z");
    }

    #[test]
    fn output_is_bounded() {
        assert_eq!(Text::parse(&"{{a}}".repeat(11)).render(&Sample, 10), Err(TooLong));
    }

    #[test]
    fn deep_nesting_needs_no_stack() {
        let text = format!("{}x{}", "{{#a}}".repeat(50_000), "{{/a}}".repeat(50_000));
        assert_eq!(Text::parse(&text).render(&Sample, 10).unwrap(), "x");
    }

    /// A text, and what it must render as.
    fn text_and_rendering() -> impl Strategy<Value = (String, String)> {
        let fixed = [
            ("{{a}}", "A"),
            ("{{ again }}", "{{a}}"),
            (r"\{{a}}", "{{a}}"),
            ("{{> house-voice}}", "S {{a}}"),
        ];
        let leaf = prop_oneof![
            "[a-z}#/é \n]{0,5}".prop_map(|text| (text.clone(), text)),
            prop::sample::select(fixed.to_vec()).prop_map(|(text, rendering)| (text.to_owned(), rendering.to_owned())),
        ];
        leaf.prop_recursive(5, 40, 4, |inner| {
            (prop::collection::vec(inner, 0..4), any::<[bool; 2]>()).prop_map(|(parts, [is_given, when_given])| {
                let (text, rendering): (String, String) = parts.into_iter().unzip();
                let (name, sigil) = (if is_given { "a" } else { "empty" }, if when_given { '#' } else { '^' });
                let section = format!("{{{{{sigil}{name}}}}}{text}{{{{/{name}}}}}");
                (
                    section,
                    if is_given == when_given {
                        rendering
                    } else {
                        String::new()
                    },
                )
            })
        })
    }

    proptest! {
        #[test]
        fn sections_values_and_escapes_compose((text, rendering) in text_and_rendering()) {
            prop_assert_eq!(Text::parse(&text).render(&Sample, 10_000).unwrap(), rendering);
        }

        #[test]
        fn text_without_a_tag_is_kept(text in r"[{}#^/> 1é\n]{0,30}") {
            let parsed = Text::parse(&text);
            prop_assume!(parsed.uses().count() + parsed.snippets().count() == 0);
            prop_assert_eq!(parsed.render(&Sample, 1000).unwrap(), text);
        }
    }
}
