//! Imports prompts from Markdown: Claude Code's commands and skills, and VS Code's prompt files.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{
    file::InputFile,
    found::{ImportedItem, folder_of, identifier, left_out, line, name_from},
    origin::ItemOrigin,
    text::{patterns, rewrite},
};
use crate::{
    formats::syntax,
    model::{
        item::{definition::Stated, kind::Kind},
        json::coerce,
        reason::Reason,
        text::names,
        validation::ValidationError,
    },
};

/// These keys in the front matter mark a file as a command, since no plain document has them.
const COMMAND_KEYS: [&str; 5] = [
    "argument-hint",
    "arguments",
    "allowed-tools",
    "disable-model-invocation",
    "user-invocable",
];

patterns! {
    FRONT_MATTER = r"(?s)\A\s*---[ \t]*\n(?:(.*?)\n)??---[ \t]*(?:\n|\z)";
    // Match the whole number, so that "$1.50" is not read as "$1".
    DOLLAR = r"(\\*)\$(?:ARGUMENTS\[([0-9])\]|([0-9](?:[.,]?[0-9])*\w*)|([\w-]+))";
    CODE_BLOCK = r"(?s)```.*?```";
    HINT = r"\[([^\[\]]+)\]|<([^<>]+)>";
    INPUT = r"\$\{input:([^:}]+)(?::([^}]*))?\}";
    RUN_BY_CLAUDE = r"(?m)(?:^|\s)(?:!`|```!|@[\w./-]*[./]\w)|\$\{CLAUDE_";
    FILLED_BY_EDITOR = r"\$\{(?:workspaceFolder|selection|selectedText|file)\w*\}|#(?:tool|file):";
}

/// The definitions of a prompt's arguments by name, in order.
type Arguments = IndexMap<String, Value>;

/// Parses front matter one key at a time, and keeps a value as text if it is not valid YAML. Hints such as `[a] [b]`
/// are invalid but common.
fn front_matter(text: &str) -> Map<String, Value> {
    let mut entries = Vec::<String>::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        match entries.last_mut() {
            Some(entry) if !line.starts_with(char::is_alphabetic) => entry.extend(["\n", line]),
            _ => entries.push(line.to_owned()),
        }
    }
    let read = |entry: &String| {
        let (key, raw) = entry.split_once(':')?;
        let parsed = syntax::documents("", entry)
            .ok()
            .and_then(|documents| documents.first()?.get(key).cloned());
        let parsed = parsed.filter(|value| key != "argument-hint" || value.is_string());
        Some((key.trim().to_lowercase(), parsed.unwrap_or_else(|| raw.trim().into())))
    };
    entries.iter().filter_map(read).collect()
}

fn take_text(keys: &mut Map<String, Value>, key: &str) -> Option<String> {
    let text = coerce::display(&keys.shift_remove(key).filter(|value| !value.is_null())?);
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Reads a Markdown file as a prompt. Returns `None` if it looks like a plain document and `is_prompt` is not set.
pub(in crate::formats) fn read(
    file: &InputFile,
    text: &str,
    is_prompt: bool,
) -> Result<Option<ImportedItem>, ValidationError> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let head = FRONT_MATTER.captures(&text);
    let body = text[head.as_ref().map_or(0, |head| head[0].len())..].trim();
    let mut keys = front_matter(
        head.as_ref()
            .and_then(|head| head.get(1))
            .map_or("", |keys| keys.as_str()),
    );

    let path = file
        .location
        .as_ref()
        .map_or(file.path.as_str().into(), |whole| whole.to_string_lossy());
    let (path, lower) = (path.replace('\\', "/"), file.name().to_ascii_lowercase());
    let parent = path.rsplit('/').nth(1).unwrap_or_default();
    let (is_vs_code, is_skill) = (lower.ends_with(".prompt.md"), lower == "skill.md");
    let is_among_commands = path.contains(".claude/commands/") || parent.eq_ignore_ascii_case("commands");
    let is_command = (is_among_commands && lower != "readme.md")
        || COMMAND_KEYS.iter().any(|key| keys.contains_key(*key))
        || body.contains("$ARGUMENTS")
        || (keys.contains_key("description") && !keys.contains_key("title") && body.contains("$1"));
    if !(is_prompt || is_vs_code || is_skill || is_command) {
        return Ok(None);
    }
    if body.is_empty() {
        return Err(Reason::UnreadableFile.error("it has no text below its front matter"));
    }

    let label = take_text(&mut keys, "name").or_else(|| take_text(&mut keys, "title"));
    let stem = &file.name()[..if is_vs_code {
        lower.len() - ".prompt.md".len()
    } else {
        lower.rfind('.').unwrap_or(0)
    }];
    let own_name = match label.as_deref() {
        Some(label) if is_skill && (names::is_name(label) || parent.is_empty()) => label,
        _ if is_skill && !parent.is_empty() => parent,
        _ => stem,
    };
    let name = name_from(own_name, Kind::Prompt);
    let title = line(label.as_deref().unwrap_or(own_name)).filter(|title| *title != name);
    let (description, hint) = (
        take_text(&mut keys, "description"),
        take_text(&mut keys, "argument-hint"),
    );
    let ((text, arguments), foreign_parts) = match is_vs_code {
        true => (rewrite_inputs(body), &FILLED_BY_EDITOR),
        false => (
            rewrite_dollars(body, keys.shift_remove("arguments"), hint.as_deref()),
            &RUN_BY_CLAUDE,
        ),
    };
    let mut remarks = Vec::from_iter(left_out(keys.keys().map(String::as_str)));
    if !is_vs_code
        && DOLLAR
            .captures_iter(body)
            .any(|found| found.get(3).is_some_and(|number| number.len() == 1))
    {
        let names = if arguments.is_empty() {
            "none".to_owned()
        } else {
            Vec::from_iter(arguments.keys().cloned()).join(", ")
        };
        remarks.push(format!(
            "a $1 or the like can be an argument or mere text, so check it. Its arguments are: {names}"
        ));
    }
    if foreign_parts.is_match(body) {
        remarks.push("its shell commands, references to files and editor's variables stay plain text".to_owned());
    }
    let folder = if is_skill { None } else { folder_of(file) };
    let folder = folder
        .map(|folder| without_usual_folders(&folder).to_owned())
        .filter(|folder| !folder.is_empty());
    let arguments = Vec::from_iter(arguments.into_values());
    let prompt = json!({"name": name, "title": title, "description": description, "folder": folder, "arguments": arguments, "text": text});
    let stated = Stated {
        title: label.is_some(),
        ..Stated::default()
    };
    let origin = ItemOrigin::of_file(file, if is_skill { &name } else { "" });
    Ok(Some(ImportedItem {
        stated,
        origin,
        ..ImportedItem::of_value(Kind::Prompt, prompt, remarks)?
    }))
}

fn without_usual_folders(below: &str) -> &str {
    [".claude", ".github", "commands", "prompts"]
        .iter()
        .fold(below, |rest, usual| {
            let after = rest
                .strip_prefix(usual)
                .filter(|after| after.is_empty() || after.starts_with('/'));
            after.map_or(rest, |after| after.trim_start_matches('/'))
        })
}

/// Rewrites VS Code's `${input:name:hint}` variables as placeholders, and collects the arguments.
fn rewrite_inputs(body: &str) -> (String, Arguments) {
    let mut arguments = Arguments::new();
    let text = rewrite(body, &INPUT, |found, text| {
        let name = identifier(&found[1]);
        text.tag(&name);
        let argument = arguments.entry(name).or_insert_with_key(|name| json!({"name": name}));
        if let Some(hint) = found.get(2).and_then(|hint| line(hint.as_str())) {
            argument["description"] = hint.into();
        }
    });
    (text.finish(), arguments)
}

/// Returns the names of the positional arguments in order, and the digit (0 or 1) that refers to the first.
///
/// Versions of Claude Code count from either `$1` or `$0`, and a file does not say which. A number after a gap in the
/// sequence is taken for a price, and one that appears only in code blocks for a shell variable.
fn positional_names(body: &str, declared: &[String], hint: Option<&str>) -> (Vec<String>, usize) {
    let prose = CODE_BLOCK.replace_all(body, "");
    let digits = |group| {
        let used = DOLLAR
            .captures_iter(if group == 2 { body } else { &prose })
            .filter(|found| found[1].len() != 1);
        BTreeSet::<usize>::from_iter(
            used.filter_map(|found| found.get(group).filter(|digit| digit.len() == 1)?.as_str().parse().ok()),
        )
    };
    let (indexed, bare) = (digits(2), digits(3));
    let first = usize::from(declared.is_empty() && indexed.is_empty() && !bare.contains(&0));
    let hinted = HINT
        .captures_iter(hint.unwrap_or_default())
        .map(|found| identifier(found.extract::<1>().1[0]));
    let mut names = if declared.is_empty() {
        hinted.collect()
    } else {
        Vec::from_iter(declared.iter().map(|name| identifier(name)))
    };
    while bare.contains(&(names.len() + first)) || indexed.last().is_some_and(|last| *last >= names.len()) {
        names.push(format!("arg{}", names.len() + 1));
    }
    for place in 0..names.len() {
        if names[..place].contains(&names[place]) {
            names[place] += &format!("_{}", place + 1);
        }
    }
    (names, first)
}

/// Rewrites Claude Code's `$1`, `$name` and `$ARGUMENTS` as placeholders, and collects the arguments.
fn rewrite_dollars(body: &str, declared: Option<Value>, hint: Option<&str>) -> (String, Arguments) {
    const MAX_DECLARED: usize = 100;
    let declared: Vec<String> = match declared {
        Some(Value::Array(list)) => list
            .iter()
            .map(|entry| coerce::display(entry.get("name").unwrap_or(entry)))
            .collect(),
        Some(Value::String(words)) => words
            .split([' ', ','])
            .filter(|word| !word.is_empty())
            .map(str::to_owned)
            .collect(),
        _ => Vec::new(),
    };
    let declared = &declared[..declared.len().min(MAX_DECLARED)];
    let (names, first) = positional_names(body, declared, hint.filter(|hint| hint.len() <= names::MAX_LINE_CHARS));
    let (mut used, mut uses_all) = (BTreeSet::new(), false);
    let mut text = rewrite(body, &DOLLAR, |found, text| {
        let number = |group| {
            found
                .get(group)
                .filter(|digit| digit.len() == 1)?
                .as_str()
                .parse::<usize>()
                .ok()
        };
        let word = found.get(4).map_or("", |word| word.as_str());
        // In `$branch-old`, the name ends at the hyphen unless it was declared with it.
        let is_named = |name: &str| {
            word.strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        let named = declared
            .iter()
            .enumerate()
            .filter(|(_, name)| is_named(name))
            .max_by_key(|(_, name)| name.len());
        let place = number(2)
            .or_else(|| number(3)?.checked_sub(first))
            .or(named.map(|(place, _)| place));
        let (name, name_length) = match place.filter(|place| *place < names.len()) {
            Some(place) => (names[place].as_str(), named.map_or(0, |(_, name)| name.len())),
            None if is_named("ARGUMENTS") => ("arguments", "ARGUMENTS".len()),
            None => {
                return text.literal(if &found[1] == "\\" && found.get(3).is_some() {
                    &found[0][1..]
                } else {
                    &found[0]
                });
            }
        };
        if found[1].len() == 1 {
            return text.literal(&found[0][1..]);
        }
        used.extend(place);
        uses_all |= place.is_none();
        text.literal(&found[1]);
        text.tag(name);
        text.literal(&word[name_length..]);
    });
    if used.is_empty() && !uses_all && hint.is_some() {
        text.tag("#arguments");
        text.literal("\n\nARGUMENTS: ");
        ["arguments", "/arguments"].into_iter().for_each(|tag| text.tag(tag));
        uses_all = true;
    }
    // Claude Code runs a command even if arguments are missing, so a declared argument is optional, as is one hinted in
    // square brackets. A hint in angle brackets says that a value is needed.
    let hinted = Vec::from_iter(HINT.find_iter(hint.unwrap_or_default()));
    let is_optional =
        |place: usize| place < declared.len() || hinted.get(place).is_some_and(|hint| hint.as_str().starts_with('['));
    let placed = used
        .into_iter()
        .filter_map(|place| names.get(place).map(|name| (place, name)));
    let mut arguments: Arguments = placed
        .map(|(place, name)| {
            (
                name.clone(),
                json!({"name": name, "required": is_optional(place).then_some(false)}),
            )
        })
        .collect();
    if uses_all {
        arguments.insert(
            "arguments".to_owned(),
            json!({"name": "arguments", "description": hint, "required": false}),
        );
    }
    (text.finish(), arguments)
}
