//! The page on which an owner adds the workspace's language model.

use askama::Template;

use crate::{
    admin::action::{ButtonAction, as_message},
    model::{
        auth::rights::Role,
        evaluation::provider::{DEFAULT_DAILY_CALLS, PROVIDERS},
        validation::ValidationError,
    },
    service::{ModelView, NewModel, ServiceError},
    store::Secret,
    web::{CurrentWorkspace, FieldView, Flash, FormData, FormState, Layout, PageResult, Section, page},
};

const PATH: &str = "/settings/model";

#[derive(Template)]
#[template(path = "evaluation/model.html")]
struct ModelPage {
    layout: Layout,
    model: Option<ModelView>,
    form: FormState,
}

impl ModelPage {
    fn provider_field(&self) -> FieldView {
        let label = |(name, address): (&str, &str)| {
            (
                address.to_owned(),
                if address.starts_with("https:") {
                    name.to_owned()
                } else {
                    format!("{name}, on this server")
                },
            )
        };
        let other = (String::new(), "Another address".to_owned());
        self.form
            .field("provider", "Provider")
            .options(PROVIDERS.into_iter().map(label).chain([other]))
    }

    fn key_field(&self) -> FieldView {
        let hint = match &self.model {
            Some(model) if model.has_key => "Left empty, the saved key stays. Another address needs its key again.",
            _ => {
                "From your account with the provider. It is encrypted, and never shown again. A local server may need none."
            }
        };
        self.form
            .field("key", "Key")
            .control("password")
            .autocomplete("new-password")
            .hint(hint)
    }
}

async fn render(ctx: &CurrentWorkspace, sent: Option<FormState>) -> PageResult {
    ctx.actor.require(Role::Owner)?;
    let model = ctx.services().evaluation.model(&ctx.actor).await?;
    let form = sent.unwrap_or_else(|| match &model {
        Some(ModelView { settings, .. }) => {
            let is_known = PROVIDERS.iter().any(|(_, address)| *address == settings.address);
            FormState::with([
                (if is_known { "provider" } else { "address" }, settings.address.clone()),
                ("name", settings.name.clone()),
                ("dailyCalls", settings.daily_calls.to_string()),
            ])
        }
        None => FormState::with([
            ("provider", PROVIDERS[0].1.to_owned()),
            (
                "dailyCalls",
                DEFAULT_DAILY_CALLS
                    .min(ctx.services().limits.max_model_calls)
                    .to_string(),
            ),
        ]),
    });
    page(
        form.status(),
        &ModelPage {
            layout: ctx.layout(Section::Settings, "Model").await?,
            model,
            form,
        },
    )
}

pub async fn show(ctx: CurrentWorkspace) -> PageResult {
    render(&ctx, None).await
}

pub async fn save(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    let (evaluation, etag) = (&ctx.services().evaluation, Some(form.text("_seen")));
    if form.text("action") == "remove" {
        let removed = evaluation
            .remove_model(&ctx.actor, etag)
            .await
            .map(|()| Flash::new("Model removed.", "Its key is deleted."));
        return ButtonAction {
            section: Section::Settings,
            verb: "Remove",
            back: PATH,
        }
        .end(&ctx, &form, removed)
        .await;
    }
    let new = NewModel {
        address: form.filled("provider").unwrap_or(form.text("address")),
        name: form.text("name"),
        key: form.filled("key").map(|key| Secret::from(key.to_owned())),
        daily_calls: form.text("dailyCalls").trim().parse().unwrap_or(0),
        etag,
    };
    if let Err(error) = evaluation.set_model(&ctx.actor, new).await {
        let problem = match error {
            // The address has no field on the screen while a provider is chosen.
            ServiceError::Invalid(problem) if problem.field == "address" && form.filled("provider").is_some() => {
                ValidationError::new("provider", problem.message)
            }
            ServiceError::Invalid(problem) => problem,
            other => ValidationError::new("", as_message(other)?),
        };
        return render(&ctx, Some(FormState::refused(form, problem))).await;
    }
    let problem = match evaluation.test_model(&ctx.actor).await {
        Ok(answer) => answer.problem,
        Err(error) => Some(as_message(error)?),
    };
    let flash = match problem {
        None => Flash::new("Saved, and the model answers.", "Editors can now try prompts with it."),
        Some(why) => Flash {
            headline: "Saved, but the test failed.".to_owned(),
            ..Flash::failure(why)
        },
    };
    ctx.done(flash, PATH).await
}
