//! Spells a table's row filter, and the test that a row has a related row.

use serde_json::Value;

use super::{
    conditions::is_uuid,
    writer::{Writer, all_of, list_parameter},
};
use crate::model::{
    auth::attributes::CALLER_PREFIX,
    json::parameters::Arguments,
    sql::{
        data_type::{DataType, Family},
        expressions::Typed,
    },
    table::{
        exposed::ExposedTable,
        query::{Literal, literal},
        shape::{Hop, RowFilter},
    },
    text::case,
};

fn ignores_case(filter: &RowFilter) -> bool {
    filter.caller_key == "email"
}

/// No variable of a URI starts with `_`, so no request can give this parameter.
fn parameter_name(index: usize) -> String {
    format!("_only{index}")
}

/// Returns the caller's values for a filter. A value that is missing, or does not fit the column, lets no row through.
fn literals(filter: &RowFilter, caller: &Arguments) -> Vec<Literal> {
    let values = match caller.get(&format!("{CALLER_PREFIX}{}", filter.caller_key)) {
        Some(Value::Array(members)) => members.as_slice(),
        Some(single) => std::slice::from_ref(single),
        None => &[],
    };
    let data_type = filter.column.data_type;
    let fitted = |value| match literal("", data_type, value).ok()? {
        Literal::Text(text) if data_type == DataType::Uuid && !is_uuid(&text) => None,
        Literal::Text(text) if ignores_case(filter) || data_type == DataType::Bytes => {
            Some(Literal::Text(case::lower_exactly(&text)))
        }
        Literal::Number(number) if data_type == DataType::Integer && number.scale() > 0 => None,
        other => Some(other),
    };
    values.iter().filter_map(fitted).collect()
}

/// Returns the lists that the statements of `RowStatements` take for this caller.
pub fn listed_filter_values(table: &ExposedTable, caller: &Arguments) -> Arguments {
    let json = |literal| match literal {
        Literal::Text(text) => Value::from(text),
        Literal::Number(number) => number.as_integer().map_or_else(|| number.as_str().into(), Value::from),
        Literal::Flag(flag) => flag.into(),
        Literal::Period(_) | Literal::Moment(_) => Value::Null,
    };
    let list = |(index, filter)| {
        (
            parameter_name(index),
            literals(filter, caller).into_iter().map(json).collect(),
        )
    };
    table.shape.filters.iter().enumerate().map(list).collect()
}

impl Writer<'_> {
    /// Returns the tests that keep the table under this alias to the caller's rows.
    pub fn filter(&mut self, table: &ExposedTable, alias: &str) -> Vec<String> {
        let filters = table.shape.filters.iter().enumerate();
        filters
            .map(|(index, filter)| self.filter_from(&filter.hops, alias, index, filter))
            .collect()
    }

    fn filter_from(&mut self, hops: &[Hop], alias: &str, index: usize, filter: &RowFilter) -> String {
        if let Some((hop, further)) = hops.split_first() {
            let inner = self.alias();
            let test = self.filter_from(further, &inner, index, filter);
            let from = format!("{} AS {inner}", hop.table.quoted(self.engine));
            let passes = self.has_related(hop, (alias, &inner), &from, vec![test.clone()]);
            // If two rows get the same key, what hangs on it could be either's. It is then shown only to a caller who
            // has both.
            let fails = self.has_related(hop, (alias, &inner), &from, vec![format!("({test}) IS NOT TRUE")]);
            return if hop.is_unique {
                passes
            } else {
                all_of([passes, format!("NOT {fails}")])
            };
        }
        let mut value = self.column(alias, &filter.column);
        if ignores_case(filter) {
            value = Typed {
                sql: self.spell.lower(&self.text(&value)),
                data_type: DataType::Text,
            };
        }
        match self.caller {
            Some(caller) => self.among(&value, &literals(filter, caller)),
            None => self.equals(&value, &list_parameter(&parameter_name(index))),
        }
    }

    /// Returns the two sides on which a column of one table meets a column of another: first the other's, then its own.
    pub fn sides(&self, own: &Typed, other: &Typed) -> (String, String) {
        let family = own.data_type.family();
        if own.data_type == other.data_type || (family == Family::Number && family == other.data_type.family()) {
            (other.sql.clone(), own.sql.clone())
        } else {
            self.spell.beside_key(other, own)
        }
    }

    /// Tests that `hop` leads from the row `outer` to a row `inner` of `from` that passes the tests. It is never NULL.
    pub fn has_related(&self, hop: &Hop, (outer, inner): (&str, &str), from: &str, mut tests: Vec<String>) -> String {
        let typed = |(own, other): &(_, _)| (self.column(outer, own), self.column(inner, other));
        let sides = hop.pairs.iter().map(typed).map(|(own, other)| {
            if hop.is_reversed {
                self.sides(&other, &own)
            } else {
                self.sides(&own, &other)
            }
        });
        // SQLite compares in the collation of the left side, which must be the key's. The other side's index may then
        // not fit.
        let (keys, columns): (Vec<_>, Vec<_>) = sides.unzip();
        let has_text =
            !self.engine.dialect().enforces_types && hop.pairs.iter().any(|(own, _)| own.data_type.holds_text());
        if hop.pairs.iter().any(|(_, other)| !other.is_scanned) && !(hop.is_reversed && has_text) {
            tests.extend(
                keys.iter()
                    .zip(&columns)
                    .map(|(key, column)| format!("{key} = {column}")),
            );
            return format!("EXISTS (SELECT 1 FROM {from} WHERE {})", all_of(tests));
        }
        let without_collation = |column: String| {
            if has_text {
                format!("ifnull({column}, NULL)")
            } else {
                column
            }
        };
        let (owns, others) = if hop.is_reversed {
            (keys, columns)
        } else {
            (columns.into_iter().map(without_collation).collect(), keys)
        };
        // Without an index, SQLite would read the other table once for each row. This reads it once in all.
        tests.extend(others.iter().map(|other| format!("{other} IS NOT NULL")));
        let (owns, others) = (owns.join(", "), others.join(", "));
        format!(
            "coalesce(({owns}) IN (SELECT {others} FROM {from} WHERE {}), 0)",
            all_of(tests)
        )
    }
}
