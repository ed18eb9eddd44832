//! JSON: bounded parsing, schemas, parameters and differences.

pub mod bounded;
pub mod coerce;
pub mod difference;
pub mod parameters;
pub mod portable;
pub mod schema;
