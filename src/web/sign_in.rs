//! The sign-in form, which has a page of its own and also stands in for any page whose session has ended.

use askama::Template;
use axum::http::StatusCode;

use super::{
    context::PageContext,
    error::{PageError, PageResult},
    form::{
        data::{FormData, KEEP_TYPED},
        field::FormState,
    },
    layout::{Layout, page},
};
use crate::{auth::Actor, model::validation::ValidationError, service::ServiceError};

/// A failed sign-in: the HTTP status, and the form to show again with its error.
pub struct FailedSignIn {
    status: StatusCode,
    form: Box<FormState>,
}

#[derive(Template)]
#[template(path = "identity/sign_in.html")]
struct SignInPage<'a> {
    layout: Layout,
    form: FormState,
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

impl PageContext {
    pub async fn sign_in_by_password(
        &self,
        email: &str,
        password: String,
    ) -> Result<Result<Actor, FailedSignIn>, PageError> {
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
            Err(throttled @ ServiceError::Throttled(_)) => (StatusCode::TOO_MANY_REQUESTS, throttled.to_string()),
            Err(other) => return Err(other.into()),
        };
        let form = FormState {
            problem: Some(ValidationError::new("", why)),
            ..FormState::with([("email", email.to_owned())])
        };
        Ok(Err(FailedSignIn {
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
pub async fn sign_in_page(
    ctx: &PageContext,
    refused: Option<FailedSignIn>,
    carried: &FormData,
    next: &str,
) -> PageResult {
    let FailedSignIn { status, form } = refused.unwrap_or(FailedSignIn {
        status: StatusCode::OK,
        form: Box::default(),
    });
    let (resuming, awaits_setup) = (
        carried.get(KEEP_TYPED).is_some(),
        ctx.services().workspaces.awaits_setup().await?,
    );
    let (layout, provider) = (ctx.bare_layout("Sign in"), ctx.provider(next));
    page(
        status,
        &SignInPage {
            layout,
            form: *form,
            carried,
            resuming,
            awaits_setup,
            provider,
        },
    )
}
