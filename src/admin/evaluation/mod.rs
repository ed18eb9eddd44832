//! The pages that use a language model: its settings, comparisons, and the chat with the workspace's tools.

pub mod chat;
pub mod compare;
pub mod model;
pub mod stream;

use crate::{admin::words::counted, model::evaluation::results::Cost};

/// Says what a call cost, or nothing if the model never answered.
pub fn cost_in_words(cost: &Cost) -> String {
    if cost.tokens_in == 0 {
        return String::new();
    }
    let about = if cost.is_estimate { "About " } else { "" };
    format!(
        "{about}{} in, {} out · {:.1} s",
        counted(cost.tokens_in, "token"),
        cost.tokens_out,
        cost.millis as f64 / 1e3
    )
}
