//! Tests of people and credentials: signing in, roles, OAuth and external issuers.

pub mod access;
mod defaults;
mod discovery;
mod issuers;
mod oauth;
mod people;
mod rights;
mod single_sign_on;
