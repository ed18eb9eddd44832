//! The pages about people: signing in, passwords, invitations, members and accounts.

pub mod accounts;
pub mod invitations;
pub mod members;
pub mod passwords;
pub mod sign_in;

use crate::{
    model::{problem::Problem, rights::Role},
    web::{FieldView, Filled, FormData},
};

const ROLES: [(&str, &str); 4] = [
    ("member", "Member: uses what is published"),
    ("editor", "Editor: writes prompts and documents"),
    ("developer", "Developer: also SQL and databases"),
    ("owner", "Owner: also people and settings"),
];

pub fn role_field(form: &Filled, label: &str) -> FieldView {
    form.field("role", label).options(ROLES)
}

pub fn role_in(form: &FormData) -> Result<Role, Problem> {
    form.text("role")
        .parse()
        .map_err(|why: String| Problem::new("role", why))
}
