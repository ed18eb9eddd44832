//! The page that connects a database as a source, or changes its address.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use crate::{
    model::{auth::rights::Role, validation::ValidationError},
    net::split_password,
    service::{Concerns, NewSource, ServiceError, SourceHealth},
    web::{CurrentWorkspace, Flash, FormData, FormState, Layout, PageResult, Section, page},
};

/// This text replaces the password when an address is shown again.
const MASK: &str = "********";

#[derive(Template)]
#[template(path = "sources/database.html")]
struct DatabasePage {
    layout: Layout,
    form: FormState,
    tested: Option<SourceHealth>,
    concerns: Concerns,
    is_operator: bool,
}

/// The query string of the page: the name of the source whose address is to be changed, if any.
#[derive(Deserialize)]
pub struct DatabaseQuery {
    change: Option<String>,
}

async fn render(
    ctx: &CurrentWorkspace,
    form: FormState,
    tested: Option<SourceHealth>,
    concerns: Concerns,
) -> PageResult {
    let status = if concerns.is_empty() {
        form.status()
    } else {
        StatusCode::CONFLICT
    };
    let title = if form.data.is_on("replaces") {
        "Change the address"
    } else {
        "Connect a database"
    };
    let layout = ctx.layout(Section::Data, title).await?;
    page(
        status,
        &DatabasePage {
            layout,
            form,
            tested,
            concerns,
            is_operator: ctx.actor.actor.operator,
        },
    )
}

pub async fn show(ctx: CurrentWorkspace, Query(which): Query<DatabaseQuery>) -> PageResult {
    ctx.actor.require(Role::Developer)?;
    let mut form = FormState::default();
    if let Some(name) = which.change {
        let source = ctx.services().sources.source_named(&ctx.actor, &name).await?;
        form.data.set("replaces", "on");
        form.data.set("name", name);
        form.data.set("_seen", source.tag);
    }
    render(&ctx, form, None, Concerns::default()).await
}

/// Returns the full database address. The form is left with an address that is safe to show, and with the encrypted
/// password in a separate field.
fn take_address(ctx: &CurrentWorkspace, form: &mut FormData) -> String {
    let keys = ctx.services().store.keys();
    let context = ctx.actor.as_caller().seal_context("source password");
    let typed = form.take("url").unwrap_or_default().trim().to_owned();
    let sealed = form
        .take("sealed")
        .and_then(|sealed| String::from_utf8(keys.open(&context, &sealed)?).ok());
    let Some((before, password, after)) = split_password(&typed) else {
        // People often paste a bare path, which means a SQLite file. An address of an unknown shape may hold a password
        // that could not be found and masked, so it is not shown again.
        let is_path = std::path::Path::new(&typed).is_absolute();
        let is_plain = typed.contains('@') && !typed.to_lowercase().contains("password");
        form.set(
            "url",
            if is_path || is_plain || typed.starts_with("sqlite:") {
                typed.as_str()
            } else {
                ""
            },
        );
        return if is_path { format!("sqlite:{typed}") } else { typed };
    };
    let password = if password == MASK {
        sealed.as_deref().unwrap_or(password)
    } else {
        password
    };
    form.set("url", format!("{before}{MASK}{after}"));
    form.set("sealed", keys.seal(&context, password.as_bytes()));
    format!("{before}{password}{after}")
}

pub async fn save(ctx: CurrentWorkspace, mut form: FormData) -> PageResult {
    let (services, actor) = (ctx.services(), &ctx.actor);
    let url = take_address(&ctx, &mut form).into();
    let new = NewSource {
        name: form.text("name").trim(),
        url,
        authority: form.filled("authority"),
        writable: form.get("writable").map(|ticked| ticked == "on"),
        etag: form.filled("_seen"),
        replaces: form.is_on("replaces"),
    };
    let is_test = form.text("action") == "test";
    let saved = if is_test {
        services.sources.test_source(actor, &new).await
    } else {
        services.sources.save_source(actor, &new).await
    };
    let (mut problem, mut tested, mut concerns) = Default::default();
    match saved {
        Ok(health) if is_test => tested = Some(health),
        Ok(health) if new.replaces => {
            return ctx
                .done(
                    Flash {
                        warnings: health.warnings,
                        ..Flash::new("Address changed.", "")
                    },
                    "/data",
                )
                .await;
        }
        Ok(_) => {
            return ctx
                .done(
                    Flash::new("Source added.", "Apps get nothing from it until you expose tables."),
                    "/data",
                )
                .await;
        }
        Err(ServiceError::Unconfirmed(found)) => concerns = found,
        Err(ServiceError::Invalid(found)) => problem = Some(found),
        Err(ServiceError::PreconditionFailed) => {
            let message =
                "nothing was saved: someone has changed the address since you opened this. Save again to use yours";
            problem = Some(ValidationError::new("", message));
            form.set("_seen", services.sources.source_named(actor, new.name).await?.tag);
        }
        Err(other) => return Err(other.into()),
    }
    render(&ctx, FormState { data: form, problem }, tested, concerns).await
}
