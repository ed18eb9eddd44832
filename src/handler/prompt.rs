//! Answers `prompts/get`: checks the arguments and renders the messages.

use serde_json::Value;

use super::{context::RequestContext, elicitation::ElicitationProgress, fill::TemplateValues};
use crate::model::workspace::call::CallAction;
use crate::{
    catalog::Item,
    model::{
        item::{
            definition::Speaker,
            plan::{ArgumentPlan, Content},
        },
        json::{
            coerce::{self, JsonType},
            parameters::Arguments,
        },
        text::{
            placeholder::{Text, TooLong},
            uri,
        },
        validation::quote,
        workspace::usage::UseFault,
    },
    protocol::{Block, Contents, Invocation, Outcome, RpcError},
};

impl RequestContext<'_> {
    pub async fn get(&self, request: &Invocation) -> Result<Outcome, RpcError> {
        self.get_from(self.catalog.prompt(&request.name, &self.caller.grant), request)
            .await
    }

    /// Renders the given prompt, which may be a draft. `None` gives the error for an unknown prompt.
    pub(super) async fn get_from(&self, item: Option<&Item>, request: &Invocation) -> Result<Outcome, RpcError> {
        let unknown = || {
            self.record_miss(CallAction::Get, &request.name, None);
            RpcError::InvalidParams(format!("Unknown prompt {}", quote(&request.name)))
        };
        let (item, plan) = item.zip(item.and_then(Item::as_prompt)).ok_or_else(unknown)?;
        let mut using = self.start_use(item, CallAction::Get).with(Some(&request.arguments));
        using.may_fail_by(UseFault::Arguments);
        let mut arguments = Arguments::new();
        for argument in &plan.arguments {
            let value = accept(argument, request.arguments.get(&argument.name))?;
            arguments.insert(argument.name.clone(), value.into());
        }
        using.may_fail_by(UseFault::Declined);
        let arguments = match self.elicit(item, &plan.questions, arguments, request, false).await? {
            ElicitationProgress::Ready(arguments) => arguments,
            ElicitationProgress::Ask(elicitation) => return Ok(using.postponed(Outcome::InputRequired(elicitation))),
            ElicitationProgress::Stop(why) => return Err(RpcError::InvalidParams(why.to_owned())),
        };

        using.may_fail_by(UseFault::Content);
        let mut filling = TemplateValues::of(&arguments);
        let mut bytes_left = self.limits().max_answer_bytes;
        let mut messages = Vec::new();
        for (speaker, content) in &plan.messages {
            let block = self.block(item, content, &mut filling, bytes_left).await?;
            bytes_left = bytes_left.checked_sub(block.size()).ok_or_else(|| self.too_long())?;
            if let Some(permits) = self.permits {
                permits.cover(self.limits().max_answer_bytes - bytes_left)?;
            }
            messages.push((*speaker, block));
        }
        messages.extend(self.skill_links(item)?.into_iter().map(|block| (Speaker::User, block)));
        Ok(using.succeeded(Outcome::Prompt {
            description: item.definition.about.description.clone(),
            messages,
        }))
    }

    async fn block(
        &self,
        item: &Item,
        content: &Content,
        filling: &mut TemplateValues,
        bytes_left: usize,
    ) -> Result<Block, RpcError> {
        let uri = |text: &Text| text.render_uri(filling, bytes_left).map_err(|TooLong| self.too_long());
        match content {
            Content::Text(text) => self.fill(item, text, filling, bytes_left).await.map(Block::text),
            Content::Link(text) => {
                let filled = uri(text)?;
                let no_uri =
                    || RpcError::InvalidParams(format!("The prompt links to {}, which is no URI", quote(&filled)));
                Ok(Block::ResourceLink(
                    self.link(uri::absolute(&filled).ok_or_else(no_uri)?),
                ))
            }
            Content::Resource(text) => Ok(Block::Resource {
                resource: Box::pin(self.embedded(item, uri(text)?)).await?,
            }),
            Content::Media(text) => {
                let Contents {
                    uri,
                    mime_type,
                    payload,
                } = Box::pin(self.embedded(item, uri(text)?)).await?;
                let not_media = || RpcError::InvalidParams(format!("{} is neither an image nor audio", quote(&uri)));
                Block::media(payload.into_base64(), mime_type).ok_or_else(not_media)
            }
        }
    }

    async fn embedded(&self, prompt: &Item, uri: String) -> Result<Contents, RpcError> {
        let grant = &self.caller.grant;
        let is_own_skill = || {
            self.catalog
                .in_skill(&uri, grant)
                .is_some_and(|(skill, _)| skill.owner == prompt.owner)
        };
        let read = match self.catalog.locking_library(prompt).filter(|_| !is_own_skill()) {
            Some(library) => match self.catalog.resolve_in(library, &uri, grant) {
                Some(resolved) => Box::pin(self.contents_for(prompt, &uri, resolved)).await,
                None => Err(self.no_such_resource(&uri)),
            },
            None => self.contents(&uri).await,
        };
        match read {
            Ok((contents, _)) => Ok(contents),
            Err(RpcError::Unavailable) => Err(RpcError::Unavailable),
            Err(error) => {
                if let Some(resolved) = self.catalog.resolve(&uri, &self.caller.grant) {
                    self.schedule_source_check(resolved.item);
                }
                Err(RpcError::InvalidParams(format!(
                    "The prompt embeds what cannot be read. {error}"
                )))
            }
        }
    }
}

/// Validates one argument and returns its text. A missing or empty optional argument takes its default.
fn accept(argument: &ArgumentPlan, given: Option<&Value>) -> Result<String, RpcError> {
    let name = &argument.name;
    let given = given
        .filter(|value| !value.is_null())
        .map(|value| coerce::towards(value.clone(), JsonType::String));
    let given = given
        .transpose()
        .map_err(|_| RpcError::InvalidParams(format!("The argument {name} must be text")))?;
    match given.as_ref().map(coerce::display).filter(|text| !text.is_empty()) {
        None if argument.required => Err(RpcError::InvalidParams(format!("The argument {name} is required"))),
        None => Ok(argument.default.clone().unwrap_or_default()),
        Some(text) if argument.choices.is_empty() || argument.choices.contains(&text) => Ok(text),
        Some(text) => Err(RpcError::InvalidParams(format!(
            "The argument {name} must be one of {}, not {}",
            argument.choices.join(", "),
            quote(&text)
        ))),
    }
}
