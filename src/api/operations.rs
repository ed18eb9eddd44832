//! Makes the router and the OpenAPI document from the same handlers, so the two cannot differ.

use std::collections::HashMap;

use axum::{
    Router,
    extract::{Path, Request, State, rejection::PathRejection},
    http::{Method, header},
    response::IntoResponse,
    routing::{MethodFilter, on},
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    bodies::{ApiResult, Input, Output, json_content},
    context::{ApiContext, ApiState},
    error::ApiError,
};
use crate::model::{item::kind::Kind, reason::Reason};

pub const ROOT: &str = "/api/v1";

/// Collects the API's routes and their OpenAPI descriptions.
pub struct Operations {
    router: Router<ApiState>,
    paths: Value,
    generator: SchemaGenerator,
}

fn parameters<Q: JsonSchema>(path: &str, has_etag: bool, generator: &mut SchemaGenerator) -> Vec<Value> {
    let in_path = path
        .split('/')
        .filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'))
        .map(|name| {
            let schema = match name {
                "kind" => json!({"enum": Kind::ALL.map(Kind::plural)}),
                "id" | "version" => json!({"type": "integer"}),
                _ => json!({"type": "string"}),
            };
            json!({"name": name, "in": "path", "required": true, "schema": schema})
        });
    let query = Q::json_schema(generator).to_value();
    let in_query = query["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, schema)| {
            let required = query["required"]
                .as_array()
                .is_some_and(|names| names.contains(&json!(name)));
            json!({"name": name, "in": "query", "required": required, "schema": schema})
        });
    let tag = json!({"name": "If-Match", "in": "header", "description": "The ETag that was read, or *.", "schema": {"type": "string"}});
    in_path.chain(in_query).chain(has_etag.then_some(tag)).collect()
}

impl Operations {
    pub fn new() -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
        Self {
            router: Router::new(),
            paths: json!({}),
            generator: settings.into_generator(),
        }
    }

    /// Adds a route and its OpenAPI description. The handler takes the request's context, its query and its body.
    pub fn add<Q, B, R, F>(
        mut self,
        method: Method,
        path: &str,
        summary: &str,
        handler: impl Fn(ApiContext, Q, B) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        Q: DeserializeOwned + JsonSchema + Send + 'static,
        B: Input + 'static,
        R: Output,
        F: Future<Output = ApiResult<R>> + Send + 'static,
    {
        // An operation takes `If-Match` if it changes an item, or if a GET on the same path returns an ETag.
        let has_etag = path.contains("/{kind}/{name}")
            || self
                .paths
                .pointer(&format!("/{}/get/responses/200/headers", path.replace('/', "~1")))
                .is_some();
        let has_etag = has_etag && method != Method::GET;
        let (name, generator) = (
            std::any::type_name_of_val(&handler)
                .rsplit("::")
                .next()
                .unwrap_or_default(),
            &mut self.generator,
        );
        let mut operation =
            json!({"operationId": name, "summary": summary, "parameters": parameters::<Q>(path, has_etag, generator)});
        if let Some(content) = B::describe(generator) {
            operation["requestBody"] = json!({"required": true, "content": content});
        }
        operation["responses"] = R::describe(generator);
        operation["responses"]["default"] = json!({"$ref": "#/components/responses/Failure"});
        self.paths[path][method.as_str().to_lowercase()] = operation;

        type PathParameters = Result<Path<HashMap<String, String>>, PathRejection>;
        let serve = async move |State(state): State<ApiState>, parts: PathParameters, request: Request| {
            let query = request.uri().query().unwrap_or_default().to_owned();
            let parts = parts.map(|Path(parts)| parts).unwrap_or_default();
            let is_read = request.method() == Method::GET;
            let (call, body, permits) = state
                .admit(parts, request, B::max_bytes(&state.app.services.limits))
                .await?;
            if call.etag().is_some() && !has_etag {
                return Err(ApiError::new(
                    Reason::MalformedRequest,
                    "this operation takes no If-Match",
                ));
            }
            let query = serde_urlencoded::from_str(&query);
            let query = query
                .map_err(|error| ApiError::new(Reason::MalformedRequest, format!("the query does not fit: {error}")))?;
            let response = handler(call, query, B::read(body)?).await?.respond();
            if !is_read {
                permits.note_action();
            }
            Ok::<_, ApiError>(
                permits
                    .send(([(header::CACHE_CONTROL, "no-store")], response).into_response())
                    .await?,
            )
        };
        let filter = MethodFilter::try_from(method).unwrap_or(MethodFilter::GET);
        self.router = self.router.route(&format!("{ROOT}{path}"), on(filter, serve));
        self
    }

    pub fn finish(mut self) -> (Router<ApiState>, Value) {
        let failure = json!({"description": "An error.", "content": json_content::<ApiError>(&mut self.generator)});
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "Lectern's management API", "version": "1"},
            "servers": [{"url": "."}],
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
                "responses": {"Failure": failure},
                "schemas": self.generator.take_definitions(true),
            },
        });
        (self.router, document)
    }
}
