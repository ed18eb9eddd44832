//! Combines an author's statement with its values and with the SQL that Lectern adds for paging and completion. Each
//! engine then renders the parts in its own dialect.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    error::{Result, SourceError},
    job::Job,
};
use crate::model::{
    json::bounded::Extent,
    limits::size,
    sql::{
        cell::Cell,
        engine::Engine,
        keyset::{Condition, Range, SortKey},
        signature::{Binding, ValueType},
        statement::{Piece, Statement},
    },
};

#[derive(Clone, Serialize, Deserialize)]
pub enum Part {
    Sql(String),
    Value(BoundValue),
    /// A whole `IN (...)` test. The flag is true for `NOT IN`.
    List(BoundValue, bool),
    /// A value that Lectern itself supplies, such as one from a paging cursor.
    Cell(Cell),
}

/// One occurrence of a parameter in a statement, with the value to bind there.
#[derive(Clone, Serialize, Deserialize)]
pub struct BoundValue {
    pub name: String,
    pub value: Value,
    pub binding: Binding,
}

impl BoundValue {
    /// Returns the value as a list. Null is the empty list, and any other single value is a list of one.
    pub fn members(&self) -> &[Value] {
        match &self.value {
            Value::Null => &[],
            Value::Array(members) => members,
            single => std::slice::from_ref(single),
        }
    }
}

/// A statement as SQL text interleaved with its values, before an engine renders it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Composed(pub Vec<Part>);

impl Composed {
    pub fn text(mut self, text: impl Into<String>) -> Self {
        self.0.push(Part::Sql(text.into()));
        self
    }

    fn cell(mut self, cell: Cell) -> Self {
        self.0.push(Part::Cell(cell));
        self
    }

    /// Yields each use of a parameter, paired with whether it is an `IN` list.
    pub fn uses(&mut self) -> impl Iterator<Item = (&mut BoundValue, bool)> {
        self.0.iter_mut().filter_map(|part| match part {
            Part::Value(used) => Some((used, false)),
            Part::List(used, _) => Some((used, true)),
            Part::Sql(_) | Part::Cell(_) => None,
        })
    }

    /// Wraps this statement as a subquery of `SELECT selected`. It ends in a `WHERE`, so callers can append `AND ...`.
    fn nested(mut self, selected: &str) -> Self {
        self.0.insert(0, Part::Sql(format!("SELECT {selected} FROM (")));
        self.text(") AS listed WHERE 1 = 1")
    }
}

fn with_values(statement: &Statement, bindings: &[Binding], value_of: impl Fn(&str) -> Option<Value>) -> Composed {
    let mut bindings = bindings.iter().copied();
    let mut used = |name: &String| BoundValue {
        name: name.clone(),
        value: value_of(name).unwrap_or_default(),
        binding: bindings.next().unwrap_or_default(),
    };
    let part = |piece: &Piece| match piece {
        Piece::Sql(text) => Part::Sql(text.clone()),
        Piece::Parameter(name) => Part::Value(used(name)),
        Piece::List { name, negated } => Part::List(used(name), *negated),
    };
    Composed(statement.pieces.iter().map(part).collect())
}

/// Composes the statement with null for every parameter, to prepare it without running it.
pub fn unfilled(statement: &Statement) -> Composed {
    with_values(statement, &[], |_| None)
}

/// Rejects a job whose bound values are too large in total. Each use of a parameter binds a copy, so a short statement
/// can multiply a large value.
pub fn check_size(job: &Job<'_>, request_bytes: usize) -> Result<()> {
    let max_bytes = request_bytes.saturating_mul(16).max(1 << 20);
    let mut bound = 0;
    for piece in &job.statement.pieces {
        if let Piece::Parameter(name) | Piece::List { name, .. } = piece {
            bound += job.values.get(name).map_or(0, |value| Extent::of(value).bytes());
        }
        if bound > max_bytes {
            let why = format!(
                "its values, counted at each use, take more than the limit of {}",
                size(max_bytes)
            );
            return Err(SourceError::Rejected(why));
        }
    }
    Ok(())
}

/// Composes the job's statement with its values, and adds nothing around it.
pub fn whole(job: &Job<'_>) -> Composed {
    with_values(job.statement, &job.signature.bindings, |name| {
        job.values.get(name).cloned()
    })
}

/// Composes a query for the first `max_rows` rows of one keyset range.
pub fn page(job: &Job<'_>, engine: Engine, order: &[SortKey], range: &Range<'_>, max_rows: usize) -> Composed {
    let sorted = |column: &str| match job.signature.type_of(column) {
        ValueType::Label => engine.dialect().as_text(&engine.dialect().quote(column)),
        _ => engine.dialect().quote(column),
    };
    let mut page = whole(job).nested("*");
    for (column, test) in range {
        let (operator, operand) = match test {
            Condition::IsNull => ("IS NULL", None),
            Condition::IsNotNull => ("IS NOT NULL", None),
            Condition::Equals(cell) => ("= ", Some(cell)),
            Condition::Above(cell) => ("> ", Some(cell)),
            Condition::Below(cell) => ("< ", Some(cell)),
        };
        page = page.text(format!(" AND {} {operator}", sorted(column)));
        page.0
            .extend(operand.map(|cell| match (cell, job.signature.type_of(column)) {
                (Cell::Float(float), ValueType::Single) => Part::Cell(Cell::Float((*float as f32).into())),
                (Cell::Text(_), ValueType::Moment) => Part::Value(BoundValue {
                    name: column.to_string(),
                    value: cell.clone().into_json(),
                    binding: Binding {
                        moment: true,
                        ..Binding::default()
                    },
                }),
                _ => Part::Cell(cell.clone()),
            }));
    }
    let direction = |key: &SortKey| format!("{}{}", sorted(&key.column), if key.descending { " DESC" } else { "" });
    page.text(format!(
        " ORDER BY {} LIMIT ",
        Vec::from_iter(order.iter().map(direction)).join(", ")
    ))
    .cell(Cell::Integer(i64::try_from(max_rows).unwrap_or(i64::MAX)))
}

/// Composes the query for a column's distinct values that `Mode::Values` describes.
pub fn values(job: &Job<'_>, engine: Engine, column: &str, prefix: &str, equal: &[(String, String)]) -> Composed {
    let (position, fold) = (engine.dialect().position_function, engine.dialect().fold_function);
    let text_of = |column: &str| engine.dialect().as_text(&engine.dialect().quote(column));
    let mut distinct = whole(job)
        .nested(&format!("DISTINCT {}", engine.dialect().quote(column)))
        .text(format!(
            " AND {0} <> '' AND {position}({fold}({0}), {fold}(",
            text_of(column)
        ))
        .cell(Cell::Text(prefix.into()))
        .text(")) = 1");
    for (other, text) in equal {
        distinct = distinct
            .text(format!(" AND {} = ", text_of(other)))
            .cell(Cell::Text(text.as_str().into()));
    }
    distinct.text(" ORDER BY 1")
}
