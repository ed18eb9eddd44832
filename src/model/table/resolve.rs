//! Checks a table item against its source's tables, and fills in what it leaves to them.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{
    proposal,
    shape::{Hop, RowFilter, TableShape},
};
use crate::model::{
    auth::attributes::CALLER_PREFIX,
    item::definition::{ShownColumn, TableItem},
    sql::{data_type::Family, engine::Engine, table::Table},
    text::{lookup, names},
    validation::{ValidationError, quote, require},
};

/// A path, in a query or in a row filter, follows at most this many links.
pub const MAX_LINK_DEPTH: usize = 4;
const MAX_KEY_COLUMNS: usize = 8;
const MAX_LINKS: usize = 100;
const MAX_FILTERS: usize = 8;

/// One source's tables, and the table items that read them.
pub struct SourceSchema<'a> {
    pub source: &'a str,
    pub engine: Engine,
    pub tables: &'a [Table],
    /// The source's published table items and those that are being saved together, by name.
    pub items: &'a IndexMap<String, TableItem>,
}

/// Finds a table by its name, with or without its schema, in any case that is unambiguous.
pub fn find_table<'a>(tables: &'a [Table], written: &str) -> Result<&'a Table, ValidationError> {
    if let Some(table) = tables
        .iter()
        .find(|table| table.schema.is_none() && table.name == written)
    {
        return Ok(table);
    }
    let spellings = |table: &'a Table| {
        [
            (table.label(), table),
            (format!("{}.{}", table.namespace, table.name), table),
        ]
    };
    let spellings = Vec::from_iter(tables.iter().flat_map(spellings));
    match lookup::by_name(written, spellings.iter(), |(name, _)| name) {
        Some((_, table)) => Ok(table),
        None => {
            let meant = lookup::did_you_mean(written, spellings.iter().step_by(2).map(|(name, _)| name.as_str()));
            let message = format!(
                "the source has no table {} that its user may read.{meant}",
                quote(written)
            );
            Err(ValidationError::new("table", message))
        }
    }
}

/// Returns a column's name as the database spells it.
fn spelt(shape: &TableShape, field: &str, written: &str) -> Result<String, ValidationError> {
    let names = || shape.columns.iter().map(|column| column.name.as_str());
    lookup::by_name(written, names(), |name| name)
        .map(str::to_owned)
        .ok_or_else(|| {
            let (table, meant) = (shape.name.label(), lookup::did_you_mean(written, names()));
            ValidationError::new(field, format!("{table} has no column {}.{meant}", quote(written)))
        })
}

fn respell<'a>(
    shape: &TableShape,
    field: &str,
    columns: impl IntoIterator<Item = &'a mut String>,
) -> Result<(), ValidationError> {
    let mut seen = HashSet::new();
    for column in columns {
        *column = spelt(shape, field, column)?;
        require(
            seen.insert(column.clone()),
            field,
            format!("{} appears twice", quote(column)),
        )?;
    }
    Ok(())
}

/// A key stands in every row's URI, so one that looks like a secret is never taken unasked.
fn usual_key(table: &Table) -> Vec<String> {
    let key = table.primary_key();
    if key.iter().any(|column| proposal::looks_secret(column)) {
        Vec::new()
    } else {
        key
    }
}

impl SourceSchema<'_> {
    /// Completes the item called `name` and returns its shape. Only `listed`, which needs the rows, is left as it is.
    pub fn resolve(&self, name: &str, item: &mut TableItem) -> Result<TableShape, ValidationError> {
        require(!item.table.is_empty(), "table", "name the table or view in the source")?;
        let table = find_table(self.tables, &item.table)?;
        let mut shape = TableShape::of(table, self.engine);

        let usual = || {
            proposal::usual_columns(&shape)
                .map(|column| ShownColumn::named(&column.name))
                .collect()
        };
        let columns = item.columns.get_or_insert_with(usual);
        require(!columns.is_empty(), "columns", "show at least one column")?;
        respell(&shape, "columns", columns.iter_mut().map(|column| &mut column.name))?;

        let key = item.key.get_or_insert_with(|| usual_key(table));
        require(
            key.len() <= MAX_KEY_COLUMNS,
            "key",
            format!("a key has at most {MAX_KEY_COLUMNS} columns"),
        )?;
        respell(&shape, "key", key.iter_mut())?;
        if key.is_empty() {
            require(
                item.uri_template.is_none(),
                "uriTemplate",
                "rows have an address only if the table has a key",
            )?;
        } else if item.uri_template.is_none() {
            item.uri_template = Some(proposal::uri_template(self.source, name, key));
        }

        respell(&shape, "label", &mut item.label)?;
        for term in &mut item.list_order {
            let column = term.strip_prefix('-').unwrap_or(term);
            *term = format!(
                "{}{}",
                &term[..term.len() - column.len()],
                spelt(&shape, "listOrder", column)?
            );
        }
        check_links(item, &shape)?;

        require(
            item.only.len() <= MAX_FILTERS,
            "only",
            format!("a table has at most {MAX_FILTERS} filters"),
        )?;
        let filters = item
            .only
            .iter()
            .map(|(path, value)| self.filter(item, &shape, path, value));
        shape.filters = filters.collect::<Result<_, _>>()?;
        Ok(shape)
    }

    fn filter(
        &self,
        item: &TableItem,
        shape: &TableShape,
        path: &str,
        value: &str,
    ) -> Result<RowFilter, ValidationError> {
        let caller_key = value.strip_prefix(CALLER_PREFIX).unwrap_or_default();
        let rule = format!(
            "{} is no value of the caller's; write one such as caller_email",
            quote(value)
        );
        require(names::check_identifier("only", caller_key).is_ok(), "only", rule)?;

        let (mut hops, mut item, mut shape, mut rest) = (Vec::new(), Some(item), shape.clone(), path);
        while let Some((link, after)) = rest.split_once('.').filter(|_| spelt(&shape, "", rest).is_err()) {
            require(
                hops.len() < MAX_LINK_DEPTH,
                "only",
                format!("a path follows at most {MAX_LINK_DEPTH} links"),
            )?;
            let hop;
            (hop, item, shape) = self.follow(item, &shape, link)?;
            hops.push(hop);
            rest = after;
        }
        let column = spelt(&shape, "only", rest)?;
        let column = shape.columns.into_iter().find(|known| known.name == column);
        let comparable =
            column.filter(|column| column.data_type.family() != Family::Time && column.data_type.word() != "other");
        let rule = || {
            format!(
                "{} cannot say whose a row is; choose a column of text or numbers",
                quote(path)
            )
        };
        Ok(RowFilter {
            hops,
            column: comparable.ok_or_else(|| ValidationError::new("only", rule()))?,
            caller_key: caller_key.to_owned(),
        })
    }

    /// Follows the link called `name`, and returns the item and the shape at its other end.
    fn follow(
        &self,
        item: Option<&TableItem>,
        shape: &TableShape,
        name: &str,
    ) -> Result<(Hop, Option<&TableItem>, TableShape), ValidationError> {
        let invalid = |why: String| ValidationError::new("only", why);
        let no_link = |known: Vec<&str>| {
            let meant = lookup::did_you_mean(name, known);
            invalid(format!("{} has no link {}.{meant}", shape.name.label(), quote(name)))
        };
        let (columns, other_item, other) = if let Some(links) = item.and_then(|item| item.links.as_ref()) {
            let link = lookup::by_name(name, links.iter(), |link| &link.name);
            let link = link.ok_or_else(|| no_link(links.iter().map(|link| link.name.as_str()).collect()))?;
            let other = self.items.get(&link.to).ok_or_else(|| {
                invalid(format!(
                    "the link {name} leads to {}, which is not published for this source",
                    link.to
                ))
            })?;
            (
                link.columns.clone(),
                Some(other),
                find_table(self.tables, &other.table)?,
            )
        } else {
            let links = proposal::foreign_links(shape);
            let link = lookup::by_name(name, links.iter(), |(name, _)| name);
            let (_, key) = link.ok_or_else(|| no_link(links.iter().map(|(name, _)| name.as_str()).collect()))?;
            let other = find_table(self.tables, &key.table.label())?;
            let reads_it =
                |item: &&TableItem| find_table(self.tables, &item.table).is_ok_and(|read| std::ptr::eq(read, other));
            (key.columns.clone(), self.items.values().find(reads_it), other)
        };
        let other_shape = TableShape::of(other, self.engine);
        let (mut columns, mut key) = (
            columns,
            other_item
                .and_then(|item| item.key.clone())
                .unwrap_or_else(|| usual_key(other)),
        );
        respell(shape, "only", &mut columns)?;
        respell(&other_shape, "only", &mut key)?;
        let hop = shape.hop(&columns, &other_shape, &key);
        let hop = hop.ok_or_else(|| invalid(format!("the link {name} does not fit the key of {}", other.label())))?;
        Ok((hop, other_item, other_shape))
    }
}

fn check_links(item: &mut TableItem, shape: &TableShape) -> Result<(), ValidationError> {
    require(
        item.links().len() <= MAX_LINKS,
        "links",
        format!("a table has at most {MAX_LINKS} links"),
    )?;
    let mut seen = HashSet::new();
    for (index, link) in item.links.iter_mut().flatten().enumerate() {
        let field = |key: &str| format!("links[{index}].{key}");
        names::check_identifier(&field("name"), &link.name)?;
        require(
            seen.insert(link.name.to_lowercase()),
            field("name"),
            format!("{} appears twice", link.name),
        )?;
        require(
            !link.columns.is_empty(),
            field("columns"),
            "choose the column that holds the other row's key",
        )?;
        respell(shape, &field("columns"), &mut link.columns)?;
        require(
            names::is_name(&link.to),
            field("to"),
            "name the table that the link leads to",
        )?;
        link.back
            .iter()
            .try_for_each(|back| names::check_name(&field("back"), back))?;
    }
    Ok(())
}
