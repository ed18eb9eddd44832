//! Validation of a definition that needs its source. It runs before any lock is taken.

use super::{ItemService, tables::TableBatch};
use crate::{
    auth::WorkspaceActor,
    catalog::target_of,
    model::{
        auth::rights::Role,
        item::{
            definition::Definition,
            plan::{self, Plan, StatementMetadata},
        },
        reason::Reason,
        validation::{ValidationError, quote, require},
    },
    service::error::{Result, ServiceError},
    source::{SourceError, SourceTarget},
    store::{NewVersion, SourceRecord},
};

/// Returns the source that a definition names, if it names one. Fails if the workspace has no such source.
pub fn source_of<'a>(definition: &Definition, sources: &'a [SourceRecord]) -> Result<Option<&'a SourceRecord>> {
    let Some(name) = &definition.query.source else {
        return Ok(None);
    };
    let found = sources.iter().find(|source| source.name == *name);
    let remedy = "connect a database or upload a sheet under that name first";
    Ok(Some(found.ok_or_else(|| {
        ValidationError::new(
            "source",
            format!("this workspace has no source {}; {remedy}", quote(name)),
        )
    })?))
}

impl ItemService {
    /// Validates a definition against its source, and returns the version to store.
    pub async fn check(
        &self,
        actor: &WorkspaceActor,
        sources: &[SourceRecord],
        definition: Definition,
    ) -> Result<NewVersion> {
        self.check_among(actor, sources, definition, &mut TableBatch::default())
            .await
    }

    /// Does what `check` does, for one of several definitions that are saved together.
    pub async fn check_among(
        &self,
        actor: &WorkspaceActor,
        sources: &[SourceRecord],
        mut definition: Definition,
        batch: &mut TableBatch,
    ) -> Result<NewVersion> {
        let (plan, metadata) = self.compile(actor, sources, &mut definition, batch).await?;
        Ok(NewVersion::new(definition, &metadata, plan.address_key())?)
    }

    /// Builds a definition's plan, and has the source describe its statements. A table's defaults are filled in.
    pub(super) async fn compile(
        &self,
        actor: &WorkspaceActor,
        sources: &[SourceRecord],
        definition: &mut Definition,
        batch: &mut TableBatch,
    ) -> Result<(Plan, StatementMetadata)> {
        plan::check_limits(definition, &self.limits)?;
        if definition.table().is_some() {
            plan::check_about(&definition.about)?;
            self.authorise_asking(actor, definition, batch.is_preview).await?;
        }
        let source = source_of(definition, sources)?;
        let target = source.map_or_else(
            || SourceTarget::empty(actor.workspace.id),
            |source| target_of(actor.workspace.id, source),
        );
        let is_upload = source.is_some_and(|source| source.upload.is_some());
        let table = self
            .complete_table(actor, (&target, is_upload), definition, batch)
            .await?;
        let plan = Plan::of(definition, target.engine, table.as_ref())?;
        self.check_included(actor, definition, &plan).await?;
        let is_writable = source.is_some_and(|source| source.writable);
        let rule = "a tool that changes rows needs a source that is writable; allow that for the source first";
        require(!definition.writes() || is_writable, "writes", rule)?;
        let metadata = self
            .describe(&target, &plan)
            .await
            .map_err(|(field, error)| match error {
                SourceError::Unreachable(_) => Reason::SourceUnreachable.at("source", error.to_string()),
                SourceError::TimedOut(_) => Reason::SourceUnreachable.at(field, error.to_string()),
                _ => Reason::InvalidSql.at(field, error.to_string()),
            })?;
        plan.check_metadata(&metadata)?;
        Ok((plan, StatementMetadata { table, ..metadata }))
    }

    /// Has the source prepare each statement. An error comes with the name of the field that holds the statement.
    pub async fn describe(
        &self,
        target: &SourceTarget,
        plan: &Plan,
    ) -> std::result::Result<StatementMetadata, (String, SourceError)> {
        let mut metadata = StatementMetadata::default();
        for usage in plan.statements() {
            let schemas = Vec::from_iter(
                usage
                    .statement
                    .parameters()
                    .map(|name| plan.property(name).unwrap_or(&serde_json::Value::Null)),
            );
            match self
                .runner
                .describe(target, usage.statement, &schemas, usage.writes)
                .await
            {
                Ok(signature) => metadata.statements.insert(usage.field, signature),
                Err(error) => return Err((usage.field, error)),
            };
        }
        Ok(metadata)
    }

    /// Validates a draft whose SQL may be unfinished, whose database may be down, or that is a skill without a
    /// description. Such an error is returned beside the version instead of failing the call.
    pub(super) async fn check_unfinished(
        &self,
        actor: &WorkspaceActor,
        sources: &[SourceRecord],
        mut definition: Definition,
    ) -> Result<(NewVersion, Option<ValidationError>)> {
        plan::check_limits(&definition, &self.limits)?;
        plan::check_about(&definition.about)?;
        source_of(&definition, sources)?;
        let compiled = self
            .compile(actor, sources, &mut definition, &mut TableBatch::default())
            .await;
        let may_wait = |problem: &ValidationError| {
            (definition.skill().is_some() && problem.field == "description")
                || definition.least_role() == Role::Developer
                || problem.field == "source"
                || problem.field.ends_with(".suggest")
        };
        let (metadata, address, problem) = match compiled {
            Ok((plan, metadata)) => (metadata, plan.address_key(), None),
            Err(ServiceError::Invalid(problem)) if may_wait(&problem) => {
                (StatementMetadata::default(), None, Some(problem))
            }
            Err(other) => return Err(other),
        };
        Ok((NewVersion::new(definition, &metadata, address)?, problem))
    }
}
