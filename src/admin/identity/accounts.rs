//! The operator's page that lists and manages every account of the installation.

use askama::Template;
use axum::{extract::Query, http::StatusCode};
use serde::Deserialize;

use super::passwords::ResetLink;
use crate::{
    service::OwnersTokens,
    store::User,
    web::{CurrentUser, FieldView, Flash, FormData, Layout, PageError, PageResult, page},
};

const MAX_SHOWN: usize = 200;

#[derive(Deserialize)]
pub struct AccountsQuery {
    #[serde(default)]
    q: String,
}

#[derive(Template)]
#[template(path = "identity/accounts.html")]
struct AccountsPage {
    layout: Layout,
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

async fn render(current_user: &CurrentUser, search: &AccountsQuery, reset_link: Option<ResetLink>) -> PageResult {
    let accounts = AccountsPage {
        users: current_user
            .services()
            .identity
            .list_users(&current_user.actor, &search.q, MAX_SHOWN as i64)
            .await?,
        layout: current_user.outer_layout("Accounts").await?,
        search: FieldView::new("q", "Email starts with", &search.q).control("search"),
        me: current_user.actor.user.as_ref().map(|user| user.id),
        reset_link,
    };
    page(StatusCode::OK, &accounts)
}

pub async fn show(current_user: CurrentUser, Query(search): Query<AccountsQuery>) -> PageResult {
    render(&current_user, &search, None).await
}

pub async fn act(current_user: CurrentUser, Query(search): Query<AccountsQuery>, form: FormData) -> PageResult {
    let (services, actor) = (current_user.services(), &current_user.actor);
    let user = services
        .identity
        .user(actor, form.number("user").unwrap_or_default())
        .await?;
    match form.text("action") {
        "reset" => {
            let code = services.identity.reset_code(actor, &user).await?;
            render(
                &current_user,
                &search,
                Some(ResetLink::new(&current_user, &user.email, &code)),
            )
            .await
        }
        "delete" => {
            let mut owner_tokens = OwnersTokens::default();
            services.identity.delete_user(actor, &user, &mut owner_tokens).await?;
            current_user
                .flash(Flash {
                    warnings: owner_tokens.sentences(),
                    ..Flash::new("Account deleted.", "")
                })
                .await?;
            current_user.go_to("/installation/accounts")
        }
        _ => Err(PageError::no_such_page()),
    }
}
