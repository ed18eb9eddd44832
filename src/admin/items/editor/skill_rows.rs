//! The rows in which a skill's editor shows its files.

use super::{
    layouts::FILES,
    skill::{is_editable, stored_of},
    state::EditorState,
};
use crate::{
    model::{
        item::definition::SkillFile,
        limits::rough_size,
        skill::path::file_name,
        text::uri::{self, encode_component},
    },
    web::form::{
        entered::FormRow,
        field::FieldView,
        view::{GroupView, RowView},
    },
};

pub struct FileRow<'a> {
    pub view: &'a RowView,
    pub path: &'a str,
    /// Its size, or the document that it stands for. It is empty for a file that is being written.
    pub detail: String,
    pub is_script: bool,
    pub is_document: bool,
    pub is_open: bool,
    /// The query string with which the saved file is downloaded.
    pub download: Option<String>,
    /// A Markdown link to the file, for the instructions.
    pub link: String,
    pub fields: Vec<&'a FieldView>,
    /// The values that are posted without being shown.
    pub hidden: Vec<&'a FieldView>,
    /// The input for a file that replaces this one.
    pub replace: Option<FieldView>,
}

fn row<'a>(editing: &EditorState, index: usize, view: &'a RowView, entered: &'a FormRow) -> FileRow<'a> {
    let saved = entered
        .origin
        .map_or(&serde_json::Value::Null, |origin| &editing.base[FILES.key][origin]);
    let (path, document, stored) = (entered.text("path"), entered.text("document"), stored_of(saved));
    let (is_open, is_document) = (entered.text("open") == "on" || view.has_error(), !document.is_empty());
    let has_box = entered.text("open") == "on" && !is_document && stored.as_ref().is_none_or(is_editable);
    let file = SkillFile {
        path: path.to_owned(),
        executable: entered.text("executable") == "on",
        stored,
        ..SkillFile::default()
    };
    let of_keys = |keys: &[(&str, bool)]| {
        let is_wanted = |field: &&FieldView| {
            keys.iter()
                .any(|(key, wanted)| *wanted && field.name.ends_with(&format!(".{key}")))
        };
        Vec::from_iter(view.fields.iter().filter(is_wanted))
    };
    let version = editing
        .opened
        .as_ref()
        .map(|open| open.version.id)
        .filter(|_| file.stored.is_some());
    FileRow {
        view,
        path,
        detail: match &file.stored {
            _ if is_document => format!("The document {document}"),
            Some(stored) => rough_size(stored.size),
            None => String::new(),
        },
        is_script: file.is_script(),
        is_document,
        is_open,
        download: version
            .zip(saved["path"].as_str())
            .map(|(id, path)| format!("version={id}&path={}", encode_component(path))),
        link: format!(
            "[{}]({})",
            file_name(path).replace(['[', ']'], ""),
            uri::escaped(path).replace('(', "%28").replace(')', "%29")
        ),
        fields: of_keys(&[
            ("path", is_open),
            ("text", has_box),
            ("executable", is_open && file.is_script()),
        ]),
        hidden: of_keys(&[
            ("path", !is_open),
            ("document", is_document),
            ("open", entered.text("open") == "on"),
        ]),
        replace: (is_open && file.stored.is_some())
            .then(|| FieldView::new(&format!("replace.{index}"), "Replace it with another file", "").control("file")),
    }
}

pub fn rows<'a>(editing: &'a EditorState, group: &'a GroupView) -> Vec<FileRow<'a>> {
    let pairs = group.rows.iter().zip(editing.entered.rows(FILES.key)).enumerate();
    pairs
        .map(|(index, (view, entered))| row(editing, index, view, entered))
        .collect()
}
