//! Imports prompts from a spreadsheet that has one prompt in each row.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    file::InputFile,
    found::{ImportedItem, left_out, line},
    intake::ImportBatch,
    origin::ItemOrigin,
};
use crate::{
    formats::text_rows::{Tables, TextRows},
    isolate::isolated,
    model::{
        fair::Party,
        item::{definition::Stated, kind::Kind},
        limits::Limits,
        reason::Reason,
        text::{
            names,
            rewrite::{identifier, patterns},
        },
        validation::ValidationError,
    },
};

/// These lists hold the usual headings for each field of a prompt, the likeliest first, spelled as column names.
const TEXT: &[&str] = &[
    "prompt",
    "prompt_text",
    "prompts",
    "text",
    "content",
    "template",
    "message",
    "body",
    "instructions",
];
const TITLE: &[&str] = &[
    "title",
    "prompt_title",
    "prompt_name",
    "name",
    "act",
    "label",
    "task",
    "use_case",
];
const NAME: &[&str] = &["short_name", "slug", "name"];
const DESCRIPTION: &[&str] = &["description", "summary", "purpose", "notes"];
const FOLDER: &[&str] = &["folder", "category", "group", "topic"];
const COLLECTIONS: &[&str] = &["collections", "collection"];

patterns! {
    // This does not match `${user.name}` or `${HOME:-/}`, which appear in code that a prompt quotes.
    VARIABLE = r"\$\{\s*(\p{L}[\p{L}\p{N}_ /-]{0,59}?)\s*(?::([^-=?+}][^}]*)?)?\}";
}

pub(in crate::formats) async fn read(
    intake: &mut ImportBatch,
    file: &InputFile,
    encoding: Option<&str>,
    party: Party,
    limits: &Limits,
) -> Result<(), ValidationError> {
    let Tables { tables, notes, .. } = isolated(
        TextRows {
            wanted: Vec::from_iter(TEXT.iter().map(|name| (*name).to_owned())),
            max_bytes: limits.max_upload_bytes,
            encoding: encoding.map(str::to_owned),
        },
        &file.bytes,
        party,
        limits,
    )
    .await?;
    intake
        .notes
        .extend(notes.iter().map(|note| format!("{}: {note}", file.path)));
    for table in &tables {
        if table.column(TEXT).is_some() && table.rows.is_empty() {
            intake.skip(&file.path, "it has no row below its headings");
        }
        let place = if tables.len() > 1 {
            format!("the sheet {} of {}", table.name, file.path)
        } else {
            file.path.clone()
        };
        let parts = [TEXT, TITLE, NAME, DESCRIPTION, FOLDER, COLLECTIONS].map(|usual| table.column(usual));
        let [Some(_), Some(_), ..] = parts else {
            let found = line(&table.headings.join(", ")).unwrap_or_default();
            intake.skip(place, format!("prompts need the columns Title and Prompt, and it has {found}; to serve its rows, upload it under Data"));
            continue;
        };
        let others = table
            .headings
            .iter()
            .enumerate()
            .filter(|(index, _)| !parts.contains(&Some(*index)));
        intake
            .notes
            .extend(left_out(others.map(|(_, heading)| heading.as_str())).map(|remark| format!("{place}: {remark}")));
        let stated = Stated {
            title: true,
            description: parts[3].is_some(),
            folder: parts[4].is_some(),
            collections: parts[5].is_some(),
            ..Stated::default()
        };
        for (number, row) in &table.rows {
            let cells = parts.map(|column| row.get(column?).map(String::as_str).filter(|text| !text.is_empty()));
            match prompt(file, cells, parts[1] != parts[2]) {
                Ok(found) => intake.found.push(ImportedItem { stated, ..found }),
                Err(error) => intake.skip(format!("row {number} of {place}"), error.to_string()),
            }
        }
    }
    Ok(())
}

fn prompt(file: &InputFile, cells: [Option<&str>; 6], has_own_name: bool) -> Result<ImportedItem, ValidationError> {
    let [text, title, name, description, folder, collections] = cells;
    let (text, title) = (
        text.ok_or_else(|| Reason::InvalidField.error("it has no prompt"))?,
        title
            .or(name)
            .ok_or_else(|| Reason::InvalidField.error("it has no title"))?,
    );
    let name = name.filter(|name| has_own_name && names::is_name(name));
    let (text, arguments) = rewrite_variables(text);
    let prompt = json!({
        "name": name.map_or_else(|| names::from_title_or(title, "prompt"), str::to_owned),
        "title": line(title),
        "description": description,
        "folder": folder.and_then(line),
        "collections": Vec::from_iter(collections.unwrap_or_default().split([',', ';']).filter_map(line)),
        "arguments": arguments,
        "text": text,
    });
    Ok(ImportedItem {
        origin: ItemOrigin::of_row(file, name.unwrap_or(title)),
        ..ImportedItem::of_value(Kind::Prompt, prompt, Vec::new())?
    })
}

/// Rewrites `${topic}` and `${sport:tennis}`, as public prompt sheets write them, as placeholders, and collects the
/// arguments. The text after the colon is a default, and the first default of a name wins.
fn rewrite_variables(text: &str) -> (String, Vec<Value>) {
    let (mut written, mut end, mut arguments) = (String::new(), 0, IndexMap::<String, Value>::new());
    for found in VARIABLE.captures_iter(text) {
        let (before, name) = (&text[end..found.get_match().start()], identifier(&found[1]));
        // A backslash before the braces would make them plain text, unless it is doubled.
        written.extend([
            before,
            &before[before.trim_end_matches('\\').len()..],
            "{{",
            &name,
            "}}",
        ]);
        end = found.get_match().end();
        let title = Some(&found[1]).filter(|label| **label != name);
        let argument = arguments
            .entry(name)
            .or_insert_with_key(|name| json!({"name": name, "title": title}));
        if let Some(default) = found.get(2)
            && argument.get("default").is_none()
        {
            argument["default"] = default.as_str().trim().into();
        }
    }
    (written + &text[end..], arguments.into_values().collect())
}
