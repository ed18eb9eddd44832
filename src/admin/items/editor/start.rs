//! The initial content of a new item's form: blank, copied from another item, or derived from a tool or a table.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{form_json::Editor, json::remove};
use crate::{
    admin::sources::checklist_path,
    model::{
        item::{
            definition::{Body, Definition},
            kind::Kind,
        },
        reason::Reason,
        text::uri,
    },
    service::{Exposure, ServiceError},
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
#[derive(Clone, Default, Deserialize)]
pub struct NewItemQuery {
    #[serde(default)]
    report: bool,
    /// The id of an item to duplicate. `version` says which of its versions.
    copy: Option<i64>,
    version: Option<i64>,
    /// The id of a tool to turn into a resource. `list` is another tool, which lists the rows.
    tool: Option<i64>,
    list: Option<i64>,
    /// The source and the name in it of a table to expose.
    source: Option<String>,
    table: Option<String>,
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
        let names = [("source", &self.source), ("table", &self.table)].into_iter();
        let pairs = pairs
            .chain(names.filter_map(|(key, name)| Some(format!("{key}={}", uri::encode_component(name.as_ref()?)))));
        let pairs = Vec::from_iter(pairs.chain(self.report.then(|| "report=true".to_owned())));
        if pairs.is_empty() {
            String::new()
        } else {
            format!("?{}", pairs.join("&"))
        }
    }

    /// Finds out what has become of the table that is to be exposed.
    async fn exposure(&self, ctx: &CurrentWorkspace) -> Result<Exposure, ServiceError> {
        let not_found = || ServiceError::NotFound("such table".to_owned());
        let (source, table) = self.source.as_ref().zip(self.table.as_ref()).ok_or_else(not_found)?;
        let mut checklist = ctx
            .services()
            .sources
            .checklist(&ctx.actor, source, Some(std::slice::from_ref(table)))
            .await?;
        Ok(checklist.entries.pop().ok_or_else(not_found)?.state)
    }

    /// Returns where a person goes who cannot start a table here. Exposing one twice would leave the first item live.
    pub async fn page_in_its_place(&self, ctx: &CurrentWorkspace, kind: Kind) -> Option<String> {
        if Editor::for_new(kind, false) != Editor::Table || self.copy.is_some() {
            return None;
        }
        let Some(source) = &self.source else {
            return ctx.actor.may_use_data().then(|| "/data".to_owned());
        };
        match self.exposure(ctx).await.ok()? {
            Exposure::Exposed { id: Some(id), .. } => Some(format!("/tables/{id}")),
            _ => Some(checklist_path(source)),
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
            _ if Editor::for_new(kind, false) == Editor::Table => {
                return match self.exposure(ctx).await? {
                    Exposure::Proposed { definition, .. } => Ok((Editor::Table, Editor::Table.json_of(&definition))),
                    Exposure::Impossible(problem) => Err(problem.into()),
                    _ => Err(Reason::ChangedMeanwhile
                        .error("nothing was saved, because this table has been exposed meanwhile")
                        .into()),
                };
            }
            _ => {
                let editor = Editor::for_new(kind, self.report);
                return Ok((editor, editor.blank_json()));
            }
        };
        let editor = Editor::of(&model);
        let mut json = editor.json_of(&model);
        ["name", "uri"].into_iter().for_each(|key| drop(remove(&mut json, key)));
        if editor == Editor::Table {
            remove(&mut json, "uriTemplate");
        }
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
