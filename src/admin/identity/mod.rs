//! The pages about people and credentials: signing in, members, accounts, tokens and connected apps.

pub mod accounts;
pub mod apps;
mod client_setup;
pub mod company;
pub mod connect;
pub mod drafts;
pub mod grant;
pub mod invitations;
pub mod members;
pub mod passwords;
pub mod sign_in;
pub mod view_as;

use crate::{
    model::{auth::rights::Role, validation::ValidationError},
    web::{FieldView, FormData, FormState},
};

const ROLES: [(&str, &str); 4] = [
    ("member", "Member: uses what is published"),
    ("editor", "Editor: writes prompts and documents"),
    ("developer", "Developer: also SQL and databases"),
    ("owner", "Owner: also people and settings"),
];

pub fn role_field(form: &FormState, label: &str) -> FieldView {
    form.field("role", label).options(ROLES)
}

pub fn role_in(form: &FormData) -> Result<Role, ValidationError> {
    form.text("role")
        .parse()
        .map_err(|error: ValidationError| error.within("role"))
}
