//! The operator's choice of which workspaces follow which libraries.

use std::{collections::BTreeSet, ops::Bound};

use super::WorkspaceService;
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::{
            attributes,
            rights::{self, Grant, Role},
        },
        item::kind::Kind,
        reason::Reason,
        validation::quote,
        workspace::follow::FollowTerms,
    },
    service::{
        authorize::{require_etag, require_operator},
        error::{Result, ServiceError},
        etag::fingerprint,
        items::library_warnings,
    },
    store::{Action, Follow, Workspace},
};

const MAX_LIBRARIES: usize = 20;
const MAX_WARNINGS: usize = 20;

/// Returns the entity tag of a following, or of there being none.
pub fn follow_tag(terms: Option<&FollowTerms>) -> String {
    fingerprint(&terms)
}

fn in_words(library: &str, terms: &FollowTerms) -> String {
    let collections = terms.collections.iter().map(|name| format!(", in {name}"));
    let attributes = terms
        .attributes
        .iter()
        .map(|(key, value)| format!(", with {key}={value:?}"));
    [format!("the library {library}")]
        .into_iter()
        .chain(collections)
        .chain(attributes)
        .collect()
}

impl WorkspaceService {
    pub async fn libraries(&self, actor: &WorkspaceActor) -> Result<Vec<Follow>> {
        Ok(self.store.tenant_as(actor, Role::Owner)?.follows().await?)
    }

    /// Only the operator learns the names of a library's followers.
    pub async fn followers(&self, actor: &WorkspaceActor) -> Result<Vec<Follow>> {
        require_operator(&actor.actor, "list a library's followers")?;
        Ok(self.store.tenant_as(actor, Role::Owner)?.followers().await?)
    }

    async fn library_named(&self, name: &str) -> Result<Workspace> {
        let found = self.store.workspace_named(name).await?;
        Ok(
            found
                .ok_or_else(|| Reason::InvalidField.at("library", format!("there is no workspace {}", quote(name))))?,
        )
    }

    /// Has the workspace follow a library on these terms, in place of any that it had. Returns warnings about the items
    /// that it will not get, or that will not work for it.
    pub async fn follow(
        &self,
        actor: &WorkspaceActor,
        library: &str,
        terms: &FollowTerms,
        etag: Option<&str>,
    ) -> Result<Vec<String>> {
        require_operator(&actor.actor, "choose what a workspace follows")?;
        let (library, name) = (self.library_named(library).await?, &actor.workspace.name);
        Reason::InvalidField.unless(
            library.id != actor.workspace.id,
            "library",
            "a workspace cannot follow itself",
        )?;
        rights::check_collections(&terms.collections)?;
        attributes::check_values(&terms.attributes, &library.settings.attributes)?;

        // Both workspaces are locked, so that neither can take the other role meanwhile.
        let mut nested = self
            .store
            .edit_accounts(&actor.actor.label)
            .await?
            .in_workspace(library.id)
            .await?;
        let why = format!("{} follows a library itself, and a library follows none", library.name);
        Reason::WrongState.unless(!nested.edit.workspace().await?.is_follower, "library", why)?;
        let mut nested = nested.leave().in_workspace(actor.workspace.id).await?;
        let edit = &mut nested.edit;
        let why = format!("{name} is a library, and a library follows none");
        Reason::WrongState.unless(!edit.workspace().await?.is_library, "library", why)?;

        let follows = edit.follows().await?;
        let before = follows
            .iter()
            .find(|follow| follow.other == library.id)
            .map(|follow| &follow.terms);
        require_etag(&follow_tag(before), etag)?;
        let why = format!("a workspace follows at most {MAX_LIBRARIES} libraries");
        Reason::LimitExceeded.unless(before.is_some() || follows.len() < MAX_LIBRARIES, "library", why)?;
        if before != Some(terms) {
            let subject = in_words(&library.name, terms);
            edit.put_follow(library.id, terms).await?;
            edit.audit(Action::Followed, &subject).await?;
            edit.audit_for_installation(Action::Followed, &format!("{subject}, for {name}"))
                .await?;
            nested.leave().commit().await?;
        } else {
            drop(nested);
        }
        self.follow_warnings(&library, terms).await
    }

    async fn follow_warnings(&self, library: &Workspace, terms: &FollowTerms) -> Result<Vec<String>> {
        let (catalog, everything) = (self.items.catalogs.latest(library.id).await?, Grant::default());
        let all = Kind::ALL
            .into_iter()
            .flat_map(|kind| catalog.items(kind, Bound::Unbounded, &everything));
        let followed = Vec::from_iter(
            all.map(|(_, item)| item)
                .filter(|item| terms.cover(&item.definition.about.collections)),
        );
        let filled = BTreeSet::from_iter(followed.iter().flat_map(|item| &item.definition.about.collections));
        let empty = terms.collections.iter().filter(|name| !filled.contains(name));
        let mut warnings = Vec::from_iter(
            empty.map(|name| format!("The library has published nothing in the collection {}.", quote(name))),
        );
        warnings.extend(library_warnings::of_items(&library.settings, &followed, |key| {
            terms.attributes.contains_key(key)
        }));
        warnings.truncate(MAX_WARNINGS);
        Ok(warnings)
    }

    pub async fn unfollow(&self, actor: &WorkspaceActor, library: &str, etag: Option<&str>) -> Result<()> {
        require_operator(&actor.actor, "choose what a workspace follows")?;
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        let found = edit.follows().await?.into_iter().find(|follow| follow.name == library);
        let name = &actor.workspace.name;
        let follow =
            found.ok_or_else(|| ServiceError::NotFound(format!("library {} that {name} follows", quote(library))))?;
        require_etag(&follow_tag(Some(&follow.terms)), etag)?;
        edit.delete_follow(follow.other).await?;
        edit.audit(Action::Unfollowed, &format!("the library {library}"))
            .await?;
        edit.audit_for_installation(Action::Unfollowed, &format!("the library {library}, for {name}"))
            .await?;
        Ok(edit.commit().await?)
    }
}
