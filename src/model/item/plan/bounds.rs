//! The operator's limits on a definition. They apply on save only, so lowering one breaks nothing that is published.

use crate::model::{
    item::definition::{Body, Definition},
    json::bounded::{DEEPEST_ITEM, Extent},
    limits::{Limits, size},
    reason::Reason,
    validation::ValidationError,
};

pub fn check_limits(definition: &Definition, limits: &Limits) -> Result<(), ValidationError> {
    let check_size = |field: &str, bytes: usize, max: usize, setting: &str| {
        Reason::LimitExceeded.unless(
            bytes <= max,
            field,
            format!("this is {bytes} bytes and the limit is {} ({setting})", size(max)),
        )
    };
    let mut rest = definition.clone();
    if let Some(document) = rest.document_mut() {
        let field = if document.blob.is_some() { "blob" } else { "text" };
        check_size(
            field,
            document.content().len(),
            limits.max_resource_bytes,
            "--max-resource-bytes",
        )?;
        let original = document.original.take().map_or(0, |original| original.blob.0.len());
        check_size("original", original, limits.max_upload_bytes, "--max-upload-bytes")?;
        (document.text, document.blob) = (None, None);
    }
    if let Body::Prompt(prompt) = &mut rest.body {
        let field = if prompt.text.is_some() { "text" } else { "messages" };
        let texts = prompt
            .messages
            .iter_mut()
            .map(|message| &mut message.text)
            .chain([&mut prompt.text]);
        let bytes = texts.filter_map(Option::take).map(|text| text.len()).sum();
        check_size(field, bytes, limits.max_prompt_bytes, "--max-prompt-bytes")?;
    }
    if let Some(skill) = rest.skill_mut() {
        check_size(
            "text",
            skill.instructions().len(),
            limits.max_prompt_bytes,
            "--max-prompt-bytes",
        )?;
        // The files have the limits of the skills extension, which the plan checks.
        (skill.text, skill.files) = (None, Vec::new());
    }
    let remainder = serde_json::to_vec(&rest).map_or(0, |json| json.len());
    check_size("", remainder, limits.max_prompt_bytes, "--max-prompt-bytes")?;

    let is_shallow = Extent::of(&serde_json::json!(rest)).depth as usize <= DEEPEST_ITEM;
    Reason::LimitExceeded.unless(
        is_shallow,
        "",
        format!("an item may be nested {DEEPEST_ITEM} levels deep"),
    )?;

    let query = &definition.query;
    let query_limits = [
        ("maxRows", query.max_rows, limits.max_query_rows, "--max-query-rows"),
        ("maxBytes", query.max_bytes, limits.max_query_bytes, "--max-query-bytes"),
        (
            "timeoutMs",
            query.timeout_ms.map(|ms| ms as usize),
            limits.max_query_timeout_ms as usize,
            "--max-query-timeout-ms",
        ),
    ];
    query_limits.into_iter().try_for_each(|(field, value, max, setting)| {
        Reason::LimitExceeded.unless(
            value.is_none_or(|value| (1..=max).contains(&value)),
            field,
            format!("use 1 to {max} ({setting})"),
        )
    })
}
