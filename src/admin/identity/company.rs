//! The page of a workspace's own sign-in provider. Its owners see it, and only the operator changes it.

use askama::Template;

use super::grant;
use crate::{
    admin::action::ButtonAction,
    model::{
        auth::company::{Company, GroupRule},
        validation::ValidationError,
    },
    service::{NewCompany, ServiceError, company_tag},
    web::{CurrentWorkspace, Flash, FormData, FormState, Layout, PageResult, Section, page},
};

const PATH: &str = "/settings/sign-in";

#[derive(Template)]
#[template(path = "identity/company.html")]
struct CompanyPage {
    layout: Layout,
    company: Option<Company>,
    has_secret: bool,
    etag: String,
    address: String,
    callback: String,
    form: FormState,
}

fn form_of(company: &Company) -> FormState {
    FormState::with([
        ("name", company.name.clone()),
        ("issuer", company.issuer.clone()),
        ("clientId", company.client_id.clone()),
        ("scopes", company.scopes.join(" ")),
        ("groupsClaim", company.groups_claim.clone()),
        (
            "groups",
            Vec::from_iter(company.groups.iter().map(GroupRule::line)).join("\n"),
        ),
        ("attributes", grant::as_lines(&company.attributes)),
        ("required", if company.required { "on" } else { "" }.to_owned()),
    ])
}

fn read(form: &FormData) -> Result<NewCompany, ValidationError> {
    let (text, usual) = (|name| form.text(name).trim().to_owned(), Company::default());
    let rules = form.text("groups").lines().filter(|line| !line.trim().is_empty());
    let settings = Company {
        name: form.filled("name").map_or(usual.name, str::to_owned),
        issuer: text("issuer"),
        client_id: text("clientId"),
        scopes: form.text("scopes").split_whitespace().map(str::to_owned).collect(),
        groups_claim: form.filled("groupsClaim").map_or(usual.groups_claim, str::to_owned),
        groups: rules.map(GroupRule::parse).collect::<Result<_, _>>()?,
        attributes: grant::pairs_in(form, "attributes")?,
        required: form.is_on("required"),
    };
    Ok(NewCompany {
        settings,
        secret: form.filled("secret").map(|secret| secret.to_owned().into()),
    })
}

async fn render(ctx: &CurrentWorkspace, sent: Option<FormState>) -> PageResult {
    let (company, has_secret) = ctx.services().identity.company(&ctx.actor).await?.unzip();
    let (site, name) = (&ctx.app.site, &ctx.actor.workspace.name);
    let shown = CompanyPage {
        layout: ctx.layout(Section::Settings, "Sign-in").await?,
        form: sent.unwrap_or_else(|| form_of(&company.clone().unwrap_or_default())),
        etag: company_tag(company.as_ref()),
        has_secret: has_secret == Some(true),
        address: site.url(&format!("/w/{name}")),
        callback: site.company_callback(name),
        company,
    };
    page(shown.form.status(), &shown)
}

pub async fn show(ctx: CurrentWorkspace) -> PageResult {
    render(&ctx, None).await
}

pub async fn act(ctx: CurrentWorkspace, mut form: FormData) -> PageResult {
    let (identity, etag) = (&ctx.services().identity, Some(form.text("_seen")));
    if form.text("action") == "remove" {
        let removed = identity.remove_company(&ctx.actor, etag).await;
        let flash = removed.map(|()| Flash::new("Provider removed.", "Those who came through it are signed out."));
        return ButtonAction {
            section: Section::Settings,
            verb: "Remove",
            back: PATH,
        }
        .end(&ctx, &form, flash)
        .await;
    }
    let saved = async { identity.set_company(&ctx.actor, read(&form)?, etag).await };
    let problem = match saved.await {
        Ok(warnings) => {
            return ctx
                .done(
                    Flash {
                        warnings,
                        ..Flash::new("Sign-in saved.", "")
                    },
                    PATH,
                )
                .await;
        }
        Err(ServiceError::Invalid(problem)) => problem,
        Err(ServiceError::PreconditionFailed) => ValidationError::new(
            "",
            "nothing was saved: someone has changed this meanwhile. The form shows your values; save again to use them",
        ),
        Err(other) => return Err(other.into()),
    };
    // A stale form that was only mistyped must still meet the check of what it was drawn from.
    if problem.field.is_empty() {
        form.take("_seen");
    }
    render(&ctx, Some(FormState::refused(form, problem))).await
}
