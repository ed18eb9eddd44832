//! What is particular to a skill's editor: its form's JSON, and the buttons that open and add files.

use serde_json::{Value, json};

use super::{
    json::{entries, remove},
    layouts::FILES,
};
use crate::{
    model::{
        item::{
            definition::{Definition, StoredFile},
            kind::Kind,
        },
        skill::front_matter::Head,
        validation::ValidationError,
    },
    service::ServiceError,
    store::digest,
    web::{
        CurrentWorkspace,
        form::{
            data::FormData,
            entered::{FormRow, FormValues},
        },
    },
};

/// The form's JSON keeps the front matter as it was written under this key, since its field shows only a part.
const WRITTEN: &str = "_frontMatter";
/// This marks a file whose text is in the form's JSON, so that an empty box means an empty file.
const LOADED: &str = "_loaded";
/// A longer text is slow to type in, and is replaced by a file instead.
const MAX_EDITED_BYTES: usize = 256 * 1024;

pub fn stored_of(row: &Value) -> Option<StoredFile> {
    serde_json::from_value(row["stored"].clone()).ok()
}

pub fn is_editable(stored: &StoredFile) -> bool {
    stored.is_text() && stored.size <= MAX_EDITED_BYTES
}

pub fn to_form(json: &mut Value, definition: &Definition) {
    let Some(skill) = definition.skill() else { return };
    json["title"] = definition.label().into();
    json[WRITTEN] = json!(skill.front_matter);
    json["frontMatter"] = skill.head().other_keys().into();
}

pub fn from_form(mut json: Value) -> Result<Definition, ValidationError> {
    let text = |value: Option<Value>| {
        value
            .and_then(|value| value.as_str().map(str::to_owned))
            .unwrap_or_default()
    };
    let (written, typed) = (text(remove(&mut json, WRITTEN)), text(remove(&mut json, "frontMatter")));
    if json["title"] == json["name"] {
        remove(&mut json, "title");
    }
    let head = Head::of(&written);
    let head = if head.other_keys() == typed {
        head
    } else {
        Head::of(&typed)
    };
    let [name, description] = ["name", "description"].map(|key| json[key].as_str().unwrap_or_default());
    json["frontMatter"] = json!(head.shortest(name, description)?);
    for row in entries(&mut json, FILES.key) {
        remove(row, "open");
        let (typed, stored) = (text(remove(row, "text")), stored_of(row));
        let has_box = remove(row, LOADED).is_some() || (stored.is_none() && row["document"].is_null());
        if has_box && stored.is_none_or(|stored| stored.hash != digest(&typed)) {
            remove(row, "stored");
            row["text"] = typed.into();
        }
    }
    Definition::from_own_value(Kind::Skill, json)
}

/// Loads the text of each file that a posted form has open, or is about to open, into the form's JSON.
pub async fn load_open_files(ctx: &CurrentWorkspace, form: &FormData, base: &mut Value) -> Result<(), ServiceError> {
    for index in 0.. {
        let Some(origin) = form.get(&format!("files[{index}]._origin")) else {
            break;
        };
        let is_open =
            form.is_on(&format!("files[{index}].open")) || form.text("action") == format!("open:files:{index}");
        let row = origin
            .parse::<usize>()
            .ok()
            .filter(|_| is_open)
            .and_then(|origin| base.get_mut(FILES.key)?.get_mut(origin));
        if let Some(row) = row.filter(|row| row[LOADED].is_null())
            && let Some(stored) = stored_of(row).filter(is_editable)
        {
            let bytes = ctx.services().items.stored_file(&ctx.actor, &stored).await?;
            (row["text"], row[LOADED]) = (String::from_utf8_lossy(&bytes).into(), true.into());
        }
    }
    Ok(())
}

pub fn name_if_unnamed(entered: &mut FormValues) {
    if ["title", "name"].iter().all(|key| entered.text(key).trim().is_empty()) {
        entered.texts.insert("title", "Untitled skill".to_owned());
    }
}

/// Applies the action `open:files:INDEX`, `write` or `attach:include:FILE_NAME`, and ignores any other.
pub fn act(entered: &mut FormValues, action: &str) {
    let Some(rows) = entered.groups.get_mut(FILES.key) else {
        return;
    };
    let (stem, ending, document) = match action.split_once(':').unwrap_or((action, "")) {
        ("open", rest) => {
            let index = rest
                .strip_prefix("files:")
                .and_then(|index| index.parse::<usize>().ok());
            if let Some(row) = index.and_then(|index| rows.get_mut(index)) {
                row.texts.insert("open", "on".to_owned());
            }
            return;
        }
        ("write", _) => ("notes", "md", ""),
        ("attach", rest) => match rest.strip_prefix("include:").and_then(|file| file.split_once('.')) {
            Some((name, ending)) => (name, ending, name),
            None => return,
        },
        _ => return,
    };
    let numbered = (2..).map(|number| format!("references/{stem}-{number}.{ending}"));
    let mut paths = [format!("references/{stem}.{ending}")].into_iter().chain(numbered);
    let path = paths.find(|path| rows.iter().all(|row| !row.text("path").eq_ignore_ascii_case(path)));
    let mut row = FormRow::blank(&FILES);
    let open = if document.is_empty() { "on" } else { "" };
    row.texts.extend([
        ("path", path.unwrap_or_default()),
        ("document", document.to_owned()),
        ("open", open.to_owned()),
    ]);
    rows.push(row);
}
