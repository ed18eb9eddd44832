//! The API handlers for a workspace's own sign-in provider.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    bodies::{ApiResult, Json, Nothing, Tagged},
    context::ApiContext,
};
use crate::{
    model::auth::company::Company,
    service::{NewCompany, ServiceError, company_tag},
};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignIn {
    provider: Company,
    has_client_secret: bool,
    /// The redirect URI to register at the provider.
    callback: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewSignIn {
    provider: Company,
    /// Left out, it stays while the issuer and the client do. An empty one removes it.
    client_secret: Option<String>,
}

pub async fn get_sign_in(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Tagged<SignIn>> {
    let within = call.within().await?;
    let found = call.identity.company(&within).await?;
    let (provider, has_client_secret) =
        found.ok_or_else(|| ServiceError::NotFound("provider of this workspace's own".to_owned()))?;
    let (callback, tag) = (
        call.app.site.company_callback(&within.workspace.name),
        company_tag(Some(&provider)),
    );
    Ok(Tagged(
        SignIn {
            provider,
            has_client_secret,
            callback,
            warnings: Vec::new(),
        },
        tag,
    ))
}

pub async fn put_sign_in(call: ApiContext, _: Nothing, Json(new): Json<NewSignIn>) -> ApiResult<Tagged<SignIn>> {
    let new = NewCompany {
        settings: new.provider,
        secret: new.client_secret.map(Into::into),
    };
    let warnings = call
        .identity
        .set_company(&call.within().await?, new, call.etag())
        .await?;
    let Tagged(saved, tag) = get_sign_in(call, Nothing {}, Nothing {}).await?;
    Ok(Tagged(SignIn { warnings, ..saved }, tag))
}

pub async fn remove_sign_in(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Nothing> {
    call.identity.remove_company(&call.within().await?, call.etag()).await?;
    Ok(Nothing {})
}
