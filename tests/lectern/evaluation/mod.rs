//! Tests examples, trials with a language model, drafts in apps, suggestions and the use of single items.

mod chat;
mod comparisons;
mod drafts;
mod examples;
mod failures;
mod models;
mod real_model;
mod suggestions;
mod usage;

use crate::support::{Page, Visitor, eventually};

const GREET: &str = "prompts: [{name: greet, text: 'Hello, {{who}}'}]";

fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

/// Presses "Try with the model" on the first prompt, and returns the text of the answer's region.
async fn try_it(editor: &Visitor) -> String {
    editor
        .fill("/w/demo/prompts/1", "Try with the model", &[("sample.who", "you")])
        .await
        .text("#answer")
}

/// Opens a page until the comparison on it has ended.
async fn finished(visitor: &Visitor, path: &str) -> Page {
    eventually("the comparison ends", async || {
        visitor.open(path).await.texts("[data-poll]").is_empty()
    })
    .await;
    visitor.open(path).await
}
