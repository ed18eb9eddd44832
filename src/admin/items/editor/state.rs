//! An editor's state between requests: the item as it was opened, and what has been entered since.

use std::collections::HashMap;

use serde_json::Value;

use super::{examples, file, form_json::Editor, json::remove, skill::load_open_files, start::NewItemQuery, table};
use crate::{
    admin::item_path::ItemPath,
    formats::Document,
    handler::Samples,
    model::{
        auth::rights::Role,
        item::{
            definition::{About, Definition},
            kind::Kind,
        },
        skill,
        sql::engine::Engine,
        text::{names, uri},
        validation::{ValidationError, require},
    },
    service::{OpenItem, ServiceError, TableChoices},
    web::{CurrentWorkspace, FormData, form::entered::FormValues},
};

/// The state of an editor's form, rebuilt for each request. It is not the item's stored draft.
pub struct EditorState {
    pub path: ItemPath,
    pub editor: Editor,
    /// The engine of each source that the person may write SQL for, by the source's name.
    engines: HashMap<String, Engine>,
    /// The version that the form was rendered from, or `None` for a new item.
    pub opened: Option<OpenItem>,
    /// A fingerprint of someone else's changes that this person has been shown, and may therefore save over.
    pub told: String,
    pub entered: FormValues,
    /// The sample values that the person has typed for the preview.
    pub samples: Samples,
    pub start: NewItemQuery,
    /// What a table's editor offers to choose from.
    pub table: Option<TableChoices>,
    /// The JSON document that the form was rendered from. Entered values are applied on top of it.
    pub(super) base: Value,
}

fn derived_name(title: &str, kind: Kind) -> String {
    if kind == Kind::Skill {
        skill::name::from_title(title)
    } else {
        names::from_title_or(title, kind.as_str())
    }
}

/// Asks what a table's form can offer, and adds that to the form's JSON.
async fn table_choices(
    ctx: &CurrentWorkspace,
    opened: Option<&OpenItem>,
    base: &mut Value,
) -> Result<TableChoices, ServiceError> {
    if !ctx.is(Editor::Table.least_role()) {
        return Ok(TableChoices::default());
    }
    let definition = match opened {
        Some(open) => open.definition.clone(),
        None => {
            let mut json = base.clone();
            json["name"] = base["name"].as_str().unwrap_or("copy").into();
            Editor::Table.definition_of(Kind::Table, json)?
        }
    };
    let choices = ctx.services().sources.table_choices(&ctx.actor, &definition).await?;
    table::add_choices(base, &choices);
    Ok(choices)
}

impl EditorState {
    /// Builds the form's initial state. A posted form says which version and folder it was rendered from.
    pub async fn open(
        ctx: &CurrentWorkspace,
        path: ItemPath,
        start: NewItemQuery,
        sent: &FormData,
    ) -> Result<Self, ServiceError> {
        let (opened, (editor, mut base)) = match path.id {
            Some(id) => {
                let mut open = ctx
                    .services()
                    .items
                    .open_item(&ctx.actor, path.kind, id, sent.number("_opened"))
                    .await?;
                if let Some(folder) = sent.get("_folder") {
                    open.definition.about.folder = (!folder.is_empty()).then(|| folder.to_owned());
                }
                let editor = Editor::of(&open.definition);
                let json = editor.json_of(&open.definition);
                (Some(open), (editor, json))
            }
            None => (None, start.json(ctx, path.kind).await?),
        };
        // Until the item is first published, a name or URI that was derived from the title keeps following the title.
        if let Some(OpenItem { definition, .. }) = opened.as_ref().filter(|open| open.item.published_id.is_none()) {
            if definition.address() == Some(&uri::of_document(definition.name())) {
                remove(&mut base, "uri");
            }
            table::free_address(&mut base, definition);
            let derived = definition
                .about
                .title
                .as_deref()
                .map(|title| derived_name(title, path.kind));
            if derived.is_some_and(|derived| names::is_numbered_from(definition.name(), &derived)) {
                remove(&mut base, "name");
            }
        }
        let table = match editor {
            Editor::Table => Some(table_choices(ctx, opened.as_ref(), &mut base).await?),
            _ => None,
        };
        let entered = FormValues::of_json(editor.layout(), &base);
        let has_sources = editor.has_sql() && ctx.is(Role::Developer);
        let sources = if has_sources {
            ctx.services().sources.list_sources(&ctx.actor).await?
        } else {
            Vec::new()
        };
        let engines = sources.into_iter().map(|source| (source.name, source.engine)).collect();
        let told = sent.text("_told").to_owned();
        let mut editing = Self {
            path,
            editor,
            engines,
            told,
            opened,
            entered,
            samples: Samples::new(),
            start,
            table,
            base,
        };
        editing.sync();
        Ok(editing)
    }

    /// Returns false for a table that this person may only describe and narrow.
    pub fn has_all_rights(&self) -> bool {
        self.table.as_ref().is_none_or(|choices| choices.may_widen)
    }

    /// Returns the engine of the chosen source, or SQLite if no known source is chosen.
    pub fn engine(&self) -> Engine {
        self.engines
            .get(self.entered.text("source"))
            .copied()
            .unwrap_or(Engine::Sqlite)
    }

    /// Returns a column's name as SQL must spell it, quoted if necessary.
    pub fn spelling(&self, column: &str) -> String {
        let is_plain = names::check_identifier("", column).is_ok()
            && (!self.engine().dialect().lowercases_names || column == column.to_lowercase());
        if is_plain {
            column.to_owned()
        } else {
            self.engine().dialect().quote(column)
        }
    }

    /// Updates the rows of arguments, variables or parameters to match the names that the entered text uses.
    pub fn sync(&mut self) {
        self.editor.sync(self.engine(), &mut self.entered);
    }

    /// Rebuilds the state from a posted form.
    pub async fn resume(
        ctx: &CurrentWorkspace,
        path: ItemPath,
        start: NewItemQuery,
        form: &FormData,
    ) -> Result<Self, ServiceError> {
        let mut editing = Self::open(ctx, path, start, form).await?;
        ctx.actor.require(editing.editor.least_role())?;
        load_open_files(ctx, form, &mut editing.base).await?;
        editing.entered = FormValues::of_form(editing.editor.layout(), form, &editing.base);
        examples::take_values(&mut editing.entered, form);
        editing.sync();
        let typed = form.under("sample.").filter(|(_, value)| !value.is_empty());
        editing.samples = typed
            .map(|(name, value)| (name.to_owned(), value.replace("\r\n", "\n")))
            .collect();
        Ok(editing)
    }

    /// Builds a definition for the preview, with stand-ins for a missing name or URI. Returns `None` while the form has
    /// no content.
    pub fn tentative(&self) -> Result<Option<Definition>, ValidationError> {
        let mut entered = self.entered.clone();
        // A mistake in an example must not stop the preview.
        entered.groups.remove("examples");
        entered.drop_blank_rows(self.editor.layout());
        let mut json = entered.apply(self.editor.layout(), &self.base)?;
        remove(&mut json, "original");
        if let Some(messages) = json.get_mut("messages").and_then(Value::as_array_mut) {
            messages.retain(|message| message.get("content").is_some());
            if messages.is_empty() {
                remove(&mut json, "messages");
            }
        }
        if self.editor.content_keys().iter().all(|key| json.get(key).is_none()) {
            return Ok(None);
        }
        let name = derived_name(json["title"].as_str().unwrap_or_default(), self.path.kind);
        if self.editor.has_fixed_uri() && json.get("uri").is_none() {
            json["uri"] = uri::of_document(&name).into();
        }
        if json.get("name").is_none() {
            json["name"] = name.into();
        }
        self.editor.definition_of(self.path.kind, json).map(Some)
    }

    /// Builds the definition to save from the form, and from the uploaded document if there is one.
    pub async fn definition(
        &self,
        ctx: &CurrentWorkspace,
        document: Option<Document>,
    ) -> Result<Definition, ServiceError> {
        let layout = self.editor.layout();
        let mut json = self.entered.apply(layout, &self.base)?;
        if let Some(document) = document {
            file::put_into(&mut json, document);
        } else if let Some(open) = &self.opened
            && let Ok(mut untouched) = self.untouched_json()
        {
            // If only the folder changed, keep the rest of the definition exactly, or the move would create a version.
            let (folder, mut rest) = (json["folder"].as_str().map(str::to_owned), json.clone());
            [&mut rest, &mut untouched]
                .into_iter()
                .for_each(|json| drop(remove(json, "folder")));
            if rest == untouched {
                return Ok(Definition {
                    about: About {
                        folder,
                        ..open.definition.about.clone()
                    },
                    ..open.definition.clone()
                });
            }
        }
        self.finish(ctx, json).await
    }

    /// Builds the definition that the form would give if nothing were typed. It can differ in notation from the stored
    /// definition.
    pub async fn untouched(&self, ctx: &CurrentWorkspace) -> Result<Definition, ServiceError> {
        self.finish(ctx, self.untouched_json()?).await
    }

    fn untouched_json(&self) -> Result<Value, ValidationError> {
        let mut untouched = FormValues::of_json(self.editor.layout(), &self.base);
        self.editor.sync(self.engine(), &mut untouched);
        untouched.apply(self.editor.layout(), &self.base)
    }

    /// Returns whether the form holds document text that differs from the opened version and is not blank.
    pub fn has_unsaved_text(&self) -> bool {
        let typed = self.entered.text("text");
        !typed.trim().is_empty() && typed != FormValues::of_json(self.editor.layout(), &self.base).text("text")
    }

    async fn finish(&self, ctx: &CurrentWorkspace, mut json: Value) -> Result<Definition, ServiceError> {
        self.fill_in_identity(ctx, &mut json).await?;
        Ok(self.editor.definition_of(self.path.kind, json)?)
    }

    /// Fills in an empty name and URI. A published item keeps its own, since apps and prompts refer to it by them.
    async fn fill_in_identity(&self, ctx: &CurrentWorkspace, json: &mut Value) -> Result<(), ServiceError> {
        let published = self
            .opened
            .as_ref()
            .filter(|open| open.item.published_id.is_some())
            .map(|open| &open.definition);
        if json.get("name").is_none() {
            let title = json["title"].as_str().unwrap_or_default();
            json["name"] = match published {
                Some(definition) => definition.name().into(),
                None => {
                    require(
                        !title.is_empty(),
                        "title",
                        if self.editor == Editor::Skill {
                            "give it a name"
                        } else {
                            "give it a title"
                        },
                    )?;
                    let wanted = derived_name(title, self.path.kind);
                    ctx.services()
                        .items
                        .free_name(&ctx.actor, self.path.kind, &wanted, self.path.id)
                        .await?
                        .into()
                }
            };
        }
        if self.editor.has_fixed_uri() && json.get("uri").is_none() {
            let derived = uri::of_document(json["name"].as_str().unwrap_or_default());
            json["uri"] = published.and_then(Definition::address).unwrap_or(&derived).into();
        }
        Ok(())
    }
}
