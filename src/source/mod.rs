//! Runs statements on tenants' databases. Each engine has a folder here, and a variant of `Backend`.

mod backend;
mod backend_request;
mod compose;
mod error;
mod job;
mod limiter;
pub mod locate;
mod mysql;
mod pool;
mod postgres;
mod runner;
mod schema;
mod security;
mod sqlite;
mod target;
mod upload_cache;

pub use self::{
    error::SourceError,
    job::{Job, Mode, Rows},
    runner::QueryRunner,
    security::{LinkSecurity, SecurityReport},
    sqlite::{
        HeavyQuery,
        build::{Builder, copy_uploaded as copy_sqlite, create as create_sqlite},
    },
    target::SourceTarget,
    upload_cache::{BlobStore, UploadCache},
};
