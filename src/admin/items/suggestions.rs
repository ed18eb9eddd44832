//! The form on which a member suggests a change, and the page on which it is decided and its author sees the outcome.

use askama::Template;
use axum::extract::Path;

use super::{
    diff::{self, DiffMark, FieldDiff},
    editor,
};
use crate::{
    admin::{
        action::ButtonAction,
        item_path::ItemPath,
        words::{self, RESUMED},
    },
    model::{
        auth::rights::Role,
        item::{
            kind::Kind,
            suggestion::{SuggestionState, with_plain_lines},
        },
        validation::ValidationError,
    },
    service::{OpenSuggestion, ServiceError},
    web::{
        CurrentWorkspace, FieldView, Flash, FormData, FormState, Layout, PageError, PageResult, Section, page,
        sentence, split_invalid,
    },
};

#[derive(Template)]
#[template(path = "items/suggest.html")]
struct SuggestPage {
    layout: Layout,
    label: String,
    item: String,
    ticket: String,
    texts: Vec<FieldView>,
    form: FormState,
}

#[derive(Template)]
#[template(path = "items/suggestion.html")]
struct SuggestionPage {
    layout: Layout,
    open: OpenSuggestion,
    item: String,
    differences: Vec<FieldDiff>,
    /// The label of the button that takes the suggestion over, or why there is none. Only an editor has either.
    accept: Option<Result<&'static str, String>>,
    is_own: bool,
    form: FormState,
}

fn label_of(kind: Kind, index: usize, count: usize) -> String {
    match kind {
        Kind::Prompt if count > 1 => format!("Message {}", index + 1),
        Kind::Prompt => "Message".to_owned(),
        Kind::Skill => "Instructions".to_owned(),
        Kind::Resource | Kind::Template | Kind::Table | Kind::Tool => "Text".to_owned(),
    }
}

/// A document's text goes by the field `text`, so that a copy which the browser kept can be recognised by its start.
fn field_of(index: usize) -> String {
    if index == 0 {
        "text".to_owned()
    } else {
        format!("text.{index}")
    }
}

async fn render_form(ctx: &CurrentWorkspace, path: ItemPath, form: FormState) -> PageResult {
    let base = ctx
        .services()
        .items
        .suggestion_base(&ctx.actor, (path.kind, path.item_id()?), form.data.text("ticket"))
        .await?;
    let field = |(index, text): (usize, &String)| {
        let name = field_of(index);
        FieldView {
            rows: 6,
            ..FieldView::new(
                &name,
                &label_of(path.kind, index, base.texts.len()),
                form.data.get(&name).unwrap_or(text),
            )
            .control("textarea")
        }
    };
    let suggest = SuggestPage {
        layout: ctx.layout(Section::of(path.kind), "Suggest a change").await?,
        label: base.definition.label().to_owned(),
        item: path.editor(),
        texts: base.texts.iter().enumerate().map(field).collect(),
        ticket: base.ticket,
        form,
    };
    page(suggest.form.status(), &suggest)
}

pub async fn show_form(ctx: CurrentWorkspace, path: ItemPath) -> PageResult {
    render_form(&ctx, path, FormState::default()).await
}

pub async fn suggest(ctx: CurrentWorkspace, path: ItemPath, form: FormData) -> PageResult {
    if form.is_resumed() {
        return render_form(&ctx, path, FormState::refused(form, ValidationError::new("", RESUMED))).await;
    }
    let texts = Vec::from_iter((0..).map_while(|index| form.get(&field_of(index)).map(with_plain_lines)));
    let (item, reason) = ((path.kind, path.item_id()?), with_plain_lines(form.text("reason")));
    match split_invalid(
        ctx.services()
            .items
            .suggest(&ctx.actor, item, form.text("ticket"), &texts, &reason)
            .await,
    )? {
        Ok(id) => {
            ctx.done(
                Flash::new("Suggestion sent.", "The Overview shows you what becomes of it."),
                &format!("/suggestions/{id}"),
            )
            .await
        }
        Err(problem) => render_form(&ctx, path, FormState::refused(form, problem)).await,
    }
}

fn differences(open: &OpenSuggestion) -> Vec<FieldDiff> {
    let kind = open.newest.item.kind;
    let changed = open
        .base
        .iter()
        .zip(&open.texts)
        .enumerate()
        .filter(|(_, (old, new))| old != new);
    let difference = |(index, (old, new)): (usize, (&String, &String))| FieldDiff {
        label: label_of(kind, index, open.texts.len()),
        spans: diff::spans(old, new),
        remark: String::new(),
        is_script: kind == Kind::Skill && editor::runs_commands(new),
    };
    changed.map(difference).collect()
}

async fn render(ctx: &CurrentWorkspace, id: i64, form: FormState) -> PageResult {
    let open = ctx.services().items.open_suggestion(&ctx.actor, id).await?;
    let may_decide = ctx.is(Role::Editor) && open.suggestion.state == SuggestionState::Waiting;
    let compare = move || (differences(&open), may_decide.then(|| open.applied().map(drop)), open);
    let (differences, applied, open) = tokio::task::spawn_blocking(compare)
        .await
        .map_err(PageError::internal)?;
    let label = match open.newest.item.draft_id {
        Some(_) => "Add to the draft",
        None if ctx.actor.needs_review() => "Accept and submit for review",
        None => "Accept and publish",
    };
    let view = SuggestionPage {
        layout: ctx.layout(Section::of(open.newest.item.kind), "Suggestion").await?,
        item: ItemPath::from(&open.newest.item).editor(),
        accept: applied.map(|applied| applied.map(|()| label).map_err(|problem| sentence(&problem.message))),
        is_own: open.suggestion.author == ctx.actor.actor.label,
        differences,
        open,
        form,
    };
    page(view.form.status(), &view)
}

fn id_in((_, id): &(String, String)) -> Result<i64, PageError> {
    id.parse().map_err(|_| PageError::no_such_page())
}

pub async fn show(ctx: CurrentWorkspace, Path(path): Path<(String, String)>) -> PageResult {
    render(&ctx, id_in(&path)?, FormState::default()).await
}

pub async fn decide(ctx: CurrentWorkspace, Path(path): Path<(String, String)>, form: FormData) -> PageResult {
    let (items, actor, id, comment) = (
        &ctx.services().items,
        &ctx.actor,
        id_in(&path)?,
        with_plain_lines(form.text("comment")),
    );
    let close = async |state, headline| {
        items
            .close_suggestion(actor, id, state, &comment)
            .await
            .map(|()| Flash::new(headline, ""))
    };
    let decided = match form.text("action") {
        _ if form.is_resumed() => Err(ValidationError::new("", RESUMED).into()),
        "apply" => items
            .apply_suggestion(actor, (id, form.number("version").unwrap_or(0)), &comment)
            .await
            .map(editor::flash_of),
        "done" => close(SuggestionState::Accepted, "Marked as accepted.").await,
        "withdraw" => close(SuggestionState::Withdrawn, "Withdrawn.").await,
        _ => close(SuggestionState::Declined, "Declined.").await,
    };
    let problem = match decided {
        Err(ServiceError::Invalid(problem)) if problem.field == "comment" => problem,
        Err(ServiceError::Invalid(problem)) => {
            ValidationError::new("", format!("nothing was changed: {}", problem.message))
        }
        Err(ServiceError::VersionConflict { author, .. }) => ValidationError::new(
            "",
            format!("nothing was changed: {author} has saved another version since you opened this"),
        ),
        other => {
            return ButtonAction {
                section: Section::Overview,
                verb: "Accept",
                back: &format!("/suggestions/{id}"),
            }
            .end(&ctx, &form, other)
            .await;
        }
    };
    render(&ctx, id, FormState::refused(form, problem)).await
}
