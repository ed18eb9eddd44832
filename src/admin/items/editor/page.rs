//! Renders an editor: either the whole page, or only the parts that update as the person types.

use askama::Template;
use axum::http::StatusCode;

use super::{
    answer::AnswerPart,
    composer::{self, PICKERS, Picker},
    examples, file,
    form_json::Editor,
    layouts::MESSAGES,
    preview::Preview,
    state::EditorState,
    table,
};
use crate::service::{ItemUptake, LibraryItem};
use crate::{
    admin::{
        item_path::ItemPath,
        items::{
            advice::{self, AdviceView},
            content::ContentView,
            diff::{DiffMark, FieldDiff},
        },
        words::{self, Badge},
    },
    model::{
        auth::rights::Role,
        item::{
            definition::{Body, Definition},
            reference,
            review::Review,
        },
        sql::table::Table,
        validation::ValidationError,
    },
    service::{Attachment, Concerns, ListedSuggestion, MAX_ATTACHMENTS, ModelView, OpenItem, Referrers},
    web::{
        CurrentWorkspace, FieldView, FormData, Layout, PageError, PageResult, Section,
        form::view::{GroupView, PartView, RenderContext},
        page, sentence,
    },
};

/// The reason why the form is being shown again.
pub enum EditorNotice {
    None,
    /// The person pressed a button that does not save, such as one that adds a row. It may have left notes.
    Rearranged(Vec<String>),
    /// The person has signed in again, and the form shows what they had typed.
    Resumed,
    Problem(ValidationError),
    /// Someone else has changed the item since the form was opened.
    VersionConflict {
        author: String,
        differences: Vec<FieldDiff>,
        /// Whether the changes conflict. If not, the other person changed other fields, in a draft that publishing
        /// would include.
        has_conflict: bool,
    },
    /// Saving raises concerns that the person has to accept first.
    Unconfirmed(Concerns),
}

/// The parts of the editor that update as the person types. Both the whole page and the response to the script have
/// them.
struct Live {
    main: Vec<PartView>,
    near_misses: Vec<(String, String)>,
    picker: Option<(&'static Picker, Vec<Attachment>)>,
    preview: Preview,
    /// The controls for each example's values.
    example_values: Vec<Vec<FieldView>>,
    /// The chosen source and its tables. It is `None` if the editor has no SQL or the page has them already.
    tables: Option<(String, Result<Vec<Table>, String>)>,
}

#[derive(Template)]
#[template(path = "items/editor/live.html")]
struct LiveParts<'a> {
    layout: Layout,
    editing: &'a EditorState,
    live: Live,
}

#[derive(Template)]
#[template(path = "items/editor/page.html")]
struct EditorPage<'a> {
    layout: Layout,
    editing: &'a EditorState,
    sent: &'a FormData,
    notice: &'a EditorNotice,
    live: Live,
    state: Option<Badge>,
    advanced: Vec<PartView>,
    open_advanced: bool,
    file: Option<FieldView>,
    current_file: Option<String>,
    upload_limit: usize,
    note: FieldView,
    needs_review: bool,
    users: Referrers,
    /// Why the published version fails, and why the draft would fail, in that order.
    defects: [Option<String>; 2],
    /// The published version's collections, if the draft's are different.
    served_in: Option<String>,
    snippet_tag: Option<String>,
    advice: Vec<AdviceView>,
    ask: Option<String>,
    /// The workspace's model, if this is a prompt.
    model: Option<ModelView>,
    answer: Option<AnswerPart>,
    pasted: FieldView,
    suggestions: Vec<ListedSuggestion>,
    /// The library's item that this one adapts or replaces.
    original: Option<LibraryItem>,
    uptake: Option<ItemUptake>,
}

fn ask_path(open: &OpenItem) -> Option<String> {
    let is_served = open.item.published_id.is_some() && open.item.trashed_at.is_none();
    (is_served && open.definition.table().is_some()).then(|| format!("{}/ask", ItemPath::from(&open.item).editor()))
}

impl Live {
    /// Builds the live parts, and also returns the advanced parts. `is_whole_page` is false for a live update.
    async fn of(
        ctx: &CurrentWorkspace,
        editing: &EditorState,
        sent: &FormData,
        problem: Option<&ValidationError>,
        is_whole_page: bool,
    ) -> Result<(Self, Vec<PartView>), PageError> {
        let (services, actor, action) = (ctx.services(), &ctx.actor, sent.text("action"));
        let sources = if ctx.is(Role::Developer) {
            services.sources.list_sources(actor).await?
        } else {
            Vec::new()
        };
        let names: Vec<String> = sources.iter().map(|source| source.name.clone()).collect();
        let (context, layout) = (
            RenderContext {
                role: actor.role,
                is_library: actor.workspace.is_library,
                sources: &names,
                options: (editing.table.iter())
                    .flat_map(|choices| table::options(&editing.entered, choices))
                    .collect(),
                problem,
            },
            editing.editor.layout(),
        );
        let mut main = editing.entered.view(layout.main, &context);
        if is_whole_page {
            for part in &mut main {
                if let PartView::Group(messages) = part
                    && messages.group.key == MESSAGES.key
                {
                    label_messages(ctx, editing, messages).await?;
                }
            }
        }
        let chosen = editing.entered.text("source");
        let tables = match sources.iter().find(|source| source.name == chosen) {
            _ if !editing.editor.has_sql() || (!is_whole_page && sent.text("_tables_of") == chosen) => None,
            Some(source) => Some(services.sources.source_tables(source).await),
            None => Some(Ok(Vec::new())),
        };
        let picker = match composer::picker(if is_whole_page {
            action.strip_prefix("pick:").unwrap_or_default()
        } else {
            sent.text("_picker")
        }) {
            Some(picker) => Some((
                picker,
                services
                    .items
                    .attachments(actor, picker.what, sent.text("_find"))
                    .await?,
            )),
            None => None,
        };
        let live = Self {
            main,
            near_misses: composer::near_misses(&editing.entered),
            example_values: examples::value_fields(&editing.entered),
            picker,
            preview: Preview::of(
                ctx,
                editing,
                action == "try" || (is_whole_page && editing.table.is_some()),
            )
            .await?,
            tables: tables.map(|tables| (chosen.to_owned(), tables.map_err(|error| error.to_string()))),
        };
        Ok((live, editing.entered.view(layout.advanced, &context)))
    }
}

/// Labels the assistant's messages, and shows each attachment by its name, with its address moved to the row's options.
async fn label_messages(
    ctx: &CurrentWorkspace,
    editing: &EditorState,
    messages: &mut GroupView,
) -> Result<(), PageError> {
    let count = messages.rows.len();
    for (index, (view, row)) in messages
        .rows
        .iter_mut()
        .zip(editing.entered.rows(MESSAGES.key))
        .enumerate()
    {
        let (holds, by_assistant) = (row.text("holds"), row.text("role") == "assistant");
        if holds == "text" {
            if by_assistant {
                let label = if index + 1 == count {
                    "Start of the reply"
                } else {
                    "The assistant's reply"
                };
                for field in &mut view.fields {
                    label.clone_into(&mut field.label);
                    field.rows = 2;
                }
            }
            continue;
        }
        let label = ctx
            .services()
            .items
            .attachment_label(&ctx.actor, row.text("content"))
            .await?;
        let icon = match holds {
            "media" => "image",
            "link" => "link",
            _ => "resource",
        };
        view.attachment = Some((
            icon,
            label.unwrap_or_else(|| "Something that is not published".to_owned()),
        ));
        let address = |field| {
            FieldView {
                label: "Address".to_owned(),
                ..field
            }
            .control("text")
        };
        view.rare.extend(view.fields.drain(..).map(address));
    }
    Ok(())
}

pub async fn render_live(ctx: &CurrentWorkspace, editing: &EditorState, sent: &FormData) -> PageResult {
    let (live, _) = Live::of(ctx, editing, sent, None, false).await?;
    page(
        StatusCode::OK,
        &LiveParts {
            layout: ctx.fragment_layout(),
            editing,
            live,
        },
    )
}

pub async fn render(
    ctx: &CurrentWorkspace,
    editing: &EditorState,
    sent: &FormData,
    notice: EditorNotice,
) -> PageResult {
    let (services, actor) = (ctx.services(), &ctx.actor);
    let problem = if let EditorNotice::Problem(problem) = &notice {
        Some(problem)
    } else {
        None
    };
    let error_in = |fields: &[&str]| {
        problem
            .filter(|problem| fields.contains(&problem.field.as_str()))
            .map(|problem| sentence(&problem.message))
    };
    let (live, advanced) = Live::of(ctx, editing, sent, problem, true).await?;
    let rearranged_here = |part: &PartView| matches!(part, PartView::Group(view) if sent.text("action").split(':').nth(1) == Some(view.group.key));
    let file = editing.editor.takes_files().then(|| FieldView {
        error: error_in(&["file", "blob", "original"]),
        ..FieldView::new(
            "file",
            if editing.opened.is_some() {
                "Replace file"
            } else {
                "Or use a file"
            },
            "",
        )
        .control("file")
        .hint("Drop one here. A Word or PDF file becomes text, for you to check.")
    });
    let noun = if editing.editor == Editor::Report {
        "live report"
    } else {
        words::of(editing.path.kind).one
    };
    let title = editing
        .opened
        .as_ref()
        .map_or_else(|| format!("New {noun}"), |open| open.definition.label().to_owned());
    let id = editing.path.id.unwrap_or(0);
    let listed = services.items.listed_item(actor, editing.path.kind, id).await?;
    let is_prompt = editing.editor == Editor::Prompt;
    let wants_answer = is_prompt && sent.text("action") == "answer";
    let (original, uptake) = match &editing.opened {
        Some(open) => (
            services.items.original_of(actor, &open.item).await?,
            services.items.uptake(actor, &open.item).await?,
        ),
        None => (None, None),
    };
    let editor = EditorPage {
        original,
        uptake,
        model: if is_prompt {
            services.evaluation.model(actor).await?
        } else {
            None
        },
        answer: if wants_answer {
            Some(AnswerPart::of(ctx, editing, &|_| ()).await)
        } else {
            None
        },
        pasted: FieldView::new(examples::PASTED, "Rows from a sheet", sent.text(examples::PASTED))
            .control("textarea")
            .hint(examples::PASTING_HINT)
            .error_from(problem),
        suggestions: services.items.waiting_suggestions(actor, Some(id)).await?,
        layout: ctx.layout(Section::of(editing.path.kind), &title).await?,
        state: editing.opened.as_ref().map(|open| words::state(&open.item, true)),
        open_advanced: advanced.iter().any(|part| part.has_error() || rearranged_here(part)),
        current_file: editing
            .opened
            .as_ref()
            .and_then(|open| file::describe(&open.definition)),
        upload_limit: services.limits.max_upload_bytes,
        note: FieldView {
            error: error_in(&["note"]),
            placeholder: "Note for the history".to_owned(),
            ..FieldView::new("note", "Note for the history", sent.text("note"))
        },
        needs_review: actor.needs_review(),
        snippet_tag: (editing.opened.as_ref())
            .filter(|open| open.item.published_id.is_some() && open.definition.is_text_document())
            .map(|open| reference::snippet_tag(&open.item.name)),
        users: services.items.referrers_of(actor, editing.path.kind, id).await?,
        defects: services.items.defects_of(actor, editing.path.kind, id).await?,
        served_in: listed
            .filter(|listed| listed.coming_collections().is_some())
            .map(|listed| listed.served_in().join(", ")),
        advice: match editing.path.id {
            Some(id) => advice::views(services.items.advice(actor, Some(id)).await?),
            None => Vec::new(),
        },
        ask: editing.opened.as_ref().and_then(ask_path),
        editing,
        sent,
        notice: &notice,
        live,
        advanced,
        file,
    };
    let status = match notice {
        EditorNotice::Problem(_) => StatusCode::UNPROCESSABLE_ENTITY,
        EditorNotice::VersionConflict { .. } | EditorNotice::Unconfirmed(_) => StatusCode::CONFLICT,
        _ => StatusCode::OK,
    };
    page(status, &editor)
}

#[derive(Template)]
#[template(path = "items/read_only.html")]
struct ReadOnlyPage<'a> {
    layout: Layout,
    definition: &'a Definition,
    /// The path of "Ask the table", if the item is a published table.
    ask: Option<String>,
    texts: Vec<&'a str>,
    /// The path at which the item can be downloaded, if it is a skill.
    download: Option<String>,
    suggest: Option<String>,
    current_file: Option<String>,
}

/// Renders an item for a person who may view it but not edit it. The page shows no SQL.
pub async fn render_read_only(ctx: &CurrentWorkspace, open: &OpenItem) -> PageResult {
    let definition = &open.definition;
    let texts = match &definition.body {
        Body::Prompt(prompt) => prompt
            .text
            .iter()
            .chain(prompt.messages.iter().flat_map(|message| &message.text))
            .collect(),
        Body::Skill(skill) => Vec::from_iter(&skill.text),
        _ => Vec::from_iter(definition.document().and_then(|document| document.text.as_ref())),
    };
    let layout = ctx.layout(Section::of(definition.kind()), definition.label()).await?;
    let texts = texts.into_iter().map(String::as_str).collect();
    page(
        StatusCode::OK,
        &ReadOnlyPage {
            layout,
            definition,
            ask: ask_path(open),
            suggest: definition
                .takes_suggestions()
                .then(|| format!("{}/suggest", ItemPath::from(&open.item).editor())),
            texts,
            download: definition
                .skill()
                .map(|_| format!("{}/file", ItemPath::from(&open.item).editor())),
            current_file: file::describe(definition),
        },
    )
}
