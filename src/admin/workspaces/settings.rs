//! The page on which an owner edits a workspace's settings.

use askama::Template;
use axum::http::StatusCode;
use serde_json::{Map, Value, json};

use crate::{
    admin::words::RESUMED,
    model::{
        auth::rights::Role,
        validation::{self, ValidationError},
    },
    service::{EditableSettings, WorkspacePatch},
    web::{
        CurrentWorkspace, Flash, FormData, Layout, OriginalValues, PageResult, Section, Unsaved,
        form::{
            control::Control,
            entered::FormValues,
            layout::{Field, FormLayout, FormPart, Group},
            view::{PartView, RenderContext},
        },
        page, sentence, split_invalid,
    },
};

const TYPES: &[(&str, &str)] = &[
    ("string", "Text"),
    ("integer", "Whole number"),
    ("number", "Number"),
    ("boolean", "Yes or no"),
];
const LISTS: &[(&str, &str)] = &[
    ("prompts/list", "The list of prompts"),
    ("resources/list", "The list of resources"),
    ("resources/templates/list", "The list of row templates"),
    ("tools/list", "The list of tools"),
    ("skills/list", "The list of skills, and their files"),
    ("server/discover", "What the server offers"),
];

const LAYOUT: FormLayout = FormLayout {
    main: &[
        FormPart::Field(Field::new("title", "Workspace name", Control::Line)),
        FormPart::Field(
            Field::new("instructions", "Instructions for the model", Control::Text(4))
                .hint("What this workspace is for. Apps give it to the model when they connect."),
        ),
        FormPart::Field(
            Field::new("libraryTools", "Let the model find documents and prompts by itself", Control::Check(false))
                .hint("Adds four tools. Apps that show only tools, such as ChatGPT, need them."),
        ),
        FormPart::Field(
            Field::new("review", "Ask for a review before publishing", Control::Check(false))
                .hint("What anyone but an owner publishes then waits until another person approves it."),
        ),
        FormPart::Field(
            Field::new("anonymous", "Let apps in without a token", Control::Check(false))
                .hint("Anyone who can reach the address can then use everything that is published, apart from tools that change data."),
        ),
    ],
    advanced: &[
        FormPart::Field(
            Field::new("anonymousWriteTools", "Tools that change data and need no token", Control::Commas)
                .hint("Their names, separated by commas. They count only while apps are let in without a token."),
        ),
        FormPart::Field(
            Field::new("followerAttributes", "Values that followers may set themselves", Control::Commas)
                .hint("This library's items take these from a follower's own members and tokens, such as region or email. Never name what tells tenants apart.")
                .for_libraries(),
        ),
        FormPart::Group(Group {
            key: "cache",
            legend: "How long apps may keep a copy",
            hint: "One minute, unless it is set here. Apps that are connected hear of changes at once anyway.",
            noun: "rule",
            required_key: Some("ttlMs"),
            fields: &[
                Field::new("name", "Of what", Control::Choice(LISTS)),
                Field::new("ttlMs", "Milliseconds", Control::Number),
                Field::new(
                    "scope",
                    "Who may share the copy",
                    Control::Choice(&[("private", "Nobody"), ("public", "Everyone, if all see the same")]),
                ),
            ],
            ..Group::PLAIN
        }),
        FormPart::Group(Group {
            key: "attributes",
            legend: "Types of caller attributes",
            hint: "Queries read the attributes of a member or a token as :caller_KEY. One that is not listed here is text.",
            noun: "attribute",
            fields: &[
                Field::new("name", "Key", Control::Line),
                Field::new("type", "Type", Control::Choice(TYPES)),
                Field::new("several", "A list, written as 3,4", Control::Check(false)),
            ],
            ..Group::PLAIN
        }),
    ],
};

#[derive(Template)]
#[template(path = "workspaces/settings.html")]
struct SettingsPage {
    layout: Layout,
    main: Vec<PartView>,
    advanced: Vec<PartView>,
    open_advanced: bool,
    problem: Option<String>,
    drawn: String,
}

/// Converts the settings to the JSON document that the form edits.
fn json_of(editable: &EditableSettings) -> Value {
    let mut json = json!(editable);
    for row in json["attributes"].as_object_mut().into_iter().flat_map(Map::values_mut) {
        if row["type"] == "array" {
            *row = json!({"type": row["items"]["type"].as_str().unwrap_or("string"), "several": true});
        }
    }
    ["cache", "attributes"]
        .into_iter()
        .for_each(|key| crate::web::form::layout::map_to_rows(&mut json, key));
    json
}

/// Converts the form's JSON document back to settings.
fn read_settings(mut json: Value) -> Result<EditableSettings, ValidationError> {
    ["cache", "attributes"]
        .into_iter()
        .try_for_each(|key| crate::web::form::layout::rows_to_map(&mut json, key))?;
    for row in json
        .get_mut("attributes")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(Map::values_mut)
    {
        if row["several"] == true {
            *row = json!({"type": "array", "items": {"type": row["type"]}});
        }
    }
    let mut take = |key: &str| {
        json.as_object_mut()
            .and_then(|fields| fields.shift_remove(key))
            .unwrap_or_default()
    };
    let (title, anonymous) = (
        take("title").as_str().unwrap_or_default().to_owned(),
        take("anonymous") == true,
    );
    Ok(EditableSettings {
        title,
        anonymous,
        settings: validation::read(json)?,
    })
}

async fn render(
    ctx: &CurrentWorkspace,
    entered: &FormValues,
    drawn: &OriginalValues<EditableSettings>,
    problem: Option<ValidationError>,
    open_advanced: bool,
) -> PageResult {
    ctx.actor.require(Role::Owner)?;
    let context = RenderContext {
        is_library: ctx.actor.workspace.is_library,
        options: Default::default(),
        role: ctx.actor.role,
        sources: &[],
        problem: problem.as_ref(),
    };
    let advanced = entered.view(LAYOUT.advanced, &context);
    let settings = SettingsPage {
        layout: ctx.layout(Section::Settings, "Settings").await?,
        main: entered.view(LAYOUT.main, &context),
        open_advanced: open_advanced || advanced.iter().any(PartView::has_error),
        advanced,
        drawn: drawn.text(),
        problem: problem.as_ref().map(|problem| sentence(&problem.message)),
    };
    page(
        if problem.is_some() {
            StatusCode::UNPROCESSABLE_ENTITY
        } else {
            StatusCode::OK
        },
        &settings,
    )
}

pub async fn show(ctx: CurrentWorkspace) -> PageResult {
    let current = OriginalValues(ctx.actor.workspace.editable());
    render(
        &ctx,
        &FormValues::of_json(&LAYOUT, &json_of(&current.0)),
        &current,
        None,
        false,
    )
    .await
}

pub async fn save(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    ctx.actor.require(Role::Owner)?;
    let workspace = &ctx.actor.workspace;
    let (drawn, current) = (
        OriginalValues::of(&form, workspace.editable()),
        OriginalValues(workspace.editable()),
    );
    let base = json_of(&drawn.0);
    let mut entered = FormValues::of_form(&LAYOUT, &form, &base);
    if form.is_resumed() {
        return render(&ctx, &entered, &drawn, Some(ValidationError::new("", RESUMED)), false).await;
    }
    if entered.rearrange(&LAYOUT, form.text("action")) {
        return render(&ctx, &entered, &drawn, None, true).await;
    }
    entered.drop_blank_rows(&LAYOUT);
    let label = |key: &str| {
        let fields = LAYOUT.fields().map(|field| (field.key, field.label));
        fields
            .chain(LAYOUT.groups().map(|group| (group.key, group.legend)))
            .find(|(field_key, _)| *field_key == key)
            .map(|(_, label)| label)
    };
    let merged = match drawn.merge(entered.apply(&LAYOUT, &base).and_then(read_settings), &current.0, label) {
        Ok(merged) => merged,
        Err(Unsaved { problem, merged }) => {
            let (entered, drawn) = merged.map_or((entered, drawn), |both| {
                (FormValues::of_json(&LAYOUT, &json_of(&both)), current)
            });
            return render(&ctx, &entered, &drawn, Some(problem), false).await;
        }
    };
    let patch = WorkspacePatch {
        etag: Some(workspace.fingerprint()),
        ..merged.into()
    };
    match split_invalid(ctx.services().workspaces.update_workspace(&ctx.actor, patch).await)? {
        Ok(true) => ctx.done(Flash::new("Settings saved.", ""), "/settings").await,
        Ok(false) => ctx.done(Flash::new("Nothing had changed.", ""), "/settings").await,
        Err(problem) => render(&ctx, &entered, &drawn, Some(problem), false).await,
    }
}
