//! First-run setup: the one-time link that creates the operator's account and the first workspace.

use super::{
    WorkspaceService,
    settings::{NewWorkspace, name_is_taken},
};
use crate::{
    auth::Actor,
    model::{text::names, timestamp::Timestamp},
    service::{
        error::{Result, ServiceError},
        identity::accounts::add_user,
    },
    store::{Secret, random_text},
};

const SETUP_MINUTES: i64 = 30;

pub struct FirstRun {
    pub code: String,
    pub email: String,
    pub password: Secret,
    pub workspace: Option<NewWorkspace>,
}

impl WorkspaceService {
    /// Creates the code of a one-time setup link. Returns `None` once any account exists.
    pub async fn setup_code(&self) -> Result<Option<String>> {
        if self.store.has_users().await? {
            return Ok(None);
        }
        let code = random_text();
        self.store
            .add_setup_link(&code, Timestamp::now().plus_minutes(SETUP_MINUTES))
            .await?;
        Ok(Some(code))
    }

    /// Checks the link, and says whether the installation still needs its first workspace.
    pub async fn open_setup(&self, code: &str) -> Result<bool> {
        if !self.store.is_setup_link(code).await? {
            return Err(no_such_link());
        }
        Ok(self.store.workspaces().await?.is_empty())
    }

    pub async fn awaits_setup(&self) -> Result<bool> {
        Ok(!self.store.has_users().await?)
    }

    /// Creates the operator and, if the form has one, the first workspace, in one transaction.
    pub async fn first_run(&self, form: FirstRun) -> Result<Actor> {
        self.open_setup(&form.code).await?;
        let email = names::email(&form.email)?;
        let hash = self.identity.hash_new(&email, form.password).await?;
        if let Some(workspace) = &form.workspace {
            workspace.check()?;
        }

        let mut accounts = self.store.edit_accounts(&email).await?;
        if !accounts.use_setup_link(&form.code).await? {
            return Err(no_such_link());
        }
        let actor = Actor::of_user(add_user(&mut accounts, &email, &hash, true).await?);
        match form.workspace {
            Some(new) => {
                let edit = accounts
                    .into_new_workspace(&new.name)
                    .await?
                    .ok_or_else(|| name_is_taken(&new.name))?;
                new.initialise(edit, &actor).await?;
            }
            None => accounts.commit().await?,
        }
        Ok(actor)
    }
}

fn no_such_link() -> ServiceError {
    let why =
        "such set-up link: it has expired, or an account has been made. Start Lectern again, and it says how to go on";
    ServiceError::NotFound(why.to_owned())
}
