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
    providers: Vec<(String, String)>,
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

    /// Returns the name of each provider that someone on their way to `next` can sign in with, and the link that leads
    /// there through it. A workspace's own comes first.
    pub async fn providers(&self, next: &str, workspace: Option<&str>) -> Result<Vec<(String, String)>, PageError> {
        let link = |path: &str, next: &str| format!("{}{}", self.app.site.root(), with_next(path, next));
        let on_the_way = self.workspace_on_the_way(next);
        let mut found = Vec::new();
        if let Some(name) = workspace.or(on_the_way.as_deref())
            && let Some((own, client)) = self.services().identity.company_of(name, "").await?
        {
            // The provider's sign-in uses an invitation up, so it leads to the workspace and not back to that.
            let next = if workspace.is_some() {
                &format!("/w/{name}")
            } else {
                next
            };
            found.push((
                client.provider.name.clone(),
                link(&format!("/login/company/{name}"), next),
            ));
            if own.requires_company {
                return Ok(found);
            }
        }
        found.extend(
            self.app
                .single_sign_on
                .iter()
                .map(|client| (client.provider.name.clone(), link("/login/sso", next))),
        );
        Ok(found)
    }

    /// Returns the workspace that a path is in, or that an app on the consent page asks for.
    fn workspace_on_the_way(&self, next: &str) -> Option<String> {
        if let Some(query) = next.strip_prefix("/oauth/authorize?") {
            let (_, resource) = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "resource")?;
            return self.app.site.workspace_at(&resource);
        }
        next.strip_prefix("/w/")?.split(['/', '?']).next().map(str::to_owned)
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
    let (layout, providers) = (ctx.bare_layout("Sign in"), ctx.providers(next, None).await?);
    page(
        status,
        &SignInPage {
            layout,
            form: *form,
            carried,
            resuming,
            awaits_setup,
            providers,
        },
    )
}
