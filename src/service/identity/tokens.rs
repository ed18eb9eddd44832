//! Creating, listing and revoking the tokens of workspaces and of the operator.

use std::collections::HashMap;

use super::IdentityService;
use crate::{
    auth::{Actor, WorkspaceActor},
    model::{
        auth::{
            attributes,
            rights::{self, Grant, Identity, Role},
        },
        limits::size,
        reason::Reason,
        text::names,
        timestamp::Timestamp,
        validation::{quote, require},
    },
    service::{
        authorize::require_operator,
        error::{Result, ServiceError},
    },
    store::{Action, NewToken, Secret, TokenRecord, Used, WorkspaceTx, random_text},
};

/// Every token starts with this, so that secret scanners can recognise it.
pub(super) const PREFIX: &str = "lct_";
const MAX_GRANT_BYTES: usize = 8 * 1024;

pub(super) fn new_token() -> Secret {
    format!("{PREFIX}{}", random_text()).into()
}

fn no_such_token(name: &str) -> ServiceError {
    ServiceError::NotFound(format!("token {}", quote(name)))
}

/// Checks a grant that the actor would give to a token or a member.
pub(super) fn check_grant(actor: &WorkspaceActor, grant: &Grant) -> Result<()> {
    let texts = grant
        .attributes
        .iter()
        .flat_map(|(key, value)| [key, value])
        .chain(&grant.collections);
    let rule = format!(
        "collections and attributes have at most {} together",
        size(MAX_GRANT_BYTES)
    );
    Reason::LimitExceeded.unless(
        texts.map(String::len).sum::<usize>() <= MAX_GRANT_BYTES,
        "attributes",
        rule,
    )?;
    rights::check_collections(&grant.collections)?;
    attributes::check_values(&grant.attributes, &actor.workspace.settings.attributes)?;
    Ok(require(
        actor.grant.covers(grant),
        "collections",
        "choose among the collections that you reach yourself",
    )?)
}

async fn revoke(edit: &mut WorkspaceTx, token: &TokenRecord) -> Result<()> {
    let subject = format!("token {}", token.name);
    edit.delete_token(token.id).await?;
    edit.delete_links_made_by(&subject).await?;
    Ok(edit.audit(Action::Revoked, &subject).await?)
}

/// What to do with the tokens that a person made, and so has seen, when they stop being an owner. It also collects what
/// the change affected.
#[derive(Default)]
pub struct OwnersTokens {
    /// Whether the tokens keep working instead of being revoked.
    pub keep: bool,
    /// The change fills this with the names of the tokens that it found.
    pub names: Vec<String>,
    /// The change fills this with the people whose invitation or reset link it has ended.
    pub links: Vec<String>,
}

impl OwnersTokens {
    pub fn kept_if(keep: bool) -> Self {
        Self {
            keep,
            ..Self::default()
        }
    }

    /// Records the tokens that `maker` made, and revokes them unless `keep` is set. `within` is the grant that the
    /// person still has as an owner, and tokens that it covers are left alone.
    pub(super) async fn settle(&mut self, edit: &mut WorkspaceTx, maker: &str, within: Option<&Grant>) -> Result<()> {
        let mut tokens = edit.tokens().await?;
        tokens.retain(|token| token.maker == maker && within.is_none_or(|grant| !grant.covers(&token.grant)));
        for token in tokens {
            if !self.keep {
                revoke(edit, &token).await?;
            }
            self.names.push(token.name);
        }
        Ok(())
    }

    pub fn sentences(&self) -> Vec<String> {
        let outcome = if self.keep { "go on working" } else { "are revoked" };
        let (names, links) = (self.names.join(", "), self.links.join(", "));
        let sentences = [
            (!names.is_empty()).then(|| format!("The tokens that they made {outcome}: {names}.")),
            (!links.is_empty()).then(|| {
                format!("These people's invitation or reset links no longer work, so make new ones: {links}.")
            }),
        ];
        sentences.into_iter().flatten().collect()
    }
}

impl IdentityService {
    /// Creates a token. It is returned only this once, since only its hash is stored.
    pub async fn create_token(&self, actor: &WorkspaceActor, new: &NewToken<'_>) -> Result<Secret> {
        let token = new_token();
        self.add_token(actor, &token, new).await?;
        Ok(token)
    }

    /// Returns a token derived from the secret key, so that a demo can print the same one at each start.
    pub async fn repeatable_token(&self, actor: &WorkspaceActor, name: &str) -> Result<Secret> {
        require_operator(&actor.actor, "make a repeatable token")?;
        let derived = self
            .store
            .keys()
            .derive(&format!("token {} {name}", actor.workspace.id.0));
        let token = Secret::from(format!("{PREFIX}{derived}"));
        if self
            .store
            .tenant_as(actor, Role::Owner)?
            .token_by_hash(&crate::store::digest(token.expose()))
            .await?
            .is_none()
        {
            self.add_token(
                actor,
                &token,
                &NewToken {
                    name,
                    ..NewToken::default()
                },
            )
            .await?;
        }
        Ok(token)
    }

    async fn add_token(&self, actor: &WorkspaceActor, token: &Secret, new: &NewToken<'_>) -> Result<()> {
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        names::check_line("name", new.name)?;
        check_grant(actor, &new.grant)?;
        require(
            new.role != Some(Role::Member),
            "role",
            "a token manages as an editor, a developer or an owner",
        )?;
        let maker = actor
            .actor
            .token
            .as_ref()
            .map_or(&actor.actor.label, |token| &token.maker);
        Reason::NameTaken.unless(
            edit.add_token(token, new, maker).await?,
            "name",
            "a token has this name already",
        )?;
        edit.audit(Action::Created, &format!("token {}", new.name)).await?;
        Ok(edit.commit().await?)
    }

    pub async fn revoke_token(&self, actor: &WorkspaceActor, name: &str) -> Result<()> {
        let found = self
            .list_tokens(actor)
            .await?
            .into_iter()
            .find(|token| token.name == name);
        let token = found.ok_or_else(|| no_such_token(name))?;
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        revoke(&mut edit, &token).await?;
        Ok(edit.commit().await?)
    }

    /// Looks up a token and records its use. Returns `None` if it is unknown or has expired.
    pub async fn token(&self, token: &str) -> Result<Option<TokenRecord>> {
        let found = self
            .store
            .token(token)
            .await?
            .filter(|token| !token.expires_at().is_some_and(Timestamp::has_passed));
        if let Some(TokenRecord {
            workspace_id: Some(workspace),
            id,
            ..
        }) = found
        {
            self.handler
                .uses
                .note(workspace.into(), &[Used::Caller(Identity::Token(id))]);
        }
        Ok(found)
    }

    pub async fn list_tokens(&self, actor: &WorkspaceActor) -> Result<Vec<TokenRecord>> {
        let mut tokens = self.store.tenant_as(actor, Role::Owner)?.tokens().await?;
        tokens.retain(|token| actor.grant.covers(&token.grant));
        Ok(tokens)
    }

    /// Returns the time of the last request from one of the actor's own apps: one that they signed in to, or one with a
    /// token that they made.
    pub async fn own_last_request(&self, actor: &WorkspaceActor) -> Result<Option<Timestamp>> {
        let mut tenant = self.store.tenant_as(actor, Role::Member)?;
        let consents = tenant
            .consents(Some(actor.member.unwrap_or(0)))
            .await?
            .into_iter()
            .map(|consent| Used::Consent(consent.id));
        let tokens = tenant
            .tokens()
            .await?
            .into_iter()
            .filter(|token| token.maker == actor.actor.label);
        let own = Vec::from_iter(consents.chain(tokens.map(|token| Used::Caller(Identity::Token(token.id)))));
        Ok(tenant.last_uses(own).await?.into_values().max())
    }

    /// Returns the time of the last request with each of these tokens, and of the last from anyone.
    pub async fn last_seen(&self, actor: &WorkspaceActor, tokens: &[TokenRecord]) -> Result<HashMap<Used, Timestamp>> {
        let callers = tokens.iter().map(|token| Used::Caller(Identity::Token(token.id)));
        Ok(self
            .store
            .tenant_as(actor, Role::Member)?
            .last_uses(callers.chain([Used::Workspace]))
            .await?)
    }

    pub async fn create_operator_token(&self, actor: &Actor, new: &NewToken<'_>) -> Result<Secret> {
        require_operator(actor, "make an operator's token")?;
        let name = new.name;
        names::check_line("name", name)?;
        let token = new_token();
        let mut edit = self.store.edit_accounts(&actor.label).await?;
        Reason::NameTaken.unless(
            edit.add_operator_token(&token, new).await?,
            "name",
            "a token has this name already",
        )?;
        edit.audit(Action::Created, &format!("operator token {name}")).await?;
        edit.commit().await?;
        Ok(token)
    }

    pub async fn revoke_operator_token(&self, actor: &Actor, name: &str) -> Result<()> {
        require_operator(actor, "revoke an operator's token")?;
        let mut edit = self.store.edit_accounts(&actor.label).await?;
        if !edit.delete_operator_token(name).await? {
            return Err(no_such_token(name));
        }
        edit.delete_links_made_by(&format!("operator token {name}")).await?;
        edit.audit(Action::Revoked, &format!("operator token {name}")).await?;
        Ok(edit.commit().await?)
    }

    pub async fn list_operator_tokens(&self, actor: &Actor) -> Result<Vec<TokenRecord>> {
        require_operator(actor, "list the operator's tokens")?;
        Ok(self.store.operator_tokens().await?)
    }
}
