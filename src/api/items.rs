//! The API handlers for items and their versions, review, order and trash.

use std::collections::{BTreeSet, HashMap};
use std::{borrow::Cow, cmp::Reverse};

use axum::body::Bytes;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    bodies::{ApiResult, Input, Json, Nothing, Page, Paging, Tagged, Zip, json_content, parse},
    context::ApiContext,
    error::ApiError,
};

use crate::{
    auth::WorkspaceActor,
    model::{
        item::{definition, kind::Kind, lifecycle::Effect, review::Review},
        limits::Limits,
        reason::Reason,
        skill,
        validation::require,
    },
    service::{
        BulkAction, Intent, ItemChange, ListedItem, Precondition, RestoreOptions, Saved, ServiceError, fingerprint,
    },
    store::{self, ItemRecord},
};

/// An item's definition as JSON, in the format that bundles use.
#[derive(Serialize)]
pub struct Definition(Value);

impl JsonSchema for Definition {
    fn schema_name() -> Cow<'static, str> {
        "Definition".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": Kind::ALL.map(|kind| definition::Definition::schema(kind, generator))})
    }
}

impl Input for Definition {
    fn read(body: Bytes) -> ApiResult<Self> {
        parse(&body).map(Self)
    }

    fn describe(generator: &mut SchemaGenerator) -> Option<Value> {
        Some(json_content::<Self>(generator))
    }

    /// The limit is large enough for a document or a skill in base64.
    fn max_bytes(limits: &Limits) -> usize {
        limits
            .max_resource_bytes
            .max(skill::MAX_BYTES)
            .saturating_mul(2)
            .max(limits.max_request_bytes)
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    id: i64,
    name: String,
    /// The version that clients get.
    published_version: Option<i64>,
    draft_version: Option<i64>,
    review: Review,
    /// The name of the bundle that it came with.
    bundle: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct WholeItem {
    #[serde(flatten)]
    item: Item,
    definition: Definition,
}

#[derive(Serialize, JsonSchema)]
pub struct SavedItem {
    #[serde(flatten)]
    item: Item,
    effect: Effect,
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    /// What routes and `publishedVersion` know it by.
    id: i64,
    /// Counts the item's versions from 1.
    number: i64,
    author: String,
    note: Option<String>,
    created_at: String,
}

#[derive(Serialize, JsonSchema)]
pub struct WholeVersion {
    #[serde(flatten)]
    version: Version,
    definition: Definition,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Saving")]
#[serde(deny_unknown_fields)]
pub struct SaveQuery {
    /// Save a draft instead of publishing.
    #[serde(default)]
    draft: bool,
    /// For the history.
    note: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ArchiveQuery {
    /// By default the published version, or else the draft.
    version: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    approve: bool,
    /// What should change. It is needed to send a draft back.
    #[serde(default)]
    comment: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    names: Vec<String>,
}

impl From<ItemRecord> for Item {
    fn from(
        ItemRecord {
            id,
            name,
            published_id,
            draft_id,
            review,
            bundle,
            ..
        }: ItemRecord,
    ) -> Self {
        Self {
            id,
            name,
            published_version: published_id,
            draft_version: draft_id,
            review,
            bundle,
        }
    }
}

impl From<store::Version> for Version {
    fn from(version: store::Version) -> Self {
        let store::Version {
            id,
            number,
            author,
            note,
            created_at,
            ..
        } = version;
        Self {
            id,
            number,
            author,
            note,
            created_at: created_at.iso(),
        }
    }
}

fn tagged<T>(item: ItemRecord, view: impl FnOnce(Item) -> T) -> Tagged<T> {
    let tag = Precondition::tag_of(&item);
    Tagged(view(item.into()), tag)
}

fn saved(Saved { item, effect, warnings }: Saved) -> Tagged<SavedItem> {
    tagged(item, |item| SavedItem { item, effect, warnings })
}

impl ApiContext {
    fn precondition(&self) -> Precondition<'_> {
        Precondition(self.etag())
    }

    fn need_if_match(&self) -> ApiResult<()> {
        let why = "send If-Match with the item's ETag, or with * to go ahead whatever it holds";
        self.if_match()
            .map(drop)
            .ok_or_else(|| ApiError::new(Reason::IfMatchNeeded, why))
    }

    /// Returns the actor, the item that the path names and the id of its newest version, after checking `If-Match`.
    pub(super) async fn item(&self) -> ApiResult<(WorkspaceActor, ItemRecord, i64)> {
        let within = self.within().await?;
        let item = self.items.find_item(&within, self.kind()?, self.part("name")).await?;
        let item = item.ok_or_else(|| ServiceError::NotFound("such item".to_owned()))?;
        let newest = self.precondition().newest_of(&item)?;
        Ok((within, item, newest))
    }

    async fn list(&self, paging: &Paging, trash: bool) -> ApiResult<Json<Page<Item>>> {
        let items = self.items.items_of(&self.within().await?, self.kind()?, trash).await?;
        paging.page(
            items,
            |listed: &ListedItem| (listed.item().position, listed.item().id),
            |listed| listed.item().clone().into(),
        )
    }
}

pub async fn list_items(call: ApiContext, paging: Paging, _: Nothing) -> ApiResult<Json<Page<Item>>> {
    call.list(&paging, false).await
}

pub async fn list_trash(call: ApiContext, paging: Paging, _: Nothing) -> ApiResult<Json<Page<Item>>> {
    call.list(&paging, true).await
}

pub async fn get_item(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Tagged<WholeItem>> {
    let (within, item, _) = call.item().await?;
    let open = call.items.read_item(&within, &item, None).await?;
    Ok(tagged(open.item, |item| WholeItem {
        item,
        definition: Definition(open.definition.to_value()),
    }))
}

pub async fn get_archive(call: ApiContext, ArchiveQuery { version }: ArchiveQuery, _: Nothing) -> ApiResult<Zip> {
    let (within, item, newest) = call.item().await?;
    let version = version.or(item.published_id).unwrap_or(newest);
    let open = call.items.open_item(&within, item.kind, item.id, Some(version)).await?;
    Ok(Zip(call.items.skill_archive(&within, open.definition).await?))
}

/// The SHA-256 of each file of a folder, in URL-safe base64 without padding, by its path.
#[derive(Deserialize, JsonSchema)]
pub struct FileHashes(HashMap<String, String>);

pub async fn known_files(
    call: ApiContext,
    _: Nothing,
    Json(hashes): Json<FileHashes>,
) -> ApiResult<Json<BTreeSet<String>>> {
    let (within, item, _) = call.item().await?;
    require(item.kind == Kind::Skill, "", "only a skill has files")?;
    Ok(Json(
        call.items
            .known_to_skill(&within, &item.name, &hashes.0)
            .await?
            .into_iter()
            .collect(),
    ))
}

pub async fn put_item(
    call: ApiContext,
    SaveQuery { draft, note }: SaveQuery,
    Definition(mut value): Definition,
) -> ApiResult<Tagged<SavedItem>> {
    let (within, kind) = (call.within().await?, call.kind()?);
    if let Some(fields) = value.as_object_mut() {
        fields.entry("name").or_insert(call.part("name").into());
    }
    let definition = definition::Definition::from_value(kind, value)?;
    let existing = call.items.find_item(&within, kind, call.part("name")).await?;
    match existing {
        Some(_) => call.need_if_match()?,
        None if call.etag().is_some() => return Err(ServiceError::PreconditionFailed.into()),
        None => require(
            definition.name() == call.part("name"),
            "name",
            "a new item has the name in its path",
        )?,
    }
    let change = ItemChange {
        definition,
        intent: if draft { Intent::Draft } else { Intent::Publish },
        note,
    };
    let retry = (existing.is_none() && call.if_match().is_some()).then(|| change.clone());
    let first = call
        .items
        .put_item(
            &within,
            existing.as_ref().map(|item| (item, call.precondition())),
            change,
        )
        .await;
    // `If-Match: *` also matches an item that another request has created meanwhile, so retry as a replacement.
    if let (Err(ServiceError::Invalid(_)), Some(change)) = (&first, retry)
        && let Some(item) = call.items.find_item(&within, kind, call.part("name")).await?
    {
        return Ok(saved(
            call.items
                .put_item(&within, Some((&item, call.precondition())), change)
                .await?,
        ));
    }
    Ok(saved(first?))
}

pub async fn trash_item(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Nothing> {
    let (within, item, _) = call.item().await?;
    call.items.trash_if_match(&within, item.id, call.precondition()).await?;
    Ok(Nothing {})
}

pub async fn untrash_item(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Tagged<SavedItem>> {
    let (within, items) = (call.within().await?, [(call.number("id")?, None)]);
    Ok(saved(
        call.items
            .apply_bulk(&within, call.kind()?, &items, BulkAction::Untrash)
            .await?
            .only()?,
    ))
}

pub async fn publish_item(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Tagged<SavedItem>> {
    let (within, item, newest) = call.item().await?;
    Ok(saved(
        call.items
            .apply_bulk(&within, item.kind, &[(item.id, Some(newest))], BulkAction::Publish)
            .await?
            .only()?,
    ))
}

pub async fn review_item(call: ApiContext, _: Nothing, Json(verdict): Json<Verdict>) -> ApiResult<Nothing> {
    let (within, item, draft) = call.item().await?;
    call.need_if_match()?;
    match verdict.approve {
        true => drop(call.items.approve(&within, item.id, draft, &verdict.comment).await?),
        false => call.items.send_back(&within, item.id, draft, &verdict.comment).await?,
    }
    Ok(Nothing {})
}

pub async fn discard_draft(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Tagged<Item>> {
    let (within, item, draft) = call.item().await?;
    require(
        item.published_id.is_some(),
        "",
        "this has never been published; delete the item itself",
    )?;
    Ok(tagged(
        call.items.discard_draft(&within, item.id, draft).await?.item,
        |item| item,
    ))
}

pub async fn list_versions(call: ApiContext, paging: Paging, _: Nothing) -> ApiResult<Json<Page<Version>>> {
    let (within, item, _) = call.item().await?;
    let before = paging.after::<Reverse<i64>>()?.map(|id| id.0);
    let versions = call.items.history(&within, &item, before, paging.limit()? + 1).await?;
    paging.page(versions, |version| Reverse(version.id), Version::from)
}

pub async fn get_version(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Json<WholeVersion>> {
    let (within, item, _) = call.item().await?;
    let open = call
        .items
        .read_item(&within, &item, Some(call.number("version")?))
        .await?;
    Ok(Json(WholeVersion {
        version: open.version.into(),
        definition: Definition(open.definition.to_value()),
    }))
}

pub async fn restore_version(call: ApiContext, options: RestoreOptions, _: Nothing) -> ApiResult<Tagged<SavedItem>> {
    let (within, item, newest) = call.item().await?;
    Ok(saved(
        call.items
            .restore_version(&within, (item.id, newest), call.number("version")?, options)
            .await?,
    ))
}

pub async fn get_order(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Tagged<Order>> {
    let names = call.items.order(&call.within().await?, call.kind()?).await?;
    let tag = fingerprint(&names);
    Ok(Tagged(Order { names }, tag))
}

pub async fn put_order(call: ApiContext, _: Nothing, Json(order): Json<Order>) -> ApiResult<Tagged<Order>> {
    call.items
        .set_order(&call.within().await?, call.kind()?, &order.names, call.etag())
        .await?;
    get_order(call, Nothing {}, Nothing {}).await
}
