//! The API handlers for tokens, members and invitations.

use std::{collections::BTreeSet, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    bodies::{ApiResult, Created, Json, Nothing, Page, Paging, Tagged},
    context::ApiContext,
};
use crate::{
    model::{
        auth::{
            attributes::Attributes,
            rights::{Grant, Identity, Role},
        },
        text::names,
        timestamp::Timestamp,
        validation::{ValidationError, require},
    },
    service::{OwnersTokens, require_etag},
    store::{self, Membership, TokenRecord, Used},
};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    name: String,
    /// What it manages as. Null for a token that only uses MCP.
    role: Option<Role>,
    #[serde(flatten)]
    grant: Grant,
    created_at: String,
    expires_at: Option<String>,
    last_used_at: Option<String>,
    /// The person who made it, also by way of another token. Empty if that is not known.
    made_by: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "SteppingDown")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KeepTokensQuery {
    /// If the member stops being an owner, leave the tokens that they made working.
    #[serde(default)]
    keep_tokens: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewToken {
    name: String,
    /// With a role it also manages.
    role: Option<Role>,
    #[serde(default)]
    collections: BTreeSet<String>,
    #[serde(default)]
    attributes: Attributes,
    expires_in_seconds: Option<NonZeroU32>,
}

#[derive(Serialize, JsonSchema)]
pub struct MadeToken {
    token: String,
}

/// What `GET` gives can be sent back with `PUT`, where `email` may be left out.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Member {
    #[serde(default)]
    email: String,
    role: Role,
    /// With none, the whole workspace.
    #[serde(default)]
    collections: BTreeSet<String>,
    #[serde(default)]
    attributes: Attributes,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Invitation {
    email: String,
    role: Role,
    #[serde(flatten)]
    grant: Grant,
    expires_at: String,
}

#[derive(Serialize, JsonSchema)]
pub struct MadeInvitation {
    /// For you to send on.
    link: String,
}

impl From<Membership> for Member {
    fn from(
        Membership {
            email,
            role,
            grant: Grant {
                collections,
                attributes,
                ..
            },
            ..
        }: Membership,
    ) -> Self {
        Self {
            email,
            role,
            collections,
            attributes,
        }
    }
}

pub async fn list_tokens(call: ApiContext, paging: Paging, _: Nothing) -> ApiResult<Json<Page<Token>>> {
    let within = call.within().await?;
    let tokens = call.identity.list_tokens(&within).await?;
    let last_seen = call.identity.last_seen(&within, &tokens).await?;
    let view = |token: TokenRecord| Token {
        role: token.role(),
        created_at: token.created_at.iso(),
        expires_at: token.expires_at().map(Timestamp::iso),
        last_used_at: last_seen
            .get(&Used::Caller(Identity::Token(token.id)))
            .copied()
            .map(Timestamp::iso),
        name: token.name,
        grant: token.grant,
        made_by: token.maker,
    };
    paging.page(tokens, |token| token.id, view)
}

pub async fn create_token(call: ApiContext, _: Nothing, Json(new): Json<NewToken>) -> ApiResult<Created<MadeToken>> {
    let NewToken {
        name,
        role,
        collections,
        attributes,
        expires_in_seconds,
    } = new;
    let expires_at = expires_in_seconds.map(|seconds| Timestamp::now().plus_seconds(seconds.get().into()));
    let new = store::NewToken {
        name: &name,
        grant: Grant::new(collections, attributes),
        role,
        expires_at,
    };
    Ok(Created(MadeToken {
        token: call
            .identity
            .create_token(&call.within().await?, &new)
            .await?
            .expose()
            .to_owned(),
    }))
}

pub async fn revoke_token(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Nothing> {
    call.identity
        .revoke_token(&call.within().await?, call.part("name"))
        .await?;
    Ok(Nothing {})
}

pub async fn list_members(call: ApiContext, paging: Paging, _: Nothing) -> ApiResult<Json<Page<Member>>> {
    paging.page(
        call.identity.list_members(&call.within().await?).await?,
        |member| member.email.clone(),
        Member::from,
    )
}

pub async fn get_member(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Tagged<Member>> {
    let member = call
        .identity
        .member_at(&call.within().await?, call.part("email"))
        .await?;
    let tag = member.fingerprint();
    Ok(Tagged(member.into(), tag))
}

pub async fn change_member(
    call: ApiContext,
    query: KeepTokensQuery,
    Json(new): Json<Member>,
) -> ApiResult<Tagged<Member>> {
    let (
        within,
        Member {
            email,
            role,
            collections,
            attributes,
        },
    ) = (call.within().await?, new);
    let (member, grant) = (
        call.identity.member_at(&within, call.part("email")).await?,
        Grant::new(collections, attributes),
    );
    require(
        email.is_empty() || email.eq_ignore_ascii_case(&member.email),
        "email",
        "an address cannot change",
    )?;
    call.identity
        .change_member(
            &within,
            member.user_id,
            role,
            &grant,
            call.etag(),
            &mut OwnersTokens::kept_if(query.keep_tokens),
        )
        .await?;
    get_member(call, Nothing {}, Nothing {}).await
}

pub async fn remove_member(call: ApiContext, query: KeepTokensQuery, _: Nothing) -> ApiResult<Nothing> {
    let within = call.within().await?;
    let member = call.identity.member_at(&within, call.part("email")).await?;
    require_etag(&member.fingerprint(), call.etag())?;
    call.identity
        .remove_member(&within, member.user_id, &mut OwnersTokens::kept_if(query.keep_tokens))
        .await?;
    Ok(Nothing {})
}

pub async fn list_invitations(call: ApiContext, paging: Paging, _: Nothing) -> ApiResult<Json<Page<Invitation>>> {
    let view = |store::Invitation {
                    email,
                    role,
                    grant,
                    expires_at,
                    ..
                }| Invitation {
        email,
        role,
        grant,
        expires_at: expires_at.iso(),
    };
    paging.page(
        call.identity.list_invitations(&call.within().await?).await?,
        |invitation| invitation.email.clone(),
        view,
    )
}

pub async fn invite(call: ApiContext, _: Nothing, Json(new): Json<Member>) -> ApiResult<Created<MadeInvitation>> {
    let (
        within,
        Member {
            email,
            role,
            collections,
            attributes,
        },
    ) = (call.within().await?, new);
    require(
        email.matches('@').count() == 1,
        "email",
        "write one address such as name@example.com",
    )?;
    let invited = call
        .identity
        .invite(&within, &email, role, &Grant::new(collections, attributes))
        .await?;
    let code = invited.into_iter().find_map(|invited| invited.code);
    let code = code.ok_or_else(|| ValidationError::new("email", format!("{email} is a member already")))?;
    Ok(Created(MadeInvitation {
        link: call.app.site.url(&format!("/invitation/{}", code.expose())),
    }))
}

pub async fn withdraw_invitation(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Nothing> {
    call.identity
        .withdraw_invitation(&call.within().await?, &names::email(call.part("email"))?)
        .await?;
    Ok(Nothing {})
}
