//! The Data page, which lists the sources with their health and the items that read them.

use std::collections::HashMap;

use askama::Template;
use axum::http::StatusCode;

use crate::{
    admin::{action::ButtonAction, words},
    model::{auth::rights::Role, item::review::Review, text::uri, timestamp::Timestamp},
    service::{ListedItem, SourceHealth, SourceView},
    web::{CurrentWorkspace, Flash, FormData, Layout, PageResult, Section, page, sentence},
};

pub(super) const MAX_NAMED_ITEMS: usize = 5;

pub(super) struct SourceCard {
    source: SourceView,
    health: Result<SourceHealth, String>,
    /// The items that read the source, each with the reason why it fails, if it does.
    readers: Vec<(ListedItem, Option<String>)>,
    /// Whether changing the source takes an owner: an item that reads it is published or submitted, and this person's
    /// changes need a review.
    needs_owner: bool,
    may_withdraw_all: bool,
}

impl SourceCard {
    fn broken(&self) -> usize {
        self.readers.iter().filter(|(_, reason)| reason.is_some()).count()
    }

    /// Returns the item ids that "Withdraw all" posts, so that it spares items added after the page was rendered.
    fn reader_ids(&self) -> String {
        Vec::from_iter(self.readers.iter().map(|(listed, _)| listed.item().id.to_string())).join(",")
    }
}

#[derive(Template)]
#[template(path = "sources/list.html")]
pub(super) struct DataPage {
    layout: Layout,
    cards: Vec<SourceCard>,
    is_developer: bool,
    upload_limit: usize,
}

/// Returns the path of a table's page, relative to the workspace's URL.
pub(super) fn table_path(source: &str, table: &str) -> String {
    format!("/tables/new?source={source}&table={}", uri::encode_component(table))
}

pub fn checklist_path(source: &str) -> String {
    format!("/data/expose?source={source}")
}

pub async fn show(ctx: CurrentWorkspace) -> PageResult {
    let (services, actor) = (ctx.services(), &ctx.actor);
    let sources = services.sources.list_sources(actor).await?;
    let checks = sources.iter().map(async |source| {
        tokio::join!(
            services.sources.source_health(source),
            services.sources.check_now(actor, source)
        )
    });
    let healths = futures_util::future::join_all(checks).await;
    let broken = services.items.broken_items(actor).await?;
    let reasons: HashMap<i64, &String> = broken.iter().map(|one| (one.listed.item().id, &one.reason)).collect();
    let mut cards = Vec::new();
    for (source, (health, checked)) in sources.into_iter().zip(healths) {
        checked?;
        let readers = services.sources.readers_of(actor, &source).await?;
        let needs_owner = actor.needs_review()
            && readers
                .iter()
                .any(|reader| reader.item().published_id.is_some() || reader.item().review.is_waiting());
        let may_withdraw_all = !needs_owner || readers.iter().all(|reader| reader.item().published_id.is_none());
        let readers = readers.into_iter().map(|listed| {
            let reason = reasons.get(&listed.item().id).map(|reason| (*reason).clone());
            (listed, reason)
        });
        let readers = readers.collect();
        cards.push(SourceCard {
            source,
            health: health.map_err(|error| error.to_string()),
            readers,
            needs_owner,
            may_withdraw_all,
        });
    }
    let (layout, is_developer) = (ctx.layout(Section::Data, "Data").await?, ctx.is(Role::Developer));
    page(
        StatusCode::OK,
        &DataPage {
            layout,
            cards,
            is_developer,
            upload_limit: services.limits.max_upload_bytes,
        },
    )
}

pub(super) fn data_action(verb: &str) -> ButtonAction<'_> {
    ButtonAction {
        section: Section::Data,
        verb,
        back: "/data",
    }
}

pub async fn delete(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    let deleted = ctx
        .services()
        .sources
        .delete_source(&ctx.actor, form.text("source"), form.get("_seen"))
        .await;
    data_action("Remove")
        .end(&ctx, &form, deleted.map(|()| Flash::new("Source removed.", "")))
        .await
}

pub async fn set_writable(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    let (name, writable) = form
        .get("allow")
        .map_or((form.text("forbid"), false), |name| (name, true));
    let headline = if writable {
        "Tools may now change its rows."
    } else {
        "It is read-only now."
    };
    let done = ctx
        .services()
        .sources
        .set_writable(&ctx.actor, name, writable, form.get("_seen"))
        .await;
    data_action("Change")
        .end(
            &ctx,
            &form,
            done.map(|warnings| Flash {
                warnings,
                ..Flash::new(headline, "")
            }),
        )
        .await
}

pub async fn withdraw(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    let (source, ids) = (
        form.text("source"),
        Vec::from_iter(form.list("item").filter_map(|id| id.parse().ok())),
    );
    let flash = ctx
        .services()
        .sources
        .withdraw(&ctx.actor, source, &ids)
        .await
        .map(|(left, mut warnings)| {
            let labels = Vec::from_iter(left.iter().take(MAX_NAMED_ITEMS).map(ListedItem::label)).join(", ");
            warnings.extend((!left.is_empty()).then(|| format!("Other items still read {source}, such as: {labels}.")));
            Flash {
                warnings,
                ..Flash::new("Withdrawn.", "A developer can bring it back from the trash.")
            }
        });
    data_action("Withdraw").end(&ctx, &form, flash).await
}
