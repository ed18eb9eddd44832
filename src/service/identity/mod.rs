//! People and credentials: accounts, members, invitations, tokens and OAuth consents.

pub mod accounts;
pub mod assertions;
pub mod company;
mod company_sign_in;
pub mod consents;
pub mod drafts;
pub mod invitations;
pub mod members;
pub mod passwords;
pub mod sign_in;
mod single_sign_on;
pub mod tokens;

use std::sync::Arc;

use crate::auth::Companies;
use crate::{handler::McpHandler, model::limits::Limits, store::Store};

/// The use cases about people and credentials. Its methods are in the files of this folder.
pub struct IdentityService {
    pub(super) store: Store,
    pub(super) companies: Companies,
    pub(super) handler: Arc<McpHandler>,
    pub(super) limits: Arc<Limits>,
}
