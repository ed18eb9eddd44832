//! The search indexes of all of a workspace's uploaded tables, within the workspace's share of memory.

use std::sync::Arc;

use super::{
    segment::{Edition, edition_of},
    table::{TableIndex, Unsearched},
    table_reader::{SearchedTable, TableReader},
    turns::{SearchError, Turns},
};
use crate::{catalog::layer::Layer, model::item::kind::Kind, source::SourceTarget, store::digest};
use crate::{
    catalog::{compiled::Catalog, item::Item},
    model::auth::rights::Grant,
};

#[derive(Default)]
pub struct RowIndex {
    tables: Vec<IndexedTable>,
}

struct IndexedTable {
    name: String,
    /// The version of the item, and the upload that it read.
    edition: (Edition, SourceTarget),
    /// The bytes that the table was allowed.
    room: usize,
    index: Result<Arc<TableIndex>, Unsearched>,
}

impl RowIndex {
    /// Returns the index of `layer`. A table is read again only if its item or its upload has been replaced.
    pub(super) async fn updated(
        &self,
        layer: &Layer,
        (reader, turns): (&TableReader, &Turns),
        max_bytes: usize,
    ) -> Result<Self, SearchError> {
        let (mut tables, mut room) = (Vec::new(), max_bytes);
        for (_, item) in layer.every_item(Kind::Table) {
            let Some(table) = SearchedTable::of(layer, item) else {
                continue;
            };
            let edition = (edition_of(item), table.target.clone());
            let known = self.tables.iter().find(|known| known.edition == edition);
            let index = match known.map(|known| (&known.index, known.room)) {
                Some((Ok(index), _)) if index.size <= room => Ok(index.clone()),
                Some((Ok(_), _)) => Err(Unsearched::TooLarge),
                Some((Err(Unsearched::TooLarge), tried)) if room <= tried + tried / 8 => Err(Unsearched::TooLarge),
                _ => {
                    let stamp = digest(format!("{:?}{:?}", edition.0, table.target.upload_id()))[..6].to_owned();
                    TableIndex::build((layer.workspace.id, table, stamp), (reader, turns), room)
                        .await?
                        .map(Arc::new)
                }
            };
            let size = index.as_ref().map_or(0, |index| index.size);
            tables.push(IndexedTable {
                name: item.name().to_owned(),
                edition,
                room,
                index,
            });
            room = room.saturating_sub(size);
        }
        Ok(Self { tables })
    }

    pub(super) fn size(&self) -> usize {
        self.tables
            .iter()
            .map(|table| 1024 + table.index.as_ref().map_or(0, |index| index.size))
            .sum()
    }

    /// Whether some table could not be read, which may go better later.
    pub(super) fn has_failures(&self) -> bool {
        self.tables
            .iter()
            .any(|table| matches!(table.index, Err(Unsearched::Unreadable(_))))
    }

    /// Yields the item and the index of each table that the grant reaches in the catalog, in list order.
    pub fn tables<'a>(
        &'a self,
        catalog: &'a Catalog,
        grant: &'a Grant,
    ) -> impl Iterator<Item = (&'a Item, &'a Result<Arc<TableIndex>, Unsearched>)> {
        self.tables.iter().filter_map(|table| {
            let item = catalog.named(Kind::Table, &table.name, grant)?;
            (edition_of(item) == table.edition.0).then_some((item, &table.index))
        })
    }
}
