//! A prompt's examples in its editor. Each has a control for every field of the prompt, so nobody writes JSON.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::layouts::{ARGUMENTS, EXAMPLES};
use crate::{
    formats::read_examples,
    handler::Samples,
    model::{
        item::definition::{Example, MAX_EXAMPLES, Word},
        json::coerce,
        validation::{ValidationError, require},
    },
    web::{
        CurrentWorkspace, FieldView, FormData,
        form::{
            control::Control,
            entered::{FormRow, FormValues},
            layout::FormLayout,
        },
    },
};

/// The box into which rows of a sheet are pasted.
pub const PASTED: &str = "pasted";
pub const PASTING_HINT: &str = "Copy them with their headings: one for each field, and any of Example, Contains, \
     Does not contain, Most words, Most characters and Meets.";

fn values_of(row: &FormRow) -> IndexMap<String, String> {
    serde_json::from_str(row.text("values")).unwrap_or_default()
}

fn set_values(row: &mut FormRow, values: &IndexMap<String, String>) {
    row.texts.insert(
        "values",
        if values.is_empty() {
            String::new()
        } else {
            Control::Json.show(&json!(values))
        },
    );
}

/// Puts the values that were typed into each example's row.
pub fn take_values(entered: &mut FormValues, form: &FormData) {
    let Some(rows) = entered.groups.get_mut(EXAMPLES.key) else {
        return;
    };
    let mut all = Vec::from_iter(rows.iter().map(values_of));
    for (key, typed) in form.under("examples[") {
        let Some((values, name)) = key
            .split_once("].value.")
            .and_then(|(index, name)| Some((all.get_mut(index.parse::<usize>().ok()?)?, name)))
        else {
            continue;
        };
        let [before, typed] =
            [values.get(name).map_or("", String::as_str), typed].map(|text| Control::Text(1).as_sent(text));
        match typed {
            _ if typed == before => {}
            _ if typed.is_empty() => drop(values.shift_remove(name)),
            _ => drop(values.insert(name.to_owned(), typed)),
        }
    }
    rows.iter_mut()
        .zip(&all)
        .for_each(|(row, values)| set_values(row, values));
}

/// Returns the name and label of each field of the prompt, and of each answer to its questions.
fn fields(entered: &FormValues) -> Vec<(String, String)> {
    let rows = entered
        .rows(ARGUMENTS.key)
        .iter()
        .chain(entered.rows("answers"))
        .filter(|row| !row.is_unused && !row.text("name").trim().is_empty());
    let field = |row: &FormRow| {
        let (name, title) = (row.text("name").trim(), row.text("title").trim());
        (name.to_owned(), if title.is_empty() { name } else { title }.to_owned())
    };
    rows.map(field).collect()
}

/// Returns the controls for the values of each example. One that no field takes any more is shown until it is cleared.
pub fn value_fields(entered: &FormValues) -> Vec<Vec<FieldView>> {
    // Every example has a control for every field, so their number needs a bound.
    let fields = Vec::from_iter(fields(entered).into_iter().take(100));
    let of_row = |(index, row): (usize, &FormRow)| {
        let mut values = values_of(row);
        let view = |name: &str, label: &str, value: String| FieldView {
            rows: 1,
            ..FieldView::new(&format!("examples[{index}].value.{name}"), label, &value).control("textarea")
        };
        let own = fields.iter().filter(|_| index < 2 * MAX_EXAMPLES);
        let mut views =
            Vec::from_iter(own.map(|(name, label)| view(name, label, values.shift_remove(name).unwrap_or_default())));
        views.extend(
            values
                .into_iter()
                .map(|(name, value)| view(&name, &name, value).hint("The prompt has no such field now.")),
        );
        views
    };
    entered.rows(EXAMPLES.key).iter().enumerate().map(of_row).collect()
}

/// Shows the JSON of an example's values as lines, for a comparison of versions.
pub fn values_in_words(json: &str) -> String {
    let values: IndexMap<String, Value> = serde_json::from_str(json).unwrap_or_default();
    Vec::from_iter(
        values
            .iter()
            .map(|(name, value)| format!("{name}: {}", coerce::display(value))),
    )
    .join("\n")
}

/// Adds rows for the examples. A name that is missing or taken gets a number.
fn add(entered: &mut FormValues, layout: &FormLayout, examples: Vec<Example>) -> Result<(), ValidationError> {
    let rows = entered.groups.entry(EXAMPLES.key).or_default();
    require(
        rows.len() + examples.len() <= MAX_EXAMPLES,
        "",
        format!(
            "a prompt may have {MAX_EXAMPLES} examples, and this has {} already",
            rows.len()
        ),
    )?;
    for mut example in examples {
        let (stem, first) = if example.name.is_empty() {
            ("Example", rows.len() + 1)
        } else {
            (example.name.as_str(), 2)
        };
        let mut names = [example.name.clone()]
            .into_iter()
            .chain((first..).map(|number| format!("{stem} {number}")));
        let free = names.find(|name| !name.is_empty() && rows.iter().all(|row| row.text("name") != name));
        example.name = free.unwrap_or_default();
        let made = FormValues::of_json(layout, &json!({"examples": [example]}));
        rows.extend(made.rows(EXAMPLES.key).iter().map(|row| FormRow {
            origin: None,
            ..row.clone()
        }));
    }
    Ok(())
}

/// Adds the preview's values as an example.
pub fn add_samples(entered: &mut FormValues, layout: &FormLayout, samples: &Samples) -> Result<(), ValidationError> {
    let values = fields(entered)
        .into_iter()
        .filter_map(|(name, _)| Some((name.clone(), Word(samples.get(&name)?.clone()))));
    add(
        entered,
        layout,
        vec![Example {
            values: values.collect(),
            ..Example::default()
        }],
    )
}

/// Adds the pasted rows as examples, and returns notes on how they were read.
pub async fn add_pasted(
    ctx: &CurrentWorkspace,
    entered: &mut FormValues,
    layout: &FormLayout,
    pasted: &str,
) -> Result<Vec<String>, ValidationError> {
    let read = async {
        require(!pasted.trim().is_empty(), "", "paste the rows into this box first")?;
        let (examples, notes) =
            read_examples(pasted, &fields(entered), ctx.actor.party(), &ctx.services().limits).await?;
        add(entered, layout, examples).map(|()| notes)
    };
    read.await
        .map_err(|problem| ValidationError::new(PASTED, problem.message))
}

/// Returns the values of the example that the action `example:preview:INDEX` names.
pub fn samples_of(entered: &FormValues, action: &str) -> Option<Samples> {
    let row = entered
        .rows(EXAMPLES.key)
        .get(action.strip_prefix("example:preview:")?.parse::<usize>().ok()?)?;
    Some(values_of(row).into_iter().collect())
}
