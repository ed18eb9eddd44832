//! Recognises a row template that does no more than a table item would, and turns it into one with the same URIs.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{
    auth::attributes::CALLER_PREFIX,
    item::definition::{Body, Definition, Parameter, Query, ShownColumn, TableItem},
    text::uri_template::UriTemplate,
};

const QUOTED: &str = r#"(?:"(?:[^"]|"")+"|`(?:[^`]|``)+`)"#;

fn pattern(text: &str) -> Regex {
    Regex::new(&text.replace("NAME", QUOTED)).expect("a valid pattern")
}

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern("NAME"));
static SELECT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)^SELECT (.+?)\nFROM (NAME(?:\.NAME)?)(?:\nWHERE (.+))?$"));
static NAMES: LazyLock<Regex> = LazyLock::new(|| pattern("^NAME(?:, NAME)*$"));
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:CAST\()?(NAME)(?: AS TEXT\))? (?:= (?:unhex\(|decode\()?|IN \():(\w+)(?:, 'hex')?\)?$")
});
static LISTED: LazyLock<Regex> = LazyLock::new(|| {
    let entry = r"(?:hex\(|encode\()?NAME(?:, 'hex')?\)? AS NAME";
    pattern(&format!("^{entry}(?:, {entry})*$"))
});
static TITLE: LazyLock<Regex> = LazyLock::new(|| pattern(r#", (NAME) AS ["`]title["`]$"#));

fn unquoted(list: &str) -> Vec<String> {
    let unquote = |quoted: &str| {
        let mark = &quoted[..1];
        quoted[1..quoted.len() - 1].replace(&mark.repeat(2), mark)
    };
    NAME.find_iter(list).map(|found| unquote(found.as_str())).collect()
}

/// Returns the table item that serves the same rows to the same callers, or `None` if the template does anything else.
pub fn as_table(definition: &Definition) -> Option<Definition> {
    let (Body::Template(template), query) = (&definition.body, &definition.query) else {
        return None;
    };
    let is_plain =
        |parameter: &Parameter| parameter.choices.is_none() && parameter.keywords.keys().all(|key| key == "format");
    let shapes_rows = template.text.is_some() || template.blob_column.is_some() || template.mime_type.is_some();
    if shapes_rows
        || query.returns.is_some()
        || !query.columns.is_empty()
        || !template.list_order.is_empty()
        || !template.parameters.iter().all(is_plain)
    {
        return None;
    }
    let (one, all) = (
        SELECT.captures(query.sql.as_ref()?)?,
        SELECT.captures(template.list.as_ref()?)?,
    );
    if !NAMES.is_match(&one[1]) || !LISTED.is_match(&all[1]) || one[2] != all[2] {
        return None;
    }

    let mut item = TableItem {
        table: unquoted(&one[2]).join("."),
        label: TITLE.captures(&all[1]).and_then(|found| unquoted(&found[1]).pop()),
        columns: Some(unquoted(&one[1]).iter().map(|name| ShownColumn::named(name)).collect()),
        listed: Some(true),
        uri_template: template.uri_template.clone(),
        annotations: template.annotations.clone(),
        ttl_ms: template.ttl_ms,
        ..TableItem::default()
    };
    let (mut keys, mut filters) = (Vec::new(), Vec::new());
    for test in one.get(3)?.as_str().split("\n  AND ") {
        let (_, [column, parameter]) = TEST.captures(test)?.extract();
        let column = unquoted(column).pop()?;
        if !parameter.starts_with(CALLER_PREFIX) {
            keys.push((parameter, column));
        } else if item.only.insert(column, parameter.to_owned()).is_none() {
            filters.push(test);
        } else {
            return None;
        }
    }
    let address: UriTemplate = template.uri_template.as_ref()?.parse().ok()?;
    let variables = address.variables().map(|(variable, _)| variable);
    if !variables.eq(keys.iter().map(|(variable, _)| *variable))
        || all.get(3).map_or("", |found| found.as_str()) != filters.join("\n  AND ")
    {
        return None;
    }
    item.key = Some(keys.into_iter().map(|(_, column)| column).collect());

    // The template's listing showed the title, whether or not its row did.
    if let (Some(label), None) = (item.label.clone(), item.visible_label()) {
        item.columns.get_or_insert_default().push(ShownColumn::named(&label));
    }
    let mut about = definition.about.clone();
    // A description that says how to read one row would mislead a model about the table.
    about.description.take_if(|text| text.starts_with("One row of "));
    Some(Definition {
        about,
        query: Query {
            sql: None,
            ..query.clone()
        },
        body: Body::Table(item),
    })
}

/// Whether this is the tool that searched the rows of a template, which `query_table` replaces.
pub fn is_search_of(tool: &Definition, template: &Definition) -> bool {
    let links_to_it = matches!(&tool.body, Body::Tool(tool) if tool.link.as_deref() == template.address());
    links_to_it && tool.name() == format!("search_{}", template.name().replace('-', "_"))
}
