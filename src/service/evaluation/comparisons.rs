//! Runs a prompt's published version and its draft over the examples, and shows the result to those who may see it.

use std::{sync::Arc, time::Duration};

use futures_util::future::{OptionFuture, join};
use tokio::task::JoinHandle;

use super::{
    EvaluationService,
    answers::{Filled, digest_of},
};
use crate::{
    auth::WorkspaceActor,
    llm::Connection,
    model::{
        auth::rights::Role,
        evaluation::results::{ComparedVersion, ExampleResult, Subject},
        item::{
            definition::{Definition, Example},
            kind::Kind,
        },
        reason::Reason,
    },
    service::{
        error::{Result, ServiceError},
        items::open::OpenItem,
    },
    store::{Action, Comparison, ComparisonRun, random_text},
};

/// A run shows this often that it is alive, and learns that it was stopped or replaced.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// The published version and the draft, in that order.
type Sides = [Option<OpenItem>; 2];

pub struct ComparisonView {
    pub comparison: Comparison,
    /// The draft that was run says what the item's newest version says now. It may have been published since.
    pub is_of_newest: bool,
    /// Apps still get the published version that was run.
    pub is_against_published: bool,
}

fn compared(side: &OpenItem) -> ComparedVersion {
    ComparedVersion {
        id: side.version.id,
        number: side.version.number,
        digest: side.version.content_digest(),
    }
}

/// The newest version's examples serve both sides, so that each check is made of both answers.
fn examples_of(sides: &Sides) -> &[Example] {
    sides
        .iter()
        .flatten()
        .last()
        .map_or(&[], |side| side.definition.examples())
}

impl EvaluationService {
    /// Opens a version of the prompt, unless it is outside the actor's collections.
    async fn side(&self, actor: &WorkspaceActor, item: i64, version: Option<i64>) -> Result<Option<OpenItem>> {
        match OptionFuture::from(version.map(|id| self.items.open_item(actor, Kind::Prompt, item, Some(id)))).await {
            Some(Err(ServiceError::NotFound(_))) => Ok(None),
            opened => opened.transpose(),
        }
    }

    async fn sides(&self, actor: &WorkspaceActor, id: i64) -> Result<Sides> {
        actor.require(Role::Editor)?;
        let item = self.items.open_item(actor, Kind::Prompt, id, None).await?.item;
        Ok([
            self.side(actor, id, item.published_id).await?,
            self.side(actor, id, item.draft_id).await?,
        ])
    }

    /// Starts a comparison in place of the prompt's last one. It goes on whether or not anyone waits for the handle.
    pub async fn compare(self: &Arc<Self>, actor: &WorkspaceActor, item: i64) -> Result<JoinHandle<()>> {
        let sides = self.sides(actor, item).await?;
        let (connection, examples) = (self.connect(actor).await?, examples_of(&sides));
        Reason::NoExamples.unless(
            !examples.is_empty(),
            "",
            "this prompt has no examples yet. Add one in its editor",
        )?;
        let needed =
            sides.iter().flatten().count() * examples.iter().map(|example| 1 + example.meets.len()).sum::<usize>();
        let cap = connection.settings.daily_calls.min(self.limits.max_model_calls);
        let left = cap.saturating_sub(self.store.tenant_as(actor, Role::Editor)?.model_calls_today().await?);
        let message = format!(
            "this takes up to {needed} model calls, and the workspace's daily cap of {cap} leaves {left} until midnight UTC"
        );
        Reason::QuotaExceeded.unless(needed <= left as usize, "", message)?;
        let permit = self.comparisons.try_take(actor.party(), 1)?;

        let [published, draft] = sides.each_ref().map(|side| side.as_ref().map(compared));
        let subject = Subject {
            by: actor.actor.label.clone(),
            model: connection.settings.name.clone(),
            published,
            draft,
            examples: examples.len(),
        };
        let (run, mut edit) = (
            ComparisonRun {
                item,
                id: random_text(),
            },
            self.store.edit_as(actor, Role::Editor).await?,
        );
        edit.start_run(&run, &subject).await?;
        edit.audit(
            Action::Compared,
            &sides
                .iter()
                .flatten()
                .map(|side| side.item.subject())
                .next()
                .unwrap_or_default(),
        )
        .await?;
        edit.commit().await?;

        let (service, actor) = (self.clone(), actor.clone());
        Ok(tokio::spawn(async move {
            let _permit = permit;
            let ended = tokio::select! {
                ended = service.run_examples(&actor, &connection, &sides, &run) => ended,
                () = service.wait_until_stopped(&actor, &run) => return,
            };
            let why = match ended {
                Ok(()) => String::new(),
                Err(ServiceError::Store(error)) => {
                    tracing::warn!(%error, "a comparison has ended early");
                    "Lectern could not reach its store.".to_owned()
                }
                Err(error) => error.to_string(),
            };
            // If this fails too, the run is shown as lost once it has been silent for long.
            let _ = service.store.tenant(actor.workspace.id).end_run(&run, &why).await;
        }))
    }

    async fn wait_until_stopped(&self, actor: &WorkspaceActor, run: &ComparisonRun) {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            if matches!(
                self.store.tenant(actor.workspace.id).keep_run_alive(run).await,
                Ok(false)
            ) {
                return;
            }
        }
    }

    async fn fill_side(
        &self,
        actor: &WorkspaceActor,
        side: Option<&Definition>,
        example: &Example,
    ) -> Result<Option<Filled>> {
        OptionFuture::from(side.map(|prompt| self.fill(actor, prompt, example)))
            .await
            .transpose()
    }

    async fn run_examples(
        &self,
        actor: &WorkspaceActor,
        connection: &Connection,
        sides: &Sides,
        run: &ComparisonRun,
    ) -> Result<()> {
        let [published, draft] = sides.each_ref().map(|side| side.as_ref().map(|side| &side.definition));
        for example in examples_of(sides) {
            let (old, new) = (
                self.fill_side(actor, published, example).await?,
                self.fill_side(actor, draft, example).await?,
            );
            // Two answers to the same messages would differ only by chance, and pass for an effect of the edit.
            let is_shared = old == new;
            let [old, new] = [old.as_ref(), new.as_ref().filter(|_| !is_shared)].map(|filled| {
                OptionFuture::from(filled.map(|filled| self.answer_and_check(actor, connection, filled, example)))
            });
            let (old, new) = join(old, new).await;
            let (published, new) = (old.transpose()?, new.transpose()?);
            let draft = if is_shared { published.clone() } else { new };
            let result = ExampleResult {
                name: example.name.clone(),
                values: example.values.clone(),
                published,
                draft,
            };
            if !self.store.tenant(actor.workspace.id).add_result(run, &result).await? {
                break;
            }
        }
        Ok(())
    }

    /// Stops the run that the actor was shown, on whichever node it is.
    pub async fn stop_comparison(&self, actor: &WorkspaceActor, run: &ComparisonRun) -> Result<()> {
        self.sides(actor, run.item).await?;
        let why = format!("It was stopped by {}.", actor.actor.label);
        Ok(self
            .store
            .tenant_as(actor, Role::Editor)?
            .end_run(run, &why)
            .await
            .map(drop)?)
    }

    /// Returns the prompt's last comparison, unless a version in it is outside the actor's collections.
    pub async fn comparison(&self, actor: &WorkspaceActor, item: i64) -> Result<Option<ComparisonView>> {
        let [published, draft] = self
            .sides(actor, item)
            .await?
            .map(|side| side.and_then(|side| side.version.content_digest()));
        let Some(mut comparison) = self.store.tenant_as(actor, Role::Editor)?.comparison(item).await? else {
            return Ok(None);
        };
        let Subject {
            published: old,
            draft: new,
            by,
            ..
        } = &comparison.subject;
        // An owner may see what any caller gets, and a person has seen what they got themselves.
        let sees_all = *by == actor.actor.label || (actor.role >= Role::Owner && actor.grant.is_whole_workspace());
        for (version, is_draft) in [(old, false), (new, true)] {
            let Some(version) = version else { continue };
            let Some(side) = self.side(actor, item, Some(version.id)).await? else {
                return Ok(None);
            };
            if !sees_all {
                self.withhold_unshared(actor, &side.definition, &mut comparison.results, is_draft)
                    .await?;
            }
        }
        let digest = |version: Option<&ComparedVersion>| version.and_then(|version| version.digest.clone());
        let is_against_published = digest(old.as_ref()) == published;
        let is_of_newest = digest(new.as_ref().or(old.as_ref())) == draft.or(published);
        Ok(Some(ComparisonView {
            comparison,
            is_of_newest,
            is_against_published,
        }))
    }

    /// An answer may quote rows and documents. So it is shown only to a reader who would be sent the same ones.
    async fn withhold_unshared(
        &self,
        actor: &WorkspaceActor,
        prompt: &Definition,
        results: &mut [ExampleResult],
        is_draft: bool,
    ) -> Result<()> {
        for result in results {
            let example = Example {
                values: result.values.clone(),
                ..Example::default()
            };
            let Some(answer) = (if is_draft {
                &mut result.draft
            } else {
                &mut result.published
            }) else {
                continue;
            };
            let own = self.fill(actor, prompt, &example).await?;
            if digest_of(&own) != answer.input || own.is_err_and(|why| Some(why) != answer.answer.problem) {
                answer.withhold();
            }
        }
        Ok(())
    }
}
