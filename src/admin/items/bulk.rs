//! Actions on one or several items of a list: publishing, changing folders and collections, the trash and Undo.

use axum::extract::Query;
use serde::Deserialize;

use super::list::View;
use crate::{
    admin::{
        action::{self, Deed},
        item_path::ItemPath,
        words,
    },
    model::{auth::rights::Role, item::lifecycle::Effect, timestamp::Timestamp, validation::require},
    service::{Refusal, Revision, Tally},
    web::{Flash, FormData, Inside, PageError, PageResult, Section, sentence},
};

const MOST_WARNINGS: usize = 20;

#[derive(Deserialize)]
pub struct Undo {
    /// The time at which the items were moved to the trash. Undo restores all items with this time.
    at: i64,
}

/// Returns three phrases for an action: the button's verb, the words for a changed item, and the words for an item that
/// needed no change.
fn wording(revision: Revision<'_>, needs_review: bool) -> [&'static str; 3] {
    match revision {
        Revision::Publish if needs_review => ["Submit", "submitted", "had nothing new to submit"],
        Revision::Publish => ["Publish", "published", "had nothing new to publish"],
        Revision::Folder(_) => ["Move", "moved", "needed no moving"],
        Revision::Join(_) => ["Add", "added to the collection", "had the collection already"],
        Revision::Leave(_) => [
            "Take out",
            "taken out of the collection",
            "did not have that collection",
        ],
        Revision::Trash(_) => ["Delete", "moved to the trash", ""],
        Revision::Untrash => ["Restore", "restored", ""],
    }
}

/// Builds the message that counts the items by effect. If every item failed, returns the first error instead.
fn flash_of(mut tally: Tally, revision: Revision<'_>, [_, done, idle]: [&str; 3]) -> Result<Flash, Refusal> {
    if tally.done.is_empty() && !tally.refusals.is_empty() {
        return Err(tally.refusals.swap_remove(0));
    }
    let count = |wanted: &[Effect]| tally.done.iter().filter(|(_, effect)| wanted.contains(effect)).count();
    let is_publishing = matches!(revision, Revision::Publish);
    let (published, waiting) = (count(&[Effect::Published]), count(&[Effect::Submitted]));
    let pending = |(item, effect): &&(crate::store::ItemRecord, Effect)| {
        !is_publishing && item.published_id.is_some() && [Effect::Drafted, Effect::Submitted].contains(effect)
    };
    let (in_drafts, unchanged) = (
        tally.done.iter().filter(pending).count(),
        count(&[Effect::Unchanged, Effect::Reverted]),
    );
    let headline = match tally.done.len() - in_drafts - unchanged {
        0 if in_drafts > 0 => "Changed only in the draft.".to_owned(),
        0 => "Nothing had changed.".to_owned(),
        1 if tally.done.len() + tally.refusals.len() == 1 => sentence(done),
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
    let failures = tally
        .refusals
        .into_iter()
        .map(|refusal| format!("One was left as it is. {}", PageError::from(refusal).message));
    let mut warnings = Vec::from_iter(failures.chain(tally.warnings));
    let more = warnings.len().saturating_sub(MOST_WARNINGS);
    warnings.truncate(MOST_WARNINGS);
    warnings.extend((more > 0).then(|| format!("Further notes: {more}.")));
    Ok(Flash {
        warnings,
        ..Flash::new(headline, Vec::from_iter(details.into_iter().flatten()).join(" "))
    })
}

async fn revise(
    inside: &Inside,
    path: ItemPath,
    (form, back): (&FormData, &str),
    items: Result<Vec<(i64, Option<i64>)>, Refusal>,
    revision: Revision<'_>,
) -> PageResult {
    inside.actor.require(Role::Editor)?;
    let words = wording(revision, inside.actor.needs_review());
    let done = async {
        let items = items?;
        require(
            !items.is_empty(),
            "",
            if matches!(revision, Revision::Untrash) {
                "it is not in the trash"
            } else {
                "tick at least one item first"
            },
        )?;
        require(
            !matches!(revision, Revision::Join("") | Revision::Leave("")),
            "",
            "type the collection's name first",
        )?;
        let flash = flash_of(
            inside
                .services()
                .items
                .revise(&inside.actor, path.kind, &items, revision)
                .await?,
            revision,
            words,
        )?;
        let undo = if let Revision::Trash(moment) = revision {
            Some(format!("{}/undo?at={}", path.list(), moment.0))
        } else {
            None
        };
        Ok(Flash { undo, ..flash })
    };
    Deed {
        section: Section::of(path.kind),
        verb: words[0],
        back,
    }
    .end(inside, form, done.await)
    .await
}

pub async fn apply(inside: Inside, path: ItemPath, Query(view): Query<View>, form: FormData) -> PageResult {
    let items = match form.filled("all") {
        Some(seen) => {
            inside
                .services()
                .items
                .all_matching(&inside.actor, path.kind, &view.filter(), seen)
                .await
        }
        None => Ok(form
            .under("item.")
            .filter_map(|(id, version)| Some((id.parse().ok()?, version.parse().ok())))
            .collect()),
    };
    let name = form.text("name").trim();
    let revision = match form.text("action") {
        "trash" => Revision::Trash(Timestamp::now()),
        "untrash" => Revision::Untrash,
        "publish" => Revision::Publish,
        "folder" => Revision::Folder(form.filled("name")),
        "join" => Revision::Join(name),
        _ => Revision::Leave(name),
    };
    revise(
        &inside,
        path,
        (&form, &format!("{}{}", path.list(), view.query())),
        items,
        revision,
    )
    .await
}

pub async fn trash(inside: Inside, path: ItemPath, form: FormData) -> PageResult {
    if action::is_in_trash(&inside, path).await? {
        return action::went_to_trash(&inside, path, None).await;
    }
    let items = vec![(path.item_id()?, form.number("_seen"))];
    revise(
        &inside,
        path,
        (&form, &path.list()),
        Ok(items),
        Revision::Trash(Timestamp::now()),
    )
    .await
}

pub async fn untrash(inside: Inside, path: ItemPath, form: FormData) -> PageResult {
    revise(
        &inside,
        path,
        (&form, &path.list()),
        Ok(vec![(path.item_id()?, None)]),
        Revision::Untrash,
    )
    .await
}

pub async fn undo(inside: Inside, path: ItemPath, Query(undo): Query<Undo>, form: FormData) -> PageResult {
    let trashed = inside.services().items.items_of(&inside.actor, path.kind, true).await?;
    let together = trashed
        .iter()
        .map(|seen| seen.item())
        .filter(|item| item.trashed_at == Some(undo.at));
    let items = together.map(|item| (item.id, None)).collect();
    revise(&inside, path, (&form, &path.list()), Ok(items), Revision::Untrash).await
}
