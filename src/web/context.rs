//! The extractors that give a page handler its context: the request, the signed-in person and the workspace.

use std::{net::IpAddr, ops::Deref};

use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::request::Parts,
    response::{IntoResponse, Redirect},
};
use tower_sessions::Session;

use super::{
    App,
    error::{PageError, PageResult},
    form::data::FormData,
    layout::{Flash, Layout, Section},
};
use crate::{
    auth::{Actor, SessionProof, WorkspaceActor},
    model::{auth::rights::Role, text::names},
    service::{Services, SignInOrigin},
    store::random_text,
};

pub(super) const PROOF_KEY: &str = crate::store::SIGNED_IN;
pub(super) const FLASH_KEY: &str = "flash";
/// The field with which a form accepts the concerns that the user was shown.
pub const ACCEPTS: &str = "_anyway";

/// The context of a request for a page, whether or not anyone is signed in.
#[derive(Clone)]
pub struct PageContext {
    pub app: App,
    pub address: IpAddr,
    pub(super) session: Session,
    pub(super) csrf: String,
}

/// The context of a request by someone who is signed in.
#[derive(Clone)]
pub struct CurrentUser {
    pub ctx: PageContext,
    pub actor: Actor,
}

/// The context of a request inside a workspace, by someone who has access to it.
pub struct CurrentWorkspace {
    pub current_user: CurrentUser,
    pub actor: WorkspaceActor,
}

impl PageContext {
    pub fn services(&self) -> &Services {
        &self.app.services
    }

    pub fn bare_layout(&self, title: &str) -> Layout {
        Layout {
            title: title.to_owned(),
            root: self.app.site.root().to_owned(),
            csrf: self.csrf.clone(),
            page_id: random_text(),
            ..Layout::default()
        }
    }

    pub fn go_to(&self, path: &str) -> PageResult {
        Ok(Redirect::to(&format!("{}{path}", self.app.site.root())).into_response())
    }

    /// Redirects to `next` if it is a page of this site, and otherwise home, so that a sign-in link cannot lead
    /// elsewhere.
    pub fn go_on(&self, next: &str) -> PageResult {
        let starts_a_name = next
            .strip_prefix('/')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()));
        let (path, _query) = next.split_once('?').unwrap_or((next, ""));
        let is_plain =
            path.chars().all(|c| names::is_name_char(c) || c == '/') && next.chars().all(|c| c.is_ascii_graphic());
        self.go_to(if starts_a_name && is_plain { next } else { "/" })
    }

    /// Returns an unguessable id that is the same for all of one browser's requests.
    pub fn browser(&self) -> &str {
        &self.csrf
    }

    pub fn origin(&self) -> SignInOrigin<'_> {
        SignInOrigin {
            address: self.address,
            browser: self.browser(),
        }
    }

    pub async fn signed_in(&self) -> Result<Option<Actor>, PageError> {
        let Some(proof) = self.session.get::<SessionProof>(PROOF_KEY).await? else {
            return Ok(None);
        };
        Ok(Actor::resume(&self.services().store, proof).await?)
    }

    /// Signs the actor in. The session gets a new id, which prevents session fixation.
    pub async fn sign_in(&self, actor: &Actor) -> Result<(), PageError> {
        if let Some(user) = &actor.user {
            self.services().store.remember_browser(user.id, self.browser()).await?;
        }
        self.session.cycle_id().await?;
        Ok(self.session.insert(PROOF_KEY, actor.session_proof()).await?)
    }

    pub async fn sign_out(&self) -> Result<(), PageError> {
        Ok(self.session.flush().await?)
    }

    pub async fn flash(&self, flash: Flash) -> Result<(), PageError> {
        Ok(self.session.insert(FLASH_KEY, flash).await?)
    }
}

impl CurrentUser {
    /// Returns the layout for a page outside any workspace, and consumes the flash message.
    pub async fn outer_layout(&self, title: &str) -> Result<Layout, PageError> {
        // Removing marks the session as changed even when the key is absent, which would cost a write for each page.
        let flash: Option<Flash> = self.session.get(FLASH_KEY).await?;
        if flash.is_some() {
            self.session.remove_value(FLASH_KEY).await?;
        }
        Ok(Layout {
            email: Some(self.actor.label.clone()),
            operator: self.actor.operator,
            flash,
            ..self.bare_layout(title)
        })
    }
}

impl CurrentWorkspace {
    pub async fn layout(&self, section: Section, title: &str) -> Result<Layout, PageError> {
        Ok(Layout {
            links: section.links(&self.actor),
            ..self.with_workspace(self.outer_layout(title).await?)
        })
    }

    /// Returns the layout for a fragment of a page. It leaves the flash message for the next whole page.
    pub fn fragment_layout(&self) -> Layout {
        self.with_workspace(self.bare_layout(""))
    }

    fn with_workspace(&self, layout: Layout) -> Layout {
        let workspace = &self.actor.workspace;
        Layout {
            home: format!("{}/w/{}", layout.root, workspace.name),
            workspace_title: workspace.title.clone(),
            reaches_all: self.actor.grant.is_whole_workspace(),
            suspended: workspace.hosting.suspended,
            may_edit: self.is(Role::Editor),
            ..layout
        }
    }

    /// Returns whether the actor has at least this role.
    pub fn is(&self, role: Role) -> bool {
        self.actor.role >= role
    }

    /// Redirects to a path below the workspace.
    pub fn go(&self, path: &str) -> PageResult {
        self.go_to(&format!("/w/{}{path}", self.actor.workspace.name))
    }

    /// Redirects to a path below the workspace, and shows the flash message there.
    pub async fn done(&self, flash: Flash, path: &str) -> PageResult {
        self.flash(flash).await?;
        self.go(path)
    }
}

impl Deref for CurrentUser {
    type Target = PageContext;

    fn deref(&self) -> &PageContext {
        &self.ctx
    }
}

impl Deref for CurrentWorkspace {
    type Target = CurrentUser;

    fn deref(&self) -> &CurrentUser {
        &self.current_user
    }
}

impl<S: Sync> FromRequestParts<S> for PageContext {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, PageError> {
        parts.extensions.get().cloned().ok_or_else(PageError::no_such_page)
    }
}

impl<S: Sync> FromRequestParts<S> for CurrentUser {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, PageError> {
        parts.extensions.get().cloned().ok_or_else(PageError::no_such_page)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for CurrentWorkspace {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, PageError> {
        let current_user = CurrentUser::from_request_parts(parts, state).await?;
        let path = RawPathParams::from_request_parts(parts, state)
            .await
            .map_err(|_| PageError::no_such_page())?;
        let name = path
            .iter()
            .find(|(key, _)| *key == "workspace")
            .map_or("", |(_, name)| name);
        let mut actor = current_user
            .actor
            .enter(&current_user.services().store, name)
            .await?
            .ok_or_else(PageError::no_such_page)?;
        actor.require(Role::Member).map_err(|error| PageError {
            after_signing_in: actor.needs_company_sign_in().then(|| format!("/w/{name}")),
            ..error.into()
        })?;
        actor.accepts = Some(
            parts
                .extensions
                .get::<FormData>()
                .map_or("", |form| form.text(ACCEPTS))
                .to_owned(),
        );
        current_user.services().workspaces.remember_visit(&actor).await?;
        Ok(Self { current_user, actor })
    }
}
