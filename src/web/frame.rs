//! The layout around every page.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Html, IntoResponse},
};
use serde::{Deserialize, Serialize};

use super::{PageError, PageResult, assets};
use crate::{
    access::WorkspaceActor,
    model::{kind::Kind, rights::Role},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Overview,
    Prompts,
    Resources,
    Tools,
    Data,
    Connect,
    Activity,
    Settings,
}

impl Section {
    /// The label, the path below the workspace, the icon, and who is shown it.
    const TABLE: [(Self, &str, &str, &str, Role); 8] = [
        (Self::Overview, "Overview", "", "home", Role::Member),
        (Self::Prompts, "Prompts", "/prompts", "prompt", Role::Member),
        (Self::Resources, "Resources", "/resources", "resource", Role::Member),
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
            Kind::Tool => Self::Tools,
        }
    }

    pub(super) fn links(self, actor: &WorkspaceActor) -> Vec<NavLink> {
        let is_open = |section: Self| match section {
            Self::Activity => actor.grant.is_whole_workspace(),
            Self::Data => actor.may_use_data(),
            _ => true,
        };
        let allowed = Self::TABLE.into_iter().filter(|(section, .., least)| actor.role >= *least && is_open(*section));
        allowed.map(|(section, label, path, icon, _)| NavLink { label, path, icon, current: section == self }).collect()
    }
}

pub struct NavLink {
    pub label: &'static str,
    pub path: &'static str,
    pub icon: &'static str,
    pub current: bool,
}

/// What has just happened, shown once on the next page.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Flash {
    pub headline: String,
    pub detail: String,
    pub failed: bool,
    pub warnings: Vec<String>,
    /// A path below the workspace to post to.
    pub undo: Option<String>,
}

impl Flash {
    pub fn new(headline: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { headline: headline.into(), detail: detail.into(), ..Self::default() }
    }

    pub fn failure(detail: impl Into<String>) -> Self {
        Self { failed: true, ..Self::new("", detail) }
    }
}

#[derive(Default)]
pub struct Frame {
    pub title: String,
    pub root: String,
    pub csrf: String,
    pub page_id: String,
    pub email: Option<String>,
    /// Where the next person to sign in goes, if this one signs out here.
    pub after_sign_out: String,
    pub operator: bool,
    pub flash: Option<Flash>,
    /// The workspace's path. It and the rest are empty outside a workspace.
    pub home: String,
    pub workspace_title: String,
    pub suspended: bool,
    /// The person is limited to no collections.
    pub reaches_all: bool,
    pub links: Vec<NavLink>,
}

impl Frame {
    /// Whether the person may open that section.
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
