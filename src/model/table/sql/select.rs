//! Spells the statements that answer a query: a page of rows or of groups, and the count of rows.

use super::{
    from::Joined,
    paging::{Position, Range},
    writer::{Sql, Writer, all_of, numbered},
};
use crate::model::{
    json::parameters::Arguments,
    sql::{
        cell::Cell,
        data_type::{DataType, Family},
        expressions::{INSTANT_CHARS, Typed},
        keyset::Condition,
    },
    table::query::{Arithmetic, Function, Measure, Selected, Sort, TableQuery},
};

fn ending(order: &[String], rows: usize, offset: usize) -> String {
    let order = if order.is_empty() {
        String::new()
    } else {
        format!(" ORDER BY {}", order.join(", "))
    };
    format!("{order} LIMIT {rows} OFFSET {offset}")
}

impl TableQuery<'_> {
    /// Returns the statements for up to `rows` rows from a position. They are run in turn until the page is full.
    ///
    /// After the outputs, a row has the columns that break ties, then the key as a URI has it, and then the label. A
    /// group has the number of its rows, then how many of them lack each of the `nullable_terms`, and then the number
    /// of groups.
    pub fn page(&self, caller: &Arguments, position: &Position, rows: usize) -> Vec<Sql> {
        let writer = || Writer::new(self.table.engine, Some(caller));
        if self.is_grouped {
            return vec![writer().groups(self, rows, position.offset)];
        }
        match self.ranges_after(position) {
            Some(ranges) => ranges.iter().map(|range| writer().rows(self, range, rows, 0)).collect(),
            None => vec![writer().rows(self, &Range::new(), rows, position.offset)],
        }
    }

    pub fn tie_breaker_count(&self) -> usize {
        self.tie_breakers().0.len()
    }

    pub fn count(&self, caller: &Arguments) -> Sql {
        let mut writer = Writer::new(self.table.engine, Some(caller));
        let from = writer.matching(self);
        writer.finish(&format!("SELECT count(*) AS c0 {}", from.clauses()))
    }
}

impl Writer<'_> {
    /// Returns a key column as a URI has it, which for bytes is in hex.
    pub fn in_uri(&self, value: Typed) -> String {
        if value.data_type == DataType::Bytes {
            (self.engine.dialect().to_hex)(&value.sql)
        } else {
            value.sql
        }
    }

    fn rows(mut self, query: &TableQuery<'_>, range: &Range, rows: usize, offset: usize) -> Sql {
        let (table, mut from) = (query.table, self.matching(query));
        let outputs = Vec::from_iter(query.outputs.iter().map(|output| self.shown(&mut from, &output.value)));
        let (tie_breakers, is_total) = query.tie_breakers();
        let ties = Vec::from_iter(tie_breakers.iter().map(|column| self.column(&from.alias, column)));
        for (index, condition) in range {
            let test = self.beyond(&ties[*index], condition);
            from.tests.push(test);
        }

        let (key_direction, mut order) = (query.key_direction(), Vec::new());
        for (sort, descending) in query.order.iter().filter(|_| key_direction.is_none()) {
            let (sql, nullable) = match sort {
                Sort::Column(path) => {
                    let value = self.path(&mut from, path);
                    (self.sortable(&value), path.is_nullable())
                }
                Sort::Computed(arithmetic) => (self.spell.tidy(&self.arithmetic(&mut from, arithmetic).sql), true),
                Sort::Output(_) => continue,
            };
            order.push(self.spell.sort(&sql, *descending, nullable));
        }
        for (index, (value, column)) in ties.iter().zip(&tie_breakers).enumerate() {
            // A column that a range tests has one value or no NULL, and asking for NULL last would only cost its index.
            let nullable = column.nullable && range.iter().all(|(tested, _)| *tested != index);
            let sql = if value.data_type == DataType::Other {
                self.comparable(value)
            } else {
                value.sql.clone()
            };
            order.push(self.spell.sort(&sql, key_direction == Some(true), nullable));
        }
        if !is_total {
            // Rows that still tie look the same to the caller, so no page repeats or skips one.
            order.extend(
                outputs
                    .iter()
                    .map(|value| self.spell.sort(&self.comparable(value), false, true)),
            );
        }

        let plain = |value: Typed| {
            if value.data_type == DataType::Money {
                self.spell.plain_number(&value)
            } else {
                value.sql
            }
        };
        let mut selected = Vec::from_iter(
            outputs
                .into_iter()
                .map(plain)
                .chain(ties.into_iter().map(|value| value.sql)),
        );
        let naming = table.key.iter().chain(&table.label);
        selected.extend(naming.map(|column| self.in_uri(self.column(&from.alias, column))));
        self.finish(&format!(
            "SELECT {} {}{}",
            numbered(&selected),
            from.clauses(),
            ending(&order, rows, offset)
        ))
    }

    fn beyond(&mut self, value: &Typed, condition: &Condition) -> String {
        let (sign, cell) = match condition {
            Condition::IsNull => return format!("{} IS NULL", value.sql),
            Condition::IsNotNull => return format!("{} IS NOT NULL", value.sql),
            Condition::Equals(cell) => ("=", cell),
            Condition::Above(cell) => (">", cell),
            Condition::Below(cell) => ("<", cell),
        };
        let bound = if let Cell::Integer(integer) = cell {
            (*integer).into()
        } else {
            cell.clone().into_json()
        };
        format!("{} {sign} {}", value.sql, self.bind(bound))
    }

    fn groups(mut self, query: &TableQuery<'_>, rows: usize, offset: usize) -> Sql {
        let mut from = self.matching(query);
        let (mut selected, mut groups) = (Vec::new(), Vec::new());
        for (index, output) in query.outputs.iter().enumerate() {
            let value = self.shown(&mut from, &output.value);
            if let Selected::Measure(_) = output.value {
                selected.push(value.sql);
            } else {
                selected.push(self.comparable(&value));
                groups.push(index);
            }
        }
        selected.push("count(*)".to_owned());
        for path in query.nullable_terms() {
            selected.push(format!("count(*) - count({})", self.path(&mut from, path).sql));
        }
        let grouping = match Vec::from_iter(groups.iter().map(|index| (index + 1).to_string())).join(", ") {
            none if none.is_empty() => none,
            positions => format!(" GROUP BY {positions}"),
        };
        let inner = format!("SELECT {} {}{grouping}", numbered(&selected), from.clauses());

        let output = |index: usize| Typed {
            sql: format!("g.c{index}"),
            data_type: match query.outputs[index].value.data_type() {
                DataType::Label | DataType::Uuid => DataType::Text,
                DataType::Money => DataType::Decimal,
                DataType::Single => DataType::Float,
                plain => plain,
            },
        };
        let having = all_of(
            query
                .having
                .iter()
                .map(|(index, test)| self.test(&output(*index), test)),
        );
        let chosen = query.order.iter().filter_map(|(sort, descending)| match sort {
            Sort::Output(index) => Some((*index, *descending)),
            Sort::Column(_) | Sort::Computed(_) => None,
        });
        let terms = chosen.chain(groups.iter().map(|index| (*index, false)));
        let order = Vec::from_iter(terms.map(|(index, descending)| {
            let value = output(index);
            self.spell
                .sort(&self.spell.instant(&value).unwrap_or(value.sql), descending, true)
        }));
        let ending = ending(&order, rows, offset);
        self.finish(&format!(
            "SELECT g.*, count(*) OVER () AS total FROM ({inner}) AS g WHERE {having}{ending}"
        ))
    }

    fn shown<'a>(&mut self, from: &mut Joined<'a>, value: &Selected<'a>) -> Typed {
        let sql = match value {
            Selected::Column(path) => return self.path(from, path),
            Selected::Period(path, unit) => {
                let date = self.path(from, path);
                self.spell.period(&date, *unit)
            }
            Selected::Measure(measure) => self.measure(from, measure),
        };
        Typed {
            sql,
            data_type: value.data_type(),
        }
    }

    pub fn measure<'a>(&mut self, from: &mut Joined<'a>, Measure { function, argument }: &Measure<'a>) -> String {
        let (spell, Some(argument)) = (self.spell, argument) else {
            return "count(*)".to_owned();
        };
        let (value, comparable) = if let Arithmetic::Column(path) = argument {
            let mut value = self.path(from, path);
            if let (Some(instant), Function::Min | Function::Max) = (spell.instant(&value), function) {
                let name = if *function == Function::Min { "min" } else { "max" };
                return format!("substr({name}({instant} || {}), {})", value.sql, INSTANT_CHARS + 1);
            }
            if value.data_type.family() == Family::Time
                && self.is_date_in_text(&value)
                && matches!(function, Function::Min)
            {
                value.sql = format!("nullif({}, '')", value.sql);
            }
            (self.comparable(&value), self.comparable(&value))
        } else {
            let value = self.arithmetic(from, argument).sql;
            (value.clone(), spell.tidy(&value))
        };
        match function {
            Function::Count => format!("count({value})"),
            Function::CountDistinct => format!("count(DISTINCT {comparable})"),
            Function::Min => format!("min({comparable})"),
            Function::Max => format!("max({comparable})"),
            Function::Formula => comparable,
            Function::Sum => spell.sum(&value),
            Function::Avg => {
                let sum = Typed {
                    sql: spell.sum(&value),
                    data_type: argument.data_type(),
                };
                spell.tidy(&spell.divide(&sum, &format!("count({value})")))
            }
        }
    }
}
