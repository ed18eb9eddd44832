//! What an import did, or would do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    formats::Skipped,
    model::item::{definition::Definition, kind::Kind},
    service::{
        concerns::Concerns,
        error::{Result, ServiceError},
    },
};

/// Each list names things as `prompt greet` or `source shop`.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ImportReport {
    pub added: Vec<AffectedItem>,
    pub changed: Vec<AffectedItem>,
    pub trashed: Vec<AffectedItem>,
    pub unchanged: usize,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<String>,
    /// What was added or changed waits for review.
    pub submitted: bool,
    /// Stands for the items that the import met, each in its version.
    #[serde(skip)]
    pub met: String,
    /// Some file of another format gave the name of an item that is there, or was matched with one.
    #[serde(skip)]
    pub has_namesakes: bool,
    /// What a dry run would break.
    #[serde(skip)]
    pub concerns: Concerns,
}

impl ImportReport {
    pub fn took_nothing(&self) -> bool {
        self.added.len() + self.changed.len() + self.trashed.len() + self.unchanged == 0
    }

    pub fn counts(&self) -> String {
        let [added, changed, trashed] = [&self.added, &self.changed, &self.trashed].map(Vec::len);
        let skipped = if self.skipped.is_empty() {
            String::new()
        } else {
            format!(", {} skipped", self.skipped.len())
        };
        format!(
            "{added} added, {changed} changed, {} unchanged, {trashed} trashed{skipped}",
            self.unchanged
        )
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Touched")]
#[serde(transparent)]
pub struct AffectedItem {
    pub subject: String,
    /// The rest is for the admin UI, where people know an item by its title.
    #[serde(skip)]
    pub kind: Option<Kind>,
    #[serde(skip)]
    pub title: Option<String>,
    #[serde(skip)]
    pub id: Option<i64>,
    /// What it said, and what it would say.
    #[serde(skip)]
    pub editions: Option<Box<(Definition, Definition)>>,
}

impl From<String> for AffectedItem {
    fn from(subject: String) -> Self {
        Self {
            subject,
            kind: None,
            title: None,
            id: None,
            editions: None,
        }
    }
}

impl ImportReport {
    /// Records a result in the report: its `remarks` as warnings on success, or `skipped` with the error as its reason.
    /// A store error is returned instead, because it must fail the whole import.
    pub(super) fn record_outcome<T>(
        &mut self,
        skipped: Skipped,
        result: Result<T>,
        remarks: Vec<String>,
    ) -> Result<Option<T>> {
        match result {
            Ok(value) => {
                self.warnings
                    .extend(remarks.iter().map(|remark| format!("{}: {remark}", skipped.subject)));
                return Ok(Some(value));
            }
            Err(failure @ ServiceError::Store(_)) => return Err(failure),
            Err(error) => self.skipped.push(Skipped {
                reason: error.to_string(),
                ..skipped
            }),
        }
        Ok(None)
    }
}
