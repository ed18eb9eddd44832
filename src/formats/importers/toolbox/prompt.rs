//! Converts a Toolbox prompt, whose messages are Go templates.

use serde_json::{Value, json};

use super::{
    fields::{Fields, fitting_name, list_of},
    tool::{check_supported, is_plain, named, parameter_name},
};
use crate::{
    formats::importers::found::{ImportedItem, left_out},
    model::{
        item::kind::Kind,
        json::coerce,
        reason::Reason,
        text::rewrite::{patterns, rewrite},
        validation::{ValidationError, quote},
    },
};

patterns! {
    // In a Go template, a hyphen inside the braces trims the white space outside them.
    ACTION = r"(?s)(?:\s*\{\{-\s|\{\{)\s*(.*?)\s*(?:\s-\}\}\s*|\}\})";
}

pub(super) fn read(name: &str, fields: &mut Fields<'_>) -> Result<ImportedItem, ValidationError> {
    if !["", "custom"].contains(&fields.kind().as_str()) {
        return Err(Reason::UnreadableFile.error("only a prompt of the type custom is read"));
    }
    let (mut arguments, mut remarks) = (Vec::new(), Vec::new());
    for given in fields.list("arguments") {
        let (name, mut keys) = named(given)?;
        check_supported(&name, &mut keys)?;
        if keys.get("type").is_some_and(|kind| kind == "boolean") {
            keys.retain(|key, value| key != "type" && (key != "default" || value != false));
            keys.insert("required".to_owned(), false.into());
            keys.insert("allowedValues".to_owned(), json!(["true"]));
            remarks.push(format!("its argument {name} is now true, or left out for false"));
        }
        let has_plain_choices = list_of(keys.get("allowedValues").cloned()).iter().all(is_plain);
        let choices = list_of(if has_plain_choices {
            keys.shift_remove("allowedValues")
        } else {
            None
        });
        arguments.push(json!({
            "name": parameter_name(&name),
            "description": keys.shift_remove("description"),
            "required": keys.shift_remove("required"),
            "default": keys.shift_remove("default").as_ref().map(coerce::display),
            "choices": Vec::from_iter(choices.iter().map(coerce::display)),
        }));
        keys.retain(|key, value| key != "type" || value != "string");
        remarks.extend(
            left_out(keys.keys().map(String::as_str)).map(|remark| format!("of its argument {name}, {remark}")),
        );
    }
    let message = |given: &Value| {
        let text = placeholders(
            given["content"]
                .as_str()
                .ok_or_else(|| Reason::InvalidField.error("one of its messages has no content"))?,
        )?;
        Ok(json!({"role": given["role"].as_str().unwrap_or("user"), "text": text}))
    };
    let messages = fields
        .list("messages")
        .iter()
        .map(message)
        .collect::<Result<Vec<_>, ValidationError>>()?;
    let description = fields.text("description").map(|text| text.trim().to_owned());
    let prompt =
        json!({"name": fitting_name(name), "description": description, "arguments": arguments, "messages": messages});
    fields.finish(Kind::Prompt, prompt, remarks)
}

/// Rewrites a Go template with placeholders. It supports `{{.name}}`, `if`, `if not`, `else`, `end` and comments.
fn placeholders(template: &str) -> Result<String, ValidationError> {
    let (mut open, mut unknown) = (Vec::<(String, bool)>::new(), None);
    let text = rewrite(template, &ACTION, |found, text| {
        let field = |word: &str| {
            let name = word
                .strip_prefix('.')
                .filter(|name| !name.is_empty() && !name.contains(['.', '|']));
            name.map(parameter_name)
        };
        let words = Vec::from_iter(found[1].split_whitespace());
        let begins = match (words.as_slice(), words.last().and_then(|word| field(word))) {
            ([first, ..], _) if first.starts_with("/*") => return,
            ([_], Some(name)) => return text.tag(&name),
            (["if", _], Some(name)) => Some((name, true)),
            (["if", "not", _], Some(name)) => Some((name, false)),
            ([word @ ("else" | "end")], _) if !open.is_empty() => open.pop().and_then(|(name, when_given)| {
                text.tag(&format!("/{name}"));
                (*word == "else").then_some((name, !when_given))
            }),
            _ => {
                unknown.get_or_insert_with(|| found[0].trim().to_owned());
                None
            }
        };
        if let Some((name, when_given)) = begins {
            text.tag(&format!("{}{name}", if when_given { '#' } else { '^' }));
            open.push((name, when_given));
        }
    });
    match unknown {
        Some(action) => Err(Reason::UnreadableFile.error(format!(
            "its text has {}, which no placeholder can stand for",
            quote(&action)
        ))),
        None if !open.is_empty() => Err(Reason::InvalidField.error("its text has an if without an end")),
        None => Ok(text.finish()),
    }
}
