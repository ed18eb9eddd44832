//! A file that gets its name only when it is whole, so that a killed process leaves nothing of it behind.

use std::{fs::File, io, path::Path};

use tempfile::NamedTempFile;

pub enum Unfinished {
    #[cfg(target_os = "linux")]
    Nameless(File),
    /// A hidden temporary file, for systems and file systems that have no unnamed files.
    Hidden(NamedTempFile),
}

impl Unfinished {
    pub fn new_in(directory: &Path) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{Mode, OFlags, open};
            if let Ok(file) = open(
                directory,
                OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC,
                Mode::RUSR | Mode::WUSR,
            ) {
                return Ok(Self::Nameless(file.into()));
            }
        }
        NamedTempFile::new_in(directory).map(Self::Hidden)
    }

    pub fn file(&self) -> &File {
        match self {
            #[cfg(target_os = "linux")]
            Self::Nameless(file) => file,
            Self::Hidden(named) => named.as_file(),
        }
    }

    /// Gives the file its name, replacing whatever is at the path.
    pub fn persist(self, path: &Path) -> io::Result<()> {
        let named = match self {
            #[cfg(target_os = "linux")]
            Self::Nameless(file) => {
                use std::os::fd::AsRawFd;

                use rustix::fs::{AtFlags, CWD, linkat};
                let descriptor_path = format!("/proc/self/fd/{}", file.as_raw_fd());
                let link = |name: &Path| Ok(linkat(CWD, &descriptor_path, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
                tempfile::Builder::new()
                    .make_in(path.parent().unwrap_or(path), link)?
                    .into_temp_path()
            }
            Self::Hidden(named) => named.into_temp_path(),
        };
        Ok(named.persist(path)?)
    }
}
