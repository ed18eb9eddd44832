//! Subscriptions: keeps a node's open streams, and routes each change to those that it concerns.

mod calls;
mod elicitations;
mod hub;
mod listener;
mod open_elicitations;
mod readings;
mod rows;
mod sessions;

pub use self::{
    elicitations::TIME_TO_ANSWER,
    hub::{Hub, Subscription},
    listener::StreamEvent,
    sessions::{Session, Sessions},
};
