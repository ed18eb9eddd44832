//! Reads and writes the head of SKILL.md: its YAML front matter, with the lines of dashes around it. What an author
//! wrote there is kept byte for byte, apart from a name or a description that has changed.

use serde_json::{Map, Value};

use crate::model::{
    text::rewrite::patterns,
    validation::{ValidationError, require},
};

const FIELD: &str = "frontMatter";
const MAX_BYTES: usize = 32 * 1024;
/// Each entry is parsed by itself to see whether it needs quotes, so front matter with more is left as it is.
const MAX_QUOTED_ENTRIES: usize = 50;
const MAX_NODES: usize = 5000;
/// The parser recurses, so deeper nesting could overflow a worker's stack.
const MAX_DEPTH: usize = 12;

patterns! {
    HEAD = r"(?s)\A(\x{feff}?---[ \t]*\r?\n)((?:.*?\n)??)(---[ \t]*(?:\r?\n(?:[ \t]*\r?\n)*|\z))";
}

/// The start of SKILL.md, up to its instructions.
#[derive(Clone, Copy)]
pub struct Head<'a> {
    open: &'a str,
    pub yaml: &'a str,
    close: &'a str,
}

/// Splits a file into its head and its instructions. Returns `None` if it does not start with front matter.
pub fn split(text: &str) -> Option<(Head<'_>, &str)> {
    let (whole, [open, yaml, close]) = HEAD.captures(text)?.extract();
    Some((Head { open, yaml, close }, &text[whole.len()..]))
}

/// Parses front matter as YAML 1.2, which is how apps compare it with a skill's entry.
pub fn parse(yaml: &str) -> Result<Map<String, Value>, ValidationError> {
    require(
        yaml.len() <= MAX_BYTES,
        FIELD,
        format!("the front matter may have {MAX_BYTES} bytes"),
    )?;
    let mut budget = serde_saphyr::Budget::default();
    (budget.max_nodes, budget.max_events, budget.max_depth) = (MAX_NODES, 4 * MAX_NODES, MAX_DEPTH);
    budget.max_total_scalar_bytes = 2 * MAX_BYTES;
    let mut options = serde_saphyr::Options::default();
    (options.budget, options.strict_booleans, options.with_snippet) = (Some(budget), true, false);
    match serde_saphyr::from_str_with_options(yaml, options) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(Value::Null) => Ok(Map::new()),
        Ok(_) => Err(ValidationError::new(
            FIELD,
            "write the front matter as lines of key: value",
        )),
        Err(error) => Err(ValidationError::new(
            FIELD,
            format!("the front matter is not valid YAML: {error}"),
        )),
    }
}

/// Splits YAML into its top-level entries, each with the lines that continue it.
fn entries(yaml: &str) -> Vec<String> {
    let mut entries = Vec::<String>::new();
    for line in yaml.split_inclusive('\n') {
        match entries.last_mut() {
            Some(entry) if line.starts_with([' ', '\t', '\r', '\n', '-', ']', '}']) => entry.push_str(line),
            _ => entries.push(line.to_owned()),
        }
    }
    entries
}

fn key_of(entry: &str) -> &str {
    entry
        .split(':')
        .next()
        .unwrap_or_default()
        .trim()
        .trim_matches(['"', '\''])
}

/// Writes a text so that every version of YAML reads it back as that text.
fn scalar(text: &str) -> String {
    let needs_escape =
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let is_keyword = [
        "true", "false", "null", "yes", "no", "on", "off", "y", "n", "inf", "nan", "infinity",
    ]
    .iter()
    .any(|word| text.eq_ignore_ascii_case(word));
    let is_plain = text.starts_with(char::is_alphabetic)
        && !text.ends_with([':', ' '])
        && !(is_keyword || text.contains(": ") || text.contains(" #") || text.contains(needs_escape));
    if is_plain {
        return text.to_owned();
    }
    let escaped = |c: char| {
        if needs_escape(c) {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.to_string()
        }
    };
    Value::from(text).to_string().chars().map(escaped).collect()
}

impl<'a> Head<'a> {
    /// Takes a skill's `frontMatter`, which is a whole head or only its YAML.
    pub fn of(written: &'a str) -> Self {
        let whole = split(written).filter(|(_, rest)| rest.is_empty());
        whole.map_or(
            Self {
                open: "---\n",
                yaml: written,
                close: "---\n\n",
            },
            |(head, _)| head,
        )
    }

    fn line_end(self) -> &'static str {
        if self.open.ends_with("\r\n") { "\r\n" } else { "\n" }
    }

    pub fn text(self) -> String {
        [self.open, self.yaml, self.close].concat()
    }

    /// Returns the head's text with this name and description, and all the values that it then has.
    pub fn with(self, name: &str, description: &str) -> Result<(String, Map<String, Value>), ValidationError> {
        let (mut fields, mut entries) = (parse(self.yaml)?, entries(self.yaml));
        if let Some(last) = entries.last_mut().filter(|last| !last.ends_with('\n')) {
            last.push('\n');
        }
        // A folded description ends in a line break, which the item's own description does not have.
        let has_description = |written: &str| written.trim() == description.trim();
        let wanted = [
            ("name", name, fields.get("name").and_then(Value::as_str) == Some(name)),
            (
                "description",
                description,
                fields
                    .get("description")
                    .and_then(Value::as_str)
                    .is_some_and(has_description),
            ),
        ];
        for (place, (key, value, is_there)) in wanted.into_iter().enumerate() {
            if is_there {
                continue;
            }
            let line = format!("{key}: {}{}", scalar(value), self.line_end());
            match entries.iter_mut().find(|entry| key_of(entry) == key) {
                Some(entry) => *entry = line,
                None => entries.insert(place.min(entries.len()), line),
            }
            fields.insert(key.to_owned(), value.into());
        }
        let text = [self.open, &entries.concat(), self.close].concat();
        let read_back = split(&text)
            .filter(|(_, rest)| rest.is_empty())
            .and_then(|(head, _)| parse(head.yaml).ok());
        let advice = "write the front matter with each key at the start of its own line, and no line of dashes";
        let fields = read_back
            .filter(|read| *read == fields)
            .ok_or_else(|| ValidationError::new(FIELD, advice))?;
        Ok((text, fields))
    }

    /// Returns the YAML without the name and the description, or all of it if that would hide another key from a reader.
    pub fn other_keys(self) -> String {
        let is_other = |key: &str| !["name", "description"].contains(&key);
        let others = String::from_iter(entries(self.yaml).into_iter().filter(|entry| is_other(key_of(entry))));
        let hides_nothing = parse(self.yaml).ok().is_none_or(|mut fields| {
            fields.retain(|key, _| is_other(key));
            parse(&others).is_ok_and(|own| own == fields)
        });
        if hides_nothing { others } else { self.yaml.to_owned() }
    }

    /// Returns the shortest `frontMatter` that gives the same bytes as this head does with this name and description.
    pub fn shortest(self, name: &str, description: &str) -> Result<Option<String>, ValidationError> {
        let (text, _) = self.with(name, description)?;
        let head = Head::of(&text);
        let gives_the_same = |form: &String| Head::of(form).with(name, description).is_ok_and(|(own, _)| own == text);
        let form = [head.other_keys(), head.yaml.to_owned()]
            .into_iter()
            .find(gives_the_same);
        Ok(Some(form.unwrap_or(text)).filter(|form| !form.is_empty()))
    }

    /// Returns the head's text with quotes around each value that is not valid YAML. Claude Code reads such values, as
    /// in `description: Use when: …`, but an app that checks a skill's entry does not.
    pub fn with_quotes(self) -> String {
        if self.yaml.len() > MAX_BYTES || entries(self.yaml).len() > MAX_QUOTED_ENTRIES {
            return self.text();
        }
        let quoted = |entry: String| match entry.split_once(':') {
            // A list or a mapping that does not parse is a mistake of another kind.
            Some((key, value)) if !value.starts_with(['\r', '\n']) && parse(&entry).is_err() => {
                let value = Vec::from_iter(value.lines().map(str::trim)).join(" ");
                format!("{key}: {}{}", scalar(value.trim()), self.line_end())
            }
            _ => entry,
        };
        [
            self.open,
            &String::from_iter(entries(self.yaml).into_iter().map(quoted)),
            self.close,
        ]
        .concat()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn only_a_changed_key_is_written_anew() {
        let written =
            "\u{feff}--- \r\n# Ours\r\ndescription: >\r\n  Two\r\n  lines\r\nx:\r\n- 1\r\nname: 'old'\r\n---\r\n";
        let head = Head::of(written);
        assert_eq!(head.with("old", "Two lines").unwrap().0, written);
        assert_eq!(
            head.with("new", "Two lines").unwrap().0,
            written.replace("'old'", "new")
        );
        assert_eq!(
            head.with("old", "a: b").unwrap().0,
            written.replace(">\r\n  Two\r\n  lines", "\"a: b\"")
        );
        assert_eq!(head.other_keys(), "# Ours\r\nx:\r\n- 1\r\n");
    }

    #[test]
    fn front_matter_that_would_end_early_or_swell_is_refused() {
        let aliases = (1..9).fold("a0: &a0 [x, x]\n".to_owned(), |yaml, n| {
            format!("{yaml}a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "))
        });
        let long_aliases = format!("a: &a {}\nb: [{}]", "x".repeat(20_000), ["*a"; 50].join(","));
        let deep = format!("a: {}{}", "[".repeat(500), "]".repeat(500));
        for yaml in [
            "---\nlicense: MIT\n",
            "a: 1\n---\nb: 2\n",
            "- a\n",
            "a: 1\na: 2\n",
            &aliases,
            &long_aliases,
            &deep,
        ] {
            assert!(Head::of(yaml).with("n", "d").is_err(), "{yaml:.80}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_name_and_description_read_back(
            name in "[a-z0-9]{1,4}(-[a-z0-9]{1,2})?|no|null|1e3|0x1f",
            description in "([a-c: #'\"\\\\\n\r\t,&*!|>%@`{}\\[\\]-]|\\PC|\u{85}|\u{2028}|\0|---){0,12}",
        ) {
            let (text, fields) = Head::of("license: MIT").with(&name, &description).unwrap();
            prop_assert_eq!(Value::from(fields), serde_json::json!({"name": name, "description": description, "license": "MIT"}));
            prop_assert_eq!(Head::of(&text).shortest(&name, &description).unwrap().unwrap(), "license: MIT\n");
        }
    }
}
