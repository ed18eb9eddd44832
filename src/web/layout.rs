//! The layout around every page.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Html, IntoResponse},
};
use serde::{Deserialize, Serialize};

use super::{
    assets,
    error::{PageError, PageResult},
};
use crate::{
    auth::WorkspaceActor,
    model::{auth::rights::Role, item::kind::Kind},
};

/// A section of a workspace's navigation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Overview,
    Search,
    Prompts,
    Skills,
    Resources,
    Tables,
    Tools,
    Data,
    Connect,
    Activity,
    Settings,
}

impl Section {
    /// Each row has a section, its label, its path below the workspace, its icon and the lowest role that sees it.
    const TABLE: [(Self, &str, &str, &str, Role); 11] = [
        (Self::Overview, "Overview", "", "home", Role::Member),
        (Self::Search, "Search", "/search", "search", Role::Member),
        (Self::Prompts, "Prompts", "/prompts", "prompt", Role::Member),
        (Self::Skills, "Skills", "/skills", "skill", Role::Member),
        (Self::Resources, "Resources", "/resources", "resource", Role::Member),
        (Self::Tables, "Tables", "/tables", "table", Role::Member),
        (Self::Tools, "Tools", "/tools", "tool", Role::Member),
        (Self::Data, "Data", "/data", "data", Role::Editor),
        (Self::Connect, "Connect", "/connect", "connect", Role::Member),
        (Self::Activity, "Activity", "/activity", "activity", Role::Owner),
        (Self::Settings, "Settings", "/settings", "settings", Role::Owner),
    ];

    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Prompt => Self::Prompts,
            Kind::Resource | Kind::Template => Self::Resources,
            Kind::Table => Self::Tables,
            Kind::Tool => Self::Tools,
            Kind::Skill => Self::Skills,
        }
    }

    pub(super) fn links(self, actor: &WorkspaceActor) -> Vec<NavLink> {
        let is_open = |section: Self| match section {
            Self::Activity => actor.grant.is_whole_workspace(),
            Self::Data => actor.may_use_data(),
            _ => true,
        };
        let allowed = Self::TABLE
            .into_iter()
            .filter(|(section, .., role)| actor.role >= *role && is_open(*section));
        allowed
            .map(|(section, label, path, icon, _)| NavLink {
                label,
                path,
                icon,
                current: section == self,
            })
            .collect()
    }
}

pub struct NavLink {
    pub label: &'static str,
    pub path: &'static str,
    pub icon: &'static str,
    pub current: bool,
}

/// A message about what has just happened, shown once on the next page.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Flash {
    pub headline: String,
    pub detail: String,
    pub failed: bool,
    pub warnings: Vec<String>,
    /// The path, below the workspace, that the Undo button posts to.
    pub undo: Option<String>,
}

impl Flash {
    pub fn new(headline: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            headline: headline.into(),
            detail: detail.into(),
            ..Self::default()
        }
    }

    pub fn failure(detail: impl Into<String>) -> Self {
        Self {
            failed: true,
            ..Self::new("", detail)
        }
    }
}

/// The data that the layout template needs on every page.
#[derive(Default)]
pub struct Layout {
    pub title: String,
    pub root: String,
    pub csrf: String,
    pub page_id: String,
    pub email: Option<String>,
    /// Where the next person to sign in goes, if this one signs out here.
    pub after_sign_out: String,
    pub operator: bool,
    pub flash: Option<Flash>,
    /// The workspace's path. This field and those after it are empty outside a workspace.
    pub home: String,
    pub workspace_title: String,
    pub suspended: bool,
    /// Whether the person's grant covers the whole workspace, and not only some collections.
    pub reaches_all: bool,
    pub may_edit: bool,
    pub links: Vec<NavLink>,
}

impl Layout {
    /// Returns whether the person may open the section at `path`.
    pub fn offers(&self, path: &str) -> bool {
        self.links.iter().any(|link| link.path == path)
    }

    pub fn asset(&self, name: &str) -> String {
        format!("{}/static/{}/{name}", self.root, *assets::VERSION)
    }
}

pub fn page(status: StatusCode, template: &impl Template) -> PageResult {
    Ok((status, Html(template.render().map_err(PageError::internal)?)).into_response())
}
