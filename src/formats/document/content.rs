//! Turns an uploaded file into the content of a stored resource.

use mime_guess::Mime;

use super::convert::{self, Conversion, Converted};
use crate::{
    formats::encoding,
    isolate::isolated,
    model::{
        fair::Party,
        item::definition::{Blob, Original},
        limits::{Limits, size},
        reason::Reason,
        validation::ValidationError,
    },
};

/// The content that was read from a file. Exactly one of `text` and `blob` is set.
#[derive(Default)]
pub struct Document {
    pub title: String,
    pub mime_type: String,
    pub text: Option<String>,
    pub blob: Option<Blob>,
    /// The uploaded file, kept when `text` was converted from it.
    pub original: Option<Original>,
    pub warning: Option<String>,
}

impl Document {
    /// Returns whether the file name is that of a text file, a word processor or PDF file, or an image.
    pub fn is_one(file_name: &str) -> bool {
        let media_type = mime_guess::from_path(file_name).first_or_octet_stream();
        convert::is_convertible(file_name) || is_textual(&media_type) || media_type.type_() == "image"
    }

    /// Converts a word processor or PDF file to Markdown, decodes a text file, and keeps any other file as bytes.
    pub async fn read(
        file_name: &str,
        bytes: &[u8],
        encoding: Option<&str>,
        party: Party,
        limits: &Limits,
    ) -> Result<Self, ValidationError> {
        let media_type = mime_guess::from_path(file_name).first_or_octet_stream();
        let stem = file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem);
        let title = Some(stem.trim())
            .filter(|stem| !stem.is_empty())
            .unwrap_or(file_name)
            .to_owned();
        let mut document = Self {
            title,
            mime_type: media_type.essence_str().to_owned(),
            ..Self::default()
        };
        let check_size = |max_bytes: usize, reason: Reason| match bytes.len() {
            0 => Err(Reason::UnreadableFile.error("the file is empty")),
            length if length > max_bytes => {
                Err(reason.error(format!("the file is larger than the limit of {}", size(max_bytes))))
            }
            _ => Ok(()),
        };
        if convert::is_convertible(file_name) {
            check_size(limits.max_upload_bytes, Reason::FileTooLarge)?;
            let Converted { text, omissions } = isolated(
                Conversion {
                    max_bytes: limits.max_resource_bytes,
                },
                bytes,
                party,
                limits,
            )
            .await?;
            if !text.trim().is_empty() {
                let mime_type = Some(std::mem::replace(&mut document.mime_type, "text/markdown".to_owned()));
                let original = Some(Original {
                    name: file_name.to_owned(),
                    mime_type,
                    blob: Blob(bytes.to_vec()),
                });
                return Ok(Self {
                    text: Some(text),
                    original,
                    warning: (!omissions.is_empty()).then(|| format!("{file_name}: {}", omissions.join(" "))),
                    ..document
                });
            }
            document.warning = Some(format!(
                "No readable text was found in {file_name}, which may be a scan. Apps get the file itself, and search cannot \
                 look inside it. Put it through text recognition (OCR), then replace it here."
            ));
        }
        check_size(limits.max_resource_bytes, Reason::LimitExceeded)?;
        if !is_textual(&media_type) {
            return Ok(Self {
                blob: Some(Blob(bytes.to_vec())),
                ..document
            });
        }
        let decoded = encoding::decode(bytes, encoding)?;
        let warning = decoded
            .guess
            .map(|name| format!("{file_name}: {}", encoding::guess_note(name)));
        Ok(Self {
            text: Some(decoded.text.into_owned()),
            warning,
            ..document
        })
    }
}

fn is_textual(media_type: &Mime) -> bool {
    let known = ["text", "json", "xml", "x-yaml", "x-sql", "x-sh", "javascript"];
    known.contains(&media_type.type_().as_str()) || known.contains(&media_type.subtype().as_str())
}
