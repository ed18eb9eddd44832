//! The middleware around every page: the session, the CSRF check, sign-in, and the security headers.

use std::net::SocketAddr;

use askama::Template;
use axum::{
    Router,
    body::Body,
    extract::{ConnectInfo, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use time::Duration;
use tower_sessions::{
    Expiry, Session, SessionManagerLayer,
    cookie::{Cookie, SameSite},
};

use super::{
    App,
    context::{CurrentUser, PageContext},
    error::{PageError, PageResult, sentence},
    form::data::{FormData, KEEP_TYPED, NOT_WHOLE},
    idempotency,
    layout::{Layout, page},
    sign_in::{sign_in_page, with_next},
};
use crate::{
    auth::Actor,
    model::{fair::Party, limits::size},
    store::{digest, random_text},
    traffic::{self, BodyError, RequestPermits},
};

const BROWSER_COOKIE: &str = "lectern_browser";
/// The UI's script sends this header to get a redirect as a 204. If the browser followed the redirect unseen, that
/// would use up the next page's flash message.
const SCRIPT_HEADER: &str = "lectern-script";
const IDLE_DAYS: i64 = 14;
const PUBLIC_BODY_TIME: std::time::Duration = std::time::Duration::from_secs(60);
const MAX_PUBLIC_FORM_BYTES: usize = 64 * 1024;
/// The content security policy for a form that leads to another site. It has no `form-action`, because browsers apply
/// that to every redirect that follows, on the other site too.
pub const POLICY_WITH_ANY_FORM_TARGET: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'";
const SECURITY_HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; media-src data:; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Joins the two routers. Whatever is not in `public` needs a sign-in.
pub fn protect(app: App, public: Router, private: Router) -> Router {
    let sessions = SessionManagerLayer::new(app.services.store.clone())
        .with_name("lectern_session")
        .with_path(cookie_path(&app))
        .with_secure(app.site.is_secure())
        .with_same_site(SameSite::Lax)
        .with_expiry(Expiry::OnInactivity(Duration::days(IDLE_DAYS)));
    public
        .route_layer(middleware::from_fn(guard_public))
        .merge(private.route_layer(middleware::from_fn(guard_private)))
        .fallback(async || PageError::no_such_page())
        .layer(middleware::from_fn_with_state(app, wrap_page))
        .layer(sessions)
}

fn cookie_path(app: &App) -> String {
    let root = app.site.root();
    if root.is_empty() {
        "/".to_owned()
    } else {
        root.to_owned()
    }
}

fn browser_cookie(headers: &HeaderMap) -> Option<String> {
    let lines = headers
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|line| line.to_str().ok());
    let found = lines
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == BROWSER_COOKIE);
    found.map(|cookie| cookie.value().to_owned())
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage {
    layout: Layout,
    message: String,
    sign_in: Option<String>,
}

/// Sets up the request's context, then renders any error page and adds the security headers. The CSRF token is a MAC of
/// a separate cookie, so showing a form to a signed-out visitor writes nothing to the store.
async fn wrap_page(
    State(app): State<App>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    session: Session,
    mut request: Request,
    next: Next,
) -> Response {
    let existing_cookie = browser_cookie(request.headers());
    let browser = existing_cookie.clone().unwrap_or_else(random_text);
    let csrf = app.services.store.keys().derive(&format!("csrf {browser}"));
    let app = App {
        site: app.site.as_reached(request.headers()),
        ..app
    };
    let ctx = PageContext {
        address: app.site.client_address(peer, request.headers()),
        app,
        session,
        csrf,
    };
    request.extensions_mut().insert(ctx.clone());

    let is_scripted = request.headers().contains_key(SCRIPT_HEADER);
    let mut response = next.run(request).await;
    if is_scripted && response.status() == StatusCode::SEE_OTHER {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    if let Some(PageError {
        status,
        message,
        after_signing_in,
    }) = response.extensions_mut().remove()
    {
        let title = match status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            _ => "That did not work",
        };
        response = page(
            status,
            &ErrorPage {
                layout: ctx.bare_layout(title),
                message,
                sign_in: after_signing_in.map(|next| with_next("/login", &next)),
            },
        )
        .into_response();
    }
    let headers = response.headers_mut();
    // Static files set their own `Cache-Control`, and a response that may be cached must not set a cookie.
    let is_page = !headers.contains_key(header::CACHE_CONTROL);
    if existing_cookie.is_none() && is_page {
        let cookie = Cookie::build((BROWSER_COOKIE, browser))
            .path(cookie_path(&ctx.app))
            .http_only(true);
        let cookie = cookie
            .secure(ctx.app.site.is_secure())
            .same_site(SameSite::Lax)
            .max_age(Duration::days(365));
        headers.extend(HeaderValue::from_str(&cookie.to_string()).map(|value| (header::SET_COOKIE, value)));
    }
    for (name, value) in SECURITY_HEADERS {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Reads the posted form, or returns `None` for GET and HEAD. `sender` is `None` if nobody is signed in.
async fn read_form(
    ctx: &PageContext,
    request: &mut Request,
    (sender, permits): (Option<&Actor>, &RequestPermits),
    mut limit: usize,
) -> Result<Option<FormData>, PageError> {
    if matches!(*request.method(), Method::GET | Method::HEAD) {
        return Ok(None);
    }
    let body = std::mem::replace(request.body_mut(), Body::empty());
    let (headers, services) = (request.headers(), ctx.services());
    if let (Some(actor), Some(rest)) = (sender, request.uri().path().strip_prefix("/w/")) {
        let workspace = rest.split('/').next().unwrap_or_default();
        match services
            .workspaces
            .body_limit(actor, workspace, traffic::declared_length(headers), limit)
            .await
        {
            Ok(allowed) => limit = allowed,
            Err(error) => {
                traffic::discard(headers, body.into_data_stream());
                return Err(error.into());
            }
        }
    }
    let time = services.limits.body_time();
    let (party, time) = sender.map_or((Party::Strangers, time.min(PUBLIC_BODY_TIME)), |actor| {
        (actor.party(), time)
    });
    let explain = |why: BodyError| {
        let message = match why {
            BodyError::TooLarge => format!(
                "This is larger than the limit of {}. Go back to change it.",
                size(limit)
            ),
            BodyError::TooSlow => "The form took too long to arrive. Go back and send it again.".to_owned(),
            BodyError::Cut => NOT_WHOLE.to_owned(),
            BodyError::Busy(_) | BodyError::Disk => sentence(&why.to_string()),
        };
        PageError::new(
            StatusCode::from_u16(why.reason().status()).unwrap_or(StatusCode::BAD_REQUEST),
            message,
        )
    };
    let (bytes, permit) = services
        .traffic
        .receive(party, (headers, body), limit, time)
        .await
        .map_err(explain)?;
    permits.keep_for_body(permit);
    FormData::read(headers, bytes).await.map(Some)
}

fn check_csrf(ctx: &PageContext, form: &FormData) -> Result<(), PageError> {
    // Compare hashes, so that the timing reveals nothing about the token.
    if digest(form.text("csrf")) == digest(&ctx.csrf) {
        return Ok(());
    }
    Err(PageError::new(
        StatusCode::FORBIDDEN,
        "This form is out of date or came from another site. Go back, reload it and try again.",
    ))
}

/// Checks the CSRF token and runs the handler. A form that is sent twice acts only once.
async fn dispatch(
    ctx: &PageContext,
    mut form: Option<FormData>,
    permits: RequestPermits,
    mut request: Request,
    next: Next,
) -> PageResult {
    if let Some(form) = &form {
        check_csrf(ctx, form)?;
    }
    let actor = request
        .extensions()
        .get::<CurrentUser>()
        .map(|current_user| &current_user.actor);
    let (user, party) = (
        actor.and_then(|actor| Some(actor.user.as_ref()?.id)),
        actor.map(Actor::party),
    );
    let key = form
        .as_mut()
        .and_then(|form| idempotency::key_of(ctx, user, &request.uri().to_string(), form));
    if let Some(form) = form {
        request.extensions_mut().insert(form);
    }
    let permit = match party {
        Some(party) => Some(ctx.services().traffic.permit_to_manage(party).await?),
        None => None,
    };
    // The handler may outlast the connection, so it has to own its permits.
    let owned = (permit, permits.clone());
    let work = async move { (next.run(request).await, owned).0 };
    let response = match key {
        Some(key) => idempotency::answer(ctx, key, work).await?,
        None => work.await,
    };
    Ok(permits.send(response).await?)
}

async fn guard_public(ctx: PageContext, mut request: Request, next: Next) -> PageResult {
    // A page or a style sheet is answered at once, so only a form needs one of the signed-out visitors' permits.
    if matches!(*request.method(), Method::GET | Method::HEAD) {
        return Ok(next.run(request).await);
    }
    let permits = ctx.services().traffic.permits(Party::Strangers)?;
    let form = read_form(&ctx, &mut request, (None, &permits), MAX_PUBLIC_FORM_BYTES).await?;
    dispatch(&ctx, form, permits, request, next).await
}

async fn guard_private(ctx: PageContext, mut request: Request, next: Next) -> PageResult {
    let limits = &ctx.services().limits;
    let signed_in = ctx.signed_in().await?;
    // The limit is the largest thing that a form can hold, plus 1 MiB for its other fields.
    let largest = if signed_in.is_some() {
        limits.max_upload_bytes
    } else {
        limits.max_resource_bytes
    };
    let permits = ctx
        .services()
        .traffic
        .permits(signed_in.as_ref().map_or(Party::Strangers, Actor::party))?;
    let form = read_form(
        &ctx,
        &mut request,
        (signed_in.as_ref(), &permits),
        largest.saturating_add(1024 * 1024),
    )
    .await;
    // Check the session again: the sender decides how long a body takes, and may have been signed out meanwhile.
    let signed_in = if matches!(form, Ok(Some(_))) {
        ctx.signed_in().await?
    } else {
        signed_in
    };
    if signed_in.is_none() && request.headers().contains_key(SCRIPT_HEADER) {
        // The script keeps the form, with its files, and sends it again after the sign-in.
        return Ok(StatusCode::UNAUTHORIZED.into_response());
    }
    let mut form = form?;
    let target = request
        .uri()
        .path_and_query()
        .map_or("/", |path| path.as_str())
        .to_owned();
    let actor = match (signed_in, &mut form) {
        (Some(actor), _) => actor,
        (None, Some(form)) if form.get(KEEP_TYPED).is_some() => match sign_in_again(&ctx, form, &target).await? {
            Ok(actor) => actor,
            Err(page) => return Ok(permits.send(page).await?),
        },
        (None, Some(form)) => {
            // Changing the password ends the session, so the second click of a double click arrives signed out. It
            // still has to get the first click's response.
            let key = check_csrf(&ctx, form)
                .ok()
                .and_then(|()| idempotency::key_of(&ctx, None, &target, form));
            let to_sign_in = ctx.go_to("/login")?;
            return if let Some(key) = key {
                idempotency::answer(&ctx, key, async { to_sign_in }).await
            } else {
                Ok(to_sign_in)
            };
        }
        (None, None) => return ctx.go_to(&with_next("/login", &target)),
    };
    keep_alive(&ctx.session).await?;
    request.extensions_mut().insert(CurrentUser {
        ctx: ctx.clone(),
        actor,
    });
    dispatch(&ctx, form, permits, request, next).await
}

/// A session's expiry moves when it is written, so write it once on each day of use.
async fn keep_alive(session: &Session) -> Result<(), PageError> {
    Ok(session
        .insert("day", time::OffsetDateTime::now_utc().date().to_julian_day())
        .await?)
}

/// Asks for a sign-in on a page that carries the form along. The form is then shown again and never acted on,
/// since it may not have passed the CSRF check when it was first sent.
async fn sign_in_again(
    ctx: &PageContext,
    form: &mut FormData,
    target: &str,
) -> Result<Result<Actor, Response>, PageError> {
    let mut refused = None;
    if let (Some(email), Some(password)) = (form.take("email"), form.take("password")) {
        check_csrf(ctx, form)?;
        match ctx.sign_in_by_password(&email, password).await? {
            Ok(actor) => {
                form.set(KEEP_TYPED, "resumed");
                return Ok(Ok(actor));
            }
            Err(why) => refused = Some(why),
        }
    }
    form.take("csrf");
    sign_in_page(ctx, refused, form, target).await.map(Err)
}
