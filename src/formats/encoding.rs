//! Detects the encoding of a text file and decodes its bytes.

use std::{
    borrow::Cow,
    io::{self, BufRead, BufReader, Cursor, Read, Seek},
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_rw::{DecodingReader, MalformedError};

use super::error::unreadable;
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
    let TextFile { encoding, guess, .. } = TextFile::open(&mut Cursor::new(bytes), chosen)?;
    Ok(Decoded {
        text: encoding.decode(bytes).0,
        guess,
    })
}

/// A file that can be read from its start again and again.
pub trait Rereadable: BufRead + Seek {}

impl<T: BufRead + Seek> Rereadable for T {}

/// A file that is known to be text in one encoding, and is decoded as it is read.
pub struct TextFile<'a> {
    file: &'a mut dyn Rereadable,
    encoding: &'static Encoding,
    /// The name of the encoding, if that was a guess which may be wrong.
    pub guess: Option<&'static str>,
}

impl<'a> TextFile<'a> {
    /// Chooses the encoding as `decode` does, and checks the whole file against it.
    pub fn open(file: &'a mut dyn Rereadable, chosen: Option<&str>) -> Result<Self, ValidationError> {
        let marked = Encoding::for_bom(file.fill_buf().map_err(unreadable)?).map(|(encoding, _)| encoding);
        let encoding = match (chosen, marked) {
            (Some(label), _) => encoding_for(label)?,
            (None, Some(marked)) => marked,
            (None, None) => guess(file).map_err(unreadable)?,
        };
        let is_guess = chosen.is_none() && marked.is_none() && encoding != UTF_8;
        let mut text = Self {
            file,
            encoding,
            guess: is_guess.then(|| encoding.name()),
        };
        match (text.has_nul(), chosen) {
            (Ok(false), _) => Ok(text),
            (Err(error), _) if MalformedError::wrapped_in(&error).is_none() => Err(unreadable(error)),
            (_, Some(_)) => {
                Err(Reason::UnreadableFile.error(format!("the file is not text in the encoding {}", encoding.name())))
            }
            (_, None) => {
                Err(Reason::UnreadableFile
                    .error("the file is not text, or its encoding cannot be told; save it as UTF-8"))
            }
        }
    }

    /// Returns a reader of the text as UTF-8, from its start.
    pub fn reader(&mut self) -> io::Result<impl Read> {
        self.file.rewind()?;
        Ok(DecodingReader::new(&mut *self.file, self.encoding.new_decoder()))
    }

    fn has_nul(&mut self) -> io::Result<bool> {
        let mut text = BufReader::new(self.reader()?);
        loop {
            match text.fill_buf()? {
                [] => return Ok(false),
                part if part.contains(&0) => return Ok(true),
                _ => text.consume(text.buffer().len()),
            }
        }
    }
}

fn guess(file: &mut dyn Rereadable) -> io::Result<&'static Encoding> {
    let (mut sample, mut line) = (Vec::new(), Vec::new());
    while sample.len() < SAMPLE_BYTES && file.read_until(b'\n', &mut line)? > 0 {
        if !line.is_ascii() {
            // Sample from just before the first non-ASCII byte, so that long ASCII starts do not fill the sample.
            let part = &line[Encoding::ascii_valid_up_to(&line).saturating_sub(32)..];
            sample.extend(part.iter().take(SAMPLE_BYTES - sample.len()));
        }
        line.clear();
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, sample.len() < SAMPLE_BYTES);
    // The hint of a Western top-level domain decides short files whose few accents would fit several encodings.
    Ok(detector.guess(Some(b"uk"), Utf8Detection::Allow))
}

pub fn guess_note(name: &str) -> String {
    format!(
        "The file is not UTF-8, and its encoding is guessed to be {name}. If accents look wrong, choose another encoding or save it as UTF-8."
    )
}
