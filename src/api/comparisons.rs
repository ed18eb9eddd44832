//! The API handlers that run a prompt over its examples, and give the result.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    bodies::{ApiResult, Json, Nothing},
    context::ApiContext,
};
use crate::service::ServiceError;

#[derive(Serialize, JsonSchema)]
pub struct Comparison {
    /// Tells this run from the next.
    run: String,
    by: String,
    /// Null while it runs, empty if it came to its end, and otherwise why it did not.
    ending: Option<String>,
    /// For each example that is done: its name and values, and the checked answers of `published` and `draft`.
    results: Vec<Value>,
}

pub async fn start_comparison(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Json<Comparison>> {
    let (within, item, _) = call.item().await?;
    call.evaluation.compare(&within, item.id).await?;
    get_comparison(call, Nothing {}, Nothing {}).await
}

pub async fn get_comparison(call: ApiContext, _: Nothing, _: Nothing) -> ApiResult<Json<Comparison>> {
    let (within, item, _) = call.item().await?;
    let found = call.evaluation.comparison(&within, item.id).await?;
    let comparison = found
        .ok_or_else(|| ServiceError::NotFound("comparison of this prompt".to_owned()))?
        .comparison;
    Ok(Json(Comparison {
        run: comparison.run.id,
        by: comparison.subject.by,
        ending: comparison.ending,
        results: comparison.results.iter().map(|result| json!(result)).collect(),
    }))
}
