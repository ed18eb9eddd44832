//! The page that a citation opens. It shows a published document, prompt or row, with the cited passage marked.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use super::content::{self, ContentView};
use crate::{
    handler::{Page, reading_path},
    model::{auth::rights::Role, item::kind::Kind, search::fragment::Fragment, skill::front_matter},
    protocol::{Contents, Payload, RpcError},
    web::{CurrentWorkspace, Layout, PageResult, Section, page},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Citation {
    id: String,
}

#[derive(Template)]
#[template(path = "items/read.html")]
struct ReadPage {
    layout: Layout,
    page: Page,
    content: ContentView,
    /// The label and the path of a link to the item's own page.
    item: Option<(&'static str, String)>,
    suggest: Option<String>,
}

#[derive(Template)]
#[template(path = "items/read_failed.html")]
struct FailedPage {
    layout: Layout,
    why: String,
}

impl ReadPage {
    fn path_at(&self, fragment: &Fragment) -> String {
        reading_path(&format!("{}{fragment}", self.page.uri))
    }

    fn path_of_page(&self, number: usize) -> String {
        self.path_at(&Fragment {
            page: Some(number),
            ..Fragment::default()
        })
    }
}

fn content_of(page: &Page) -> ContentView {
    let contents = |payload| Contents {
        uri: String::new(),
        mime_type: page.media_type.clone(),
        payload,
    };
    if let Some(blob) = &page.blob {
        return ContentView::of_contents(&contents(Payload::Blob(blob.clone())));
    }
    if page.media_type.starts_with("text/markdown") {
        // As Markdown, front matter would be drawn as one long heading.
        if let Some((_, instructions)) = front_matter::split(&page.text)
            .filter(|_| matches!(page.item, Some((Kind::Skill, _))) && page.passage.is_none())
        {
            return ContentView::Html(content::markdown(instructions, 0..0));
        }
        let header = page.table_header.as_deref().unwrap_or_default();
        let passage = page
            .passage
            .as_ref()
            .map(|passage| header.len() + passage.start..header.len() + passage.end);
        return ContentView::Html(content::markdown(
            &format!("{header}{}", page.text),
            passage.unwrap_or_default(),
        ));
    }
    match (&page.passage, page.item) {
        (Some(passage), _) => {
            let parts = [0..passage.start, passage.clone(), passage.end..page.text.len()];
            ContentView::Marked(parts.map(|range| page.text[range].to_owned()))
        }
        (None, Some((Kind::Table | Kind::Template, _))) => ContentView::of_row(&page.text),
        (None, _) => ContentView::text(&page.text),
    }
}

pub async fn show(ctx: CurrentWorkspace, Query(Citation { id }): Query<Citation>) -> PageResult {
    let found = match ctx.services().items.read_citation(&ctx.actor, &id).await? {
        Ok(found) => found,
        Err(error) => {
            let (status, why) = match error {
                RpcError::NotFound(_) => (
                    StatusCode::NOT_FOUND,
                    "It is no longer published, or you have no access to it.".to_owned(),
                ),
                RpcError::InvalidParams(why) => (StatusCode::NOT_FOUND, why),
                other => (StatusCode::SERVICE_UNAVAILABLE, other.to_string()),
            };
            let layout = ctx.layout(Section::Search, "This cannot be shown").await?;
            return page(status, &FailedPage { layout, why });
        }
    };
    let item = found.item.map(|(kind, id)| {
        if found.is_followed {
            return ("Details", format!("/library/{id}"));
        }
        let label = match kind {
            Kind::Table => "Open the table",
            Kind::Prompt | Kind::Resource | Kind::Skill if ctx.is(Role::Editor) => "Edit",
            Kind::Prompt | Kind::Resource | Kind::Template | Kind::Tool | Kind::Skill => "Details",
        };
        (label, format!("/{}/{id}", kind.plural()))
    });
    let suggested = found.item.filter(|_| found.takes_suggestions && !ctx.is(Role::Editor));
    let suggest = suggested.map(|(kind, id)| format!("/{}/{id}/suggest", kind.plural()));
    let section = found.item.map_or(Section::Search, |(kind, _)| Section::of(kind));
    let layout = ctx.layout(section, &found.title).await?;
    page(
        StatusCode::OK,
        &ReadPage {
            layout,
            content: content_of(&found),
            page: found,
            item,
            suggest,
        },
    )
}
