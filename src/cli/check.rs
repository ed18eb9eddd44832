//! The `check` command, which runs prompts over their examples with the workspace's model, for CI.

use clap::Args;

use super::context::{Context, Done, GrantArgs, say};
use crate::model::{evaluation::results::ExampleResult, item::kind::Kind, validation::quote};

#[derive(Args)]
pub struct Check {
    /// The prompts to check, by name [default: all that have examples]
    prompts: Vec<String>,
    /// The workspace
    #[arg(long, value_name = "W")]
    workspace: String,
    #[command(flatten)]
    grant: GrantArgs,
}

/// A model's words reach the terminal, where control characters would act.
fn line(text: &str) {
    say(text.replace(char::is_control, " "));
}

/// Prints one example's result, and returns whether the newest version passed.
fn report(prompt: &str, result: &ExampleResult) -> bool {
    let Some(newest) = result.newest() else { return false };
    let (outcome, side) = (
        if newest.has_passed() { "ok  " } else { "FAIL" },
        if result.draft.is_some() { "draft" } else { "published" },
    );
    line(&format!("{outcome} {prompt} ({side}): {}", result.name));
    newest
        .answer
        .problem
        .iter()
        .for_each(|problem| line(&format!("     {problem}")));
    for verdict in &newest.verdicts {
        let state = match (verdict.passed, result.has_changed(verdict)) {
            (Some(true), false) => continue,
            (Some(true), true) => "now passes",
            (Some(false), true) => "now fails",
            (Some(false), false) => "fails",
            (None, _) => "undecided",
        };
        let judged = if verdict.is_judged { " (model-judged)" } else { "" };
        line(format!("     {state}{judged}: {} {}", verdict.check, verdict.detail).trim_end());
    }
    newest.has_passed()
}

impl Check {
    pub async fn run(self, context: &Context) -> Done {
        let (services, mut actor) = (&context.node.services, context.enter(&self.workspace).await?);
        actor.grant = self.grant.into();
        let listed = services.items.items_of(&actor, Kind::Prompt, false).await?;
        if let Some(name) = self
            .prompts
            .iter()
            .find(|name| listed.iter().all(|one| one.item().name != **name))
        {
            return Err(format!("there is no prompt {}", quote(name)).into());
        }
        let (mut passed, mut failed) = (0, 0);
        for item in listed
            .iter()
            .map(|one| one.item())
            .filter(|item| self.prompts.is_empty() || self.prompts.contains(&item.name))
        {
            let newest = services.items.open_item(&actor, Kind::Prompt, item.id, None).await?;
            if self.prompts.is_empty() && newest.definition.examples().is_empty() {
                continue;
            }
            let in_prompt = |why: &dyn std::fmt::Display| format!("{}: {why}", item.name);
            services
                .evaluation
                .compare(&actor, item.id)
                .await
                .map_err(|error| in_prompt(&error))?
                .await?;
            let own = services
                .evaluation
                .comparison(&actor, item.id)
                .await?
                .map(|view| view.comparison);
            let own =
                own.filter(|comparison| comparison.subject.by == actor.actor.label && comparison.ending.is_some());
            let comparison = own.ok_or_else(|| in_prompt(&"someone started another comparison of it meanwhile"))?;
            for result in &comparison.results {
                *(if report(&item.name, result) {
                    &mut passed
                } else {
                    &mut failed
                }) += 1;
            }
            if let Some(why) = comparison.ending.filter(|why| !why.is_empty()) {
                return Err(in_prompt(&why.replace(char::is_control, " ")).into());
            }
        }
        match (passed, failed) {
            (0, 0) => Err("no prompt has examples, so nothing was checked".into()),
            (_, 0) => {
                say(format_args!("Examples that passed: {passed}."));
                Ok(())
            }
            _ => Err(format!("{failed} of {} examples failed", passed + failed).into()),
        }
    }
}
