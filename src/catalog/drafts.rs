//! Decides which drafts an editor's own app gets in place of what is published, and marks them.

use super::layer::Layer;
use crate::{
    model::{
        auth::rights::{Grant, Role},
        item::{definition::Definition, plan::Plan},
        sql::engine::Engine,
    },
    store::{PublishedRow, Snapshot},
};

const MARK: &str = "[Draft]";

/// Whom a catalog with drafts is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DraftReader {
    pub grant: Grant,
    /// They could publish SQL by themselves, so a draft of it gives them nothing that they could not have anyway.
    pub publishes_sql: bool,
}

impl DraftReader {
    /// A prompt or a table counts as SQL only where it differs in that from `published`.
    fn may_get(&self, draft: &Definition, published: Option<&Definition>) -> bool {
        let has_new_sql = draft.role_to_replace(published) >= Role::Developer || draft.widens(published);
        let is_reached = [draft]
            .into_iter()
            .chain(published)
            .all(|side| self.grant.reaches(&side.about.collections));
        is_reached && (self.publishes_sql || !has_new_sql)
    }
}

impl Layer {
    /// Returns the layer with the drafts in `snapshot` that the reader may get, or `None` if there are none.
    pub(super) fn with_drafts(&self, mut snapshot: Snapshot, reader: &DraftReader) -> Option<Self> {
        snapshot
            .items
            .retain_mut(|row| self.prepare_draft(row, reader).is_some());
        if snapshot.items.is_empty() {
            return None;
        }
        Some(Self {
            has_drafts: true,
            ..Self::build(Some(self), snapshot)
        })
    }

    /// Marks the row as a draft. Returns `None` if the published version is to stay, as it does for an unfinished draft.
    fn prepare_draft(&self, row: &mut PublishedRow, reader: &DraftReader) -> Option<()> {
        let (mut draft, metadata) = row.parse().ok()?;
        reader
            .may_get(&draft, self.with_id(row.kind, row.id).map(|item| &item.definition))
            .then_some(())?;
        let engine = self
            .source_of(&draft)
            .map_or(Engine::Sqlite, |(target, _)| target.engine);
        let plan = Plan::of(&draft, engine, metadata.table.as_ref()).ok()?;
        plan.statements()
            .iter()
            .all(|usage| metadata.statements.contains_key(&usage.field))
            .then_some(())?;
        // Apps show people the title, and the model the description.
        draft.about.title = Some(format!("{MARK} {}", draft.label()));
        draft.about.description = Some(format!("{MARK} {}", draft.description()).trim_end().to_owned());
        Plan::of(&draft, engine, metadata.table.as_ref()).ok()?;
        row.set_outline(&draft).ok()
    }
}
