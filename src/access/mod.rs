//! Turns credentials into callers, who send MCP requests, and actors, who change things.

mod actor;
mod caller;
mod clients;
mod credential;
mod gate;
mod issuers;
pub mod password;
mod rates;
mod sieve;
mod single_sign_on;

pub use self::{
    actor::{Actor, SessionProof, WorkspaceActor},
    caller::Caller,
    clients::{Client, Clients, Registration},
    credential::{Credential, bearer},
    gate::{Account, Admission, Denied, Gate},
    issuers::fetch_keys,
    single_sign_on::{Provider, Return, SingleSignOn, Standing, Vouched},
};
