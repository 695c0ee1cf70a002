//! File system primitives: a file's status, its key in the store, and opening it.

mod directory;
mod key;
mod stat;

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub(crate) use self::directory::CommonDirectory;
pub(crate) use self::key::{SharedPath, TranscriptFile, resolve_existing_ancestor, resolve_files, resolve_key};
pub(crate) use self::stat::{FileStat, FileStatus, Observation, observe_file};

/// Opens the file at `path` for reading, without blocking if it is a FIFO.
pub(crate) fn open_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(rustix::fs::OFlags::NONBLOCK.bits().cast_signed()).open(path)
}

/// Whether the file at `path` is read as Zstandard.
pub(crate) fn is_compressed(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b".zst")
}
