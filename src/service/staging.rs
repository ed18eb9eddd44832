//! Staging of an import's files in the store, so that any node can find them after the preview.

use super::{error::Result, imports::ImportService};
use crate::{
    auth::WorkspaceActor,
    formats::InputFile,
    model::{auth::rights::Role, text::names, validation::ValidationError},
    store::FILE_HOURS,
};

/// Returns the encryption context that ties staged files to the actor who uploaded them. They are encrypted because a
/// configuration file may hold passwords.
fn encryption_context(actor: &WorkspaceActor) -> String {
    format!("import {} {}", actor.workspace.id.0, actor.actor.label)
}

impl ImportService {
    /// Stages the files, and returns a ticket with which to load them again.
    pub async fn stage_files(&self, actor: &WorkspaceActor, files: &[InputFile]) -> Result<String> {
        let contents = Vec::from_iter(files.iter().map(|file| (&file.path, &file.below, file.bytes.len())));
        let mut packed = format!("{}\n", serde_json::json!(contents)).into_bytes();
        files.iter().for_each(|file| packed.extend(&file.bytes));
        let sealed = self.store.keys().seal(&encryption_context(actor), &packed);
        Ok(format!(
            "{} {}",
            self.store
                .tenant_as(actor, Role::Editor)?
                .add_file(sealed.as_bytes())
                .await?,
            sealed.len()
        ))
    }

    /// Loads the staged files that a ticket stands for. Fails if they have expired or are another actor's.
    pub async fn staged_files(&self, actor: &WorkspaceActor, ticket: &str) -> Result<Vec<InputFile>> {
        let expired = || {
            ValidationError::new(
                "file",
                format!("files wait for {FILE_HOURS} hours to be imported; choose them again"),
            )
        };
        let (id, size) = ticket
            .split_once(' ')
            .filter(|(id, _)| names::is_name(id))
            .ok_or_else(expired)?;
        let size = size.parse().unwrap_or(0);
        let room = self.traffic.permit_to_work_on(actor.party(), size).await?;
        let sealed = self.store.tenant_as(actor, Role::Editor)?.file(id, size).await?;
        let unpack = |sealed: Vec<u8>| {
            let mut rest = crate::traffic::counted(
                self.store
                    .keys()
                    .open(&encryption_context(actor), str::from_utf8(&sealed).ok()?)?,
                room,
            );
            let head = rest.split_to(rest.iter().position(|byte| *byte == b'\n')? + 1);
            let contents: Vec<(String, Option<String>, usize)> = serde_json::from_slice(&head).ok()?;
            let file = |(path, below, size)| {
                (size <= rest.len()).then(|| InputFile {
                    path,
                    below,
                    bytes: rest.split_to(size),
                    location: None,
                })
            };
            contents.into_iter().map(file).collect()
        };
        Ok(sealed.and_then(unpack).ok_or_else(expired)?)
    }
}
