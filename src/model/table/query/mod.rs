//! Reads the arguments of `query_table` into a typed plan. Each name is looked up among what the caller reaches, and each
//! error says how to put the mistake right.

mod arguments;
mod condition;
mod literal;
mod measure;
mod names;
mod parse;
mod plan;

pub use self::{
    arguments::{Fields, Mistake},
    literal::literal,
    names::find_table,
    parse::QUERY_KEYS,
    plan::{
        Arithmetic, Comparison, Condition, Function, Literal, Measure, Operator, Output, Path, Selected, Sort,
        TableQuery, Test,
    },
};
