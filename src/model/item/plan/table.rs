//! Builds a table item's plan, in which its rows are served just as a template's are.

use std::sync::Arc;

use super::{
    query::QueryPlan,
    readable::{ContentPlan, ItemAddress, ListingPlan, ReadPlan},
};
use crate::model::{
    item::definition::{Definition, Parameter, Query, Readable, Returns, TableItem},
    json::{coerce::JsonType, parameters::Parameters},
    sql::{data_type::DataType, engine::Engine, statement::Statement},
    table::{exposed::ExposedTable, shape::TableShape, sql::RowStatements},
    text::uri_template::UriTemplate,
    validation::{ValidationError, require},
};

#[derive(Debug)]
pub struct TablePlan {
    pub table: Arc<ExposedTable>,
    /// A statement that reads every column that the item uses.
    pub used: Statement,
    /// How the rows are served as resources, if the table has a key.
    pub rows: Option<ReadPlan>,
}

impl TablePlan {
    pub(super) fn of(
        definition: &Definition,
        item: &TableItem,
        engine: Engine,
        shape: Option<&TableShape>,
    ) -> Result<Self, ValidationError> {
        let Some((source, shape)) = definition.query.source.as_deref().zip(shape) else {
            return Err(ValidationError::new("source", "name the source that has the table"));
        };
        let table = ExposedTable::new(&definition.about, (source, engine), item, shape)?;
        let rows = item
            .uri_template
            .as_deref()
            .map(|written| rows(&table, &definition.query, written));
        Ok(Self {
            rows: rows.transpose()?,
            used: RowStatements::used(&table),
            table: Arc::new(table),
        })
    }
}

fn rows(table: &ExposedTable, query: &Query, written: &str) -> Result<ReadPlan, ValidationError> {
    let template: UriTemplate = written
        .parse()
        .map_err(|error: ValidationError| error.within("uriTemplate"))?;
    let variables = Vec::from_iter(
        template
            .variables()
            .filter(|(_, required)| *required)
            .map(|(name, _)| name),
    );
    require(
        variables.len() == table.key.len() && variables.len() == template.variables().count(),
        "uriTemplate",
        "write one {variable} for each column of the key, in the key's order",
    )?;
    let is_free = !variables.iter().any(|name| ["title", "description"].contains(name));
    require(
        is_free,
        "uriTemplate",
        "a variable cannot be named title or description",
    )?;

    let declared = table.key.iter().zip(&variables).map(|(column, name)| {
        let mut parameter = Parameter {
            name: (*name).to_owned(),
            ..Parameter::default()
        };
        match column.data_type {
            // MySQL's unsigned keys can be too large for an integer parameter, and it converts text itself.
            DataType::Integer if !table.engine.dialect().has_unsigned_integers => {
                parameter.kind = Some(JsonType::Integer)
            }
            DataType::ZonedTimestamp if table.engine.dialect().has_local_timestamps => {
                parameter.keywords.insert("format".to_owned(), "date-time".into());
            }
            _ => {}
        }
        parameter
    });
    let parameters = Parameters::from_list("uriTemplate", &Vec::from_iter(declared))?;
    let reading = QueryPlan::with_statement(RowStatements::one(table, &variables), query, Returns::Row);
    let (statement, order) = RowStatements::all(table, &variables);
    let listing = ListingPlan {
        statement,
        order,
        is_shown: table.item.listed == Some(true),
    };
    let shared = Readable {
        annotations: table.item.annotations.clone(),
        ttl_ms: table.item.ttl_ms,
        ..Readable::default()
    };
    ReadPlan::new(
        &shared,
        ItemAddress::Template(template, parameters.into()),
        ContentPlan::Json(reading),
        Some(listing),
    )
}
