//! Rewrites an `.rtf` file so that its plain text says all that a word processor shows, and nothing else.

use std::{collections::HashMap, io::Write};

use indexmap::IndexSet;

use super::{
    omissions::Omissions,
    run::{Position, RunStyle, tick_box},
    symbols::{self, Font},
};

/// Control words that stand for a character.
const CHARACTERS: [&str; 12] = [
    "tab",
    "line",
    "emdash",
    "endash",
    "lquote",
    "rquote",
    "ldblquote",
    "rdblquote",
    "bullet",
    "enspace",
    "emspace",
    "qmspace",
];
/// These groups hold data about the document and not its text, so they are copied unchanged.
const DATA_GROUPS: [&str; 13] = [
    "fonttbl",
    "colortbl",
    "stylesheet",
    "info",
    "listtable",
    "listoverridetable",
    "pict",
    "objdata",
    "datafield",
    "fldinst",
    "bkmkstart",
    "sp",
    "pgdsctbl",
];
/// Word's value for a form field that has no result yet.
const NO_RESULT: i32 = 25;

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Open,
    Close,
    Word(&'a str, Option<i32>),
    Symbol(u8),
    Byte(u8),
    LineEnd,
}

/// Returns the first token and its length in bytes.
fn token(bytes: &[u8]) -> Option<(Token<'_>, usize)> {
    Some(match bytes {
        [] | [b'\\'] => return None,
        [b'{', ..] => (Token::Open, 1),
        [b'}', ..] => (Token::Close, 1),
        [b'\r' | b'\n', ..] => (Token::LineEnd, 1),
        [b'\\', b'\r' | b'\n', ..] => (Token::Word("par", None), 2),
        [b'\\', b'\'', high, low, ..] => (Token::Byte(hex::decode([*high, *low]).map_or(b'?', |byte| byte[0])), 4),
        [b'\\', byte @ (b'\\' | b'{' | b'}'), ..] => (Token::Byte(*byte), 2),
        [b'\\', symbol, ..] if !symbol.is_ascii_alphabetic() => (Token::Symbol(*symbol), 2),
        [b'\\', rest @ ..] => {
            let (word, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
            let sign = usize::from(rest.starts_with(b"-"));
            let digits = rest[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            let (number, rest) = rest.split_at(if digits == 0 { 0 } else { sign + digits });
            let parameter = str::from_utf8(number).ok()?.parse::<i32>().ok();
            let binary = if word == b"bin" {
                parameter.unwrap_or(0).max(0) as usize
            } else {
                0
            };
            let length = 1 + word.len() + number.len() + usize::from(rest.starts_with(b" ")) + binary;
            (
                Token::Word(str::from_utf8(word).ok()?, parameter),
                length.min(bytes.len()),
            )
        }
        [byte, ..] => (Token::Byte(*byte), 1),
    })
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Destination {
    #[default]
    Text,
    Data,
    FontTable,
    FieldInstruction,
    ListEntry,
    /// Text to drop: the result of a field that has been written already, or a header or footer that is switched off.
    Repeated,
}

#[derive(Clone, Copy, Default)]
struct Group {
    style: RunStyle,
    is_deleted: bool,
    destination: Destination,
    /// Whether the group's text belongs to the body, a header or a footer.
    story: Story,
    /// How many characters follow each `\u` for readers that do not know it.
    fallback_length: i32,
    is_field: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Story {
    #[default]
    Body,
    Header,
    Footer,
}

#[derive(Default)]
struct Field {
    instruction: String,
    result: Option<i32>,
    default: i32,
    /// Whether the file gives the field's state. LibreOffice saves a tick box without it.
    has_state: bool,
    entries: Vec<Vec<u8>>,
    is_written: bool,
}

#[derive(Default)]
struct Rewriter {
    group: Group,
    outer: Vec<Group>,
    fields: Vec<Field>,
    fonts: HashMap<i32, String>,
    listed_font: i32,
    fallback_left: i32,
    has_title_page: bool,
    has_even_pages: bool,
    body: Vec<u8>,
    /// The header or footer that is being read.
    margin: Vec<u8>,
    /// The headers and footers read so far. This is a set because sections repeat them.
    margins: IndexSet<(Story, Vec<u8>)>,
}

pub fn flatten(bytes: &[u8], omissions: &mut Omissions) -> Vec<u8> {
    let mut rewriter = Rewriter {
        group: Group {
            fallback_length: 1,
            ..Group::default()
        },
        ..Rewriter::default()
    };
    let mut rest = bytes;
    while let Some((token, length)) = token(rest) {
        rewriter.take(token, &rest[..length], omissions);
        rest = &rest[length..];
    }
    rewriter.body
}

impl Rewriter {
    fn output(&mut self) -> &mut Vec<u8> {
        if self.group.story == Story::Body {
            &mut self.body
        } else {
            &mut self.margin
        }
    }

    fn copy(&mut self, source: &[u8]) {
        self.output().extend(source);
    }

    fn write(&mut self, text: &str) {
        self.copy(b"{\\uc0");
        for unit in text.encode_utf16() {
            let _ = write!(self.output(), "\\u{} ", unit.cast_signed());
        }
        self.copy(b"}");
    }

    fn is_unseen(&self) -> bool {
        self.group.style.is_hidden || self.group.is_deleted || self.group.destination == Destination::Repeated
    }

    fn take(&mut self, token: Token<'_>, source: &[u8], omissions: &mut Omissions) {
        match token {
            Token::LineEnd => self.copy(source),
            Token::Open => {
                self.outer.push(self.group);
                self.group.is_field = false;
                self.copy(source);
            }
            Token::Close => self.close(),
            Token::Byte(_) if self.fallback_left > 0 => self.fallback_left -= 1,
            Token::Byte(byte) if !matches!(self.group.destination, Destination::Text | Destination::Repeated) => {
                self.note_data(byte);
                self.copy(source);
            }
            Token::Byte(byte) => self.character(
                Some(byte.into()).filter(|_| byte < 0x80 || self.group.style.font != Font::Text),
                source,
                omissions,
            ),
            Token::Symbol(b'*') => self.copy(source),
            Token::Symbol(b'_') => self.character(Some('\u{2011}'), source, omissions),
            Token::Symbol(_) => self.character(None, source, omissions),
            Token::Word("u", Some(unit)) => {
                self.fallback_left = self.group.fallback_length;
                let escape = format!("{{\\uc0\\u{unit} }}");
                if let (Destination::ListEntry, Some(entry)) = (self.group.destination, self.last_entry()) {
                    entry.extend(escape.bytes());
                }
                if let (Destination::FieldInstruction, Some(field)) = (self.group.destination, self.fields.last_mut()) {
                    field.instruction.extend(char::from_u32(unit.cast_unsigned() & 0xffff));
                }
                self.character(
                    char::from_u32(unit.cast_unsigned() & 0xffff),
                    escape.as_bytes(),
                    omissions,
                );
            }
            Token::Word(word, _) if CHARACTERS.contains(&word) => self.character(None, source, omissions),
            // A hidden or deleted paragraph mark joins two paragraphs.
            Token::Word("par", _) if self.is_unseen() => {}
            Token::Word(word, parameter) => self.control(word, parameter, source, omissions),
        }
    }

    /// Writes one character as it is displayed. `known` is the character if it is the same in every code page. Any
    /// other is left for the converter to decode.
    fn character(&mut self, known: Option<char>, source: &[u8], omissions: &mut Omissions) {
        if self.is_unseen() {
            omissions.hidden_text |= self.group.style.is_hidden && known.is_some_and(|c| !c.is_whitespace());
            return;
        }
        match known.map(|c| (c.to_string(), self.group.style.show(&c.to_string()))) {
            Some((written, shown)) if written != shown => self.write(&shown),
            _ => self.copy(source),
        }
    }

    fn last_entry(&mut self) -> Option<&mut Vec<u8>> {
        self.fields.last_mut()?.entries.last_mut()
    }

    fn note_data(&mut self, byte: u8) {
        match self.group.destination {
            Destination::FontTable if byte != b';' => self.fonts.entry(self.listed_font).or_default().push(byte.into()),
            Destination::FieldInstruction => self
                .fields
                .last_mut()
                .into_iter()
                .for_each(|field| field.instruction.push(byte.into())),
            Destination::ListEntry => self
                .last_entry()
                .into_iter()
                .for_each(|entry| entry.extend(format!("\\'{byte:02x}").bytes())),
            _ => {}
        }
    }

    fn control(&mut self, word: &str, parameter: Option<i32>, source: &[u8], omissions: &mut Omissions) {
        let (group, is_on, number) = (&mut self.group, parameter != Some(0), parameter.unwrap_or(0));
        match (word, self.fields.last_mut()) {
            ("f", _) if group.destination == Destination::FontTable => self.listed_font = number,
            ("f", _) => {
                group.style.font = self
                    .fonts
                    .get(&number)
                    .map(|name| Font::named(name))
                    .unwrap_or_default()
            }
            ("plain", _) => (group.style, group.is_deleted) = (RunStyle::default(), false),
            ("v", _) => group.style.is_hidden = is_on,
            ("deleted", _) => (group.is_deleted, omissions.tracked_changes) = (is_on, true),
            ("revised", _) => omissions.tracked_changes = true,
            ("super", _) if is_on => group.style.position = Position::Raised,
            ("sub", _) if is_on => group.style.position = Position::Lowered,
            ("nosupersub" | "super" | "sub", _) => group.style.position = Position::Level,
            ("up", _) => group.style.lift = parameter.unwrap_or(6),
            ("dn", _) => group.style.lift = parameter.unwrap_or(6).saturating_neg(),
            ("uc", _) => group.fallback_length = number,
            ("annotation", _) => omissions.comments = true,
            ("footnote", _) => group.style.position = Position::Level,
            ("field", _) => {
                group.is_field = true;
                self.fields.push(Field::default());
            }
            ("ffres", Some(field)) => field.result = parameter.filter(|result| *result != NO_RESULT),
            ("formfield", Some(field)) => (field.has_state, group.destination) = (true, Destination::Data),
            ("ffdefres", Some(field)) => field.default = number,
            ("ffl", Some(field)) => {
                field.entries.push(Vec::new());
                group.destination = Destination::ListEntry;
            }
            ("fldrslt", _) => {
                self.copy(source);
                return self.write_field();
            }
            ("fonttbl", _) => group.destination = Destination::FontTable,
            ("fldinst", _) => group.destination = Destination::FieldInstruction,
            ("panose" | "falt", _) => group.destination = Destination::Data,
            ("shptxt", _) => group.destination = Destination::Text,
            // LibreOffice repeats the headers in its table of page styles.
            (_, _)
                if (word.starts_with("header") || word.starts_with("footer"))
                    && group.destination == Destination::Data => {}
            ("titlepg", _) => self.has_title_page = true,
            ("facingp", _) => self.has_even_pages = true,
            // A section keeps its first-page and even-page headers and footers even when they are switched off.
            ("headerf" | "footerf", _) if !self.has_title_page => group.destination = Destination::Repeated,
            ("headerl" | "footerl", _) if !self.has_even_pages => group.destination = Destination::Repeated,
            // Drop the control word, so that the converter reads the group as ordinary text.
            ("header" | "headerl" | "headerr" | "headerf", _) => return group.story = Story::Header,
            ("footer" | "footerl" | "footerr" | "footerf", _) => return group.story = Story::Footer,
            _ if DATA_GROUPS.contains(&word) => {
                omissions.pictures |= word == "pict" && group.story == Story::Body;
                omissions.embedded_files |= word == "objdata";
                group.destination = Destination::Data;
            }
            _ => {}
        }
        self.copy(source);
    }

    /// Writes what a tick box, a drop-down or a symbol shows, since none has text of its own.
    fn write_field(&mut self) {
        let is_unseen = self.is_unseen();
        let Some(field) = self.fields.last_mut().filter(|field| !field.is_written && !is_unseen) else {
            return;
        };
        field.is_written = true;
        let chosen = field.result.unwrap_or(field.default);
        if field.instruction.contains("FORMCHECKBOX") {
            let shown = if field.has_state {
                tick_box(chosen != 0)
            } else {
                "\u{fffd}"
            };
            self.write(shown);
        } else if let Some(entry) = usize::try_from(chosen)
            .ok()
            .and_then(|index| field.entries.get(index))
            .cloned()
        {
            self.copy(&[b"{", &entry[..], b"}"].concat());
        } else if let Some(symbol) = symbols::of_field(&field.instruction, self.group.style.font) {
            self.write(&symbol);
        } else {
            return;
        }
        self.group.destination = Destination::Repeated;
    }

    fn close(&mut self) {
        self.fallback_left = 0;
        if self.group.is_field {
            self.write_field();
            self.fields.pop();
        }
        let outer = self.outer.pop().unwrap_or_default();
        let story = std::mem::replace(&mut self.group.story, outer.story);
        if story != outer.story {
            let margin = [b"{", &std::mem::take(&mut self.margin)[..], b"\\par}"].concat();
            if self.margins.insert((story, margin.clone())) && story == Story::Header {
                self.body.extend(margin);
            }
        } else if self.outer.is_empty() {
            self.body.extend(b"\\par\\pard\\plain ");
            self.body.extend(
                self.margins
                    .drain(..)
                    .filter(|(story, _)| *story == Story::Footer)
                    .flat_map(|(_, margin)| margin),
            );
        }
        self.copy(b"}");
        self.group = outer;
    }
}
