//! Tests of sources: databases, uploads, and the rows that they serve.

mod addresses;
mod prepared;

mod listing;
mod result_cache;
mod rows;
mod sandbox;
mod server_access;
mod server_values;
mod servers;
mod shared_servers;
mod sheet_files;
mod sheets;
mod uploads;
