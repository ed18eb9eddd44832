//! Compares two versions of an item field by field, using the labels of its editor.

use indexmap::IndexMap;

use super::{
    examples::values_in_words,
    file,
    form_json::Editor,
    layouts::{EXAMPLES, FILES},
    skill_diff::{self, FileChange},
};
use crate::{
    admin::items::diff::{self, DiffMark, FieldDiff},
    model::{auth::rights::Role, item::definition::Definition},
    store::digest,
    web::{
        CurrentWorkspace, PageError,
        form::{
            control::Control,
            entered::{FormRow, FormValues},
            layout::{Field, FormPart},
        },
    },
};

/// Maps each control's label to its text and to the lowest role that may see it.
type LabelledTexts = IndexMap<String, (String, Role)>;

/// Returns a control's value as a person reads it, or an empty string if the control has its default value.
fn display_text(field: &Field, text: &str) -> String {
    match field.control {
        _ if text == field.control.show(&serde_json::Value::Null) => "",

        Control::Check(_) => {
            if text == "on" {
                "Yes"
            } else {
                "No"
            }
        }
        Control::Choice(options) => options
            .iter()
            .find(|(value, _)| *value == text)
            .map_or(text, |(_, label)| label),
        _ => text,
    }
    .to_owned()
}

fn labelled_texts(definition: &Definition) -> LabelledTexts {
    let editor = Editor::of(definition);
    let (layout, mut found) = (editor.layout(), LabelledTexts::new());
    let mut entered = FormValues::of_json(layout, &editor.json_of(definition));
    if definition.table().is_some_and(|item| item.links.is_none()) {
        found.insert(
            "Which links".to_owned(),
            ("Those of the database's foreign keys".to_owned(), Role::Member),
        );
    }
    // Every placeholder in a prompt counts as an argument, whether or not it is declared.
    if editor == Editor::Prompt {
        editor.sync(crate::model::sql::engine::Engine::Sqlite, &mut entered);
    }
    for part in layout.parts() {
        match part {
            FormPart::Field(field) => drop(found.insert(
                field.label.to_owned(),
                (display_text(field, entered.text(field.key)), field.least),
            )),
            // A skill's files are compared by their content, which the form does not have.
            FormPart::Group(group) if group.key == FILES.key => {}
            // A field for each check would bury the change of the prompt itself.
            FormPart::Group(group) if group.key == EXAMPLES.key => {
                for row in entered.rows(group.key) {
                    let filled = group.fields.iter().filter(|field| !row.text(field.key).is_empty());
                    let lines = filled.map(|field| match field.key {
                        "values" => values_in_words(row.text(field.key)),
                        key => format!("{}: {}", field.label, row.text(key).replace('\n', " · ")),
                    });
                    found.insert(
                        format!("Example: {}", row.text("name")),
                        (Vec::from_iter(lines).join("\n"), Role::Member),
                    );
                }
            }
            FormPart::Group(group) => {
                let rows = entered.rows(group.key);
                let names = Vec::from_iter(
                    rows.iter()
                        .map(|row: &FormRow| row.text("name"))
                        .filter(|name| !name.is_empty()),
                );
                found.insert(group.legend.to_owned(), (names.join(", "), Role::Member));
                for (index, row) in rows.iter().enumerate() {
                    let which = match row.text("name") {
                        "" if index == 0 && group.required_key.is_none_or(|key| key == "message") => String::new(),
                        "" => format!(" ({} {})", group.noun, index + 1),
                        name => format!(" ({} {name})", group.noun),
                    };
                    for field in group.fields.iter().filter(|field| field.key != "name") {
                        found.insert(
                            format!("{}{which}", field.label),
                            (display_text(field, row.text(field.key)), field.least),
                        );
                    }
                }
            }
        }
    }
    if let (Some(described), Some((_, bytes))) = (file::describe(definition), file::of(definition)) {
        found.insert(
            "File".to_owned(),
            (
                format!("{described}, fingerprint {}", &digest(bytes)[..8]),
                Role::Member,
            ),
        );
    }
    found
}

/// Returns a diff for each field that differs, without the content that the person may not see. `old` is `None` for a
/// new item.
pub async fn differences(
    ctx: &CurrentWorkspace,
    old: Option<Definition>,
    new: Definition,
) -> Result<Vec<FieldDiff>, PageError> {
    let (role, is_skill, files) = (
        ctx.actor.role,
        new.skill().is_some(),
        skill_diff::changes(ctx, old.as_ref(), &new).await?,
    );
    let compare = move || {
        let (old, new) = (
            old.as_ref().map(labelled_texts).unwrap_or_default(),
            labelled_texts(&new),
        );
        let labels = new
            .iter()
            .chain(old.iter().filter(|(label, _)| !new.contains_key(*label)));
        let difference = |(label, (_, least)): (&String, &(String, Role))| {
            let [old_text, new_text] = [&old, &new].map(|side| side.get(label).map_or("", |(text, _)| text.as_str()));
            let hidden = || vec![(DiffMark::Same, "This changed. Only developers are shown it.".to_owned())];
            (old_text != new_text).then(|| FieldDiff {
                label: label.clone(),
                remark: String::new(),
                is_script: is_skill && skill_diff::runs_commands(new_text),
                spans: if role >= *least {
                    diff::spans(old_text, new_text)
                } else {
                    hidden()
                },
            })
        };
        labels
            .filter_map(difference)
            .chain(files.into_iter().map(FileChange::diff))
            .collect()
    };
    tokio::task::spawn_blocking(compare).await.map_err(PageError::internal)
}
