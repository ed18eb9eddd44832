//! Parses a URI template, rejecting the forms that could not be matched unambiguously.

use std::{collections::HashSet, str::FromStr};

use super::{UriTemplate, sequence::Sequence};
use crate::model::{
    reason::Reason,
    text::uri,
    validation::{ValidationError, quote},
};

const FORMS: &str = "use {x}, {+x}, {/x}, {.x}, {?x,y} or {&x}";

/// Where in the URI the parser is.
#[derive(Clone, PartialEq, Eq)]
enum UriPart {
    Path,
    Key(String),
    Value,
    AfterOptional,
    Fragment,
}

struct Parser {
    template: UriTemplate,
    place: UriPart,
}

impl FromStr for UriTemplate {
    type Err = ValidationError;

    fn from_str(text: &str) -> Result<Self, ValidationError> {
        uri::check("", text)?;
        let template = Self {
            path: Sequence::default(),
            pairs: Vec::new(),
            optional: Vec::new(),
            fragment: None,
        };
        let mut parser = Parser {
            template,
            place: UriPart::Path,
        };
        let (scheme, mut rest) = text.split_at(text.find(':').unwrap_or(0));
        parser.literal(&scheme.to_ascii_lowercase())?;
        while let Some((literal, after)) = rest.split_once('{') {
            let expression;
            (expression, rest) = after
                .split_once('}')
                .ok_or_else(|| Reason::InvalidField.error("a { is never closed"))?;
            parser.literal(literal)?;
            parser.expression(expression)?;
        }
        parser.literal(rest)?;
        parser.end_key();
        let template = parser.template;
        let mut names = HashSet::new();
        let mut keys = HashSet::new();
        let repeated = template
            .variables()
            .map(|(name, _)| name)
            .find(|name| !names.insert(*name))
            .or_else(|| {
                let all = template.pairs.iter().map(|(key, _)| key).chain(&template.optional);
                all.map(String::as_str).find(|key| !keys.insert(*key))
            });
        match repeated {
            Some(name) => Err(Reason::InvalidField.error(format!("{name} appears twice"))),
            None => Ok(template),
        }
    }
}

impl Parser {
    fn sequence(&mut self) -> Result<&mut Sequence, ValidationError> {
        let sequence = match self.place {
            UriPart::Path => Some(&mut self.template.path),
            UriPart::Value => self.template.pairs.last_mut().map(|(_, value)| value),
            UriPart::Fragment => self.template.fragment.as_mut(),
            UriPart::Key(_) | UriPart::AfterOptional => None,
        };
        sequence
            .ok_or_else(|| Reason::InvalidField.error("in the query, write key={x} pairs first and {?x} or {&x} last"))
    }

    fn end_key(&mut self) {
        if let UriPart::Key(key) = &self.place
            && !key.is_empty()
        {
            let mut normal = String::new();
            uri::normalize_into(&mut normal, key, None);
            self.template.pairs.push((normal, Sequence::default()));
            self.place = UriPart::Value;
        }
    }

    fn literal(&mut self, text: &str) -> Result<(), ValidationError> {
        if text.contains('}') {
            return Err(Reason::InvalidField.error("a } has no { before it"));
        }
        let marks = ['?', '#', '&', '='];
        for piece in text.split_inclusive(marks) {
            let (plain, mark) = piece.split_at(piece.len() - usize::from(piece.ends_with(marks)));
            match &mut self.place {
                UriPart::Key(key) => key.push_str(plain),
                _ if plain.is_empty() => {}
                _ => self.sequence()?.push_literal(plain),
            }
            self.mark(mark)?;
        }
        Ok(())
    }

    fn mark(&mut self, mark: &str) -> Result<(), ValidationError> {
        match (mark, &self.place) {
            ("", _) => {}
            ("?", UriPart::Path) | ("&", UriPart::Key(_) | UriPart::Value) => {
                self.end_key();
                self.place = UriPart::Key(String::new());
            }
            ("=", UriPart::Key(_)) => self.end_key(),
            ("#", place) if *place != UriPart::Fragment => {
                self.end_key();
                self.template.fragment = Some(Sequence::default());
                self.place = UriPart::Fragment;
            }
            _ => self.sequence()?.push_literal(mark),
        }
        Ok(())
    }

    fn expression(&mut self, expression: &str) -> Result<(), ValidationError> {
        let (operator, list) = expression.split_at(usize::from(expression.starts_with(['+', '/', '.', '?', '&'])));
        let names: Vec<&str> = list.split(',').collect();
        let well_named = |name: &&str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let is_query = matches!(operator, "?" | "&");
        if !names.iter().all(well_named) || (names.len() > 1 && !is_query) {
            let shown = quote(&format!("{{{expression}}}"));
            return Err(Reason::InvalidField.error(format!(
                "{shown} is not supported; {FORMS}, with names made of A-Z, a-z, 0-9 and _"
            )));
        }
        if is_query {
            if self.place == UriPart::Fragment || (operator == "?") != (self.place == UriPart::Path) {
                return Err(Reason::InvalidField.error("{?x} starts the query and {&x} continues it"));
            }
            self.end_key();
            self.place = UriPart::AfterOptional;
            self.template.optional.extend(names.into_iter().map(str::to_owned));
            return Ok(());
        }
        if operator == "+" && self.place == UriPart::Value {
            return Err(Reason::InvalidField.error("{+x} cannot be matched inside a query; use {x}"));
        }
        let sequence = self.sequence()?;
        sequence.push_literal(operator.trim_start_matches('+'));
        sequence.push_variable(list, operator == "+")
    }
}
