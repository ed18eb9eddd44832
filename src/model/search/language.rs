//! The languages whose words are stemmed, and the guess at which of them a text is in.

use std::{
    collections::HashSet,
    sync::{LazyLock, OnceLock},
};

use frostem::{Algorithm, Stemmer};
use whatlang::{Detector, Lang, Script};

use crate::model::text::folding;

/// Each row has a language, its script, its stemmer and the code of its list of stop words. The first language of a
/// script is that script's default. A row without a stemmer keeps its language from being taken for another.
const LANGUAGES: [(Lang, Script, Option<Algorithm>, &str); 29] = [
    (Lang::Eng, Script::Latin, Some(Algorithm::English), "en"),
    (Lang::Cat, Script::Latin, Some(Algorithm::Catalan), "ca"),
    (Lang::Ces, Script::Latin, Some(Algorithm::Czech), "cs"),
    (Lang::Dan, Script::Latin, Some(Algorithm::Danish), "da"),
    (Lang::Deu, Script::Latin, Some(Algorithm::German), "de"),
    (Lang::Est, Script::Latin, Some(Algorithm::Estonian), "et"),
    (Lang::Fin, Script::Latin, Some(Algorithm::Finnish), "fi"),
    (Lang::Fra, Script::Latin, Some(Algorithm::French), "fr"),
    (Lang::Hun, Script::Latin, Some(Algorithm::Hungarian), "hu"),
    (Lang::Ind, Script::Latin, Some(Algorithm::Indonesian), "id"),
    (Lang::Ita, Script::Latin, Some(Algorithm::Italian), "it"),
    (Lang::Lit, Script::Latin, Some(Algorithm::Lithuanian), "lt"),
    (Lang::Nld, Script::Latin, Some(Algorithm::Dutch), "nl"),
    (Lang::Nob, Script::Latin, Some(Algorithm::Norwegian), "no"),
    (Lang::Pol, Script::Latin, Some(Algorithm::Polish), "pl"),
    (Lang::Por, Script::Latin, Some(Algorithm::Portuguese), "pt"),
    (Lang::Ron, Script::Latin, Some(Algorithm::Romanian), "ro"),
    (Lang::Spa, Script::Latin, Some(Algorithm::Spanish), "es"),
    (Lang::Swe, Script::Latin, Some(Algorithm::Swedish), "sv"),
    (Lang::Tur, Script::Latin, Some(Algorithm::Turkish), "tr"),
    (Lang::Hrv, Script::Latin, Some(Algorithm::Serbian), "hr"),
    (Lang::Vie, Script::Latin, None, "vi"),
    (Lang::Rus, Script::Cyrillic, Some(Algorithm::Russian), "ru"),
    (Lang::Srp, Script::Cyrillic, Some(Algorithm::Serbian), "sr"),
    (Lang::Ukr, Script::Cyrillic, Some(Algorithm::Ukrainian), "uk"),
    (Lang::Ara, Script::Arabic, Some(Algorithm::Arabic), "ar"),
    (Lang::Pes, Script::Arabic, Some(Algorithm::Persian), "fa"),
    (Lang::Ell, Script::Greek, Some(Algorithm::Greek), "el"),
    (Lang::Hin, Script::Devanagari, Some(Algorithm::Hindi), "hi"),
];

/// A language is guessed from this much of a text. More is hardly surer, and guessing is slow.
pub const SAMPLE_BYTES: usize = 400;
/// A guess from less text than this is often wrong.
const SURE_BYTES: usize = 80;

static DETECTOR: LazyLock<Detector> = LazyLock::new(|| Detector::with_allowlist(LANGUAGES.map(|row| row.0).to_vec()));
static STOP_WORDS: [OnceLock<HashSet<String>>; LANGUAGES.len()] = [const { OnceLock::new() }; LANGUAGES.len()];

/// A row of `LANGUAGES`. The default is English.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Language(u8);

#[derive(Clone, Copy, Debug, Default)]
pub struct Languages(u32);

/// The language that a text seems to be in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Guess {
    language: Language,
    is_sure: bool,
}

pub fn script_of(word: &str) -> Option<Script> {
    if word.is_ascii() {
        Some(Script::Latin)
    } else {
        whatlang::detect_script(word)
    }
}

/// Returns an Arabic word without its article, and without a one-letter word that is written onto that. The stemmer
/// can cut a noun with the article elsewhere than the same noun without it.
pub fn without_article(word: &str) -> Option<&str> {
    let articles = ["ال", "وال", "بال", "كال", "فال", "لل"].into_iter();
    articles
        .filter_map(|article| word.strip_prefix(article))
        .find(|rest| rest.chars().count() > 2)
}

impl Language {
    fn all() -> impl Iterator<Item = Self> {
        (0..LANGUAGES.len() as u8).map(Self)
    }

    fn row(self) -> (Lang, Script, Option<Algorithm>, &'static str) {
        LANGUAGES[usize::from(self.0)]
    }

    /// Returns the folded stem of a normalised word. Stemmers need the accents, so those are folded afterwards.
    pub fn stem(self, word: &str) -> Option<String> {
        let algorithm = self.row().2?;
        let lower = match algorithm {
            Algorithm::Turkish => word.replace('I', "ı").replace('İ', "i").to_lowercase(),

            _ => word.to_lowercase(),
        };
        Some(folding::searchable(&Stemmer::new(algorithm).stem(&lower)))
    }

    /// Whether a word in lower case is one such as "the", which says nothing of a subject.
    pub fn is_stop_word(self, word: &str) -> bool {
        let list = || {
            stop_words::lookup(self.row().3)
                .unwrap_or_default()
                .iter()
                .map(|word| (*word).to_owned())
        };
        STOP_WORDS[usize::from(self.0)]
            .get_or_init(|| list().collect())
            .contains(word)
    }
}

impl Guess {
    pub fn of(text: &str) -> Self {
        let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
        // The detector takes as long as all the rest of indexing, and most English needs none.
        let is_english = sample.matches(" the ").nth(1).is_some();
        let found = if is_english {
            Some(Lang::Eng)
        } else {
            DETECTOR.detect_lang(sample)
        };
        let language = Language::all().find(|language| Some(language.row().0) == found);
        Self {
            language: language.unwrap_or_default(),
            is_sure: sample.len() >= SURE_BYTES,
        }
    }

    /// Returns the languages that a word of the text may be in, the likelier first. The script's default is always
    /// among them, because a guess can be wrong and texts borrow words.
    pub fn for_word(self, script: Script) -> impl Iterator<Item = Language> {
        let default = Language::all().find(|language| language.row().1 == script);
        let own = Some(self.language).filter(|own| own.row().1 == script && Some(*own) != default);
        if self.is_sure { [own, default] } else { [default, own] }
            .into_iter()
            .flatten()
    }
}

impl Languages {
    pub fn add(&mut self, language: Language) {
        self.0 |= 1 << language.0;
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn in_script(self, script: Script) -> impl Iterator<Item = Language> {
        Language::all().filter(move |language| self.0 >> language.0 & 1 == 1 && language.row().1 == script)
    }
}
