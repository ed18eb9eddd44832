//! Wording that several pages share: the names of item kinds, state badges and common messages.

use crate::{
    model::{
        auth::rights::Role,
        item::{kind::Kind, review::Review},
    },
    store::ItemRecord,
};

/// The texts with which pages name and explain one kind of item.
pub struct KindWords {
    pub one: &'static str,
    pub heading: &'static str,
    pub purpose: &'static str,
    pub empty_heading: &'static str,
    pub empty: &'static str,
    /// The lowest role that can create an item of this kind.
    pub maker: Role,
}

pub fn of(kind: Kind) -> &'static KindWords {
    match kind {
        Kind::Prompt => &KindWords {
            one: "prompt",
            heading: "Prompts",
            purpose: "Ready-made messages that a person picks in their app. They appear there in this order.",
            empty_heading: "No prompts yet",
            empty: "A prompt is a message that you write once and everyone can pick, with blanks to fill in.",
            maker: Role::Editor,
        },
        Kind::Resource => &KindWords {
            one: "document",
            heading: "Resources",
            purpose: "What an app can load into a conversation: policies, guides, images and live reports.",
            empty_heading: "No documents yet",
            empty: "Add what the model should know, such as a returns policy or a style guide.",
            maker: Role::Editor,
        },
        Kind::Template => &KindWords {
            one: "row template",
            heading: "Resources",
            purpose: "Each row of a table gets an address of its own, so an app can load one order or one product.",
            empty_heading: "No database rows yet",
            empty: "Expose a spreadsheet or a table, and each of its rows becomes something that an app can load.",
            maker: Role::Developer,
        },
        Kind::Tool => &KindWords {
            one: "tool",
            heading: "Tools",
            purpose: "Queries that the model decides to run, such as a search for orders.",
            empty_heading: "No tools yet",
            empty: "A tool is one SQL statement with parameters, which the model calls when it needs to.",
            maker: Role::Developer,
        },
    }
}

pub struct Badge {
    pub tone: &'static str,
    pub text: &'static str,
}

pub fn state(item: &ItemRecord, sees_drafts: bool) -> Badge {
    let draft_id = if sees_drafts { item.draft_id } else { None };
    match (item.trashed_at, item.published_id, draft_id) {
        (Some(_), ..) => Badge {
            tone: "plain",
            text: "In the trash",
        },
        (_, _, Some(_)) if item.review.is_waiting() => Badge {
            tone: "warning",
            text: "Waiting for review",
        },
        (_, _, Some(_)) if item.review != Review::Unasked => Badge {
            tone: "bad",
            text: "Sent back",
        },
        (_, None, _) => Badge {
            tone: "plain",
            text: "Draft",
        },
        (_, Some(_), Some(_)) => Badge {
            tone: "warning",
            text: "Newer draft",
        },
        (_, Some(_), None) => Badge {
            tone: "good",
            text: "Published",
        },
    }
}

pub const RESUMED: &str = "you are signed in again, and here is what you had typed. It has not been sent yet";
pub const APPS_ARE_TOLD: &str = "Connected apps will be told.";

/// Formats a count with its noun, such as "1 item" or "3 items".
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
