//! The hosting page: a workspace's quotas, which its owners can see, and the settings that only the operator changes.

use askama::Template;

use crate::{
    admin::identity::{grant, role_field, role_in},
    model::{
        auth::issuer::Issuer,
        limits::rough_size,
        validation::{ValidationError, require},
        workspace::hosting::{Hosting, Quotas},
    },
    service::{ServiceError, fingerprint},
    store::QuotaUsage,
    web::{
        CurrentWorkspace, FieldView, Flash, FormData, FormState, Layout, OriginalValues, PageError, PageResult,
        Section, Unsaved, page, split_invalid,
    },
};

/// Each quota's label, hint, and the unit that follows its number in a sentence, in the order of `Quotas::NAMES`.
const QUOTAS: [(&str, &str, &str); 5] = [
    ("Requests a second", "On each node.", " requests a second"),
    ("Queries at once", "On each node. Others wait.", " queries at once"),
    ("Open streams", "On each node.", " streams"),
    ("Items", "Outside the trash.", " items"),
    ("Storage", "Such as 500 MB or 1.5 GB. History counts.", ""),
];

#[derive(Template)]
#[template(path = "workspaces/hosting.html")]
struct HostingPage<'a> {
    layout: Layout,
    name: &'a str,
    hosting: &'a Hosting,
    quota_usage: QuotaUsage,
    form: FormState,
    has_single_sign_on: bool,
}

impl HostingPage<'_> {
    fn confirmation(&self) -> String {
        format!("Type {} to confirm", self.name)
    }

    fn quota_fields(&self) -> impl Iterator<Item = FieldView> {
        Quotas::NAMES
            .into_iter()
            .zip(QUOTAS)
            .map(|(name, (label, hint, _))| self.form.field(name, label).hint(hint))
    }
}

pub fn quotas_in_words(quotas: &Quotas) -> String {
    let phrases = quotas
        .texts()
        .into_iter()
        .zip(QUOTAS)
        .filter_map(|(text, (.., unit))| Some(text? + unit));
    match Vec::from_iter(phrases).join(", ").as_str() {
        "" => "No quotas.".to_owned(),
        listed => format!("At most {listed}."),
    }
}

/// Fills the form with `hosting`. `drawn` is the stored value that the next save merges against, and differs from
/// `hosting` after a conflict.
fn form_of(hosting: &Hosting, drawn: &Hosting) -> FormState {
    let issuer = hosting.issuer.clone().unwrap_or_default();
    let quotas = Quotas::NAMES
        .into_iter()
        .zip(hosting.quotas.texts().map(Option::unwrap_or_default));
    let mut form = FormState::with(quotas.chain([
        ("domains", Vec::from_iter(hosting.mail_domains.clone()).join(", ")),
        ("role", hosting.joining_role.to_string()),
        ("claims", grant::as_lines(&issuer.attributes)),
        ("issuer", issuer.url),
        ("keys", issuer.keys_url.unwrap_or_default()),
        ("audience", issuer.audience.unwrap_or_default()),
        ("collections_claim", issuer.collections_claim.unwrap_or_default()),
        ("writeTools", Vec::from_iter(issuer.write_tools).join(", ")),
        ("scopes", issuer.scopes.join(" ")),
    ]));
    form.data.set("_drawn", OriginalValues(drawn.clone()).text());
    form.data
        .set("collections", Vec::from_iter(issuer.collections).join(", "));
    form
}

fn apply(form: &FormData, hosting: &mut Hosting) -> Result<(), ValidationError> {
    Quotas::NAMES
        .into_iter()
        .try_for_each(|name| hosting.quotas.set(name, form.text(name)))?;
    hosting.set_mail_domains(form.text("domains").split([',', ' ', ';']));
    hosting.joining_role = role_in(form)?;
    let filled = |name| form.filled(name).map(str::to_owned);
    let issuer = Issuer {
        url: filled("issuer").unwrap_or_default(),
        keys_url: filled("keys"),
        audience: filled("audience"),
        attributes: grant::pairs_in(form, "claims")?,
        collections: form.list("collections").collect(),
        collections_claim: filled("collections_claim"),
        write_tools: form.list("writeTools").collect(),
        scopes: form.text("scopes").split_whitespace().map(str::to_owned).collect(),
    };
    hosting.issuer = Some(issuer).filter(|issuer| !issuer.url.is_empty());
    Ok(())
}

async fn render(ctx: &CurrentWorkspace, form: FormState) -> PageResult {
    let workspace = &ctx.actor.workspace;
    let hosting = HostingPage {
        quota_usage: ctx.services().workspaces.quota_usage(&ctx.actor).await?,
        layout: ctx.layout(Section::Settings, "Hosting").await?,
        name: &workspace.name,
        hosting: &workspace.hosting,
        has_single_sign_on: ctx.app.single_sign_on.is_some(),
        form,
    };
    page(hosting.form.status(), &hosting)
}

pub async fn show(ctx: CurrentWorkspace) -> PageResult {
    render(
        &ctx,
        form_of(&ctx.actor.workspace.hosting, &ctx.actor.workspace.hosting),
    )
    .await
}

async fn delete(ctx: &CurrentWorkspace, form: &FormData) -> Result<(), ServiceError> {
    let name = &ctx.actor.workspace.name;
    require(
        form.filled("name") == Some(name),
        "name",
        format!("type {name} to delete this workspace"),
    )?;
    ctx.services().workspaces.delete_workspace(&ctx.actor).await
}

fn label(key: &str) -> Option<&'static str> {
    let quotas = Quotas::NAMES.into_iter().zip(QUOTAS.map(|(label, ..)| label));
    let others = [
        ("mailDomains", "Mail domains"),
        ("joiningRole", "They join as"),
        ("url", "Issuer"),
    ];
    quotas
        .chain(others)
        .find(|(field_key, _)| *field_key == key)
        .map(|(_, label)| label)
}

/// Saves the form and returns whether anything changed. The inner error is the form to show again.
async fn save(ctx: &CurrentWorkspace, form: &FormData) -> Result<Result<bool, FormState>, PageError> {
    let (current, refused) = (&ctx.actor.workspace.hosting, |problem| {
        FormState::refused(form.clone(), problem)
    });
    let drawn = OriginalValues::of(form, current.clone());
    let mut mine = drawn.0.clone();
    let merged = match drawn.merge(apply(form, &mut mine).map(|()| mine), current, label) {
        Ok(merged) => merged,
        Err(Unsaved { problem, merged }) => {
            let data = merged.map_or_else(|| form.clone(), |both| form_of(&both, current).data);
            return Ok(Err(FormState::refused(data, problem)));
        }
    };
    let has_changed = merged != *current;
    let saved = ctx
        .services()
        .workspaces
        .replace_hosting(&ctx.actor, |_| Ok(merged), Some(&fingerprint(current)))
        .await;
    Ok(split_invalid(saved)?.map(|()| has_changed).map_err(refused))
}

pub async fn act(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    let (services, actor, current) = (ctx.services(), &ctx.actor, &ctx.actor.workspace.hosting);
    let flash = match form.text("action") {
        "delete" => match split_invalid(delete(&ctx, &form).await)? {
            Ok(()) => {
                ctx.flash(Flash::new("Workspace deleted.", "")).await?;
                return ctx.go_to("/workspaces");
            }
            Err(problem) => {
                return render(
                    &ctx,
                    FormState {
                        problem: Some(problem),
                        ..form_of(current, current)
                    },
                )
                .await;
            }
        },
        action @ ("suspend" | "resume") => {
            let suspend = |hosting: &mut Hosting| {
                hosting.suspended = action == "suspend";
                Ok::<_, ServiceError>(())
            };
            services.workspaces.change_hosting(actor, suspend).await?;
            Flash::new(
                if action == "suspend" { "Suspended." } else { "Resumed." },
                "It holds at once, on every node.",
            )
        }
        _ => match save(&ctx, &form).await? {
            Ok(true) => Flash {
                warnings: Vec::from_iter(services.workspaces.issuer_warning(actor).await?),
                ..Flash::new("Hosting saved.", "")
            },
            Ok(false) => Flash::new("Nothing had changed.", ""),
            Err(refused) => return render(&ctx, refused).await,
        },
    };
    ctx.done(flash, "/settings/hosting").await
}
