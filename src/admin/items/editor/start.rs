//! The initial content of a new item's form: blank, copied from another item, or derived from a tool.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{form_json::Editor, json::remove};
use crate::{
    model::item::{
        definition::{Body, Definition},
        kind::Kind,
    },
    service::ServiceError,
    web::CurrentWorkspace,
};

/// The keys that are copied when a tool is turned into a resource.
const SHARED_KEYS: [&str; 14] = [
    "title",
    "description",
    "icons",
    "collections",
    "folder",
    "source",
    "sql",
    "returns",
    "columns",
    "maxRows",
    "maxBytes",
    "timeoutMs",
    "text",
    "parameters",
];

/// The query string of a new item's form. The form posts to a URL with the same query.
#[derive(Default, Deserialize)]
pub struct NewItemQuery {
    #[serde(default)]
    report: bool,
    /// The id of an item to duplicate. `version` says which of its versions.
    copy: Option<i64>,
    version: Option<i64>,
    /// The id of a tool to turn into a resource. `list` is another tool, which lists the rows.
    tool: Option<i64>,
    list: Option<i64>,
}

impl NewItemQuery {
    pub fn query(&self) -> String {
        let ids = [
            ("copy", self.copy),
            ("version", self.version),
            ("tool", self.tool),
            ("list", self.list),
        ];
        let pairs = ids.into_iter().filter_map(|(key, id)| Some(format!("{key}={}", id?)));
        let pairs = Vec::from_iter(pairs.chain(self.report.then(|| "report=true".to_owned())));
        if pairs.is_empty() {
            String::new()
        } else {
            format!("?{}", pairs.join("&"))
        }
    }

    pub async fn json(&self, ctx: &CurrentWorkspace, kind: Kind) -> Result<(Editor, Value), ServiceError> {
        let open = async |kind, id, version| {
            Ok::<_, ServiceError>(
                ctx.services()
                    .items
                    .open_item(&ctx.actor, kind, id, version)
                    .await?
                    .definition,
            )
        };
        let model = match (self.copy, self.tool) {
            (Some(id), _) => {
                let mut original = open(kind, id, self.version).await?;
                original.about.title = Some(format!("{} (copy)", original.label()));
                original
            }
            (_, Some(id)) => {
                let lister = if let Some(id) = self.list {
                    Some(open(Kind::Tool, id, None).await?)
                } else {
                    None
                };
                resource_from(&open(Kind::Tool, id, None).await?, lister, kind)?
            }
            _ => {
                let editor = Editor::for_new(kind, self.report);
                return Ok((editor, editor.blank_json()));
            }
        };
        let editor = Editor::of(&model);
        let mut json = editor.json_of(&model);
        ["name", "uri"].into_iter().for_each(|key| drop(remove(&mut json, key)));
        Ok((editor, json))
    }
}

fn resource_from(tool: &Definition, lister: Option<Definition>, kind: Kind) -> Result<Definition, ServiceError> {
    let whole = json!(tool);
    let mut fields: Value = SHARED_KEYS
        .into_iter()
        .map(|key| (key, whole[key].clone()))
        .filter(|(_, value)| !value.is_null())
        .collect();
    fields["title"] = tool.label().into();
    fields["returns"] = whole["returns"].as_str().unwrap_or("rows").into();
    if let (Some(lister), Body::Tool(getter)) = (lister, &tool.body) {
        let keys: String = getter
            .parameters
            .iter()
            .map(|parameter| format!("/{{{}}}", parameter.name))
            .collect();
        fields["uriTemplate"] = format!("rows://{}{keys}", tool.name()).into();
        fields["list"] = lister.query.sql.into();
    }
    Ok(Definition::from_value(kind, fields)?)
}
