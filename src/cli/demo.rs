//! Installs the small invented shop of `serve --demo`. A later start keeps whatever its user has changed.

use std::error::Error;

use super::context::Context;
use crate::{
    auth::WorkspaceActor,
    formats::Bundle,
    model::text::names,
    protocol::Revision,
    service::{ImportOptions, NewSource, NewWorkspace, ServiceError},
    source,
    web::Site,
};

const WORKSPACE: &str = "demo-shop";
const TABLES: &str = include_str!("../../demo/shop.sql");
const ITEMS: &str = include_str!("../../demo/shop.yaml");

/// Installs whatever is missing of the demo, and returns the instructions to print.
pub async fn install(context: &Context, site: &Site) -> Result<String, Box<dyn Error>> {
    let services = &context.node.services;
    let within = workspace(context).await?;
    let file = context.data_dir.join("demo-shop.sqlite");
    if !file.exists() {
        source::create_sqlite(&file, TABLES)?;
    }
    if services.sources.list_sources(&within).await?.is_empty() {
        let url = format!("sqlite:{}", file.display()).into();
        services
            .sources
            .save_source(
                &within,
                &NewSource {
                    name: "shop",
                    url,
                    authority: None,
                    writable: None,
                    replaces: false,
                    etag: None,
                },
            )
            .await?;
        services
            .imports
            .import(
                &within,
                Bundle::parse("shop.yaml", ITEMS.as_bytes())?.into(),
                ImportOptions::default(),
            )
            .await?;
    }
    let token = services.identity.repeatable_token(&within, "demo").await?;
    let (endpoint, token) = (site.endpoint(&within.workspace.name), token.expose());
    let curl = Revision::LATEST.curl_example(&endpoint, Some(token));
    Ok(format!(
        "\nThe demo shop's MCP endpoint:\n  {endpoint}\nIts token:\n  {token}\nList its prompts:\n  {curl}"
    ))
}

/// Creates or enters the demo workspace. A deleted workspace's name is never used again, so the name may need a number.
async fn workspace(context: &Context) -> Result<WorkspaceActor, ServiceError> {
    let mut name = WORKSPACE.to_owned();
    for number in 2.. {
        let new = NewWorkspace {
            name: name.clone(),
            title: Some("Fern & Kettle (demo)".to_owned()),
            anonymous: false,
            library_tools: true,
        };
        match context
            .node
            .services
            .workspaces
            .create_workspace(&context.operator, new)
            .await
        {
            Ok(()) | Err(ServiceError::Invalid(_)) => {}
            Err(other) => return Err(other),
        }
        match context.enter(&name).await {
            Err(ServiceError::NotFound(_)) => name = names::numbered(WORKSPACE, number),
            entered => return entered,
        }
    }
    context.enter(&name).await
}
