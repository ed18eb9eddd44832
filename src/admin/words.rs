//! Wording that several pages share: the names of item kinds, state badges and common messages.

use crate::service::{LibraryItem, Standing};
use crate::{
    model::{
        auth::rights::Role,
        item::{kind::Kind, review::Review, suggestion::SuggestionState},
    },
    store::ItemRecord,
    web::Section,
};

/// How pages name and explain one kind of item, and what its list offers.
pub struct KindWords {
    pub one: &'static str,
    pub heading: &'static str,
    pub purpose: &'static str,
    pub empty_heading: &'static str,
    pub empty: &'static str,
    /// The lowest role that can create an item of this kind.
    pub maker: Role,
    /// The kind's heading on the "View as" page.
    pub mcp_list: &'static str,
    /// The label of the kind's tab, if its section has several kinds.
    pub tab: Option<&'static str>,
    pub added_by: AddedBy,
    /// Each entry of the kind's MCP list has a URI that can be read as it is.
    pub lists_uris: bool,
    /// Apps send the kind's whole list to the model with every request.
    pub costs_tokens: bool,
}

/// How items of a kind are added, apart from writing one in its editor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AddedBy {
    Import,
    /// Files can be imported, and also dropped on the list.
    DroppingFiles,
    /// Folders and archives that are dropped on the list are imported.
    DroppingFolders,
    ExposingTable,
}

/// Returns the tabs of the section that this kind is in, each with its kind.
pub fn tabs(kind: Kind) -> Vec<(Kind, &'static str)> {
    let siblings = Kind::ALL
        .into_iter()
        .filter(|other| Section::of(*other) == Section::of(kind));
    siblings.filter_map(|other| Some((other, of(other).tab?))).collect()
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
            mcp_list: "Prompts",
            tab: None,
            added_by: AddedBy::Import,
            lists_uris: false,
            costs_tokens: false,
        },
        Kind::Skill => &KindWords {
            one: "skill",
            heading: "Skills",
            purpose: "Know-how that the assistant takes up by itself when a task calls for it: instructions, with files.",
            empty_heading: "No skills yet",
            empty: "A skill tells the assistant how your team does one job, such as handling a return.",
            maker: Role::Editor,
            mcp_list: "Skills",
            tab: None,
            added_by: AddedBy::DroppingFolders,
            lists_uris: true,
            costs_tokens: false,
        },
        Kind::Resource => &KindWords {
            one: "document",
            heading: "Resources",
            purpose: "What an app can load into a conversation: policies, guides, images and live reports.",
            empty_heading: "No documents yet",
            empty: "Add what the model should know, such as a returns policy or a style guide.",
            maker: Role::Editor,
            mcp_list: "Resources",
            tab: Some("Documents"),
            added_by: AddedBy::DroppingFiles,
            lists_uris: true,
            costs_tokens: false,
        },
        Kind::Template => &KindWords {
            one: "row template",
            heading: "Resources",
            purpose: "SQL that gives each of its rows an address, so an app can load one order or one product.",
            empty_heading: "No row templates yet",
            empty: "A row template is for what needs SQL of its own. The rows of an exposed table have \
                    addresses already.",
            maker: Role::Developer,
            mcp_list: "Row templates",
            tab: Some("Row templates"),
            added_by: AddedBy::Import,
            lists_uris: false,
            costs_tokens: false,
        },
        Kind::Table => &KindWords {
            one: "table",
            heading: "Tables",
            purpose: "Rows that the model can filter, count and sum, with no SQL to write.",
            empty_heading: "No tables yet",
            empty: "Upload a spreadsheet or connect a database, and the model can answer questions from its rows.",
            maker: Role::Editor,
            mcp_list: "Tables",
            tab: None,
            added_by: AddedBy::ExposingTable,
            lists_uris: false,
            costs_tokens: false,
        },
        Kind::Tool => &KindWords {
            one: "tool",
            heading: "Tools",
            purpose: "Queries that the model decides to run, such as a search for orders.",
            empty_heading: "No tools yet",
            empty: "A tool is one SQL statement with parameters, which the model calls when it needs to.",
            maker: Role::Developer,
            mcp_list: "Tools",
            tab: None,
            added_by: AddedBy::Import,
            lists_uris: false,
            costs_tokens: true,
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

pub fn of_library_item(listed: &LibraryItem) -> Badge {
    let (tone, text) = match listed.standing {
        _ if listed.has_changed_since_copy() => ("warning", "Original changed"),
        Standing::Hidden => ("plain", "Hidden"),
        Standing::Replaced if listed.adaptation.is_some() => ("plain", "Adapted"),
        Standing::Replaced => ("plain", "Replaced"),
        Standing::Served if listed.defect.is_some() => ("bad", "Broken"),
        Standing::Served if listed.about().locked => ("good", "Locked"),
        Standing::Served => ("good", "Published"),
    };
    Badge { tone, text }
}

pub fn of_suggestion(state: &SuggestionState) -> Badge {
    let (tone, text) = match state {
        SuggestionState::Waiting => ("warning", "Waiting"),
        SuggestionState::Accepted => ("good", "Accepted"),
        SuggestionState::Declined => ("bad", "Declined"),
        SuggestionState::Withdrawn => ("plain", "Withdrawn"),
    };
    Badge { tone, text }
}

pub const RESUMED: &str = "you are signed in again, and here is what you had typed. It has not been sent yet";
pub const APPS_ARE_TOLD: &str = "Connected apps will be told.";

/// Formats a count with its noun, such as "1 item" or "3 items".
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
