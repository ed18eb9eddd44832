//! Reads the conditions of `where`, `any` and `having`.

use serde_json::{Value, json};

use super::{
    arguments::{Fields, Mistake, ensure, members},
    literal::{self, literal},
    measure,
    names::Names,
    plan::{Comparison, Condition, Literal, Test},
};
use crate::model::{
    sql::{
        data_type::{DataType, Family},
        period::{Period, Unit},
    },
    table::exposed::ExposedTable,
    validation::quote,
};

pub(super) const MAX_CONDITIONS: usize = 50;
/// All the lists of one query hold at most this many values together.
const MAX_VALUES: usize = 500;

/// One condition as it was written.
pub(super) struct Written {
    pub column: String,
    op: String,
    value: Option<Value>,
    inner: Vec<Value>,
}

/// Counts a query's conditions and values against their limits.
#[derive(Default)]
pub(super) struct Conditions {
    count: usize,
    values: usize,
}

fn operators(data_type: DataType) -> &'static [&'static str] {
    const ALL: [&str; 12] = [
        "contains",
        "starts_with",
        "is_null",
        "not_null",
        "=",
        "!=",
        "in",
        "not_in",
        "<",
        "<=",
        ">",
        ">=",
    ];
    match data_type.family() {
        _ if data_type.holds_text() => &ALL,
        Family::Text | Family::Number | Family::Time => &ALL[2..],
        Family::Boolean => &ALL[2..8],
        Family::Other if data_type == DataType::Bytes => &ALL[2..4],
        Family::Other => &ALL[..4],
    }
}

impl Conditions {
    pub fn written(&mut self, value: Value) -> Result<Written, Mistake> {
        self.count += 1;
        ensure(self.count <= MAX_CONDITIONS, || {
            format!("A query has at most {MAX_CONDITIONS} conditions. The op in tests many values at once.")
        })?;
        let mut fields = Fields::new(value, "A condition", &["column", "op", "value", "where"])?;
        let missing =
            || Mistake(r#"A condition needs a column, as in {"column": "Total", "op": ">", "value": 20}."#.to_owned());
        let column = fields.text("column")?.ok_or_else(missing)?;
        let op = match fields.text("op")?.unwrap_or_default().to_lowercase().as_str() {
            "" | "==" => "=".to_owned(),
            "<>" => "!=".to_owned(),
            other => other.replace(' ', "_"),
        };
        Ok(Written {
            column,
            op,
            value: fields.take("value"),
            inner: fields.list("where", MAX_CONDITIONS)?,
        })
    }

    /// Reads a condition on a row of `table`.
    pub fn read<'a>(
        &mut self,
        names: &mut Names<'a>,
        table: &'a ExposedTable,
        value: Value,
    ) -> Result<Condition<'a>, Mistake> {
        let written = self.written(value)?;
        if !["some", "none"].contains(&written.op.as_str()) {
            let (path, unit) = match names.path_with_unit(table, &written.column) {
                Err(_) if written.column.contains(measure::SIGNS) => {
                    let value = measure::arithmetic(names, table, &written.column)?;
                    let test = self.test(&written, value.data_type())?;
                    return Ok(Condition::Computed(value, test));
                }
                found => found?,
            };
            let test = self
                .test(&written, path.column.data_type)
                .map_err(|mistake| of_two_columns(names, table, &written).unwrap_or(mistake))?;
            unit.iter()
                .try_for_each(|unit| check_unit(&written.column, *unit, &test))?;
            return Ok(Condition::Column(path, test));
        }
        ensure(names.scope == 0, || {
            "some and none go one level deep. Inside them, use a path such as link.column, or query the other table."
                .to_owned()
        })?;
        let has_value = written.value.is_some_and(|value| !value.is_null() && value != "");
        ensure(!has_value, || {
            format!(
                "The op {} takes no value. Put its conditions in its own where.",
                written.op
            )
        })?;
        let (links, last) = names.related(table, &written.column)?;
        names.scope = self.count;
        let conditions = written.inner.into_iter().map(|inner| self.read(names, &last.to, inner));
        let conditions = conditions.collect::<Result<_, _>>()?;
        names.scope = 0;
        Ok(Condition::Related {
            links,
            last,
            negated: written.op == "none",
            conditions,
        })
    }

    /// Reads what a condition asks of a value of this type.
    pub fn test(&mut self, written: &Written, data_type: DataType) -> Result<Test, Mistake> {
        let (name, op, fitting) = (quote(&written.column), written.op.as_str(), operators(data_type));
        ensure(written.inner.is_empty(), || {
            "Only the ops some and none take a where of their own.".to_owned()
        })?;
        ensure(fitting.contains(&op), || {
            let (word, all) = (data_type.word(), fitting.join(", "));
            format!(
                "The op {} does not fit {name}, whose type is {word}. Use one of: {all}.",
                quote(op)
            )
        })?;
        let value = match (op, &written.value) {
            ("is_null" | "not_null", Some(Value::Bool(false))) => {
                return Ok(Test::Null {
                    negated: op == "is_null",
                });
            }
            ("is_null", _) | ("=", Some(Value::Null)) => return Ok(Test::Null { negated: false }),
            ("not_null", _) | ("!=", Some(Value::Null)) => return Ok(Test::Null { negated: true }),
            (_, None | Some(Value::Null)) => return Err(Mistake(format!("The condition on {name} needs a value."))),
            (_, Some(value)) => value,
        };
        let is_list = matches!(op, "in" | "not_in");
        ensure(is_list || !value.is_array(), || {
            format!("The op {op} takes one value. For a list, use in or not_in.")
        })?;
        let comparison = match op {
            "<" => Comparison::Below,
            "<=" => Comparison::AtMost,
            ">" => Comparison::Above,
            ">=" => Comparison::AtLeast,
            "contains" | "starts_with" => {
                let (text, at_start) = (literal::text(&name, value)?, op == "starts_with");
                return Ok(Test::Contains { text, at_start });
            }
            _ => {
                let values = if is_list {
                    members(value.clone())
                } else {
                    vec![value.clone()]
                };
                let (values, negated) = (self.list(&name, data_type, &values)?, matches!(op, "!=" | "not_in"));
                return Ok(Test::Among { values, negated });
            }
        };
        // Dates in a text column are not recognised if it was empty when it was published. A day still means all of it.
        let day = value.as_str().filter(|text| text.len() == 10).and_then(Period::parse);
        Ok(match day.filter(|_| data_type == DataType::Text) {
            Some(day) => Test::Compare(comparison, Literal::Period(day)),
            None => Test::Compare(comparison, literal(&name, data_type, value)?),
        })
    }

    fn list(&mut self, name: &str, data_type: DataType, values: &[Value]) -> Result<Vec<Literal>, Mistake> {
        self.values += values.len();
        ensure(self.values <= MAX_VALUES, || {
            format!("The lists of a query hold at most {MAX_VALUES} values together.")
        })?;
        ensure(!values.contains(&Value::Null), || {
            "A list holds no null. Test for that with is_null, in any.".to_owned()
        })?;
        let read = |value| match literal(name, data_type, value) {
            // A text column of dates can hold other text too, such as "unknown".
            Err(_) if data_type == DataType::TextDate && !value.to_string().contains(|c: char| c.is_ascii_digit()) => {
                literal::text(name, value).map(Literal::Text)
            }
            other => other,
        };
        values.iter().map(read).collect()
    }
}

/// Says how to compare two columns, if that is what a condition tries with its value.
fn of_two_columns<'a>(names: &mut Names<'a>, table: &'a ExposedTable, written: &Written) -> Option<Mistake> {
    let value = written.value.as_ref()?;
    let other = names
        .path(table, value.as_str().or_else(|| value.get("column")?.as_str())?)
        .ok()?
        .written();
    let example = json!({"column": format!("{} - {other}", written.column), "op": written.op, "value": 0});
    Some(Mistake(format!(
        "A value is never a column. To compare two columns, test their difference: {example}"
    )))
}

/// A condition on `Date:month` is one on the date with a month as its value. Any other value would mean something else.
fn check_unit(column: &str, unit: Unit, test: &Test) -> Result<(), Mistake> {
    let values = match test {
        Test::Among { values, .. } => values.as_slice(),
        Test::Compare(_, value) => std::slice::from_ref(value),
        Test::Contains { .. } | Test::Null { .. } => &[],
    };
    let fits = values
        .iter()
        .all(|value| matches!(value, Literal::Period(period) if period.unit == unit));
    ensure(fits, || {
        let examples = "2024, 2024-Q1, 2024-03, 2024-W09 or 2024-03-01";
        format!(
            "Compare {} with a whole {}, written like {examples}.",
            quote(column),
            unit.as_str()
        )
    })
}
