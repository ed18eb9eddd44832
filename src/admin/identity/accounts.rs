//! The operator's page that lists and manages every account of the installation.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use super::passwords::ResetLink;
use crate::{
    service::OwnersTokens,
    store::User,
    web::{FieldView, Flash, FormData, Frame, PageError, PageResult, Person, page},
};

const MOST_SHOWN: usize = 200;

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    q: String,
}

#[derive(Template)]
#[template(path = "people/accounts.html")]
struct AccountsPage {
    frame: Frame,
    search: FieldView,
    users: Vec<User>,
    me: Option<i64>,
    reset_link: Option<ResetLink>,
}

impl AccountsPage {
    fn is_me(&self, user: &User) -> bool {
        self.me == Some(user.id)
    }
}

async fn render(person: &Person, search: &Search, reset_link: Option<ResetLink>) -> PageResult {
    let accounts = AccountsPage {
        users: person
            .services()
            .identity
            .list_users(&person.actor, &search.q, MOST_SHOWN as i64)
            .await?,
        frame: person.outer_frame("Accounts").await?,
        search: FieldView::new("q", "Email starts with", &search.q).control("search"),
        me: person.actor.user.as_ref().map(|user| user.id),
        reset_link,
    };
    page(StatusCode::OK, &accounts)
}

pub async fn show(person: Person, Query(search): Query<Search>) -> PageResult {
    render(&person, &search, None).await
}

pub async fn act(person: Person, Query(search): Query<Search>, form: FormData) -> PageResult {
    let (services, actor) = (person.services(), &person.actor);
    let user = services
        .identity
        .user(actor, form.number("user").unwrap_or_default())
        .await?;
    match form.text("action") {
        "reset" => {
            let code = services.identity.reset_code(actor, &user).await?;
            render(&person, &search, Some(ResetLink::new(&person, &user.email, &code))).await
        }
        "delete" => {
            let mut owner_tokens = OwnersTokens::default();
            services.identity.delete_user(actor, &user, &mut owner_tokens).await?;
            person
                .flash(Flash {
                    warnings: owner_tokens.sentences(),
                    ..Flash::new("Account deleted.", "")
                })
                .await?;
            person.go_to("/installation/accounts")
        }
        _ => Err(PageError::no_such_page()),
    }
}
