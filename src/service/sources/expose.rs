//! Browsing a table, and serving its rows without any SQL being typed.

use super::{
    SourceService,
    databases::{SourceView, as_developer},
};
use crate::{
    auth::WorkspaceActor,
    model::{
        auth::rights::Role,
        item::{kind::Kind, lifecycle::Effect},
        limits::Budget,
        reason::Reason,
        sql::{
            expose::{self, Design, Exposure},
            signature::Signature,
            statement::Statement,
            table::Table,
        },
        text::names,
        validation::{ValidationError, quote, require},
    },
    service::{
        error::{Result, ServiceError},
        items::{
            validate::source_of,
            write::{self, Intent, VersionWrite},
        },
    },
    source::{Job, Mode, Rows, SourceError, SourceTarget},
};

const SAMPLE_ROWS: usize = 20;

/// A table that the actor may read.
pub struct OpenTable {
    pub source: SourceView,
    pub table: Table,
}

impl SourceService {
    pub async fn open_table(&self, actor: &WorkspaceActor, source: &str, label: &str) -> Result<OpenTable> {
        let source = self.source_named(actor, source).await?;
        let tables = self
            .source_tables(&source)
            .await
            .map_err(|error| Reason::SourceUnreachable.error(error.to_string()))?;
        let table = tables.into_iter().find(|table| table.label() == label);
        Ok(OpenTable {
            source,
            table: table.ok_or_else(|| ServiceError::NotFound(format!("table {}", quote(label))))?,
        })
    }

    /// Reads a sample of the table's rows, with the actor as the caller.
    pub async fn first_rows(&self, actor: &WorkspaceActor, open: &OpenTable) -> std::result::Result<Rows, SourceError> {
        let engine = open.source.engine;
        let columns = open.table.quoted_columns(engine);
        self.read_sql(
            actor,
            open,
            &format!("SELECT {columns} FROM {}", open.table.quoted(engine)),
            SAMPLE_ROWS,
        )
        .await
    }

    async fn read_sql(
        &self,
        actor: &WorkspaceActor,
        open: &OpenTable,
        sql: &str,
        rows: usize,
    ) -> std::result::Result<Rows, SourceError> {
        self.read_as(
            actor,
            &open.source.target,
            &Statement::parse(sql, open.source.engine).map_err(|error| SourceError::Rejected(error.message))?,
            rows,
        )
        .await
    }

    pub(super) async fn read_as(
        &self,
        actor: &WorkspaceActor,
        target: &SourceTarget,
        statement: &Statement,
        rows: usize,
    ) -> std::result::Result<Rows, SourceError> {
        let job = Job {
            statement,
            signature: &Signature::default(),
            values: &actor.as_caller().values(&actor.workspace.settings.attributes),
            budget: Budget {
                rows,
                bytes: self.limits.max_query_bytes,
                time: self.limits.time(None),
            },
            mode: &Mode::Read,
        };
        self.runner.run(target, job).await
    }

    /// Returns whether two rows share a key, and whether any row has no key.
    async fn check_key(
        &self,
        actor: &WorkspaceActor,
        open: &OpenTable,
        design: &Design<'_>,
    ) -> std::result::Result<[bool; 2], SourceError> {
        let mut found = [false; 2];
        for (flag, sql) in found.iter_mut().zip(design.key_checks().into_iter().flatten()) {
            *flag = self.read_sql(actor, open, &sql, 0).await?.truncated;
        }
        Ok(found)
    }

    /// Suggests how to serve a table: under a name that is free, and keyed by row number if its own key will not do.
    pub async fn suggest_exposure(&self, actor: &WorkspaceActor, open: &OpenTable) -> Result<Exposure> {
        let mut exposure = Exposure::suggested(&open.table);
        let (mut tenant, stem) = (self.store.tenant_as(actor, Role::Editor)?, exposure.name.clone());
        for number in 2.. {
            let mut is_taken = false;
            for kind in [Kind::Template, Kind::Tool, Kind::Resource] {
                is_taken |= tenant
                    .item_named(kind, &expose::item_name(kind, &exposure.name))
                    .await?
                    .is_some();
            }
            if !is_taken {
                break;
            }
            exposure.name = names::numbered(&stem, number);
        }
        exposure.collections = actor.grant.collections.iter().cloned().collect();
        if expose::has_row_numbers(open.source.engine, &open.table)
            && let Ok(design) = design(actor, open, &exposure)
            && self.check_key(actor, open, &design).await != Ok([false; 2])
        {
            exposure.key = vec![expose::ROW_NUMBER.to_owned()];
        }
        Ok(exposure)
    }

    /// Publishes the items that serve a table, all or none. Returns the effect and any warnings.
    pub async fn expose(
        &self,
        actor: &WorkspaceActor,
        open: &OpenTable,
        exposure: &Exposure,
    ) -> Result<(Effect, Vec<String>)> {
        let design = design(actor, open, exposure)?;
        let warning = match self.check_key(actor, open, &design).await {
            Ok([is_shared, is_lacking]) => {
                require(
                    !is_shared,
                    "key",
                    "some rows have the same key; tick another column, or more than one",
                )?;
                is_lacking.then(|| "Some rows have no key, and are not served.".to_owned())
            }
            Err(error) => Some(format!("The key was not checked to differ in every row: {error}")),
        };
        // An editor can open only an upload's tables, and Lectern writes the SQL, so the role can be raised.
        let actor = &as_developer(actor);
        let sources = self.store.tenant_as(actor, Role::Developer)?.sources().await?;
        let mut versions = Vec::new();
        for definition in design.definitions()? {
            versions.push(self.items.check(actor, &sources, definition).await?);
        }
        let mut edit = self.store.edit_as(actor, Role::Developer).await?;
        let (sources, mut effect) = (edit.sources().await?, Effect::Unchanged);
        for version in &versions {
            source_of(&version.outline, &sources)?;
            let item;
            (item, effect) = write::put(
                &mut edit,
                actor,
                None,
                VersionWrite::new(version, Intent::Publish, Some("Made from a table")),
            )
            .await?;
            write::check_address_is_free(&mut edit, item.kind, Some(item.id), version.address.as_deref()).await?;
        }
        edit.commit().await?;
        Ok((effect, Vec::from_iter(warning)))
    }
}

fn design<'a>(
    actor: &WorkspaceActor,
    open: &'a OpenTable,
    exposure: &'a Exposure,
) -> std::result::Result<Design<'a>, ValidationError> {
    Design::new(
        open.source.engine,
        &open.source.name,
        &open.table,
        exposure,
        &actor.workspace.settings.attributes,
    )
}
