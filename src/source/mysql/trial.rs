//! Checks whether a write can be tried and rolled back. A table without transactions, as in MyISAM, keeps every change.

use sqlparser::{
    dialect::MySqlDialect,
    tokenizer::{Token, Tokenizer},
};

use super::connect::Connection;

const WITHOUT_TRANSACTIONS: &str = "
    SELECT CAST(t.table_name AS CHAR) FROM information_schema.tables t JOIN information_schema.engines e USING (engine)
    WHERE e.transactions <> 'YES' AND t.table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')";
/// Lists the views, tables with triggers and routines, through which a statement can reach a table that it does not
/// name.
const INDIRECT: &str = "
    SELECT CAST(table_name AS CHAR) FROM information_schema.views WHERE table_schema <> 'sys'
    UNION SELECT CAST(event_object_table AS CHAR) FROM information_schema.triggers WHERE trigger_schema <> 'sys'
    UNION SELECT CAST(routine_name AS CHAR) FROM information_schema.routines WHERE routine_schema <> 'sys'";

impl Connection {
    /// Returns why the statement's change might survive a rollback, or `None` if it is safe to try.
    pub(super) async fn objection_to_trying(&mut self, sql: &str) -> mysql_async::Result<Option<String>> {
        let non_transactional = self.texts(WITHOUT_TRANSACTIONS).await?.concat();
        let Some(example) = non_transactional.first() else {
            return Ok(None);
        };
        let tokens = Tokenizer::new(&MySqlDialect {}, sql).tokenize().unwrap_or_default();
        let is_named = |name: &&String| {
            let matches_name = |text: &str| text.to_lowercase() == name.to_lowercase();
            tokens.is_empty()
                || tokens.iter().any(|token| match token {
                    Token::Word(word) => matches_name(&word.value),
                    Token::DoubleQuotedString(text) => matches_name(text),
                    _ => false,
                })
        };
        let reached = match non_transactional.iter().find(is_named) {
            Some(table) => Some(format!("the table {table} has no transactions")),
            None => self
                .texts(INDIRECT)
                .await?
                .concat()
                .iter()
                .find(is_named)
                .map(|name| format!("{name} may lead to a table without transactions, such as {example}")),
        };
        Ok(reached.map(|why| format!("this cannot be tried, since its change could not be undone: {why}")))
    }
}
