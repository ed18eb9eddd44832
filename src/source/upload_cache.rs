//! A node's copies of uploaded databases. The store has the originals, so any copy can be deleted at any time.

use std::{
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use moka::sync::Cache;
use tempfile::{NamedTempFile, TempPath};
use tokio::{io::AsyncWriteExt, sync::Mutex};

use super::{
    error::{Result, SourceError},
    target::{Location, SourceTarget},
};
use crate::model::WorkspaceId;

/// A file that no source uses is deleted only at this age, because some process may still be working on a younger one.
const GRACE_PERIOD: Duration = Duration::from_secs(600);

/// The storage that holds the original of each uploaded database.
#[async_trait::async_trait]
pub trait BlobStore: Send + Sync {
    /// Returns one part of a file. Parts are numbered from 0.
    async fn part(&self, workspace: WorkspaceId, file: &str, number: i64) -> io::Result<Option<Vec<u8>>>;

    /// Lists the files that sources currently use.
    async fn files_in_use(&self) -> io::Result<Vec<(WorkspaceId, String)>>;
}

/// A cache of uploaded databases in the data directory, filled from the store on first use.
pub struct UploadCache {
    directory: PathBuf,
    blob_store: Box<dyn BlobStore>,
    fetching: Cache<PathBuf, Arc<Mutex<()>>>,
}

/// Checks a copy's size, because a full disk or a careless restore of the data directory can leave it truncated.
fn is_whole(copy: &Path, size: u64) -> bool {
    copy.metadata().is_ok_and(|metadata| metadata.len() == size)
}

impl UploadCache {
    pub fn new(data_dir: &Path, blob_store: impl BlobStore + 'static) -> Self {
        let fetching = Cache::builder().time_to_idle(GRACE_PERIOD).build();
        Self {
            directory: data_dir.join("uploads"),
            blob_store: Box::new(blob_store),
            fetching,
        }
    }

    pub(super) fn path(&self, workspace: WorkspaceId, file: &str) -> PathBuf {
        self.directory.join(format!("{}-{file}.sqlite", workspace.0))
    }

    /// Creates an empty file that only this system user can read. It is deleted when the returned path is dropped.
    pub fn scratch(&self) -> io::Result<TempPath> {
        Ok(self.locked_scratch()?.into_temp_path())
    }

    /// Does what `scratch` does, for a file that may wait for long. No sweep deletes it while it is open.
    pub fn locked_scratch(&self) -> io::Result<NamedTempFile> {
        std::fs::create_dir_all(&self.directory)?;
        let file = NamedTempFile::new_in(&self.directory)?;
        // A file system without locks still has the grace period.
        let _ = file.as_file().try_lock_shared();
        Ok(file)
    }

    /// If the target is an upload, fetches it from the store unless this node already has a whole copy.
    pub(super) async fn ensure(self: &Arc<Self>, target: &SourceTarget) -> Result<()> {
        let Location::Upload { file, size } = target.place.clone() else {
            return Ok(());
        };
        let (upload_cache, workspace) = (self.clone(), target.workspace);
        if is_whole(&self.path(workspace, &file), size) {
            return Ok(());
        }
        // The fetch runs in its own task, so that a request that times out does not waste what has been fetched.
        let fetched = tokio::spawn(async move { upload_cache.fetch(workspace, &file, size).await }).await;
        fetched.map_err(io::Error::other).flatten().map_err(|error| {
            tracing::error!(%error, "cannot copy an uploaded file into the data directory");
            SourceError::Unreachable("its file cannot be fetched; the server's log says why".to_owned())
        })
    }

    async fn fetch(&self, workspace: WorkspaceId, file: &str, size: u64) -> io::Result<()> {
        let path = self.path(workspace, file);
        let lock = self.fetching.get_with_by_ref(&path, Arc::default);
        let _fetching = lock.lock().await;
        if is_whole(&path, size) {
            return Ok(());
        }
        let unfinished = self.scratch()?;
        let mut copy = tokio::fs::File::create(&unfinished).await?;
        let (mut number, mut written) = (0, 0);
        while written < size {
            let part = self
                .blob_store
                .part(workspace, file, number)
                .await?
                .ok_or(io::ErrorKind::UnexpectedEof)?;
            copy.write_all(&part).await?;
            (number, written) = (number + 1, written + part.len() as u64);
        }
        copy.flush().await?;
        copy.sync_all().await?;
        Ok(unfinished.persist(path)?)
    }

    /// Deletes the copies of uploads that have been replaced or removed.
    pub async fn sweep(&self) -> io::Result<()> {
        let is_old = |entry: &std::fs::DirEntry| {
            entry
                .metadata()
                .and_then(|metadata| metadata.modified())
                .is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > GRACE_PERIOD))
        };
        let entries = std::fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let mut unused: std::collections::HashSet<PathBuf> = entries.filter(is_old).map(|entry| entry.path()).collect();
        if !unused.is_empty() {
            for (workspace, file) in self.blob_store.files_in_use().await? {
                unused.remove(&self.path(workspace, &file));
            }
        }
        let is_locked = |path: &PathBuf| {
            File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
        };
        unused
            .into_iter()
            .filter(|path| !is_locked(path))
            .try_for_each(std::fs::remove_file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct NoFiles;

    #[async_trait::async_trait]
    impl BlobStore for NoFiles {
        async fn part(&self, _: WorkspaceId, _: &str, _: i64) -> io::Result<Option<Vec<u8>>> {
            Ok(None)
        }

        async fn files_in_use(&self) -> io::Result<Vec<(WorkspaceId, String)>> {
            Ok(Vec::new())
        }
    }

    #[tokio::test]
    async fn a_sweep_spares_an_old_file_while_it_is_locked() {
        let directory = tempfile::tempdir().unwrap();
        let cache = UploadCache::new(directory.path(), NoFiles);
        let waiting = cache.locked_scratch().unwrap();
        waiting
            .as_file()
            .set_modified(std::time::SystemTime::now() - 2 * GRACE_PERIOD)
            .unwrap();
        cache.sweep().await.unwrap();
        assert!(waiting.path().exists());

        waiting.as_file().unlock().unwrap();
        cache.sweep().await.unwrap();
        assert!(!waiting.path().exists());
    }
}
