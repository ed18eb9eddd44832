//! Finds types that Postgres accepts for a statement's parameters, when the statement is saved.
//!
//! A string goes untyped, so that it can be a date, a uuid or an enum. A number must be typed, or `SELECT :n` would
//! give text, but no single type works everywhere: `substr` takes no bigint, and `round` with digits takes no float. So
//! each use of a parameter has a few types to try, in order of preference.

use std::time::Duration;

use serde_json::Value;

use super::{
    batch::Batch,
    render::Rendered,
    values::TextFormat,
    wire::{Connection, Response, RowLimits, ServerError},
};
use crate::{
    model::{
        json::{coerce::JsonType, parameters::declared_type},
        sql::signature::{Binding, Signature},
    },
    source::{
        compose::Composed,
        error::{Result, forbidden},
    },
};

/// The object ids of a type and of its array.
type Oids = [u32; 2];
const INFERRED: Oids = [0, 0];
const BOOLEAN: Oids = [16, 1000];
const BIGINT: Oids = [20, 1016];
const INTEGER: Oids = [23, 1007];
const TEXT: Oids = [25, 1009];
const FLOAT: Oids = [701, 1022];
const NUMERIC: Oids = [1700, 1231];
const JSONB: Oids = [3802, 3807];

const REAL: Oids = [700, 1021];

/// The object id of `timestamp without time zone`.
const TIMESTAMP: u32 = 1114;

const TRIES: usize = 5;
/// At most this many parameters are retried one at a time, since each try costs a round trip.
const MAX_SINGLE_TRIES: usize = 50;
/// These codes mean that an expression does not match its repetition in `GROUP BY` or under `DISTINCT`. That can happen
/// when two uses of a parameter have different numbers.
const EXPRESSION_MISMATCH: [&str; 2] = ["42803", "42P10"];
const NO_TYPE_TO_INFER: &str = "42P18";

fn candidates(schema: &Value, is_list: bool) -> [u32; TRIES] {
    let is_array = declared_type(schema) == Some(JsonType::Array);
    let tried = match declared_type(if is_array { &schema["items"] } else { schema }) {
        Some(JsonType::Integer) => [BIGINT, INTEGER, INFERRED, BIGINT, INTEGER],
        Some(JsonType::Number) => [FLOAT, NUMERIC, INFERRED, FLOAT, NUMERIC],
        Some(JsonType::Boolean) => [BOOLEAN, BOOLEAN, INFERRED, BOOLEAN, BOOLEAN],
        Some(JsonType::Object) if !is_array => [JSONB, JSONB, INFERRED, JSONB, JSONB],
        _ => [INFERRED, INFERRED, INFERRED, TEXT, TEXT],
    };
    tried.map(|oids| oids[usize::from(is_array || is_list)])
}

/// The outcome of one try: the declared types with Postgres's description of the statement, or its error.
type Tried = std::result::Result<(Vec<u32>, Response), ServerError>;

impl Connection {
    pub async fn describe(&mut self, mut composed: Composed, schemas: &[&Value], writes: bool) -> Result<Signature> {
        let mut shared = false;
        let (Rendered { sql, indexes, .. }, settled) = loop {
            composed.uses().for_each(|(used, _)| used.binding.shared = shared);
            let rendered = Rendered::of(&composed);
            let mut tried = vec![[0; TRIES]; rendered.parameters.len()];
            for (((_, is_list), schema), index) in composed.uses().zip(schemas).zip(&rendered.indexes) {
                tried[*index] = candidates(schema, is_list);
            }
            match self.settle_types(&rendered.sql, &tried).await? {
                Ok(settled) => break (rendered, settled),
                Err(failure) if !shared && EXPRESSION_MISMATCH.contains(&failure.code.as_str()) => shared = true,
                Err(failure) => return Err(failure.into_error(Duration::ZERO)),
            }
        };
        let (types, answer) = self.keep_digits(&sql, settled).await?;

        // Postgres's own grammar says what kind of statement this is.
        let wrapped = if writes {
            format!("PREPARE checked AS {sql}")
        } else {
            format!("SELECT 1 FROM ({sql}) AS checked")
        };
        if self
            .exchange(
                Batch::describing(&wrapped, if writes { &[] } else { &types }, &self.settings)?,
                RowLimits::SMALL,
            )
            .await?
            .failure
            .is_some()
        {
            return Err(forbidden(writes));
        }
        let resolved = self.forms(answer.parameters.clone()).await?;
        let binding = |index: usize| Binding {
            oid: types[index],
            array: matches!(resolved.get(index), Some(TextFormat::Array(..))),
            shared,
            moment: answer.parameters.get(index) == Some(&TIMESTAMP),
        };
        let (columns, column_types): (Vec<_>, Vec<_>) = answer.columns.into_iter().unzip();
        Ok(Signature {
            columns,
            types: self
                .forms(column_types)
                .await?
                .iter()
                .map(TextFormat::value_type)
                .collect(),
            bindings: indexes.into_iter().map(binding).collect(),
        })
    }

    async fn settle_types(&mut self, sql: &str, candidates: &[[u32; TRIES]]) -> Result<Tried> {
        let nth = |attempt: usize| Vec::from_iter(candidates.iter().map(|tried| tried[attempt]));
        let mut failure = match self.try_types(sql, nth(0)).await? {
            Err(failure) => failure,
            settled => return Ok(settled),
        };
        for attempt in (1..TRIES).filter(|attempt| nth(*attempt) != nth(attempt - 1)) {
            let mut settled = match self.try_types(sql, nth(attempt)).await? {
                Ok(settled) => settled,
                Err(later) => {
                    failure = if EXPRESSION_MISMATCH.contains(&later.code.as_str()) {
                        later
                    } else {
                        failure
                    };
                    continue;
                }
            };
            // Some parameter needed a less preferred type. Give each of the others its first choice back.
            let downgraded = candidates
                .iter()
                .enumerate()
                .filter(|(_, tried)| tried[0] != tried[attempt]);
            for (index, tried) in Vec::from_iter(downgraded.take(MAX_SINGLE_TRIES)) {
                let mut types = settled.0.clone();
                types[index] = tried[0];
                settled = self.try_types(sql, types).await?.unwrap_or(settled);
            }
            return Ok(Ok(settled));
        }
        Ok(Err(failure))
    }

    /// Lets Postgres infer the type of each float parameter that meets a `numeric` or a `real`, unless that changes the
    /// result's types. A float that is cast to `numeric` keeps only 15 digits, and a float never equals a `real`.
    async fn keep_digits(&mut self, sql: &str, mut settled: (Vec<u32>, Response)) -> Result<(Vec<u32>, Response)> {
        let floats = Vec::from_iter(
            (0..settled.0.len())
                .filter(|index| FLOAT.contains(&settled.0[*index]))
                .take(MAX_SINGLE_TRIES),
        );
        for index in floats {
            let mut types = settled.0.clone();
            types[index] = 0;
            let is_exact = |(_, answer): &(Vec<u32>, Response)| {
                answer.columns == settled.1.columns
                    && answer
                        .parameters
                        .get(index)
                        .is_some_and(|oid| NUMERIC.contains(oid) || REAL.contains(oid))
            };
            settled = self
                .try_types(sql, types)
                .await?
                .ok()
                .filter(is_exact)
                .unwrap_or(settled);
        }
        Ok(settled)
    }

    /// Describes the statement with these types. A parameter whose type Postgres cannot infer, as in `:x IS NULL`,
    /// becomes text.
    async fn try_types(&mut self, sql: &str, mut types: Vec<u32>) -> Result<Tried> {
        loop {
            let mut answer = self
                .exchange(Batch::describing(sql, &types, &self.settings)?, RowLimits::SMALL)
                .await?;
            let Some(failure) = answer.failure.take() else {
                return Ok(Ok((types, answer)));
            };
            let named = failure
                .message
                .split_once('$')
                .and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
            let index = named.and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
            match index.and_then(|index| types.get_mut(index)) {
                Some(oid @ 0) if failure.code == NO_TYPE_TO_INFER => *oid = TEXT[0],
                _ => return Ok(Err(failure)),
            }
        }
    }
}
