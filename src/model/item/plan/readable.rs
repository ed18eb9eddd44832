//! Validates a resource or a template and builds its plan: address, content and listing.

use std::collections::HashSet;

use super::{
    metadata::StatementMetadata,
    query::{self, QueryPlan},
};
use crate::model::{
    item::definition::{Annotations, Parameter, Query, Readable, Returns},
    json::parameters::Parameters,
    sql::{engine::Engine, keyset::SortKey, statement::Statement},
    text::{placeholder::Text, uri, uri_template::UriTemplate},
    validation::{ValidationError, require},
    workspace::settings,
};

/// The plan of a resource or a template.
#[derive(Debug)]
pub struct ReadPlan {
    pub address: ItemAddress,
    pub mime_type: String,
    pub reading: ContentPlan,
    pub listing: Option<ListingPlan>,
    pub ttl_ms: u64,
}

#[derive(Debug)]
pub enum ItemAddress {
    /// A resource's URI, normalised.
    Fixed(String),
    Template(UriTemplate, Box<Parameters>),
}

/// Where the content comes from.
#[derive(Debug)]
pub enum ContentPlan {
    Stored { binary: bool },
    Json(QueryPlan),
    Text(Text, Option<QueryPlan>),
    Blob(String, QueryPlan),
}

/// The query that lists a template's resources.
#[derive(Debug)]
pub struct ListingPlan {
    pub statement: Statement,
    /// The sort order: the `listOrder` columns, then the template's variables.
    pub order: Vec<SortKey>,
    /// Whether the rows are in `resources/list`. If not, the statement serves only to complete a key.
    pub is_shown: bool,
}

impl ReadPlan {
    pub(super) fn of_resource(resource: &Readable, query: &Query, engine: Engine) -> Result<Self, ValidationError> {
        let written = resource.uri.as_deref().unwrap_or_default();
        uri::check("uri", written)?;
        require(
            !written.contains(['{', '}']),
            "uri",
            "an address with variables belongs to a template",
        )?;
        let reading = if query.sql.is_some() {
            require(resource.blob.is_none(), "blob", "give blob or sql, not both")?;
            require(
                resource.original.is_none(),
                "original",
                "only a stored resource has an original",
            )?;
            computed(resource, query, engine, &HashSet::new())?
        } else {
            check_no_query(resource, query)?;
            require(
                resource.text.is_some() != resource.blob.is_some(),
                "text",
                "give one of text, blob and sql",
            )?;
            ContentPlan::Stored {
                binary: resource.blob.is_some(),
            }
        };
        Self::new(resource, ItemAddress::Fixed(uri::normalize(written)), reading, None)
    }

    pub(super) fn of_template(definition: &Readable, query: &Query, engine: Engine) -> Result<Self, ValidationError> {
        let written = definition.uri_template.as_deref().unwrap_or_default();
        let template: UriTemplate = written
            .parse()
            .map_err(|error: ValidationError| error.within("uriTemplate"))?;
        let variables: HashSet<&str> = template.variables().map(|(name, _)| name).collect();
        require(
            !variables.is_empty(),
            "uriTemplate",
            "a template needs a variable, as in shop://orders/{id}",
        )?;
        let parameters = parameters(&template, &definition.parameters)?;
        let reading = computed(definition, query, engine, &variables)?;
        let listing = listing(definition, &template, engine)?;
        Self::new(
            definition,
            ItemAddress::Template(template, Box::new(parameters)),
            reading,
            listing,
        )
    }

    pub(super) fn new(
        definition: &Readable,
        address: ItemAddress,
        reading: ContentPlan,
        listing: Option<ListingPlan>,
    ) -> Result<Self, ValidationError> {
        definition.annotations.iter().try_for_each(check_annotations)?;
        let (default_type, default_ttl) = match &reading {
            ContentPlan::Stored { binary: true } => ("application/octet-stream", settings::DEFAULT_TTL_MS),
            ContentPlan::Stored { binary: false } | ContentPlan::Text(_, None) => {
                ("text/plain", settings::DEFAULT_TTL_MS)
            }
            ContentPlan::Text(_, Some(_)) => ("text/plain", 0),
            ContentPlan::Json(_) => ("application/json", 0),
            ContentPlan::Blob(..) => ("application/octet-stream", 0),
        };
        let mime_type = definition.mime_type.as_deref().unwrap_or(default_type);
        require(
            mime_type.parse::<mime_guess::Mime>().is_ok(),
            "mimeType",
            "write a type such as text/markdown",
        )?;
        let ttl_ms = definition
            .ttl_ms
            .unwrap_or(if listing.is_some() { 0 } else { default_ttl });
        settings::check_ttl("ttlMs", ttl_ms)?;
        Ok(Self {
            address,
            mime_type: mime_type.to_owned(),
            reading,
            listing,
            ttl_ms,
        })
    }

    pub fn template(&self) -> Option<&UriTemplate> {
        if let ItemAddress::Template(template, _) = &self.address {
            Some(template)
        } else {
            None
        }
    }

    /// Returns the listing if its rows are in `resources/list`.
    pub fn shown_listing(&self) -> Option<&ListingPlan> {
        self.listing.as_ref().filter(|listing| listing.is_shown)
    }

    pub fn query(&self) -> Option<&QueryPlan> {
        match &self.reading {
            ContentPlan::Stored { .. } => None,
            ContentPlan::Json(query) | ContentPlan::Blob(_, query) => Some(query),
            ContentPlan::Text(_, query) => query.as_ref(),
        }
    }

    pub(super) fn check_metadata(&self, metadata: &StatementMetadata) -> Result<(), ValidationError> {
        let columns = metadata.columns_of("sql");
        let variables = || self.template().into_iter().flat_map(UriTemplate::variables);
        self.query().iter().try_for_each(|query| query.check_columns(columns))?;
        match &self.reading {
            ContentPlan::Text(text, _) => {
                let known = columns
                    .iter()
                    .map(String::as_str)
                    .chain(variables().map(|(name, _)| name))
                    .collect();
                query::check_placeholders("text", text, &known)?;
            }
            ContentPlan::Blob(column, _) => query::require_column("blobColumn", column, columns)?,
            ContentPlan::Stored { .. } | ContentPlan::Json(_) => {}
        }
        let Some(listing) = &self.listing else { return Ok(()) };
        let listed = metadata.columns_of("list");
        variables()
            .filter(|(_, required)| *required)
            .try_for_each(|(name, _)| query::require_column("list", name, listed))?;
        let mut chosen = listing
            .order
            .iter()
            .filter(|key| !variables().any(|(name, _)| name == key.column));
        chosen.try_for_each(|key| query::require_column("listOrder", &key.column, listed))
    }
}

/// Plans content that is computed on each read, from a query, a text with placeholders, or both.
fn computed(
    definition: &Readable,
    query: &Query,
    engine: Engine,
    variables: &HashSet<&str>,
) -> Result<ContentPlan, ValidationError> {
    let plan = if query.sql.is_some() {
        let plan = QueryPlan::of(query, Returns::Row, engine, variables)?;
        require(
            matches!(plan.returns, Returns::Row | Returns::Rows),
            "returns",
            "use row or rows",
        )?;
        Some(plan)
    } else {
        check_no_query(definition, query)?;
        None
    };
    match (&definition.text, &definition.blob_column, plan) {
        (Some(_), Some(_), _) => Err(ValidationError::new("blobColumn", "give text or blobColumn, not both")),
        (Some(text), None, plan) => Ok(ContentPlan::Text(Text::parse(text), plan)),
        (None, Some(column), Some(plan)) => {
            require(plan.returns == Returns::Row, "returns", "blobColumn serves one row")?;
            Ok(ContentPlan::Blob(column.clone(), plan))
        }
        (None, None, Some(plan)) => Ok(ContentPlan::Json(plan)),
        (None, _, None) => Err(ValidationError::new("sql", "give sql, text or both")),
    }
}

fn check_no_query(definition: &Readable, query: &Query) -> Result<(), ValidationError> {
    let given = [
        ("source", query.source.is_some() && definition.list.is_none()),
        ("returns", query.returns.is_some()),
        ("columns", !query.columns.is_empty()),
        ("maxRows", query.max_rows.is_some()),
        ("maxBytes", query.max_bytes.is_some()),
        ("timeoutMs", query.timeout_ms.is_some() && definition.list.is_none()),
        ("blobColumn", definition.blob_column.is_some()),
    ];
    given
        .into_iter()
        .try_for_each(|(field, is_given)| require(!is_given, field, "this has no effect without sql"))
}

/// Builds a template's parameters. The declared ones keep their indexes, so that errors name the right one, and the
/// other variables follow.
fn parameters(template: &UriTemplate, declared: &[Parameter]) -> Result<Parameters, ValidationError> {
    let mut all = declared.to_vec();
    for (index, parameter) in declared.iter().enumerate() {
        let is_variable = template.variables().any(|(name, _)| name == parameter.name);
        require(
            is_variable,
            format!("parameters[{index}].name"),
            format!("the address has no {{{}}}", parameter.name),
        )?;
    }
    for (name, required) in template.variables() {
        crate::model::json::parameters::check_not_caller("uriTemplate", name)?;
        match all.iter_mut().find(|parameter| parameter.name == name) {
            Some(parameter) => parameter.required = parameter.required.or(Some(required)),
            None => all.push(Parameter {
                name: name.to_owned(),
                required: Some(required),
                ..Parameter::default()
            }),
        }
    }
    Parameters::from_list("parameters", &all)
}

fn listing(
    definition: &Readable,
    template: &UriTemplate,
    engine: Engine,
) -> Result<Option<ListingPlan>, ValidationError> {
    let Some(sql) = &definition.list else {
        require(
            definition.list_order.is_empty(),
            "listOrder",
            "this has no effect without list",
        )?;
        return Ok(None);
    };
    let chosen = definition
        .list_order
        .iter()
        .map(|key| key.strip_prefix('-').map_or((key.as_str(), false), |c| (c, true)));
    let mut seen = HashSet::new();
    let order = chosen
        .chain(template.variables().map(|(name, _)| (name, false)))
        .filter(|(column, _)| seen.insert(*column))
        .map(|(column, descending)| SortKey {
            column: column.to_owned(),
            descending,
        });
    Ok(Some(ListingPlan {
        order: order.collect(),
        is_shown: true,
        statement: query::statement("list", sql, engine, &HashSet::new())?,
    }))
}

fn check_annotations(annotations: &Annotations) -> Result<(), ValidationError> {
    let priority = annotations.priority.as_ref().and_then(serde_json::Number::as_f64);
    require(
        priority.is_none_or(|p| (0.0..=1.0).contains(&p)),
        "annotations.priority",
        "use a number from 0 to 1",
    )?;
    let is_timestamp =
        |text: &String| time::OffsetDateTime::parse(text, &time::format_description::well_known::Rfc3339).is_ok();
    let message = "write a moment such as 2030-01-31T09:00:00Z";
    require(
        annotations.last_modified.as_ref().is_none_or(is_timestamp),
        "annotations.lastModified",
        message,
    )
}

/// Returns whether this is the media type of an image or a sound.
pub fn is_media_type(media_type: &str) -> bool {
    let media_type = media_type.to_ascii_lowercase();
    media_type.starts_with("image/") || media_type.starts_with("audio/")
}
