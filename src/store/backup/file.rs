//! The backup file: gzip over lines of JSON, whose checksum and last line show that it is whole.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::Path,
};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};

use super::{error::BackupError, row::Row};
use crate::model::workspace::follow::FollowTerms;

pub const FORMAT: u32 = 1;
/// This limit is far above any row's size. It keeps a file of another kind from taking all memory.
const MAX_LINE_BYTES: u64 = 1 << 30;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub lectern_backup: u32,
    pub version: String,
    pub schema: i64,
    pub key_check: String,
    pub made_at: i64,
    /// This is set if the backup holds only one workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<MovedWorkspace>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MovedWorkspace {
    pub name: String,
    /// The libraries that it followed, by name. They belong to the installation, and so stay behind.
    pub libraries: Vec<(String, FollowTerms)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Line {
    /// Starts a table, whose rows follow. `last_id` is the highest id ever given out, since none may be used again.
    Table {
        name: String,
        last_id: Option<i64>,
    },
    Row(Row),
    End,
}

pub struct Writer<'a>(BufWriter<GzEncoder<&'a File>>);

impl<'a> Writer<'a> {
    pub fn new(file: &'a File) -> Self {
        Self(BufWriter::new(GzEncoder::new(file, Compression::fast())))
    }

    pub fn write(&mut self, line: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, line)?;
        self.0.write_all(b"\n")
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.write(&Line::End)?;
        self.0.into_inner()?.finish().map(drop)
    }
}

pub struct Reader(BufReader<MultiGzDecoder<File>>);

impl Reader {
    pub fn open(path: &Path) -> Result<(Self, Header), BackupError> {
        let mut reader = Self(BufReader::new(MultiGzDecoder::new(File::open(path)?)));
        let header = reader.line().ok().and_then(|line| serde_json::from_slice(&line).ok());
        Ok((reader, header.ok_or(BackupError::NotOne)?))
    }

    fn line(&mut self) -> Result<Vec<u8>, BackupError> {
        let mut line = Vec::new();
        (&mut self.0)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .map_err(|_| BackupError::Damaged)?;
        Ok(line)
    }

    /// Returns the next line, or `None` at the end of the file once the checksum has been verified.
    pub fn next(&mut self) -> Result<Option<Line>, BackupError> {
        match serde_json::from_slice(&self.line()?).map_err(|_| BackupError::Damaged)? {
            Line::End if self.line()?.is_empty() => Ok(None),
            Line::End => Err(BackupError::Damaged),
            line => Ok(Some(line)),
        }
    }
}
