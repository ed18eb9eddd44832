//! Converts word processor and PDF files to Markdown that holds the text which a reader sees.
//!
//! `anydoc` turns a word processor's file into Markdown, but reads only its plain runs of text. So each format is first
//! rewritten into a file of the same format that has nothing else: what is hidden is taken out, and symbols,
//! superscripts, form fields and page headers become plain text.

use anydoc::{ConvertError, Format};
use serde::{Deserialize, Serialize};

use super::{doc, docx, odt, omissions::Omissions, pdf, rtf, run};
use crate::{
    formats::error::{damaged, needs_password, unpacks_too_large},
    isolate::Task,
    model::{limits::size, reason::Reason, validation::ValidationError},
};

/// The child-process task that converts one file. It fails if the text is longer than `max_bytes`.
#[derive(Serialize, Deserialize)]
pub struct Conversion {
    pub max_bytes: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Converted {
    pub text: String,
    /// Sentences that tell the user what the conversion left out.
    pub omissions: Vec<String>,
}

/// Returns whether a file of this name is converted and served as text.
pub fn is_convertible(file_name: &str) -> bool {
    matches!(
        Format::from_path(file_name.as_ref()),
        Some(Format::Doc | Format::Docx | Format::Odt | Format::Rtf | Format::Pdf)
    )
}

impl Task for Conversion {
    const NAME: &str = "conversion";
    type Output = Converted;

    fn work(self, file: &[u8]) -> Result<Converted, ValidationError> {
        let mut omissions = Omissions::default();
        let text = convert(file, &mut omissions)?;
        if text.len() > self.max_bytes {
            return Err(Reason::LimitExceeded.error(format!(
                "the file's text is larger than the limit of {}; split it up",
                size(self.max_bytes)
            )));
        }
        Ok(Converted {
            omissions: omissions.sentences(&text),
            text,
        })
    }
}

fn convert(bytes: &[u8], omissions: &mut Omissions) -> Result<String, ValidationError> {
    let format = Format::from_bytes(bytes);
    let plain = match format {
        Some(Format::Pdf) => return pdf::to_markdown(bytes, omissions),
        Some(Format::Docx) => docx::flatten(bytes, omissions)?,
        Some(Format::Odt) => odt::flatten(bytes, omissions)?,
        Some(Format::Rtf) => rtf::flatten(bytes, omissions),
        Some(Format::Doc) => doc::flatten(bytes, omissions)?,
        // The format of a Word file with a password cannot be detected, so ask the converter for the reason.
        _ => {
            return Err(anydoc::to_document(bytes, Format::Docx)
                .err()
                .map_or_else(damaged, explain));
        }
    };
    Ok(run::finish(
        &anydoc::to_markdown_bytes(&plain, format).map_err(explain)?,
    ))
}

fn explain(error: ConvertError) -> ValidationError {
    match error {
        ConvertError::Encrypted => needs_password(),
        ConvertError::ResourceLimit { .. } => unpacks_too_large(),
        _ => damaged(),
    }
}
