//! The management API. A handler parses, calls a use case and renders.

mod bodies;
mod company;
mod comparisons;
mod context;
mod error;
mod identity;
mod imports;
mod items;
mod libraries;
mod operations;
mod records;
mod sources;
mod workspaces;

use std::sync::Arc;

use axum::{
    Json, Router,
    http::Method,
    routing::{any, get},
};

pub use self::error::ApiError;
use self::{context::ApiState, operations::Operations};
use crate::{auth::Authenticator, formats::Bundle, model::reason::Reason, web::App};

macro_rules! operations {
    ($($method:ident $path:literal $handler:path, $summary:literal;)*) => {
        Operations::new()$(.add(Method::$method, concat!("/workspaces", $path), $summary, $handler))*
    };
}

pub fn routes(app: App, authenticator: Arc<Authenticator>) -> Router {
    let of_workspaces = operations! {
        GET "" workspaces::list_workspaces, "The workspaces that the token reaches";
        POST "" workspaces::create_workspace, "Make a workspace (operator)";
        GET "/{workspace}" workspaces::get_workspace, "A workspace and its settings";
        PATCH "/{workspace}" workspaces::change_workspace, "Change the keys that are given (owner)";
        DELETE "/{workspace}" workspaces::delete_workspace, "Delete a workspace with all that is in it (operator)";
        GET "/{workspace}/hosting" workspaces::get_hosting, "Quotas, suspension, the issuer and mail domains (owner)";
        PUT "/{workspace}/hosting" workspaces::put_hosting, "Replace all of those (operator)";
        PATCH "/{workspace}/hosting" workspaces::change_hosting, "Change only the keys that are given (operator)";

        GET "/{workspace}/sign-in" company::get_sign_in, "The workspace's own sign-in provider (owner)";
        PUT "/{workspace}/sign-in" company::put_sign_in, "Set that provider, and what its groups give (operator)";
        DELETE "/{workspace}/sign-in" company::remove_sign_in, "Remove that provider (operator)";
        GET "/{workspace}/calls" records::list_calls, "The record of calls, newest first (owner)";
        GET "/{workspace}/changes" records::list_changes, "The log of changes, newest first (owner)";

        GET "/{workspace}/libraries" libraries::list_libraries, "The libraries that it follows (owner)";
        GET "/{workspace}/libraries/{name}" libraries::get_library, "The terms on which it follows one (owner)";
        PUT "/{workspace}/libraries/{name}" libraries::follow, "Follow a library, or replace the terms (operator)";
        DELETE "/{workspace}/libraries/{name}" libraries::unfollow, "Stop following a library (operator)";
        GET "/{workspace}/followers" libraries::list_followers, "The workspaces that follow this library (operator)";
        GET "/{workspace}/library-items" libraries::list_library_items, "The items of its libraries";
        GET "/{workspace}/library-items/{id}" libraries::get_library_item, "One of those";
        PUT "/{workspace}/library-items/{id}" libraries::choose, "Hide or show it, and set its collections here";
        POST "/{workspace}/library-items/{id}/copy" libraries::copy_library_item, "Copy it as a draft, to adapt it";

        GET "/{workspace}/{kind}" items::list_items, "The items of a kind, in the order that clients get";
        GET "/{workspace}/{kind}/{name}" items::get_item, "An item, with its newest definition";
        PUT "/{workspace}/{kind}/{name}" items::put_item, "Make an item, or with If-Match replace it";
        DELETE "/{workspace}/{kind}/{name}" items::trash_item, "Move an item to the trash";
        POST "/{workspace}/{kind}/{name}/publish" items::publish_item, "Publish its draft, or submit it for review";
        POST "/{workspace}/{kind}/{name}/review" items::review_item, "Approve a submitted draft or send it back";
        DELETE "/{workspace}/{kind}/{name}/draft" items::discard_draft, "Drop the draft of a published item";
        GET "/{workspace}/{kind}/{name}/archive" items::get_archive, "A skill as a ZIP archive";
        POST "/{workspace}/{kind}/{name}/known-files" items::known_files, "Which of these files a skill has ever had";
        GET "/{workspace}/{kind}/{name}/followers" libraries::count_followers, "What a library's followers make of it";
        POST "/{workspace}/{kind}/{name}/comparison" comparisons::start_comparison, "Run a prompt over its examples";
        GET "/{workspace}/{kind}/{name}/comparison" comparisons::get_comparison, "Its last such run, so far";
        GET "/{workspace}/{kind}/{name}/versions" items::list_versions, "Its history, newest first";
        GET "/{workspace}/{kind}/{name}/versions/{version}" items::get_version, "One version, with its definition";
        POST "/{workspace}/{kind}/{name}/versions/{version}/restore" items::restore_version, "Make a version the newest";
        GET "/{workspace}/order/{kind}" items::get_order, "The names of a kind, in order";
        PUT "/{workspace}/order/{kind}" items::put_order, "Order these items among the places that they hold";
        GET "/{workspace}/trash/{kind}" items::list_trash, "The items of a kind that are in the trash";
        POST "/{workspace}/trash/{kind}/{id}/restore" items::untrash_item, "Bring an item back from the trash";

        GET "/{workspace}/bundle" imports::export_bundle, "What is published, as a bundle (developer)";
        POST "/{workspace}/bundle" imports::import_file, "Import a bundle, or any other file that import reads";

        POST "/{workspace}/imports" imports::import_files, "Import several files or folders together";
        GET "/{workspace}/sources" sources::list_sources, "The sources, without their addresses";
        POST "/{workspace}/sources" sources::add_source, "Add a database (developer)";
        PUT "/{workspace}/sources/{name}" sources::change_source, "Give a database a new address (developer)";
        PUT "/{workspace}/sources/{name}/file" sources::upload_source, "Make or replace a source from a spreadsheet";
        DELETE "/{workspace}/sources/{name}" sources::delete_source, "Remove a source that no item uses";

        GET "/{workspace}/tokens" identity::list_tokens, "The tokens, without their secrets (owner)";
        POST "/{workspace}/tokens" identity::create_token, "Make a token, which is shown this once (owner)";
        DELETE "/{workspace}/tokens/{name}" identity::revoke_token, "Revoke a token (owner)";
        GET "/{workspace}/members" identity::list_members, "The members (owner)";
        GET "/{workspace}/members/{email}" identity::get_member, "One member (owner)";
        PUT "/{workspace}/members/{email}" identity::change_member, "Replace a member's rights (owner)";
        DELETE "/{workspace}/members/{email}" identity::remove_member, "Remove a member (owner)";
        GET "/{workspace}/invitations" identity::list_invitations, "The invitations that wait or have lapsed (owner)";
        POST "/{workspace}/invitations" identity::invite, "Invite someone; the link is shown this once (owner)";
        DELETE "/{workspace}/invitations/{email}" identity::withdraw_invitation, "Withdraw an invitation (owner)";
    };
    let (router, document) = of_workspaces
        .add(
            Method::GET,
            "/usage",
            "Use and storage, for billing (operator)",
            records::get_usage,
        )
        .add(
            Method::GET,
            "/changes",
            "The installation's log (operator)",
            records::list_installation_changes,
        )
        .finish();
    let unknown = async || ApiError::new(Reason::NoSuchRoute, "there is no such route; see /api/v1/openapi.json");
    router
        .route("/api/v1/openapi.json", get(Json(document)))
        .route("/api/v1/bundle.schema.json", get(Json(Bundle::schema())))
        .route("/api/{*rest}", any(unknown))
        .method_not_allowed_fallback(async || ApiError::new(Reason::MethodNotAllowed, "this route has no such method"))
        .with_state(ApiState { app, authenticator })
}
