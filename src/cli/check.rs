//! The `check` command, which runs prompts over their examples with the workspace's model, for CI.

use std::time::Duration;

use clap::Args;
use reqwest::Method;
use serde::Deserialize;

use super::context::{Context, Done, GrantArgs, say};
use super::remote::{RemoteArgs, RemoteItem};
use crate::model::reason::Reason;
use crate::model::{evaluation::results::ExampleResult, item::kind::Kind, validation::quote};

const POLL_EVERY: Duration = Duration::from_millis(300);
const REPLACED: &str = "someone started another comparison of it meanwhile";

#[derive(Args)]
pub struct Check {
    /// The prompts to check, by name [default: all that have examples]
    prompts: Vec<String>,
    /// The workspace
    #[arg(long, value_name = "W")]
    workspace: String,
    #[command(flatten)]
    grant: GrantArgs,
    #[command(flatten)]
    remote: RemoteArgs,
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

/// One run over a prompt's examples, as the API gives it.
#[derive(Deserialize)]
struct RemoteRun {
    run: String,
    ending: Option<String>,
    results: Vec<ExampleResult>,
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

impl Tally {
    /// Prints a prompt's results. Fails if its run ended early.
    fn add(&mut self, prompt: &str, results: &[ExampleResult], ending: Option<String>) -> Done {
        for result in results {
            *(if report(prompt, result) {
                &mut self.passed
            } else {
                &mut self.failed
            }) += 1;
        }
        match ending.filter(|why| !why.is_empty()) {
            Some(why) => Err(format!("{prompt}: {}", why.replace(char::is_control, " ")).into()),
            None => Ok(()),
        }
    }

    fn finish(self) -> Done {
        match (self.passed, self.failed) {
            (0, 0) => Err("no prompt has examples, so nothing was checked".into()),
            (passed, 0) => {
                say(format_args!("Examples that passed: {passed}."));
                Ok(())
            }
            (passed, failed) => Err(format!("{failed} of {} examples failed", passed + failed).into()),
        }
    }
}

impl Check {
    /// Returns those of the workspace's prompts that are to be checked.
    fn chosen<T>(&self, mut all: Vec<T>, name: impl Fn(&T) -> &String) -> Result<Vec<T>, String> {
        if let Some(missing) = self
            .prompts
            .iter()
            .find(|wanted| all.iter().all(|one| name(one) != *wanted))
        {
            return Err(format!("there is no prompt {}", quote(missing)));
        }
        all.retain(|one| self.prompts.is_empty() || self.prompts.contains(name(one)));
        Ok(all)
    }

    /// Checks through a server. Returns `None` if none is named.
    pub async fn run_remotely(&self) -> Result<Option<()>, Box<dyn std::error::Error>> {
        let Some(remote) = self.remote.connect(&self.workspace)? else {
            return Ok(None);
        };
        if !self.grant.collections.is_empty() || !self.grant.attributes.is_empty() {
            return Err("with --server, the collections and the attributes are the token's".into());
        }
        let mut tally = Tally::default();
        for RemoteItem { name, .. } in self.chosen(remote.items("prompts").await?, |item| &item.name)? {
            let path = format!("/prompts/{name}/comparison");
            let mut now: RemoteRun = match remote.json(Method::POST, &path, |request| request).await {
                Err(error) if error.reason == Some(Reason::NoExamples) && self.prompts.is_empty() => continue,
                started => started.map_err(|error| format!("{name}: {error}"))?,
            };
            let own = now.run.clone();
            while now.ending.is_none() && now.run == own {
                tokio::time::sleep(POLL_EVERY).await;
                now = remote.json(Method::GET, &path, |request| request).await?;
            }
            if now.run != own {
                return Err(format!("{name}: {REPLACED}").into());
            }
            tally.add(&name, &now.results, now.ending)?;
        }
        tally.finish().map(Some)
    }

    pub async fn run(self, context: &Context) -> Done {
        let (services, mut actor) = (&context.node.services, context.enter(&self.workspace).await?);
        actor.grant = self.grant.clone().into();
        let listed = self.chosen(services.items.items_of(&actor, Kind::Prompt, false).await?, |one| {
            &one.item().name
        })?;
        let mut tally = Tally::default();
        for item in listed.iter().map(|one| one.item()) {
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
            let comparison = own.ok_or_else(|| in_prompt(&REPLACED))?;
            tally.add(&item.name, &comparison.results, comparison.ending)?;
        }
        tally.finish()
    }
}
