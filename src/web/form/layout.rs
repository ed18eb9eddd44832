//! Forms that edit a JSON document through a declared layout.
//!
//! A posted form is applied on top of the document that it was drawn from, and only where it differs from what was
//! drawn. So a key that the form does not show survives, and saving it untouched changes nothing.

use serde_json::{Map, Value};

use super::control::Control;
use crate::model::{
    auth::rights::Role,
    validation::{ValidationError, require},
};

/// The fields of a form: those that are always visible, and those under "Advanced".
pub struct FormLayout {
    pub main: &'static [FormPart],
    pub advanced: &'static [FormPart],
}

pub enum FormPart {
    Field(Field),
    Group(Group),
}

#[derive(Clone, Copy)]
pub struct Field {
    /// The dotted path of the field's value in the document.
    pub key: &'static str,
    pub label: &'static str,
    pub hint: &'static str,
    pub control: Control,
    /// The lowest role that is shown the field.
    pub least: Role,
    /// Whether a row hides the field until the person opens the row's options.
    pub rare: bool,
    /// Whether the field is shown only in a library, or where it is filled in already.
    pub for_libraries: bool,
}

/// A list in the document, which the form renders as one row of fields for each entry.
#[derive(Clone, Copy)]
pub struct Group {
    pub key: &'static str,
    pub legend: &'static str,
    pub hint: &'static str,
    /// What one row is called.
    pub noun: &'static str,
    /// A row is dropped on saving if this field is empty and the others have their defaults.
    pub required_key: Option<&'static str>,
    pub can_add: bool,
    pub fields: &'static [Field],
}

impl Field {
    pub const fn new(key: &'static str, label: &'static str, control: Control) -> Self {
        Self {
            key,
            label,
            hint: "",
            control,
            least: Role::Member,
            rare: false,
            for_libraries: false,
        }
    }

    pub const fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    pub const fn for_libraries(self) -> Self {
        Self {
            for_libraries: true,
            ..self
        }
    }

    pub const fn for_developers(self) -> Self {
        Self {
            least: Role::Developer,
            ..self
        }
    }

    pub const fn rare(self) -> Self {
        Self { rare: true, ..self }
    }
}

impl Group {
    /// The defaults that a group's declaration starts from.
    pub const PLAIN: Self = Self {
        key: "",
        legend: "",
        hint: "",
        noun: "",
        required_key: Some("name"),
        can_add: true,
        fields: &[],
    };
}

impl FormLayout {
    pub fn parts(&self) -> impl Iterator<Item = &'static FormPart> {
        self.main.iter().chain(self.advanced)
    }

    pub fn fields(&self) -> impl Iterator<Item = &'static Field> {
        self.parts().filter_map(|part| {
            if let FormPart::Field(field) = part {
                Some(field)
            } else {
                None
            }
        })
    }

    pub fn groups(&self) -> impl Iterator<Item = &'static Group> {
        self.parts().filter_map(|part| {
            if let FormPart::Group(group) = part {
                Some(group)
            } else {
                None
            }
        })
    }
}

/// Turns `{a: {...}}` into `[{name: a, ...}]`, which a group can render as rows.
pub fn map_to_rows(json: &mut Value, key: &str) {
    let Some(Value::Object(map)) = json.get_mut(key).map(Value::take) else {
        return;
    };
    let named = |(name, mut row): (String, Value)| {
        row["name"] = name.into();
        row
    };
    json[key] = map.into_iter().map(named).collect();
}

/// Turns `[{name: a, ...}]` back into `{a: {...}}`. Fails if a name appears twice.
pub fn rows_to_map(json: &mut Value, key: &str) -> Result<(), ValidationError> {
    let Some(Value::Array(rows)) = json.get_mut(key).map(Value::take) else {
        return Ok(());
    };
    let mut map = Map::new();
    for mut row in rows {
        let name = row
            .as_object_mut()
            .and_then(|fields| fields.shift_remove("name"))
            .unwrap_or_default();
        let name = name.as_str().unwrap_or_default();
        require(
            map.insert(name.to_owned(), row).is_none(),
            key,
            format!("{name} appears twice"),
        )?;
    }
    json[key] = map.into();
    Ok(())
}
