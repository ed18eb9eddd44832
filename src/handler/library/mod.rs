//! Built-in tools that give access to prompts, resources, skills and rows, for clients that show only tools.

mod fetch;
mod ids;
mod ranking;
mod reply;
mod rows;
mod search;
mod skills;
mod tools;

pub use self::{
    fetch::{Extent, Page},
    ids::reading_path,
    ranking::ResultKind,
    reply::SearchReply,
    search::SearchRequest,
};
