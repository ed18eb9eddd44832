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
    service::{Invited, OpenInvitation, Refusal},
    store::Invitation,
    web::{Filled, Flash, FormData, Frame, Inside, PageResult, Visit, page, sort_refusal},
};

#[derive(Template)]
#[template(path = "people/invitation.html")]
struct InvitationPage<'a> {
    frame: Frame,
    open: &'a OpenInvitation,
    form: Filled,
    needs_password: bool,
    provider: Option<(String, String)>,
}

async fn invite_all(inside: &Inside, form: &FormData) -> Result<Vec<Invited>, Refusal> {
    inside
        .services()
        .identity
        .invite(
            &inside.actor,
            form.text("emails"),
            role_in(form)?,
            &grant::read(inside, form).await?,
        )
        .await
}

/// Creates invitations and responds with the page itself, not a redirect, so that the links never enter the session.
pub async fn invite(inside: Inside, form: FormData) -> PageResult {
    match sort_refusal(invite_all(&inside, &form).await)? {
        Ok(invited) => {
            let result = NewLinks {
                passed_over: names::passed_over(form.text("emails")),
                ..NewLinks::new(&inside, invited)
            };
            members::render_list(&inside, Filled::default(), result).await
        }
        Err(problem) => members::render_list(&inside, Filled::refused(form, problem), NewLinks::default()).await,
    }
}

pub async fn act(inside: Inside, form: FormData) -> PageResult {
    let (services, actor) = (inside.services(), &inside.actor);
    let email = form.get("renew").unwrap_or(form.text("withdraw"));
    let is_unchanged = |invitation: &Invitation| {
        invitation.email == email && form.number("_seen").is_none_or(|seen| seen == invitation.expires_at.0)
    };
    if !services
        .identity
        .list_invitations(actor)
        .await?
        .iter()
        .any(is_unchanged)
    {
        let flash = Flash::failure("Nothing was changed: that invitation has been used, withdrawn or renewed since.");
        return inside.done(flash, "/settings/members").await;
    }
    if form.get("renew").is_some() {
        let invited = services.identity.invite_again(actor, email).await?;
        return members::render_list(&inside, Filled::default(), NewLinks::new(&inside, invited)).await;
    }
    services.identity.withdraw_invitation(actor, email).await?;
    inside
        .done(
            Flash::new("Invitation withdrawn.", "Its link no longer works."),
            "/settings/members",
        )
        .await
}

async fn render(visit: &Visit, code: &str, open: &OpenInvitation, form: Filled) -> PageResult {
    let invitation = InvitationPage {
        frame: visit.bare_frame("Invitation"),
        needs_password: visit
            .signed_in()
            .await?
            .is_none_or(|actor| open.account_of(&actor).is_none()),
        provider: visit.provider(&format!("/invitation/{code}")),
        open,
        form,
    };
    page(invitation.form.status(), &invitation)
}

pub async fn show(visit: Visit, Path(code): Path<String>) -> PageResult {
    render(
        &visit,
        &code,
        &visit.services().identity.open_invitation(&code).await?,
        Filled::default(),
    )
    .await
}

pub async fn accept(visit: Visit, Path(code): Path<String>, form: FormData) -> PageResult {
    let (services, open) = (
        visit.services(),
        visit.services().identity.open_invitation(&code).await?,
    );
    let accepted = match (form.get("password"), visit.signed_in().await?) {
        (None, Some(actor)) => services.identity.accept_signed_in(&open, &actor).await.map(|()| actor),
        (password, _) => {
            services
                .identity
                .accept_with_password(&open, password.unwrap_or_default().to_owned().into(), visit.address)
                .await
        }
    };
    match sort_refusal(accepted)? {
        Ok(actor) => {
            visit.sign_in(&actor).await?;
            visit
                .flash(Flash::new(
                    "Welcome.",
                    "To use this workspace in your app, open Connect.",
                ))
                .await?;
            visit.go_to(&format!("/w/{}", open.workspace.name))
        }
        Err(problem) => render(&visit, &code, &open, Filled::refused(form, problem)).await,
    }
}
