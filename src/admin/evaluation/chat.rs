//! The page "Ask the workspace", where a model answers with the workspace's tools and each of its calls is shown.

use askama::Template;
use axum::http::StatusCode;

use super::{cost_in_words, stream};
use crate::{
    admin::items::content::ContentView,
    model::{auth::rights::Role, validation::shortened},
    service::{ChatEntry, ChatTurn, ChatWatcher, Conversation, MAX_TOOLS, ModelView},
    web::{CurrentWorkspace, FieldView, FormData, Layout, PageError, PageResult, Section, page},
};

const SHOWN_RESULT_BYTES: usize = 20_000;

#[derive(Template)]
#[template(path = "evaluation/conversation.html")]
struct ConversationPart {
    layout: Layout,
    conversation: Conversation,
    /// What the next question goes on from. A question that failed or was stopped is no part of it.
    sealed: String,
    /// This is `None` while the model works.
    turn: Option<ChatTurn>,
}

#[derive(Template)]
#[template(path = "evaluation/chat.html")]
struct ChatPage {
    layout: Layout,
    model: Option<ModelView>,
    tools: Vec<String>,
    can_search: bool,
    may_turn_on: bool,
    part: ConversationPart,
    question: FieldView,
}

/// Lays JSON out for reading, and leaves other text as it is.
fn readable(text: &str) -> String {
    let laid_out =
        serde_json::from_str::<serde_json::Value>(text).map_or_else(|_| text.to_owned(), |json| format!("{json:#}"));
    shortened(&laid_out, SHOWN_RESULT_BYTES)
}

impl ConversationPart {
    fn is_answered(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.problem.is_none())
    }
}

async fn render(ctx: &CurrentWorkspace, part: ConversationPart, question: &str) -> PageResult {
    let (evaluation, actor) = (&ctx.services().evaluation, &ctx.actor);
    let chat = ChatPage {
        model: evaluation.model(actor).await?,
        tools: evaluation.chat_tools(actor).await?,
        layout: ctx.layout(Section::Search, "Ask the workspace").await?,
        can_search: actor.workspace.settings.library_tools,
        may_turn_on: ctx.is(Role::Owner) && actor.grant.is_whole_workspace(),
        question: FieldView {
            rows: 2,
            ..FieldView::new("question", "Question", question)
                .control("textarea")
                .required()
        },
        part,
    };
    page(StatusCode::OK, &chat)
}

pub async fn show(ctx: CurrentWorkspace) -> PageResult {
    let part = ConversationPart {
        layout: ctx.fragment_layout(),
        conversation: Conversation::default(),
        sealed: String::new(),
        turn: Some(ChatTurn::default()),
    };
    render(&ctx, part, "").await
}

async fn converse(ctx: &CurrentWorkspace, form: &FormData, watcher: ChatWatcher<'_>) -> ConversationPart {
    let (evaluation, before) = (&ctx.services().evaluation, form.text("conversation"));
    let mut conversation = evaluation.open_conversation(&ctx.actor, before);
    let turn = evaluation
        .chat(
            &ctx.actor,
            &mut conversation,
            &form.text("question").replace("\r\n", "\n"),
            watcher,
        )
        .await;
    let turn = turn.unwrap_or_else(|error| ChatTurn {
        problem: Some(PageError::from(error).message),
        ..ChatTurn::default()
    });
    let sealed = if turn.problem.is_none() {
        evaluation.seal_conversation(&ctx.actor, &conversation)
    } else {
        before.to_owned()
    };
    ConversationPart {
        layout: ctx.fragment_layout(),
        conversation,
        sealed,
        turn: Some(turn),
    }
}

pub async fn ask(ctx: CurrentWorkspace, form: FormData) -> PageResult {
    ctx.actor.require(Role::Editor)?;
    if !stream::is_wanted(&form) {
        let part = converse(
            &ctx,
            &form,
            ChatWatcher {
                on_text: &|_| (),
                on_step: &|_| (),
            },
        )
        .await;
        let question = if part.is_answered() { "" } else { form.text("question") };
        return render(&ctx, part, question).await;
    }
    Ok(stream::respond(async move |updates| {
        let on_step = |conversation: &Conversation| {
            let (conversation, sealed) = (conversation.clone(), form.text("conversation").to_owned());
            updates.show(
                &ConversationPart {
                    layout: ctx.fragment_layout(),
                    conversation,
                    sealed,
                    turn: None,
                },
                false,
            );
        };
        let part = converse(
            &ctx,
            &form,
            ChatWatcher {
                on_text: &|text| updates.text(text),
                on_step: &on_step,
            },
        )
        .await;
        updates.show(&part, true);
    }))
}
