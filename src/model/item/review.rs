//! The review status of an item's draft.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where an item's draft stands in a workspace that asks for review.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Review {
    #[default]
    Unasked,
    Waiting {
        by: String,
    },
    Returned {
        by: String,
        comment: String,
    },
}

impl Review {
    /// Returns who submitted the draft or sent it back, or an empty string if nobody did.
    pub fn by(&self) -> &str {
        match self {
            Self::Unasked => "",
            Self::Waiting { by } | Self::Returned { by, .. } => by,
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Waiting { .. })
    }
}
