//! People and credentials: accounts, members, invitations, tokens and OAuth consents.

pub mod accounts;
pub mod consents;
pub mod invitations;
pub mod members;
pub mod passwords;
pub mod sign_in;
mod single_sign_on;
pub mod tokens;
