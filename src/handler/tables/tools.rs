//! Lists the tools about tables, and dispatches calls of them.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use crate::model::workspace::usage::BuiltInTool;
use crate::{
    handler::context::RequestContext,
    model::item::kind::Kind,
    protocol::{Invocation, ListEntry, ToolResult},
};

const DESCRIBE: &str = "describe_tables";
const QUERY: &str = "query_table";
/// The description of `describe_tables` names as many tables as fit in this, so that a model knows what it can ask about.
const MAX_NAMES_BYTES: usize = 400;

static ENTRIES: LazyLock<Vec<Value>> =
    LazyLock::new(|| serde_json::from_str(include_str!("tools.json")).unwrap_or_default());

impl RequestContext<'_> {
    /// Whether the caller has the tool. A workspace's own tool hides one of the same name.
    fn offers(&self, name: &str) -> bool {
        self.item(Kind::Tool, name).is_none() && self.reach().tables().next().is_some()
    }

    pub(in crate::handler) fn table_tool_entries(&self) -> Vec<Option<Arc<str>>> {
        let render = |entry: &Value| {
            let name = entry["name"].as_str().filter(|name| self.offers(name))?;
            let mut entry = entry.clone();
            if name == DESCRIBE {
                let description = entry["description"].as_str().unwrap_or_default();
                entry["description"] = format!("{description} The tables: {}.", self.table_names()).into();
            }
            Some(ListEntry::new(entry).render(self.revision).into())
        };
        ENTRIES.iter().map(render).collect()
    }

    fn table_names(&self) -> String {
        let (mut names, mut bytes) = (Vec::new(), 0);
        for table in self.reach().tables() {
            bytes += table.name().len() + 2;
            if bytes > MAX_NAMES_BYTES {
                names.push("and more");
                break;
            }
            names.push(table.name());
        }
        names.join(", ")
    }

    /// Calls a tool about tables. Returns `None` if the caller has none of that name.
    pub(in crate::handler) async fn call_table_tool(&self, request: &Invocation) -> Option<ToolResult> {
        let arguments = || Value::Object(request.arguments.clone());
        let result = match request.name.as_str() {
            DESCRIBE if self.offers(DESCRIBE) => {
                let using = self.start_built_in(BuiltInTool::DescribeTables);
                self.describe_tables(arguments())
                    .await
                    .map(|result| using.succeeded(result))
            }
            QUERY if self.offers(QUERY) => return Some(self.query_table(arguments()).await),
            _ => return None,
        };
        Some(result.unwrap_or_else(|error| ToolResult::error(error.to_string())))
    }
}
