//! The pages that list, filter and reorder items.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use crate::{
    admin::{
        item_path::ItemPath,
        words::{self, AddedBy, KindWords},
    },
    model::{auth::rights::Role, item::kind::Kind},
    service::{ItemPage, ListFilter, Move, PAGE_SIZE, StateFilter},
    web::{CurrentWorkspace, FieldView, FormData, Layout, PageResult, Section, page},
};
use crate::{model::text::folding, service::LibraryItem};

const MAX_FOLLOWED: usize = 500;

/// The query string of a list. The list's forms post to URLs with the same query, and so return to the same view.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ListQuery {
    q: String,
    folder: String,
    collection: String,
    state: String,
    trash: bool,
    page: usize,
}

impl ListQuery {
    pub fn filter(&self) -> ListFilter {
        let state = match self.state.as_str() {
            "published" => Some(StateFilter::Published),
            "draft" => Some(StateFilter::Draft),
            "waiting" => Some(StateFilter::Waiting),
            _ => None,
        };
        ListFilter {
            words: self.q.clone(),
            folder: self.folder.clone(),
            collection: self.collection.clone(),
            state,
            trash: self.trash,
        }
    }

    /// A library's item is published, and is in no folder of the follower's.
    fn shows(&self, listed: &LibraryItem) -> bool {
        let about = listed.about();
        let text = folding::searchable(&format!(
            "{} {} {}",
            listed.label(),
            about.name,
            about.description.as_deref().unwrap_or_default()
        ));
        !self.trash
            && self.folder.is_empty()
            && ["", "published"].contains(&self.state.as_str())
            && (self.collection.is_empty() || listed.collections().contains(&self.collection))
            && self
                .q
                .split_whitespace()
                .all(|word| text.contains(&folding::searchable(word)))
    }

    fn is_filtered(&self) -> bool {
        [&self.q, &self.folder, &self.collection, &self.state]
            .iter()
            .any(|text| !text.is_empty())
    }

    fn query_at(&self, page: usize) -> String {
        let (page, trash) = (
            if page > 0 { page.to_string() } else { String::new() },
            if self.trash { "true" } else { "" },
        );
        let pairs = [
            ("q", self.q.as_str()),
            ("folder", &self.folder),
            ("collection", &self.collection),
            ("state", &self.state),
            ("trash", trash),
            ("page", &page),
        ];
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        let query = query
            .extend_pairs(pairs.into_iter().filter(|(_, value)| !value.is_empty()))
            .finish();
        if query.is_empty() { query } else { format!("?{query}") }
    }

    pub fn query(&self) -> String {
        self.query_at(self.page)
    }
}

#[derive(Template)]
#[template(path = "items/list.html")]
struct ListPage {
    layout: Layout,
    kind: Kind,
    words: &'static KindWords,
    listed: ItemPage,
    view: ListQuery,
    tabs: Vec<(Kind, &'static str)>,
    filters: Vec<FieldView>,
    role: Role,
    needs_review: bool,
    upload_limit: usize,
    /// For tools, an estimate of the tokens that their list costs a model.
    tokens: Option<usize>,
    /// The libraries' items that fit the view. They follow the last page of the workspace's own.
    followed: Vec<LibraryItem>,
}

impl ListPage {
    fn shown_by_library(&self) -> impl Iterator<Item = &[LibraryItem]> {
        self.followed[..self.followed.len().min(MAX_FOLLOWED)].chunk_by(|one, other| one.library == other.library)
    }
}

/// Builds a filter's drop-down list, or returns `None` if there is nothing to choose from.
fn filter(name: &str, label: &str, chosen: &str, any: &str, options: Vec<(&str, &str)>) -> Option<FieldView> {
    let is_unlisted = !chosen.is_empty() && options.iter().all(|(value, _)| *value != chosen);
    let unlisted = if is_unlisted { Some((chosen, chosen)) } else { None };
    let all: Vec<_> = [("", any)].into_iter().chain(options).chain(unlisted).collect();
    (all.len() > 1).then(|| FieldView::new(name, label, chosen).options(all))
}

pub async fn show(ctx: CurrentWorkspace, path: ItemPath, Query(view): Query<ListQuery>) -> PageResult {
    let (services, actor, words) = (ctx.services(), &ctx.actor, words::of(path.kind));
    let listed = services
        .items
        .list_items(actor, path.kind, &view.filter(), view.page)
        .await?;
    fn as_options(names: &[String]) -> Vec<(&str, &str)> {
        names.iter().map(|name| (name.as_str(), name.as_str())).collect()
    }
    let mut states = vec![("published", "Published"), ("draft", "Drafts")];
    if actor.workspace.settings.review {
        states.push(("waiting", "Waiting for review"));
    }
    let filters = [
        filter(
            "folder",
            "Folder",
            &view.folder,
            "All folders",
            as_options(&listed.folders),
        ),
        filter(
            "collection",
            "Collection",
            &view.collection,
            "All collections",
            as_options(&listed.collections),
        ),
        if ctx.is(Role::Editor) {
            filter("state", "State", &view.state, "Any state", states)
        } else {
            None
        },
    ];
    let counts_tokens = words.costs_tokens && ctx.is(Role::Developer) && listed.total > 0;
    let is_last_page = (listed.page + 1) * PAGE_SIZE >= listed.total;
    let mut followed = if is_last_page {
        services.items.library_items(actor, Some(path.kind)).await?
    } else {
        Vec::new()
    };
    followed.retain(|one| view.shows(one));
    let list = ListPage {
        followed,
        layout: ctx.layout(Section::of(path.kind), words.heading).await?,
        kind: path.kind,
        words,
        tabs: words::tabs(path.kind),
        filters: filters.into_iter().flatten().collect(),
        view: ListQuery {
            page: listed.page,
            ..view
        },
        listed,
        role: actor.role,
        needs_review: actor.needs_review(),
        upload_limit: services.limits.max_upload_bytes,
        tokens: if counts_tokens {
            Some(services.items.tool_list_tokens(actor).await?)
        } else {
            None
        },
    };
    page(StatusCode::OK, &list)
}

pub async fn move_item(
    ctx: CurrentWorkspace,
    path: ItemPath,
    Query(view): Query<ListQuery>,
    form: FormData,
) -> PageResult {
    let to = match (form.number("to"), form.text("to")) {
        (Some(other), _) => Move::To(other),
        (None, "up") => Move::Up,
        (None, "top") => Move::Top,
        (None, _) => Move::Down,
    };
    let position = ctx
        .services()
        .items
        .move_item(&ctx.actor, path.kind, path.item_id()?, to, &view.filter())
        .await?;
    // The URL fragment returns the keyboard focus to the pressed button, on whichever page the item is now.
    let button = if matches!(to, Move::Up | Move::Top) {
        "up"
    } else {
        "down"
    };
    ctx.go(&format!(
        "{}{}#{button}-{}",
        path.list(),
        view.query_at(position / PAGE_SIZE),
        path.item_id()?
    ))
}
