//! Finds the columns of a write's `RETURNING` clause without running the write.

use sqlparser::{
    dialect::MySqlDialect,
    tokenizer::{Token, Tokenizer},
};

/// The keywords that can come before the table's name in a write.
const OPENING_WORDS: [&str; 10] = [
    "insert",
    "replace",
    "delete",
    "low_priority",
    "high_priority",
    "delayed",
    "quick",
    "ignore",
    "into",
    "from",
];

fn is_one_of(token: &Token, words: &[&str]) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && words.contains(&word.value.to_lowercase().as_str()))
}

/// Builds a `SELECT` with the same columns as a write's `RETURNING`, which MariaDB reports only once the write runs.
pub fn as_query(write: &str) -> Option<String> {
    let tokens = Tokenizer::new(&MySqlDialect {}, write)
        .with_unescape(false)
        .tokenize()
        .ok()?;
    let returned = tokens.get(tokens.iter().position(|token| is_one_of(token, &["returning"]))? + 1..)?;
    let table = tokens
        .iter()
        .skip_while(|token| matches!(token, Token::Whitespace(_)) || is_one_of(token, &OPENING_WORDS));
    let table: String = table
        .take_while(|token| matches!(token, Token::Word(_) | Token::Period))
        .map(Token::to_string)
        .collect();
    Some(format!(
        "SELECT {} FROM {table}",
        returned.iter().map(Token::to_string).collect::<String>()
    ))
}
