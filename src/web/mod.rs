//! What pages share: sign-in state, CSRF protection, forms and the layout.

mod assets;
mod drawn;
mod error;
mod field;
mod form;
mod frame;
mod guard;
mod once;
mod sign_in;
mod site;
mod visit;

use std::sync::Arc;

pub use self::{
    assets::asset,
    drawn::{Drawn, Unsaved},
    error::{PageError, PageResult, sentence, sort_refusal},
    field::{FieldView, Filled},
    form::{FormData, Upload},
    frame::{Flash, Frame, Section, page},
    guard::{KEEP_TYPED, POLICY_WITH_ANY_FORM_TARGET, protect},
    sign_in::{sign_in_page, with_next},
    site::Site,
    visit::{ACCEPTS, Inside, Person, Visit},
};
use crate::{
    access::{Clients, SingleSignOn},
    manage::Manager,
};

/// The state of every page's handler.
#[derive(Clone)]
pub struct App {
    pub manager: Arc<Manager>,
    pub site: Arc<Site>,
    pub clients: Arc<Clients>,
    pub single_sign_on: Option<Arc<SingleSignOn>>,
}
