//! The view models from which templates render a form's fields, groups and rows.

use std::collections::HashMap;

use super::{
    control::Control,
    entered::{FormRow, FormValues},
    field::{FieldView, message_at},
    layout::{Field, FormPart, Group},
};
use crate::model::{auth::rights::Role, validation::ValidationError};

/// The values and labels of each `Control::Options`, by its name.
pub type Options = HashMap<&'static str, Vec<(String, String)>>;

/// What rendering a form needs besides its values: the person's role, what there is to choose, and the error to show.
pub struct RenderContext<'a> {
    pub role: Role,
    pub is_library: bool,
    pub sources: &'a [String],
    pub options: Options,
    pub problem: Option<&'a ValidationError>,
}

pub enum PartView {
    Field(Box<FieldView>),
    Group(GroupView),
}

pub struct GroupView {
    pub group: &'static Group,
    pub rows: Vec<RowView>,
    pub error: Option<String>,
}

pub struct RowView {
    /// The prefix of the names of the row's controls, such as `parameters[0]`.
    pub prefix: String,
    pub origin: String,
    pub found: String,
    pub is_unused: bool,
    /// The row's name, if another field refers to it. The name cannot then be edited in the row.
    pub fixed_name: Option<String>,
    /// The icon and label of the attached item, if the row stands for one.
    pub attachment: Option<(&'static str, String)>,
    pub fields: Vec<FieldView>,
    pub rare: Vec<FieldView>,
    pub error: Option<String>,
}

impl PartView {
    pub fn key(&self) -> &str {
        match self {
            Self::Field(field) => &field.name,
            Self::Group(view) => view.group.key,
        }
    }

    pub fn has_error(&self) -> bool {
        match self {
            Self::Field(field) => field.error.is_some(),
            Self::Group(group) => group.error.is_some() || group.rows.iter().any(RowView::has_error),
        }
    }
}

impl GroupView {
    /// Returns a string that changes whenever the script must render the rows again.
    pub fn signature(&self) -> String {
        let rows = self.rows.iter().map(|row| {
            format!(
                "{} {} {};",
                row.origin,
                row.found,
                row.fixed_name.as_deref().unwrap_or_default()
            )
        });
        rows.collect()
    }
}

impl RowView {
    pub fn has_error(&self) -> bool {
        self.error.is_some() || self.fields.iter().chain(&self.rare).any(|field| field.error.is_some())
    }
}

impl RenderContext<'_> {
    fn field(&self, field: &Field, name: &str, value: &str) -> FieldView {
        let (control, rows) = match field.control {
            Control::Line | Control::Commas | Control::Number => ("text", 1),
            Control::Text(rows) => ("textarea", rows),
            Control::Lines => ("textarea", 2),
            Control::Code(rows) => ("code", rows),
            Control::Json => ("code", 3),
            Control::Check(_) => ("checkbox", 1),
            Control::Choice(_) | Control::Options(_) | Control::Source => ("select", 1),
        };
        let owned = |(value, label): (&str, &str)| (value.to_owned(), label.to_owned());
        let mut options: Vec<_> = match field.control {
            Control::Choice(options) => options.iter().copied().map(owned).collect(),
            Control::Options(name) => self.options.get(name).cloned().unwrap_or_default(),
            Control::Source => [("", "None")]
                .into_iter()
                .chain(self.sources.iter().map(|name| (name.as_str(), name.as_str())))
                .map(owned)
                .collect(),
            _ => Vec::new(),
        };
        // Keep a value that was set through another interface, such as the API, even if it is not among the options.
        if control == "select" && !options.iter().any(|(known, _)| known == value) {
            options.push(owned((value, value)));
        }
        FieldView {
            control,
            rows,
            options,
            hint: field.hint,
            ..FieldView::new(name, field.label, value).error_from(self.problem)
        }
    }

    fn row(&self, group: &Group, index: usize, row: &FormRow) -> RowView {
        let prefix = format!("{}[{index}]", group.key);
        let fixed_name = if row.found.is_some() && !row.is_unused {
            Some(row.text("name").to_owned())
        } else {
            None
        };
        let field_views = |rare: bool| {
            let fields = group
                .fields
                .iter()
                .filter(|f| f.rare == rare && self.role >= f.least && !(f.key == "name" && fixed_name.is_some()));
            fields
                .map(|field| self.field(field, &format!("{prefix}.{}", field.key), row.text(field.key)))
                .collect()
        };
        let text = |value: Option<String>| value.unwrap_or_default();
        let mut view = RowView {
            origin: text(row.origin.map(|origin| origin.to_string())),
            found: text(row.found.map(|required| required.to_string())),
            is_unused: row.is_unused,
            fields: field_views(false),
            rare: field_views(true),
            error: None,
            attachment: None,
            fixed_name,
            prefix,
        };
        if !view.has_error() {
            view.error = message_at(self.problem, &view.prefix);
        }
        view
    }
}

impl FormValues {
    pub fn view(&self, parts: &'static [FormPart], ctx: &RenderContext<'_>) -> Vec<PartView> {
        let view = |part: &'static FormPart| match part {
            FormPart::Field(field) if ctx.role < field.least => None,
            FormPart::Field(field) if field.for_libraries && !ctx.is_library && self.text(field.key).is_empty() => None,
            FormPart::Field(field) => Some(PartView::Field(Box::new(ctx.field(
                field,
                field.key,
                self.text(field.key),
            )))),
            FormPart::Group(group) => {
                let rows: Vec<_> = self
                    .rows(group.key)
                    .iter()
                    .enumerate()
                    .map(|(index, row)| ctx.row(group, index, row))
                    .collect();
                let error = if rows.iter().any(RowView::has_error) {
                    None
                } else {
                    message_at(ctx.problem, group.key)
                };
                Some(PartView::Group(GroupView { group, rows, error }))
            }
        };
        parts.iter().filter_map(view).collect()
    }
}
