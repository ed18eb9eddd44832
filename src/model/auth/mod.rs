//! Rights: roles, grants, caller attributes, and the issuers and addresses that are trusted.

pub mod attributes;
pub mod callback;
pub mod company;
pub mod issuer;
pub mod network;
pub mod rights;
