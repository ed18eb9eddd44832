//! The preview beside an editor's form: fields for sample values, and what a client would get with those values.

use serde_json::Value;

use super::{form_json::Editor, state::EditorState};
use crate::{
    admin::{
        items::content::{ContentView, on_the_wire, text_of},
        words::counted,
    },
    model::{
        effort,
        item::{
            definition::{Definition, Speaker},
            plan::{ItemAddress, Plan, check_limits},
        },
        json::{coerce, parameters::Parameters},
        skill::{lint, tree::Tree},
        text::tokens,
    },
    protocol::{Block, Link, Outcome, Payload, Revision, RpcError, ToolResult},
    service::DraftPreview,
    web::{CurrentWorkspace, FieldView, PageError, sentence},
};

#[derive(Default)]
pub struct Preview {
    pub samples: Vec<FieldView>,
    /// The preview's result. For an item with SQL it is `None` until the person tries the query.
    pub shown: Option<PreviewContent>,
}

/// The result of running the form's definition with the sample values.
#[derive(Default)]
pub struct PreviewContent {
    pub problem: Option<String>,
    /// What the author could mend or improve.
    pub warnings: Vec<String>,
    pub questions: Vec<String>,
    pub messages: Vec<MessageView>,
    pub pieces: Vec<ContentView>,
    pub listing: Option<Result<Vec<Link>, String>>,
    /// Short notes about the run, such as the time taken and the token count.
    pub metadata: Vec<String>,
    /// Labelled JSON of the result that a client gets, and of the item's list entry.
    pub wire: Vec<(&'static str, String)>,
}

/// One message of a previewed prompt.
pub struct MessageView {
    pub by_assistant: bool,
    /// The label of the attached item, if the message is an attachment.
    pub attached: Option<String>,
    pub piece: ContentView,
}

impl Preview {
    /// Builds the preview. A source is asked only if `try_it` is set.
    pub async fn of(ctx: &CurrentWorkspace, editing: &EditorState, try_it: bool) -> Result<Self, PageError> {
        let runs = try_it || !editing.editor.reads_a_source();
        let definition = editing.tentative();
        let within_limits = definition
            .iter()
            .flatten()
            .filter(|definition| check_limits(definition, &ctx.services().limits).is_ok());
        let plan = within_limits
            .into_iter()
            .find_map(|definition| Plan::of(definition, editing.engine(), None).ok());
        let shown = match definition {
            _ if !runs => None,
            Ok(None) if try_it => Some(PreviewContent::problem("write the SQL first")),
            Ok(None) => Some(PreviewContent::default()),
            Ok(Some(definition)) if editing.editor == Editor::Skill => {
                let steps = 50 * editing.entered.text("text").len();
                Some(effort::without_stalling(steps, || {
                    PreviewContent::of_skill(&definition)
                }))
            }
            Ok(Some(definition)) => Some(PreviewContent::of(ctx, editing, definition).await?),
            Err(problem) => Some(PreviewContent::problem(&problem.message)),
        };
        let typed = |name: &str| editing.samples.get(name).map_or("", String::as_str);
        // While the form is invalid there is no plan to take fields from, so keep the samples that were typed.
        let as_typed = || {
            editing
                .samples
                .keys()
                .map(|name| sample(name, name, typed(name), Vec::new(), ""))
                .collect()
        };
        Ok(Self {
            samples: plan.map_or_else(as_typed, |plan| sample_fields(&plan, typed)),
            shown,
        })
    }

    /// Returns a digest that changes whenever the script must render the sample fields again.
    pub fn signature(&self) -> String {
        let parts = self
            .samples
            .iter()
            .map(|field| (&field.name, &field.label, &field.options, &field.placeholder));
        crate::store::digest(format!("{:?}", Vec::from_iter(parts)))
    }
}

fn sample(name: &str, label: &str, value: &str, choices: Vec<String>, default: &str) -> FieldView {
    let field = FieldView {
        placeholder: default.to_owned(),
        ..FieldView::new(&format!("sample.{name}"), label, value)
    };
    // A box of one line would drop the line breaks of a value that came from an example.
    let field = if value.contains('\n') {
        field.control("textarea")
    } else {
        field
    };
    let unchosen = (
        String::new(),
        if default.is_empty() {
            "Not chosen".to_owned()
        } else {
            format!("Default: {default}")
        },
    );
    if choices.is_empty() {
        field
    } else {
        field.options(
            [unchosen]
                .into_iter()
                .chain(choices.into_iter().map(|choice| (choice.clone(), choice))),
        )
    }
}

fn sample_fields<'a>(plan: &Plan, typed: impl Fn(&str) -> &'a str) -> Vec<FieldView> {
    let mut fields = Vec::new();
    let (own, questions): (Option<&Parameters>, &[_]) = match plan {
        Plan::Prompt(prompt) => {
            for argument in &prompt.arguments {
                let (name, default) = (&argument.name, argument.default.as_deref().unwrap_or_default());
                fields.push(sample(
                    name,
                    argument.title.as_ref().unwrap_or(name),
                    typed(name),
                    argument.choices.clone(),
                    default,
                ));
            }
            (None, &prompt.questions)
        }
        Plan::Readable(plan) => (
            if let ItemAddress::Template(_, variables) = &plan.address {
                Some(variables)
            } else {
                None
            },
            &[],
        ),
        Plan::Table(_) | Plan::Skill(_) => (None, &[]),
        Plan::Tool(tool) => (Some(&tool.parameters), &tool.questions),
    };
    for parameters in own.into_iter().chain(questions.iter().map(|question| &question.fields)) {
        for (name, property) in parameters
            .names()
            .filter_map(|name| Some((name, parameters.property(name)?)))
        {
            let choices = match property["enum"].as_array() {
                None if property["type"] == "boolean" => vec!["true".to_owned(), "false".to_owned()],
                choices => choices.into_iter().flatten().map(coerce::display).collect(),
            };
            let mut field = sample(name, name, typed(name), choices, &coerce::display(&property["default"]));
            if property["type"] == "array" && field.placeholder.is_empty() {
                r#"["a", "b"]"#.clone_into(&mut field.placeholder);
            }
            fields.push(field);
        }
    }
    fields
}

impl PreviewContent {
    fn problem(message: &str) -> Self {
        Self {
            problem: Some(sentence(message)),
            ..Self::default()
        }
    }

    /// Shows a skill's instructions, what it costs a model, and what is wrong with it.
    fn of_skill(definition: &Definition) -> Self {
        let Some(skill) = definition.skill() else {
            return Self::default();
        };
        let (description, text) = (definition.description(), skill.instructions());
        let tree = match Tree::new(skill.files.iter().map(|file| file.path.as_str())) {
            Ok(tree) => tree,
            Err(problem) => return Self::problem(&problem.message),
        };
        let named = lint::named_files(text, &tree);
        // Other files may be there for a script, but a document is included to be read.
        let unnamed = skill
            .files
            .iter()
            .enumerate()
            .filter(|(index, file)| file.document.is_some() && !named.contains(index));
        let unnamed = unnamed.map(|(_, file)| {
            format!(
                "The instructions do not mention {}, so the assistant may never read it.",
                file.path
            )
        });
        let cost = |text: &str| counted(tokens::estimate(text), "token");
        Self {
            warnings: [
                lint::faults(description, text, &tree),
                unnamed.collect(),
                lint::advice(description, text),
            ]
            .concat(),
            pieces: Vec::from_iter((!text.trim().is_empty()).then(|| ContentView::of_markdown(text))),
            metadata: vec![
                format!("About {} when it is used", cost(text)),
                format!(
                    "{} in every conversation",
                    cost(&format!("{} {description}", definition.name()))
                ),
            ],
            ..Self::default()
        }
    }

    async fn of(ctx: &CurrentWorkspace, editing: &EditorState, definition: Definition) -> Result<Self, PageError> {
        let DraftPreview { item, result, took } = match ctx
            .services()
            .items
            .preview_draft(&ctx.actor, definition, &editing.samples)
            .await
        {
            Ok(trial) => trial,
            Err(error) => return Ok(Self::problem(&PageError::from(error).message)),
        };
        let mut shown = Self {
            questions: result.questions,
            listing: result.listing.map(|rows| rows.map_err(|error| error.to_string())),
            ..Self::default()
        };
        match &result.outcome {
            Ok(outcome) => shown.take(ctx, outcome).await?,
            Err(RpcError::NotFound(_)) => shown.problem = Some("No row matches.".to_owned()),
            Err(error) => shown.problem = Some(sentence(&error.to_string())),
        }
        if editing.editor.has_sql() {
            shown
                .metadata
                .insert(0, format!("{:.1} ms", took.as_secs_f64() * 1000.0));
            let rolled_back = item.as_tool().is_some_and(|tool| tool.writes) && shown.problem.is_none();
            shown
                .metadata
                .extend(rolled_back.then(|| "The change was rolled back".to_owned()));
            shown.wire.extend(
                result
                    .outcome
                    .map(|outcome| ("What the client gets", on_the_wire(outcome))),
            );
            let entry: Value = serde_json::from_str(item.entry(Revision::LATEST)).unwrap_or_default();
            shown.wire.push(("How it is listed", format!("{entry:#}")));
            let cost = || {
                format!(
                    "Listing it costs about {} tokens",
                    tokens::estimate(item.entry(Revision::LATEST))
                )
            };
            shown.metadata.extend((editing.editor == Editor::Tool).then(cost));
        }
        Ok(shown)
    }

    async fn take(&mut self, ctx: &CurrentWorkspace, outcome: &Outcome) -> Result<(), PageError> {
        let mut token_count = 0;
        match outcome {
            Outcome::Prompt { messages, .. } => {
                for (speaker, block) in messages {
                    let attached = match block {
                        Block::Resource { resource } => {
                            ctx.services().items.attachment_label(&ctx.actor, &resource.uri).await?
                        }
                        _ => None,
                    };
                    token_count += tokens::estimate(text_of(block));
                    self.messages.push(MessageView {
                        by_assistant: *speaker == Speaker::Assistant,
                        attached,
                        piece: ContentView::of_block(block),
                    });
                }
            }
            Outcome::Read { contents, .. } => {
                if let Payload::Text(text) = &contents.payload {
                    token_count = tokens::estimate(text);
                }
                self.pieces.push(ContentView::of_contents(contents));
            }
            Outcome::Tool(ToolResult {
                content,
                is_error: true,
                ..
            }) => self.problem = Some(sentence(&content.iter().map(text_of).collect::<String>())),
            Outcome::Tool(ToolResult {
                structured, content, ..
            }) => {
                let json = structured
                    .iter()
                    .filter(|structured| structured.as_text)
                    .map(|structured| structured.json.as_str());
                token_count = json.chain(content.iter().map(text_of)).map(tokens::estimate).sum();
                let links = content
                    .iter()
                    .filter(|block| matches!(block, Block::ResourceLink(_)))
                    .count();
                self.metadata.extend((links > 0).then(|| counted(links, "link")));
                self.pieces.extend(
                    structured
                        .iter()
                        .map(|structured| ContentView::of_json(&structured.json)),
                );
                self.pieces.extend(
                    content
                        .iter()
                        .filter(|block| !matches!(block, Block::ResourceLink(_)))
                        .map(ContentView::of_block),
                );
            }
            _ => {}
        }
        self.metadata
            .extend((token_count > 0).then(|| format!("About {}", counted(token_count, "token"))));
        Ok(())
    }
}
