//! Reads a measure, and arithmetic in the `column` of a measure or a condition.

use std::{iter::Peekable, vec::IntoIter};

use serde_json::Value;

use super::{
    arguments::{Fields, Mistake, ensure},
    names::Names,
    plan::{Arithmetic, Function, Measure, Operator, Output, Selected},
};
use crate::model::{
    sql::{
        data_type::{DataType, Family},
        number::Decimal,
    },
    table::exposed::ExposedTable,
    text::lookup,
    validation::quote,
};

/// This bounds the depth of an expression too.
const MAX_TOKENS: usize = 41;
pub(super) const SIGNS: [char; 6] = ['+', '-', '*', '/', '(', ')'];
const QUOTES: [char; 2] = ['"', '`'];

#[derive(PartialEq)]
enum Token<'w> {
    Sign(char),
    Word(&'w str),
    /// A name in quotes, which may hold signs or look like a number.
    Quoted(&'w str),
}

fn tokens(mut rest: &str) -> Result<Vec<Token<'_>>, Mistake> {
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let (token, after) = if SIGNS.contains(&first) {
            (Token::Sign(first), after)
        } else if let Some((name, after)) = after.split_once(first).filter(|_| QUOTES.contains(&first)) {
            (Token::Quoted(name), after)
        } else {
            let (word, after) = rest.split_at(rest.find(SIGNS).unwrap_or(rest.len()));
            (Token::Word(word.trim_end()), after)
        };
        tokens.push(token);
        ensure(tokens.len() <= MAX_TOKENS, || {
            format!("Arithmetic has at most {MAX_TOKENS} names, numbers and signs.")
        })?;
        rest = after.trim_start();
    }
    Ok(tokens)
}

struct Parser<'a, 'w> {
    resolve: &'w mut dyn FnMut(&str) -> Result<Arithmetic<'a>, Mistake>,
    written: &'w str,
    tokens: Peekable<IntoIter<Token<'w>>>,
}

impl<'a> Parser<'a, '_> {
    fn malformed(&self) -> Mistake {
        Mistake(format!(
            "{} cannot be read. Write a path, or paths and numbers with + - * / and brackets, as in Price * (1 \
             - Discount). There are no functions. Put a name that holds a sign in double quotes.",
            quote(self.written)
        ))
    }

    /// Reads operands that are joined by either of two operators.
    fn chain(
        &mut self,
        operators: [(char, Operator); 2],
        operand: fn(&mut Self) -> Result<Arithmetic<'a>, Mistake>,
    ) -> Result<Arithmetic<'a>, Mistake> {
        let mut left = operand(self)?;
        while let Some((_, operator)) = operators
            .iter()
            .find(|(sign, _)| self.tokens.next_if_eq(&Token::Sign(*sign)).is_some())
        {
            left = operation(left, *operator, operand(self)?)?;
        }
        Ok(left)
    }

    fn sum(&mut self) -> Result<Arithmetic<'a>, Mistake> {
        self.chain([('+', Operator::Add), ('-', Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Result<Arithmetic<'a>, Mistake> {
        self.chain([('*', Operator::Multiply), ('/', Operator::Divide)], Self::operand)
    }

    fn operand(&mut self) -> Result<Arithmetic<'a>, Mistake> {
        match self.tokens.next() {
            Some(Token::Sign('(')) => {
                let inner = self.sum()?;
                self.tokens
                    .next_if_eq(&Token::Sign(')'))
                    .map(|_| inner)
                    .ok_or_else(|| self.malformed())
            }
            Some(Token::Sign('-')) => {
                let minus_one = Decimal::parse("-1").ok_or_else(|| self.malformed())?;
                operation(Arithmetic::Number(minus_one), Operator::Multiply, self.operand()?)
            }
            Some(Token::Word(_)) if self.tokens.peek() == Some(&Token::Sign('(')) => Err(self.malformed()),
            Some(Token::Word(word)) if let Some(number) = Decimal::parse(word) => Ok(Arithmetic::Number(number)),
            Some(Token::Word(name) | Token::Quoted(name)) => (self.resolve)(name),
            Some(Token::Sign(_)) | None => Err(self.malformed()),
        }
    }
}

fn operation<'a>(left: Arithmetic<'a>, operator: Operator, right: Arithmetic<'a>) -> Result<Arithmetic<'a>, Mistake> {
    if let (Arithmetic::Column(later), Operator::Subtract, Arithmetic::Column(earlier)) = (&left, operator, &right)
        && [later, earlier]
            .iter()
            .all(|path| path.column.data_type.family() == Family::Time)
    {
        return Ok(Arithmetic::Days(later.clone(), earlier.clone()));
    }
    for side in [&left, &right] {
        require_type(side, "Arithmetic", "numbers, or one date less another", is_numeric)?;
    }
    Ok(Arithmetic::Operation(left.into(), operator, right.into()))
}

/// A boolean counts as 1 or 0, so that its sum counts and its average is a share.
fn is_numeric(data_type: DataType) -> bool {
    matches!(data_type.family(), Family::Number | Family::Boolean)
}

fn require_type(
    argument: &Arithmetic<'_>,
    what: &str,
    wanted: &str,
    fits: fn(DataType) -> bool,
) -> Result<(), Mistake> {
    let Arithmetic::Column(path) = argument else {
        return Ok(());
    };
    let data_type = path.column.data_type;
    ensure(fits(data_type), || {
        format!(
            "{what} needs {wanted}, and the type of {} is {}.",
            path.written(),
            data_type.word()
        )
    })
}

pub(super) fn arithmetic<'a>(
    names: &mut Names<'a>,
    table: &'a ExposedTable,
    written: &str,
) -> Result<Arithmetic<'a>, Mistake> {
    parse(written, &mut |name| names.path(table, name).map(Arithmetic::Column))
}

/// Reads arithmetic on the measures among `outputs`.
pub(super) fn formula<'a>(outputs: &[Output<'a>], written: &str) -> Result<Selected<'a>, Mistake> {
    // A formula is spelled out in full, so one of formulas could grow without bound.
    let measures = || {
        outputs.iter().filter_map(|output| match &output.value {
            Selected::Measure(measure)
                if measure.function != Function::Formula && output.value.data_type().family() == Family::Number =>
            {
                Some((output.name.as_str(), measure))
            }
            _ => None,
        })
    };
    let mut resolve = |name: &str| match lookup::by_name(name, measures(), |(name, _)| name) {
        Some((_, measure)) => Ok(Arithmetic::Measure(measure.clone().into())),
        None => Err(Mistake(format!(
            "Arithmetic without a fn takes earlier measures that have a fn and give numbers, and {} is none. \
             There are: {}.",
            quote(name),
            lookup::listed(measures().map(|(name, _)| name))
        ))),
    };
    Ok(Selected::Measure(Measure {
        function: Function::Formula,
        argument: Some(parse(written, &mut resolve)?),
    }))
}

fn parse<'a>(
    written: &str,
    resolve: &mut dyn FnMut(&str) -> Result<Arithmetic<'a>, Mistake>,
) -> Result<Arithmetic<'a>, Mistake> {
    if let Ok(named) = resolve(written) {
        return Ok(named);
    }
    let tokens = tokens(written)?.into_iter().peekable();
    let mut parser = Parser {
        resolve,
        written,
        tokens,
    };
    let whole = parser.sum()?;
    if parser.tokens.next().is_some() {
        Err(parser.malformed())
    } else {
        Ok(whole)
    }
}

pub(super) fn read<'a>(
    names: &mut Names<'a>,
    table: &'a ExposedTable,
    earlier: &[Output<'a>],
    value: Value,
) -> Result<Output<'a>, Mistake> {
    let mut fields = Fields::new(value, "A measure", &["fn", "column", "as"])?;
    let written = fields.text("fn")?.unwrap_or_default().to_lowercase();
    let column = fields.text("column")?.filter(|column| column != "*");
    if let Some(column) = column.as_ref().filter(|_| written.is_empty() && !earlier.is_empty()) {
        return Ok(Output {
            name: fields.text("as")?.unwrap_or_else(|| column.clone()),
            value: formula(earlier, column)?,
        });
    }
    let (name, function) = Function::NAMES
        .into_iter()
        .find(|(name, _)| *name == written)
        .ok_or_else(|| {
            let all = Function::NAMES.map(|(name, _)| name).join(", ");
            Mistake(format!("A measure has no fn {}. Use one of: {all}.", quote(&written)))
        })?;
    let argument = column
        .as_deref()
        .map(|column| arithmetic(names, table, column))
        .transpose()?;
    match (function, &argument) {
        (Function::Count, _) => {}
        (_, None) => return Err(Mistake(format!("The measure {name} needs a column."))),
        (Function::CountDistinct | Function::Formula, _) => {}
        (Function::Sum | Function::Avg, Some(argument)) => require_type(argument, name, "numbers", is_numeric)?,
        (Function::Min | Function::Max, Some(argument)) => {
            let has_order = |data_type: DataType| !matches!(data_type.family(), Family::Boolean | Family::Other);
            require_type(argument, name, "numbers, text or dates", has_order)?;
        }
    }
    let usual_name = || column.map_or_else(|| name.to_owned(), |column| format!("{name}_{column}"));
    Ok(Output {
        name: fields.text("as")?.unwrap_or_else(usual_name),
        value: Selected::Measure(Measure { function, argument }),
    })
}
