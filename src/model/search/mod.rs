//! Search: dividing texts into passages, indexing their words, and ranking passages for a question.

mod builder;
pub mod cutting;
mod document;
pub mod fragment;
mod headings;
mod keys;
mod language;
mod matches;
mod outline;
mod postings;
mod query;
mod rank;
#[cfg(test)]
mod tests;
mod words;

pub use self::{
    builder::PostingsBuilder,
    document::{Document, Sheet},
    outline::Outline,
    postings::Postings,
    query::{SearchQuery, WordSet},
    rank::{Hit, Part, rank},
    words::words,
};
