//! What pages share: sign-in state, CSRF protection, forms and the layout.

mod assets;
mod context;
mod error;
pub mod form;
mod idempotency;
mod layout;
mod middleware;
mod sign_in;
mod site;

use std::sync::Arc;

pub use self::{
    assets::asset,
    context::{ACCEPTS, CurrentUser, CurrentWorkspace, PageContext},
    error::{PageError, PageResult, sentence, split_invalid},
    form::{
        data::{FormData, UploadedFile},
        field::{FieldView, FormState},
        merge::{OriginalValues, Unsaved},
    },
    layout::{Flash, Layout, Section, page},
    middleware::{POLICY_WITH_ANY_FORM_TARGET, protect},
    sign_in::{sign_in_page, with_next},
    site::Site,
};
use crate::{
    auth::{Clients, SingleSignOn},
    service::Services,
};

/// The state of every page's handler.
#[derive(Clone)]
pub struct App {
    pub services: Arc<Services>,
    pub site: Arc<Site>,
    pub clients: Arc<Clients>,
    pub single_sign_on: Option<Arc<SingleSignOn>>,
}
