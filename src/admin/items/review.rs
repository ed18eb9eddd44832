//! The review page, which compares a submitted draft with the published version and approves it or sends it back.

use askama::Template;
use axum::http::StatusCode;

use super::{
    diff::{DiffMark, FieldDiff},
    editor,
};
use crate::{
    admin::{action, evaluation::compare::ComparisonPart, item_path::ItemPath, words::RESUMED},
    model::{
        item::{kind::Kind, review::Review},
        validation::{ValidationError, shortened},
    },
    service::{Concerns, PAGE_SIZE, Referrers, ServiceError},
    store::Version,
    web::{CurrentWorkspace, Flash, FormData, FormState, Layout, PageError, PageResult, Section, page, sentence},
};

#[derive(Template)]
#[template(path = "items/review.html")]
struct ReviewPage {
    layout: Layout,
    label: String,
    editor: String,
    by: String,
    version: Version,
    is_new: bool,
    differences: Vec<FieldDiff>,
    may_decide: bool,
    /// Why this person cannot approve the draft, if they cannot.
    bar_to_approving: Option<String>,
    /// What reviewers have said about the item since it was last published.
    verdicts: String,
    users: Referrers,
    /// Why the draft would fail when an app uses it, if it would.
    defect: Option<String>,
    comparison: Option<ComparisonPart>,
    concerns: Concerns,
    form: FormState,
}

fn unsent_comment(form: &FormData) -> Option<String> {
    form.filled("comment")
        .map(|comment| format!("Your comment was not sent: {}", shortened(comment, 8000)))
}

async fn render(ctx: &CurrentWorkspace, path: ItemPath, form: FormState, concerns: Concerns) -> PageResult {
    let (services, actor, id) = (ctx.services(), &ctx.actor, path.item_id()?);
    let open = services.items.open_item(actor, path.kind, id, None).await?;
    actor.require(open.definition.least_role())?;
    let Review::Waiting { by } = open.item.review.clone() else {
        let warnings = Vec::from_iter(unsent_comment(&form.data));
        return ctx
            .done(
                Flash {
                    warnings,
                    ..Flash::failure("This is no longer waiting for review.")
                },
                &path.editor(),
            )
            .await;
    };
    let published = match open.item.published_id {
        Some(version) => Some(
            services
                .items
                .open_item(actor, path.kind, id, Some(version))
                .await?
                .definition,
        ),
        None => None,
    };
    published
        .iter()
        .try_for_each(|definition| actor.require(definition.least_role()))?;
    let versions = services.items.history(actor, &open.item, None, PAGE_SIZE).await?;
    let unpublished = versions.iter().rev().filter(|version| {
        Some(version.id) > open.item.published_id || Some(version.created_at.0) > open.item.published_at
    });
    let [_, defect] = services.items.defects_of(actor, path.kind, id).await?;
    let comparison = if path.kind == Kind::Prompt {
        Some(ComparisonPart::of(ctx, path, true).await?)
    } else {
        None
    };
    let review = ReviewPage {
        comparison: comparison.filter(|part| part.view.is_some() || (part.model.is_some() && part.has_examples)),
        verdicts: unpublished.map(|version| version.verdicts.as_str()).collect(),
        users: services.items.referrers_of(actor, path.kind, id).await?,
        defect,
        concerns,
        layout: ctx.layout(Section::of(path.kind), "Review").await?,
        label: open.definition.label().to_owned(),
        editor: path.editor(),
        by,
        is_new: published.is_none(),
        differences: editor::differences(ctx, published, open.definition).await?,
        may_decide: actor.may_review(&open.item.review),
        bar_to_approving: services
            .items
            .bar_to_approving(actor, &open.item)
            .await?
            .map(|why| sentence(&why)),
        version: open.version,
        form,
    };
    page(
        if review.concerns.is_empty() {
            review.form.status()
        } else {
            StatusCode::CONFLICT
        },
        &review,
    )
}

pub async fn show(ctx: CurrentWorkspace, path: ItemPath) -> PageResult {
    render(&ctx, path, FormState::default(), Concerns::default()).await
}

pub async fn decide(ctx: CurrentWorkspace, path: ItemPath, form: FormData) -> PageResult {
    let (services, actor, id) = (ctx.services(), &ctx.actor, path.item_id()?);
    let draft = form.number("version").ok_or_else(PageError::no_such_page)?;
    if action::is_in_trash(&ctx, path).await? {
        return action::went_to_trash(&ctx, path, unsent_comment(&form)).await;
    }
    let comment = form.text("comment").replace("\r\n", "\n");
    let decided = match form.text("action") {
        _ if form.is_resumed() => Err(ValidationError::new("", RESUMED).into()),
        "approve" => services
            .items
            .approve(actor, id, draft, &comment)
            .await
            .map(editor::flash_of),
        _ => {
            let sent = services.items.send_back(actor, id, draft, &comment).await;
            sent.map(|()| Flash::new("Sent back.", "Your comment stands above the draft."))
        }
    };
    let (problem, concerns) = match decided {
        Ok(flash) => return ctx.done(flash, "").await,
        Err(ServiceError::Unconfirmed(concerns)) => (None, concerns),
        Err(ServiceError::VersionConflict { author, .. }) => {
            let message =
                format!("nothing was decided: {author} changed the draft while you were reading. This is the new one");
            (Some(ValidationError::new("", message)), Concerns::default())
        }
        // The draft's own fields are not on this page, so show their errors as errors of the whole form.
        Err(ServiceError::Invalid(problem)) if problem.field != "comment" => {
            (Some(ValidationError::new("", problem.message)), Concerns::default())
        }
        Err(ServiceError::Invalid(problem)) => (Some(problem), Concerns::default()),
        Err(other) => return Err(other.into()),
    };
    render(&ctx, path, FormState { data: form, problem }, concerns).await
}
