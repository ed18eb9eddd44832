//! The page that shows a prompt's published version and its draft side by side, each with the model's answers.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use super::cost_in_words;
use crate::{
    admin::{
        action::as_message,
        item_path::ItemPath,
        items::content::ContentView,
        words::{Badge, counted},
    },
    model::{
        evaluation::results::{CheckedAnswer, ExampleResult},
        item::kind::Kind,
    },
    service::{ComparisonView, ModelView, ServiceError},
    store::ComparisonRun,
    web::{CurrentWorkspace, Flash, FormData, Layout, PageError, PageResult, Section, page, sentence},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CompareQuery {
    /// Only the part that changes while it runs is wanted.
    part: bool,
    brief: bool,
}

/// A prompt's last comparison, or what is needed for the first. The review page shows it too.
#[derive(Template)]
#[template(path = "evaluation/comparison.html")]
pub struct ComparisonPart {
    layout: Layout,
    editor: String,
    pub view: Option<ComparisonView>,
    pub model: Option<ModelView>,
    pub has_examples: bool,
    /// Examples that pass and have not changed are folded away.
    is_brief: bool,
}

#[derive(Template)]
#[template(path = "evaluation/compare.html")]
struct ComparePage {
    layout: Layout,
    label: String,
    part: ComparisonPart,
}

fn badge_of(result: &ExampleResult) -> Badge {
    let count = |passed| {
        result
            .changes()
            .filter(|verdict| verdict.passed == Some(passed))
            .count()
    };
    let (tone, text) = match (result.newest(), count(true), count(false)) {
        (Some(newest), ..) if newest.answer.problem.is_some() => ("bad", "No whole answer"),
        (_, 1.., 1..) => ("warning", "Better and worse"),
        (_, 0, 1..) => ("bad", "Worse"),
        (Some(newest), 1.., 0) if newest.has_passed() => ("good", "Better"),
        (_, 1.., 0) => ("warning", "Better, but not passing"),
        (Some(newest), ..) if newest.verdicts.is_empty() => ("plain", "No checks"),
        (Some(newest), ..) if newest.has_passed() => ("good", "Passes"),
        _ => ("bad", "Does not pass"),
    };
    Badge { tone, text }
}

fn first_heading(result: &ExampleResult) -> &'static str {
    if result.is_shared() {
        "Both versions, which send the same text"
    } else {
        "Published"
    }
}

fn needs_a_look(result: &ExampleResult) -> bool {
    result.changes().next().is_some() || !result.newest().is_some_and(CheckedAnswer::has_passed)
}

/// Says in a few sentences how the newest version did, and which way checks changed.
fn summary(results: &[ExampleResult]) -> String {
    let newest = || results.iter().filter_map(ExampleResult::newest);
    let verdicts = || newest().flat_map(|answer| &answer.verdicts);
    let changed = |passed| {
        results
            .iter()
            .flat_map(ExampleResult::changes)
            .filter(|verdict| verdict.passed == Some(passed))
            .count()
    };
    let (all, passed) = (
        verdicts().count(),
        verdicts().filter(|verdict| verdict.passed == Some(true)).count(),
    );
    let unanswered = results
        .iter()
        .filter(|result| {
            result
                .published
                .iter()
                .chain(&result.draft)
                .any(|side| side.answer.problem.is_some())
        })
        .count();
    let has_draft = results.iter().any(|result| result.draft.is_some());
    let has_both = has_draft && results.iter().any(|result| result.published.is_some());
    let sentences = [
        (all > 0).then(|| {
            format!(
                "The {} passes {passed} of {}.",
                if has_draft { "draft" } else { "published version" },
                counted(all, "check")
            )
        }),
        (all > 0 && has_both).then(|| match (changed(true), changed(false)) {
            (0, 0) => "No check changed.".to_owned(),
            (better, 0) => format!("{} got better, and none got worse.", counted(better, "check")),
            (0, worse) => format!("{} got worse, and none got better.", counted(worse, "check")),
            (better, worse) => format!("{} got better, and {worse} got worse.", counted(better, "check")),
        }),
        (unanswered > 0).then(|| format!("{} could not be checked in full.", counted(unanswered, "example"))),
        (all == 0 && unanswered == 0)
            .then(|| "The examples have no checks, so judge the answers by reading them.".to_owned()),
    ];
    Vec::from_iter(sentences.into_iter().flatten()).join(" ")
}

impl ComparisonPart {
    pub async fn of(ctx: &CurrentWorkspace, path: ItemPath, is_brief: bool) -> Result<Self, PageError> {
        let (services, id) = (ctx.services(), prompt_id(path)?);
        Ok(Self {
            view: services.evaluation.comparison(&ctx.actor, id).await?,
            model: services.evaluation.model(&ctx.actor).await?,
            has_examples: !services
                .items
                .open_item(&ctx.actor, path.kind, id, None)
                .await?
                .definition
                .examples()
                .is_empty(),
            layout: ctx.fragment_layout(),
            editor: path.editor(),
            is_brief,
        })
    }
}

fn prompt_id(path: ItemPath) -> Result<i64, PageError> {
    path.id
        .filter(|_| path.kind == Kind::Prompt)
        .ok_or_else(PageError::no_such_page)
}

pub async fn show(ctx: CurrentWorkspace, path: ItemPath, Query(query): Query<CompareQuery>) -> PageResult {
    let part = ComparisonPart::of(&ctx, path, query.brief).await?;
    if query.part {
        return page(StatusCode::OK, &part);
    }
    let open = ctx
        .services()
        .items
        .open_item(&ctx.actor, path.kind, prompt_id(path)?, None)
        .await?;
    let label = open.definition.label().to_owned();
    page(
        StatusCode::OK,
        &ComparePage {
            layout: ctx.layout(Section::Prompts, "Comparison").await?,
            label,
            part,
        },
    )
}

/// Starts a comparison. Returns why it could not be started, if it could not.
pub async fn start(ctx: &CurrentWorkspace, path: ItemPath) -> Result<Option<String>, PageError> {
    let why = match ctx.services().evaluation.compare(&ctx.actor, prompt_id(path)?).await {
        Ok(_) => return Ok(None),
        Err(ServiceError::Busy(busy)) => sentence(&busy.to_string()),
        Err(error) => as_message(error)?,
    };
    Ok(Some(format!("No comparison was started. {why}")))
}

pub async fn act(ctx: CurrentWorkspace, path: ItemPath, form: FormData) -> PageResult {
    let back = format!(
        "{}/{}",
        path.editor(),
        if form.is_on("brief") { "review" } else { "compare" }
    );
    if let Some(id) = form.get("stop") {
        let run = ComparisonRun {
            item: prompt_id(path)?,
            id: id.replace('\0', ""),
        };
        ctx.services().evaluation.stop_comparison(&ctx.actor, &run).await?;
    } else if let Some(why) = start(&ctx, path).await? {
        return ctx.done(Flash::failure(why), &back).await;
    }
    ctx.go(&back)
}
