//! The `source expose` command, which publishes a table item for each of a source's tables.

use clap::Args;

use super::context::{Context, Done, say, warn};
use crate::service::ExposeRequest;

#[derive(Args)]
pub struct Expose {
    /// The source
    name: String,
    /// The workspace
    #[arg(long, value_name = "W")]
    workspace: String,
    /// Only this table or view; may be repeated [default: all that are not exposed yet]
    #[arg(long = "table", value_name = "T")]
    tables: Vec<String>,
    /// Turn a table's row template into a table item with the same URIs, and move it and its search tool to the trash
    #[arg(long)]
    convert: bool,
    /// Say what would be exposed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Expose {
    pub async fn run(self, context: &Context) -> Done {
        let within = context.enter(&self.workspace).await?;
        let request = ExposeRequest {
            tables: (!self.tables.is_empty()).then_some(&self.tables),
            converts: self.convert,
            dry_run: self.dry_run,
            etag: None,
        };
        let report = context
            .node
            .services
            .sources
            .expose(&within, &self.name, request)
            .await?;
        warn(&report.warnings);
        for (definition, item) in report.exposed.iter().filter_map(|one| Some((one, one.table()?))) {
            let columns = Vec::from_iter(item.columns().iter().map(|column| column.name.as_str())).join(", ");
            let filters = item
                .only
                .iter()
                .map(|(path, value)| format!("; only where {path} is {value}"));
            let key = if item.key().is_empty() {
                "no key".to_owned()
            } else {
                format!("key {}", item.key().join(", "))
            };
            say(format_args!(
                "{} ({columns}): {key}{}",
                definition.name(),
                String::from_iter(filters)
            ));
        }
        let (verb, count) = (
            if self.dry_run { "Would expose" } else { "Exposed" },
            report.exposed.len(),
        );
        say(format_args!(
            "{verb} {count} table{}.",
            if count == 1 { "" } else { "s" }
        ));
        Ok(())
    }
}
