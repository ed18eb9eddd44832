//! A workspace's overview page, and the page that offers the ways to add content.

use askama::Template;
use axum::http::StatusCode;

use super::chart::Chart;
use crate::service::{LibraryItem, Standing};
use crate::{
    admin::{
        items::advice::{self, AdviceView},
        words,
    },
    model::{auth::rights::Role, item::review::Review},
    service::{BrokenItem, FAILING_DAYS, IDLE_DAYS, ListedItem, ListedSuggestion, UseHighlights},
    web::{CurrentWorkspace, Layout, PageResult, Section, page},
};

const RECENT_EDITS: usize = 6;
const MAX_BROKEN: usize = 20;
const MAX_HIGHLIGHTS: usize = 5;
const MAX_SUGGESTED: usize = 50;
const CHART_DAYS: u16 = 30;
const FIRST_ADVICE: usize = 4;
const MAX_ADVICE: usize = 200;

#[derive(Template)]
#[template(path = "workspaces/overview.html")]
struct OverviewPage {
    layout: Layout,
    prompts: usize,
    skills: usize,
    resources: usize,
    tables: usize,
    tools: usize,
    may_edit: bool,
    connected: bool,
    chart: Option<Chart>,
    highlights: UseHighlights,
    /// The suggestions that wait for this person, and those that they have made.
    suggested: Vec<ListedSuggestion>,
    own_suggestions: Vec<ListedSuggestion>,
    broken: Vec<BrokenItem>,
    recent: Vec<ListedItem>,
    changed_originals: Vec<LibraryItem>,
    /// The items that wait for a review at this person's role or below, and those sent back to this person.
    in_review: Vec<ListedItem>,
    advice: Vec<AdviceView>,
    more_advice: Vec<AdviceView>,
}

pub async fn show(ctx: CurrentWorkspace) -> PageResult {
    let (services, actor, may_edit) = (ctx.services(), &ctx.actor, ctx.is(Role::Editor));
    let mut items = services.items.all_items(actor).await?;
    items.sort_by_key(|listed| std::cmp::Reverse(listed.summary().map(|summary| summary.version)));
    let followed = services.items.library_items(actor, None).await?;
    let count = |section| {
        let served = followed
            .iter()
            .filter(|one| one.standing == Standing::Served)
            .map(LibraryItem::kind);
        let kinds = items.iter().map(|listed| listed.item().kind).chain(served);
        kinds.filter(|kind| Section::of(*kind) == section).count()
    };
    let concerns_me = |listed: &&ListedItem| {
        listed.summary().is_some_and(|summary| match listed.item().review {
            Review::Unasked => false,
            Review::Waiting { .. } => ctx.is(summary.least_role),
            Review::Returned { .. } => may_edit && summary.author == actor.actor.label,
        })
    };
    let mut advice = if may_edit {
        services.items.advice(actor, None).await?
    } else {
        Vec::new()
    };
    advice.truncate(MAX_ADVICE);
    let more_advice = advice::views(advice.split_off(advice.len().min(FIRST_ADVICE)));
    let sees_use = may_edit && actor.grant.is_whole_workspace();
    let days = if sees_use {
        services.workspaces.daily_usage(actor, CHART_DAYS, None).await?
    } else {
        Vec::new()
    };
    let overview = OverviewPage {
        chart: Chart::of_uses(&days),
        highlights: if may_edit {
            services.workspaces.use_highlights(actor, &items).await?
        } else {
            UseHighlights::default()
        },
        suggested: if may_edit {
            services.items.waiting_suggestions(actor, None).await?
        } else {
            Vec::new()
        },
        own_suggestions: services.items.own_suggestions(actor).await?,
        layout: ctx.layout(Section::Overview, "Overview").await?,
        prompts: count(Section::Prompts),
        skills: count(Section::Skills),
        resources: count(Section::Resources),
        tables: count(Section::Tables),
        tools: count(Section::Tools),
        may_edit,
        connected: services.identity.own_last_request(actor).await?.is_some(),
        broken: if may_edit {
            services.items.broken_items(actor).await?
        } else {
            Vec::new()
        },
        in_review: items.iter().filter(concerns_me).cloned().collect(),
        changed_originals: followed
            .iter()
            .filter(|one| one.has_changed_since_copy())
            .cloned()
            .collect(),
        recent: items.iter().take(RECENT_EDITS).cloned().collect(),
        advice: advice::views(advice),
        more_advice,
    };
    page(StatusCode::OK, &overview)
}

#[derive(Template)]
#[template(path = "workspaces/add.html")]
struct AddPage {
    layout: Layout,
    may_write_sql: bool,
}

pub async fn add(ctx: CurrentWorkspace) -> PageResult {
    ctx.actor.require(Role::Editor)?;
    page(
        StatusCode::OK,
        &AddPage {
            layout: ctx.layout(Section::Overview, "Add").await?,
            may_write_sql: ctx.is(Role::Developer),
        },
    )
}
