//! Actors, who change things, and their role and grant inside a workspace.

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use crate::{
    model::{
        auth::rights::{Grant, Identity, Role},
        fair::Party,
        timestamp::Timestamp,
    },
    store::{self, Claimant, Store, Tenant, TokenRecord, User, Workspace},
};

/// A single sign-on lasts this many days, so that someone whom the provider has dropped does not stay signed in.
const SSO_SESSION_DAYS: i64 = 1;

/// Who is changing something: a signed-in person, a token that manages, or the command line.
#[derive(Clone, Debug)]
pub struct Actor {
    /// How the audit log and the history name the actor.
    pub label: String,
    pub operator: bool,
    /// The first of the person's accounts.
    pub user: Option<User>,
    pub token: Option<TokenRecord>,
    /// When the person's single sign-on expires. It is `None` for every other way of signing in.
    vouched_until: Option<Timestamp>,
}

/// An actor inside one workspace. Holding one is the proof that the workspace may be seen.
#[derive(Clone, Debug)]
pub struct WorkspaceActor {
    pub actor: Actor,
    pub workspace: Workspace,
    pub role: Role,
    pub grant: Grant,
    /// The account that is a member here. The operator needs none.
    pub member: Option<i64>,
    /// This is set for a person in the admin UI, who is asked before a change breaks anything. It holds the fingerprint
    /// of the concerns that they have accepted, and may be empty. With `None`, concerns are only warnings.
    pub accepts: Option<String>,
    /// The role that the actor had on entering the workspace. A use case may raise `role` for one step, but never this.
    entry_role: Role,
}

/// What a browser session stores about its signed-in user. It becomes invalid when the password changes.
#[derive(Serialize, Deserialize)]
pub struct SessionProof {
    user: i64,
    generation: i64,
    vouched_until: Option<i64>,
}

impl WorkspaceActor {
    /// Returns whether the actor still has the rights that they had on entering the workspace.
    pub async fn is_unchanged(&self, tenant: &mut Tenant) -> store::Result<bool> {
        if self.actor.operator {
            return Ok(true);
        }
        let now = tenant.workspace().await?;
        let is_newly_reviewed = now.settings.review && !self.workspace.settings.review && self.entry_role < Role::Owner;
        Ok(match (&self.actor.token, self.member) {
            _ if now.hosting.suspended || is_newly_reviewed => false,
            (None, _) if now.requires_company && !self.actor.came_by_company() => false,
            (Some(token), _) => tenant.has_token(token.id).await?,
            (None, member) => {
                let membership = tenant.membership(member.unwrap_or(0)).await?;
                membership.is_some_and(|now| now.role == self.entry_role && now.grant == self.grant)
            }
        })
    }

    /// Returns the actor as an MCP caller, so that a preview has exactly the person's own rights.
    pub fn as_caller(&self) -> Caller {
        match self.member.or(self.actor.user.as_ref().map(|user| user.id)) {
            Some(id) => Caller::of_person(&self.workspace, id, self.actor.label.clone(), self.grant.clone()),
            None => Caller::unnamed(&self.workspace, Identity::Local, self.grant.clone()),
        }
    }

    /// Returns the callers that an owner may preview as: those whose grant is covered by the owner's own.
    pub async fn callers_within_reach(&self, store: &Store) -> store::Result<Vec<Caller>> {
        if self.role < Role::Owner {
            return Ok(Vec::new());
        }
        let (workspace, tokens) = (&self.workspace, store.tenant(self.workspace.id).tokens().await?);
        let mut callers = Vec::from_iter(tokens.into_iter().map(|token| Caller::of_token(workspace, token)));
        callers.extend(self.members_within_reach(store).await?);
        callers.extend(Caller::anonymous(workspace));
        callers.retain(|caller| self.grant.covers(&caller.grant));
        Ok(callers)
    }

    /// Returns the members who reach no collection that this actor does not. Only editors and above are told of them.
    pub async fn members_within_reach(&self, store: &Store) -> store::Result<Vec<Caller>> {
        if self.role < Role::Editor {
            return Ok(Vec::new());
        }
        let members = store.tenant(self.workspace.id).memberships().await?;
        let callers = members
            .into_iter()
            .map(|member| Caller::of_member(&self.workspace, member));
        Ok(callers.filter(|caller| self.grant.covers(&caller.grant)).collect())
    }
}

impl Actor {
    pub fn command_line() -> Self {
        Self {
            label: "command line".to_owned(),
            operator: true,
            user: None,
            token: None,
            vouched_until: None,
        }
    }

    /// Returns the actor for a token, or `None` if the token may only use MCP.
    pub fn of_token(token: TokenRecord) -> Option<Self> {
        token.role()?;
        let operator = token.workspace_id.is_none();
        let label = format!("{}token {}", if operator { "operator " } else { "" }, token.name);
        Some(Self {
            label,
            operator,
            user: None,
            token: Some(token),
            vouched_until: None,
        })
    }

    /// Returns the actor for someone who has given this account's password.
    pub fn of_user(user: User) -> Self {
        Self {
            label: user.email.clone(),
            operator: user.operator,
            user: Some(user),
            token: None,
            vouched_until: None,
        }
    }

    /// Returns the actor for someone whose email address single sign-on has just verified.
    pub fn vouched_for(user: User) -> Self {
        Self {
            vouched_until: Some(Timestamp::now().plus_days(SSO_SESSION_DAYS)),
            ..Self::of_user(user)
        }
    }

    /// Returns what the person proved at sign-in, which decides the accounts that are theirs.
    pub fn claimant(&self) -> Option<Claimant> {
        let User {
            id,
            email,
            password_hash,
            ..
        } = self.user.clone()?;
        Some(match self.vouched_until {
            Some(_) if self.came_by_company() => Claimant::OwnsAccount(id),
            Some(_) => Claimant::OwnsAddress(email),
            None => Claimant::KnowsPassword {
                email,
                hash: password_hash,
            },
        })
    }

    /// Only a workspace's own provider signs anyone in to an account that is for that workspace alone.
    fn came_by_company(&self) -> bool {
        self.vouched_until.is_some() && self.user.as_ref().is_some_and(|user| user.home_id.is_some())
    }

    pub fn came_by_password(&self) -> bool {
        self.user.is_some() && self.vouched_until.is_none()
    }

    pub fn session_proof(&self) -> Option<SessionProof> {
        let (user, vouched_until) = (self.user.as_ref()?, self.vouched_until.map(|moment| moment.0));
        Some(SessionProof {
            user: user.id,
            generation: user.generation,
            vouched_until,
        })
    }

    /// Restores the actor of a browser session, or returns `None` if the session is no longer valid.
    pub async fn resume(store: &Store, proof: SessionProof) -> store::Result<Option<Self>> {
        let vouched_until = proof.vouched_until.map(Timestamp);
        let is_valid =
            |user: &User| user.generation == proof.generation && !vouched_until.is_some_and(Timestamp::has_passed);
        Ok(store.user(proof.user).await?.filter(is_valid).map(|user| Self {
            vouched_until,
            ..Self::of_user(user)
        }))
    }

    /// Looks up the actor's role and grant in a workspace. Returns `None` both when the workspace does not exist and
    /// when the actor has no access to it.
    pub async fn enter(&self, store: &Store, name: &str) -> store::Result<Option<WorkspaceActor>> {
        let Some(workspace) = store.workspace_named(name).await? else {
            return Ok(None);
        };
        let membership = match self.claimant() {
            Some(claimant) => store.tenant(workspace.id).membership_of(&claimant).await?,
            None => None,
        };
        let member = membership.as_ref().map(|membership| membership.user_id);
        let (role, grant) = match membership {
            Some(membership) if !self.operator => (membership.role, membership.grant),
            _ if self.operator => {
                let attributes = membership
                    .map(|membership| membership.grant.attributes)
                    .unwrap_or_default();
                (
                    Role::Owner,
                    Grant {
                        attributes,
                        ..Grant::default()
                    },
                )
            }
            _ => match self
                .token
                .as_ref()
                .filter(|token| token.workspace_id == Some(workspace.id.0))
            {
                Some(token) => (token.role().unwrap_or_default(), token.grant.clone()),
                None => return Ok(None),
            },
        };
        Ok(Some(WorkspaceActor {
            actor: self.clone(),
            workspace,
            role,
            grant,
            member,
            accepts: None,
            entry_role: role,
        }))
    }
}

impl Actor {
    /// Returns the party whose fair share the actor's requests count against. A tenant gets no more by inviting people
    /// or making tokens.
    pub fn party(&self) -> Party {
        let of_token = self.token.as_ref().and_then(|token| token.workspace_id);
        match (
            &self.user,
            of_token.or(self.user.as_ref().and_then(|user| user.home_id)),
        ) {
            (_, Some(workspace)) => Party::Workspace(workspace.into()),
            (Some(user), None) => Party::Account(user.id),
            (None, None) => Party::Operator,
        }
    }
}

impl WorkspaceActor {
    pub fn party(&self) -> Party {
        Party::Workspace(self.workspace.id)
    }

    /// Whether this is a person who has signed in some other way than the workspace demands.
    pub fn needs_company_sign_in(&self) -> bool {
        let actor = &self.actor;
        self.workspace.requires_company && actor.user.is_some() && !actor.operator && !actor.came_by_company()
    }
}
