//! Compiled workspaces in memory, which are refreshed when the feed says that they have changed.

mod catalogs;
mod compiled;
mod drafts;
mod item;
mod kind_index;
mod layer;
mod libraries;
mod list_index;
mod list_indexes;
mod resolve;
mod result_cache;
mod search;
mod skill;
mod word_index;

pub use self::{
    catalogs::Catalogs,
    compiled::Catalog,
    drafts::DraftReader,
    item::Item,
    kind_index::ListPosition,
    layer::target_of,
    list_index::{Facet, IndexEntry, ListIndex, VersionSummary},
    list_indexes::ListIndexes,
    resolve::Resolved,
    result_cache::ResultCache,
    search::{RowHit, SearchError, SearchIndexes, SearchedTable, TableIndex, TextIndex, Unsearched},
    skill::{ServedFile, ServedSkill},
};
