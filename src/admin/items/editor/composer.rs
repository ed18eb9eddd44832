//! The pickers that attach an item to a prompt or a skill, and the prompt editor's fixes for mistyped placeholders.

use super::layouts::MESSAGES;
use crate::{
    model::text::near_miss,
    service::Attachable,
    web::form::entered::{FormRow, FormValues},
};

const MAX_NEAR_MISSES: usize = 5;

/// A button that lets the person choose a published item to attach to a prompt.
pub struct Picker {
    pub key: &'static str,
    pub what: Attachable,
    pub button: &'static str,
    pub icon: &'static str,
    pub heading: &'static str,
    pub empty: &'static str,
    /// The content type of the message that is added. It is `None` for a snippet, which goes into the text instead.
    holds: Option<&'static str>,
}

pub const PICKERS: [Picker; 4] = [
    Picker {
        key: "document",
        what: Attachable::Document,
        button: "Document",
        icon: "resource",
        heading: "Attach a document",
        empty: "Add and publish one under Resources first.",
        holds: Some("resource"),
    },
    Picker {
        key: "row",
        what: Attachable::Row,
        button: "Database row",
        icon: "template",
        heading: "Attach a database row",
        empty: "Rows appear here once a table has been exposed under Data.",
        holds: Some("resource"),
    },
    Picker {
        key: "image",
        what: Attachable::Media,
        button: "Image",
        icon: "image",
        heading: "Attach an image or a sound",
        empty: "Drop an image on the Resources page and publish it first.",
        holds: Some("media"),
    },
    Picker {
        key: "snippet",
        what: Attachable::Snippet,
        button: "Snippet",
        icon: "snippet",
        heading: "Insert a shared snippet",
        empty: "Any published document can be a snippet: write it once under Resources, and use it in many prompts.",
        holds: None,
    },
];

/// The picker of a skill's editor.
const INCLUDE: Picker = Picker {
    key: "include",
    what: Attachable::File,
    button: "Include a document",
    icon: "resource",
    heading: "Include a document, which stays up to date",
    empty: "Add and publish one under Resources first.",
    holds: Some("document"),
};

pub fn picker(key: &str) -> Option<&'static Picker> {
    PICKERS.iter().chain([&INCLUDE]).find(|picker| picker.key == key)
}

impl Picker {
    pub fn inserts_text(&self) -> bool {
        self.holds.is_none()
    }
}

fn is_text(row: &FormRow) -> bool {
    row.text("holds") == "text"
}

/// Returns the first few mistyped placeholders in the messages, each as written and as probably meant.
pub fn near_misses(entered: &FormValues) -> Vec<(String, String)> {
    let texts = entered
        .rows(MESSAGES.key)
        .iter()
        .filter(|row| is_text(row))
        .map(|row| row.text("content"));
    near_miss::in_texts(texts)
        .into_iter()
        .take(MAX_NEAR_MISSES)
        .map(|(written, meant)| (written.to_owned(), meant))
        .collect()
}

/// Applies the action `reply`, `mend:TEXT` or `attach:PICKER:TEXT` to the messages, and ignores any other.
pub fn act(entered: &mut FormValues, action: &str) {
    let Some(messages) = entered.groups.get_mut(MESSAGES.key) else {
        return;
    };
    let new_message = |texts: [(&'static str, &str); 2]| {
        let mut row = FormRow::blank(&MESSAGES);
        row.texts.extend(texts.map(|(key, text)| (key, text.to_owned())));
        row
    };
    let is_reply = |row: &FormRow| row.text("role") == "assistant";
    let (verb, rest) = action.split_once(':').unwrap_or((action, ""));
    match (
        verb,
        rest.split_once(':')
            .and_then(|(key, text)| Some((picker(key)?.holds, text))),
    ) {
        ("reply", _) => messages.push(new_message([("role", "assistant"), ("holds", "text")])),
        ("mend", _) => {
            for row in messages.iter_mut().filter(|row| is_text(row)) {
                row.texts.insert("content", near_miss::mend(row.text("content"), rest));
            }
        }
        // A final assistant message is the start of the reply, so the attachment goes before it.
        ("attach", Some((Some(holds), address))) => {
            let position = messages.len() - usize::from(messages.last().is_some_and(is_reply));
            messages.insert(position, new_message([("holds", holds), ("content", address)]));
        }
        ("attach", Some((None, tag))) => match messages.iter_mut().rfind(|row| is_text(row) && !is_reply(row)) {
            Some(row) => drop(row.texts.insert(
                "content",
                format!("{}\n\n{tag}", row.text("content")).trim_start().to_owned(),
            )),
            None => messages.push(new_message([("holds", "text"), ("content", tag)])),
        },
        _ => {}
    }
}
