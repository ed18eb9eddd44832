//! The rules for names, and for the short lines of text that label things.

use indexmap::IndexSet;

use crate::model::{
    text::folding,
    validation::{ValidationError, quote, require},
};

pub const MAX_NAME_CHARS: usize = 64;
pub const MAX_LINE_CHARS: usize = 200;

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

pub fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&text.len()) && text.chars().all(is_name_char)
}

/// Checks the name of an item or a source. Clients reject tool names with any other characters.
pub fn check_name(field: &str, text: &str) -> Result<(), ValidationError> {
    require(
        is_name(text),
        field,
        "use 1 to 64 of the characters A-Z, a-z, 0-9, _ and -",
    )
}

pub fn is_workspace_name(text: &str) -> bool {
    is_name(text) && !text.starts_with(['-', '_']) && !text.chars().any(|c| c.is_ascii_uppercase())
}

/// Checks a single line of text, such as a title or the name of a folder, collection or token.
pub fn check_line(field: &str, text: &str) -> Result<(), ValidationError> {
    require(!text.trim().is_empty(), field, "this cannot be empty")?;
    require(
        text.chars().count() <= MAX_LINE_CHARS,
        field,
        format!("use at most {MAX_LINE_CHARS} characters"),
    )?;
    require(
        !text.chars().any(char::is_control),
        field,
        "use one line, without control characters",
    )
}

pub fn is_identifier_part(c: char) -> bool {
    c.is_alphanumeric() || unicode_ident::is_xid_continue(c)
}

/// Checks the name of an argument or an attribute, which must be usable in a placeholder.
pub fn check_identifier(field: &str, text: &str) -> Result<(), ValidationError> {
    let fits = text.starts_with(char::is_alphabetic) && text.chars().all(is_identifier_part);
    require(
        fits,
        field,
        format!("{} must be a letter followed by letters, digits or _", quote(text)),
    )
}

/// Makes an identifier from the text's letters and digits, with `_` for each run of other characters between them.
pub fn identifier_from(text: &str) -> String {
    text.split(|c| !is_identifier_part(c))
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

/// Derives an ASCII name from a title in any script. The name is empty if the title has no letter or digit.
pub fn from_title(title: &str) -> String {
    let lower = title.trim().to_lowercase();
    if is_name(&lower) && lower.starts_with(char::is_alphanumeric) {
        return lower;
    }
    // Blank out symbols first, or transliteration would spell out each emoji in the name.
    let letters = String::from_iter(
        lower
            .chars()
            .take(MAX_LINE_CHARS)
            .map(|c| if c.is_ascii() || is_identifier_part(c) { c } else { ' ' }),
    );
    let spelled = deunicode::deunicode(&letters.replace(['ь', 'ъ'], "")).to_lowercase();
    let spelled = spelled
        .replace("c++", "cpp")
        .replace("c#", "c sharp")
        .replace("f#", "f sharp");
    let words = Vec::from_iter(
        spelled
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty()),
    );
    let mut name = words.join("-");
    name.truncate(MAX_NAME_CHARS);
    name.trim_end_matches('-').to_owned()
}

/// Derives a name as `from_title` does, or returns `fallback` if that name is empty.
pub fn from_title_or(title: &str, fallback: &str) -> String {
    let name = from_title(title);
    if name.is_empty() { fallback.to_owned() } else { name }
}

/// Returns the known name of which `typed` is most likely a misspelling, if any is close enough.
pub fn likely_meant<'a>(typed: &str, known: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let typed = folding::searchable(typed);
    let letters = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let distance = |name: &'a String| {
        let plain = folding::searchable(name);
        let distance = strsim::damerau_levenshtein(&typed, &plain);
        // Such names as team-1 and team-2, or eu and us, differ on purpose.
        let is_numbered = distance > 0 && letters(&typed) == letters(&plain);
        (distance <= (plain.chars().count() / 4).min(2) && !is_numbered).then_some((distance, name))
    };
    known.into_iter().filter_map(distance).min().map(|(_, name)| name)
}

/// Returns a name to try when `name` is taken: `name-2` and so on.
pub fn numbered(name: &str, number: u32) -> String {
    let suffix = format!("-{number}");
    // A skill's name cannot have two hyphens in a row.
    let start = name[..name.floor_char_boundary(MAX_NAME_CHARS - suffix.len())].trim_end_matches('-');
    format!("{start}{suffix}")
}

/// Whether `name` is `original`, or what `numbered` makes of it.
pub fn is_numbered_from(name: &str, original: &str) -> bool {
    let number = name.rsplit_once('-').and_then(|(_, number)| number.parse().ok());
    name == original || number.is_some_and(|number| numbered(original, number) == name)
}

/// Checks an email address and returns it as the store keeps it. Only ASCII is lower-cased, since other letters can
/// fold into ASCII: the Kelvin sign would become a k, giving another person's address.
pub fn email(text: &str) -> Result<String, ValidationError> {
    let address = text.trim().to_ascii_lowercase();
    let has_parts = address
        .split_once('@')
        .is_some_and(|(user, host)| !user.is_empty() && !host.is_empty());
    let plain = address.len() <= 254 && !address.chars().any(|c| c.is_whitespace() || c.is_control());
    require(has_parts && plain, "email", "write an address such as name@example.com")?;
    Ok(address)
}

pub fn mail_domain(email: &str) -> &str {
    email.rsplit_once('@').map_or("", |(_, domain)| domain)
}

/// Returns up to 50 entries of a pasted list that hold no email address, quoted for a message. A name before an address
/// in angle brackets is not counted.
pub fn passed_over(text: &str) -> Vec<String> {
    let entries = text
        .split_inclusive([',', ';', '\t', '\n', '<'])
        .filter(|entry| !entry.contains('@') && !entry.ends_with('<'));
    let entries = entries.map(|entry| entry.trim_matches([',', ';', '"', ' ', '\t', '\r', '\n']));
    entries.filter(|entry| !entry.is_empty()).take(50).map(quote).collect()
}

fn is_mail_domain(text: &str) -> bool {
    text == "localhost" || (text.contains('.') && text.split('.').all(|label| !label.is_empty()))
}

/// Whether a word looks like an email address that lost its `@`, such as name.example.com. A name such as J.Doe does
/// not, since it ends in no domain.
fn looks_like_address(word: &str) -> bool {
    let ending = word
        .trim_end_matches('.')
        .rsplit_once('.')
        .map_or("", |(_, ending)| ending);
    ending.len() >= 2 && ending.chars().all(|c| c.is_ascii_lowercase())
}

/// Returns the distinct email addresses in text pasted from a mail program, a list or a spreadsheet. Names and headings
/// are skipped, but after the first address a line without one is an error.
pub fn emails_in(text: &str) -> Result<IndexSet<String>, ValidationError> {
    let is_separator = |c: char| c.is_whitespace() || ",;<>()[]\":|\u{feff}\u{200b}".contains(c);
    let invalid = |part: &str| {
        ValidationError::new(
            "emails",
            format!("{} is not an address such as name@example.com", quote(part)),
        )
    };
    let mut found = IndexSet::new();
    for line in text.split(['\n', '\r']).filter(|line| !line.chars().all(is_separator)) {
        if !line.contains('@') && !found.is_empty() {
            return Err(invalid(line.trim()));
        }
        for (entry, is_name) in line
            .split_inclusive([',', ';', '\t', '<'])
            .map(|entry| (entry, entry.ends_with('<')))
        {
            for word in entry
                .split(is_separator)
                .filter(|word| word.contains('@') || (!is_name && looks_like_address(word)))
            {
                let is_whole =
                    |address: &String| address.matches('@').count() == 1 && is_mail_domain(mail_domain(address));
                found.insert(
                    email(word.trim_matches(['\'', '.']))
                        .ok()
                        .filter(is_whole)
                        .ok_or_else(|| invalid(word))?,
                );
            }
        }
    }
    require(!found.is_empty(), "emails", "write an address such as name@example.com")?;
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_from_titles() {
        assert_eq!(from_title("  Reply about an Order (v2)! "), "reply-about-an-order-v2");
        let titles = [
            "Réponse",
            "Re\u{301}ponse 🎉",
            "Ответ клиенту",
            "へんしん",
            "C# review",
            "C++ review",
            "my_file",
            "?!",
        ];
        let names = [
            "reponse",
            "reponse",
            "otvet-klientu",
            "hensin",
            "c-sharp-review",
            "cpp-review",
            "my_file",
            "",
        ];
        assert_eq!(titles.map(from_title), names);
        assert!(is_name(&from_title(&"long title ".repeat(20))));
    }

    #[test]
    fn addresses_are_found_as_people_paste_them() {
        for pasted in [
            "a@x.test\r\nB@X.test\r\n\r\na@x.test",
            "\"Last, First\" <a@x.test>; Other <mailto:b@x.test>",
            "\u{feff}Staff\nName\tEmail\nA\ta@x.test\n;;\nB\t'b@x.test'",
            "a@x.test and b@x.test.",
        ] {
            assert_eq!(
                Vec::from_iter(emails_in(pasted).unwrap()),
                ["a@x.test", "b@x.test"],
                "{pasted}"
            );
        }
        for (pasted, named) in [
            ("a@x.test\nb.x.test", "b.x.test"),
            ("b.x.test\na@x.test", "b.x.test"),
            ("a@x.test, b2x.test", "b2x"),
            ("b@x,test", "b@x"),
            ("a@x.testb@x.test", "a@x.testb"),
            ("b @x.test", "@x"),
        ] {
            assert!(emails_in(pasted).unwrap_err().message.contains(named), "{pasted}");
        }
        assert_ne!(email("\u{212a}@x.test"), email("k@x.test"));
    }

    #[test]
    fn identifiers_are_of_any_script() {
        for good in ["a_1", "名前", "ग्राहक"] {
            assert_eq!(check_identifier("name", good), Ok(()));
        }
        for bad in ["", "1a", "_a", "a b", "a-b"] {
            assert!(check_identifier("name", bad).is_err(), "{bad}");
        }
    }
}
