//! The values in a form's controls, and how they are applied to the JSON document that the form edits.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::{
    data::FormData,
    layout::{Field, FormLayout, Group},
};
use crate::model::validation::ValidationError;

type Texts = BTreeMap<&'static str, String>;

/// The text in every control of a form: single fields by their key, and the rows of each group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FormValues {
    pub texts: Texts,
    pub groups: BTreeMap<&'static str, Vec<FormRow>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FormRow {
    /// The index of the entry in the document's list that the row was rendered from, or `None` for a new row.
    pub origin: Option<usize>,
    /// This is set once another field refers to the row, as a message does with `{{name}}`. The value says whether that
    /// use makes the row required.
    pub found: Option<bool>,
    /// Whether no field refers to the row any more. The row is kept in case its name comes back, and saving drops it.
    pub is_unused: bool,
    pub texts: Texts,
}

fn value_at<'a>(json: &'a Value, key: &str) -> &'a Value {
    key.split('.').fold(json, |value, step| &value[step])
}

/// Sets the value at a dotted path. Null removes the key, and also its parent if that is left empty.
fn set(json: &mut Value, key: &str, value: Value) {
    let (step, value) = match key.split_once('.') {
        Some((parent, rest)) => {
            let mut inner = Value::from(json[parent].as_object().cloned().unwrap_or_default());
            set(&mut inner, rest, value);
            (
                parent,
                if inner.as_object().is_some_and(Map::is_empty) {
                    Value::Null
                } else {
                    inner
                },
            )
        }
        None => (key, value),
    };
    if let Some(fields) = json.as_object_mut() {
        if value.is_null() {
            fields.shift_remove(step)
        } else {
            fields.insert(step.to_owned(), value)
        };
    }
}

fn json_texts<'a>(fields: impl IntoIterator<Item = &'a Field>, json: &Value) -> Texts {
    fields
        .into_iter()
        .map(|field| (field.key, field.control.show(value_at(json, field.key))))
        .collect()
}

/// Reads the fields' posted texts. A control that was not posted, because this role is not shown it, counts as
/// untouched.
fn form_texts<'a>(fields: impl IntoIterator<Item = &'a Field>, form: &FormData, prefix: &str, json: &Value) -> Texts {
    let text = |field: &Field| match form.get(&format!("{prefix}{}", field.key)) {
        Some(text) => field.control.as_sent(text),
        None => field.control.show(value_at(json, field.key)),
    };
    fields.into_iter().map(|field| (field.key, text(field))).collect()
}

fn apply<'a>(
    fields: impl IntoIterator<Item = &'a Field>,
    texts: &Texts,
    base: &Value,
) -> Result<Value, ValidationError> {
    let mut json = Value::from(base.as_object().cloned().unwrap_or_default());
    for field in fields {
        let before = value_at(base, field.key);
        // A new row has nothing to keep, so even a choice that was left at its first option is written.
        if let Some(text) = texts
            .get(field.key)
            .filter(|text| base.is_null() || **text != field.control.show(before))
        {
            set(
                &mut json,
                field.key,
                field
                    .control
                    .read(text, before)
                    .map_err(|error| error.within(field.key))?,
            );
        }
    }
    Ok(json)
}

impl FormRow {
    pub fn blank(group: &Group) -> Self {
        Self {
            texts: json_texts(group.fields, &Value::Null),
            ..Self::default()
        }
    }

    pub fn text(&self, key: &str) -> &str {
        self.texts.get(key).map_or("", String::as_str)
    }

    fn base<'a>(origin: Option<usize>, group: &Group, json: &'a Value) -> &'a Value {
        origin.map_or(&Value::Null, |index| &json[group.key][index])
    }

    /// Returns whether the row holds only its name and defaults, so that dropping it loses nothing.
    fn is_bare(&self, group: &Group) -> bool {
        let is_plain = |(key, blank): (&&str, &String)| match *key {
            "name" => true,
            "required" => Some(self.text(key) == "on") == self.found,
            _ => self.text(key) == blank,
        };
        Self::blank(group).texts.iter().all(is_plain)
    }
}

impl FormValues {
    pub fn of_json(layout: &FormLayout, json: &Value) -> Self {
        let rows = |group: &Group| {
            let entries = json[group.key].as_array().into_iter().flatten().enumerate();
            entries
                .map(|(index, entry)| FormRow {
                    origin: Some(index),
                    found: None,
                    is_unused: false,
                    texts: json_texts(group.fields, entry),
                })
                .collect()
        };
        Self {
            texts: json_texts(layout.fields(), json),
            groups: layout.groups().map(|group| (group.key, rows(group))).collect(),
        }
    }

    pub fn of_form(layout: &FormLayout, form: &FormData, json: &Value) -> Self {
        let row = |group: &Group, index: usize, taken: &mut HashSet<usize>| {
            let prefix = format!("{}[{index}].", group.key);
            let origin = form.get(&format!("{prefix}_origin"))?.parse().ok();
            // Each row gets a copy of its origin, so a repeated one would let a small form fill the memory.
            let origin = origin.filter(|origin| taken.insert(*origin));
            let found = form.text(&format!("{prefix}_found")).parse().ok();
            let is_unused = form.is_on(&format!("{prefix}_unused"));
            Some(FormRow {
                origin,
                found,
                is_unused,
                texts: form_texts(group.fields, form, &prefix, FormRow::base(origin, group, json)),
            })
        };
        let rows = |group: &'static Group| {
            let mut taken = HashSet::new();
            (
                group.key,
                (0..).map_while(|index| row(group, index, &mut taken)).collect(),
            )
        };
        Self {
            texts: form_texts(layout.fields(), form, "", json),
            groups: layout.groups().map(rows).collect(),
        }
    }

    pub fn text(&self, key: &str) -> &str {
        self.texts.get(key).map_or("", String::as_str)
    }

    pub fn rows(&self, key: &str) -> &[FormRow] {
        self.groups.get(key).map_or(&[], Vec::as_slice)
    }

    /// Applies `add:KEY`, `remove:KEY:INDEX` or `raise:KEY:INDEX`. Returns whether `action` named one of the groups.
    pub fn rearrange(&mut self, layout: &FormLayout, action: &str) -> bool {
        let mut words = action.split(':');
        let (verb, key, index) = (
            words.next(),
            words.next(),
            words.next().and_then(|index| index.parse::<usize>().ok()),
        );
        let Some(group) = layout.groups().find(|group| Some(group.key) == key) else {
            return false;
        };
        let rows = self.groups.entry(group.key).or_default();
        match (verb, index.filter(|index| *index < rows.len())) {
            (Some("add"), _) => rows.push(FormRow::blank(group)),
            (Some("remove"), Some(index)) => drop(rows.remove(index)),
            (Some("raise"), Some(index @ 1..)) => rows.swap(index - 1, index),
            _ => {}
        }
        true
    }

    pub fn drop_blank_rows(&mut self, layout: &FormLayout) {
        for group in layout.groups() {
            if let (Some(rows), Some(key)) = (self.groups.get_mut(group.key), group.required_key) {
                let others_are_blank = |row: &FormRow| {
                    FormRow::blank(group)
                        .texts
                        .iter()
                        .all(|(k, blank)| *k == key || row.text(k) == blank)
                };
                rows.retain(|row| !row.is_unused && (!row.text(key).trim().is_empty() || !others_are_blank(row)));
            }
        }
    }

    /// Gives each name a row. If exactly one name disappears as another appears, that is a rename and the row is kept.
    /// Any other row whose name is no longer used is dropped, unless something was entered in it.
    pub fn sync(&mut self, group: &Group, names: &[(String, bool)]) {
        let mut rows = self.groups.remove(group.key).unwrap_or_default();
        let wanted: HashMap<&str, bool> = names
            .iter()
            .map(|(name, required)| (name.as_str(), *required))
            .collect();
        let is_orphaned = |row: &FormRow| row.found.is_some() && !wanted.contains_key(row.text("name").trim());
        for row in rows
            .iter_mut()
            .filter(|row| is_orphaned(row) && self.mentions(row.text("name")))
        {
            row.found = None;
        }
        let present: HashSet<String> = rows.iter().map(|row| row.text("name").trim().to_owned()).collect();
        let mut new = Vec::from_iter(
            names
                .iter()
                .map(|(name, _)| name)
                .filter(|name| !present.contains(*name)),
        );
        if let ([row], [name]) = (
            &mut Vec::from_iter(rows.iter_mut().filter(|row| is_orphaned(row) && !row.is_unused))[..],
            &new[..],
        ) {
            row.texts.insert("name", (*name).clone());
            new.clear();
        }
        rows.retain(|row| !is_orphaned(row) || !row.is_bare(group));
        for name in new {
            let mut row = FormRow {
                found: Some(true),
                ..FormRow::blank(group)
            };
            row.texts.insert("name", name.clone());
            rows.push(row);
        }
        for row in &mut rows {
            let now = wanted.get(row.text("name").trim()).copied();
            // Unless the person has set it otherwise, `required` follows how the name is used.
            if let (Some(was), Some(now), Some(ticked)) = (row.found, now, row.texts.get_mut("required"))
                && (ticked == "on") == was
            {
                *ticked = super::control::Control::Check(true).show(&json!(now));
            }
            (row.is_unused, row.found) = (is_orphaned(row), now.or(row.found));
        }
        self.groups.insert(group.key, rows);
    }

    /// Returns whether a question, the link or the row text has a placeholder of this name.
    fn mentions(&self, name: &str) -> bool {
        let rows = self
            .groups
            .values()
            .flatten()
            .filter_map(|row| row.texts.get("message"));
        let mut texts = ["text", "link"]
            .into_iter()
            .filter_map(|key| self.texts.get(key))
            .chain(rows);
        texts.any(|text| {
            text.split('{').skip(1).any(|rest| {
                rest.split('}')
                    .next()
                    .is_some_and(|inside| inside.trim_matches(['#', '^', '/', '+', '?', ' ']) == name)
            })
        })
    }

    /// Returns the document `base` with the form's changes applied.
    pub fn apply(&self, layout: &FormLayout, base: &Value) -> Result<Value, ValidationError> {
        let mut json = apply(layout.fields(), &self.texts, base)?;
        for group in layout.groups() {
            let entries = self.rows(group.key).iter().enumerate().map(|(index, row)| {
                let entry = apply(group.fields, &row.texts, FormRow::base(row.origin, group, base));
                entry.map_err(|problem| problem.within(&format!("{}[{index}]", group.key)))
            });
            let entries = entries.collect::<Result<Vec<_>, _>>()?;
            set(
                &mut json,
                group.key,
                Some(entries).filter(|entries| !entries.is_empty()).into(),
            );
        }
        Ok(json)
    }
}
