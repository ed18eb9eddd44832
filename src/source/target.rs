//! Identifies the database that a statement runs on.

use std::sync::Arc;

use crate::model::{WorkspaceId, sql::engine::Engine};

/// A database to run statements on, and the workspace that it belongs to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SourceTarget {
    pub(super) workspace: WorkspaceId,
    pub engine: Engine,
    pub(super) place: Location,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Location {
    /// There is no source, so statements run on an empty SQLite database in memory.
    Nowhere,
    /// A file path or a serialised server address, as `locate` returned it.
    Given(Arc<str>),
    Upload {
        file: Arc<str>,
        size: u64,
    },
}

impl SourceTarget {
    pub fn new(workspace: WorkspaceId, engine: Engine, location: &str) -> Self {
        Self {
            workspace,
            engine,
            place: Location::Given(location.into()),
        }
    }

    /// Returns the target for an uploaded SQLite database, which is kept in the store.
    pub fn upload(workspace: WorkspaceId, file: &str, size: u64) -> Self {
        Self {
            workspace,
            engine: Engine::Sqlite,
            place: Location::Upload {
                file: file.into(),
                size,
            },
        }
    }

    /// Returns the id of the uploaded file, if the target is one.
    pub fn upload_id(&self) -> Option<&str> {
        if let Location::Upload { file, .. } = &self.place {
            Some(file)
        } else {
            None
        }
    }

    /// Returns an empty SQLite database, for items that name no source.
    pub fn empty(workspace: WorkspaceId) -> Self {
        Self {
            workspace,
            engine: Engine::Sqlite,
            place: Location::Nowhere,
        }
    }
}
