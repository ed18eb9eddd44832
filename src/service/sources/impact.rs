//! What replacing a source would break.

use std::sync::Arc;

use super::SourceService;
use crate::{
    auth::WorkspaceActor,
    model::item::defect::Finding,
    service::{authorize::require_whole_workspace, concerns::Concerns, error::Result, items::defects::Diagnosis},
    store::SourceRecord,
};

impl SourceService {
    /// Returns what would break if `source` replaced the source of the same name, and the findings that it would have.
    pub async fn impact_of_source(
        &self,
        actor: &WorkspaceActor,
        source: &SourceRecord,
    ) -> Result<(Concerns, Vec<Finding>)> {
        require_whole_workspace(actor)?;
        let baseline = self.items.baseline(actor).await?;
        let replaced = self.store.tenant(actor.workspace.id).source(&source.name).await?;
        let is_upload = replaced.is_some_and(|old| old.upload.is_some());
        let catalog = Arc::new(baseline.catalog.with_source(source));
        let (found, mut findings) = (
            self.check_readers(&catalog, source, is_upload).await,
            baseline.findings.clone(),
        );
        findings.insert(source.name.clone(), found.clone());
        Ok((
            Concerns(baseline.compare(&Diagnosis::new(catalog, &findings), actor, |_| false)),
            found,
        ))
    }
}
