//! The handlers that show and save the editor, for every kind of item.

mod answer;
mod compare;
mod composer;
mod examples;
pub mod file;
mod form_json;
mod json;
mod layouts;
mod merge;
mod page;
mod parameters;
mod preview;
mod skill;
mod skill_diff;
mod skill_rows;
mod skill_upload;
mod start;
mod state;
mod table;
mod table_layout;

use axum::extract::Query;

use self::{
    form_json::Editor,
    merge::{FieldChange, merge},
    page::{EditorNotice, render, render_live, render_read_only},
    start::NewItemQuery,
    state::EditorState,
};
use crate::{
    admin::{
        evaluation::{self, stream},
        item_path::ItemPath,
        words,
    },
    formats::Document,
    model::{
        item::{
            definition::{About, Definition},
            lifecycle::Effect,
        },
        validation::{ValidationError, require},
    },
    service::{Intent, SaveRequest, Saved, ServiceError, fingerprint},
    web::{CurrentWorkspace, Flash, FormData, PageError, PageResult, UploadedFile},
};

pub use self::{compare::differences, skill_diff::runs_commands};
pub async fn show(ctx: CurrentWorkspace, path: ItemPath, Query(start): Query<NewItemQuery>) -> PageResult {
    let editing = match EditorState::open(&ctx, path, start.clone(), &FormData::default()).await {
        Err(_)
            if path.id.is_none()
                && let Some(elsewhere) = start.page_in_its_place(&ctx, path.kind).await =>
        {
            return ctx.go(&elsewhere);
        }
        opened => opened?,
    };
    match (ctx.actor.require(editing.editor.least_role()), &editing.opened) {
        (Ok(()), _) => render(&ctx, &editing, &FormData::default(), EditorNotice::None).await,
        (Err(_), Some(open)) => render_read_only(&ctx, open).await,
        (Err(error), None) => Err(error.into()),
    }
}

pub async fn submit(
    ctx: CurrentWorkspace,
    path: ItemPath,
    Query(start): Query<NewItemQuery>,
    mut form: FormData,
) -> PageResult {
    let mut editing = match EditorState::resume(&ctx, path, start.clone(), &form).await {
        Err(error)
            if path.id.is_none()
                && let Some(elsewhere) = start.page_in_its_place(&ctx, path.kind).await =>
        {
            return ctx
                .done(Flash::failure(PageError::from(error).message), &elsewhere)
                .await;
        }
        resumed => resumed?,
    };
    if form.is_resumed() {
        form.take("action");
        return render(&ctx, &editing, &form, EditorNotice::Resumed).await;
    }
    if stream::is_wanted(&form) && editing.editor == Editor::Prompt {
        return Ok(answer::stream(ctx, editing));
    }
    if form.is_on("_live") {
        return render_live(&ctx, &editing, &form).await;
    }
    let notes = match act_on_examples(&ctx, &mut editing, &mut form).await {
        Ok(notes) => notes,
        Err(problem) => return render(&ctx, &editing, &form, EditorNotice::Problem(problem)).await,
    };
    let (layout, action) = (editing.editor.layout(), form.text("action"));
    if !["draft", "publish", "compare"].contains(&action) {
        editing.entered.rearrange(layout, action);
        composer::act(&mut editing.entered, action);
        skill::act(&mut editing.entered, action);
        if let Some(choices) = &editing.table {
            table::act(&mut editing.entered, choices, action);
        }
        editing.sync();
        return render(&ctx, &editing, &form, EditorNotice::Rearranged(notes)).await;
    }
    editing.entered.drop_blank_rows(layout);
    // A file saves a draft as soon as it is dropped, which may be before the skill has a name.
    if editing.editor == Editor::Skill && !form.files.is_empty() {
        skill::name_if_unnamed(&mut editing.entered);
    }
    let notice = match save(&ctx, &mut editing, &form).await {
        Ok(Ok(saved)) => {
            let (path, mut flash) = (ItemPath::from(&saved.item), flash_of(saved));
            flash.warnings.extend(notes);
            if action != "compare" {
                return ctx.done(flash, &path.editor()).await;
            }
            flash.warnings.extend(evaluation::compare::start(&ctx, path).await?);
            return ctx.done(flash, &format!("{}/compare", path.editor())).await;
        }
        Ok(Err(notice)) => notice,
        Err(ServiceError::Unconfirmed(concerns)) => EditorNotice::Unconfirmed(concerns),
        Err(ServiceError::Invalid(problem)) => EditorNotice::Problem(editing.editor.place(problem)),
        // Show any other error in the form too, so that what was typed stays on the screen.
        Err(other) => EditorNotice::Problem(ValidationError::new("", PageError::from(other).message)),
    };
    render(&ctx, &editing, &form, notice).await
}

/// Applies an action that concerns a prompt's examples, and returns notes on how pasted rows were read.
async fn act_on_examples(
    ctx: &CurrentWorkspace,
    editing: &mut EditorState,
    form: &mut FormData,
) -> Result<Vec<String>, ValidationError> {
    let (layout, action, mut notes) = (editing.editor.layout(), form.text("action").to_owned(), Vec::new());
    if editing.editor != Editor::Prompt {
        return Ok(notes);
    }
    // Rows that were pasted and not yet added would be lost by a save.
    let is_saving = ["draft", "publish", "compare"].contains(&action.as_str());
    if action == "example:paste" || (is_saving && form.filled(examples::PASTED).is_some()) {
        notes = examples::add_pasted(ctx, &mut editing.entered, layout, form.text(examples::PASTED)).await?;
        form.take(examples::PASTED);
    }
    if action == "example:add" || (action == "compare" && editing.entered.rows("examples").is_empty()) {
        examples::add_samples(&mut editing.entered, layout, &editing.samples)?;
    }
    if let Some(samples) = examples::samples_of(&editing.entered, &action) {
        editing.samples = samples;
    }
    Ok(notes)
}

/// Returns the form's definition with the content of the uploaded files, if any, and a warning about them.
async fn with_file(
    ctx: &CurrentWorkspace,
    editing: &EditorState,
    uploads: &[UploadedFile],
) -> Result<(Definition, Option<String>), ServiceError> {
    if editing.editor == Editor::Skill {
        let mut definition = editing.definition(ctx, None).await?;
        let warning = definition
            .skill_mut()
            .map(|skill| skill_upload::add(skill, uploads))
            .transpose()?;
        return Ok((definition, warning.flatten()));
    }
    let upload = uploads.first().filter(|_| editing.editor.takes_files());
    let Some(upload) = upload else {
        return Ok((editing.definition(ctx, None).await?, None));
    };
    let advice =
        "the file would replace text that is not saved. Save the draft or clear the text, then choose the file again";
    require(!editing.has_unsaved_text(), "file", advice)?;
    let read = Document::read(
        &upload.name,
        &upload.bytes,
        None,
        ctx.actor.party(),
        &ctx.services().limits,
    )
    .await;
    let mut document = read.map_err(|error| error.within("file"))?;
    let warning = document.warning.take();
    Ok((editing.definition(ctx, Some(document)).await?, warning))
}

/// Saves the form, merged with any changes that others have made since it was opened. The inner error is a version
/// conflict that the person must look at first.
async fn save(
    ctx: &CurrentWorkspace,
    editing: &mut EditorState,
    form: &FormData,
) -> Result<Result<Saved, EditorNotice>, ServiceError> {
    let (services, actor, publishes) = (ctx.services(), &ctx.actor, form.text("action") == "publish");
    let (mut definition, warning) = with_file(ctx, editing, &form.files).await?;
    let (mut warnings, mut replaces) = (Vec::from_iter(warning), None);
    if let Some(opened) = &editing.opened {
        let (item, original) = (&opened.item, &opened.definition);
        replaces = Some((item.id, item.latest_id()));
        let has_newer_version = item.latest_id() != Some(opened.version.id);
        if item.trashed_at.is_none() && (has_newer_version || item.folder != original.about.folder) {
            let theirs = services
                .items
                .open_item(actor, item.kind, item.id, item.latest_id())
                .await?;
            let only_moved = Definition {
                about: About {
                    folder: definition.about.folder.clone(),
                    ..original.about.clone()
                },
                ..original.clone()
            };
            let untouched = if definition == only_moved {
                original.clone()
            } else {
                editing.untouched(ctx).await?
            };
            // If the opened draft has been discarded, skip the merge and report a conflict, so that no part of that
            // draft is saved unseen.
            let was_discarded = theirs.version.id < opened.version.id;
            let (merged, has_conflict) = if was_discarded {
                (definition.clone(), true)
            } else {
                merge(
                    FieldChange(&untouched, &definition),
                    FieldChange(original, &theirs.definition),
                )?
            };
            // Nobody publishes another person's draft without having seen it.
            let takes_their_draft = publishes && has_newer_version && item.draft_id.is_some();
            let (author, told) = (theirs.version.author, fingerprint(&(theirs.version.id, &item.folder)));
            let author = if has_newer_version && !was_discarded {
                author
            } else {
                "Someone".to_owned()
            };
            if (has_conflict || takes_their_draft) && editing.told != told {
                // Without a conflict, the diff shows what the other person has added.
                let sides = if has_conflict {
                    (theirs.definition, merged)
                } else {
                    (merged, definition)
                };
                let differences = differences(ctx, Some(sides.0), sides.1)
                    .await
                    .map_err(|error| ValidationError::new("", error.message))?;
                editing.told = told;
                return Ok(Err(EditorNotice::VersionConflict {
                    author,
                    differences,
                    has_conflict,
                }));
            }
            if merged != definition {
                warnings.push(format!(
                    "{author} changed other parts of this while you were writing. Those changes are kept."
                ));
            }
            definition = merged;
        }
    }
    let intent = if publishes { Intent::Publish } else { Intent::Unfinished };
    let saved = services
        .items
        .save(
            actor,
            SaveRequest {
                replaces,
                definition,
                intent,
                note: form.filled("note").map(str::to_owned),
            },
        )
        .await?;
    warnings.extend(saved.warnings);
    Ok(Ok(Saved { warnings, ..saved }))
}

/// Builds the message that tells the person what a save did.
pub fn flash_of(saved: Saved) -> Flash {
    let (headline, detail) = match saved.effect {
        Effect::Published => ("Published.", words::APPS_ARE_TOLD),
        Effect::Submitted => ("Submitted.", "Apps get it once another person has approved it."),
        Effect::Drafted => ("Draft saved.", "Apps do not get it until it is published."),
        Effect::Reverted => ("Saved.", "It says what is published again, so there is no draft."),
        Effect::Filed => ("Moved.", "Nothing else had changed."),
        Effect::Unchanged => ("Nothing had changed.", ""),
    };
    Flash {
        warnings: saved.warnings,
        ..Flash::new(headline, detail)
    }
}
