//! Callers, who send MCP requests, and the `:caller_*` values that they provide.

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    model::{
        WorkspaceId,
        auth::{
            attributes::{self, AttributeTypes, CALLER_PREFIX},
            issuer::{ExternalCaller, Issuer},
            rights::{Grant, Identity, Role},
        },
        json::parameters::Arguments,
    },
    store::{Membership, TokenRecord, Workspace},
};

/// Who is asking over MCP.
#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    pub workspace: WorkspaceId,
    workspace_name: String,
    pub identity: Identity,
    /// How the audit log names the caller.
    pub label: String,
    pub grant: Grant,
    /// The member's role, if this is an editor's own app that gets drafts.
    pub drafts_as: Option<Role>,
    /// This field and the next are the values of `:caller_id` and `:caller_email`.
    id: Option<String>,
    email: Option<String>,
}

impl Caller {
    pub(super) fn unnamed(workspace: &Workspace, identity: Identity, grant: Grant) -> Self {
        let (label, id) = (
            identity.to_string(),
            (identity != Identity::Anonymous).then(|| identity.to_string()),
        );
        Self {
            workspace: workspace.id,
            workspace_name: workspace.name.clone(),
            identity,
            label,
            grant,
            id,
            email: None,
            drafts_as: None,
        }
    }

    /// Returns the caller that Lectern itself uses to check that items work.
    pub fn checker(workspace: &Workspace) -> Self {
        Self::unnamed(workspace, Identity::Local, Grant::default())
    }

    /// Returns the anonymous caller, or `None` if the workspace requires a token.
    pub(super) fn anonymous(workspace: &Workspace) -> Option<Self> {
        let grant = Grant {
            write_tools: Some(workspace.settings.anonymous_write_tools.clone()),
            ..Grant::default()
        };
        workspace
            .anonymous
            .then(|| Self::unnamed(workspace, Identity::Anonymous, grant))
    }

    pub(super) fn of_token(workspace: &Workspace, token: TokenRecord) -> Self {
        Self {
            label: format!("token {}", token.name),
            ..Self::unnamed(workspace, Identity::Token(token.id), token.grant)
        }
    }

    pub(super) fn of_person(workspace: &Workspace, user: i64, email: String, grant: Grant) -> Self {
        Self {
            label: email.clone(),
            email: Some(email),
            ..Self::unnamed(workspace, Identity::Member(user), grant)
        }
    }

    pub(super) fn of_member(workspace: &Workspace, member: Membership) -> Self {
        Self::of_person(workspace, member.user_id, member.email, member.grant)
    }

    /// Returns the caller for a user of an external issuer, or `None` if their JWT grants no collection.
    pub(super) fn of_outsider(workspace: &Workspace, issuer: &Issuer, outsider: ExternalCaller) -> Option<Self> {
        let ExternalCaller { subject, email, grant } = outsider;
        let hash = Sha256::digest(format!("{}\n{subject}", issuer.url));
        let unnamed = Self::unnamed(workspace, Identity::Outside(*hash.first_chunk()?), grant?);
        Some(Self {
            label: format!("outside user {subject}"),
            id: Some(subject),
            email,
            ..unnamed
        })
    }

    pub fn workspace_name(&self) -> &str {
        &self.workspace_name
    }

    /// Returns the value of `:caller_KEY`, if the credential has one.
    pub fn value(&self, key: &str, types: &AttributeTypes) -> Option<Value> {
        match key {
            "workspace" => Some(self.workspace_name.as_str().into()),
            "id" => self.id.as_deref().map(Value::from),
            "email" => self.email.as_deref().map(Value::from),
            _ => attributes::value(&self.grant.attributes, types, key),
        }
    }

    /// Returns every `:caller_KEY` value that the credential has.
    pub fn values(&self, types: &AttributeTypes) -> Arguments {
        let keys = attributes::BUILT_IN
            .into_iter()
            .chain(self.grant.attributes.keys().map(String::as_str));
        keys.filter_map(|key| Some((format!("{CALLER_PREFIX}{key}"), self.value(key, types)?)))
            .collect()
    }

    /// Returns the encryption context that binds a sealed value to this workspace and caller.
    pub fn seal_context(&self, purpose: &str) -> String {
        format!("{} {} {purpose}", self.workspace.0, self.identity)
    }
}
