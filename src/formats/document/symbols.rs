//! Maps symbol fonts to Unicode. Such a font draws symbols in place of letters, so that an "m" shows as "μ".

use std::sync::LazyLock;

use regex::Regex;

/// Each table has what its font draws for the codes from 32 up. Boxes, ticks and arrows have their commonest forms.
const SYMBOL: &str = concat!(
    " !∀#∃%&∋()*+,−./0123456789:;<=>?",
    "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_",
    "‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼�",
    "��������������������������������",
    "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵",
    "ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓",
    "◊〈®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪〉∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭",
);
const WINGDINGS: &str = concat!(
    " 🖉✂✁👓🕭🕮🕯🕿✆🖂🖃📪📫📬📭🗀🗁🗎🗏🗐🗄⌛🖮🖰🖲🖳🖴🖫🖬✇✍",
    "🖎✌🖏👍👎☜☞☝☟🖐☺😐☹💣🕱🏳🏱✈☼🌢❄🕆✞🕈✠✡☪☯🕉☸♈♉",
    "♊♋♌♍♎♏♐♑♒♓🙰🙵●🔾■☐☐☐☐🞟⧫◆❖⬩☒⮹⌘🏵🏶🙶🙷�",
    "🄋➀➁➂➃➄➅➆➇➈➉🄌➊➋➌➍➎➏➐➑➒➓🙢🙠🙡🙣🙞🙜🙝🙟∙•",
    "⬝⭘🞆🞈🞊🞋🔿▪☐🟁🟅★🟋🟏🟓🟑⯐⌖⯎⯏⯑✪✰🕐🕑🕒🕓🕔🕕🕖🕗🕘",
    "🕙🕚🕛⮰⮱⮲⮳⮴⮵⮶⮷🙪🙫🙕🙔🙗🙖🙐🙑🙒🙓⌫⌦⮘⮚⮙⮛⮈⮊⮉⮋←",
    "→↑↓🡬🡭🡯🡮←→↑↓🡼🡽🡿🡾⇦⇨⇧⇩⬄⇳⬁⬀⬃⬂🢬🢭✗✓☒☑",
);
const WINGDINGS_2: &str = concat!(
    " 🖊🖋🖌🖍✄✀🕾🕽🗅☐🗇🗈🗉🗊🗋🗌🗍📋🗑🗔🖵🖶🖷🖸🖭🖯🖱🖒🖓🖘🖙",
    "🖚🖛👈👉🖜🖝🖞🖟🖠🖡👆👇🖢🖣🖑✗✓☒☑☒☒⮾⮿🛇⦸🙱🙴🙲🙳‽🙹🙺",
    "🙻🙦🙤🙥🙧🙚🙘🙙🙛⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿�",
    "☉🌕☽☾⸿✝🕇🕜🕝🕞🕟🕠🕡🕢🕣🕤🕥🕦🕧🙨🙩⋅🞄⦁●○🞅🞇🞉⊙⦿🞌",
    "🞍◾■☐🞑🞒🞓🞔▣🞕🞖🞗🞘⬩⬥◇🞚◈🞛🞜🞝🞞⬪⬧◊🞠◖◗⯊⯋⯀⯁",
    "⬟⯂⬣⬢⯃⯄🞡🞢🞣🞤🞥🞦🞧🞨🞩🞪🞫🞬🞭🞮🞯🞰🞱🞲🞳🞴🞵🞶🞷🞸🞹🞺",
    "🞻🞼🞽🞾🞿🟀🟂🟄🟆🟉🟊✶🟌🟎🟐🟒✹🟃🟇✯🟍🟔⯌⯍※⁂",
);

/// Word stores a symbol's code in this part of Unicode's private area.
const PRIVATE: std::ops::RangeInclusive<char> = '\u{f020}'..='\u{f0ff}';

static FRACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^\s*\\f\s*\(([^(),;]*)[,;]([^()]*)\)\s*$").expect("a valid pattern"));
/// Matches a ruby annotation: a word with its pronunciation above it.
static RUBY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\up ?\d*\(([^()]*)\)[,;]([^()]*)\)").expect("a valid pattern"));

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Font {
    #[default]
    Text,
    Symbols(&'static str),
}

impl Font {
    pub fn named(name: &str) -> Self {
        match name.trim_matches([' ', '\'', '"']).to_ascii_lowercase().as_str() {
            "symbol" | "symbolmt" | "symbol mt" | "standard symbols ps" => Self::Symbols(SYMBOL),
            "wingdings" => Self::Symbols(WINGDINGS),
            "wingdings 2" => Self::Symbols(WINGDINGS_2),
            "wingdings 3" | "webdings" | "marlett" => Self::Symbols(""),
            _ => Self::Text,
        }
    }

    /// Returns what the font draws for a character. An unknown symbol becomes U+FFFD, so that its loss can be seen.
    pub fn draws(self, written: char) -> char {
        let code = if PRIVATE.contains(&written) {
            u32::from(written) & 0xff
        } else {
            written.into()
        };
        match self {
            Self::Symbols(table) if (0x21..=0xff).contains(&code) && written != '\u{a0}' => {
                table.chars().nth(code as usize - 0x20).unwrap_or('\u{fffd}')
            }
            _ if code == 0x20 => ' ',
            _ if PRIVATE.contains(&written) => '\u{fffd}',
            _ => written,
        }
    }
}

/// Returns what Word draws for a field without a saved result, such as `SYMBOL 109 \f "Symbol"` or `EQ \f(1,2)`.
pub fn of_field(instruction: &str, font: Font) -> Option<String> {
    let (kind, rest) = instruction.trim().split_once(char::is_whitespace)?;
    let (first, after) = rest
        .trim_start()
        .split_once(char::is_whitespace)
        .unwrap_or((rest.trim_start(), ""));
    match kind.to_ascii_uppercase().as_str() {
        "SYMBOL" => {
            let code = first
                .strip_prefix("0x")
                .map_or_else(|| first.parse(), |hex| u32::from_str_radix(hex, 16))
                .ok()?;
            let named = after.split_once("\\f").and_then(|(_, rest)| rest.split('\\').next());
            Some(named.map_or(font, Font::named).draws(char::from_u32(code)?).into())
        }
        "MACROBUTTON" | "GOTOBUTTON" => Some(after.trim().to_owned()),
        "EQ" => match (FRACTION.captures(rest), RUBY.captures(rest)) {
            (Some(parts), _) => Some(format!(" {}/{}", parts[1].trim(), parts[2].trim())),
            (_, Some(parts)) => Some(format!("{}({})", &parts[2], &parts[1])),
            _ => Some('\u{fffd}'.into()),
        },
        _ => None,
    }
}
