//! Remembers what a server connection has prepared, so that a busy statement is not parsed and planned at each call.
//!
//! A kept plan freezes what Postgres takes for constant, such as the result of a function that is wrongly marked
//! immutable. So an author's statement is used again only for the same caller values, and only for a moment.

use std::{
    hash::BuildHasher,
    time::{Duration, Instant},
};

use foldhash::{HashMap, HashSet};

use super::render::Parameter;

/// A statement that is called less often than this costs too little to matter.
const KEPT_FOR: Duration = Duration::from_secs(1);
const SLOTS: u64 = 32;
const MAX_KEY_BYTES: usize = 8 * 1024;

/// Postgres turns a text such as `'today'` into a time when it parses the statement. The function `now()` is harmless.
fn may_name_a_moment(sql: &str) -> bool {
    let sql = sql.to_ascii_lowercase().replace("now(", "(");
    sql.split(|c: char| !c.is_ascii_alphabetic())
        .any(|word| ["now", "today", "tomorrow", "yesterday"].contains(&word))
}

#[derive(Default)]
pub struct Prepared {
    /// The names of Lectern's own statements.
    own: HashSet<String>,
    /// An author's statement takes the slot that its key hashes to, in place of the one that was there.
    slots: HashMap<u64, (Vec<u8>, Instant)>,
    /// The session has Lectern's text formats, so no transaction needs to set them.
    pub has_formats: bool,
}

/// The name of a statement, and whether the server still has to parse it.
pub struct StatementName {
    pub name: String,
    pub is_new: bool,
}

impl Prepared {
    /// Returns whether the server still has to parse this statement of Lectern's own.
    pub fn own(&mut self, name: &str) -> bool {
        !self.own.contains(name) && self.own.insert(name.to_owned())
    }

    /// Returns `None` for a statement that is not kept. `settings` are those that the transaction runs with.
    pub fn authors(&mut self, sql: &str, parameters: &[Parameter], settings: &[Parameter]) -> Option<StatementName> {
        // No text that Postgres accepts has a NUL, so different parts give different keys.
        let mut key = Vec::with_capacity(sql.len() + 256);
        key.extend_from_slice(&parameters.len().to_le_bytes());
        key.extend(parameters.iter().flat_map(|parameter| parameter.oid.to_le_bytes()));
        for text in settings
            .iter()
            .filter_map(|setting| setting.text.as_deref())
            .chain([sql])
        {
            key.extend_from_slice(text.as_bytes());
            key.push(0);
        }
        let slot = foldhash::fast::FixedState::default().hash_one(&key) % SLOTS;
        let is_new = !self
            .slots
            .get(&slot)
            .is_some_and(|(kept, since)| *kept == key && since.elapsed() < KEPT_FOR);
        if is_new {
            if key.len() > MAX_KEY_BYTES || may_name_a_moment(sql) {
                return None;
            }
            self.slots.insert(slot, (key, Instant::now()));
        }
        Some(StatementName {
            name: format!("lectern_{slot}"),
            is_new,
        })
    }

    /// After a failure there is no telling which statements the server has. It keeps the session's formats.
    pub fn forget_statements(&mut self) {
        self.own.clear();
        self.slots.clear();
    }
}
