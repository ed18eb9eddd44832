//! The handlers that create, renew and withdraw invitations, and the page that an invitation link opens.

use askama::Template;
use axum::extract::Path;

use super::{
    grant,
    members::{self, NewLinks},
    role_in,
};
use crate::{
    model::text::names,
    service::{Invited, OpenInvitation, ServiceError},
    store::Invitation,
    web::{CurrentWorkspace, Flash, FormData, FormState, Layout, PageContext, PageResult, page, split_invalid},
};

#[derive(Template)]
#[template(path = "identity/invitation.html")]
struct InvitationPage<'a> {
    layout: Layout,
    open: &'a OpenInvitation,
    form: FormState,
    needs_password: bool,
    providers: Vec<(String, String)>,
}

async fn invite_all(ctx: &CurrentWorkspace, form: &FormData) -> Result<Vec<Invited>, ServiceError> {
    ctx.services()
        .identity
        .invite(
            &ctx.actor,
            form.text("emails"),
            role_in(form)?,
            &grant::read(ctx, form).await?,
        )
        .await
}

/// Creates invitations and responds with the page itself, not a redirect, so that the links never enter the session.
pub async fn invite(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    match split_invalid(invite_all(&ctx, &form).await)? {
        Ok(invited) => {
            let result = NewLinks {
                passed_over: names::passed_over(form.text("emails")),
                ..NewLinks::new(&ctx, invited)
            };
            members::render_list(&ctx, FormState::default(), result).await
        }
        Err(problem) => members::render_list(&ctx, FormState::refused(form, problem), NewLinks::default()).await,
    }
}

pub async fn act(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    let (services, actor) = (ctx.services(), &ctx.actor);
    let email = form.get("renew").unwrap_or(form.text("withdraw"));
    let is_unchanged = |invitation: &Invitation| {
        invitation.email == email && form.number("_seen").is_none_or(|etag| etag == invitation.expires_at.0)
    };
    if !services
        .identity
        .list_invitations(actor)
        .await?
        .iter()
        .any(is_unchanged)
    {
        let flash = Flash::failure("Nothing was changed: that invitation has been used, withdrawn or renewed since.");
        return ctx.done(flash, "/settings/members").await;
    }
    if form.get("renew").is_some() {
        let invited = services.identity.invite_again(actor, email).await?;
        return members::render_list(&ctx, FormState::default(), NewLinks::new(&ctx, invited)).await;
    }
    services.identity.withdraw_invitation(actor, email).await?;
    ctx.done(
        Flash::new("Invitation withdrawn.", "Its link no longer works."),
        "/settings/members",
    )
    .await
}

async fn render(ctx: &PageContext, code: &str, open: &OpenInvitation, form: FormState) -> PageResult {
    let invitation = InvitationPage {
        layout: ctx.bare_layout("Invitation"),
        needs_password: ctx
            .signed_in()
            .await?
            .is_none_or(|actor| open.account_of(&actor).is_none()),
        providers: ctx
            .providers(&format!("/invitation/{code}"), Some(&open.workspace.name))
            .await?,
        open,
        form,
    };
    page(invitation.form.status(), &invitation)
}

pub async fn show(ctx: PageContext, Path(code): Path<String>) -> PageResult {
    render(
        &ctx,
        &code,
        &ctx.services().identity.open_invitation(&code).await?,
        FormState::default(),
    )
    .await
}

pub async fn accept(ctx: PageContext, Path(code): Path<String>, form: FormData) -> PageResult {
    let (services, open) = (ctx.services(), ctx.services().identity.open_invitation(&code).await?);
    let accepted = match (form.get("password"), ctx.signed_in().await?) {
        (None, Some(actor)) => services.identity.accept_signed_in(&open, &actor).await.map(|()| actor),
        (password, _) => {
            services
                .identity
                .accept_with_password(&open, password.unwrap_or_default().to_owned().into(), ctx.address)
                .await
        }
    };
    match split_invalid(accepted)? {
        Ok(actor) => {
            ctx.sign_in(&actor).await?;
            ctx.flash(Flash::new(
                "Welcome.",
                "To use this workspace in your app, open Connect.",
            ))
            .await?;
            ctx.go_to(&format!("/w/{}", open.workspace.name))
        }
        Err(problem) => render(&ctx, &code, &open, FormState::refused(form, problem)).await,
    }
}
