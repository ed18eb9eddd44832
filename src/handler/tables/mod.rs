//! The two tools by which a model asks about tables. A caller who reaches any table has both.

mod cells;
mod describe;
mod error;
mod query;
mod suggest;
mod tools;
