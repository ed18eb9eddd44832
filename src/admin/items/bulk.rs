//! Actions on one or several items of a list: publishing, changing folders and collections, the trash and Undo.

use axum::extract::Query;
use serde::Deserialize;

use super::list::ListQuery;
use crate::{
    admin::{
        action::{self, ButtonAction},
        item_path::ItemPath,
        words,
    },
    model::{auth::rights::Role, item::lifecycle::Effect, timestamp::Timestamp, validation::require},
    service::{BulkAction, BulkOutcome, ServiceError},
    web::{CurrentWorkspace, Flash, FormData, PageError, PageResult, Section, sentence},
};

const MAX_WARNINGS: usize = 20;

#[derive(Deserialize)]
pub struct UndoQuery {
    /// The time at which the items were moved to the trash. Undo restores all items with this time.
    at: i64,
}

/// Returns three phrases for an action: the button's verb, the words for a changed item, and the words for an item that
/// needed no change.
fn wording(revision: BulkAction<'_>, needs_review: bool) -> [&'static str; 3] {
    match revision {
        BulkAction::Publish if needs_review => ["Submit", "submitted", "had nothing new to submit"],
        BulkAction::Publish => ["Publish", "published", "had nothing new to publish"],
        BulkAction::Folder(_) => ["Move", "moved", "needed no moving"],
        BulkAction::Join(_) => ["Add", "added to the collection", "had the collection already"],
        BulkAction::Leave(_) => [
            "Take out",
            "taken out of the collection",
            "did not have that collection",
        ],
        BulkAction::Trash(_) => ["Delete", "moved to the trash", ""],
        BulkAction::Untrash => ["Restore", "restored", ""],
    }
}

/// Builds the message that counts the items by effect. If every item failed, returns the first error instead.
fn flash_of(
    mut outcome: BulkOutcome,
    revision: BulkAction<'_>,
    [_, done, idle]: [&str; 3],
) -> Result<Flash, ServiceError> {
    if outcome.done.is_empty() && !outcome.errors.is_empty() {
        return Err(outcome.errors.swap_remove(0));
    }
    let count = |wanted: &[Effect]| {
        outcome
            .done
            .iter()
            .filter(|(_, effect)| wanted.contains(effect))
            .count()
    };
    let is_publishing = matches!(revision, BulkAction::Publish);
    let (published, waiting) = (count(&[Effect::Published]), count(&[Effect::Submitted]));
    let pending = |(item, effect): &&(crate::store::ItemRecord, Effect)| {
        !is_publishing && item.published_id.is_some() && [Effect::Drafted, Effect::Submitted].contains(effect)
    };
    let (in_drafts, unchanged) = (
        outcome.done.iter().filter(pending).count(),
        count(&[Effect::Unchanged, Effect::Reverted]),
    );
    let headline = match outcome.done.len() - in_drafts - unchanged {
        0 if in_drafts > 0 => "Changed only in the draft.".to_owned(),
        0 => "Nothing had changed.".to_owned(),
        1 if outcome.done.len() + outcome.errors.len() == 1 => sentence(done),
        changed => format!("{changed} {done}."),
    };
    let pending_until = if waiting < in_drafts {
        "submitted and approved"
    } else {
        "approved"
    };
    let details = [
        (published > 0).then(|| words::APPS_ARE_TOLD.to_owned()),
        (in_drafts > 0).then(|| {
            format!(
                "Apps get {} as before, until the draft is {pending_until}.",
                words::counted(in_drafts, "item")
            )
        }),
        (waiting > 0 && is_publishing).then(|| "Apps get the change once another person has approved it.".to_owned()),
        (unchanged > 0).then(|| format!("{} {idle}.", words::counted(unchanged, "item"))),
    ];
    let failures = outcome
        .errors
        .into_iter()
        .map(|error| format!("One was left as it is. {}", PageError::from(error).message));
    let mut warnings = Vec::from_iter(failures.chain(outcome.warnings));
    let more = warnings.len().saturating_sub(MAX_WARNINGS);
    warnings.truncate(MAX_WARNINGS);
    warnings.extend((more > 0).then(|| format!("Further notes: {more}.")));
    Ok(Flash {
        warnings,
        ..Flash::new(headline, Vec::from_iter(details.into_iter().flatten()).join(" "))
    })
}

async fn apply_bulk(
    ctx: &CurrentWorkspace,
    path: ItemPath,
    (form, back): (&FormData, &str),
    items: Result<Vec<(i64, Option<i64>)>, ServiceError>,
    revision: BulkAction<'_>,
) -> PageResult {
    ctx.actor.require(Role::Editor)?;
    let words = wording(revision, ctx.actor.needs_review());
    let done = async {
        let items = items?;
        require(
            !items.is_empty(),
            "",
            if matches!(revision, BulkAction::Untrash) {
                "it is not in the trash"
            } else {
                "tick at least one item first"
            },
        )?;
        require(
            !matches!(revision, BulkAction::Join("") | BulkAction::Leave("")),
            "",
            "type the collection's name first",
        )?;
        let flash = flash_of(
            ctx.services()
                .items
                .apply_bulk(&ctx.actor, path.kind, &items, revision)
                .await?,
            revision,
            words,
        )?;
        let undo = if let BulkAction::Trash(moment) = revision {
            Some(format!("{}/undo?at={}", path.list(), moment.0))
        } else {
            None
        };
        Ok(Flash { undo, ..flash })
    };
    ButtonAction {
        section: Section::of(path.kind),
        verb: words[0],
        back,
    }
    .end(ctx, form, done.await)
    .await
}

pub async fn apply(ctx: CurrentWorkspace, path: ItemPath, Query(view): Query<ListQuery>, form: FormData) -> PageResult {
    let items = match form.filled("all") {
        Some(etag) => {
            ctx.services()
                .items
                .all_matching(&ctx.actor, path.kind, &view.filter(), etag)
                .await
        }
        None => Ok(form
            .under("item.")
            .filter_map(|(id, version)| Some((id.parse().ok()?, version.parse().ok())))
            .collect()),
    };
    let name = form.text("name").trim();
    let revision = match form.text("action") {
        "trash" => BulkAction::Trash(Timestamp::now()),
        "untrash" => BulkAction::Untrash,
        "publish" => BulkAction::Publish,
        "folder" => BulkAction::Folder(form.filled("name")),
        "join" => BulkAction::Join(name),
        _ => BulkAction::Leave(name),
    };
    apply_bulk(
        &ctx,
        path,
        (&form, &format!("{}{}", path.list(), view.query())),
        items,
        revision,
    )
    .await
}

pub async fn trash(ctx: CurrentWorkspace, path: ItemPath, form: FormData) -> PageResult {
    if action::is_in_trash(&ctx, path).await? {
        return action::went_to_trash(&ctx, path, None).await;
    }
    let items = vec![(path.item_id()?, form.number("_seen"))];
    apply_bulk(
        &ctx,
        path,
        (&form, &path.list()),
        Ok(items),
        BulkAction::Trash(Timestamp::now()),
    )
    .await
}

pub async fn untrash(ctx: CurrentWorkspace, path: ItemPath, form: FormData) -> PageResult {
    apply_bulk(
        &ctx,
        path,
        (&form, &path.list()),
        Ok(vec![(path.item_id()?, None)]),
        BulkAction::Untrash,
    )
    .await
}

pub async fn undo(ctx: CurrentWorkspace, path: ItemPath, Query(undo): Query<UndoQuery>, form: FormData) -> PageResult {
    let trashed = ctx.services().items.items_of(&ctx.actor, path.kind, true).await?;
    let together = trashed
        .iter()
        .map(|listed| listed.item())
        .filter(|item| item.trashed_at == Some(undo.at));
    let items = together.map(|item| (item.id, None)).collect();
    apply_bulk(&ctx, path, (&form, &path.list()), Ok(items), BulkAction::Untrash).await
}
