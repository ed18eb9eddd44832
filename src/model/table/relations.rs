//! The links between a workspace's tables, and the part of them that one caller reaches.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;

use super::{exposed::ExposedTable, proposal, resolve::MAX_LINK_DEPTH, shape::Hop};
use crate::model::{auth::rights::Grant, item::definition::TableLink, text::lookup};

/// A link as seen from one of its ends.
#[derive(Clone, Debug)]
pub struct Link {
    pub name: String,
    pub to: Arc<ExposedTable>,
    pub hop: Hop,
    /// The link is seen from the side of the one row, so it leads to many.
    pub is_many: bool,
    /// The name of the same link as seen from `to`.
    pub reverse: String,
    /// The items that the same foreign key leads to before this one. The first that a caller reaches has the link's name.
    earlier: Vec<Arc<ExposedTable>>,
    /// The link is named after its table, for a caller who reaches an earlier item too.
    is_alias: bool,
}

#[derive(Debug, Default)]
pub struct Relations {
    tables: IndexMap<String, (Arc<ExposedTable>, Vec<Link>)>,
}

/// The tables and links that exist for one caller.
#[derive(Clone, Copy)]
pub struct Reach<'a> {
    tables: &'a dyn Tables,
    grant: &'a Grant,
}

/// The tables of one workspace, or also those of its libraries. No link leads from one part to another.
pub trait Tables: Sync {
    /// Returns the parts in list order, and `None` after the last.
    fn part(&self, number: usize) -> Option<&Relations>;
    fn shows(&self, table: &ExposedTable, grant: &Grant) -> bool;
}

impl Tables for Relations {
    fn part(&self, number: usize) -> Option<&Relations> {
        (number == 0).then_some(self)
    }

    fn shows(&self, table: &ExposedTable, grant: &Grant) -> bool {
        grant.reaches(&table.about.collections)
    }
}

impl Link {
    /// Returns the link as an item would write it.
    pub fn written(&self) -> TableLink {
        TableLink {
            name: self.name.clone(),
            columns: self.hop.pairs.iter().map(|(own, _)| own.name.clone()).collect(),
            to: self.to.name().to_owned(),
            back: None,
        }
    }
}

impl Relations {
    /// Links the tables. A later table replaces an earlier one of its name, and a link that fits no table is left out.
    pub fn new(tables: impl IntoIterator<Item = Arc<ExposedTable>>) -> Self {
        let tables = IndexMap::<_, _>::from_iter(tables.into_iter().map(|table| (table.name().to_owned(), table)));
        let mut readers = HashMap::<_, Vec<_>>::new();
        for table in tables.values() {
            readers
                .entry((&table.source, &table.shape.name))
                .or_default()
                .push(table);
        }

        let mut found = Vec::new();
        for from in tables.values() {
            let mut add = |name: &String,
                           columns: &[String],
                           to: &Arc<ExposedTable>,
                           back: Option<&String>,
                           earlier: &[&Arc<ExposedTable>]| {
                if let Some(hop) = from
                    .shape
                    .hop(columns, &to.shape, to.item.key())
                    .filter(|_| from.source == to.source)
                {
                    let reverse = back.cloned().unwrap_or_else(|| from.name().to_owned());
                    let (name, to) = (name.clone(), to.clone());
                    found.push((
                        from,
                        Link {
                            name,
                            to,
                            hop,
                            is_many: false,
                            reverse,
                            earlier: earlier.iter().map(|table| Arc::clone(table)).collect(),
                            is_alias: false,
                        },
                    ));
                }
            };
            for link in from.item.links() {
                if let Some(to) = tables.get(&link.to) {
                    add(&link.name, &link.columns, to, link.back.as_ref(), &[]);
                }
            }
            if from.item.links.is_none() {
                for (name, key) in proposal::foreign_links(&from.shape) {
                    let readers = readers.get(&(&from.source, &key.table)).map_or(&[][..], Vec::as_slice);
                    for (index, to) in readers.iter().enumerate() {
                        add(&name, &key.columns, to, None, &readers[..index]);
                    }
                }
            }
        }

        let mut uses = HashMap::<_, usize>::new();
        for (_, link) in &found {
            *uses
                .entry((link.to.name().to_owned(), link.reverse.clone()))
                .or_default() += 1;
        }
        let mut links = HashMap::<String, Vec<Link>>::new();
        for (from, mut link) in found {
            // Flights leave from one airport and arrive at another, and the airport must tell the two apart.
            if uses[&(link.to.name().to_owned(), link.reverse.clone())] > 1 {
                link.reverse = format!("{}_by_{}", from.name(), link.name);
            }
            let pairs = link
                .hop
                .pairs
                .iter()
                .map(|(own, target)| (target.clone(), own.clone()))
                .collect();
            links.entry(link.to.name().to_owned()).or_default().push(Link {
                name: link.reverse.clone(),
                to: from.clone(),
                hop: Hop {
                    table: from.shape.name.clone(),
                    pairs,
                    is_unique: false,
                    is_reversed: true,
                },
                earlier: Vec::new(),
                is_alias: false,
                is_many: true,
                reverse: link.name.clone(),
            });
            let name = format!("{}_in_{}", link.name, link.to.name().replace('-', "_"));
            let alias = (!link.earlier.is_empty()).then(|| Link {
                name,
                is_alias: true,
                ..link.clone()
            });
            links
                .entry(from.name().to_owned())
                .or_default()
                .extend([link].into_iter().chain(alias));
        }
        let with_links = |(name, table): (&String, &Arc<ExposedTable>)| {
            let mut own = links.remove(name).unwrap_or_default();
            own.sort_by_key(|link| link.is_many);
            (name.clone(), (table.clone(), own))
        };
        Self {
            tables: tables.iter().map(with_links).collect(),
        }
    }

    pub fn reach<'a>(&'a self, grant: &'a Grant) -> Reach<'a> {
        Reach::new(self, grant)
    }

    /// Returns the relations that there would be with these tables added, or in place of those of their names.
    pub fn with(&self, tables: impl IntoIterator<Item = Arc<ExposedTable>>) -> Self {
        Self::new(self.tables.values().map(|(table, _)| table.clone()).chain(tables))
    }
}

impl<'a> Reach<'a> {
    pub fn new(tables: &'a dyn Tables, grant: &'a Grant) -> Self {
        Self { tables, grant }
    }

    pub fn has(self, table: &ExposedTable) -> bool {
        self.tables.shows(table, self.grant)
    }

    fn parts(self) -> impl Iterator<Item = &'a Relations> + Clone {
        (0..).map_while(move |number| self.tables.part(number))
    }

    pub fn tables(self) -> impl Iterator<Item = &'a ExposedTable> + Clone {
        let all = self
            .parts()
            .flat_map(|part| part.tables.values())
            .map(|(table, _)| &**table);
        all.filter(move |table| self.has(table))
    }

    /// Finds a table by its name, in any case that is unambiguous.
    pub fn table(self, name: &str) -> Option<&'a ExposedTable> {
        let named = self.parts().filter_map(|part| part.tables.get(name));
        let exact = named.map(|(table, _)| &**table).find(|table| self.has(table));
        exact.or_else(|| lookup::by_name(name, self.tables(), |table| table.name()))
    }

    /// Yields a table's links: first those that lead to one row, then those that lead to many.
    pub fn links(self, table: &ExposedTable) -> impl Iterator<Item = &'a Link> + Clone + use<'a> {
        self.all_links(table)
            .filter(move |link| link.is_alias == link.earlier.iter().any(|earlier| self.has(earlier)))
    }

    fn all_links(self, table: &ExposedTable) -> impl Iterator<Item = &'a Link> + Clone + use<'a> {
        // Two parts can each have a table of this name.
        let named = self.parts().filter_map(|part| part.tables.get(table.name()));
        let own = named.min_by_key(|(known, _)| !std::ptr::eq(&**known, table));
        let links = own.map_or(&[][..], |(_, links)| links);
        links.iter().filter(move |link| self.has(&link.to))
    }

    /// Returns the filters of the tables that this one hangs on, for those caller values that it has no filter by. Each
    /// comes with its link, and is written as an entry of this table's `only`.
    pub fn missing_filters(self, table: &ExposedTable) -> Vec<(&'a Link, String, String)> {
        let mut missing: Vec<(&Link, String, String)> = Vec::new();
        let mut parents = Vec::from_iter(
            self.all_links(table)
                .filter(|link| !link.is_many && !link.is_alias && link.to.name() != table.name()),
        );
        // A row that must have the link belongs to the other row more surely than one that may have it.
        parents.sort_by_key(|link| link.hop.pairs.iter().any(|(own, _)| own.nullable));
        for link in parents {
            for ((path, value), filter) in link.to.item.only.iter().zip(&link.to.shape.filters) {
                let mut values = table.item.only.values().chain(missing.iter().map(|(.., value)| value));
                if filter.hops.len() < MAX_LINK_DEPTH && values.all(|known| known != value) {
                    missing.push((link, format!("{}.{path}", link.name), value.clone()));
                }
            }
        }
        missing
    }

    /// Yields the tables that hang on this one and lack a filter of its.
    pub fn unfiltered_dependents(self, table: &'a ExposedTable) -> impl Iterator<Item = &'a ExposedTable> {
        let mut dependents = Vec::from_iter(self.links(table).filter(|link| link.is_many).map(|link| &*link.to));
        dependents.dedup_by_key(|dependent| dependent.name());
        dependents.into_iter().filter(move |dependent| {
            let missing = self.missing_filters(dependent);
            missing.iter().any(|(link, ..)| link.to.name() == table.name())
        })
    }
}
