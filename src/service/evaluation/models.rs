//! Adding, changing and removing a workspace's language model.

use super::EvaluationService;
use crate::{
    auth::WorkspaceActor,
    llm::{Connection, ModelError, messages},
    model::{
        auth::rights::Role,
        evaluation::{
            provider::{self, ModelSettings},
            results::Answer,
        },
        text::names,
        validation::{ValidationError, require},
    },
    service::{
        authorize::{require_etag, require_whole_workspace},
        error::Result,
        etag::fingerprint,
    },
    store::{Action, ModelRecord, Secret},
};

const MAX_KEY_BYTES: usize = 4096;

/// A workspace's model, without its key.
pub struct ModelView {
    pub settings: ModelSettings,
    pub has_key: bool,
    pub calls_today: u32,
    pub etag: String,
}

pub struct NewModel<'a> {
    pub address: &'a str,
    pub name: &'a str,
    /// `None` keeps the key, as long as the address stays the same.
    pub key: Option<Secret>,
    pub daily_calls: u32,
    /// The tag of the model that the actor saw, which is empty if they saw none.
    pub etag: Option<&'a str>,
}

impl EvaluationService {
    fn etag_of(&self, record: Option<&ModelRecord>) -> String {
        let of_key = |key: &Secret| self.store.keys().derive(&format!("model key {}", key.expose()));
        record
            .map(|record| fingerprint(&(&record.settings, record.key.as_ref().map(of_key))))
            .unwrap_or_default()
    }

    pub async fn model(&self, actor: &WorkspaceActor) -> Result<Option<ModelView>> {
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        let Some(record) = tenant.model().await? else {
            return Ok(None);
        };
        Ok(Some(ModelView {
            etag: self.etag_of(Some(&record)),
            has_key: record.key.is_some(),
            calls_today: tenant.model_calls_today().await?,
            settings: record.settings,
        }))
    }

    pub async fn set_model(&self, actor: &WorkspaceActor, new: NewModel<'_>) -> Result<()> {
        require_whole_workspace(actor)?;
        let before = self.store.tenant_as(actor, Role::Owner)?.model().await?;
        let etag = self.etag_of(before.as_ref());
        require_etag(&etag, new.etag)?;
        let (address, name, most) = (
            provider::base_address(new.address)?,
            new.name.trim(),
            self.limits.max_model_calls,
        );
        require(
            !name.is_empty(),
            "name",
            "give the model's name, as the provider spells it",
        )?;
        names::check_line("name", name)?;
        require(
            (1..=most).contains(&new.daily_calls),
            "dailyCalls",
            format!("use a number from 1 to {most}"),
        )?;
        let fits = |key: &Secret| {
            (1..=MAX_KEY_BYTES).contains(&key.expose().len())
                && key.expose().bytes().all(|byte| byte.is_ascii_graphic())
        };
        require(
            new.key.as_ref().is_none_or(fits),
            "key",
            "a key has no spaces or accents; copy it again",
        )?;

        // An owner who could keep the key for another address could read it there.
        let (action, same) = (
            if before.is_some() {
                Action::Changed
            } else {
                Action::Created
            },
            before.filter(|before| before.settings.address == address),
        );
        let trusted = actor.actor.operator || same.as_ref().is_some_and(|same| same.settings.trusted);
        let settings = ModelSettings {
            address,
            name: name.to_owned(),
            daily_calls: new.daily_calls,
            trusted,
        };
        let key = new.key.or_else(|| same?.key);
        require(
            key.is_some() || !settings.is_hosted_provider(),
            "key",
            "this provider needs a key",
        )?;
        if let Err(error @ (ModelError::NotAllowed | ModelError::NotEncrypted)) =
            Connection::open(settings.clone(), None, &self.limits).await
        {
            return Err(ValidationError::new("address", error.to_string()).into());
        }

        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        require_etag(&self.etag_of(edit.model().await?.as_ref()), Some(&etag))?;
        edit.audit(action, &format!("the model {name} at {}", settings.destination()))
            .await?;
        edit.set_model(&ModelRecord { settings, key }).await?;
        Ok(edit.commit().await?)
    }

    pub async fn remove_model(&self, actor: &WorkspaceActor, etag: Option<&str>) -> Result<()> {
        require_whole_workspace(actor)?;
        let mut edit = self.store.edit_as(actor, Role::Owner).await?;
        let Some(record) = edit.model().await? else {
            return Ok(());
        };
        require_etag(&self.etag_of(Some(&record)), etag)?;
        edit.delete_model().await?;
        edit.audit(Action::Deleted, &format!("the model {}", record.settings.name))
            .await?;
        Ok(edit.commit().await?)
    }

    /// Asks the model for one word, and sends nothing of the workspace's.
    pub async fn test_model(&self, actor: &WorkspaceActor) -> Result<Answer> {
        let (connection, request) = (
            self.connect(actor).await?,
            [messages::user("Reply with the one word OK.")],
        );
        Ok(self
            .call(actor, &connection, (&request, &[]), &|_| ())
            .await?
            .into_answer())
    }
}
