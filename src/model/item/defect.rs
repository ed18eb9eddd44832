//! Why an item fails when an app uses it, in plain words and with the remedy.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::{auth::rights::Role, limits::size, skill, validation::quote};

/// Matches how SQLite, Postgres and MySQL report an unknown column, and captures the unqualified name.
static NO_COLUMN: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r#"(?:no such column:|has no column named) "?(?:\w+\.)*([^"]+)"#,
        r#"^column "?(?:\w+\.)*([^"]+?)"? (?:of relation "[^"]*" )?does not exist"#,
        r"^Unknown column '(?:\w+\.)*([^']+)'",
    ];
    Regex::new(&forms.join("|")).expect("a valid pattern")
});
/// Matches how SQLite, Postgres and MySQL report an unknown table, and captures the unqualified name.
static NO_TABLE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"no such table: (?:\w+\.)*(.+)",
        r#"^relation "(?:\w+\.)*([^"]+)" does not exist"#,
        r"^Table '(?:\w+\.)*([^']+)' doesn't exist",
    ];
    Regex::new(&forms.join("|")).expect("a valid pattern")
});

/// Why an item fails. A target is named as the item itself writes it, so a defect reveals nothing about other
/// collections.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Defect {
    /// The stored version no longer compiles.
    Unreadable(String),
    SourceDown(String),
    NoColumn(String),
    NoTable(String),
    Rejected(String),
    ColumnsChanged,
    BadKeys,
    RowGone(String),
    Missing(String),
    DeadLink(String),
    NotText(String),
    NotMedia(String),
    OutsideCollection {
        target: String,
        collection: String,
    },
    UsesBroken(String),
    /// With the documents that it includes, a skill is past the limit on its size.
    TooLarge,
}

/// A defect that only the item's source can show. It holds for one version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub version: i64,
    pub defect: Defect,
}

impl Defect {
    /// Classifies the error message with which a database rejected a statement.
    pub fn of_rejection(message: &str) -> Self {
        let named = |pattern: &Regex| Some(pattern.captures(message)?.extract::<1>().1[0].to_owned());
        let known = named(&NO_TABLE)
            .map(Self::NoTable)
            .or_else(|| named(&NO_COLUMN).map(Self::NoColumn));
        known.unwrap_or_else(|| Self::Rejected(message.to_owned()))
    }

    /// Explains a defect that a change to something else would cause.
    pub fn explain_as_caused(&self, role: Role) -> String {
        match self {
            Self::Missing(target) | Self::DeadLink(target) => {
                format!("It uses {target}, and this change takes that away. Keep that name, or change what uses it.")
            }
            _ => self.explain(role),
        }
    }

    /// Explains the defect to someone with this role. Database errors can quote SQL, so only developers and owners see
    /// them.
    pub fn explain(&self, role: Role) -> String {
        let detail = |why: &str| match role {
            Role::Developer | Role::Owner => format!(": {}.", why.trim_end_matches('.')),
            Role::Member | Role::Editor => ". A developer needs to look at this.".to_owned(),
        };
        match self {
            _ if role < Role::Editor => "It does not work just now. An editor needs to look at this.".to_owned(),
            Self::Unreadable(why) => format!("Apps do not get this{}", detail(why)),
            Self::SourceDown(why) => format!("Its database cannot be reached{}", detail(why)),
            Self::Rejected(why) => format!("Its database refuses it{}", detail(why)),
            Self::NoColumn(name) => {
                format!(
                    "It reads the column {}, which is gone. Put the column back, or change the item.",
                    quote(name)
                )
            }
            Self::NoTable(name) => {
                format!(
                    "It reads the table {}, which is gone. Put the table back, or change the item.",
                    quote(name)
                )
            }
            Self::ColumnsChanged => {
                "Its columns are not those that it was published with. Publish it again.".to_owned()
            }
            Self::BadKeys => {
                "Some rows have the same key or none, and cannot be read. Give each row a key of its own.".to_owned()
            }
            Self::RowGone(uri) => {
                format!("It attaches {uri}, and no row has that key. Give the row its old key, or attach it again.")
            }
            Self::Missing(target) => format!("It uses {target}, which is not published. Publish that, or take it out."),
            Self::DeadLink(target) => format!("It links to {target}, which is not published. Change the link."),
            Self::NotText(target) => {
                format!("It includes {target} as a snippet, and that is not text. Keep the text, or attach the file.")
            }
            Self::NotMedia(target) => format!(
                "It shows {target} as an image or a sound, and that is neither. Keep the image, or attach it as a document."
            ),
            Self::OutsideCollection { target, collection } => format!(
                "It uses {target}, which is not in the collection {collection}, so it fails for those who have only that. \
                 Put both in the collection."
            ),
            Self::UsesBroken(target) => format!("It uses {target}, which does not work. Mend that first."),
            Self::TooLarge => format!(
                "With the documents that it includes it is larger than {}, which apps refuse. Take some out.",
                size(skill::MAX_BYTES)
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_engine_names_what_is_gone() {
        for message in [
            "no such column: price",
            "no such column: p.price",
            r#"no such column: "price" - should this be a string literal in single-quotes?"#,
            "table goods has no column named price",
            r#"column "price" does not exist"#,
            "column p.price does not exist",
            r#"column "price" of relation "goods" does not exist"#,
            "Unknown column 'p.price' in 'field list'",
        ] {
            assert_eq!(
                Defect::of_rejection(message),
                Defect::NoColumn("price".to_owned()),
                "{message}"
            );
        }
        for message in [
            "no such table: main.goods",
            r#"relation "goods" does not exist"#,
            "Table 'shop.goods' doesn't exist",
        ] {
            assert_eq!(
                Defect::of_rejection(message),
                Defect::NoTable("goods".to_owned()),
                "{message}"
            );
        }
        for message in [
            r#"column reference "id" is ambiguous"#,
            "ambiguous column name: id",
            "division by zero",
        ] {
            assert!(
                matches!(Defect::of_rejection(message), Defect::Rejected(_)),
                "{message}"
            );
        }
    }
}
