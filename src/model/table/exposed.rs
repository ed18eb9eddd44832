//! A table item together with its shape, which is all that a query needs to know of it.

use super::shape::{TableShape, TypedColumn};
use crate::model::{
    item::definition::{About, TableItem},
    sql::engine::Engine,
    validation::{ValidationError, quote},
};

#[derive(Debug)]
pub struct ExposedTable {
    pub about: About,
    pub source: String,
    pub engine: Engine,
    pub item: TableItem,
    pub shape: TableShape,
    /// The columns that apps see, in the item's order. A query can name no others.
    pub columns: Vec<TypedColumn>,
    pub key: Vec<TypedColumn>,
    pub label: Option<TypedColumn>,
}

impl ExposedTable {
    pub fn new(
        about: &About,
        (source, engine): (&str, Engine),
        item: &TableItem,
        shape: &TableShape,
    ) -> Result<Self, ValidationError> {
        let find = |name: &String| {
            let missing = || ValidationError::new("columns", format!("the table has no column {}", quote(name)));
            shape.column(name).cloned().ok_or_else(missing)
        };
        Ok(Self {
            about: about.clone(),
            source: source.to_owned(),
            engine,
            columns: item
                .columns()
                .iter()
                .map(|column| find(&column.name))
                .collect::<Result<_, _>>()?,
            key: item.key().iter().map(find).collect::<Result<_, _>>()?,
            label: item.visible_label().map(find).transpose()?,
            item: item.clone(),
            shape: shape.clone(),
        })
    }

    pub fn name(&self) -> &str {
        &self.about.name
    }

    /// Returns the name that people know the table by.
    pub fn title(&self) -> &str {
        self.about.title.as_deref().unwrap_or(self.name())
    }

    /// Yields the name of each column that the item reads, whether or not apps see it. A name can come twice.
    pub fn used_columns(&self) -> impl Iterator<Item = &str> {
        let named = self.columns.iter().chain(&self.key).chain(&self.label);
        let linking = self.item.links().iter().flat_map(|link| &link.columns);
        let filtering = self.shape.filters.iter().filter(|filter| filter.hops.is_empty());
        let all = named
            .chain(filtering.map(|filter| &filter.column))
            .map(|column| &column.name);
        all.chain(linking).map(String::as_str)
    }

    pub fn reads_the_same_as(&self, other: &Self) -> bool {
        (&self.source, &self.shape.name) == (&other.source, &other.shape.name)
    }
}
