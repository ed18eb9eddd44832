//! Staging of uploaded files in the store between a preview and its confirmation, which may reach another node.

use std::sync::Arc;

use bytes::Bytes;

use super::error::Result;
use crate::{
    auth::WorkspaceActor,
    formats::InputFile,
    model::{auth::rights::Role, text::names},
    store::Store,
    traffic::{self, Traffic},
};

/// The path, the subfolders and the size of each staged file.
type Manifest = Vec<(String, Option<String>, usize)>;

/// Keeps the files of an import, or the file of a source, until the person has confirmed the preview.
pub struct Staging {
    pub(super) store: Store,
    pub(super) traffic: Arc<Traffic>,
}

/// Returns the encryption context that ties staged files to the actor who uploaded them. They are encrypted because a
/// configuration file may hold passwords.
fn encryption_context(actor: &WorkspaceActor) -> String {
    format!("staged {} {}", actor.workspace.id.0, actor.actor.label)
}

/// Joins the files into one: a line with their manifest, and then the bytes of each.
fn pack(files: &[InputFile]) -> Vec<u8> {
    let manifest = Manifest::from_iter(
        files
            .iter()
            .map(|file| (file.path.clone(), file.below.clone(), file.bytes.len())),
    );
    let head = format!("{}\n", serde_json::json!(manifest));
    let mut parts = vec![head.as_bytes()];
    parts.extend(files.iter().map(|file| &file.bytes[..]));
    parts.concat()
}

fn unpack(mut rest: Bytes) -> Option<Vec<InputFile>> {
    let head = rest.split_to(rest.iter().position(|byte| *byte == b'\n')? + 1);
    let manifest: Manifest = serde_json::from_slice(&head).ok()?;
    let file = |(path, below, size)| {
        (size <= rest.len()).then(|| InputFile {
            path,
            below,
            bytes: rest.split_to(size),
            ..InputFile::default()
        })
    };
    manifest.into_iter().map(file).collect()
}

impl Staging {
    /// Stages the files, and returns a ticket with which to load them again.
    pub async fn stage(&self, actor: &WorkspaceActor, files: &[InputFile]) -> Result<String> {
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        let packed = pack(files);
        let id = tenant.add_encrypted_file(&encryption_context(actor), &packed).await?;
        Ok(format!("{id} {}", packed.len()))
    }

    /// Loads the files that a ticket stands for. Returns `None` if they have expired or are another actor's.
    pub async fn load(&self, actor: &WorkspaceActor, ticket: &str) -> Result<Option<Vec<InputFile>>> {
        let mut tenant = self.store.tenant_as(actor, Role::Editor)?;
        let Some((id, size)) = ticket.split_once(' ').filter(|(id, _)| names::is_name(id)) else {
            return Ok(None);
        };
        let size = size.parse().unwrap_or(0);
        let permit = self.traffic.permit_to_work_on(actor.party(), size).await?;
        let packed = tenant.encrypted_file(&encryption_context(actor), id, size).await?;
        Ok(packed.and_then(|packed| unpack(traffic::counted(packed, permit))))
    }
}
