//! One SQL statement, split at its `:name` parameters so that each engine can write them its own way.

use sqlparser::{
    keywords::Keyword,
    tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer},
};

use super::engine::Engine;
use crate::model::{auth::attributes::CALLER_PREFIX, reason::Reason, validation::ValidationError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Sql(String),
    Parameter(String),
    /// The whole of `IN (:name)` or `NOT IN (:name)`.
    List {
        name: String,
        negated: bool,
    },
}

/// A tokenised statement. It ends at its last token, without a final `;` or comments, so it can be nested in another
/// statement.
#[derive(Clone, Debug)]
pub struct Statement {
    pub pieces: Vec<Piece>,
}

impl Statement {
    pub fn parse(sql: &str, engine: Engine) -> Result<Self, ValidationError> {
        if sql.contains('\0') {
            return Err(Reason::InvalidSql.error("the statement holds a NUL character"));
        }
        let dialect = engine.dialect();
        // The engine would run what is inside such a comment, and the tokenizer reports wrong positions after one.
        if dialect.has_executable_comments && (sql.contains("/*!") || sql.contains("/*M!")) {
            return Err(Reason::InvalidSql.error("write the statement without a /*! */ comment"));
        }
        let mut tokens = tokenize(sql, engine)?;
        while tokens.pop_if(|last| last.token == Token::SemiColon).is_some() {}
        let end = tokens
            .last()
            .ok_or_else(|| Reason::InvalidSql.error("write a statement"))?
            .span
            .end;

        let mut cutter = Cutter {
            rest: sql,
            at: Location::new(1, 1),
        };
        let mut pieces = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            match (&token.token, tokens.get(index + 1)) {
                (Token::SemiColon, _) => {
                    return Err(Reason::InvalidSql.error("write one statement; this has more than one"));
                }
                (Token::Placeholder(text), _) => {
                    return Err(Reason::InvalidSql.error(format!("write parameters as :name, not {text}")));
                }
                (
                    Token::Colon,
                    Some(TokenWithSpan {
                        token: Token::Word(word),
                        span,
                    }),
                ) if word.quote_style.is_none()
                    && span.start == token.span.end
                    && !(dialect.has_array_slices && is_slice(&tokens, index)) =>
                {
                    let name = word.value.clone();
                    let (piece, whole) = match list_around(&tokens, index) {
                        Some((negated, whole)) => (Piece::List { name, negated }, whole),
                        None => (Piece::Parameter(name), token.span.union(span)),
                    };
                    pieces.extend([Piece::Sql(cutter.cut(whole.start).to_owned()), piece]);
                    cutter.cut(whole.end);
                }

                (Token::Minus | Token::Div, Some(next))
                    if dialect.needs_space_before_quote && is_quoted(&next.token) =>
                {
                    pieces.push(Piece::Sql(format!("{} ", cutter.cut(token.span.end))));
                }
                _ => {}
            }
        }
        pieces.push(Piece::Sql(cutter.cut(end).to_owned()));
        Ok(Self { pieces })
    }

    /// Yields the name at each use of a parameter.
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Sql(_) => None,
            Piece::Parameter(name) | Piece::List { name, .. } => Some(name.as_str()),
        })
    }

    /// Yields the parameters that the request supplies, rather than the credential.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.parameters().filter(|name| !name.starts_with(CALLER_PREFIX))
    }

    /// Yields the `KEY` at each use of `:caller_KEY`.
    pub fn caller_keys(&self) -> impl Iterator<Item = &str> {
        self.parameters().filter_map(|name| name.strip_prefix(CALLER_PREFIX))
    }
}

fn is_quoted(token: &Token) -> bool {
    match token {
        Token::Word(word) => word.quote_style.is_some(),
        _ => matches!(token, Token::SingleQuotedString(_) | Token::DoubleQuotedString(_)),
    }
}

fn tokenize(sql: &str, engine: Engine) -> Result<Vec<TokenWithSpan>, ValidationError> {
    let mut tokens = Tokenizer::new((engine.dialect().tokenizer)(), sql)
        .tokenize_with_location()
        .map_err(|error| Reason::InvalidSql.error(error.to_string()))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    Ok(tokens)
}

/// Rewrites `?`, `?1` and `$1` as `:name`, by their place in `names`.
pub fn with_named_parameters(sql: &str, engine: Engine, names: &[String]) -> Result<String, ValidationError> {
    let (mut cutter, mut named, mut highest) = (
        Cutter {
            rest: sql,
            at: Location::new(1, 1),
        },
        String::new(),
        0,
    );
    for TokenWithSpan { token, span } in tokenize(sql, engine)? {
        let Token::Placeholder(text) = token else { continue };
        let number = if text == "?" {
            highest + 1
        } else {
            text.trim_start_matches(['?', '$']).parse().unwrap_or(0)
        };
        let name = usize::checked_sub(number, 1).and_then(|index| names.get(index));
        let name = name.ok_or_else(|| {
            Reason::InvalidSql.error(format!("its statement has a {text} that none of its parameters is for"))
        })?;
        highest = highest.max(number);
        named.push_str(cutter.cut(span.start));
        cutter.cut(span.end);
        let gap = |neighbour: Option<char>, others: &str| {
            if neighbour.is_some_and(|c| c.is_alphanumeric() || others.contains(c)) {
                " "
            } else {
                ""
            }
        };
        named += &format!(
            "{}:{name}{}",
            gap(named.chars().next_back(), ":"),
            gap(cutter.rest.chars().next(), "_")
        );
    }
    Ok(named + cutter.rest)
}

/// Guesses from keywords whether a statement writes, for imported formats that do not say. A call to a function that
/// writes is not detected.
pub fn seems_to_write(sql: &str, engine: Engine) -> bool {
    use Keyword::{DELETE, EXPLAIN, INSERT, MERGE, PRAGMA, SELECT, SHOW, TABLE, UPDATE, VALUES, WITH};
    let keyword = |token: TokenWithSpan| {
        if let Token::Word(word) = token.token {
            Some(word.keyword)
        } else {
            None
        }
    };
    let mut words = tokenize(sql, engine)
        .unwrap_or_default()
        .into_iter()
        .filter_map(keyword);
    match words.next() {
        Some(WITH) => words.any(|word| [INSERT, UPDATE, DELETE, MERGE].contains(&word)),
        first => {
            first.is_some_and(|word| ![SELECT, VALUES, TABLE, SHOW, EXPLAIN, PRAGMA, Keyword::DESCRIBE].contains(&word))
        }
    }
}

/// If the parameter at `colon` is the only content of `IN (...)`, returns whether `NOT` precedes that, and the span of
/// the whole.
fn list_around(tokens: &[TokenWithSpan], colon: usize) -> Option<(bool, Span)> {
    let is = |token: &TokenWithSpan, wanted| matches!(&token.token, Token::Word(word) if word.keyword == wanted);
    let [before @ .., keyword, open, _, _, close] = tokens.get(..colon + 3)? else {
        return None;
    };
    let not = before.last().filter(|token| is(token, Keyword::NOT));
    (is(keyword, Keyword::IN) && open.token == Token::LParen && close.token == Token::RParen)
        .then(|| (not.is_some(), not.unwrap_or(keyword).span.union(&close.span)))
}

/// Whether this colon directly follows a value, as in the array slice `a[lo:hi]`, and so starts no parameter.
fn is_slice(tokens: &[TokenWithSpan], colon: usize) -> bool {
    let Some([.., before, colon]) = tokens.get(..=colon) else {
        return false;
    };
    before.span.end == colon.span.start
        && matches!(
            before.token,
            Token::Word(_) | Token::Number(..) | Token::RParen | Token::RBracket
        )
}

/// Splits text at the tokenizer's positions in a single pass, since those are lines and columns rather than offsets.
struct Cutter<'a> {
    rest: &'a str,
    at: Location,
}

impl<'a> Cutter<'a> {
    fn cut(&mut self, until: Location) -> &'a str {
        let mut length = 0;
        for c in self.rest.chars() {
            if self.at >= until {
                break;
            }
            length += c.len_utf8();
            let Location { line, column } = self.at;
            self.at = if c == '\n' {
                Location::new(line + 1, 1)
            } else {
                Location::new(line, column + 1)
            };
        }
        let piece;
        (piece, self.rest) = self.rest.split_at(length);
        piece
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn outline(sql: &str) -> Result<String, ValidationError> {
        outline_on(Engine::Sqlite, sql)
    }

    fn outline_on(engine: Engine, sql: &str) -> Result<String, ValidationError> {
        let pieces = Statement::parse(sql, engine)?.pieces.into_iter();
        Ok(pieces
            .map(|piece| match piece {
                Piece::Sql(text) => text,
                Piece::Parameter(name) => format!("<{name}>"),
                Piece::List { name, negated } => format!("<{} {name}>", if negated { "none of" } else { "any of" }),
            })
            .collect())
    }

    #[test]
    fn finds_parameters_only_in_code() {
        let sql =
            "SELECT 'é :a;', \":b\", [:c] /* :d; */, :e\r\n-- :f\nFROM t WHERE x=:größe AND y in ( :ids ); -- end";
        let expected =
            "SELECT 'é :a;', \":b\", [:c] /* :d; */, <e>\r\n-- :f\nFROM t WHERE x=<größe> AND y <any of ids>";
        assert_eq!(outline(sql).unwrap(), expected);
        assert_eq!(
            outline("SELECT 1 IN (:a, :b), :limit, :x").unwrap(),
            "SELECT 1 IN (<a>, <b>), <limit>, <x>"
        );
    }

    #[test]
    fn each_engine_has_its_own_quotes_and_colons() {
        let cases = [
            (
                Engine::Postgres,
                "SELECT :a::int, t[lo:hi], t[1:n], t[:i], ARRAY[:b], $x$ :c $x$, E'\\' :d', j ? 'k', x=:e, y NOT IN (:f)",
                "SELECT <a>::int, t[lo:hi], t[1:n], t[<i>], ARRAY[<b>], $x$ :c $x$, E'\\' :d', j ? 'k', x=<e>, y <none of f>",
            ),
            (
                Engine::MySql,
                "SELECT `:a`, 'it\\'s :b', @v:=:c # :d\n, :e",
                "SELECT `:a`, 'it\\'s :b', @v:=<c> # :d\n, <e>",
            ),
            (
                Engine::MySql,
                "SELECT n-'1', n/`m`, 'urn:x'",
                "SELECT n- '1', n/ `m`, 'urn:x'",
            ),
        ];
        for (engine, sql, expected) in cases {
            assert_eq!(outline_on(engine, sql).unwrap(), expected);
        }
        assert!(outline_on(Engine::MySql, "SELECT 1 /*! , :a */").is_err());
    }

    /// A part of a statement, and its outline.
    fn part() -> impl Strategy<Value = (String, String)> {
        let same = |text: String| (text.clone(), text);
        let inside = "(:a|[;?$é名\t\n ]|\r\n){0,6}";
        prop_oneof![
            "[a-zé名][a-z0-9_]{0,4}".prop_map(|name| (format!(":{name}"), format!("<{name}>"))),
            "[a-z]{1,4}".prop_map(|name| (format!("x not  IN(\n:{name} )"), format!("x <none of {name}>"))),
            inside.prop_map(move |text| same(format!("'{text}''{text}'"))),
            inside.prop_map(move |text| same(format!("\"{text}\""))),
            inside.prop_map(move |text| same(format!("/* {text} */ 1"))),
            "(:a|[;'é ]){0,6}".prop_map(move |text| same(format!("-- {text}\n1"))),
        ]
    }

    proptest! {
        #[test]
        fn parameters_are_cut_out_and_all_else_is_kept(
            parts in prop::collection::vec(part(), 1..8),
            engine in prop::sample::select(vec![Engine::Sqlite, Engine::Postgres, Engine::MySql]),
        ) {
            let (sql, expected): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
            let select = |parts: Vec<String>| format!("SELECT {}", parts.join(", "));
            prop_assert_eq!(outline_on(engine, &select(sql)), Ok(select(expected)));
        }
    }

    #[test]
    fn refuses_other_than_one_statement_with_named_parameters() {
        for sql in [
            "",
            "-- only\n;",
            "SELECT 1; SELECT 2",
            "SELECT ?",
            "SELECT $1",
            "SELECT 'open",
            "SELECT 1\0",
        ] {
            assert!(outline(sql).is_err(), "{sql}");
        }
    }
}
