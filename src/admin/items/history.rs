//! The history page, which lists an item's versions, compares two of them, and restores an earlier one.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use super::{
    diff::{DiffMark, FieldDiff},
    editor,
};
use crate::{
    admin::{
        action::{self, ButtonAction},
        item_path::ItemPath,
    },
    model::item::{definition::Definition, lifecycle::Effect},
    service::{PAGE_SIZE, RestoreOptions},
    store::{ItemRecord, Version},
    web::{CurrentWorkspace, FieldView, Flash, FormData, Layout, PageError, PageResult, Section, page},
};

/// The query string of the history page. Without `from`, a version is compared with the one before it.
#[derive(Deserialize)]
pub struct HistoryQuery {
    before: Option<i64>,
    from: Option<i64>,
    to: Option<i64>,
}

#[derive(Template)]
#[template(path = "items/history.html")]
struct HistoryPage {
    layout: Layout,
    label: String,
    editor: String,
    item: ItemRecord,
    versions: Vec<Version>,
    before: Option<i64>,
    older: Option<i64>,
    /// Whether the person may change the item. If not, they see no diff either, because it could show SQL.
    may_restore: bool,
    shown: i64,
    pickers: Vec<FieldView>,
    differences: Vec<FieldDiff>,
}

#[derive(Template)]
#[template(path = "items/restore.html")]
struct RestorePage {
    layout: Layout,
    editor: String,
    version: i64,
    newest: i64,
    choices: Vec<FieldView>,
    /// The person whose submitted draft the restored version would replace, if there is one.
    displaced: Option<String>,
}

fn picker(name: &str, label: &str, chosen: &Version, versions: &[Version]) -> FieldView {
    let unlisted = if versions.iter().all(|version| version.id != chosen.id) {
        Some(chosen)
    } else {
        None
    };
    let option = |version: &Version| {
        (
            version.id.to_string(),
            format!("Version {} by {}", version.number, version.author),
        )
    };
    FieldView::new(name, label, &chosen.id.to_string()).options(versions.iter().chain(unlisted).map(option))
}

pub async fn show(ctx: CurrentWorkspace, path: ItemPath, Query(view): Query<HistoryQuery>) -> PageResult {
    let (services, actor, id) = (ctx.services(), &ctx.actor, path.item_id()?);
    let open = services.items.open_item(actor, path.kind, id, None).await?;
    let versions = services
        .items
        .history(actor, &open.item, view.before, PAGE_SIZE)
        .await?;
    let newer = services
        .items
        .open_item(
            actor,
            path.kind,
            id,
            view.to.or(versions.first().map(|version| version.id)),
        )
        .await?;
    let previous = services
        .items
        .history(actor, &open.item, Some(newer.version.id), 1)
        .await?
        .first()
        .map(|version| version.id);
    let older = match view.from.or(previous) {
        Some(from) => Some(services.items.open_item(actor, path.kind, id, Some(from)).await?),
        None => None,
    };
    let may_restore = [&open, &newer]
        .into_iter()
        .chain(&older)
        .all(|side| ctx.is(side.definition.least_role()));
    let sides = older
        .iter()
        .flat_map(|older| [("from", "Compare", &older.version), ("to", "With", &newer.version)]);
    let history = HistoryPage {
        layout: ctx.layout(Section::of(path.kind), "History").await?,
        label: open.definition.label().to_owned(),
        editor: path.editor(),
        before: view.before,
        older: if versions.len() == PAGE_SIZE {
            versions.last().map(|version| version.id)
        } else {
            None
        },
        may_restore,
        shown: newer.version.id,
        pickers: sides
            .map(|(name, label, chosen)| picker(name, label, chosen, &versions))
            .collect(),
        differences: match may_restore {
            true => editor::differences(&ctx, older.map(|older| older.definition), newer.definition).await?,
            false => Vec::new(),
        },
        item: open.item,
        versions,
    };
    page(StatusCode::OK, &history)
}

/// Returns a checkbox for each thing besides the content that restoring would change: collections, name and address.
fn side_effects(old: &Definition, now: &Definition) -> Vec<FieldView> {
    let listed = |definition: &Definition| match definition.about.collections.join(", ") {
        none if none.is_empty() => "none".to_owned(),
        names => names,
    };
    let parts = [
        (
            "collections",
            "The collections",
            listed(old),
            listed(now),
            "They decide who gets it.",
        ),
        (
            "name",
            "The short name",
            old.name().to_owned(),
            now.name().to_owned(),
            "Apps and prompts know it by this.",
        ),
        (
            "address",
            "The address",
            old.address().unwrap_or_default().to_owned(),
            now.address().unwrap_or_default().to_owned(),
            "Apps and prompts find it by this.",
        ),
    ];
    let differing = parts.into_iter().filter(|(_, _, old, now, _)| old != now);
    let field = |(name, label, old, now, hint)| {
        FieldView::new(name, &format!("{label}: {old}, in place of {now}"), "")
            .control("checkbox")
            .hint(hint)
    };
    differing.map(field).collect()
}

pub async fn restore(ctx: CurrentWorkspace, path: ItemPath, form: FormData) -> PageResult {
    let (services, actor, id) = (ctx.services(), &ctx.actor, path.item_id()?);
    let (version, newest) = form
        .number("version")
        .zip(form.number("newest"))
        .ok_or_else(PageError::no_such_page)?;
    if action::is_in_trash(&ctx, path).await? {
        return action::went_to_trash(&ctx, path, None).await;
    }
    let old = services.items.open_item(actor, path.kind, id, Some(version)).await?;
    let now = services
        .items
        .open_item(actor, path.kind, id, old.item.published_id.or(old.item.draft_id))
        .await?;
    let choices = side_effects(&old.definition, &now.definition);
    let displaced = old.item.review.is_waiting().then(|| old.item.review.by().to_owned());
    if (!choices.is_empty() || displaced.is_some()) && !form.is_on("asked") {
        actor.require(old.definition.least_role())?;
        let layout = ctx
            .layout(
                Section::of(path.kind),
                &format!("Restore version {}", old.version.number),
            )
            .await?;
        return page(
            StatusCode::OK,
            &RestorePage {
                layout,
                editor: path.editor(),
                version,
                newest,
                choices,
                displaced,
            },
        );
    }
    let [name, address, collections] = ["name", "address", "collections"].map(|part| form.is_on(part));
    let saved = services
        .items
        .restore_version(
            actor,
            (id, newest),
            version,
            RestoreOptions {
                name,
                address,
                collections,
            },
        )
        .await;
    let flash = saved.map(|saved| match saved.effect {
        Effect::Published | Effect::Drafted => Flash {
            headline: "Restored.".to_owned(),
            ..editor::flash_of(saved)
        },
        _ => editor::flash_of(saved),
    });
    ButtonAction {
        section: Section::of(path.kind),
        verb: "Restore",
        back: &path.editor(),
    }
    .end(&ctx, &form, flash)
    .await
}

pub async fn discard_draft(ctx: CurrentWorkspace, path: ItemPath, form: FormData) -> PageResult {
    if action::is_in_trash(&ctx, path).await? {
        return action::went_to_trash(&ctx, path, None).await;
    }
    let saved = ctx
        .services()
        .items
        .discard_draft(&ctx.actor, path.item_id()?, form.number("version").unwrap_or(0))
        .await;
    let flash = saved.map(|saved| match saved.effect {
        Effect::Unchanged => Flash::new("There was no draft.", "Someone has published or discarded it already."),
        _ => Flash::new("Draft discarded.", "It is still in the history."),
    });
    ButtonAction {
        section: Section::of(path.kind),
        verb: "Discard",
        back: &path.editor(),
    }
    .end(&ctx, &form, flash)
    .await
}
