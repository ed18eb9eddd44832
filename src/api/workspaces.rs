//! The API handlers for workspaces, their settings and their hosting.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    bodies::{ApiResult, Created, Json, Nothing, Page, Paging, Tagged},
    context::ApiContext,
};
use crate::{
    model::{
        auth::rights::Role,
        validation,
        workspace::{
            hosting::Hosting,
            settings::{Settings, SettingsPatch},
        },
    },
    service::{self, WorkspacePatch, fingerprint, require_etag},
    store,
};

#[derive(Serialize, JsonSchema)]
pub struct Workspace {
    name: String,
    title: String,
    /// MCP needs no token.
    anonymous: bool,
    /// The MCP address.
    endpoint: String,
    settings: Settings,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWorkspace {
    name: String,
    title: Option<String>,
    #[serde(default)]
    anonymous: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceChange {
    title: Option<String>,
    anonymous: Option<bool>,
    #[serde(default)]
    settings: SettingsPatch,
}

fn view(
    call: &ApiContext,
    store::Workspace {
        name,
        title,
        anonymous,
        settings,
        ..
    }: store::Workspace,
) -> Workspace {
    Workspace {
        endpoint: call.app.site.endpoint(&name),
        name,
        title,
        anonymous,
        settings,
    }
}

pub async fn list_workspaces(call: ApiContext, paging: Paging, _: Nothing) -> ApiResult<Json<Page<Workspace>>> {
    paging.page(
        call.workspaces.list_workspaces(&call.actor).await?,
        |workspace| workspace.name.clone(),
        |workspace| view(&call, workspace),
    )
}

pub async fn create_workspace(
    call: ApiContext,
    _: Nothing,
    Json(new): Json<NewWorkspace>,
) -> ApiResult<Created<Workspace>> {
    let NewWorkspace { name, title, anonymous } = new;
    call.workspaces
        .create_workspace(
            &call.actor,
            service::NewWorkspace {
                name: name.clone(),
                title,
                anonymous,
                library_tools: false,
            },
        )
        .await?;
    Ok(Created(view(
        &call,
        call.workspaces.enter(&call.actor, &name).await?.workspace,
    )))
}

pub async fn get_workspace(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Tagged<Workspace>> {
    let workspace = call.within().await?.workspace;
    let tag = workspace.fingerprint();
    Ok(Tagged(view(&call, workspace), tag))
}

pub async fn change_workspace(
    call: ApiContext,
    _: Nothing,
    Json(change): Json<WorkspaceChange>,
) -> ApiResult<Tagged<Workspace>> {
    let WorkspaceChange {
        title,
        anonymous,
        settings,
    } = change;
    let patch = WorkspacePatch {
        title,
        anonymous,
        settings,
        etag: call.etag().map(str::to_owned),
    };
    call.workspaces.update_workspace(&call.within().await?, patch).await?;
    get_workspace(call, Nothing {}, Nothing {}).await
}

pub async fn delete_workspace(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Nothing> {
    let within = call.within().await?;
    require_etag(&within.workspace.fingerprint(), call.etag())?;
    call.workspaces.delete_workspace(&within).await?;
    Ok(Nothing {})
}

pub async fn get_hosting(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Tagged<Hosting>> {
    let within = call.within().await?;
    within.require(Role::Owner)?;
    let tag = fingerprint(&within.workspace.hosting);
    Ok(Tagged(within.workspace.hosting, tag))
}

pub async fn put_hosting(call: ApiContext, _: Nothing, Json(hosting): Json<Hosting>) -> ApiResult<Tagged<Hosting>> {
    call.workspaces
        .replace_hosting(&call.within().await?, |_| Ok(hosting), call.etag())
        .await?;
    get_hosting(call, Nothing {}, Nothing {}).await
}

/// A JSON merge patch (RFC 7396) of the hosting: null resets a key, and one that is left out stays.
#[derive(Deserialize, JsonSchema)]
pub struct HostingChange(Map<String, Value>);

fn merge(whole: &mut Value, patch: Map<String, Value>) {
    let mut fields = if let Value::Object(fields) = whole.take() {
        fields
    } else {
        Map::new()
    };
    for (key, value) in patch {
        match value {
            Value::Null => drop(fields.shift_remove(&key)),
            Value::Object(inner) => merge(fields.entry(key).or_insert(Value::Null), inner),
            other => drop(fields.insert(key, other)),
        }
    }
    *whole = fields.into();
}

pub async fn change_hosting(
    call: ApiContext,
    _: Nothing,
    Json(change): Json<HostingChange>,
) -> ApiResult<Tagged<Hosting>> {
    let patched = |hosting: &Hosting| {
        let mut whole = json!(hosting);
        merge(&mut whole, change.0);
        validation::read(whole)
    };
    call.workspaces
        .replace_hosting(&call.within().await?, patched, call.etag())
        .await?;
    get_hosting(call, Nothing {}, Nothing {}).await
}
