//! Gives sources access to the uploaded files in the store. It lives here because `source` may not import `store`.

use std::io;

use crate::{model::WorkspaceId, source::BlobStore, store::Store};

#[async_trait::async_trait]
impl BlobStore for Store {
    async fn part(&self, workspace: WorkspaceId, file: &str, number: i64) -> io::Result<Option<Vec<u8>>> {
        self.tenant(workspace)
            .file_part(file, number)
            .await
            .map_err(io::Error::other)
    }

    async fn files_in_use(&self) -> io::Result<Vec<(WorkspaceId, String)>> {
        Store::files_in_use(self).await.map_err(io::Error::other)
    }
}
