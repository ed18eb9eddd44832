//! URI templates: the forms of RFC 6570 that can be matched unambiguously.

mod parse;
mod sequence;
#[cfg(test)]
mod tests;

use std::{cell::OnceCell, collections::HashMap};

use self::sequence::Sequence;
pub use self::sequence::Variables;
use super::uri;

/// A requested URI, normalised once for all the templates that it is matched against.
pub struct RequestedUri<'a> {
    spelling: &'a str,
    normal: String,
    with_dots_kept: OnceCell<String>,
}

impl<'a> RequestedUri<'a> {
    pub fn new(spelling: &'a str) -> Self {
        Self {
            spelling,
            normal: uri::normalize(spelling),
            with_dots_kept: OnceCell::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct UriTemplate {
    path: Sequence,
    /// Query pairs that the template spells out, as in `?id={id}`. They must be present, in any order.
    pairs: Vec<(String, Sequence)>,
    /// The variables of `{?x}` and `{&x}`.
    optional: Vec<String>,
    fragment: Option<Sequence>,
}

impl UriTemplate {
    fn sequences(&self) -> impl Iterator<Item = &Sequence> {
        std::iter::once(&self.path)
            .chain(self.pairs.iter().map(|(_, value)| value))
            .chain(&self.fragment)
    }

    /// Yields each variable, and whether it is required.
    pub fn variables(&self) -> impl Iterator<Item = (&str, bool)> {
        let required = self.sequences().flat_map(Sequence::names).map(|name| (name, true));
        required.chain(self.optional.iter().map(|name| (name.as_str(), false)))
    }

    /// Returns the length of the template's literal text. When two templates match a URI, the one with more wins.
    pub fn literal_length(&self) -> usize {
        let keys: usize = self.pairs.iter().map(|(key, _)| key.len()).sum();
        keys + self.sequences().map(Sequence::literal_length).sum::<usize>()
    }

    /// Returns a key that is equal for two templates that match the same URIs, whatever their variables are called.
    pub fn shape(&self) -> String {
        let mut query: Vec<String> = self
            .pairs
            .iter()
            .map(|(key, value)| format!("{key}={}", value.shape()))
            .collect();
        query.extend(self.optional.iter().map(|name| format!("{{{name}}}")));
        query.sort();
        let fragment = self.fragment.as_ref().map(Sequence::shape).unwrap_or_default();
        format!("{}?{}#{fragment}", self.path.shape(), query.join("&"))
    }

    /// Builds the URI for these values. Returns `None` if a required one is missing or empty, since that URI would not
    /// match.
    pub fn expand(&self, value: impl Fn(&str) -> Option<String>) -> Option<String> {
        let mut uri = self.path.expand(&value)?;
        let mut separator = '?';
        let mut push_pair = |key: &str, value: String| {
            uri.extend([&separator.to_string(), key, "=", &value]);
            separator = '&';
        };
        for (key, sequence) in &self.pairs {
            push_pair(key, sequence.expand(&value)?);
        }
        for name in &self.optional {
            if let Some(text) = value(name) {
                push_pair(name, sequence::expand_simple(text));
            }
        }
        if let Some(fragment) = &self.fragment {
            uri.extend(["#", &fragment.expand(&value)?]);
        }
        Some(uri)
    }

    pub fn matches(&self, uri: &str) -> Option<Variables> {
        self.matches_requested(&RequestedUri::new(uri))
    }

    /// Matches a URI in linear time and returns its variables. Values are decoded once, after matching.
    pub fn matches_requested(&self, requested: &RequestedUri<'_>) -> Option<Variables> {
        let uri = match self.sequences().any(Sequence::splits_at_dot) {
            true => requested
                .with_dots_kept
                .get_or_init(|| uri::normalize_keeping(requested.spelling, Some(b'.'))),
            false => &requested.normal,
        };
        let (rest, fragment) = uri
            .split_once('#')
            .map_or((uri.as_str(), None), |(rest, after)| (rest, Some(after)));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut found = Variables::new();
        self.path.matches(path, &mut found)?;
        match (&self.fragment, fragment) {
            (Some(sequence), Some(text)) => sequence.matches(text, &mut found)?,
            (None, None) => {}
            _ => return None,
        }
        let mut given = HashMap::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            if given.insert(key, value).is_some() {
                return None;
            }
        }
        for (key, sequence) in &self.pairs {
            sequence.matches(given.remove(key.as_str())?, &mut found)?;
        }
        for name in &self.optional {
            if let Some(value) = given.remove(name.as_str()) {
                found.insert(name.clone(), sequence::decode(value)?);
            }
        }
        given.is_empty().then_some(found)
    }
}
