//! Everything that differs between the engines' SQL. Code that writes or reads SQL asks here, and never tests the
//! engine.

use sqlparser::dialect::{self as tokenizers, MySqlDialect, PostgreSqlDialect, SQLiteDialect};

use super::expressions::{self, Expressions};

/// How one engine spells SQL, and how it reads it.
pub struct Dialect {
    pub tokenizer: fn() -> &'static dyn tokenizers::Dialect,
    pub expressions: &'static dyn Expressions,
    quote_mark: &'static str,
    text_type: &'static str,
    /// The function that gives the position of a substring, counted from 1.
    pub position_function: &'static str,
    /// The function that folds case, for comparisons that ignore it.
    pub fold_function: &'static str,
    /// Writes an expression that turns bytes into hex digits.
    pub to_hex: fn(&str) -> String,
    /// Writes an expression that turns hex digits into bytes.
    pub from_hex: fn(&str) -> String,
    /// NULL sorts after every other value. Paging keeps the engine's own order, so that it can use indexes.
    pub sorts_null_highest: bool,
    /// A name without quotes is read in lower case.
    pub lowercases_names: bool,
    /// A table without a primary key still has the column `rowid`.
    pub has_row_numbers: bool,
    /// A colon can be part of an array slice, as in `a[lo:hi]`.
    pub has_array_slices: bool,
    /// The engine runs what is inside a `/*! */` comment.
    pub has_executable_comments: bool,
    /// The driver scans a statement for parameters again, and misses a quote that directly follows `-` or `/`.
    pub needs_space_before_quote: bool,
    /// A `TIMESTAMP` is compared in the session's time zone, so a value for one must be declared as a time.
    pub has_local_timestamps: bool,
    /// Preparing a statement does not check the user's rights. Only running it does.
    pub checks_rights_when_run: bool,
    /// A column holds only values of its declared type, and there are types for dates.
    pub enforces_types: bool,
    pub has_unsigned_integers: bool,
}

pub const SQLITE: Dialect = Dialect {
    tokenizer: || &SQLiteDialect {},
    expressions: &expressions::Sqlite,
    quote_mark: "\"",
    text_type: "TEXT",
    position_function: "instr",
    fold_function: "casefold",
    to_hex: |bytes| format!("hex({bytes})"),
    from_hex: |digits| format!("unhex({digits})"),
    sorts_null_highest: false,
    lowercases_names: false,
    has_row_numbers: true,
    has_array_slices: false,
    has_executable_comments: false,
    needs_space_before_quote: false,
    has_local_timestamps: false,
    checks_rights_when_run: false,
    enforces_types: false,
    has_unsigned_integers: false,
};

pub const POSTGRES: Dialect = Dialect {
    tokenizer: || &PostgreSqlDialect {},
    expressions: &expressions::Postgres,
    quote_mark: "\"",
    text_type: "TEXT",
    position_function: "strpos",
    fold_function: "lower",
    to_hex: |bytes| format!("encode({bytes}, 'hex')"),
    from_hex: |digits| format!("decode({digits}, 'hex')"),
    sorts_null_highest: true,
    lowercases_names: true,
    has_row_numbers: false,
    has_array_slices: true,
    has_executable_comments: false,
    needs_space_before_quote: false,
    has_local_timestamps: false,
    checks_rights_when_run: true,
    enforces_types: true,
    has_unsigned_integers: false,
};

pub const MYSQL: Dialect = Dialect {
    tokenizer: || &MySqlDialect {},
    expressions: &expressions::MySql,
    quote_mark: "`",
    text_type: "CHAR",
    position_function: "instr",
    fold_function: "lower",
    to_hex: |bytes| format!("hex({bytes})"),
    from_hex: |digits| format!("unhex({digits})"),
    sorts_null_highest: false,
    lowercases_names: false,
    has_row_numbers: false,
    has_array_slices: false,
    has_executable_comments: true,
    needs_space_before_quote: true,
    has_local_timestamps: true,
    checks_rights_when_run: false,
    enforces_types: true,
    has_unsigned_integers: true,
};

impl Dialect {
    pub fn quote(&self, identifier: &str) -> String {
        let mark = self.quote_mark;
        format!("{mark}{}{mark}", identifier.replace(mark, &mark.repeat(2)))
    }

    pub fn as_text(&self, expression: &str) -> String {
        format!("CAST({expression} AS {})", self.text_type)
    }
}
