//! The page of the libraries that a workspace follows, or of a library's followers. Only the operator changes it.

use askama::Template;
use axum::extract::Query;
use serde::Deserialize;

use crate::{
    admin::{action::ButtonAction, identity::grant, words::APPS_ARE_TOLD},
    model::{validation::ValidationError, workspace::follow::FollowTerms},
    service::{ServiceError, follow_tag},
    store::Follow,
    web::{CurrentWorkspace, Flash, FormData, FormState, Layout, PageResult, Section, page},
};

const PATH: &str = "/settings/libraries";
const MAX_SHOWN: usize = 200;

/// Names the followed library whose terms are to be changed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Changing {
    change: String,
}

#[derive(Template)]
#[template(path = "workspaces/libraries.html")]
struct LibrariesPage {
    layout: Layout,
    libraries: Vec<Follow>,
    /// Only the operator is shown these.
    followers: Vec<Follow>,
    is_library: bool,
    form: FormState,
}

fn terms_in_words(terms: &FollowTerms) -> String {
    let which = match Vec::from_iter(terms.collections.iter().cloned()).join(", ").as_str() {
        "" => "All its items".to_owned(),
        names => format!("Its items in {names}"),
    };
    let values = Vec::from_iter(terms.attributes.iter().map(|(key, value)| format!("{key}={value}"))).join(", ");
    if values.is_empty() {
        which
    } else {
        format!("{which}, with {values}")
    }
}

fn tag_of(follow: &Follow) -> String {
    follow_tag(Some(&follow.terms))
}

impl LibrariesPage {
    fn is_changing(&self) -> bool {
        self.form.data.text("_seen") != follow_tag(None)
    }
}

async fn render(ctx: &CurrentWorkspace, form: impl FnOnce(&[Follow]) -> FormState) -> PageResult {
    let (workspaces, actor) = (&ctx.services().workspaces, &ctx.actor);
    let libraries = workspaces.libraries(actor).await?;
    let shown = LibrariesPage {
        layout: ctx.layout(Section::Settings, "Libraries").await?,
        followers: if actor.actor.operator {
            workspaces.followers(actor).await?
        } else {
            Vec::new()
        },
        is_library: actor.workspace.is_library,
        form: form(&libraries),
        libraries,
    };
    page(shown.form.status(), &shown)
}

pub async fn show(ctx: CurrentWorkspace, Query(Changing { change }): Query<Changing>) -> PageResult {
    let form = |libraries: &[Follow]| match libraries.iter().find(|follow| follow.name == change) {
        Some(follow) => FormState::with([
            ("library", follow.name.clone()),
            (
                "collections",
                Vec::from_iter(follow.terms.collections.iter().cloned()).join(", "),
            ),
            ("attributes", grant::as_lines(&follow.terms.attributes)),
            ("_seen", tag_of(follow)),
        ]),
        None => FormState::with([("_seen", follow_tag(None))]),
    };
    render(&ctx, form).await
}

async fn follow(ctx: &CurrentWorkspace, form: &FormData) -> Result<Vec<String>, ServiceError> {
    let terms = FollowTerms {
        collections: form.list("collections").collect(),
        attributes: grant::pairs_in(form, "attributes")?,
    };
    ctx.services()
        .workspaces
        .follow(
            &ctx.actor,
            form.text("library").trim(),
            &terms,
            Some(form.text("_seen")),
        )
        .await
}

pub async fn act(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    if let Some(library) = form.filled("unfollow") {
        let ended = ctx
            .services()
            .workspaces
            .unfollow(&ctx.actor, library, Some(form.text("_seen")))
            .await;
        let flash = match ended {
            Err(ServiceError::NotFound(_)) => Ok(Flash::new("It was no longer followed.", "")),
            other => other.map(|()| Flash::new("No longer followed.", APPS_ARE_TOLD)),
        };
        return ButtonAction {
            section: Section::Settings,
            verb: "Unfollow",
            back: PATH,
        }
        .end(&ctx, &form, flash)
        .await;
    }
    let problem = match follow(&ctx, &form).await {
        Ok(warnings) => {
            return ctx
                .done(
                    Flash {
                        warnings,
                        ..Flash::new("Following.", APPS_ARE_TOLD)
                    },
                    PATH,
                )
                .await;
        }
        Err(ServiceError::Invalid(problem)) => problem,
        Err(ServiceError::PreconditionFailed) => ValidationError::new(
            "",
            "nothing was saved: this library is not followed as the form had it. Look at the list, and choose Change there",
        ),
        Err(other) => return Err(other.into()),
    };
    render(&ctx, |_| FormState::refused(form, problem)).await
}
