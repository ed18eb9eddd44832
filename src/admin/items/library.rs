//! The page of a library's item, where a follower's editors hide it, put it in collections, or copy it to adapt it.

use askama::Template;
use axum::{extract::Path, http::StatusCode};

use super::{
    content::ContentView,
    diff::{DiffMark, FieldDiff},
    editor,
};
use crate::{
    admin::{
        action::ButtonAction,
        item_path::ItemPath,
        words::{self, APPS_ARE_TOLD},
    },
    model::{
        auth::rights::Role,
        item::definition::{Body, Definition},
        workspace::follow::LibraryChoice,
    },
    service::{LibraryItem, ServiceError, Standing},
    web::{CurrentWorkspace, FieldView, Flash, FormData, Layout, PageError, PageResult, Section, page},
};

#[derive(Template)]
#[template(path = "items/library_item.html")]
struct LibraryItemPage {
    layout: Layout,
    listed: LibraryItem,
    content: Vec<ContentView>,
    files: Vec<String>,
    /// What has changed in the original since it was copied. It is `None` unless there is another version.
    changes: Option<Vec<FieldDiff>>,
    collections: FieldView,
    may_choose: bool,
}

fn id_in(Path((_, id)): Path<(String, String)>) -> Result<i64, PageError> {
    id.parse().map_err(|_| PageError::no_such_page())
}

fn content_of(definition: &Definition) -> Vec<ContentView> {
    match &definition.body {
        Body::Prompt(prompt) => {
            let texts = prompt
                .text
                .iter()
                .chain(prompt.messages.iter().flat_map(|message| &message.text));
            texts.map(|text| ContentView::text(text)).collect()
        }
        Body::Skill(skill) => vec![ContentView::of_markdown(skill.instructions())],
        Body::Resource(document) => {
            let is_markdown = document
                .mime_type
                .as_deref()
                .is_none_or(|name| name.starts_with("text/markdown"));
            let view = if is_markdown {
                ContentView::of_markdown
            } else {
                ContentView::text
            };
            document.text.iter().map(|text| view(text)).collect()
        }
        Body::Template(_) | Body::Tool(_) | Body::Table(_) => Vec::new(),
    }
}

pub async fn show(ctx: CurrentWorkspace, path: Path<(String, String)>) -> PageResult {
    let (items, actor) = (&ctx.services().items, &ctx.actor);
    let listed = items.library_item(actor, id_in(path)?).await?;
    let original = items.read_original(actor, &listed).await?;
    let sides = if ctx.is(Role::Editor) {
        items.changes_of_original(actor, &listed).await?
    } else {
        None
    };
    let changes = match sides {
        Some((old, new)) => Some(editor::differences(&ctx, old, new).await?),
        None => None,
    };
    let chosen = Vec::from_iter(listed.choice.collections.iter().cloned()).join(", ");
    let library_item = LibraryItemPage {
        layout: ctx.layout(Section::of(listed.kind()), listed.label()).await?,
        content: original.as_ref().map(content_of).unwrap_or_default(),
        files: original
            .iter()
            .flat_map(Definition::skill)
            .flat_map(|skill| &skill.files)
            .map(|file| file.path.clone())
            .collect(),
        collections: FieldView::new("collections", "Your collections", &chosen)
            .hint("Separated by commas. Members and tokens that are limited to one of these then get it too."),
        may_choose: ctx.is(Role::Editor) && !actor.needs_review() && !listed.about().locked,
        changes,
        listed,
    };
    page(StatusCode::OK, &library_item)
}

pub async fn act(ctx: CurrentWorkspace, path: Path<(String, String)>, form: FormData) -> PageResult {
    let (items, actor, id) = (&ctx.services().items, &ctx.actor, id_in(path)?);
    actor.require(Role::Editor)?;
    let listed = items.library_item(actor, id).await?;
    let choose = async |choice: LibraryChoice, headline: &str| {
        let warnings = items.choose(actor, id, choice, Some(form.text("_seen"))).await?;
        Ok::<_, ServiceError>(Flash {
            warnings,
            ..Flash::new(headline, APPS_ARE_TOLD)
        })
    };
    let before = listed.choice.clone();
    let (verb, result) = match form.text("action") {
        "hide" => (
            "Hide",
            choose(LibraryChoice { hidden: true, ..before }, "Hidden.").await,
        ),
        "show" => (
            "Show",
            choose(
                LibraryChoice {
                    hidden: false,
                    ..before
                },
                "Shown again.",
            )
            .await,
        ),
        "collections" => {
            let choice = LibraryChoice {
                collections: form.list("collections").collect(),
                ..before
            };
            ("Save", choose(choice, "Collections saved.").await)
        }
        "seen" => {
            let noted = items
                .note_original_seen(actor, id, form.number("_seen").unwrap_or(0))
                .await;
            (
                "Go on",
                noted.map(|()| Flash::new("Noted.", "You will be shown only what changes from now on.")),
            )
        }
        "copy" => match items.adapt(actor, id).await {
            Ok(copy) => {
                let flash = Flash::new("Copied as a draft.", "Apps get the library's until you publish yours.");
                return ctx.done(flash, &ItemPath::from(&copy).editor()).await;
            }
            Err(error) => ("Copy", Err(error)),
        },
        _ => return Err(PageError::no_such_page()),
    };
    let action = ButtonAction {
        section: Section::of(listed.kind()),
        verb,
        back: &format!("/library/{id}"),
    };
    action.end(&ctx, &form, result).await
}
