//! Reads the files of a `.zip` or `.skill` archive, and writes a skill as one.

use std::{
    fs::File,
    io::{Cursor, Read, Write},
    path::Path,
    sync::Arc,
};

use zip::{System, ZipArchive, ZipWriter, result::ZipResult, write::SimpleFileOptions};

use super::{
    error::{damaged, needs_password},
    importers::file::{InputFile, MAX_FILES},
};
use crate::model::{
    limits::size,
    reason::Reason,
    validation::{ValidationError, quote},
};

const MAX_NAME_BYTES: usize = 1024;

/// One file of a skill's folder, as it is written out.
pub struct FolderFile {
    pub path: String,
    pub bytes: Arc<[u8]>,
    pub executable: bool,
}

/// Returns how many bytes the archive says that it unpacks to. Reading fails if an entry has more than it says.
pub(super) fn declared_size(bytes: &[u8]) -> usize {
    let Ok(archive) = ZipArchive::new(Cursor::new(bytes)) else {
        return 0;
    };
    size_of_entries(&archive)
}

fn size_of_entries(archive: &ZipArchive<Cursor<&[u8]>>) -> usize {
    let sizes = (0..archive.len()).filter_map(|index| Some(archive.by_index_data(index).ok()?.size()));
    sizes.fold(0, u64::saturating_add).try_into().unwrap_or(usize::MAX)
}

/// Looks only at the archive's list of names, so that a large backup among a folder's files costs an import nothing.
pub fn is_archive_without_skill(path: &Path) -> bool {
    let is_manifest = |name: &str| InputFile::may_be_manifest(name.rsplit(['/', '\\']).next().unwrap_or_default());
    let holds_skill = |archive: ZipArchive<File>| archive.file_names().flatten().any(|name| is_manifest(&name));
    path.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("zip"))
        && !File::open(path).is_ok_and(|file| ZipArchive::new(file).is_ok_and(holds_skill))
}

/// What the archives of one import may still unpack to.
pub(super) struct Room {
    limit: usize,
    bytes: usize,
    files: usize,
}

impl Room {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            bytes: limit,
            files: MAX_FILES,
        }
    }

    fn take(&mut self, bytes: usize, files: usize) -> Result<(), ValidationError> {
        let message = format!(
            "it unpacks to more than one import takes, which is {MAX_FILES} files of {} together",
            size(self.limit)
        );
        Reason::LimitExceeded.unless(bytes <= self.bytes && files <= self.files, "", message)?;
        (self.bytes, self.files) = (self.bytes - bytes, self.files - files);
        Ok(())
    }
}

/// Unpacks an archive into memory, as if it were a folder of its name.
pub(super) fn read(file: &InputFile, room: &mut Room) -> Result<Vec<InputFile>, ValidationError> {
    let mut archive = ZipArchive::new(Cursor::new(&file.bytes[..])).map_err(|_| damaged())?;
    room.take(size_of_entries(&archive), archive.len())?;
    let mut files = Vec::new();
    for index in 0..archive.len() {
        if archive.by_index_data(index).map_err(|_| damaged())?.encrypted() {
            return Err(needs_password());
        }
        let mut entry = archive.by_index(index).map_err(|_| damaged())?;
        // Some programs on Windows write backslashes.
        let name = entry.name().map_err(|_| damaged())?.replace('\\', "/");
        if name.starts_with('/') || name.get(1..3) == Some(":/") || name.split('/').any(|part| part == "..") {
            return Err(ValidationError::new(
                "",
                format!("its path {} leaves the folder", quote(&name)),
            ));
        }
        let too_long = format!("its path {} is longer than {MAX_NAME_BYTES} bytes", quote(&name));
        Reason::LimitExceeded.unless(name.len() <= MAX_NAME_BYTES, "", too_long)?;
        let name = name.trim_start_matches("./");
        if name.is_empty() || name.ends_with('/') || name.starts_with("__MACOSX/") {
            continue;
        }
        let (declared, mut bytes) = (entry.size(), Vec::new());
        let length = entry
            .by_ref()
            .take(declared.saturating_add(1))
            .read_to_end(&mut bytes)
            .map_err(|_| damaged())?;
        if length as u64 != declared {
            return Err(damaged());
        }
        let mode = entry.unix_mode().filter(|_| entry.system() == System::Unix);
        files.push(InputFile {
            path: format!("{}/{name}", file.path),
            bytes: bytes.into(),
            below: Some(name.rsplit_once('/').map_or("", |(below, _)| below).to_owned()),
            location: None,
            executable: mode.map(|mode| mode & 0o100 != 0),
            is_link: entry.is_symlink(),
        });
    }
    files.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(files)
}

/// Reads back what `zip_skill` wrote.
pub fn unzip_skill(bytes: Vec<u8>, limit: usize) -> Result<Vec<FolderFile>, ValidationError> {
    let unpacked = read(
        &InputFile {
            bytes: bytes.into(),
            ..InputFile::default()
        },
        &mut Room::new(limit),
    )?;
    let in_folder = |file: InputFile| {
        let path = file
            .path
            .splitn(3, '/')
            .nth(2)
            .filter(|path| !path.starts_with('/'))
            .ok_or_else(damaged)?;
        Ok(FolderFile {
            path: path.to_owned(),
            bytes: file.bytes[..].into(),
            executable: file.executable == Some(true),
        })
    };
    let mut files = unpacked
        .into_iter()
        .map(in_folder)
        .collect::<Result<Vec<_>, ValidationError>>()?;
    files.sort_by_key(|file| file.path != crate::model::skill::path::MANIFEST);
    Ok(files)
}

/// Writes a skill as Claude takes it: one folder of the skill's name. The same files always give the same bytes.
pub fn zip_skill(name: &str, files: &[FolderFile]) -> ZipResult<Vec<u8>> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for file in files {
        let options = SimpleFileOptions::default()
            .system(System::Unix)
            .unix_permissions(if file.executable { 0o755 } else { 0o644 });
        writer.start_file(format!("{name}/{}", file.path), options)?;
        writer.write_all(&file.bytes)?;
    }
    Ok(writer.finish()?.into_inner())
}
