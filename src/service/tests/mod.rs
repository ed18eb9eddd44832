//! The services' rules, checked without a server: each test calls them directly, on a SQLite store of its own.

mod fixture;
mod identity;
mod imports;
mod items;
mod sources;
