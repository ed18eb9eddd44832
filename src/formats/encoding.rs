//! Detects the encoding of a text file and decodes its bytes.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use crate::model::{reason::Reason, validation::ValidationError};

/// An encoding is guessed from this many bytes of the lines that are not ASCII.
const SAMPLE_BYTES: usize = 64 << 10;

pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    /// The name of the encoding, if that was a guess which may be wrong.
    pub guess: Option<&'static str>,
}

/// Returns the canonical name of an encoding, given any of its labels, such as `latin2` or `cp1250`.
pub fn encoding_name(label: &str) -> Result<String, ValidationError> {
    encoding_for(label).map(|encoding| encoding.name().to_owned())
}

fn encoding_for(label: &str) -> Result<&'static Encoding, ValidationError> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Reason::InvalidField.error("this is not the name of an encoding, as utf-8, windows-1250 and shift_jis are")
    })
}

/// Decodes with the chosen encoding, or else a guessed one. A byte-order mark overrides both.
pub fn decode<'a>(bytes: &'a [u8], chosen: Option<&str>) -> Result<Decoded<'a>, ValidationError> {
    let encoding = chosen.map_or_else(|| Ok(guess(bytes)), encoding_for)?;
    match (encoding.decode(bytes), chosen) {
        ((text, used, false), _) if !text.contains('\0') => {
            let is_guess = chosen.is_none() && used == encoding && used != UTF_8;
            Ok(Decoded {
                text,
                guess: is_guess.then(|| used.name()),
            })
        }
        (_, Some(_)) => {
            Err(Reason::UnreadableFile.error(format!("the file is not text in the encoding {}", encoding.name())))
        }
        (_, None) => {
            Err(Reason::UnreadableFile.error("the file is not text, or its encoding cannot be told; save it as UTF-8"))
        }
    }
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    let lines = bytes
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| !line.is_ascii());
    // Sample each line from just before its first non-ASCII byte, so that long ASCII starts do not fill the sample.
    let non_ascii_parts = lines.flat_map(|line| &line[Encoding::ascii_valid_up_to(line).saturating_sub(32)..]);
    let sample = Vec::from_iter(non_ascii_parts.copied().take(SAMPLE_BYTES));
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, sample.len() < SAMPLE_BYTES);
    // The hint of a Western top-level domain decides short files whose few accents would fit several encodings.
    detector.guess(Some(b"uk"), Utf8Detection::Allow)
}

pub fn guess_note(name: &str) -> String {
    format!(
        "The file is not UTF-8, and its encoding is guessed to be {name}. If accents look wrong, choose another encoding or save it as UTF-8."
    )
}
