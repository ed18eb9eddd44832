//! Reads a whole query: what it shows, groups and measures, and in which order.

use serde_json::Value;

use super::{
    arguments::{Fields, Mistake, ensure},
    condition::{Conditions, MAX_CONDITIONS},
    literal, measure,
    names::Names,
    plan::{Arithmetic, Function, Measure, Output, Path, Selected, Sort, TableQuery, Test},
};
use crate::model::{
    json::coerce::{self, JsonType},
    sql::data_type::Family,
    table::{exposed::ExposedTable, relations::Reach},
    text::lookup,
    validation::quote,
};

pub const QUERY_KEYS: &[&str] = &[
    "table", "columns", "where", "any", "search", "group_by", "measures", "having", "order_by", "limit", "cursor",
];
const MAX_COLUMNS: usize = 200;
const MAX_GROUPS: usize = 8;
const MAX_MEASURES: usize = 20;
const MAX_SORT_TERMS: usize = 8;
const MAX_WORDS: usize = 10;

struct Parser<'a> {
    table: &'a ExposedTable,
    names: Names<'a>,
    conditions: Conditions,
    outputs: Vec<Output<'a>>,
}

impl<'a> TableQuery<'a> {
    /// Reads the arguments that are left when `table` and `cursor` have been taken.
    pub fn parse(reach: Reach<'a>, table: &'a ExposedTable, mut fields: Fields) -> Result<Self, Mistake> {
        let mut parser = Parser {
            table,
            names: Names::new(reach),
            conditions: Conditions::default(),
            outputs: Vec::new(),
        };
        for written in fields.texts("group_by", MAX_GROUPS)? {
            parser.add_group(written)?;
        }
        for value in fields.list("measures", MAX_MEASURES)? {
            parser.add_measure(value)?;
        }
        let (is_grouped, columns) = (!parser.outputs.is_empty(), fields.texts("columns", MAX_COLUMNS)?);
        if is_grouped {
            columns.iter().try_for_each(|written| parser.check_grouped(written))?;
        } else {
            parser.add_columns(columns)?;
        }

        let mut conditions = |key: &str| {
            let values = fields.list(key, MAX_CONDITIONS)?.into_iter();
            values
                .map(|value| parser.condition(value))
                .collect::<Result<Vec<_>, _>>()
        };
        let (all, any) = (conditions("where")?, conditions("any")?);
        let having = fields.list("having", MAX_CONDITIONS)?;
        ensure(is_grouped || having.is_empty(), || {
            "having tests measures. To test a row's columns, use where.".to_owned()
        })?;
        let having = having
            .into_iter()
            .map(|value| parser.having(value))
            .collect::<Result<_, _>>()?;
        let order = fields.texts("order_by", MAX_SORT_TERMS)?;
        let order = order
            .iter()
            .map(|written| parser.sort(written, is_grouped))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            table,
            all,
            any,
            search: search_words(table, fields.text("search")?.unwrap_or_default())?,
            outputs: parser.outputs,
            is_grouped,
            having,
            order,
            limit: limit(fields.take("limit"))?,
        })
    }
}

fn search_words(table: &ExposedTable, text: String) -> Result<Vec<String>, Mistake> {
    let text = literal::text("search", &text.into())?;
    let words = Vec::from_iter(text.split_whitespace().map(str::to_owned));
    ensure(words.len() <= MAX_WORDS, || {
        format!("search takes at most {MAX_WORDS} words.")
    })?;
    ensure(
        words.is_empty() || table.columns.iter().any(|column| column.data_type.holds_text()),
        || {
            format!(
                "{} has no text column to search. Use where, with contains on a path such as link.column.",
                table.name()
            )
        },
    )?;
    Ok(words)
}

fn limit(value: Option<Value>) -> Result<Option<usize>, Mistake> {
    let Some(value) = value.filter(|value| !value.is_null()) else {
        return Ok(None);
    };
    let whole = coerce::towards(value, JsonType::Integer)
        .ok()
        .and_then(|number| number.as_u64());
    let limit = whole.and_then(|number| usize::try_from(number).ok());
    limit
        .map(Some)
        .ok_or_else(|| Mistake("limit is a whole number of rows.".to_owned()))
}

impl<'a> Parser<'a> {
    fn output_named(&self, name: &str) -> Option<usize> {
        lookup::by_name(name, self.outputs.iter().enumerate(), |(_, output)| &output.name).map(|(index, _)| index)
    }

    fn add(&mut self, name: String, value: Selected<'a>) {
        if self.outputs.iter().all(|output| output.name != name) {
            self.outputs.push(Output { name, value });
        }
    }

    fn add_group(&mut self, written: String) -> Result<(), Mistake> {
        let value = match self.names.path_with_unit(self.table, &written)? {
            (path, Some(unit)) => Selected::Period(path, unit),
            (path, None) => Selected::Column(path),
        };
        self.add(written, value);
        Ok(())
    }

    fn add_measure(&mut self, value: Value) -> Result<(), Mistake> {
        let output = measure::read(&mut self.names, self.table, &self.outputs, value)?;
        let is_free = self.outputs.iter().all(|other| other.name != output.name);
        ensure(is_free, || {
            format!(
                "Two groups or measures are named {}. Give this one another as.",
                quote(&output.name)
            )
        })?;
        self.outputs.push(output);
        Ok(())
    }

    /// Reads arithmetic on one row's columns. Returns `None` for anything else, such as a column with a sign in its name.
    fn computed(&mut self, written: &str) -> Result<Option<Arithmetic<'a>>, Mistake> {
        let is_arithmetic = written.contains(measure::SIGNS) && self.names.path_with_unit(self.table, written).is_err();
        is_arithmetic
            .then(|| measure::arithmetic(&mut self.names, self.table, written))
            .transpose()
    }

    fn add_columns(&mut self, mut columns: Vec<String>) -> Result<(), Mistake> {
        if columns.is_empty() {
            columns.push("*".to_owned());
        }
        for written in columns {
            if written != "*" {
                match self.computed(&written)? {
                    Some(value) => self.add(
                        written,
                        Selected::Measure(Measure {
                            function: Function::Formula,
                            argument: Some(value),
                        }),
                    ),
                    None => self.add_group(written)?,
                }
                continue;
            }
            for column in &self.table.columns {
                let path = Path {
                    links: Vec::new(),
                    table: self.table,
                    column,
                };
                self.add(column.name.clone(), Selected::Column(path));
            }
        }
        Ok(())
    }

    fn check_grouped(&mut self, written: &str) -> Result<(), Mistake> {
        if self.output_named(written).is_some() {
            return Ok(());
        }
        self.names.path_with_unit(self.table, written)?;
        Err(Mistake(format!(
            "With measures or group_by, a row holds only the groups and the measures. Move {} from columns to \
             group_by. To find the row with the highest value, use order_by and limit in place of a measure.",
            quote(written)
        )))
    }

    fn condition(&mut self, value: Value) -> Result<super::plan::Condition<'a>, Mistake> {
        let column = value["column"].as_str().unwrap_or_default().to_owned();
        let read = self.conditions.read(&mut self.names, self.table, value);
        let measure = self
            .output_named(&column)
            .filter(|index| matches!(self.outputs[*index].value, Selected::Measure(_)));
        if read.is_err() && measure.is_some() && self.names.path(self.table, &column).is_err() {
            return Err(Mistake(format!(
                "{} is a measure. Put its condition in having.",
                quote(&column)
            )));
        }
        read
    }

    /// Finds a group or a measure by its name, or a group by another spelling of its path. Arithmetic on measures
    /// becomes a further measure.
    fn grouped_output(&mut self, key: &str, written: &str) -> Result<usize, Mistake> {
        let by_path = |parser: &mut Self| {
            let (path, unit) = parser.names.path_with_unit(parser.table, written).ok()?;
            parser.outputs.iter().position(|output| match &output.value {
                Selected::Column(own) => *own == path && unit.is_none(),
                Selected::Period(own, own_unit) => *own == path && unit.is_none_or(|unit| unit == *own_unit),
                Selected::Measure(_) => false,
            })
        };
        let found = self.output_named(written).or_else(|| by_path(self));
        if found.is_none() && written.contains(measure::SIGNS) {
            self.add(written.to_owned(), measure::formula(&self.outputs, written)?);
            return Ok(self.outputs.len() - 1);
        }
        found.ok_or_else(|| {
            let names = || self.outputs.iter().map(|output| output.name.as_str());
            let (meant, all) = (lookup::did_you_mean(written, names()), lookup::listed(names()));
            Mistake(format!(
                "{key} takes a group or a measure's as, and {} is neither.{meant} There are: {all}.",
                quote(written)
            ))
        })
    }

    fn having(&mut self, value: Value) -> Result<(usize, Test), Mistake> {
        let written = self.conditions.written(value)?;
        let index = self.grouped_output("having", &written.column)?;
        let value = &self.outputs[index].value;
        ensure(matches!(value, Selected::Measure(_)), || {
            format!(
                "{} is a group, and having tests measures. Put its condition in where.",
                quote(&written.column)
            )
        })?;
        Ok((index, self.conditions.test(&written, value.data_type())?))
    }

    fn sort(&mut self, written: &str, is_grouped: bool) -> Result<(Sort<'a>, bool), Mistake> {
        let in_sql = written
            .rsplit_once(' ')
            .filter(|(_, last)| ["asc", "desc"].contains(&last.to_lowercase().as_str()));
        let (name, descending) = match (written.strip_prefix('-'), in_sql) {
            (Some(name), _) => (name.trim(), true),
            (None, Some((name, direction))) if self.names.path(self.table, written).is_err() => {
                (name.trim(), direction.eq_ignore_ascii_case("desc"))
            }
            (None, _) => (written, false),
        };
        if is_grouped {
            return Ok((Sort::Output(self.grouped_output("order_by", name)?), descending));
        }
        if let Some(value) = self.computed(name)? {
            return Ok((Sort::Computed(value), descending));
        }
        let path = self.names.path(self.table, name)?;
        ensure(path.column.data_type.family() != Family::Other, || {
            format!("The values of {} have no order.", path.written())
        })?;
        Ok((Sort::Column(path), descending))
    }
}
