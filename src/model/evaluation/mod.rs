//! Trying prompts with a language model: examples and their checks, the model's settings, and what a run gives.

pub mod checks;
pub mod provider;
pub mod results;
