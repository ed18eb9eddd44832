//! The admin UI and its routes. Each handler parses a request, calls a use case and renders a page.

mod action;
mod evaluation;
mod identity;
mod imports;
mod item_path;
mod items;
mod sources;
mod words;
mod workspaces;

use axum::{
    Router,
    routing::{get, post},
};

use crate::web::{self, CurrentWorkspace};

/// Returns the routes that need no sign-in.
pub fn public_pages() -> Router {
    Router::new()
        .route(
            "/login",
            get(identity::sign_in::show).post(identity::sign_in::by_password),
        )
        .route("/login/sso", get(identity::sign_in::go_to_provider))
        .route("/login/sso/callback", get(identity::sign_in::come_back))
        .route("/login/company/{workspace}", get(identity::sign_in::go_to_company))
        .route(
            "/login/company/{workspace}/callback",
            get(identity::sign_in::come_back_from_company),
        )
        .route(
            "/setup",
            get(identity::sign_in::show).post(identity::sign_in::by_password),
        )
        .route(
            "/setup/{code}",
            get(workspaces::first_run::show).post(workspaces::first_run::set_up),
        )
        .route(
            "/invitation/{code}",
            get(identity::invitations::show).post(identity::invitations::accept),
        )
        .route(
            "/reset/{code}",
            get(identity::passwords::show_reset).post(identity::passwords::reset),
        )
        .route("/static/{version}/{file}", get(web::asset))
}

pub fn private_pages() -> Router {
    Router::new()
        .route("/", get(workspaces::list::enter_last))
        .route("/logout", post(identity::sign_in::sign_out))
        .route(
            "/account",
            get(identity::passwords::show).post(identity::passwords::change),
        )
        .route(
            "/installation/accounts",
            get(identity::accounts::show).post(identity::accounts::act),
        )
        .route("/installation/activity", get(workspaces::activity::show_installation))
        .route(
            "/installation/activity/export",
            get(workspaces::activity::export_installation),
        )
        .route("/installation/usage", get(workspaces::billing::show))
        .route("/installation/usage/export", get(workspaces::billing::export))
        .route(
            "/workspaces",
            get(workspaces::list::show).post(workspaces::list::create),
        )
        .route("/w/{workspace}", get(workspaces::overview::show))
        .route("/w/{workspace}/", get(workspaces::overview::show))
        .route("/w/{workspace}/add", get(workspaces::overview::add))
        .route("/w/{workspace}/search", get(items::search::show))
        .route("/w/{workspace}/read", get(items::read::show))
        .route(
            "/w/{workspace}/chat",
            get(evaluation::chat::show).post(evaluation::chat::ask),
        )
        .route(
            "/w/{workspace}/suggestions/{id}",
            get(items::suggestions::show).post(items::suggestions::decide),
        )
        .route("/w/{workspace}/data", get(sources::show))
        .route(
            "/w/{workspace}/data/database",
            get(sources::database::show).post(sources::database::save),
        )
        .route(
            "/w/{workspace}/data/upload",
            get(async |ctx: CurrentWorkspace| ctx.go("/data")).post(sources::upload::submit),
        )
        .route(
            "/w/{workspace}/data/expose",
            get(sources::checklist::show).post(sources::checklist::submit),
        )
        .route("/w/{workspace}/data/download", get(sources::download::send))
        .route("/w/{workspace}/data/writable", post(sources::set_writable))
        .route("/w/{workspace}/data/withdraw", post(sources::withdraw))
        .route("/w/{workspace}/data/delete", post(sources::delete))
        .route(
            "/w/{workspace}/connect",
            get(identity::connect::show).post(identity::connect::create_token),
        )
        .route("/w/{workspace}/connect/revoke", post(identity::connect::revoke_token))
        .route("/w/{workspace}/connect/status", get(identity::connect::status))
        .route("/w/{workspace}/connect/view-as", post(identity::view_as::show))
        .route(
            "/w/{workspace}/connect/apps",
            get(identity::apps::show).post(identity::apps::disconnect),
        )
        .route(
            "/w/{workspace}/connect/drafts",
            get(identity::drafts::show).post(identity::drafts::act),
        )
        .route("/w/{workspace}/activity", get(workspaces::activity::show))
        .route("/w/{workspace}/activity/export", get(workspaces::activity::export))
        .route("/w/{workspace}/activity/calls", get(workspaces::calls::show))
        .route("/w/{workspace}/activity/calls/export", get(workspaces::calls::export))
        .route("/w/{workspace}/activity/use", get(workspaces::usage::show))
        .route(
            "/w/{workspace}/settings",
            get(workspaces::settings::show).post(workspaces::settings::save),
        )
        .route(
            "/w/{workspace}/settings/members",
            get(identity::members::list).post(identity::invitations::invite),
        )
        .route(
            "/w/{workspace}/settings/members/{id}",
            get(identity::members::show).post(identity::members::act),
        )
        .route(
            "/w/{workspace}/settings/model",
            get(evaluation::model::show).post(evaluation::model::save),
        )
        .route("/w/{workspace}/settings/invitations", post(identity::invitations::act))
        .route(
            "/w/{workspace}/settings/collections",
            get(identity::members::collections),
        )
        .route(
            "/w/{workspace}/settings/hosting",
            get(workspaces::hosting::show).post(workspaces::hosting::act),
        )
        .route(
            "/w/{workspace}/settings/libraries",
            get(workspaces::libraries::show).post(workspaces::libraries::act),
        )
        .route(
            "/w/{workspace}/settings/sign-in",
            get(identity::company::show).post(identity::company::act),
        )
        .route(
            "/w/{workspace}/library/{id}",
            get(items::library::show).post(items::library::act),
        )
        .route(
            "/w/{workspace}/import",
            get(imports::import::show).post(imports::import::import),
        )
        .route("/w/{workspace}/export", get(imports::export::send))
        .route(
            "/w/{workspace}/advice/library-tools",
            post(items::advice::turn_on_library_tools),
        )
        .route("/w/{workspace}/files", post(imports::import::add_files))
        .route("/w/{workspace}/{kind}", get(items::list::show))
        .route("/w/{workspace}/{kind}/bulk", post(items::bulk::apply))
        .route("/w/{workspace}/{kind}/undo", post(items::bulk::undo))
        .route(
            "/w/{workspace}/{kind}/new",
            get(items::editor::show).post(items::editor::submit),
        )
        .route(
            "/w/{workspace}/{kind}/{id}",
            get(items::editor::show).post(items::editor::submit),
        )
        .route("/w/{workspace}/{kind}/{id}/move", post(items::list::move_item))
        .route("/w/{workspace}/{kind}/{id}/trash", post(items::bulk::trash))
        .route("/w/{workspace}/{kind}/{id}/untrash", post(items::bulk::untrash))
        .route(
            "/w/{workspace}/{kind}/{id}/review",
            get(items::review::show).post(items::review::decide),
        )
        .route(
            "/w/{workspace}/{kind}/{id}/ask",
            get(items::ask::show).post(items::ask::ask),
        )
        .route(
            "/w/{workspace}/{kind}/{id}/compare",
            get(evaluation::compare::show).post(evaluation::compare::act),
        )
        .route(
            "/w/{workspace}/{kind}/{id}/suggest",
            get(items::suggestions::show_form).post(items::suggestions::suggest),
        )
        .route("/w/{workspace}/{kind}/{id}/use", get(workspaces::item_use::show))
        .route("/w/{workspace}/{kind}/{id}/file", get(items::files::download))
        .route(
            "/w/{workspace}/{kind}/{id}/discard",
            post(items::history::discard_draft),
        )
        .route(
            "/w/{workspace}/{kind}/{id}/history",
            get(items::history::show).post(items::history::restore),
        )
}
