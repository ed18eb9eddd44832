//! Spells the `FROM` and `WHERE` of a query: its joins, each with its table's row filter, and its conditions.

use super::writer::{Writer, all_of, any_of};
use crate::model::{
    sql::{data_type::DataType, expressions::Typed},
    table::{
        exposed::ExposedTable,
        query::{Arithmetic, Condition, Operator, Path, TableQuery},
        relations::Link,
    },
};

/// A table and the links that have been joined to it so far.
pub(super) struct Joined<'a> {
    pub alias: String,
    pub sql: String,
    /// Each link, between the alias that it starts from and the alias that it leads to.
    links: Vec<(String, &'a Link, String)>,
    /// The tests that the rows must pass. They start with the table's row filter, so no query can be without it.
    pub tests: Vec<String>,
    filter: Vec<String>,
}

impl Joined<'_> {
    pub fn clauses(&self) -> String {
        format!("FROM {} WHERE {}", self.sql, all_of(self.tests.iter().cloned()))
    }
}

impl Writer<'_> {
    pub fn rows_of<'a>(&mut self, table: &ExposedTable) -> Joined<'a> {
        let alias = self.alias();
        let filter = self.filter(table, &alias);
        Joined {
            sql: format!("{} AS {alias}", table.shape.name.quoted(self.engine)),
            links: Vec::new(),
            tests: filter.clone(),
            filter,
            alias,
        }
    }

    /// Returns the rows that a query's conditions and words leave.
    pub fn matching<'a>(&mut self, query: &TableQuery<'a>) -> Joined<'a> {
        let mut from = self.rows_of(query.table);
        let all = self.conditions(&mut from, &query.all);
        let any = self.conditions(&mut from, &query.any);
        from.tests.extend(all);
        from.tests.extend((!any.is_empty()).then(|| any_of(any)));
        from.tests.extend(self.search(query.table, &from.alias, &query.search));
        from
    }

    pub fn path<'a>(&mut self, from: &mut Joined<'a>, path: &Path<'a>) -> Typed {
        let alias = self.follow(from, &path.links);
        self.column(&alias, path.column)
    }

    /// Joins each of the links that is not joined yet, and returns the alias of the table at their end.
    fn follow<'a>(&mut self, from: &mut Joined<'a>, links: &[&'a Link]) -> String {
        links.iter().fold(from.alias.clone(), |start, link| {
            let mut joined = from.links.iter();
            if let Some((.., end)) = joined.find(|(other, known, _)| *other == start && std::ptr::eq(*known, *link)) {
                return end.clone();
            }
            let end = self.join(&mut from.sql, &start, link);
            from.links.push((start, link, end.clone()));
            end
        })
    }

    /// Adds a join that neither drops a row nor repeats one. A row that the caller may not see is as good as absent.
    fn join(&mut self, sql: &mut String, start: &str, link: &Link) -> String {
        let Joined {
            alias,
            sql: table,
            mut tests,
            ..
        } = self.rows_of(&link.to);
        let sides = link
            .hop
            .pairs
            .iter()
            .map(|(own, key)| self.sides(&self.column(start, own), &self.column(&alias, key)));
        let mut sides = Vec::from_iter(sides);
        if !link.hop.is_unique {
            // Nothing stops two rows from getting the same key later. The link then leads nowhere, and no sum is
            // inflated.
            let (keys, single) = (Vec::from_iter(sides.iter().map(|(key, _)| key.as_str())), self.alias());
            let named = Vec::from_iter(keys.iter().enumerate().map(|(index, key)| format!("{key} AS k{index}")));
            let once = format!(
                "SELECT {} FROM {table} WHERE {} GROUP BY {} HAVING count(*) = 1",
                named.join(", "),
                all_of(tests.iter().cloned()),
                keys.join(", ")
            );
            let on = sides.iter_mut().enumerate().map(|(index, (_, own))| {
                let key = format!("{single}.k{index}");
                format!("{key} = {}", std::mem::replace(own, key.clone()))
            });
            sql.push_str(&format!(" LEFT JOIN ({once}) AS {single} ON {}", all_of(on)));
        }
        tests.extend(sides.iter().map(|(key, own)| format!("{key} = {own}")));
        sql.push_str(&format!(" LEFT JOIN {table} ON {}", all_of(tests)));
        alias
    }

    fn conditions<'a>(&mut self, from: &mut Joined<'a>, conditions: &[Condition<'a>]) -> Vec<String> {
        conditions
            .iter()
            .map(|condition| self.condition(from, condition))
            .collect()
    }

    fn condition<'a>(&mut self, from: &mut Joined<'a>, condition: &Condition<'a>) -> String {
        match condition {
            Condition::Column(path, test) => {
                let value = self.path(from, path);
                self.test(&value, test)
            }
            Condition::Computed(arithmetic, test) => {
                // A database may test a row before the row filter does, and an overflow there would tell what the row
                // holds.
                let mut guards = from.filter.clone();
                for path in arithmetic.paths() {
                    for (index, link) in path.links.iter().enumerate() {
                        let alias = self.follow(from, &path.links[..=index]);
                        guards.extend(self.filter(&link.to, &alias));
                    }
                }
                let value = self.arithmetic(from, arithmetic);
                let sql = format!("CASE WHEN {} THEN {} END", all_of(guards), self.spell.tidy(&value.sql));
                self.test(&Typed { sql, ..value }, test)
            }
            Condition::Related {
                links,
                last,
                negated,
                conditions,
            } => {
                let (outer, mut inner) = (self.follow(from, links), self.rows_of(&last.to));
                let tests = self.conditions(&mut inner, conditions);
                inner.tests.extend(tests);
                let test = self.has_related(&last.hop, (&outer, &inner.alias), &inner.sql, inner.tests);
                if *negated { format!("NOT {test}") } else { test }
            }
        }
    }

    pub fn arithmetic<'a>(&mut self, from: &mut Joined<'a>, arithmetic: &Arithmetic<'a>) -> Typed {
        let spell = self.spell;
        let sql = match arithmetic {
            Arithmetic::Number(number) => spell.number(number, DataType::Decimal, &mut |value| self.bind(value)),
            Arithmetic::Column(path) => match self.path(from, path) {
                value if value.data_type == DataType::Integer => spell.wide_integer(&value.sql),
                value => spell.plain_number(&value),
            },
            Arithmetic::Measure(measure) => match self.measure(from, measure) {
                count if arithmetic.data_type() == DataType::Integer => spell.wide_integer(&count),
                number => number,
            },
            Arithmetic::Days(later, earlier) => {
                let sql = spell.microseconds_between(&self.path(from, later), &self.path(from, earlier));
                spell.divide(
                    &Typed {
                        sql,
                        data_type: DataType::Decimal,
                    },
                    "86400000000",
                )
            }
            Arithmetic::Operation(left, operator, right) => {
                let (left, right) = (self.arithmetic(from, left), self.arithmetic(from, right).sql);
                match operator {
                    Operator::Add => spell.add(&left.sql, '+', &right),
                    Operator::Subtract => spell.add(&left.sql, '-', &right),
                    Operator::Multiply => format!("({} * {right})", left.sql),
                    Operator::Divide => spell.divide(&left, &right),
                }
            }
        };
        Typed {
            sql,
            data_type: arithmetic.data_type(),
        }
    }
}
