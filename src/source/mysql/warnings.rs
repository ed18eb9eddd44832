//! Turns the MySQL warnings that mean a wrong answer into errors. MySQL only warns where other databases stop.

use mysql_async::Value;

use crate::source::error::SourceError;

const NOT_ROLLED_BACK: &str = "1196";
const NOT_OF_THE_TYPE: &str = "1292";
/// These codes mean that a `group_concat`, a value or a recursion was cut short.
const CUT_SHORT: [&str; 3] = ["1260", "1301", "1931"];
/// Only this many characters of a value are compared, because the server shortens the values that it quotes.
const COMPARED_CHARACTERS: usize = 20;

/// Returns an error for the first warning that means a wrong answer. Each row of `SHOW WARNINGS` has a level, a code
/// and a message. `sent` holds the statement's bound values.
pub fn as_error(warnings: &[Vec<String>], sent: &[Value]) -> Option<SourceError> {
    warnings.iter().find_map(|warning| {
        let [level, code, message] = warning.as_slice() else {
            return None;
        };
        let rejected = |why: &str| Some(SourceError::Rejected(why.to_owned()));
        match code.as_str() {
            _ if level == "Note" => None,
            NOT_ROLLED_BACK => rejected("the change was kept, because the table's storage engine cannot roll back"),
            // MySQL reads `12abc` as 12 and `abc` as 0, so a mistyped key or tenant would find another's rows.
            NOT_OF_THE_TYPE if quotes_one_of(message, sent) => Some(SourceError::Unfit(message.clone())),
            // Here the message quotes a stored value, which the caller may not be allowed to see.
            NOT_OF_THE_TYPE if !sent.is_empty() => rejected(
                "a stored text was read as a number or a date, and is not one; check the types of the parameters",
            ),
            code if CUT_SHORT.contains(&code) => rejected(message),
            _ => None,
        }
    })
}

/// Returns whether the message quotes one of the bound values. The server escapes unprintable bytes in its own way, so
/// only the printable ASCII start of a value is compared.
fn quotes_one_of(message: &str, sent: &[Value]) -> bool {
    let Some((_, quoted)) = message.split_once('\'') else {
        return false;
    };
    sent.iter().any(|value| {
        let Value::Bytes(bytes) = value else { return false };
        let plain = bytes
            .iter()
            .take(COMPARED_CHARACTERS)
            .take_while(|byte| (b' '..=b'~').contains(byte))
            .count();
        let rest = quoted.as_bytes().strip_prefix(&bytes[..plain]);
        rest.is_some_and(|rest| plain < bytes.len() || rest.starts_with(b"'"))
    })
}
