//! Reads a prompt's examples from rows that were copied out of a spreadsheet.

use super::text_rows::{Tables, TextRows};
use crate::{
    isolate::isolated,
    model::{
        fair::Party,
        item::definition::{Example, MAX_EXAMPLES, Word},
        limits::Limits,
        reason::Reason,
        text::{folding, lookup},
        validation::{ValidationError, quote},
    },
};

#[derive(Clone, Copy, PartialEq)]
enum Column<'a> {
    Value(&'a str),
    Name,
    Contains,
    DoesNotContain,
    MaxWords,
    MaxCharacters,
    Meets,
    Unknown,
}

/// The usual headings of each column that is not a field, by their letters alone.
const HEADINGS: [(Column<'static>, &[&str]); 6] = [
    (Column::Name, &["example", "examplename", "name", "title", "case"]),
    (Column::Contains, &["contains", "mustcontain", "theanswercontains"]),
    (
        Column::DoesNotContain,
        &["doesnotcontain", "mustnotcontain", "notcontains", "itdoesnotcontain"],
    ),
    (Column::MaxWords, &["maxwords", "mostwords", "atmostwords"]),
    (
        Column::MaxCharacters,
        &["maxcharacters", "mostcharacters", "atmostcharacters"],
    ),
    (Column::Meets, &["meets", "judged", "modeljudged", "amodeljudges"]),
];

fn letters(text: &str) -> String {
    folding::searchable(text).replace(|letter: char| !letter.is_alphanumeric(), "")
}

/// A field wins over a usual heading, so that a prompt can have a field called "name".
fn column_of<'a>(heading: &str, fields: &'a [(String, String)]) -> Column<'a> {
    let wanted = letters(heading);
    let field = fields
        .iter()
        .find(|(name, _)| letters(name) == wanted)
        .or_else(|| fields.iter().find(|(_, label)| letters(label) == wanted));
    // A heading that is repeated has a number at its end.
    let usual = || {
        HEADINGS
            .iter()
            .find(|(_, usual)| usual.contains(&wanted.trim_end_matches(|letter: char| letter.is_ascii_digit())))
    };
    field
        .map(|(name, _)| Column::Value(name))
        .or_else(|| Some(usual()?.0))
        .unwrap_or(Column::Unknown)
}

/// Names the columns that are left out. Fails if one of them may be meant for a field that has no column.
fn note_on_unknown(
    headings: &[String],
    columns: &[Column<'_>],
    fields: &[(String, String)],
) -> Result<Option<String>, ValidationError> {
    let unknown = Vec::from_iter(
        headings
            .iter()
            .zip(columns)
            .filter(|(_, column)| **column == Column::Unknown)
            .map(|(heading, _)| heading.as_str()),
    );
    let Some(first) = unknown.first() else { return Ok(None) };
    let checks = [
        "Example",
        "Contains",
        "Does not contain",
        "Most words",
        "Most characters",
        "Meets",
    ];
    let known = lookup::listed(fields.iter().map(|(_, label)| label.as_str()).chain(checks));
    let has_all =
        unknown.len() < columns.len() && fields.iter().all(|(name, _)| columns.contains(&Column::Value(name)));
    let message = format!(
        "the column {} is not known. The first row needs headings from among these: {known}",
        quote(first)
    );
    Reason::UnreadableFile.unless(has_all, "", message)?;
    Ok(Some(format!(
        "These columns were left out: {}. The known headings are: {known}.",
        lookup::listed(unknown)
    )))
}

fn example_of(columns: &[Column<'_>], cells: &[String]) -> Result<Example, String> {
    let mut example = Example::default();
    for (column, cell) in columns.iter().zip(cells).filter(|(_, cell)| !cell.trim().is_empty()) {
        let cell = cell.trim().replace("\r\n", "\n");
        let lines = cell
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(|line| Word(line.to_owned()));
        let number = || {
            cell.strip_suffix(".0")
                .unwrap_or(&cell)
                .parse()
                .map(Some)
                .map_err(|_| format!("{} is not a whole number", quote(&cell)))
        };
        match column {
            Column::Value(name) => drop(example.values.insert((*name).to_owned(), Word(cell.clone()))),
            Column::Name => example.name = Vec::from_iter(cell.split_whitespace()).join(" "),
            Column::Contains => example.contains.extend(lines),
            Column::DoesNotContain => example.does_not_contain.extend(lines),
            Column::Meets => example.meets.extend(lines),
            Column::Unknown => {}
            Column::MaxWords => example.max_words = number()?,
            Column::MaxCharacters => example.max_characters = number()?,
        }
    }
    Ok(example)
}

/// Returns the examples, some perhaps without a name, and notes on how the rows were read. `fields` has each field's name
/// and label.
pub async fn read_examples(
    pasted: &str,
    fields: &[(String, String)],
    party: Party,
    limits: &Limits,
) -> Result<(Vec<Example>, Vec<String>), ValidationError> {
    let task = TextRows {
        max_bytes: limits.max_prompt_bytes,
        encoding: None,
        wanted: Vec::new(),
    };
    let Tables { tables, mut notes, .. } = isolated(task, pasted.as_bytes(), party, limits).await?;
    let no_rows = || Reason::UnreadableFile.error("paste a row of headings, and below it a row for each example");
    let table = tables
        .first()
        .filter(|table| !table.rows.is_empty())
        .ok_or_else(no_rows)?;
    let too_many = format!(
        "a prompt may have {MAX_EXAMPLES} examples, and these are {}",
        table.rows.len()
    );
    Reason::LimitExceeded.unless(table.rows.len() <= MAX_EXAMPLES, "", too_many)?;
    let columns = Vec::from_iter(table.headings.iter().map(|heading| column_of(heading, fields)));
    notes.extend(note_on_unknown(&table.headings, &columns, fields)?);
    let example = |(number, cells): &(usize, Vec<String>)| {
        example_of(&columns, cells).map_err(|why| Reason::UnreadableFile.error(format!("in row {number}, {why}")))
    };
    Ok((table.rows.iter().map(example).collect::<Result<_, _>>()?, notes))
}
