//! The sign-in form, which has a page of its own and also stands in for any page whose session has ended.

use askama::Template;
use axum::http::StatusCode;

use super::{
    context::Visit,
    error::{PageError, PageResult},
    form::{
        data::{FormData, KEEP_TYPED},
        field::Filled,
    },
    layout::{Frame, page},
};
use crate::{auth::Actor, model::validation::Problem, service::Refusal};

/// A failed sign-in: the HTTP status, and the form to show again with its error.
pub struct Refused {
    status: StatusCode,
    form: Box<Filled>,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    frame: Frame,
    form: Filled,
    carried: &'a FormData,
    resuming: bool,
    awaits_setup: bool,
    provider: Option<(String, String)>,
}

/// Adds to `path` a `next` parameter, which says where to go after signing in.
pub fn with_next(path: &str, next: &str) -> String {
    if ["", "/"].contains(&next) {
        return path.to_owned();
    }
    format!(
        "{path}?next={}",
        url::form_urlencoded::byte_serialize(next.as_bytes()).collect::<String>()
    )
}

impl Visit {
    pub async fn sign_in_by_password(
        &self,
        email: &str,
        password: String,
    ) -> Result<Result<Actor, Refused>, PageError> {
        let (status, why) = match self
            .services()
            .identity
            .sign_in(email, password.into(), self.origin())
            .await
        {
            Ok(Some(actor)) => return self.sign_in(&actor).await.map(|()| Ok(actor)),
            Ok(None) => (
                StatusCode::UNPROCESSABLE_ENTITY,
                "the email or the password is not right".to_owned(),
            ),
            Err(throttled @ Refusal::Throttled(_)) => (StatusCode::TOO_MANY_REQUESTS, throttled.to_string()),
            Err(other) => return Err(other.into()),
        };
        let form = Filled {
            problem: Some(Problem::new("", why)),
            ..Filled::with([("email", email.to_owned())])
        };
        Ok(Err(Refused {
            status,
            form: Box::new(form),
        }))
    }

    /// Returns the name of the single sign-on provider, and the link that leads through it to `next`.
    pub fn provider(&self, next: &str) -> Option<(String, String)> {
        let name = self.app.single_sign_on.as_ref()?.provider.name.clone();
        Some((
            name,
            format!("{}{}", self.app.site.root(), with_next("/login/sso", next)),
        ))
    }
}

/// Renders the sign-in form. It posts to the URL that it is shown at, with the `carried` fields as hidden inputs.
pub async fn sign_in_page(visit: &Visit, refused: Option<Refused>, carried: &FormData, next: &str) -> PageResult {
    let Refused { status, form } = refused.unwrap_or(Refused {
        status: StatusCode::OK,
        form: Box::default(),
    });
    let (resuming, awaits_setup) = (
        carried.get(KEEP_TYPED).is_some(),
        visit.services().workspaces.awaits_setup().await?,
    );
    let (frame, provider) = (visit.bare_frame("Sign in"), visit.provider(next));
    page(
        status,
        &SignInPage {
            frame,
            form: *form,
            carried,
            resuming,
            awaits_setup,
            provider,
        },
    )
}
