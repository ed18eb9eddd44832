//! Text that was probably meant as a placeholder, but is literal.

use indexmap::IndexMap;

use super::names;

const MAX_NAME_CHARS: usize = 60;

/// Finds each near miss, and yields its offset, its spelling and the placeholder that was meant.
fn find(text: &str) -> impl Iterator<Item = (usize, &str, String)> {
    text.match_indices('{').filter_map(|(start, _)| {
        if text[..start].ends_with(['{', '\\', '$']) {
            return None;
        }
        let rest = &text[start..text.floor_char_boundary(start + 4 * MAX_NAME_CHARS)];
        let after_opening = rest.trim_start_matches('{');
        let (inside, closing) = after_opening.split_at(after_opening.find('}')?);
        let opened = rest.len() - after_opening.len();
        let closed = (closing.len() - closing.trim_start_matches('}').len()).min(2);
        let is_wordy = inside.trim_start().starts_with(char::is_alphabetic)
            && inside.chars().count() <= MAX_NAME_CHARS
            && inside
                .chars()
                .all(|c| names::is_identifier_part(c) || " \u{a0}-.'’".contains(c));
        let name = names::identifier_from(inside);
        let is_near_miss = match (opened, closed) {
            (2, 2) => name != inside.trim_matches(' '),
            (2, 1) => true,
            // Single braces are common in code, where they seldom hold one bare word and follow a space.
            (1, _) => name == inside && text[..start].chars().next_back().is_none_or(char::is_whitespace),
            _ => false,
        };
        (is_wordy && is_near_miss).then(|| {
            (
                start,
                &rest[..opened + inside.len() + closed],
                format!("{{{{{name}}}}}"),
            )
        })
    })
}

/// Maps each distinct near miss in the texts to its corrected spelling.
pub fn in_texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> IndexMap<&'a str, String> {
    texts
        .into_iter()
        .flat_map(find)
        .map(|(_, written, meant)| (written, meant))
        .collect()
}

/// Returns the text with every near miss that is written as `spelling` corrected.
pub fn mend(text: &str, spelling: &str) -> String {
    let (mut corrected, mut copied_to) = (String::new(), 0);
    for (start, written, meant) in find(text).filter(|(_, written, _)| *written == spelling) {
        corrected.extend([&text[copied_to..start], &meant]);
        copied_to = start + written.len();
    }
    corrected + &text[copied_to..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_was_meant() {
        let found = in_texts(["{{customer name}} {{ order-id }} {tone} {{größe} {{お 名前}}"]);
        let meant = [
            "{{customer_name}}",
            "{{order_id}}",
            "{{tone}}",
            "{{größe}}",
            "{{お_名前}}",
        ];
        assert_eq!(Vec::from_iter(found.values()), meant);
    }

    #[test]
    fn leaves_placeholders_and_code_alone() {
        let text =
            r#"{{a}} {{ b }} {{#c}}{{/c}} {{> a-b}} \{{a b}} {"k": 1} ${HOME} \frac{a}{b} { return x } {{{a}}} {"#;
        assert!(in_texts([text]).is_empty(), "{:?}", in_texts([text]));
    }

    #[test]
    fn mending_one_spelling_touches_no_other() {
        assert_eq!(mend("{a} {{a}} {a} {b}", "{a}"), "{{a}} {{a}} {{a}} {b}");
    }
}
