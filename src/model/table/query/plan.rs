//! A query about a table, checked and typed. It holds no text of the caller's but values and the names of its outputs.

use crate::model::{
    sql::{
        data_type::DataType,
        number::Decimal,
        period::{Moment, Period, Unit},
    },
    table::{exposed::ExposedTable, relations::Link, shape::TypedColumn},
};

#[derive(Debug)]
pub struct TableQuery<'a> {
    pub table: &'a ExposedTable,
    /// Conditions that must all hold.
    pub all: Vec<Condition<'a>>,
    /// Conditions of which one must hold, if there are any.
    pub any: Vec<Condition<'a>>,
    pub search: Vec<String>,
    pub outputs: Vec<Output<'a>>,
    /// The rows are groups, or one row of measures.
    pub is_grouped: bool,
    /// Tests on the outputs with these indexes.
    pub having: Vec<(usize, Test)>,
    /// Each term of the order, and whether it descends.
    pub order: Vec<(Sort<'a>, bool)>,
    pub limit: Option<usize>,
}

/// A column that the caller may see, at the end of some links that each lead to one row.
#[derive(Clone, Debug)]
pub struct Path<'a> {
    pub links: Vec<&'a Link>,
    pub table: &'a ExposedTable,
    pub column: &'a TypedColumn,
}

#[derive(Debug)]
pub struct Output<'a> {
    /// The key in a row, as the caller wrote it.
    pub name: String,
    pub value: Selected<'a>,
}

#[derive(Debug)]
pub enum Selected<'a> {
    Column(Path<'a>),
    Period(Path<'a>, Unit),
    Measure(Measure<'a>),
}

#[derive(Debug)]
pub enum Sort<'a> {
    Column(Path<'a>),
    Computed(Arithmetic<'a>),
    Output(usize),
}

#[derive(Debug)]
pub enum Condition<'a> {
    Column(Path<'a>, Test),
    Computed(Arithmetic<'a>, Test),
    /// At the end of `links`, the last link leads to some row that meets the conditions, or with `negated` to none.
    Related {
        links: Vec<&'a Link>,
        last: &'a Link,
        negated: bool,
        conditions: Vec<Condition<'a>>,
    },
}

/// A test of one value. A negated one holds for NULL, unless it is a test for NULL.
#[derive(Clone, Debug)]
pub enum Test {
    Among { values: Vec<Literal>, negated: bool },
    Compare(Comparison, Literal),
    Contains { text: String, at_start: bool },
    Null { negated: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Below,
    AtMost,
    Above,
    AtLeast,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Text(String),
    Number(Decimal),
    Flag(bool),
    Period(Period),
    Moment(Moment),
}

#[derive(Clone, Debug)]
pub struct Measure<'a> {
    pub function: Function,
    /// Only `count` goes without.
    pub argument: Option<Arithmetic<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Count,
    CountDistinct,
    Sum,
    Avg,
    Min,
    Max,
    /// Arithmetic on other measures or, in a query without groups, on the columns of one row.
    Formula,
}

#[derive(Clone, Debug)]
pub enum Arithmetic<'a> {
    /// Only a formula has these.
    Measure(Box<Measure<'a>>),
    Column(Path<'a>),
    Number(Decimal),
    /// How many days the first date is after the second, with a fraction for the time of day.
    Days(Path<'a>, Path<'a>),
    Operation(Box<Arithmetic<'a>>, Operator, Box<Arithmetic<'a>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl<'a> TableQuery<'a> {
    /// Returns the columns in which a NULL would take a whole row out of a sum, where a person would count it as zero.
    pub fn nullable_terms(&self) -> Vec<&Path<'a>> {
        let mut found = Vec::new();
        for output in &self.outputs {
            if let Selected::Measure(Measure {
                function: Function::Sum | Function::Avg,
                argument: Some(argument),
            }) = &output.value
                && argument.adds()
            {
                for path in argument.paths() {
                    if path.is_nullable() && !found.contains(&path) {
                        found.push(path);
                    }
                }
            }
        }
        found
    }
}

impl PartialEq for Path<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.column, other.column) && self.link_names().eq(other.link_names())
    }
}

impl Path<'_> {
    pub fn link_names(&self) -> impl Iterator<Item = &str> {
        self.links.iter().map(|link| link.name.as_str())
    }

    pub fn is_nullable(&self) -> bool {
        self.column.nullable || !self.links.is_empty()
    }

    /// Returns the path in the spelling of the tables.
    pub fn written(&self) -> String {
        Vec::from_iter(self.link_names().chain([self.column.name.as_str()])).join(".")
    }
}

impl Comparison {
    pub fn sign(self) -> &'static str {
        match self {
            Self::Below => "<",
            Self::AtMost => "<=",
            Self::Above => ">",
            Self::AtLeast => ">=",
        }
    }
}

impl Function {
    pub const NAMES: [(&str, Self); 6] = [
        ("count", Self::Count),
        ("count_distinct", Self::CountDistinct),
        ("sum", Self::Sum),
        ("avg", Self::Avg),
        ("min", Self::Min),
        ("max", Self::Max),
    ];
}

impl<'a> Arithmetic<'a> {
    pub fn paths(&self) -> Vec<&Path<'a>> {
        match self {
            Self::Column(path) => vec![path],
            Self::Number(_) | Self::Measure(_) => Vec::new(),
            Self::Days(later, earlier) => vec![later, earlier],
            Self::Operation(left, _, right) => [left.paths(), right.paths()].concat(),
        }
    }

    pub fn data_type(&self) -> DataType {
        match self {
            Self::Column(path) => path.column.data_type,
            Self::Measure(measure) => measure.data_type(),
            Self::Number(_) | Self::Days(..) => DataType::Decimal,
            Self::Operation(left, _, right) if left.data_type().is_float() || right.data_type().is_float() => {
                DataType::Float
            }
            Self::Operation(..) => DataType::Decimal,
        }
    }

    fn adds(&self) -> bool {
        let Self::Operation(left, operator, right) = self else {
            return false;
        };
        matches!(operator, Operator::Add | Operator::Subtract) || left.adds() || right.adds()
    }

    fn divides(&self) -> bool {
        match self {
            Self::Column(_) | Self::Number(_) => false,
            Self::Days(..) => true,
            Self::Measure(measure) => measure.is_approximate(),
            Self::Operation(left, operator, right) => {
                *operator == Operator::Divide || left.divides() || right.divides()
            }
        }
    }
}

impl Measure<'_> {
    fn data_type(&self) -> DataType {
        let of_argument = self.argument.as_ref().map_or(DataType::Integer, Arithmetic::data_type);
        match self.function {
            Function::Count | Function::CountDistinct => DataType::Integer,
            Function::Sum | Function::Avg if of_argument.is_float() => DataType::Float,
            Function::Sum | Function::Avg => DataType::Decimal,
            Function::Min | Function::Max | Function::Formula => of_argument,
        }
    }

    fn is_approximate(&self) -> bool {
        match (self.function, &self.argument) {
            (Function::Count | Function::CountDistinct, _)
            | (_, None)
            | (Function::Min | Function::Max, Some(Arithmetic::Column(_))) => false,
            (Function::Avg, _) => true,
            (_, Some(argument)) => argument.divides() || argument.data_type().is_float(),
        }
    }
}

impl Selected<'_> {
    /// Returns the type of the value as the query gives it.
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Column(path) => path.column.data_type,
            Self::Period(..) => DataType::Text,
            Self::Measure(measure) => measure.data_type(),
        }
    }

    /// Whether the value's last digits depend on the engine, so that it is given to 15 digits.
    pub fn is_approximate(&self) -> bool {
        matches!(self, Self::Measure(measure) if measure.is_approximate())
    }
}
