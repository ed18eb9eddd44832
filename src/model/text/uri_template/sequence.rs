//! Alternating literals and variables: a template's path, its fragment, or the value of one query pair.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::model::{reason::Reason, text::uri, validation::ValidationError};

#[derive(Clone, Debug, Default)]
pub struct Sequence {
    /// Each variable with the literal before it. Literals are normalised.
    slots: Vec<Slot>,
    suffix: String,
}

#[derive(Clone, Debug)]
struct Slot {
    before: String,
    name: String,
    crosses_slashes: bool,
}

impl Sequence {
    pub fn push_literal(&mut self, text: &str) {
        uri::normalize_into(&mut self.suffix, text, None);
    }

    pub fn push_variable(&mut self, name: &str, crosses_slashes: bool) -> Result<(), ValidationError> {
        if let Some(previous) = self.slots.last() {
            let separated = if crosses_slashes {
                self.suffix.contains('/') && !self.slots.iter().any(|slot| slot.crosses_slashes)
            } else {
                self.suffix == "." || self.suffix.bytes().any(uri::is_reserved)
            };
            if !separated {
                let advice = if crosses_slashes {
                    "use one {+...}, with a / between it and the variables before it"
                } else {
                    "separate them with /, a comma or a colon"
                };
                return Err(Reason::InvalidField.error(format!(
                    "it is not clear where {} ends and {name} begins; {advice}",
                    previous.name
                )));
            }
        }
        self.slots.push(Slot {
            before: std::mem::take(&mut self.suffix),
            name: name.to_owned(),
            crosses_slashes,
        });
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.slots.iter().map(|slot| slot.name.as_str())
    }

    pub fn literal_length(&self) -> usize {
        self.suffix.len() + self.slots.iter().map(|slot| slot.before.len()).sum::<usize>()
    }

    pub fn shape(&self) -> String {
        let slots = self
            .slots
            .iter()
            .flat_map(|slot| [slot.before.as_str(), if slot.crosses_slashes { "{+}" } else { "{}" }]);
        slots.chain([self.suffix.as_str()]).collect()
    }

    /// Whether a dot alone separates two variables. In `{name}{.ext}` the last dot separates, so a dot inside `ext`
    /// must stay escaped.
    pub fn splits_at_dot(&self) -> bool {
        self.slots.iter().skip(1).any(|slot| slot.before == ".")
    }

    pub fn expand(&self, value: &impl Fn(&str) -> Option<String>) -> Option<String> {
        let mut output = String::new();
        for (index, slot) in self.slots.iter().enumerate() {
            let text = value(&slot.name).filter(|text| !text.is_empty())?;
            let expanded = if slot.crosses_slashes {
                expand_reserved(text)
            } else if index > 0 && slot.before == "." {
                expand_simple(text).replace('.', "%2E")
            } else {
                expand_simple(text)
            };
            output.extend([slot.before.as_str(), &expanded]);
        }
        Some(output + &self.suffix)
    }

    pub fn matches(&self, text: &str, found: &mut Variables) -> Option<()> {
        let text = text.strip_suffix(&self.suffix)?;
        let Some(wide @ 1..) = self.slots.iter().position(|slot| slot.crosses_slashes) else {
            return match_from_right(&self.slots, text, found);
        };
        // No variable before `{+x}` can hold a slash, so counting slashes finds where the literal before it starts.
        let (left, right) = self.slots.split_at(wide);
        let slashes_before: usize = left.iter().map(|slot| slot.before.matches('/').count()).sum();
        let (slash, _) = text.match_indices('/').nth(slashes_before)?;
        let (head, tail) = text.split_at_checked(slash.checked_sub(right[0].before.find('/')?)?)?;
        match_from_right(left, head, found)?;
        match_from_right(right, tail, found)
    }
}

/// Matches variables from right to left. Each but the first starts after the last occurrence of its literal, and the
/// first takes what is left.
fn match_from_right(slots: &[Slot], text: &str, found: &mut Variables) -> Option<()> {
    let Some(first) = slots.first() else {
        return text.is_empty().then_some(());
    };
    let mut rest = text.strip_prefix(&first.before)?;
    for (index, slot) in slots.iter().enumerate().rev() {
        let value;
        (rest, value) = if index == 0 {
            ("", rest)
        } else {
            rest.rsplit_once(&slot.before)?
        };
        if value.is_empty() || value.contains(['?', '#']) || (value.contains('/') && !slot.crosses_slashes) {
            return None;
        }
        found.insert(slot.name.clone(), decode(value)?);
    }
    Some(())
}

pub fn decode(value: &str) -> Option<String> {
    // The URI was normalised, so a broken escape means that a literal matched in the middle of one.
    let whole = value
        .match_indices('%')
        .all(|(at, _)| uri::escape_at(&value.as_bytes()[at..]).is_some());
    if !whole {
        return None;
    }
    percent_decode_str(value).decode_utf8().ok().map(String::from)
}

/// Expands `{v}`. The `uritemplate` crate never gets a whole template, because it panics on some and compiles a regular
/// expression for each literal.
pub fn expand_simple(value: String) -> String {
    uritemplate::UriTemplate::new("{v}").set("v", value).build()
}

/// Expands `{+v}`, for which the crate would compile a regular expression each time. `%`, `?` and `#` stay escaped, or
/// the URI would not match its template.
pub fn expand_reserved(value: String) -> String {
    let escaped = expand_simple(value);
    let mut pieces = escaped.split('%');
    let mut output = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).unwrap_or((piece, ""));
        match u8::from_str_radix(digits, 16) {
            Ok(byte) if b":/[]@!$&'()*+,;=".contains(&byte) => output.push(byte.into()),
            _ => output.extend(["%", digits]),
        }
        output.push_str(rest);
    }
    output
}

/// The variables of a matched URI, decoded.
pub type Variables = BTreeMap<String, String>;
