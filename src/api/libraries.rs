//! The API handlers for following libraries, and for a follower's choices about their items.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    bodies::{ApiResult, Created, Json, Nothing, Page, Paging, Tagged},
    context::ApiContext,
};
use crate::{
    model::{
        item::kind::Kind,
        validation::quote,
        workspace::follow::{FollowTerms, LibraryChoice},
    },
    service::{self, ItemUptake, ServiceError, Standing, follow_tag},
    store::Follow,
};

#[derive(Serialize, JsonSchema)]
pub struct Following {
    /// The library, or in a library's list the follower.
    name: String,
    #[serde(flatten)]
    terms: FollowTerms,
    /// After a change: what the follower will not get, and what will not work for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LibraryItem {
    id: i64,
    library: String,
    kind: Kind,
    name: String,
    /// The number of its published version.
    version: i64,
    locked: bool,
    standing: Standing,
    /// The collections that the library has put it in.
    library_collections: BTreeSet<String>,
    choice: LibraryChoice,
    /// The id of the follower's own copy.
    copy: Option<i64>,
    /// The library has published another version since the copy was made or last compared.
    changed_since_copy: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl From<Follow> for Following {
    fn from(Follow { name, terms, .. }: Follow) -> Self {
        Self {
            name,
            terms,
            warnings: Vec::new(),
        }
    }
}

impl From<service::LibraryItem> for LibraryItem {
    fn from(listed: service::LibraryItem) -> Self {
        Self {
            id: listed.id(),
            kind: listed.kind(),
            name: listed.about().name.clone(),
            version: listed.version().1,
            locked: listed.about().locked,
            library_collections: listed.about().collections.iter().cloned().collect(),
            copy: listed.adaptation.map(|copy| copy.copy_id),
            changed_since_copy: listed.has_changed_since_copy(),
            warnings: Vec::from_iter(listed.defect),
            standing: listed.standing,
            library: listed.library,
            choice: listed.choice,
        }
    }
}

pub async fn list_libraries(call: ApiContext, paging: Paging, _: Nothing) -> ApiResult<Json<Page<Following>>> {
    paging.page(
        call.workspaces.libraries(&call.within().await?).await?,
        |follow| follow.id,
        Following::from,
    )
}

pub async fn list_followers(call: ApiContext, paging: Paging, _: Nothing) -> ApiResult<Json<Page<Following>>> {
    paging.page(
        call.workspaces.followers(&call.within().await?).await?,
        |follow| follow.id,
        Following::from,
    )
}

pub async fn get_library(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Tagged<Following>> {
    let (follows, name) = (
        call.workspaces.libraries(&call.within().await?).await?,
        call.part("name"),
    );
    let found = follows.into_iter().find(|follow| follow.name == name);
    let follow = found.ok_or_else(|| ServiceError::NotFound(format!("followed library {}", quote(name))))?;
    let tag = follow_tag(Some(&follow.terms));
    Ok(Tagged(follow.into(), tag))
}

pub async fn follow(call: ApiContext, _: Nothing, Json(terms): Json<FollowTerms>) -> ApiResult<Tagged<Following>> {
    let name = call.part("name").to_owned();
    let warnings = call
        .workspaces
        .follow(&call.within().await?, &name, &terms, call.etag())
        .await?;
    let tag = follow_tag(Some(&terms));
    Ok(Tagged(Following { name, terms, warnings }, tag))
}

pub async fn unfollow(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Nothing> {
    call.workspaces
        .unfollow(&call.within().await?, call.part("name"), call.etag())
        .await?;
    Ok(Nothing {})
}

pub async fn list_library_items(call: ApiContext, paging: Paging, _: Nothing) -> ApiResult<Json<Page<LibraryItem>>> {
    paging.page(
        call.items.library_items(&call.within().await?, None).await?,
        |listed| listed.id(),
        LibraryItem::from,
    )
}

pub async fn get_library_item(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Tagged<LibraryItem>> {
    let listed = call
        .items
        .library_item(&call.within().await?, call.number("id")?)
        .await?;
    let tag = listed.etag();
    Ok(Tagged(listed.into(), tag))
}

pub async fn choose(call: ApiContext, _: Nothing, Json(choice): Json<LibraryChoice>) -> ApiResult<Tagged<LibraryItem>> {
    let warnings = call
        .items
        .choose(&call.within().await?, call.number("id")?, choice, call.etag())
        .await?;
    let mut chosen = get_library_item(call, Nothing {}, Nothing {}).await?;
    chosen.0.warnings.extend(warnings);
    Ok(chosen)
}

pub async fn copy_library_item(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Created<LibraryItem>> {
    call.items.adapt(&call.within().await?, call.number("id")?).await?;
    Ok(Created(get_library_item(call, Nothing {}, Nothing {}).await?.0))
}

pub async fn count_followers(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Json<ItemUptake>> {
    let (within, item, _) = call.item().await?;
    Ok(Json(call.items.uptake(&within, &item).await?.unwrap_or_default()))
}
