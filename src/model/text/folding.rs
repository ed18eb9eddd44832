//! Folds away the differences of spelling that no search should mind. Every search of Lectern's own uses this.

use icu_properties::{CodePointSetData, props::DefaultIgnorableCodePoint};
use unicode_normalization::UnicodeNormalization;

use crate::model::json::coerce;

/// Replaces ligatures and other presentation forms, and drops invisible characters such as soft hyphens.
pub fn normalised(text: &str) -> String {
    let invisible = CodePointSetData::new::<DefaultIgnorableCodePoint>();
    text.nfkc().filter(|letter| !invisible.contains(*letter)).collect()
}

/// Whether writers commonly leave this mark out: accents, Hebrew and Arabic vowel signs, and Arabic's filler stroke.
/// The marks of Indic scripts, Thai and Japanese make different words, so they stay.
fn is_optional(mark: char) -> bool {
    matches!(mark, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5bd}' | '\u{5bf}'..='\u{5c2}' | '\u{5c7}')
        || matches!(mark, '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}')
}

/// Folds case, accents and presentation forms. Letters of other scripts are not transliterated.
pub fn searchable(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut plain = String::with_capacity(text.len());
    let caseless = coerce::folded(&normalised(text));
    for letter in caseless.nfd().filter(|letter| !is_optional(*letter)).nfc() {
        match (letter, deunicode::deunicode_char(letter)) {
            // Latin letters such as ø and ł have no separate accent to strip.
            ('\u{df}'..='\u{24f}', Some(ascii)) => plain.push_str(ascii),
            (_, Some(digit)) if letter.is_numeric() && digit.len() == 1 => plain.push_str(digit),
            // Arabic and Persian keyboards give different code points for letters that look the same.
            ('ى' | 'ی', _) => plain.push('ي'),
            ('ک', _) => plain.push('ك'),
            ('ة', _) => plain.push('ه'),
            _ => plain.push(letter),
        }
    }
    plain.make_ascii_lowercase();
    plain
}

#[cfg(test)]
mod tests {
    use super::searchable;

    #[test]
    fn spellings_of_one_word_fold_alike() {
        for (one, other) in [
            ("Café", "cafe\u{301}"),
            ("ﬁnance", "FINANCE"),
            ("ＩＮＶ", "inv"),
            ("Rück\u{ad}gabe", "ruckgabe"),
            ("Straße", "STRASSE"),
            ("İstanbul", "ıstanbul"),
            ("Łódź", "lodz"),
            ("Ёлка", "елка"),
            ("ΟΔΟΣ", "οδός"),
            ("أَحْمَد", "احمد"),
            ("٤٢", "42"),
            ("ｶﾞｲﾄﾞ", "ガイド"),
        ] {
            assert_eq!(searchable(one), searchable(other), "{one}");
        }
        for (one, other) in [("ガス", "カス"), ("ป่า", "ปา"), ("काम", "कम"), ("да", "da")] {
            assert_ne!(searchable(one), searchable(other), "{one}");
        }
    }
}
