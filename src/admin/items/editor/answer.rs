//! "Try with the model" in a prompt's editor. It sends the form as it stands, and saves nothing.

use askama::Template;
use axum::response::Response;

use super::state::EditorState;
use crate::{
    admin::{
        evaluation::{cost_in_words, stream},
        items::content::ContentView,
    },
    llm::TextSink,
    model::{evaluation::results::Answer, validation::ValidationError},
    web::{CurrentWorkspace, PageError, sentence},
};

#[derive(Template)]
#[template(path = "items/editor/answer.html")]
pub struct AnswerPart {
    /// This is `None` while the model works.
    answer: Option<Answer>,
}

impl AnswerPart {
    pub async fn of(ctx: &CurrentWorkspace, editing: &EditorState, on_text: TextSink<'_>) -> Self {
        let answered = async {
            let prompt = editing
                .tentative()?
                .ok_or_else(|| ValidationError::new("", "write a message first"))?;
            ctx.services()
                .evaluation
                .answer(&ctx.actor, &prompt, &editing.samples, on_text)
                .await
        };
        let failed = |error| Answer {
            problem: Some(PageError::from(error).message),
            ..Answer::default()
        };
        Self {
            answer: Some(answered.await.unwrap_or_else(failed)),
        }
    }
}

pub fn stream(ctx: CurrentWorkspace, editing: EditorState) -> Response {
    stream::respond(async move |updates| {
        updates.show(&AnswerPart { answer: None }, false);
        let part = AnswerPart::of(&ctx, &editing, &|text| updates.text(text)).await;
        updates.show(&part, true);
    })
}
