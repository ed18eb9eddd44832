//! Imports prompts from Markdown: Claude Code's commands, and VS Code's prompt files.

use serde_json::{Map, Value, json};

use super::{
    file::InputFile,
    found::{ImportedItem, folder_of, left_out, line, name_from},
    origin::ItemOrigin,
};
use crate::{
    formats::syntax,
    model::{
        item::{definition::Stated, kind::Kind},
        json::coerce,
        reason::Reason,
        text::{
            dollars::{Arguments, has_numbered, rewrite_dollars},
            names,
            rewrite::{identifier, patterns, rewrite},
        },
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

    INPUT = r"\$\{input:([^:}]+)(?::([^}]*))?\}";
    RUN_BY_CLAUDE = r"(?m)(?:^|\s)(?:!`|```!|@[\w./-]*[./]\w)|\$\{CLAUDE_";
    FILLED_BY_EDITOR = r"\$\{(?:workspaceFolder|selection|selectedText|file)\w*\}|#(?:tool|file):";
}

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

pub(super) fn is_written_as_command(keys: &Map<String, Value>, body: &str) -> bool {
    COMMAND_KEYS.iter().any(|key| keys.contains_key(*key)) || body.contains("$ARGUMENTS")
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
    let (path, lower, parent) = (
        path.replace('\\', "/"),
        file.name().to_ascii_lowercase(),
        file.parent_name(),
    );
    let (is_vs_code, is_skill) = (lower.ends_with(".prompt.md"), lower == "skill.md");
    let is_among_commands = path.contains(".claude/commands/") || parent.eq_ignore_ascii_case("commands");
    let is_command = (is_among_commands && lower != "readme.md")
        || is_written_as_command(&keys, body)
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
        _ if is_skill && !parent.is_empty() => &parent,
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
    if !is_vs_code && has_numbered(body) {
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
