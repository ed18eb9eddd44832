//! Reads and rewrites the ZIP archive that contains the parts of an Office or OpenDocument file.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Cursor, Read, Write},
};

use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::error::{damaged, unpacks_too_large};
use crate::model::validation::ValidationError;

/// A part that is read into memory whole may have at most this many bytes.
const MAX_PART_BYTES: u64 = 128 << 20;

pub struct Archive<'a>(ZipArchive<Cursor<&'a [u8]>>);

/// A reference from one part of an Office file to another.
pub struct Relationship {
    pub id: String,
    /// The last segment of the relationship's type URI, such as `styles`.
    pub kind: String,
    pub part: String,
}

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, ValidationError> {
        ZipArchive::new(Cursor::new(bytes)).map(Self).map_err(|_| damaged())
    }

    /// Finds a part by name, loosely: Office ignores letter case, and some programs write backslashes.
    fn index_of(&self, part: &str) -> Option<usize> {
        let is_match = |name: &str| {
            name.replace('\\', "/")
                .trim_start_matches('/')
                .eq_ignore_ascii_case(part)
        };
        self.0.index_for_name(part).or_else(|| {
            (0..self.0.len()).find(|index| {
                self.0
                    .name_for_index(*index)
                    .is_some_and(|name| name.is_ok_and(|name| is_match(&name)))
            })
        })
    }

    pub fn stream(&mut self, part: &str) -> Result<Option<impl BufRead>, ValidationError> {
        let opened = self.index_of(part).map(|index| self.0.by_index(index)).transpose();
        Ok(opened.map_err(|_| damaged())?.map(BufReader::new))
    }

    pub fn bytes(&mut self, part: &str) -> Result<Option<Vec<u8>>, ValidationError> {
        let (Some(stream), mut bytes) = (self.stream(part)?, Vec::new()) else {
            return Ok(None);
        };
        let length = stream
            .take(MAX_PART_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(|_| damaged())?;
        if length as u64 > MAX_PART_BYTES {
            Err(unpacks_too_large())
        } else {
            Ok(Some(bytes))
        }
    }

    pub fn text(&mut self, part: &str) -> Result<Option<String>, ValidationError> {
        Ok(self
            .bytes(part)?
            .map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
    }

    /// Returns the name of the part that the file declares as its main document, or `usual` if it declares none.
    pub fn main_part(&mut self, usual: &str) -> Result<String, ValidationError> {
        let named = self
            .relationships("")?
            .into_iter()
            .find(|related| related.kind == "officeDocument");
        Ok(named.map_or_else(|| usual.to_owned(), |related| related.part))
    }

    /// Returns the references from `part` to other parts. An empty name gives those of the archive itself.
    pub fn relationships(&mut self, part: &str) -> Result<Vec<Relationship>, ValidationError> {
        let (folder, name) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let Some(source) = self.text(&format!("{folder}_rels/{name}.rels"))? else {
            return Ok(Vec::new());
        };
        let document = roxmltree::Document::parse(&source).map_err(|_| damaged())?;
        let base = url::Url::parse(&format!("part:///{part}")).map_err(|_| damaged())?;
        let read = |entry: roxmltree::Node<'_, '_>| {
            let target = base.join(entry.attribute("Target")?).ok()?;
            Some(Relationship {
                id: entry.attribute("Id")?.to_owned(),
                kind: entry.attribute("Type")?.rsplit('/').next()?.to_owned(),
                part: percent_encoding::percent_decode_str(target.path().trim_start_matches('/'))
                    .decode_utf8_lossy()
                    .into_owned(),
            })
        };
        Ok(document.root_element().children().filter_map(read).collect())
    }

    /// Returns a copy of the archive in which the named parts have new content. Unknown names are ignored.
    pub fn with_parts(mut self, parts: HashMap<String, String>) -> Result<Vec<u8>, ValidationError> {
        let mut replaced: HashMap<usize, (String, String)> = parts
            .into_iter()
            .filter_map(|(name, content)| Some((self.index_of(&name)?, (name, content))))
            .collect();
        let mut copy = || -> zip::result::ZipResult<Vec<u8>> {
            let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
            for index in 0..self.0.len() {
                match replaced.remove(&index) {
                    Some((name, content)) => {
                        writer.start_file(
                            name,
                            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
                        )?;
                        writer.write_all(content.as_bytes())?;
                    }
                    None => writer.raw_copy_file(self.0.by_index_raw(index)?)?,
                }
            }
            Ok(writer.finish()?.into_inner())
        };
        copy().map_err(|_| damaged())
    }
}
