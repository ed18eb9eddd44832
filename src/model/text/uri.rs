//! Normalises and checks URIs, so that equivalent ones have the same spelling.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, percent_encode_byte, utf8_percent_encode};

use crate::model::validation::{ValidationError, require};

/// The maximum length of a URI. Browsers and proxies give up near this length too.
pub const MAX_BYTES: usize = 8192;
/// The maximum length of a URI that an author writes, which is short enough for a database index.
const MAX_AUTHORED_LENGTH: usize = 2000;
const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub fn encode_component(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, COMPONENT)
}

/// Whether this is a reserved character. These can separate values, because expansion escapes them inside a value.
pub fn is_reserved(byte: u8) -> bool {
    b":/?#[]@!$&'()*+,;=".contains(&byte)
}

fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)
}

fn scheme_length(uri: &str) -> Option<usize> {
    let (scheme, _) = uri.split_once(':')?;
    let fits = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    fits.then_some(scheme.len())
}

/// Decodes the `%XX` escape at the start of `bytes`, if there is one.
pub fn escape_at(bytes: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = bytes else { return None };
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    u8::try_from(digit(high)? * 16 + digit(low)?).ok()
}

/// Lower-cases the scheme, escapes what must be escaped, and unescapes what need not be. The result is ASCII.
pub fn normalize(uri: &str) -> String {
    normalize_keeping(uri, None)
}

/// Works like `normalize`, except that an escape of the byte `kept` stays escaped.
pub fn normalize_keeping(uri: &str, kept: Option<u8>) -> String {
    let mut output = String::with_capacity(uri.len());
    normalize_into(&mut output, uri, kept);
    // Lower-case the scheme last, since unescaping can reveal one.
    let scheme = scheme_length(&output).unwrap_or(0);
    output[..scheme].make_ascii_lowercase();
    output
}

pub fn normalize_into(output: &mut String, text: &str, kept: Option<u8>) {
    let mut rest = text.as_bytes();
    while let Some(&first) = rest.first() {
        let (byte, plain, length) = match escape_at(rest) {
            Some(byte) => (byte, is_unreserved(byte) && Some(byte) != kept, 3),
            None => (first, is_unreserved(first) || is_reserved(first), 1),
        };
        if plain {
            output.push(char::from(byte))
        } else {
            output.push_str(percent_encode_byte(byte))
        }
        rest = &rest[length..];
    }
}

/// Returns the URI unchanged, or normalised if it has characters that RFC 3986 requires to be escaped.
pub fn escaped(uri: &str) -> String {
    let bytes = uri.as_bytes();
    let is_allowed =
        |at: usize| is_unreserved(bytes[at]) || is_reserved(bytes[at]) || escape_at(&bytes[at..]).is_some();
    if (0..bytes.len()).all(is_allowed) {
        uri.to_owned()
    } else {
        normalize(uri)
    }
}

/// Returns the URI with any needed escapes, or `None` if it has no scheme.
pub fn absolute(uri: &str) -> Option<String> {
    scheme_length(uri).map(|_| escaped(uri))
}

/// Returns the URI at which a document is served unless its author sets another.
pub fn of_document(name: &str) -> String {
    format!("docs://{name}")
}

/// Checks a URI, or a URI template, that an author wrote.
pub fn check(field: &str, uri: &str) -> Result<(), ValidationError> {
    require(
        scheme_length(uri).is_some(),
        field,
        "start with a scheme, as in docs://returns",
    )?;
    let plain = !uri.chars().any(|c| c.is_whitespace() || c.is_control());
    require(plain, field, "an address cannot hold spaces; write %20 or use a hyphen")?;
    require(
        normalize(uri).len() <= MAX_AUTHORED_LENGTH,
        field,
        format!("use at most {MAX_AUTHORED_LENGTH} characters"),
    )
}

#[cfg(test)]
mod tests {
    use super::normalize;

    #[test]
    fn spellings_of_one_uri_agree() {
        for spelling in [
            "KB://wiki/büro/A%2fb",
            "kb://wiki/b%c3%bcro/%41%2Fb",
            "%4Bb://wiki/büro/A%2fb",
        ] {
            assert_eq!(normalize(spelling), "kb://wiki/b%C3%BCro/A%2Fb");
        }
        assert_eq!(normalize("kb://Host/5%2541 100%"), "kb://Host/5%2541%20100%25");
    }
}
