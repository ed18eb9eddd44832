//! Looks up the tables, links and columns that a query names. What the caller does not reach is simply not there.

use std::collections::HashSet;

use super::{
    arguments::{Mistake, ensure},
    plan::Path,
};
use crate::model::{
    sql::{data_type::Family, period::Unit},
    table::{
        exposed::ExposedTable,
        relations::{Link, Reach},
        resolve::MAX_LINK_DEPTH,
        shape::TypedColumn,
    },
    text::lookup,
    validation::quote,
};

/// One query follows at most this many different links.
const MAX_JOINS: usize = 16;

pub fn find_table<'a>(reach: Reach<'a>, name: &str) -> Result<&'a ExposedTable, Mistake> {
    reach.table(name).ok_or_else(|| {
        let names = || reach.tables().map(ExposedTable::name);
        let (meant, all) = (lookup::did_you_mean(name, names()), lookup::listed(names()));
        Mistake(format!(
            "There is no table {}.{meant} The tables are: {all}.",
            quote(name)
        ))
    })
}

fn column_of<'a>(table: &'a ExposedTable, name: &str) -> Option<&'a TypedColumn> {
    lookup::by_name(name, table.columns.iter(), |column| &column.name)
}

/// Resolves the names of one query, and counts the links that it follows.
pub(super) struct Names<'a> {
    reach: Reach<'a>,
    joins: HashSet<(usize, Vec<&'a str>)>,
    /// The number of the subquery that is being read. Each joins its links anew.
    pub scope: usize,
}

impl<'a> Names<'a> {
    pub fn new(reach: Reach<'a>) -> Self {
        Self {
            reach,
            joins: HashSet::new(),
            scope: 0,
        }
    }

    fn link_of(&self, table: &ExposedTable, name: &str, is_many: bool) -> Option<&'a Link> {
        let links = self.reach.links(table).filter(|link| link.is_many == is_many);
        lookup::by_name(name, links, |link| &link.name)
    }

    /// Follows the links at the start of `written`. Returns them, the table at their end, and the rest of the text.
    fn follow<'w>(
        &mut self,
        mut table: &'a ExposedTable,
        written: &'w str,
    ) -> Result<(Vec<&'a Link>, &'a ExposedTable, &'w str), Mistake> {
        let (mut links, mut rest) = (Vec::<&Link>::new(), written);
        while let Some((step, after)) = rest.split_once('.').filter(|_| column_of(table, rest).is_none()) {
            match self.link_of(table, step, false) {
                Some(link) => {
                    links.push(link);
                    table = &link.to;
                    self.joins
                        .insert((self.scope, links.iter().map(|link| link.name.as_str()).collect()));
                }
                None if let Some(link) = self.link_of(table, step, true) => return Err(leads_to_many(table, link)),
                // A model that thinks in SQL puts the table's own name before a column.
                None if rest == written && step.eq_ignore_ascii_case(table.name()) => {}
                None => return Err(self.no_link(table, step)),
            }
            ensure(links.len() <= MAX_LINK_DEPTH, || {
                format!("A path follows at most {MAX_LINK_DEPTH} links.")
            })?;
            ensure(self.joins.len() <= MAX_JOINS, || {
                format!("A query follows at most {MAX_JOINS} different links.")
            })?;
            rest = after;
        }
        Ok((links, table, rest))
    }

    pub fn path(&mut self, table: &'a ExposedTable, written: &str) -> Result<Path<'a>, Mistake> {
        let (links, table, name) = self.follow(table, written)?;
        let column = column_of(table, name).ok_or_else(|| self.no_column(table, name))?;
        Ok(Path { links, table, column })
    }

    /// Resolves a path that may end in a unit of time, as `InvoiceDate:month` does.
    pub fn path_with_unit(
        &mut self,
        table: &'a ExposedTable,
        written: &str,
    ) -> Result<(Path<'a>, Option<Unit>), Mistake> {
        let whole = self.path(table, written);
        let Some((stem, suffix)) = written.rsplit_once(':').filter(|_| whole.is_err()) else {
            return Ok((whole?, None));
        };
        let path = self.path(table, stem.trim_end())?;
        let unit = Unit::ALL
            .into_iter()
            .find(|unit| unit.as_str().eq_ignore_ascii_case(suffix.trim()));
        let unknown = || {
            Mistake(format!(
                "{} is no unit of time. Use :year, :quarter, :month, :week or :day.",
                quote(suffix)
            ))
        };
        let (unit, data_type) = (unit.ok_or_else(unknown)?, path.column.data_type);
        ensure(data_type.family() == Family::Time, || {
            format!(
                "Only a date takes :{}, and the type of {} is {}.",
                unit.as_str(),
                path.written(),
                data_type.word()
            )
        })?;
        Ok((path, Some(unit)))
    }

    /// Resolves the name of a link for `some` or `none`. Returns the links before it too.
    pub fn related(&mut self, table: &'a ExposedTable, written: &str) -> Result<(Vec<&'a Link>, &'a Link), Mistake> {
        let (links, table, name) = self.follow(table, written)?;
        let last = self
            .link_of(table, name, true)
            .or_else(|| self.link_of(table, name, false));
        Ok((links, last.ok_or_else(|| self.no_link(table, name))?))
    }

    fn no_link(&self, table: &ExposedTable, name: &str) -> Mistake {
        let names = || self.reach.links(table).map(|link| link.name.as_str());
        let by_table = self
            .reach
            .links(table)
            .find(|link| link.to.name().eq_ignore_ascii_case(name));
        let meant = lookup::did_you_mean(by_table.map_or(name, |link| &link.name), names());
        let known = match lookup::listed(names()) {
            none if none.is_empty() => "It has no links.".to_owned(),
            all => format!("Its links are: {all}."),
        };
        Mistake(format!("{} has no link {}.{meant} {known}", table.name(), quote(name)))
    }

    fn no_column(&self, table: &ExposedTable, name: &str) -> Mistake {
        if let Some(link) = self.link_of(table, name, false) {
            let example = link
                .to
                .label
                .as_ref()
                .and_then(|label| column_of(&link.to, &label.name));
            let example = example.or(link.to.columns.first()).map_or("", |column| &column.name);
            return Mistake(format!(
                "{0} is a link. Name one of its columns, as in {0}.{example}.",
                link.name
            ));
        }
        if let Some(link) = self.link_of(table, name, true) {
            return leads_to_many(table, link);
        }
        if [" + ", " - ", " * ", " / "].iter().any(|sign| name.contains(sign)) {
            return Mistake("group_by takes no arithmetic. For each range of values, ask with a condition.".to_owned());
        }
        let own = || table.columns.iter().map(|column| column.name.as_str());
        let links = self.reach.links(table).filter(|link| !link.is_many);
        let linked = links
            .clone()
            .filter_map(|link| Some(format!("{}.{}", link.name, column_of(&link.to, name)?.name)));
        let linked = Vec::from_iter(linked);
        let meant = match linked.is_empty() {
            true => lookup::did_you_mean(name, own()),
            false => format!(" Did you mean {}?", linked.join(" or ")),
        };
        let onward = match lookup::listed(links.map(|link| link.name.as_str())) {
            none if none.is_empty() => none,
            all => format!(" A path such as link.column can follow: {all}."),
        };
        let all = lookup::listed(own());
        Mistake(format!(
            "{} has no column {}.{meant} Its columns are: {all}.{onward}",
            table.name(),
            quote(name)
        ))
    }
}

fn leads_to_many(table: &ExposedTable, link: &Link) -> Mistake {
    let (name, other, reverse) = (&link.name, link.to.name(), &link.reverse);
    Mistake(format!(
        "{name} leads to many rows for each of {}, so no path goes through it. To show or measure those rows, \
         query the table {other} and reach this one as {reverse}.column. To filter by them, use {{\"column\": \
         \"{name}\", \"op\": \"some\", \"where\": [...]}} or the op none.",
        table.name()
    ))
}
