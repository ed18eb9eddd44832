//! The admin UI and its routes. Each handler parses a request, calls a use case and renders a page.

mod activity;
mod advice;
mod apps;
mod bulk;
mod chart;
mod connect;
mod content;
mod data;
mod diff;
mod editor;
mod export;
mod files;
mod first_run;
mod form;
mod grant;
mod history;
mod hosting;
mod lists;
mod outcome;
mod overview;
mod people;
mod recipes;
mod review;
mod settings;
mod transfer;
mod usage;
mod view_as;
mod words;
mod workspaces;

use axum::{
    Router,
    extract::{FromRequestParts, RawPathParams},
    http::request::Parts,
    routing::{get, post},
};

use self::people::{accounts, invitations, members, passwords, sign_in};
use crate::{
    model::kind::Kind,
    web::{self, Inside, PageError},
};

/// Returns the routes that need no sign-in.
pub fn public_pages() -> Router {
    Router::new()
        .route("/login", get(sign_in::show).post(sign_in::by_password))
        .route("/login/sso", get(sign_in::go_to_provider))
        .route("/login/sso/callback", get(sign_in::come_back))
        .route("/setup", get(sign_in::show).post(sign_in::by_password))
        .route("/setup/{code}", get(first_run::show).post(first_run::set_up))
        .route("/invitation/{code}", get(invitations::show).post(invitations::accept))
        .route("/reset/{code}", get(passwords::show_reset).post(passwords::reset))
        .route("/static/{version}/{file}", get(web::asset))
}

pub fn private_pages() -> Router {
    Router::new()
        .route("/", get(workspaces::enter_last))
        .route("/logout", post(sign_in::sign_out))
        .route("/account", get(passwords::show).post(passwords::change))
        .route("/installation/accounts", get(accounts::show).post(accounts::act))
        .route("/installation/activity", get(activity::show_installation))
        .route("/installation/activity/export", get(activity::export_installation))
        .route("/workspaces", get(workspaces::show).post(workspaces::create))
        .route("/w/{workspace}", get(overview::show))
        .route("/w/{workspace}/", get(overview::show))
        .route("/w/{workspace}/add", get(overview::add))
        .route("/w/{workspace}/data", get(data::show))
        .route(
            "/w/{workspace}/data/database",
            get(data::database::show).post(data::database::save),
        )
        .route(
            "/w/{workspace}/data/upload",
            get(async |inside: Inside| inside.go("/data")).post(data::upload::submit),
        )
        .route(
            "/w/{workspace}/data/table",
            get(data::table::show).post(data::table::submit),
        )
        .route("/w/{workspace}/data/download", get(data::download::send))
        .route("/w/{workspace}/data/writable", post(data::set_writable))
        .route("/w/{workspace}/data/withdraw", post(data::withdraw))
        .route("/w/{workspace}/data/delete", post(data::delete))
        .route("/w/{workspace}/connect", get(connect::show).post(connect::create_token))
        .route("/w/{workspace}/connect/revoke", post(connect::revoke_token))
        .route("/w/{workspace}/connect/status", get(connect::status))
        .route("/w/{workspace}/connect/view-as", post(view_as::show))
        .route("/w/{workspace}/connect/apps", get(apps::show).post(apps::disconnect))
        .route("/w/{workspace}/activity", get(activity::show))
        .route("/w/{workspace}/activity/export", get(activity::export))
        .route("/w/{workspace}/activity/use", get(usage::show))
        .route("/w/{workspace}/settings", get(settings::show).post(settings::save))
        .route(
            "/w/{workspace}/settings/members",
            get(members::list).post(invitations::invite),
        )
        .route(
            "/w/{workspace}/settings/members/{id}",
            get(members::show).post(members::act),
        )
        .route("/w/{workspace}/settings/invitations", post(invitations::act))
        .route("/w/{workspace}/settings/collections", get(members::collections))
        .route("/w/{workspace}/settings/hosting", get(hosting::show).post(hosting::act))
        .route("/w/{workspace}/import", get(transfer::show).post(transfer::import))
        .route("/w/{workspace}/export", get(export::send))
        .route(
            "/w/{workspace}/advice/library-tools",
            post(advice::turn_on_library_tools),
        )
        .route("/w/{workspace}/files", post(transfer::add_files))
        .route("/w/{workspace}/{kind}", get(lists::show))
        .route("/w/{workspace}/{kind}/bulk", post(bulk::apply))
        .route("/w/{workspace}/{kind}/undo", post(bulk::undo))
        .route("/w/{workspace}/{kind}/new", get(editor::show).post(editor::submit))
        .route("/w/{workspace}/{kind}/{id}", get(editor::show).post(editor::submit))
        .route("/w/{workspace}/{kind}/{id}/move", post(lists::move_item))
        .route("/w/{workspace}/{kind}/{id}/trash", post(bulk::trash))
        .route("/w/{workspace}/{kind}/{id}/untrash", post(bulk::untrash))
        .route(
            "/w/{workspace}/{kind}/{id}/review",
            get(review::show).post(review::decide),
        )
        .route("/w/{workspace}/{kind}/{id}/file", get(files::download))
        .route("/w/{workspace}/{kind}/{id}/discard", post(history::discard_draft))
        .route(
            "/w/{workspace}/{kind}/{id}/history",
            get(history::show).post(history::restore),
        )
}

/// The item kind in a page's URL, and the item's id if the URL has one.
#[derive(Clone, Copy)]
struct ItemPath {
    kind: Kind,
    id: Option<i64>,
}

impl ItemPath {
    fn item_id(self) -> Result<i64, PageError> {
        self.id.ok_or_else(PageError::no_such_page)
    }

    /// Returns the path of the kind's list, relative to the workspace's URL.
    fn list(self) -> String {
        format!("/{}", self.kind.plural())
    }

    /// Returns the path of the item's editor, relative to the workspace's URL.
    fn editor(self) -> String {
        format!(
            "{}/{}",
            self.list(),
            self.id.map_or_else(|| "new".to_owned(), |id| id.to_string())
        )
    }
}

impl From<&crate::store::ItemRecord> for ItemPath {
    fn from(item: &crate::store::ItemRecord) -> Self {
        Self {
            kind: item.kind,
            id: Some(item.id),
        }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for ItemPath {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, PageError> {
        let path = RawPathParams::from_request_parts(parts, state)
            .await
            .map_err(|_| PageError::no_such_page())?;
        let segment = |name: &str| path.iter().find(|(key, _)| *key == name).map(|(_, value)| value);
        let kind = segment("kind")
            .and_then(Kind::from_plural)
            .ok_or_else(PageError::no_such_page)?;
        Ok(Self {
            kind,
            id: segment("id")
                .map(str::parse)
                .transpose()
                .map_err(|_| PageError::no_such_page())?,
        })
    }
}
