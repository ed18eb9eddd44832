//! The four kinds of item: prompt, resource, template and tool.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Prompt,
    Resource,
    Template,
    Tool,
}

impl Kind {
    /// Whether items of this kind have a URI or URI template, by which other items can refer to them.
    pub fn is_readable(self) -> bool {
        matches!(self, Self::Resource | Self::Template)
    }

    pub const ALL: [Self; 4] = [Self::Prompt, Self::Resource, Self::Template, Self::Tool];

    pub fn as_str(self) -> &'static str {
        ["prompt", "resource", "template", "tool"][self as usize]
    }

    /// Returns the plural name, which is the kind's key in a bundle and its segment in a page's URL.
    pub fn plural(self) -> &'static str {
        ["prompts", "resources", "templates", "tools"][self as usize]
    }

    pub fn from_plural(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.plural() == text)
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.as_str() == text)
            .ok_or_else(|| format!("unknown kind {text:?}"))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
